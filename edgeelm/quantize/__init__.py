"""From a float model to an integer one, with nothing but the model file. `edgeelm.ir.integer` has the arithmetic."""

from edgeelm.ir.integer import IntegerModel
from edgeelm.quantize.convert import quantize

__all__ = ["IntegerModel", "quantize"]
