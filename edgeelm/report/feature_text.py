"""The names of a model's features, as an engineer would say them."""

from itertools import cycle, pairwise

import numpy as np

from edgeelm.features import Orders, WindowFeatures
from edgeelm.features.base import ChannelFamily, Family
from edgeelm.features.spectra import Envelope, Spectral
from edgeelm.model import Model
from edgeelm.wording import number

PLAIN_NAMES = {
    "log RMS": "overall level (RMS)",
    "log peak": "peak level",
    "log mean deviation": "overall level (mean deviation)",
    "all bands": "total power",
    "crest factor": "spikiness (crest factor)",
    "kurtosis": "spikiness (kurtosis)",
    "skew": "lopsidedness (skew)",
    "log envelope": "level of ringing (envelope)",
    "modulation": "strength of repeated impacts",
}


class FeatureLabels:
    """A function from the name of a feature, which `predict` and the header give, to its label for a reader."""

    def __init__(self, model: Model) -> None:
        self._labels: dict[str, str] = {}
        if not isinstance(stage := model.stages[0], WindowFeatures):
            return
        channels = [column.name for column in model.inputs.columns] if stage.n_channels > 1 else [""]
        for family in stage.families:
            for name, label in _labels_of(family).items():
                for channel in channels:
                    self._labels[f"{channel} {name}".lstrip()] = f"{label} of {channel}" if channel else label

    def __call__(self, name: str) -> str:
        return self._labels.get(name, name)

    def as_change(self, name: str, rises: bool) -> str:
        """Return a sentence which says that this feature has moved away from healthy running."""
        label = self(name)
        if name not in self._labels:
            subject = f"“{label}”"
        elif label.startswith("band "):
            subject = f"The share of the signal's energy at {label.removeprefix('band ')}"
        elif label.startswith("envelope "):
            subject = f"The share of impacts that repeat at {label.removeprefix('envelope ')}"
        else:
            subject = f"The {label}"
        return f"{subject} is {'higher' if rises else 'lower'} than in healthy running."


def _labels_of(family: Family) -> dict[str, str]:
    """Return the label for each name that the family gives to a feature of one channel."""
    if isinstance(family, Orders):
        of_orders = {f"order {order.name}": f"peak at the frequency “{order.name}”" for order in family.orders}
        return PLAIN_NAMES | of_orders
    if not isinstance(family, ChannelFamily):
        return {}
    labels = {name: PLAIN_NAMES.get(name, name) for name in family.names}
    if isinstance(family, Spectral):
        slowed = family.block if isinstance(family, Envelope) else 1
        # The features run through the bands in order, once or several times.
        bands = cycle(zip(family.frequencies(slowed), _ranges(family, slowed), strict=True))
        labels = {name: labels[name].replace(*band) for name, band in zip(family.names, bands, strict=False)}
    return labels


def _ranges(family: Spectral, slowed: int) -> list[str]:
    """Return the frequencies that each band covers. It ends halfway to its neighbour, where both weigh the same."""
    rate, unit = (family.sample_rate, "Hz") if family.sample_rate else (1, "× the sample rate")
    centres = family.centres * rate / (family.n_fft * slowed)
    edges = np.r_[centres[0], (centres[1:] + centres[:-1]) / 2, centres[-1]]
    return [f"{number(low)}–{number(high)} {unit}" for low, high in pairwise(edges)]
