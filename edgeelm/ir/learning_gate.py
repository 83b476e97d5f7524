"""Which rows a learning model takes: the reference for kernels/learn_gate.h and learn_balance.h."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgeelm.ir.part import Floats, Ints, Part

HEADROOM = 2.0  # an ordinary row may lie this many times as far out as any before it
GROWTH = 2 ** (1 / 4)  # of the reach, with each outlier
CREEP = 2 ** (1 / 64)  # the same, if the outlier is the very value of the last: a code, unless it lasts
DECAY = 2 ** (-1 / 32)  # with each row that is taken, so outliers must be over a ninth of the rows to get in
RECENT = 1 / 64  # a row's share in its class's rate of misses
NEW_CLASS_SHARE = 0.25


class Gate(Part, kind="gate"):
    """Leaves out a row that lies far beyond all before it, and the rows of a stuck sensor.

    A row's size is its farthest feature over `feature_limit`, or its farthest target over `target_limit`, from
    `middle`. It is an outlier if that is above `reach`. Outliers raise the reach, so a lasting change gets in.

    `watched` lists the features and then targets that hardly ever repeated in training. One of them is followed until
    it changes, and then the next. It is stuck once it has held one value for `patience` rows.
    """

    feature_limit: float
    target_limit: Floats
    middle: Floats
    watched: Ints
    patience: int
    reach: float = 1.0
    last_size: float = 0.0
    turn: int = 0  # the place in `watched`
    held: float = 0.0
    run: int = 0
    outliers: int = 0
    stuck: int = 0

    def check(self) -> None:
        self.require(self.middle.ndim == self.watched.ndim == 1, "its arrays must be vectors")
        self.require(self.target_limit.shape == self.middle.shape, "one limit and one middle a target")
        self.require(self.feature_limit > 0 and np.all(self.target_limit > 0), "its limits must be positive")
        counts = (self.turn, self.run, self.outliers, self.stuck, self.watched.min(initial=0))
        self.require(min(counts) >= 0 and 0 < self.patience < 2**15 and self.reach >= 1, "it is out of range")
        self.require_finite(self.feature_limit, self.target_limit, self.middle, self.reach)

    def sizes(self, features: Floats, targets: Floats) -> Floats:
        """[rows, features and targets]"""
        return np.hstack([np.abs(features) / self.feature_limit, np.abs(targets - self.middle) / self.target_limit])

    def watching(self, values: Floats) -> tuple["Gate", NDArray[np.bool_]]:
        """The gate after these rows of features and targets, and in which of them a value was stuck."""
        stuck, turn, held, run = np.zeros(len(values), dtype=bool), self.turn, self.held, self.run
        watched = self.watched.tolist()
        for i in range(len(values) if watched else 0):
            if run and values.item(i, watched[turn % len(watched)]) == held:
                run = min(run + 1, self.patience + 1)
                stuck[i] = run > self.patience
            else:
                turn = (turn + 1) % len(watched)
                held, run = values.item(i, watched[turn]), 1
        return replace(self, turn=turn, held=held, run=run), stuck

    def admitting(self, sizes: Floats, stuck: NDArray[np.bool_]) -> tuple["Gate", NDArray[np.bool_]]:
        """The gate after rows of these sizes, and which of them are outliers."""
        outlier, reach, last = np.zeros(len(sizes), dtype=bool), self.reach, self.last_size
        if reach == 1 and HEADROOM * sizes.max(initial=0) <= 1:
            return self, outlier
        for i, size in enumerate(sizes.tolist()):
            if size <= reach:
                reach = max(1.0, reach * DECAY, HEADROOM * size)
            else:
                reach *= 1.0 if stuck[i] else CREEP if size == last else GROWTH
                outlier[i], last = True, size
        return replace(self, reach=reach, last_size=last, outliers=self.outliers + int(outlier.sum())), outlier


class Balance(Part, kind="balance"):
    """Stops one class from filling a classifier's memory.

    `shares` is each class's part of the memory. Past `most`, its rows age nothing, and are learned only while its
    recent rate of `misses` is above `tolerable`. Without forgetting, misses are counted only past `most`.
    """

    most: Floats
    tolerable: Floats
    shares: Floats
    misses: Floats

    def check(self) -> None:
        arrays = (self.most, self.tolerable, self.shares, self.misses)
        self.require(self.most.ndim == 1 and len({array.shape for array in arrays}) == 1, "one value a class")
        self.require_finite(*arrays)

    @classmethod
    def of(cls, shares: Floats, misses: Floats) -> "Balance":
        """From each class's share of the training rows and its rate of misses there. Both margins clear chance."""
        due = np.where(shares > 0, shares, NEW_CLASS_SHARE)
        return cls(due + 0.15 * (1 - due), misses + 0.02 + np.sqrt(misses * (1 - misses)) / 4, shares, misses)

    def scoring(self, own: int, missed: bool) -> "Balance":
        misses = self.misses.copy()
        misses[own] += RECENT * (missed - misses[own])
        return replace(self, misses=misses)

    def remembering(self, own: int, part: float) -> "Balance":
        """Return the balance after a row of class `own` has taken this part of the memory."""
        shares = self.shares * (1 - part)
        shares[own] += part
        return replace(self, shares=shares)

    def with_room_for(self, classes: Ints, n_rows: float) -> "Balance | None":
        """Return the balance after these rows join `n_rows` others, or None if one of them finds its class full."""
        added = classes[:, None] == np.arange(len(self.shares))
        counts = n_rows * self.shares + np.cumsum(np.vstack([np.zeros_like(self.shares), added]), axis=0)
        shares = counts / (n_rows + np.arange(len(counts)))[:, None]
        if (shares[:-1] > self.most)[added].any():
            return None
        return replace(self, shares=shares[-1])

    def placed(self, positions: Ints, count: int) -> "Balance":
        """Among `count` classes, of which the others are new."""
        new, arrays = Balance.of(np.zeros(count), np.zeros(count)), {}
        for name in self.field_types():
            arrays[name] = getattr(new, name).copy()
            arrays[name][positions] = getattr(self, name)
        return Balance(**arrays)
