"""The features of a window. Each family has one module, with its float and its integer definition side by side.

`base.py` has the stage that computes them, and `families.py` lists them all.
"""

from edgeelm.features.base import WindowFeatures
from edgeelm.features.context import Context
from edgeelm.features.conv import Conv
from edgeelm.features.correlations import Correlations
from edgeelm.features.counts import Counts
from edgeelm.features.orders import Orders
from edgeelm.features.ranges import Ranges
from edgeelm.features.slices import Slices
from edgeelm.features.spectra import Bands, Envelope, Spectrogram
from edgeelm.features.stats import Stats

__all__ = [
    "Bands",
    "Context",
    "Conv",
    "Correlations",
    "Counts",
    "Envelope",
    "Orders",
    "Ranges",
    "Slices",
    "Spectrogram",
    "Stats",
    "WindowFeatures",
]
