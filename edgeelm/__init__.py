"""From sensor data to a verified ONNX graph or C header, with Extreme Learning Machines."""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.1.0"


def _public_names() -> dict[str, str]:
    """Return the module of each name that __init__.pyi imports."""
    stub = ast.parse(Path(__file__).with_name("__init__.pyi").read_bytes())
    imports = [statement for statement in stub.body if isinstance(statement, ast.ImportFrom)]
    return {alias.name: statement.module for statement in imports for alias in statement.names}


# Loaded on first use: scikit-learn takes seconds to import, and a device may not have it.
_HOMES = _public_names()
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgeelm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
