"""How a module becomes a plugin."""

from dataclasses import dataclass

from ._controller import Controller
from ._policy import Policy


@dataclass(frozen=True)
class Declared:
    about: dict[str, str]
    policy: Policy | None
    controller: Controller | None


declared: list[Declared] = []


def plugin(
    name: str,
    *,
    version: str = "",
    description: str = "",
    policy: Policy | None = None,
    controller: Controller | None = None,
) -> None:
    """Makes this module a plugin, in one role or both. Call it once, at the top level of `plugin.py`."""
    if policy is None and controller is None:
        raise TypeError("plugin() needs a policy, a controller or both")
    declared.append(Declared({"name": name, "version": version, "description": description}, policy, controller))
