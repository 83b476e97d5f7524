"""Candidates, each of which names one network, and the fitter that builds them from some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from edgeelm.model import Floats, Ints
from edgeelm.solvers.gram import Centred, Gram
from edgeelm.solvers.layer import Layer, Network, direct_links, joined, linear_network, random_layer
from edgeelm.solvers.ridge import cholesky, ridge_path
from edgeelm.training.prepare.recordings import FeaturePlan

WIDE = 1024  # features, past which a table with fewer rows than that is handled sparingly


@dataclass(frozen=True)
class Candidate:
    """The settings that name one network. Each task uses some of them, and leaves the rest as they are."""

    activations: tuple[str, ...]
    width: int  # of the finished model, links included
    C: float = 1.0
    scale: float = 1.0

    # The inputs.
    compressed: bool = False
    n_kept: int | None = None  # features; None keeps them all
    pool: FeaturePlan | None = None  # the window features that those are kept from, if not the dataset's own
    warped: bool = False

    # The linear neurons that come first.
    links: int = 0
    linear: bool = False  # they are the whole model, which is solved directly: there is no hidden layer
    link_C: float | None = None  # if they have a penalty of their own
    anchored: bool = False  # they read each lag less the latest sample
    leading: bool = False  # they hold the linear model's leading directions, not all of it
    whitens: bool = False  # they even out a detector's errors
    finest: float = 0.0  # the deviation to which a detector resolves a relation

    # The other neurons, and the read-out.
    memory: str = "mixed"  # how far back a forecaster's neurons look
    level_free: bool = False
    selected: bool = False
    logistic: bool = False
    decay: float | None = None  # set if the network is refined
    jitter: float = 0.0
    teacher: "Candidate | None" = None  # set if it is refined on a teacher's answers: the network among the teachers
    members: int = 1  # networks of different seeds, which share the width and are averaged

    @property
    def n_neurons(self) -> int:
        return max(0, self.width - self.links)

    @property
    def averages(self) -> bool:
        return self.members > 1 or self.teacher is not None

    @property
    def input_steps(self) -> list[str]:
        """The words for what is done to the inputs."""
        steps = {
            "compressed tails": self.compressed,
            "chosen features" if self.pool else "dropped inputs": self.n_kept is not None,
            "warped inputs": self.warped,
        }
        return [step for step, is_taken in steps.items() if is_taken]

    @property
    def steps(self) -> list[str]:
        """The words for how the network is made, as the model's record lists them."""
        if self.linear:
            return [*self.input_steps, "linear model"]
        steps = {
            "level-free neurons": self.n_neurons > 0 and self.level_free,
            "selected neurons" if self.selected else "random layer": self.n_neurons > 0,
            "direct links": self.links > 0 and not self.whitens,
            "refined W and β": self.decay is not None,
            "distilled from a teacher": self.teacher is not None,
            "logistic read-out" if self.logistic else "least-squares read-out": True,
            "whitened errors": self.whitens,
            f"average of {self.members} seeds": self.members > 1,
        }
        return self.input_steps + [step for step, is_taken in steps.items() if is_taken]

    @property
    def shape(self) -> "Candidate":
        """What the cost on a chip depends on, apart from the width."""
        inputs = {name: getattr(self, name) for name in ("compressed", "n_kept", "pool", "warped", "linear")}
        return Candidate(self.activations, 0, links=self.links, **inputs)

    def at_width(self, width: int) -> "Candidate":
        if width >= self.links + self.whitens:
            return replace(self, width=width, members=min(self.members, width))
        return replace(self, width=width, links=width, leading=True, whitens=False)

    def plain_layer(self, n_features: int, seed: int) -> Layer:
        layer = random_layer(n_features, self.width, self.activations, self.scale, seed)
        return joined([direct_links(n_features), layer]).take(slice(self.width)) if self.links else layer

    def sketch(self, n_features: int, n_outputs: int) -> Network:
        """Return a network of this shape and no meaning, to find out what it would cost."""
        if self.linear:
            weights = random_layer(n_features, self.width, self.activations, 1.0, 0).weights
            if self.width < n_outputs:  # two classes share one neuron
                weights = np.hstack([weights, -weights])
            return linear_network(weights, np.zeros(n_outputs))
        runs = (self.width - self.n_neurons, ("linear",)), (self.n_neurons, self.activations)
        layer = joined([random_layer(n_features, count, names, 1.0, 0) for count, names in runs if count])
        return Network(layer, np.ones((self.width, n_outputs)) / self.width, np.zeros(n_outputs))


@dataclass(frozen=True)
class RowsOf(Sequence[Floats]):
    """Some rows of each view, copied only while they are used. Beside the work on so wide a table, that is free."""

    views: Sequence[Floats]
    rows: Ints | slice

    def __len__(self) -> int:
        return len(self.views)

    def __getitem__(self, index: Any) -> Any:
        return self.views[index][self.rows]


class Hidden(NamedTuple):
    """A layer whose first w neurons are the layer of width w, and its accumulator."""

    layer: Layer
    gram: Gram


def readouts(layer: Layer, sums: Centred, candidate: Candidate, widths: Sequence[int]) -> list[Network]:
    """Return the ridge network of each width, from one factorisation. `layer` is that of the greatest.

    It may hold more links than a finished model, into which they are folded.
    """
    spare = layer.width - max(widths)
    is_link = np.arange(layer.width) < candidate.links + spare
    factor = cholesky(sums.hh, np.where(is_link, candidate.link_C or candidate.C, candidate.C))
    path = ridge_path(sums, factor, [width + spare for width in widths])
    # Each β is a view of one matrix for all the widths, which a network that is kept would hold on to.
    return [Network(layer.take(slice(len(beta))), beta.copy("K"), intercept) for beta, intercept in path]


@dataclass(eq=False)
class Fitter:
    """Some rows, and the means to fit a candidate to them.

    `views` holds the same rows' features without and, if there are heavy tails, with compression.
    """

    views: Sequence[Floats]
    y: Floats
    weight: Floats
    seed: int
    classifies: bool = False

    def part(self, rows: Ints | slice) -> Self:
        wide = self.views[0].shape[1] > max(WIDE, len(self.y))
        views = RowsOf(self.views, rows) if wide else [view[rows] for view in self.views]
        return replace(self, views=views, y=self.y[rows], weight=self.weight[rows])

    def features(self, candidate: Candidate, rows_of: "Fitter | None" = None) -> Floats:
        return (rows_of or self).views[candidate.compressed]

    def layer(self, candidate: Candidate) -> Layer:
        return candidate.plain_layer(self.features(candidate).shape[1], self.seed)

    def hidden(self, candidate: Candidate) -> Hidden:
        layer = self.layer(candidate)
        return Hidden(layer, Gram.of(layer, self.features(candidate), self.y, self.weight))

    def network(self, candidate: Candidate) -> Network:
        layer, gram = self.hidden(candidate)
        return readouts(layer, gram.centred(), candidate, [candidate.width])[0]
