"""The one representation that every trainer produces and every back end consumes. Start with `model.py`."""

from edgeelm.ir.activations import ACTIVATIONS
from edgeelm.ir.counting import Counts
from edgeelm.ir.feature_families import Conv, Ranges, Slices, Stats
from edgeelm.ir.features import WindowFeatures
from edgeelm.ir.heads import Classify, Detect, Forecast, Head, Label, Regress
from edgeelm.ir.inputs import Column, Inputs
from edgeelm.ir.joint_families import Correlations
from edgeelm.ir.loading import load
from edgeelm.ir.model import Examples, Model
from edgeelm.ir.part import Floats, Ints, Part
from edgeelm.ir.spectral_families import Bands, Envelope, Spectrogram
from edgeelm.ir.stages import Activation, Compress, Dense, Encode, Stage, Standardize

__all__ = [
    "ACTIVATIONS",
    "Activation",
    "Bands",
    "Classify",
    "Column",
    "Compress",
    "Conv",
    "Correlations",
    "Counts",
    "Dense",
    "Detect",
    "Encode",
    "Envelope",
    "Examples",
    "Floats",
    "Forecast",
    "Head",
    "Inputs",
    "Ints",
    "Label",
    "Model",
    "Part",
    "Ranges",
    "Regress",
    "Slices",
    "Spectrogram",
    "Stage",
    "Standardize",
    "Stats",
    "WindowFeatures",
    "load",
]
