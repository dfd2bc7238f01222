"""What a plugin may ask of the host."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Protocol

from ._types import Health, Object, ObjectRef

Level = Literal["debug", "info", "warn", "error"]


@dataclass(frozen=True)
class Child:
    """A child in the parent's inventory. `live` is None while it does not exist."""

    target: ObjectRef
    live: Object | None
    health: Health


@dataclass(frozen=True)
class Response:
    """What came back, whatever its status."""

    status: int
    headers: list[tuple[str, str]]
    body: bytes

    def json(self) -> Any:
        """The body as JSON."""
        return json.loads(self.body)


@dataclass(frozen=True)
class Requester:
    """Who is writing. Once `is_final`, an amendment no longer counts, and a refusal still does."""

    username: str
    groups: list[str]
    is_final: bool


# Inside `Context`, `list` is the method.
_Objects = list[Object]
_Children = list[Child]


class Context(Protocol):
    """What a plugin may ask of the host. Reads come from its cache, and a change to what was read causes a new call.

    A read or a request that is denied or fails raises a `Failure`.
    """

    def config(self) -> Object:
        """The plugin's config, which has passed its schema."""

    def memo(self) -> str | None:
        """The note that was last left on this object."""

    def get(self, target: ObjectRef) -> Object | None:
        """One object, or None if it does not exist or its kind is not installed."""

    def list(
        self,
        api_version: str,
        kind: str,
        *,
        namespace: str | None = None,
        labels: str | None = None,
        field: tuple[str, str] | None = None,
    ) -> _Objects:
        """Objects, sorted by namespace and name. `labels` is a selector, and `field` a JSON pointer and its value."""

    def children(self) -> _Children:
        """For a controller: the children that its object has now."""

    def holding(self, target: ObjectRef) -> bool:
        """For a controller: whether its finalizer is stored on `target`, which is its own object or a held one."""

    def is_namespace_terminating(self) -> bool:
        """For a controller: whether its object's namespace is being deleted, so that nothing can be created there."""

    def parent(self) -> Object:
        """The parent's apiVersion, kind and metadata."""

    def requester(self) -> Requester | None:
        """For a rule: who is writing, if the call is about a request to the API server and not about a child."""

    def managed_fields(self) -> _Objects:
        """The managedFields of the live child for a policy, and of its own object for a controller."""

    def parse_manifests(self, text: bytes) -> _Objects:
        """The objects in YAML or JSON text, gzipped or not, read as kubectl reads them."""

    def now(self) -> datetime:
        """The time in UTC, the same throughout one call."""

    def random(self, count: int) -> bytes:
        """Cryptographically random bytes in a real run; seeded in a plan, a test or a shadow."""

    def log(self, level: Level, message: str, **fields: object) -> None:
        """Writes a line to the host's log."""

    def send(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
        peer: ObjectRef | None = None,
        tls_secret: str | None = None,
    ) -> Response:
        """For a controller: sends a request to a granted origin. Any status is a response, not a failure.

        With `peer` it goes to that Pod or Service, which needs the verbs `read` and `connect`. `tls_secret` names a
        Secret whose `ca.crt` is the only authority, and whose `tls.crt` and `tls.key` are the client's certificate.
        """
