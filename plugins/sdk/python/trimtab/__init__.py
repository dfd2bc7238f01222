"""Write Trimtab plugins in Python.

A `Rule` changes one thing about how objects of a kind are treated. A `Policy` says all of how a child gets from its
live state to its desired one. A `Controller` says what an object should have, and when it may go. Subclass any of them
in `plugin.py`, and name it in `plugin()`. Objects are plain dicts.
"""

from ._context import Child, Context, Level, Requester, Response
from ._controller import Blocked, Controller, Event, Gauge, Plan
from ._manifest import Manifest, Verb
from ._plugin import plugin
from ._policy import Change, Decision, Policy, Propagation, Step
from ._rule import Rule
from ._types import Failure, Health, Object, ObjectRef, Reason, at
from ._verdict import Verdict

__all__ = [
    "Blocked",
    "Change",
    "Child",
    "Context",
    "Controller",
    "Decision",
    "Event",
    "Failure",
    "Gauge",
    "Health",
    "Level",
    "Manifest",
    "Object",
    "ObjectRef",
    "Plan",
    "Policy",
    "Propagation",
    "Reason",
    "Requester",
    "Response",
    "Rule",
    "Step",
    "Verb",
    "Verdict",
    "at",
    "plugin",
]
