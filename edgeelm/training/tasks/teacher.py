"""A teacher too large for any chip, and the made-up rows on which a small network learns to answer as it does.

Only the best effort imports this module, since scikit-learn's trees take a second and 70 MB to load.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from edgeelm.model import Floats, Ints
from edgeelm.training.select import Fitter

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
