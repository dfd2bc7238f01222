"""Write Trimtab plugins in Python.

A `Policy` says how one child gets from its live state to its desired one. A `Controller` says what an object should
have, and when it may go. Subclass either in `plugin.py`, and name it in `plugin()`. Objects are plain dicts.
"""

from ._context import Child, Context, Level, Response
from ._controller import Blocked, Controller, Plan
from ._manifest import Manifest, Verb
from ._plugin import plugin
from ._policy import Change, Decision, Policy, Propagation, Step
from ._types import Failure, Health, Object, ObjectRef, Reason, at

__all__ = [
    "Blocked",
    "Change",
    "Child",
    "Context",
    "Controller",
    "Decision",
    "Failure",
    "Health",
    "Level",
    "Manifest",
    "Object",
    "ObjectRef",
    "Plan",
    "Policy",
    "Propagation",
    "Reason",
    "Response",
    "Step",
    "Verb",
    "at",
    "plugin",
]
