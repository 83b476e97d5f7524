"""Dask arrays and frames as a Dataset: a bounded sample here, and every row left where it is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats, Inputs
from edgeelm.training.passes import tree_sum
from edgeelm.training.prepare.sampling import MAX_SEARCH_ROWS, MAX_SEARCH_VALUES

ROWS_OF_A_CLASS = 200  # at least, however rare it is
COMPANIONS = ("y", "sample_weight", "groups")


@dataclass(frozen=True)
class Draw:
    """The rows with the lowest random keys: overall, of each class and of each category. Draws of separate rows add."""

    size: int
    columns: tuple[Any, ...]  # X, y, weights and groups, each perhaps None
    keys: Floats
    strata: pd.Series  # the total weight of each class, or of all rows
    classifies: bool

    @classmethod
    def of(cls, size: int, classifies: bool, seed: int, part: tuple[int, Any]) -> "Draw | None":
        number, columns = part
        x, y, weight, _ = columns = _checked(columns)
        if not len(x):
            return None
        strata = pd.Series(weight).groupby(_strata(y, classifies), dropna=False).sum()
        return cls(size, columns, np.random.default_rng([seed, number]).random(len(x)), strata, classifies)._pruned()

    def __add__(self, other: "Draw") -> "Draw":
        columns = tuple(map(_joined, self.columns, other.columns))
        strata = self.strata.add(other.strata, fill_value=0)
        return Draw(self.size, columns, np.r_[self.keys, other.keys], strata, self.classifies)._pruned()

    def _pruned(self) -> "Draw":
        x, y, weight, _ = self.columns
        keys = pd.Series(self.keys + (weight == 0))
        kept = keys.rank() <= self.size
        kept |= keys.groupby(_strata(y, self.classifies), dropna=False).rank() <= ROWS_OF_A_CLASS
        for _, texts in x.select_dtypes(exclude=["number", "bool"]).items() if hasattr(x, "columns") else ():
            kept |= keys.groupby(texts.to_numpy()).rank() <= 1
        rows = np.flatnonzero(kept)
        columns = tuple(None if column is None else column.take(rows, axis=0) for column in self.columns)
        return replace(self, columns=columns, keys=self.keys[rows])

    def standing_for_all(self) -> tuple[Any, ...]:
        """The columns, with weights that give each class the total that it has in the whole input."""
        x, y, weight, groups = self.columns
        strata = _strata(y, self.classifies)
        drawn = pd.Series(weight).groupby(strata, dropna=False).transform("sum").to_numpy()
        return x, y, weight * self.strata.reindex(strata).to_numpy() / np.where(drawn > 0, drawn, 1), groups


def partitioned_dataset(estimator: Any, seed: int, X: Any, *companions: Any) -> Dataset:
    """Return the dataset of Dask data, with a sample of it in memory.

    The estimator checks the sample as it would any data, and so learns every class and category.
    """
    own, classifies = _partitions(X), is_classifier(estimator)
    beside = [_aligned(name, column, X, len(own)) for name, column in zip(COMPANIONS, companions, strict=True)]
    parts = [dask.delayed(tuple)(list(columns)) for columns in zip(own, *beside, strict=True)]
    size = max(2000, min(MAX_SEARCH_ROWS, MAX_SEARCH_VALUES // X.shape[1]))
    draw = tree_sum(partial(Draw.of, size, classifies, seed), list(enumerate(parts)), "Drawing a sample")
    if draw is None:
        raise EdgeElmError("There are no rows to train on.")
    dataset = estimator._dataset(*draw.standing_for_all())
    inputs, classes = dataset.inputs, estimator.classes_ if classifies else None
    reader = dask.delayed(lambda columns: partial(_rows, inputs, classes, columns), traverse=False)
    pieces = [reader(part) for part in parts]
    return replace(dataset, pieces=pieces, blocks=lambda: (rows for piece in pieces for rows in piece.compute()()))


def over_partitions(method: Callable[[Any], Any], X: Any, example: np.ndarray) -> da.Array:
    """Return a lazy array of `method` of each partition. `example` is its result for some rows."""
    parts = _partitions(X)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
    nothing = example[:0]
    work = dask.delayed(lambda x: method(x) if len(x) else nothing, traverse=False)
    shapes = [(length, *example.shape[1:]) for length in lengths]
    results = [da.from_delayed(work(part), shape, meta=nothing) for part, shape in zip(parts, shapes, strict=True)]
    return da.concatenate(results, allow_unknown_chunksizes=True)


def _partitions(collection: Any) -> list[Any]:
    if not isinstance(collection, da.Array):
        return collection.to_delayed()
    split = {axis: -1 for axis in range(1, collection.ndim) if collection.numblocks[axis] > 1}
    whole_rows = collection.rechunk(split) if split else collection
    return list(whole_rows.to_delayed().ravel())


def _aligned(name: str, column: Any, X: Any, count: int) -> list[Any]:
    """Return `column` cut like the rows of X."""
    if column is None:
        return [None] * count
    lengths = X.chunks[0] if isinstance(X, da.Array) else None
    if not dask.is_dask_collection(column):
        column = da.from_array(np.asarray(column), chunks=-1)
    if isinstance(column, da.Array) and not np.isnan(column.shape[0]):
        if lengths is None:
            lengths = tuple(X.map_partitions(len).compute())
        elif np.isnan(X.shape[0]):
            lengths = X.copy().compute_chunk_sizes().chunks[0]
        if sum(lengths) != len(column):
            raise EdgeElmError(f"X has {sum(lengths):,} rows, but {name} has {len(column):,}.")
        column = column.rechunk({0: tuple(map(int, lengths))})
    if len(parts := _partitions(column)) != count:
        raise EdgeElmError(f"X has {count} partitions, but {name} has {len(parts)}. Take both from the same frame.")
    return parts


def _checked(columns: tuple[Any, ...]) -> tuple[Any, ...]:
    x, y, weight, groups = columns
    for name, column in zip(COMPANIONS, columns[1:], strict=True):
        if column is not None and len(column) != len(x):
            raise EdgeElmError(f"A partition of X has {len(x):,} rows, but that of {name} has {len(column):,}.")
    weight = np.ones(len(x)) if weight is None else np.asarray(weight, dtype=np.float64)
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise EdgeElmError("Weights must be finite and not negative.")
    return x, y, weight, groups


def _strata(y: Any, classifies: bool) -> np.ndarray:
    return np.asarray(y).reshape(len(y)) if classifies else np.zeros(len(y))


def _joined(first: Any, second: Any) -> Any:
    if first is None:
        return None
    return np.concatenate([first, second]) if isinstance(first, np.ndarray) else pd.concat([first, second])


def _rows(inputs: Inputs, classes: np.ndarray | None, columns: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    x, y, weight, _ = columns
    if not len(x):
        return
    x = inputs.to_rows(x.set_axis(inputs.names(), axis="columns")) if hasattr(x, "columns") else x
    y = np.asarray(y) if classes is None else pd.Index(classes).get_indexer(np.asarray(y).ravel())
    yield x, y.reshape(len(x), -1).astype(np.float64), None if weight is None else np.asarray(weight, dtype=np.float64)
