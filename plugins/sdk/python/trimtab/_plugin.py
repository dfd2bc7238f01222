"""How a module becomes a plugin."""

from dataclasses import dataclass

from ._controller import Controller
from ._policy import Policy
from ._rule import Rule


@dataclass(frozen=True)
class Declared:
    about: dict[str, str]
    policy: Policy | None
    controller: Controller | None
    rule: Rule | None


declared: list[Declared] = []


def plugin(
    name: str,
    *,
    version: str = "",
    description: str = "",
    policy: Policy | None = None,
    controller: Controller | None = None,
    rule: Rule | None = None,
) -> None:
    """Makes this module a plugin, in one role or several. Call it once, at the top level of `plugin.py`."""
    if policy is None and controller is None and rule is None:
        raise TypeError("plugin() needs a rule, a policy or a controller")
    declared.append(Declared({"name": name, "version": version, "description": description}, policy, controller, rule))
