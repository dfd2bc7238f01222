"""The rule role: one concern about an object, in front of its policy or of the API server."""

from abc import ABC, abstractmethod

from ._context import Context
from ._manifest import Manifest
from ._policy import Change
from ._types import Health, Object
from ._verdict import Verdict


class Rule(ABC):
    """One concern about objects of some kinds. Whatever it leaves alone is decided as it would be without it."""

    @abstractmethod
    def describe(self, manifest: Manifest) -> Manifest:
        """Names the kinds that this rule serves, and the access that it needs."""

    def adjust(self, change: Change, cx: Context) -> Verdict:
        """Rules on an object that is wanted. In admission that object may have been through this rule before."""
        return Verdict.pass_()

    def remove(self, live: Object, cx: Context) -> Verdict:
        """Rules on an object that is about to be deleted, also where that is to recreate it."""
        return Verdict.pass_()

    def health(self, live: Object, cx: Context) -> Health | None:
        """Judges a live child. None leaves that to the next rule, and in the end to the policy."""
        return None
