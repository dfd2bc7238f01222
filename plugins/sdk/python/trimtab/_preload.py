"""A built plugin has no files, so whatever Python would read from one during a call is read now."""

import ast
import importlib
import importlib.util
import io
import sys
import zoneinfo
from contextlib import suppress
from pathlib import Path
from types import ModuleType

# What the standard library imports only on first use.
LAZY = ["_strptime", "encodings.ascii", "encodings.idna", "encodings.latin_1", "encodings.utf_8_sig", "unicodedata"]
SDK = Path(__file__).parent


def time_zones() -> None:
    """Has `zoneinfo` read the time zones that `trimtab plugin build` puts on the path."""
    folders = (Path(entry) / "trimtab-zones" for entry in sys.path)
    folder = next(filter(Path.is_dir, folders), None)
    if folder is None:
        return
    zones = {file.name.replace(" ", "/"): file.read_bytes() for file in folder.iterdir()}

    def load(key: str) -> io.BytesIO:
        if key not in zones:
            raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")
        return io.BytesIO(zones[key])

    vars(importlib.import_module("zoneinfo._common"))["load_tzdata"] = load
    vars(zoneinfo)["available_timezones"] = lambda: set(zones)


def for_later() -> None:
    """Call it once the author's modules are imported."""
    names = [name for module in [*sys.modules.values()] for name in imports_of(module)]
    for name in LAZY + names:
        # The author may have a fallback for it, or import a name that is no module.
        with suppress(ImportError):
            importlib.import_module(name)


def imports_of(module: ModuleType) -> list[str]:
    """What one of the author's modules imports anywhere, functions included."""
    path = Path(getattr(module, "__file__", None) or "/")
    if path.suffix != ".py" or not path.is_relative_to(SDK.parent) or path.is_relative_to(SDK) or ".venv" in path.parts:
        return []
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
