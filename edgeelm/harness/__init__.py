"""Parity and latency of exported files. `check` and `bench` need only NumPy, and onnxruntime for an ONNX file."""

from importlib import import_module
from typing import Any

from edgeelm.harness.checking import Latency, bench, check
from edgeelm.harness.parity import Parity

__all__ = ["Export", "Latency", "Parity", "bench", "check", "export_model"]


def __getattr__(name: str) -> Any:
    """The export job is built on this package, and was released under its name."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("edgeelm.harness.exporting"), name)
