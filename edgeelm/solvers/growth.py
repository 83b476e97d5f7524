"""Adding one neuron at a time, with no matrix to invert: I-ELM, CI-ELM and EI-ELM.

With f the fit so far, e = y − f its residual and h a new neuron, each output's weight is

    I-ELM    β = ⟨e, h⟩ / ⟨h, h⟩                  f ← f + βh
    CI-ELM   β = ⟨e, h − f⟩ / ⟨h − f, h − f⟩      f ← (1 − β) f + βh

EI-ELM is I-ELM with the best of several candidates for h.
"""

from typing import NamedTuple

import numpy as np

from edgeelm.ir import Floats

SILENT = 1e-4  # a neuron with a smaller mean square would need a weight that the exports cannot carry


class Step(NamedTuple):
    """The new fit is `keep` times the old one plus `beta` times candidate `pick`, with one of each an output."""

    pick: int
    keep: Floats
    beta: Floats

    def applied(self, fitted: Floats, candidates: Floats) -> Floats:
        return fitted * self.keep + np.outer(candidates[:, self.pick], self.beta)


class Growth:
    def __init__(self, y: Floats, weight: Floats, convex: bool) -> None:
        self.y, self.weight, self.convex = y, weight / weight.sum(), convex
        self.fitted = np.zeros_like(y)
        self.steps: list[Step] = []

    @property
    def error(self) -> float:
        """The root-mean-square residual."""
        return float(np.sqrt((self.weight @ (self.y - self.fitted) ** 2).mean()))

    def add(self, h: Floats) -> Step:
        """Take the candidate, a column of `h`, that lowers the residual most."""
        residual = (self.y - self.fitted) * self.weight[:, None]
        along, norms = h.T @ residual, (self.weight @ (h * h))[:, None]
        if self.convex:
            weighted = self.fitted * self.weight[:, None]
            along -= np.einsum("ij,ij->j", residual, self.fitted)
            norms = norms - 2 * h.T @ weighted + np.einsum("ij,ij->j", weighted, self.fitted)
        betas = np.divide(along, norms, out=np.zeros_like(along), where=norms > SILENT)
        pick = int(np.einsum("ij,ij->i", betas, along).argmax())
        self.steps.append(step := Step(pick, 1 - betas[pick] * self.convex, betas[pick]))
        self.fitted = step.applied(self.fitted, h)
        return step

    def beta(self, width: int) -> Floats:
        """The read-out as it stood after `width` steps."""
        _, keep, beta = map(np.array, zip(*self.steps[:width], strict=True))
        beta[:-1] *= np.cumprod(keep[:0:-1], axis=0)[::-1]
        return beta
