"""Parity and latency of exported files. `check` and `bench` need only NumPy, and onnxruntime for an ONNX file."""

from edgeelm.harness.checking import check
from edgeelm.harness.exporting import Export, export_model
from edgeelm.harness.latency import Latency, bench
from edgeelm.harness.parity import Parity

__all__ = ["Export", "Latency", "Parity", "bench", "check", "export_model"]
