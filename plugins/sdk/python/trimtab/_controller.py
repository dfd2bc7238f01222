"""The controller role: what an object should have, and when it may go."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from ._context import Context
from ._manifest import Manifest
from ._policy import Step
from ._types import Object, ObjectRef, Reason


@dataclass(frozen=True)
class Event:
    """Something for a person to notice. It is recorded on the object once, however many plans have it."""

    code: str
    message: str
    is_warning: bool = False


@dataclass(frozen=True)
class Gauge:
    """A number about the object, served as the metric `trimtab_custom_NAME` for as long as plans have it."""

    name: str
    value: float
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class Plan:
    """Everything that an object should have now."""

    children: Sequence[Object] = ()
    """Whole manifests. The namespace defaults to the parent's. An earlier child that is missing here is pruned."""
    keep: Sequence[ObjectRef] = ()
    """Earlier children that stay as they are. One that has gone is not created again."""
    steps: Sequence[Step] = ()
    """Writes to objects that this call has read, and that are not children. They go in order, after the memo."""
    events: Sequence[Event] = ()
    gauges: Sequence[Gauge] = ()
    own_fields: Object | None = None
    """A JSON merge patch for the object itself. It needs the verb `patch`."""
    status: Object | None = None
    """Fields of the object's status. The host adds `observedGeneration` and its own conditions."""
    holds: Sequence[ObjectRef] = ()
    """Objects that must outlive this one's need for them."""
    needs_finalizer: bool = False
    """Whether `finalize` must run before the object goes."""
    deletion_deadline: timedelta | None = None
    """How long deletion may take before the host reports it."""
    waiting: Reason | None = None
    """Why the object is not ready yet, apart from its children."""
    memo: str | None = None
    """The note for later calls. None clears it."""
    recheck_after: timedelta | None = None
    """When to ask again, even if nothing changes."""


@dataclass(kw_only=True)
class Blocked:
    """Why an object may not go yet."""

    reason: Reason
    remaining: int
    """How many things are left."""
    breakdown: str | None = None
    """What those things are, for the log."""
    children: Sequence[Object] = ()
    """Objects that the cleanup needs, such as a Job. They are removed with the other children."""
    steps: Sequence[Step] = ()
    events: Sequence[Event] = ()
    status: Object | None = None
    recheck_after: timedelta | None = None


class Controller(ABC):
    """What objects of a kind should have, and when they may go."""

    @abstractmethod
    def describe(self, manifest: Manifest) -> Manifest:
        """Names the kinds that this controller watches, and the access that it needs."""

    @abstractmethod
    def reconcile(self, obj: Object, cx: Context, /) -> Plan:
        """Everything that the object should have now."""

    def finalize(self, obj: Object, cx: Context, /) -> Blocked | None:
        """None once an object that is being deleted may go. Called only after a plan that needs a finalizer."""
        return None
