"""What a model needs in order to go on learning, and the guards on what it learns. No prediction depends on these.

`Gate`, `Balance`, `SiteScaling` and `ScoreHistogram` are the references for learn_gate.h, learn_balance.h, learn_site.h
and learn_threshold.h in export/kernels.
"""

import math
from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from edgeelm.model.heads import Detect
from edgeelm.model.part import NOT_NEGATIVE, POSITIVE, SHARE, Floats, Ints, Part, Range, Shape

HEADROOM = 2.0  # an ordinary row may lie this many times as far out as any before it
GROWTH = 2 ** (1 / 4)  # of the reach, with each outlier
CREEP = 2 ** (1 / 64)  # the same, if the outlier is the very value of the last: a code, unless it lasts
DECAY = 2 ** (-1 / 32)  # with each row that is taken, so outliers must be over a ninth of the rows to get in
RECENT = 1 / 64  # a row's share in its class's rate of misses
NEW_CLASS_SHARE = 0.25  # of the memory, which a class that training never saw is due


class Gate(Part, kind="gate"):
    """A guard that leaves out a row that lies far beyond all before it, and the rows of a stuck sensor.

    A row's size is its farthest feature over `feature_limit`, or its farthest target over `target_limit`, from
    `middle`. It is an outlier if that is above `reach`. Outliers raise the reach, so a lasting change gets in.

    `watched` lists the features and then targets that hardly ever repeated in training. One of them is followed until
    it changes, and then the next. It is stuck once it has held one value for `patience` rows.
    """

    feature_limit: Annotated[float, POSITIVE]
    target_limit: Annotated[Floats, Shape("targets"), POSITIVE]
    middle: Annotated[Floats, Shape("targets")]
    watched: Annotated[Ints, Shape("watched"), NOT_NEGATIVE]
    patience: Annotated[int, Range(1, 2**15 - 1)]
    reach: Annotated[float, Range(1)] = 1.0
    last_size: float = 0.0
    turn: Annotated[int, NOT_NEGATIVE] = 0  # the place in `watched`
    held: float = 0.0
    run: Annotated[int, NOT_NEGATIVE] = 0
    outliers: Annotated[int, NOT_NEGATIVE] = 0
    stuck: Annotated[int, NOT_NEGATIVE] = 0

    def sizes(self, features: Floats, targets: Floats) -> Floats:
        """Return each value as a share of its limit, as [rows, features and targets]."""
        return np.hstack([np.abs(features) / self.feature_limit, np.abs(targets - self.middle) / self.target_limit])

    def watching(self, values: Floats) -> tuple["Gate", NDArray[np.bool_]]:
        """Return the gate after these rows of features and targets, and in which of them a value was stuck."""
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
        """Return the gate after rows of these sizes, and which of them are outliers."""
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
    """A guard that stops one class from filling a classifier's memory.

    `shares` is each class's part of the memory. Past `most`, its rows age nothing, and are learned only while its
    recent rate of `misses` is above `tolerable`. Without forgetting, misses are counted only past `most`.
    """

    most: Annotated[Floats, Shape("classes")]
    tolerable: Annotated[Floats, Shape("classes")]
    shares: Annotated[Floats, Shape("classes")]
    misses: Annotated[Floats, Shape("classes")]

    @classmethod
    def of(cls, shares: Floats, misses: Floats) -> "Balance":
        """Return the balance from each class's share of the training rows and its rate of misses there.

        Both margins clear chance.
        """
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
        """Return the balance among `count` classes, of which the others are new."""
        new, arrays = Balance.of(np.zeros(count), np.zeros(count)), {}
        for name in self.field_types():
            arrays[name] = getattr(new, name).copy()
            arrays[name][positions] = getattr(self, name)
        return Balance(**arrays)


STEADY = 0.01  # of its value: the deviation that a feature which never changed is given
GUARDED_AFTER = 12  # rows, from which the deviations so far tell an outlier
LARGEST = 1e17  # so that float32 holds the sums of squares
FOLLOWS_RMS = -1.0  # in `SiteScaling.least`: the channel's RMS, whose logarithm is the next feature


class SiteScaling(Part, kind="site"):
    """What a detector measures on site in order to scale its features.

    That is each one's mean and summed squares over the first `needed` rows, less its `low` and its `high`.
    Leaving those two out keeps an early glitch from setting the scale. No deviation is taken as less than `least`.
    """

    needed: Annotated[int, Range(GUARDED_AFTER + 1)]
    least: Annotated[Floats, Shape("features")]
    rows: int
    mean: Annotated[Floats, Shape("features")]
    squares: Annotated[Floats, Shape("features"), NOT_NEGATIVE]
    low: Annotated[Floats, Shape("features")]
    high: Annotated[Floats, Shape("features")]
    previous: Annotated[Floats, Shape("features")]

    def check(self) -> None:
        self.require(0 <= self.rows <= self.needed, "its count of rows is out of range")

    @classmethod
    def empty(cls, needed: int, least: Floats) -> "SiteScaling":
        return cls(needed, least, 0, *np.zeros((5, len(least))))

    def adding(self, features: Floats) -> "SiteScaling":
        low, high = (np.minimum(self.low, features), np.maximum(self.high, features)) if self.rows else [features] * 2
        site = replace(self, rows=self.rows + 1, low=low, high=high, previous=features)
        if self.rows < 2:
            return site
        value = np.clip(features, self.low, self.high)  # the row's own, or the extreme that it displaces
        mean = self.mean + (value - self.mean) / (self.rows - 1)
        return replace(site, mean=mean, squares=self.squares + np.abs((value - self.mean) * (value - mean)))

    @property
    def gain(self) -> Floats:
        """One over each feature's deviation."""
        least = np.where(self.least == FOLLOWS_RMS, _about_exp(np.roll(self.mean, -1)), self.least)
        variance = np.maximum(self.squares / (self.rows - 2), least**2)
        steady = STEADY * np.where(np.abs(self.mean) > 1e-12, np.abs(self.mean), 1)
        return np.where(variance > 1e-30, np.maximum(variance, 1e-30) ** -0.5, 1 / steady)


def _about_exp(x: Floats) -> Floats:
    """Return roughly exp(x), running straight between powers of two, as a float's bits give it."""
    octaves = np.clip(x * np.log2(np.e), -50, 50)
    return 2 ** np.floor(octaves) * (1 + octaves % 1)


N_BINS = 128  # a quarter of an octave each, so they span 32 octaves
BIN_BITS = 21  # a bin is this many low bits of a float32: a quarter of an octave
LOWEST = 2.0**-10  # of the trained threshold. Lower scores come from an idle machine, and are not counted.
TAIL_ROWS, TAIL_POWER = 10, 0.75  # on site, a tail of fewer scores is extended as a power law that errs high
RECENCY = 4  # the n-th score weighs n³, so that those from before the read-out had adapted soon stop counting


class ScoreHistogram(Part, kind="score_histogram"):
    """The histogram from which a detector learns its threshold: the `shares` of `count` scores, from `lowest` up.

    No score enters with less weight than `slowest`.

    On site there is no trained threshold to fall back on. The first comes once `needed` scores are in.
    """

    shares: Annotated[Floats, Shape(N_BINS), NOT_NEGATIVE]
    count: Annotated[int, NOT_NEGATIVE]
    lowest: Annotated[float, Range(1e-30, 1e25)]
    slowest: Annotated[float, SHARE]
    needed: int = 0

    def check(self) -> None:
        self.require(self.count == 0 or self.shares.any(), "its count must fit its shares")
        self.require(self.needed == 0 or self.needed > TAIL_ROWS, "it needs more scores than that")

    @classmethod
    def empty(cls, head: Detect, forgetting: float) -> "ScoreHistogram":
        # It remembers from 10 to 100 false alarms.
        slowest = np.clip(1 - forgetting, head.false_alarm_rate / 100, head.false_alarm_rate / 10)
        return cls(np.zeros(N_BINS), 0, float(np.clip(head.threshold * LOWEST, 1e-30, 1e25)), float(slowest))

    @property
    def lowest_bits(self) -> int:
        return int(np.float32(self.lowest).view(np.int32))

    def adding(self, scores: Floats) -> "ScoreHistogram":
        above = np.minimum(scores, 1e38).astype(np.float32).view(np.int32).astype(np.int64) - self.lowest_bits
        bins = np.minimum(above[above >= 0] >> BIN_BITS, N_BINS - 1)
        rates = np.maximum(RECENCY / (self.count + RECENCY + np.arange(len(bins))), self.slowest)
        kept = np.cumprod(np.r_[1 - rates, 1.0][::-1])[::-1]
        shares = self.shares * kept[0] + np.bincount(bins, rates * kept[1:], N_BINS)
        return replace(self, shares=shares, count=self.count + len(bins))

    def threshold(self, head: Detect) -> float:
        if self.count < (self.needed or scores_needed(head)):
            return head.threshold
        share = max(head.false_alarm_rate, TAIL_ROWS / self.count if self.needed else 0)
        from_top, wanted = np.cumsum(self.shares[::-1]), share * self.shares.sum()
        passed = min(int(np.searchsorted(from_top, wanted)), N_BINS - 1)
        position = N_BINS - 1 - passed + (from_top[passed] - wanted) / self.shares[N_BINS - 1 - passed]
        level = float(np.int32(self.lowest_bits + int(position * 2**BIN_BITS)).view(np.float32))
        return level * (share / head.false_alarm_rate) ** TAIL_POWER


def scores_needed(head: Detect) -> int:
    """Return how many scores a new threshold needs.

    The trained threshold holds until there are enough scores for two false alarms.
    """
    return min(math.ceil(2 / head.false_alarm_rate), 2**31)


MIN_FORGETTING = 0.9  # a memory of ten rows
MAX_SPARE_CLASSES = 64
MAX_SLACK = 1e6
WILD = 1e7  # a feature or target that is this many deviations out would swamp all else, and is refused
STILL = 0.1  # a row whose features moved less than this many deviations (RMS) repeats the one before
SETTLED, LEEWAY = 8, 3  # after this many repeats it takes this many times as far, so that noise cannot end a standstill
RIGHT_CLASS = 0.45  # below a squared error of 0.5, the right class has the highest score
NEAR_ALARM = 0.5  # of the threshold: a detector at a standstill learns until its score is below this
SMOOTHING = 1 / 16  # a repeat's share in the mean of the targets


class WarmUp(Part, kind="warm_up"):
    """Every row so far, kept until there are `limit` of them and the input scaling freezes."""

    x: Annotated[Floats, Shape("rows", "inputs")]
    y: Annotated[Floats, Shape("rows", "targets")]
    weight: Annotated[Floats, Shape("rows", nonempty=True), POSITIVE]
    limit: int

    def check(self) -> None:
        self.require(len(self.x) < self.limit, "it has more rows than its limit")


class Standstill(Part, kind="standstill"):
    """Where the features last moved to, and the recent mean of the read-out's targets since then."""

    features: Annotated[Floats, Shape("features")]
    targets: Annotated[Floats, Shape("targets")]
    repeats: int  # up to SETTLED


class Learning(Part, kind="learning"):
    """How sure the read-out is. With A = [1, H] over every row so far, `root` is the upper triangle R of

        RᵀR = AᵀA + diag(0, 1/C, ..., 1/C).

    `unit` is the deviation of each of the read-out's targets. `floor`, `noise` and `slack` bound how much may be
    forgotten: see `edgeelm.runtime.learner`.
    """

    root: Annotated[Floats, Shape("terms", "terms")]
    unit: Annotated[Floats, Shape("targets"), POSITIVE]
    floor: Annotated[Floats, Shape("terms"), POSITIVE]
    noise: Annotated[float, POSITIVE]
    forgetting: Annotated[float, Range(MIN_FORGETTING, 1)] = 1.0
    slack: Annotated[float, Range(1, MAX_SLACK)] = 1.0
    spare_classes: Annotated[int, Range(0, MAX_SPARE_CLASSES)] = 0  # slots in C for classes that training never saw
    rows: Annotated[int, NOT_NEGATIVE] = 0  # learned since training
    penalty: Annotated[float, NOT_NEGATIVE] = 0.0  # on β, added with each row so that a detector's never fades
    turn: int = 0  # the neuron that is penalised next
    warm_up: WarmUp | None = None
    standstill: Standstill | None = None
    scores: ScoreHistogram | None = None  # of a detector that has learned since training
    gate: Gate | None = None  # this and the next are set once it has learned
    balance: Balance | None = None
    site: SiteScaling | None = None  # of a detector that is still measuring its scaling

    def check(self) -> None:
        is_triangle = not np.tril(self.root, -1).any() and np.all(self.root.diagonal() > 0)
        self.require(is_triangle, "its root must be an upper triangle with a positive diagonal")
        self.require(0 <= self.turn < len(self.root) - 1, "its turn must be a neuron")
        self.require(not self.balance or self.balance.most.shape == self.unit.shape, "its balance must fit its classes")
        self.require(not self.site or (self.penalty > 0 and not self.ready), "only a detector measures its scaling")

    def tolerated(self, classifies: bool) -> float:
        """Return the squared error that is left alone while the features stand still."""
        return max(self.noise, RIGHT_CLASS * classifies)

    @property
    def forgets(self) -> bool:
        return self.forgetting < 1

    @property
    def ready(self) -> bool:
        """Whether the model can answer. A detector that is blank, or has started afresh, first needs healthy data."""
        return self.scores is None or self.scores.count >= self.scores.needed

    def factors(self) -> tuple[Floats, Floats]:
        """Return the unit upper triangle U and the vector D of (RᵀR)⁻¹ = U·diag(D)·Uᵀ, which a device works with."""
        diagonal = self.root.diagonal()
        return np.triu(np.linalg.inv(self.root / diagonal[:, None])), diagonal**-2.0


def root_of(u: Floats, d: Floats) -> Floats:
    """Return the inverse of `Learning.factors`."""
    return np.triu(np.linalg.inv(u)) / np.sqrt(d)[:, None]
