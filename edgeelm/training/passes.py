"""Sums over every row in bounded memory: on threads, from a stream, or on a Dask cluster."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any, Generic, TypeVar

import numpy as np
import psutil
from scipy.special import log_softmax

from edgeelm import progress
from edgeelm.arrays import by_columns, even_spans, total
from edgeelm.dataset import Block, Dataset, RowSource
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats
from edgeelm.runtime.calibration import fit_temperature, softmax
from edgeelm.solvers.cores import one_blas_thread
from edgeelm.solvers.gram import Gram, block_rows
from edgeelm.solvers.layer import Layer, Network
from edgeelm.solvers.logistic import TIGHT_TOLERANCE, logistic_readout, thin_easy_rows
from edgeelm.solvers.ridge import cholesky, leave_one_out, ridge_path
from edgeelm.training.framing import FrontStages, Targets

# ---- Whether a layer's Gram matrix fits in this machine's memory.


COPIES = 3  # the sum, the centred matrix and its factor
SMALL = 1 << 23  # bytes that are not worth asking about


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


# ---- The adapter for Dask: each partition gives a result that adds, and the results are summed in a tree.


T = TypeVar("T")

FAN_IN = 4  # partial sums that one task of a cluster adds
PATIENCE = 15  # seconds to wait for a scheduler, and then for its first worker


def tree_sum(work: Callable[[Any], T | None], partitions: Sequence[Any], activity: str) -> T | None:
    """Sum the work of every partition with Dask.

    The tree keeps the partitions' order, so the sum is the same whichever worker does what, or does it again.
    """
    from dask import delayed
    from dask.distributed import as_completed, get_client

    job = delayed(work, traverse=False)  # one copy of the layer in the graph, however many partitions there are
    level = leaves = [delayed(_call)(job, partition) for partition in partitions]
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


def _call(work: Callable[[Any], T], partition: Any) -> T:
    return work(partition)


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


# ---- A pass over every row: in this thread, on a thread a core, or on a Dask cluster. The parts' results are summed.


WORTH_A_THREAD = 1e8  # operations: about two milliseconds


@dataclass(frozen=True)
class Pass(Generic[T]):
    """One pass over every row.

    `work` turns blocks into a result that adds, or into None if there are none. Dask must be able to pickle it.
    """

    activity: str
    work: Callable[[Iterable[Block]], T | None]
    operations: float  # for each row
    min_rows: int = 256  # of a block
    max_threads: int = 1024

    def over(self, dataset: Dataset) -> T | None:
        if dataset.pieces:
            return tree_sum(partial(self._of_piece, dataset.span(slice(0))), dataset.pieces, self.activity)
        with one_blas_thread() as allowed:
            if dataset.blocks:
                # The reader reports the progress, and one thread keeps up with it.
                return self.work(dataset.batches(self.min_rows))
            n_rows = len(dataset.x)
            worthwhile = min(n_rows * self.operations // WORTH_A_THREAD, n_rows // 256)
            n_threads = max(1, int(min(allowed, self.max_threads, worthwhile)))
            return self._on_threads([dataset.span(rows) for rows in even_spans(n_rows, -(-n_rows // n_threads) or 1)])

    def _of_piece(self, shell: Dataset, piece: RowSource) -> T | None:
        return self.work(replace(shell, blocks=piece).batches(self.min_rows))

    def _on_threads(self, spans: list[Dataset]) -> T | None:
        """Do the work on a thread for each span.

        Each thread has its own rows, so the result does not depend on which is quicker.
        """
        stopped = Event()

        def blocks(span: Dataset) -> Iterator[Block]:
            done = 0
            for block in span.batches(self.min_rows):
                if stopped.is_set():
                    return
                yield block
                progress.advance(self.activity, done := done + len(block.x), len(span.x))

        with ThreadPoolExecutor(max(1, len(spans) - 1)) as pool:
            others = [pool.submit(self.work, blocks(span)) for span in spans[1:]]
            try:
                return total([*(self.work(blocks(span)) for span in spans[:1]), *(other.result() for other in others)])
            finally:
                stopped.set()


# ---- The accumulator over every row, for a read-out whose targets are made from the row itself.


Scaling = Callable[[Block], tuple[Floats, Floats]]  # to features and targets; Dask must be able to pickle it


def gram_of_every_row(dataset: Dataset, scaling: Scaling, layer: Layer, n_outputs: int) -> Gram:
    work, operations = partial(_gram, scaling, layer, n_outputs), 2 * layer.weights.size + layer.width**2
    threads = room_for_grams(layer.width, n_outputs)
    gram = Pass("Fitting every row", work, operations, block_rows(layer.width), threads).over(dataset)
    assert gram is not None
    return gram


def _gram(scaling: Scaling, layer: Layer, n_outputs: int, blocks: Iterable[Block]) -> Gram:
    gram = Gram.empty(layer.width, n_outputs)
    for block in blocks:
        gram.add(layer, *scaling(block), block.weight)
    return gram


# ---- The second pass over the rows: the least-squares read-out of a given layer, in bounded memory.


N_FARTHEST = 32
SMALL_LEVERAGE = 0.1
CALIBRATION_ROWS = (400, 1500)  # the fewest and the most; each costs a triangular solve
CALIBRATION_OPERATIONS = 1.2e7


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
    work = partial(_sums_of, front, replace(targets, dataset=dataset.span(slice(0))), layer)
    operations = 2 * layer.weights.size + layer.width**2
    threads = room_for_grams(layer.width, dataset.n_outputs)
    sums = Pass("Fitting every row", work, operations, block_rows(layer.width), threads).over(dataset)
    assert sums is not None
    return sums


def _sums_of(front: FrontStages, targets: Targets, layer: Layer, blocks: Iterable[Block]) -> Sums | None:
    gram = Gram.empty(layer.width, targets.dataset.n_outputs)
    direction = np.random.default_rng(0).standard_normal(len(layer.weights))
    n_calibrating = int(np.clip(CALIBRATION_OPERATIONS / layer.width**2, *CALIBRATION_ROWS))
    classes = np.arange(len(targets.dataset.labels), dtype=np.float64)[:, None]
    extremes = calibration = None
    for block in blocks:
        features = front(by_columns(block.x))
        # One-hot rows are made a column at a time, which is how the accumulator copies them.
        y = (classes == block.y.T).T if len(classes) else targets(block.y)
        gram.add(layer, features, y, block.weight)
        # Keys are rounded to float32, to hide the last bits of sums that depend on where a row stands in its block.
        distance = np.einsum("ij,ij->i", features, features).astype(np.float32)
        extremes = Shortlist.of(N_FARTHEST, -distance, block, extremes)
        if len(classes):
            bits = (features @ direction + np.pi * block.y[:, 0]).astype(np.float32).view(np.uint32)
            calibration = Shortlist.of(n_calibrating, bits * np.uint32(0x9E3779B1), block, calibration)
    return Sums(gram, extremes, calibration) if extremes else None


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


# ---- A logistic read-out for every row, in two passes, from the one that a sample gave.
#
# The first pass takes the gradient of the log loss over all rows. Fitting the sample again, tilted so that its gradient
# is that one, is a Newton step with the sample's curvature. The second pass finds how much of the step to take.


SHARES = np.array([0, 1 / 64, 1 / 16, 1 / 4, 1 / 2, 1])  # of a Newton step, of which the best is taken


def logistic_on_every_row(
    dataset: Dataset,
    front: FrontStages,
    targets: Targets,
    start: Network,
    sample: Block,
    C: float,
    centre: Floats | float,
) -> Network:
    """Return the network with a logistic read-out of every row.

    `sample` holds features and one-hot classes. The penalised loss over all rows is never above `start`'s.
    """
    shell = replace(targets, dataset=dataset.span(slice(0)))
    operations = 2 * (start.layer.weights.size + 2 * start.beta.size)
    gradient = Pass("Fitting every row", partial(_gradient, front, shell, start), operations).over(dataset)

    assert gradient is not None and sample.weight is not None
    outputs = np.vstack([start(sample.x[rows]) for rows in _spans(sample, start)])
    rows, inflation = thin_easy_rows(softmax(outputs) - sample.y, np.random.default_rng(0))
    h, y, weight = start.layer(sample.x[rows]), sample.y[rows], sample.weight[rows] * inflation
    tilt = gradient - _gradient_at(start, h, y, weight)
    beta, intercept = logistic_readout(
        h, y, weight, C, (start.beta, start.intercept), centre, iterations=150, tilt=tilt, tolerance=TIGHT_TOLERANCE
    )
    step = Network(start.layer, beta - start.beta, intercept - start.intercept)

    losses = Pass("Checking on every row", partial(_losses, front, shell, start, step), operations).over(dataset)
    penalties = [np.sum((start.beta + share * step.beta - centre) ** 2) / (2 * C) for share in SHARES]
    share = SHARES[np.nanargmin(np.array(penalties) + losses)]
    return Network(start.layer, start.beta + share * step.beta, start.intercept + share * step.intercept)


def _spans(block: Block, network: Network) -> list[slice]:
    return even_spans(len(block.x), block_rows(network.layer.width))


def _hidden(
    front: FrontStages, targets: Targets, network: Network, blocks: Iterable[Block]
) -> Iterable[tuple[Floats, ...]]:
    for block in blocks:
        features, y = front(block.x), targets(block.y)
        weight = np.ones(len(y)) if block.weight is None else block.weight
        yield from ((network.layer(features[rows]), y[rows], weight[rows]) for rows in _spans(block, network))


def _gradient_at(network: Network, h: Floats, y: Floats, weight: Floats) -> Floats:
    """Return the gradient with respect to β, and in the last row to the intercept."""
    error = (softmax(np.asfortranarray(h @ network.beta + network.intercept)) - y) * weight[:, None]
    return np.vstack([h.T @ error, error.sum(axis=0)])


def _gradient(front: FrontStages, targets: Targets, network: Network, blocks: Iterable[Block]) -> Floats | None:
    return total(_gradient_at(network, *rows) for rows in _hidden(front, targets, network, blocks))


def _losses(
    front: FrontStages, targets: Targets, start: Network, step: Network, blocks: Iterable[Block]
) -> Floats | None:
    def of(h: Floats, y: Floats, weight: Floats) -> Floats:
        scores, change = (network.beta.T @ h.T + network.intercept[:, None] for network in (start, step))
        return -(log_softmax(scores + SHARES[:, None, None] * change, axis=1) * y.T).sum(axis=1) @ weight

    return total(of(*rows) for rows in _hidden(front, targets, start, blocks))
