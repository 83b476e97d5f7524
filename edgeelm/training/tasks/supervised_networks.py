"""The networks of a classifier or a regressor, and the teacher that some of them learn from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from edgeelm.model import Floats, Ints
from edgeelm.model.stages import Warp
from edgeelm.runtime.calibration import softmax
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import Network, averaged, layer_on_grid
from edgeelm.solvers.ridge import ridge
from edgeelm.solvers.selection import candidate_pool, greedy_order
from edgeelm.training.prepare.survey import bell_warp
from edgeelm.training.select import Candidate
from edgeelm.training.select.candidate import Fitter, Hidden

# ---- A teacher too large for any chip, and the made-up rows on which a small network learns to answer as it does.


Answers = Callable[[Floats], Floats]

NETWORK_SHARE, BOOSTING_SHARE, FOREST_SHARE = 0.35, 0.45, 0.2
MAX_BOOSTED_TREES = 700  # of a classifier, which grows one a class in each round
MAX_LEAF_VALUES = 40_000  # of one tree of the forest
COPIES_A_ROW, MAX_COPIES, MAX_COPIED_VALUES = 30, 60_000, 1 << 22
REAL_SHARE = 0.2  # of what the student sees
N_NEIGHBOURS, MAX_PARTNERS = 32, 8000


class Teacher:
    """The mean of a wide network, boosted trees and a forest, which err in different places.

    It knows only `rows`. It gives targets or class probabilities, for features like `features`.
    """

    def __init__(self, rows: Fitter, features: Floats, network: Answers) -> None:
        self._rows, self._features, self._network = rows, features, network
        y, weight = rows.y, rows.weight / rows.weight.mean()
        leaf = max(1 if rows.classifies else 2, y.size // MAX_LEAF_VALUES)
        seed = int(np.random.default_rng([rows.seed, 8]).integers(2**31))
        self._forest = ExtraTreesRegressor(60, max_features=0.4, min_samples_leaf=leaf, random_state=seed)
        self._forest.fit(features, y if y.shape[1] > 1 else y[:, 0], weight)
        with threadpool_limits(1):
            self._boosted = _boosted(features, y, weight, rows.classifies, seed)

    def __call__(self, features: Floats) -> Floats:
        with threadpool_limits(1):
            trees = BOOSTING_SHARE * self._boosted(features)
        trees += FOREST_SHARE * self._forest.predict(features).reshape(trees.shape)
        return trees + NETWORK_SHARE * self._network(features)

    def labelled_rows(self, features: Floats, columns: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the features, targets and weights of the made-up rows and the real ones.

        `features` holds these `columns` of the real rows, scaled in any way.
        """
        sources, answers = self._made_up
        weight = self._rows.weight
        return (
            np.vstack([np.take_along_axis(features, sources[:, columns], axis=0), features]),
            np.vstack([answers, self._rows.y]),
            np.concatenate(
                [np.full(len(answers), (1 - REAL_SHARE) * weight.sum() / len(answers)), REAL_SHARE * weight]
            ),
        )

    @cached_property
    def _made_up(self) -> tuple[Ints, Floats]:
        features, rng = self._features, np.random.default_rng([self._rows.seed, 9])
        count = min(COPIES_A_ROW * len(features), MAX_COPIES, MAX_COPIED_VALUES // features.shape[1])
        sources = crossed_neighbours(features, self._rows.weight, count, rng)
        parts = np.array_split(sources, count // 8192 + 1)
        return sources, np.vstack([self(np.take_along_axis(features, part, axis=0)) for part in parts])


def crossed_neighbours(features: Floats, weight: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Return the row that each value of `count` new rows comes from: by a coin's toss, one of two that lie close.

    So every value is one that occurs, and a category stays a category.
    """
    partners = rng.permutation(len(features))[:MAX_PARTNERS]
    n_near = min(N_NEIGHBOURS + 1, len(partners))
    drawn, first = np.unique(rng.choice(len(features), count, p=weight / weight.sum()), return_inverse=True)
    with threadpool_limits(1):
        index = NearestNeighbors(n_neighbors=n_near, algorithm="brute").fit(features[partners])
        near = index.kneighbors(features[drawn], return_distance=False)
    # The closer neighbours are taken more often. The closest of all is usually the row itself.
    second = partners[near[first, (n_near ** rng.random(count)).astype(int).clip(max=n_near - 1)]]
    return np.where(rng.random((count, features.shape[1])) < 0.5, drawn[first, None], second[:, None])


def _boosted(features: Floats, y: Floats, weight: Floats, classifies: bool, seed: int) -> Answers:
    common = {"early_stopping": False, "random_state": seed}
    if not classifies:
        # Few rows get few rounds, which would otherwise learn their noise.
        rounds = int(np.clip(len(y) // 25, 40, 200))
        fits = [
            HistGradientBoostingRegressor(max_iter=rounds, max_features=0.5, **common).fit(features, target, weight)
            for target in y.T
        ]
        return lambda x: np.column_stack([fit.predict(x) for fit in fits])
    fit = HistGradientBoostingClassifier(
        max_iter=min(100, MAX_BOOSTED_TREES // y.shape[1]),
        learning_rate=0.15,
        max_leaf_nodes=8,
        min_samples_leaf=10,
        max_features=0.25,
        l2_regularization=0.05,
        **common,
    ).fit(features, y.argmax(axis=1), weight)
    # A fold may lack a class.
    return lambda x: fit.predict_proba(x)[:, : len(fit.classes_)] @ np.eye(y.shape[1])[fit.classes_]


# ---- The networks of a table: random, selected, with a logistic read-out, refined or taught. Candidates share work.


POOL_SIZE = 1000
MAX_POOL_WEIGHTS = 1 << 20
SELECTION_C = 1.0
VALUES_A_ROW = 128
START_C = 0.1  # refinement starts from a cautious read-out, whose small weights are easy to move
MAX_REFINE_OPERATIONS = 4e10
MAX_STUDENT_STEPS = 5000
MENDING_ROWS = 16_000  # of a student's rows, on which its read-out is fitted again


@dataclass(eq=False)
class TableFitter(Fitter):
    ranked_by: "TableFitter | None" = None  # the rows that say which features to keep, if not its own

    def __post_init__(self) -> None:
        self.unit_C = 10.0 ** -round(np.log10(self.weight.mean()))  # C means the same at any scale of the weights
        self._hidden: dict[Candidate, Hidden] = {}
        self._pools: dict[Candidate, Hidden] = {}
        self._rankings: dict[bool, Ints] = {}
        self._last_logistic: dict[Candidate, Network] = {}
        self._warps: dict[Candidate, Warp | None] = {}
        self._teachers: dict[Candidate, Teacher] = {}

    def kept(self, candidate: Candidate) -> Ints:
        if candidate.n_kept is None:
            return np.arange(self.views[0].shape[1])
        if self.ranked_by:
            return self.ranked_by.kept(candidate)
        if candidate.compressed not in self._rankings:
            self._rankings[candidate.compressed] = self._rank_features(candidate.compressed)
        return np.sort(self._rankings[candidate.compressed][: candidate.n_kept])

    def features(self, candidate: Candidate, rows_of: Fitter | None = None) -> Floats:
        return self._inputs(candidate, super().features(candidate, rows_of))

    def warp(self, candidate: Candidate) -> Warp | None:
        """Return the warp of the features that the candidate keeps."""
        if not candidate.warped:
            return None
        if candidate.shape not in self._warps:
            self._warps[candidate.shape] = bell_warp(self.features(replace(candidate, warped=False)))
        return self._warps[candidate.shape]

    def teacher(self, candidate: Candidate) -> "Teacher":
        """Return the teacher of these rows alone, with the candidate as its network. Its trees see every feature."""

        if candidate not in self._teachers:
            network = self.network(candidate)

            def answers(view: Floats) -> Floats:
                outputs = network(self._inputs(candidate, view))
                return softmax(outputs) if self.classifies else outputs

            self._teachers[candidate] = Teacher(self, self.views[candidate.compressed], answers)
        return self._teachers[candidate]

    def hidden(self, candidate: Candidate) -> Hidden:
        key = _layer_key(candidate)
        if (hidden := self._hidden.get(key)) is None or hidden.layer.width < candidate.width:
            if len(self._hidden) > 4 or self._is_bulky(self._hidden):
                del self._hidden[next(iter(self._hidden))]
            self._hidden[key] = hidden = self._select(candidate) if candidate.selected else super().hidden(candidate)
        return hidden if hidden.layer.width == candidate.width else hidden.take(np.arange(candidate.width))

    def network(self, candidate: Candidate, thoroughly: bool = False) -> Network:
        if candidate.members > 1:
            return self._averaged(candidate, thoroughly)
        if candidate.decay is not None:
            return self._refined(candidate, candidate.decay, thoroughly)
        return self._logistic(candidate, thoroughly) if candidate.logistic else super().network(candidate)

    def _is_bulky(self, remembered: dict[Candidate, Hidden]) -> bool:
        """Return whether the remembered layers take too much memory.

        With few rows for their size, layers are quick to make again, and there are many folds to hold them.
        """
        return sum(each.size for each in remembered.values()) > VALUES_A_ROW * max(len(self.y), 2000)

    def _inputs(self, candidate: Candidate, view: Floats) -> Floats:
        kept = view if candidate.n_kept is None else view[:, self.kept(candidate)]
        return warp.apply(kept) if (warp := self.warp(candidate)) else kept

    def _averaged(self, candidate: Candidate, thoroughly: bool) -> Network:
        seeds = [self.seed, *np.random.SeedSequence([self.seed, 10]).generate_state(candidate.members - 1).tolist()]
        widths = map(len, np.array_split(np.arange(candidate.width), candidate.members))
        return averaged(
            [
                replace(self, seed=seed, ranked_by=self).network(replace(candidate, width=width, members=1), thoroughly)
                for seed, width in zip(seeds, widths, strict=True)
            ]
        )

    def _logistic(self, candidate: Candidate, thoroughly: bool) -> Network:
        from edgeelm.solvers.logistic import LOOSE_TOLERANCE, TIGHT_TOLERANCE, logistic_readout, thin_easy_rows

        layer, gram = self.hidden(candidate)
        h = layer(self.features(candidate))
        beta, intercept = ridge(gram.centred(), self.unit_C)
        rows, inflation = thin_easy_rows(h @ beta + intercept - self.y, np.random.default_rng([self.seed, 5]))
        last = self._last_logistic.get(_layer_key(candidate))
        start = (last.beta, last.intercept) if last and last.layer.width <= layer.width else None
        dataset = h[rows], self.y[rows], self.weight[rows] * inflation
        iterations, tolerance = (75, TIGHT_TOLERANCE) if thoroughly else (40, LOOSE_TOLERANCE)
        solved = logistic_readout(*dataset, candidate.C, start, iterations=iterations, tolerance=tolerance)
        network = Network(layer, *solved)
        self._last_logistic[_layer_key(candidate)] = network
        return network

    def _select(self, candidate: Candidate) -> Hidden:
        key, features = _layer_key(candidate), self.features(candidate)
        if key not in self._pools or self._pools[key].layer.width < candidate.width:
            rng = np.random.default_rng([self.seed, 1])
            size = max(2 * candidate.width, min(POOL_SIZE, 4 * len(features), MAX_POOL_WEIGHTS // features.shape[1]))
            pool = candidate_pool(features, self.y, self.weight, size, candidate.activations, rng)
            self._pools = {key: Hidden(pool, Gram.of(pool, features, self.y, self.weight, roughly=True))}
        offered = self._pools.pop(key) if self._is_bulky(self._pools) else self._pools[key]
        layer = offered.layer.take(greedy_order(offered.gram.centred(), SELECTION_C * self.unit_C, candidate.width))
        return Hidden(layer, Gram.of(layer, features, self.y, self.weight))

    def _refined(self, candidate: Candidate, decay: float, thoroughly: bool) -> Network:
        from edgeelm.solvers.logistic import logistic_readout
        from edgeelm.solvers.refinement import BATCH_ROWS, refine

        features, y, weight = self.features(candidate), self.y, self.weight
        start = self.network(replace(candidate, decay=None, teacher=None, C=START_C * self.unit_C))
        affordable = MAX_REFINE_OPERATIONS / (6 * BATCH_ROWS * (start.layer.weights.size + start.beta.size))
        steps = int(min(np.clip(0.6 * len(y), min(3000, 5 * len(y)), 10_000), max(affordable, 300)))
        if candidate.teacher:
            steps = int(min(5 * len(y), MAX_STUDENT_STEPS, max(affordable, 300)))
            features, y, weight = self.teacher(candidate.teacher).labelled_rows(features, self.kept(candidate))
        moved = refine(
            start,
            features,
            y,
            weight,
            logistic=candidate.logistic,
            decay=decay,
            jitter=candidate.jitter,
            steps=steps * (3 if thoroughly else 1),
            rng=np.random.default_rng([self.seed, 2]),
            closely=bool(candidate.teacher) or not self.classifies,
            batch_rows=BATCH_ROWS * (3 if thoroughly and candidate.teacher else 1),
        )
        layer = layer_on_grid(moved.layer.weights, moved.layer.bias, moved.layer.activations)
        if not candidate.logistic:
            return Network(layer, *ridge(Gram.of(layer, features, y, weight).centred(), candidate.C))
        # Held near the refined β, so that it mends the rounding of W without undoing what the jitter taught.
        rows = slice(None, None, len(y) // MENDING_ROWS + 1 if candidate.teacher else 1)
        dataset, anchor = (layer(features[rows]), y[rows], weight[rows]), (moved.beta, moved.intercept)
        return Network(layer, *logistic_readout(*dataset, candidate.C, anchor, moved.beta, 20))

    def _rank_features(self, compressed: bool) -> Ints:
        """Rank the features, the most useful first, by how much a small network's error grows when each is held at its
        mean.
        """
        candidate = Candidate(("relu",), 48, 0.01 * self.unit_C, compressed=compressed, selected=True)
        network = self.network(candidate)
        features, y, weight = self.views[compressed][:4000], self.y[:4000], self.weight[:4000]
        z = features @ network.layer.weights + network.layer.bias
        errors = []
        for values, row in zip((features - features.mean(axis=0)).T, network.layer.weights, strict=True):
            outputs = network.layer.activate(z - np.outer(values, row)) @ network.beta + network.intercept
            errors.append(weight @ ((outputs - y) ** 2).sum(axis=1))
        return np.argsort(-np.array(errors), kind="stable")


def _layer_key(candidate: Candidate) -> Candidate:
    """Return what the unrefined layer depends on, apart from its width."""
    scale = 1.0 if candidate.selected else candidate.scale
    return replace(candidate, width=0, C=1.0, scale=scale, logistic=False, decay=None, jitter=0.0, teacher=None)
