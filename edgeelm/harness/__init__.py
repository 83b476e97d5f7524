"""Exports that prove themselves, and the parity and latency of exported files.

`check` and `bench` need only NumPy, and onnxruntime for an ONNX file.
"""

from edgeelm.harness.checking import bench, check
from edgeelm.harness.exporting import export_model

__all__ = ["bench", "check", "export_model"]
