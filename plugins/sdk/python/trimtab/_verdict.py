"""What a rule answers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal, Self

from ._types import Object, Reason


@dataclass(frozen=True)
class Verdict:
    """What a rule makes of an object. In admission, a release, a wait and a refusal deny the request."""

    ruling: Literal["pass", "amend", "release", "wait", "refuse"]
    object: Object | None = None
    reason: Reason | None = None
    recheck: timedelta | None = None

    @staticmethod
    def pass_() -> Verdict:
        """No objection, and no change. `Change.pass_` passes an edited object on."""
        return Verdict("pass")

    @staticmethod
    def release() -> Verdict:
        """Leave an object that is being removed in place, and stop managing it."""
        return Verdict("release")

    @staticmethod
    def wait(code: str, message: str) -> Verdict:
        """Do nothing yet."""
        return Verdict("wait", reason=Reason(code, message))

    @staticmethod
    def refuse(code: str, message: str) -> Verdict:
        """Do nothing until a person acts."""
        return Verdict("refuse", reason=Reason(code, message))

    def because(self, code: str, message: str) -> Self:
        """Says why, for plans and logs."""
        return replace(self, reason=Reason(code, message))

    def recheck_after(self, delay: timedelta) -> Self:
        """Asks again about a child after this long, even if nothing changes."""
        return replace(self, recheck=delay)
