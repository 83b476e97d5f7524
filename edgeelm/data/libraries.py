"""The libraries that may be missing: those of rare formats, and those that `capture` and `run` do without on a Pi."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from edgeelm.errors import EdgeElmError


class _OnFirstUse:
    """A module that is imported when one of its names is first needed."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


pd: Any = _OnFirstUse("pandas")


def is_installed(module: str) -> bool:
    return find_spec(module) is not None


def library(module: str, package: str, path: Path) -> Any:
    """Import a library that only some formats need, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise EdgeElmError(f"{path}: reading it needs {package}. Run: pip install {package}") from error
