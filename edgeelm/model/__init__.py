"""The one representation that every trainer produces and every back end consumes. Start with `model.py`."""

from edgeelm.model.activations import ACTIVATIONS
from edgeelm.model.examples import Examples
from edgeelm.model.heads import Classify, Detect, Forecast, Head, Label, Regress
from edgeelm.model.inputs import Column, Inputs
from edgeelm.model.model import Model
from edgeelm.model.part import Floats, Ints, Part
from edgeelm.model.stages import Activation, Compress, Dense, Encode, Stage, Standardize

__all__ = [
    "ACTIVATIONS",
    "Activation",
    "Classify",
    "Column",
    "Compress",
    "Dense",
    "Detect",
    "Encode",
    "Examples",
    "Floats",
    "Forecast",
    "Head",
    "Inputs",
    "Ints",
    "Label",
    "Model",
    "Part",
    "Regress",
    "Stage",
    "Standardize",
]
