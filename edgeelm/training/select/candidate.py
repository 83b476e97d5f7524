"""A candidate names one network, for any task."""

from dataclasses import dataclass, replace

import numpy as np

from edgeelm.solvers.layer import Layer, Network, direct_links, joined, linear_network, random_layer
from edgeelm.training.prepare.windows import FeaturePlan


@dataclass(frozen=True)
class Candidate:
    activations: tuple[str, ...]
    width: int  # of the finished model, links included
    C: float = 1.0
    scale: float = 1.0

    # The inputs.
    compressed: bool = False
    n_kept: int | None = None  # features; None keeps them all
    pool: FeaturePlan | None = None  # the window features that those are kept from, if not the problem's own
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
        dropped = ["chosen features" if self.pool else "dropped inputs"] * (self.n_kept is not None)
        return ["compressed tails"] * self.compressed + dropped + ["warped inputs"] * self.warped

    @property
    def steps(self) -> list[str]:
        if self.linear:
            return [*self.input_steps, "linear model"]
        neurons = ["level-free neurons"] * self.level_free + ["selected neurons" if self.selected else "random layer"]
        return [
            *self.input_steps,
            *neurons * bool(self.n_neurons),
            *["direct links"] * (self.links > 0 and not self.whitens),
            *["refined W and β"] * (self.decay is not None),
            *["distilled from a teacher"] * (self.teacher is not None),
            "logistic read-out" if self.logistic else "least-squares read-out",
            *["whitened errors"] * self.whitens,
            *[f"average of {self.members} seeds"] * (self.members > 1),
        ]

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
        """A network of this shape and no meaning, to find out what it would cost."""
        if self.linear:
            weights = random_layer(n_features, self.width, self.activations, 1.0, 0).weights
            if self.width < n_outputs:  # two classes share one neuron
                weights = np.hstack([weights, -weights])
            return linear_network(weights, np.zeros(n_outputs))
        runs = (self.width - self.n_neurons, ("linear",)), (self.n_neurons, self.activations)
        layer = joined([random_layer(n_features, count, names, 1.0, 0) for count, names in runs if count])
        return Network(layer, np.ones((self.width, n_outputs)) / self.width, np.zeros(n_outputs))
