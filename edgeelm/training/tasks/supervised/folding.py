"""Folding the scaling of shares into a linear model's weights, which saves a device four bytes a share.

A share lies between 0 and 1, and its deviation is never taken to be under 0.02. So one scaling keeps every share well
inside int16, and widens the range of the int8 weights only a few times. Other features can have any offset and size,
so they keep their own.
"""

from dataclasses import dataclass

import numpy as np

from edgeelm.ir import Floats, Ints, Standardize, WindowFeatures
from edgeelm.ir.part import float32
from edgeelm.solvers.layer import Network, linear_network

MIDDLE_SHARE = 0.5


@dataclass(frozen=True)
class Folding:
    """The features as `standardize` scales them are the fully standardised ones times `gain`, plus `shift`."""

    standardize: Standardize
    gain: Floats
    shift: Floats

    @classmethod
    def of(cls, stage: WindowFeatures, own: Standardize) -> "Folding":
        """Return the folding that gives every share the median of the scales that they have in `own`."""
        is_share, varies = stage.is_share, own.scale > 0
        scales = own.scale[is_share & varies]
        scale = float32(np.where(is_share, np.median(scales) if scales.size else 1.0, own.scale))
        mean = np.where(is_share, MIDDLE_SHARE, own.mean)
        gain = np.divide(scale, own.scale, out=np.ones_like(scale), where=varies)
        return cls(Standardize(mean, scale), gain, (own.mean - mean) * scale)

    def keeping(self, kept: Ints) -> "Folding":
        standardize = Standardize(self.standardize.mean[kept], self.standardize.scale[kept])
        return Folding(standardize, self.gain[kept], self.shift[kept])

    def features(self, standardised: Floats) -> Floats:
        return standardised * self.gain + self.shift

    def network(self, weights: Floats, intercept: Floats) -> Network:
        """Return the linear model that was fitted to the standardised features, for the folded ones."""
        rounded = linear_network(weights / self.gain[:, None], np.zeros_like(intercept))
        # The shifts are taken out with the rounded weights, so that rounding adds no offset to any output.
        return Network(rounded.layer, rounded.beta, intercept - rounded(self.shift[None])[0])
