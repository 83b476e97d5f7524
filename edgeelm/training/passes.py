"""Passes over every row in bounded memory, and the read-outs that are fitted by them.

Each part of the rows gives a result that adds. So the parts can be worked on by threads, from a stream, or on a Dask
cluster. Dask pickles the work, which must therefore not refer to the whole dataset.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from operator import call
from threading import Event
from typing import Any, TypeVar

import numpy as np
import psutil
from scipy.special import log_softmax

from edgeelm import progress
from edgeelm.arrays import by_columns, even_spans, total
from edgeelm.dataset import Block, Dataset
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats
from edgeelm.runtime.calibration import fit_temperature, softmax
from edgeelm.runtime.learner import N_FARTHEST
from edgeelm.solvers.cores import one_blas_thread
from edgeelm.solvers.gram import Gram, block_rows
from edgeelm.solvers.layer import Layer, Network
from edgeelm.solvers.logistic import TIGHT_TOLERANCE, logistic_readout, thin_easy_rows
from edgeelm.solvers.ridge import cholesky, leave_one_out, ridge_path
from edgeelm.training.framing import FrontStages, Targets

T = TypeVar("T")
Work = Callable[[Iterable[Block]], T | None]  # gives None only if there are no blocks

WORTH_A_THREAD = 1e8  # operations: about two milliseconds
FAN_IN = 4  # partial sums that one task of a cluster adds
PATIENCE = 15  # seconds to wait for a scheduler, and then for its first worker
COPIES = 3  # of a Gram matrix: the sum, the centred matrix and its factor
SMALL = 1 << 23  # bytes that are not worth asking about
SMALL_LEVERAGE = 0.1
CALIBRATION_ROWS = (400, 1500)  # the fewest and the most; each costs a triangular solve
CALIBRATION_OPERATIONS = 1.2e7
SHARES = np.array([0, 1 / 64, 1 / 16, 1 / 4, 1 / 2, 1])  # of a Newton step, of which the best is taken


def over_every_row(
    dataset: Dataset, activity: str, work: Work[T], operations: float, min_rows: int = 256, max_threads: int = 1024
) -> T:
    """Return the sum of `work` over all rows. A row takes so many `operations`, and a block may hold `min_rows`."""
    if dataset.pieces:
        empty = dataset.span(slice(0))
        result = tree_sum(lambda piece: work(replace(empty, blocks=piece).batches(min_rows)), dataset.pieces, activity)
    else:
        with one_blas_thread() as allowed:
            if dataset.blocks:  # the reader reports the progress, and one thread keeps up with it
                result = work(dataset.batches(min_rows))
            else:
                n_rows = len(dataset.x)
                n_threads = max(1, int(min(allowed, max_threads, n_rows * operations // WORTH_A_THREAD, n_rows // 256)))
                spans = [dataset.span(rows) for rows in even_spans(n_rows, -(-n_rows // n_threads) or 1)]
                result = _on_threads(spans, activity, work, min_rows)
    if result is None:
        raise EdgeElmError("There are no rows to train on, or every sample weight is zero.")
    return result


def _on_threads(spans: list[Dataset], activity: str, work: Work[T], min_rows: int) -> T | None:
    """Do the work on a thread for each span. Each has its own rows, so it does not matter which is quicker."""
    stopped = Event()

    def blocks(span: Dataset) -> Iterator[Block]:
        done = 0
        for block in span.batches(min_rows):
            if stopped.is_set():
                return
            yield block
            done += len(block.x)
            progress.advance(activity, done, len(span.x))

    with ThreadPoolExecutor(max(1, len(spans) - 1)) as pool:
        others = [pool.submit(work, blocks(span)) for span in spans[1:]]
        try:
            return total([*(work(blocks(span)) for span in spans[:1]), *(other.result() for other in others)])
        finally:
            stopped.set()


def tree_sum(work: Callable[[Any], T | None], partitions: Sequence[Any], activity: str) -> T | None:
    """Sum the work of every partition with Dask.

    The tree keeps the partitions' order, so the sum is the same whichever worker does what, or does it again.
    """
    from dask import delayed
    from dask.distributed import as_completed, get_client

    job = delayed(work, traverse=False)  # one copy of the layer in the graph, however many partitions there are
    level = leaves = [delayed(call)(job, partition) for partition in partitions]
    while len(level) > 1:
        level = [delayed(total)(level[start : start + FAN_IN]) for start in range(0, len(level), FAN_IN)]
    try:
        client = get_client()
    except ValueError:  # no cluster: Dask's own threads do the work
        return level[0].compute()
    # Waiting on the leaves themselves would keep every one of them in the workers' memory.
    root, *marks = client.compute([level[0], *map(delayed(bool), leaves)])
    for done, mark in enumerate(as_completed(marks), 1):
        mark.result()
        progress.advance(activity, done, len(marks))
    return root.result()


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send the passes inside the block to the Dask scheduler at `address`."""
    try:
        from dask.distributed import Client, KilledWorker
    except ImportError as error:
        raise EdgeElmError('--scheduler needs Dask. Install it with: pip install "dask[distributed]"') from error
    try:
        client = Client(address, timeout=PATIENCE)
    except (OSError, ValueError) as error:
        raise EdgeElmError(
            f"{address}: no Dask scheduler answers there ({error}). Start one with: dask scheduler"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError as error:
            raise EdgeElmError(f"{address}: it has no workers. Start some with: dask worker {address}") from error
        try:
            yield
        except KilledWorker as error:
            raise EdgeElmError(
                f"{address}: several workers died on the same piece of the data. See their logs, or give them more "
                "memory."
            ) from error


def room_for_grams(width: int, n_outputs: int) -> int:
    """Return how many threads can each hold an accumulator. If not even one fits, refuse before any work is done."""
    needed = COPIES * 8 * (width + 1 + n_outputs) ** 2
    if needed < SMALL:
        return 64
    free = psutil.virtual_memory().available
    if needed > free:
        widest = math.isqrt(free // (COPIES * 8)) - 1 - n_outputs
        raise EdgeElmError(
            f"{width:,} neurons and {n_outputs:,} outputs need {needed / 2**30:.1f} GB for the Gram matrix, but "
            f"{free / 2**30:.1f} GB of memory is free. Use --hidden {max(1, widest * 9 // 10)} or less."
        )
    return max(1, free // (2 * needed))


def _gram_pass(dataset: Dataset, layer: Layer, n_outputs: int, work: Work[T]) -> T:
    operations, threads = 2 * layer.weights.size + layer.width**2, room_for_grams(layer.width, n_outputs)
    return over_every_row(dataset, "Fitting every row", work, operations, block_rows(layer.width), threads)


def gram_of_every_row(
    dataset: Dataset, scaling: Callable[[Block], tuple[Floats, Floats]], layer: Layer, n_outputs: int
) -> Gram:
    """Return the layer's accumulator. `scaling` gives the features and the targets of a block."""

    def work(blocks: Iterable[Block]) -> Gram:
        gram = Gram.empty(layer.width, n_outputs)
        for block in blocks:
            gram.add(layer, *scaling(block), block.weight)
        return gram

    return _gram_pass(dataset, layer, n_outputs, work)


@dataclass(frozen=True)
class Shortlist:
    """The `size` distinct rows with the lowest keys, each with the weight of all its repeats.

    Keys depend on a row's content alone, so the list is the same however the rows are cut into blocks.
    """

    size: int
    keys: np.ndarray
    rows: Block

    @classmethod
    def of(cls, size: int, keys: np.ndarray, block: Block, so_far: "Shortlist | None") -> "Shortlist":
        full = so_far is not None and len(so_far.keys) == size
        rows = np.flatnonzero(keys <= (so_far.keys[-1] if so_far and full else _lowest_distinct(keys, size)))
        if so_far and not len(rows):
            return so_far
        weight = np.ones(len(rows)) if block.weight is None else block.weight[rows]
        new = cls(size, keys[rows], Block(block.x[rows], block.y[rows], weight))
        return so_far + new if so_far else new._pruned()

    def __add__(self, other: "Shortlist") -> "Shortlist":
        rows = Block(*map(np.concatenate, zip(self.rows, other.rows, strict=True)))  # type: ignore[arg-type]
        return Shortlist(self.size, np.concatenate([self.keys, other.keys]), rows)._pruned()

    def _pruned(self) -> "Shortlist":
        keys, first, copy_of = np.unique(self.keys, return_index=True, return_inverse=True)
        kept, weight = first[: self.size], np.bincount(copy_of, self.rows.weight).astype(np.float64)
        return Shortlist(self.size, keys[: self.size], Block(self.rows.x[kept], self.rows.y[kept], weight[: self.size]))


def _lowest_distinct(keys: np.ndarray, count: int) -> np.generic:
    ordered = np.sort(keys)
    steps = np.flatnonzero(ordered[1:] != ordered[:-1])
    return ordered[steps[count - 1] if len(steps) >= count else -1]


@dataclass(frozen=True)
class Sums:
    """What a set of rows contributes. Those of separate rows add."""

    gram: Gram
    extremes: Shortlist  # the integer model must have room for these
    calibration: Shortlist | None  # a classifier's temperature is fitted on these

    @property
    def farthest(self) -> Block:
        return self.extremes.rows

    def __add__(self, other: "Sums") -> "Sums":
        calibration = self.calibration and other.calibration and self.calibration + other.calibration
        return Sums(self.gram + other.gram, self.extremes + other.extremes, calibration)


def accumulate(dataset: Dataset, front: FrontStages, targets: Targets, layer: Layer) -> Sums:
    """Return the layer's accumulator for a classifier or a regressor, with the rows that are needed afterwards."""
    n_outputs, classes = dataset.n_outputs, np.arange(len(dataset.labels), dtype=np.float64)[:, None]
    direction = np.random.default_rng(0).standard_normal(len(layer.weights))
    n_calibrating = int(np.clip(CALIBRATION_OPERATIONS / layer.width**2, *CALIBRATION_ROWS))

    def work(blocks: Iterable[Block]) -> Sums | None:
        gram, extremes, calibration = Gram.empty(layer.width, n_outputs), None, None
        for block in blocks:
            features = front(by_columns(block.x))
            # One-hot rows are made a column at a time, which is how the accumulator copies them.
            y = (classes == block.y.T).T if len(classes) else targets(block.y)
            gram.add(layer, features, y, block.weight)
            # Keys are rounded to float32, since the last bits of a sum depend on where its row stands in the block.
            distance = np.einsum("ij,ij->i", features, features).astype(np.float32)
            extremes = Shortlist.of(N_FARTHEST, -distance, block, extremes)
            if len(classes):
                bits = (features @ direction + np.pi * block.y[:, 0]).astype(np.float32).view(np.uint32)
                calibration = Shortlist.of(n_calibrating, bits * np.uint32(0x9E3779B1), block, calibration)
        return Sums(gram, extremes, calibration) if extremes else None

    return _gram_pass(dataset, layer, n_outputs, work)


def solve(sums: Sums, front: FrontStages, targets: Targets, layer: Layer, C: float) -> tuple[Network, float]:
    """Return the network, and for a classifier the temperature that its leave-one-out scores call for."""
    centred = sums.gram.centred()
    factor = cholesky(centred.hh, C)
    network = Network(layer, *ridge_path(centred, factor, [layer.width])[0])
    if sums.calibration is None:
        return network, 1.0
    # Exact repeats leave together, or each would vouch for the other.
    x, classes, weight = sums.calibration.rows
    assert weight is not None
    h, y = layer(front(x)), targets(classes)
    fitted = h @ network.beta + network.intercept
    # The leverages add up to at most the number of weights. Where that makes them small, their mean will do.
    leverage = weight * (layer.width + 1) / sums.gram.total_weight
    if np.average(leverage, weights=weight) <= SMALL_LEVERAGE:
        left_out = y - (y - fitted) / np.maximum(1 - leverage, 0.5)[:, None]
    else:
        left_out = leave_one_out(centred, factor, sums.gram.total_weight, h, y, fitted, weight)
    return network, fit_temperature(left_out, y, weight)


def logistic_on_every_row(
    dataset: Dataset,
    front: FrontStages,
    targets: Targets,
    start: Network,
    sample: Block,
    C: float,
    centre: Floats | float,
) -> Network:
    """Return the network with a logistic read-out of every row, from the one that a `sample` of features gave.

    The first pass takes the gradient of the log loss over all rows. Fitting the sample again, tilted so that its
    gradient is that one, is a Newton step with the sample's curvature. The second pass finds how much of the step to
    take, so the penalised loss over all rows is never above `start`'s.
    """
    layer, most_rows = start.layer, block_rows(start.layer.width)
    operations = 2 * (layer.weights.size + 2 * start.beta.size)

    def summed(activity: str, term: Callable[[Floats, Floats, Floats], Floats]) -> Floats:
        def terms(blocks: Iterable[Block]) -> Iterator[Floats]:
            for block in blocks:
                features, y = front(block.x), targets(block.y)
                weight = np.ones(len(y)) if block.weight is None else block.weight
                for rows in even_spans(len(y), most_rows):
                    yield term(layer(features[rows]), y[rows], weight[rows])

        return over_every_row(dataset, activity, lambda blocks: total(terms(blocks)), operations)

    def gradient(h: Floats, y: Floats, weight: Floats) -> Floats:
        """Return the gradient with respect to β, and in the last row to the intercept."""
        error = (softmax(np.asfortranarray(h @ start.beta + start.intercept)) - y) * weight[:, None]
        return np.vstack([h.T @ error, error.sum(axis=0)])

    assert sample.weight is not None
    outputs = np.vstack([start(sample.x[rows]) for rows in even_spans(len(sample.x), most_rows)])
    rows, inflation = thin_easy_rows(softmax(outputs) - sample.y, np.random.default_rng(0))
    h, y, weight = layer(sample.x[rows]), sample.y[rows], sample.weight[rows] * inflation
    tilt = summed("Fitting every row", gradient) - gradient(h, y, weight)
    beta, intercept = logistic_readout(
        h, y, weight, C, (start.beta, start.intercept), centre, iterations=150, tilt=tilt, tolerance=TIGHT_TOLERANCE
    )
    step = Network(layer, beta - start.beta, intercept - start.intercept)

    def losses(h: Floats, y: Floats, weight: Floats) -> Floats:
        scores, change = (network.beta.T @ h.T + network.intercept[:, None] for network in (start, step))
        return -(log_softmax(scores + SHARES[:, None, None] * change, axis=1) * y.T).sum(axis=1) @ weight

    penalties = [np.sum((start.beta + share * step.beta - centre) ** 2) / (2 * C) for share in SHARES]
    share = SHARES[np.nanargmin(np.array(penalties) + summed("Checking on every row", losses))]
    return Network(layer, start.beta + share * step.beta, start.intercept + share * step.intercept)
