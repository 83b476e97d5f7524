"""Cutting rows into blocks, and statistics of rows that do not depend on how they are cut."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgeelm.model import Floats

T = TypeVar("T")
Key = TypeVar("Key")

BLOCK_VALUES = 1 << 17  # that are worked on at a time: a megabyte, which stays in the cache


def even_spans(n_rows: int, most: int) -> list[slice]:
    """Return the fewest runs of at most `most` rows, all about as long."""
    size = -(-n_rows // max(1, -(-n_rows // most))) or 1
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def by_columns(values: Floats) -> Floats:
    """Return the values in column order, if they have few columns.

    NumPy works along a few long columns much faster than along many short rows.
    """
    return np.asfortranarray(values) if values.shape[1] < 32 else values


def row_hashes(values: Floats) -> np.ndarray:
    """Return a 64-bit hash of each row, which is the same for equal rows wherever they stand."""
    bits = (values + 0.0).view(np.uint64)
    for multiplier in np.random.default_rng(0).integers(1 << 63, size=(2, values.shape[1]), dtype=np.uint64):
        bits ^= bits >> np.uint64(32)
        bits *= multiplier | np.uint64(1)
    return bits.sum(axis=1)


def total(parts: Iterable[T | None]) -> T | None:
    """Return the sum, in order, of the parts that are not None."""
    present: Iterator[Any] = (part for part in parts if part is not None)
    return None if (first := next(present, None)) is None else reduce(add, present, first)


@dataclass(frozen=True)
class Moments:
    """Weighted statistics of each column, with NaN left out."""

    total: float
    present: Floats
    mean: Floats
    squares: Floats  # Σ weight · (value − mean)²
    low: Floats
    high: Floats
    gaps: Floats

    @classmethod
    def of(cls, values: Floats, weight: Floats | None) -> "Moments":
        values = by_columns(values)
        low, high = values.min(axis=0), values.max(axis=0)
        total = float(len(values) if weight is None else weight.sum())
        given, weight = weight is not None, np.ones(len(values)) if weight is None else weight
        if not np.isnan(low).any():
            mean = weight @ values / total
            squares = weight @ np.square(values - mean) if given else _centred_squares(values, mean, low == high)
            return cls(total, np.full(len(mean), total), mean, squares, low, high, np.zeros(len(mean)))
        known = ~np.isnan(values)
        present = weight @ known
        mean = weight @ np.where(known, values, 0.0) / np.maximum(present, 1e-300)
        squares = weight @ np.where(known, values - mean, 0.0) ** 2
        return cls(total, present, mean, squares, np.fmin.reduce(values), np.fmax.reduce(values), (~known).sum(axis=0))

    def __add__(self, other: "Moments") -> "Moments":
        present = self.present + other.present
        shift, share = other.mean - self.mean, other.present / np.maximum(present, 1e-300)
        squares = self.squares + other.squares + shift**2 * self.present * share
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Moments(
            self.total + other.total, present, self.mean + shift * share, squares, low, high, self.gaps + other.gaps
        )

    @property
    def deviation(self) -> Floats:
        """The deviation of each column, once its gaps are filled with the mean."""
        return np.sqrt(self.squares / self.total)

    @property
    def varies(self) -> np.ndarray:
        """Whether each column varies.

        That is judged by its range and in float32, because a constant 0.1 has a deviation of 7e-16 rather than 0.
        """
        return (self.high.astype(np.float32) > self.low.astype(np.float32)) & (self.deviation > 1e-35)


def _centred_squares(values: Floats, mean: Floats, constant: np.ndarray) -> Floats:
    """Return Σ (value − mean)², in one pass where taking the mean out afterwards costs at most two digits."""
    raw = np.einsum("ij,ij->j", values, values)
    squares = np.where(constant, 0.0, raw - len(values) * mean**2)
    if ((100 * squares >= raw) | constant).all():
        return squares
    centred = values - mean
    return np.einsum("ij,ij->j", centred, centred)


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    """Return the items that share each key. Keys and items stay in the order in which they came."""
    groups: dict[Key, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def rows_by_value(values: NDArray[Any]) -> list[tuple[Any, NDArray[np.int64]]]:
    """Return each distinct value with the positions at which it stands, in order."""
    distinct, codes = np.unique(values, return_inverse=True)
    positions = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return list(zip(distinct.tolist(), positions, strict=True))
