"""The names of a model's features, as an engineer would say them."""

from itertools import pairwise

import numpy as np

from edgeelm.features import WindowFeatures
from edgeelm.features.base import ChannelFamily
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
    "modulation": "strength of repeated impacts",
}


class FeatureLabels:
    """A function from the name of a feature, which `predict` and the header give, to its label for a reader."""

    def __init__(self, model: Model) -> None:
        self._labels: dict[str, str] = {}
        if not isinstance(stage := model.stages[0], WindowFeatures):
            return
        own = {family: _labels_of(family) for family in stage.channel_families}
        places = [(use, i) for use in stage.uses for i in use.features]
        for name, (use, i) in zip(stage.names(model.inputs.names()), places, strict=False):
            channel = f" of {model.inputs.columns[use.channel].name}" if stage.n_channels > 1 else ""
            self._labels[name] = own[use.family][i] + channel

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


def _labels_of(family: ChannelFamily) -> list[str]:
    labels = [PLAIN_NAMES.get(name, name) for name in family.names]
    if not isinstance(family, Spectral):
        return labels
    slowed = family.block if isinstance(family, Envelope) else 1
    centres, ranges = family.frequencies(slowed), _ranges(family, slowed)
    # The features run through the bands in order, once or several times.
    return [label.replace(centres[i % family.n_bands], ranges[i % family.n_bands]) for i, label in enumerate(labels)]


def _ranges(family: Spectral, slowed: int) -> list[str]:
    """Return the frequencies that each band covers. It ends halfway to its neighbour, where both weigh the same."""
    rate, unit = (family.sample_rate, "Hz") if family.sample_rate else (1, "× the sample rate")
    centres = family.centres * rate / (family.n_fft * slowed)
    edges = np.r_[centres[0], (centres[1:] + centres[:-1]) / 2, centres[-1]]
    return [f"{number(low)}–{number(high)} {unit}" for low, high in pairwise(edges)]
