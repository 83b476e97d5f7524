"""The libraries that a Raspberry Pi may lack. `capture` and `run` read a device's lines without them."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


class _OnFirstUse:
    """A module that is imported when one of its names is first needed."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


pd: Any = _OnFirstUse("pandas")


def is_installed(module: str) -> bool:
    return find_spec(module) is not None
