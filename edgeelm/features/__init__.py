"""The features of a window. Each family has one module, with its float and its integer definition side by side.

`base.py` has the stage that computes them. Importing a family here lets model files hold it.
"""

from collections.abc import Sequence

from edgeelm.errors import UsageError
from edgeelm.features.base import Family, WindowFeatures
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

# The families that `--features` can name.
FAMILIES: dict[str, type[Family]] = {
    family.kind: family
    for family in (Stats, Ranges, Slices, Bands, Spectrogram, Envelope, Conv, Correlations, Counts, Orders)
}


def families_in(features: str | Sequence[str]) -> list[type[Family]]:
    """Return the families that "stats,bands" or ["stats", "bands"] names."""
    typed = features.split(",") if isinstance(features, str) else features
    names = {str(name).strip().lower() for name in typed} if isinstance(typed, Sequence) else set()
    if not names or not FAMILIES.keys() >= names:
        raise UsageError(f"Unknown features {features!r}. Choose any of {', '.join(FAMILIES)}.")
    return [family for name, family in FAMILIES.items() if name in names]
