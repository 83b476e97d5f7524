"""The table of every feature family that `--features` can name."""

from collections.abc import Sequence

from edgeelm.errors import UsageError
from edgeelm.features.base import Family
from edgeelm.features.conv import Conv
from edgeelm.features.correlations import Correlations
from edgeelm.features.counts import Counts
from edgeelm.features.orders import Orders
from edgeelm.features.ranges import Ranges
from edgeelm.features.slices import Slices
from edgeelm.features.spectra import Bands, Envelope, Spectrogram
from edgeelm.features.stats import Stats

FAMILIES: dict[str, type[Family]] = {
    family.option: family
    for family in (Stats, Ranges, Slices, Bands, Spectrogram, Envelope, Conv, Correlations, Counts, Orders)
}


def families_in(features: str | Sequence[str]) -> list[type[Family]]:
    """Return the families that "stats,bands" or ["stats", "bands"] names."""
    typed = features.split(",") if isinstance(features, str) else features
    names = {str(name).strip().lower() for name in typed} if isinstance(typed, Sequence) else set()
    if not names or not FAMILIES.keys() >= names:
        raise UsageError(f"Unknown features {features!r}. Choose any of {', '.join(FAMILIES)}.")
    return [family for name, family in FAMILIES.items() if name in names]
