"""What all roles share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

Object = dict[str, Any]
"""A Kubernetes object, or a part of one."""


def keys(path: str) -> list[str]:
    return [key.replace("~1", "/").replace("~0", "~") for key in path.split("/")[1:]]


def at(value: Any, path: str, default: Any = None) -> Any:
    """The value at a JSON pointer such as `/spec/replicas`, where `~1` stands for a `/` in a key."""
    for key in keys(path):
        if isinstance(value, list) and key.isdigit() and int(key) < len(value):
            value = value[int(key)]
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return default if value is None else value


@dataclass(frozen=True)
class Reason:
    """Why something is so. The code is CamelCase, and the message is for a person."""

    code: str
    message: str


class Failure(Exception):
    """Raised by a call that cannot decide. It is tried again with backoff, or if permanent when its inputs change."""

    def __init__(self, code: str, message: str, *, permanent: bool = False) -> None:
        super().__init__(f"{code}: {message}")
        self.reason = Reason(code, message)
        self.permanent = permanent


@dataclass(frozen=True)
class ObjectRef:
    """Names one object. Without a namespace it is in that of the object that the call is about."""

    api_version: str
    kind: str
    name: str
    namespace: str | None = None

    @staticmethod
    def of(obj: Object) -> ObjectRef:
        """The reference to an object."""
        return ObjectRef(obj["apiVersion"], obj["kind"], obj["metadata"]["name"], obj["metadata"].get("namespace"))


@dataclass(frozen=True)
class Health:
    """How a live object is doing. `Health()` is ready."""

    state: Literal["ready", "progressing", "failed"] = "ready"
    reason: Reason | None = None

    @staticmethod
    def progressing(code: str, message: str) -> Health:
        """On its way."""
        return Health("progressing", Reason(code, message))

    @staticmethod
    def failed(code: str, message: str) -> Health:
        """In need of help."""
        return Health("failed", Reason(code, message))

    @staticmethod
    def from_conditions(live: Object) -> Health:
        """Reads `observedGeneration` and the standard conditions. An object that has neither is ready."""
        conditions = {condition["type"]: condition for condition in at(live, "/status/conditions", [])}
        ready = next((conditions[kind] for kind in ("Ready", "Available", "Established") if kind in conditions), None)
        generation = at(live, "/metadata/generation", 0)
        if any(at(seen, "/observedGeneration", generation) < generation for seen in (live.get("status"), ready)):
            return Health.progressing("NotObserved", "its controller has not seen the latest change")
        holding = {kind: condition for kind, condition in conditions.items() if condition["status"] == "True"}
        if failed := holding.get("Stalled") or holding.get("Failed"):
            return Health("failed", _reason_of(failed))
        if pending := holding.get("Reconciling") or (ready if ready and ready["status"] != "True" else None):
            return Health("progressing", _reason_of(pending))
        return Health()


def _reason_of(condition: Object) -> Reason:
    kind = condition["type"]
    return Reason(condition.get("reason") or kind, condition.get("message") or f"{kind} is {condition['status']}")
