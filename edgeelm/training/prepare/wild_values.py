"""Wild values and heavy tails: finding them, drawing them in, and leaving out the rows that hold a glitch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from edgeelm.arrays import BLOCK_VALUES, Moments, even_spans
from edgeelm.dataset import Block, Dataset
from edgeelm.errors import warn
from edgeelm.model import Compress, Floats, Ints, Stage, Standardize
from edgeelm.model.part import float32
from edgeelm.training.framing import FrontStages
from edgeelm.training.prepare.survey import Survey, feature_names, first_stage, survey
from edgeelm.wording import counted, listed

# A value is wild if a gap parts it from the rest of its column, and it is rare. A heavy tail has no such gap, and a
# second state of the machine has more rows.
GAP = 4.0  # times as far from the median as any tame value. A bell curve's largest values never lie so far apart
LONE = 3  # readings of one column that can be wild whatever their values
RARE = 0.01  # of the rows: the most that are left out, and that a sentinel value may take up
SENTINEL = 100  # times as far from the median as the rest: a logger's code for no reading, such as -9999
MAX_CODES = 2  # different sentinel values in one column
MIN_ROWS, ENOUGH_ROWS = 20, 5000  # fewer show no gap, and more would only take longer to sort

KNEES = (1.0, 2.0, 4.0, 8.0)  # in deviations of the bulk
WIDE_KNEE = 64.0  # hardly bends the bulk
WORTH_COMPRESSING = 0.12  # the gain in R² against normal quantiles

CLASS_SHARE = 0.25  # if more of one class is wild, that is how the class shows
SUSPECT = 6.0  # deviations; no column that stays nearer is looked at
MAX_VALUES = 1 << 22  # of the rows that tell what is tame


def tame_range(values: Floats, codes: bool = True, lone: int = LONE, is_detector: bool = False) -> tuple[float, float]:
    """Return a column's median, and how far from that a value is wild.

    Up to `lone` values can be wild, and with `codes` a sentinel that recurs. Only for a detector is a column judged
    that hardly varies.
    """
    values = values[~np.isnan(values)]
    if len(values) < MIN_ROWS:
        return 0.0, np.inf
    median, lone = float(np.median(values)), min(lone, len(values) // 10)
    most = max(lone, int(RARE * len(values)))
    distance = np.sort(np.abs(values - median))[::-1][: most + 1]
    if not distance[most]:
        if not is_detector:
            return median, np.inf
        distance = np.maximum(distance, max(abs(median), 1.0))  # a flag that is seldom set is no glitch
    count = np.arange(1, most + 1)
    few_values = np.cumsum(np.r_[True, np.diff(distance[:-1]) != 0]) <= MAX_CODES
    is_code = codes & few_values & (distance[:-1] > SENTINEL * distance[most])
    parted = (distance[:-1] > GAP * distance[1:]) & ((count <= lone) | is_code)
    return median, GAP * float(distance[count[parted].max(initial=0)])


def _sentinel_range(sample: Floats) -> tuple[Floats, Floats]:
    """Return each column's median, and how far from that a wild value is so wild that it must be a sentinel."""
    some = sample[:: len(sample) // ENOUGH_ROWS + 1]
    median, reach = np.array([tame_range(column) for column in some.T]).reshape(-1, 2).T
    return median, reach * SENTINEL / GAP


def sentinel_values(sample: Floats, every_row: Moments) -> Floats:
    """Return each column's farthest value in the whole input if that is a sentinel, and otherwise NaN."""
    median, reach = _sentinel_range(sample)
    farthest = np.where(every_row.high - median > median - every_row.low, every_row.high, every_row.low)
    return np.where(np.abs(farthest - median) > reach, farthest, np.nan)


def sentinel_rows(sample: Floats) -> NDArray[np.bool_]:
    """Return which rows hold a sentinel value."""
    median, reach = _sentinel_range(sample)
    return np.count_nonzero(np.abs(sample - median) > reach, axis=1) > 0


def warn_of_sentinels(kind: str, names: Sequence[str], wild: Floats) -> None:
    if found := [f'"{names[i]}" holds {wild[i]:.10g}' for i in np.flatnonzero(~np.isnan(wild))[:3]]:
        warn(f"{kind} {', '.join(found)}, far from the rest. If that is a code for no reading, empty the cell.")


def compressing_front(front: FrontStages, unscaled: Floats, wild: Floats) -> FrontStages | None:
    """Draw in the tails of heavy-tailed, skewed and wild features; None if there are none."""
    mean, scale = front.standardize.mean.copy(), front.standardize.scale.copy()
    softness, offset = np.zeros((2, len(mean)))
    for i in np.flatnonzero(scale):
        values, is_wild = unscaled[:, i], not np.isnan(wild[i])
        far = sentinel_rows(values[:, None]) if is_wild else np.zeros(len(values), dtype=bool)
        # One or two wild values are codes, and the rest decide the shape. More are a true tail, which counts.
        kept = ~far if len(np.unique(values[far])) <= MAX_CODES else np.ones(len(values), dtype=bool)
        values = values[kept]
        if shape := _best_compression(values, is_wild):
            mean[i], knee = shape
            drawn_in = (values - mean[i]) / (knee + np.abs(values - mean[i]))
            softness[i], offset[i] = drawn_in.std(), drawn_in.mean() / drawn_in.std()
            scale[i] = min(1 / (knee * softness[i]), 1e37)
    if not softness.any():
        return None
    return FrontStages(front.first, Standardize(float32(mean), float32(scale)), Compress(float32(softness)), offset)


def _best_compression(values: Floats, is_wild: bool) -> tuple[float, float] | None:
    """Return the centre and knee of (x − centre) / (knee + |x − centre|) that bring the values nearest to a bell curve.

    About the median it tames two tails; from one end it acts like a logarithm. None if little is gained,
    unless there are wild values to bound.
    """
    ranks = np.linspace(0, len(values) - 1, min(len(values), 500)).round().astype(int)
    values, bell = np.sort(values)[ranks], ndtri((ranks + 0.5) / len(values))
    if not is_wild and (len(values) < MIN_ROWS or np.count_nonzero(np.diff(values)) < 4):
        return None
    bottom, low, median, high, top = (values[int(share * (len(values) - 1))] for share in (0.01, 0.1, 0.5, 0.9, 0.99))
    bulk = (high - low) / 2.56 if high > low else np.abs(values - median).mean()
    if not bulk > 0:
        return None
    shapes = np.array([(centre, knee * bulk) for centre in (median, bottom, top) for knee in KNEES])
    shifted = values - shapes[:, :1]
    correlations = np.atleast_2d(np.corrcoef([bell, values, *(shifted / (shapes[:, 1:] + np.abs(shifted)))]))
    misfit = 1 - correlations[0, 1:] ** 2
    best = misfit[1:].argmin()
    if misfit[0] - misfit[1 + best] > WORTH_COMPRESSING:
        return tuple(shapes[best])
    return (median, WIDE_KNEE * bulk) if is_wild else None


def screened(dataset: Dataset, found: Survey, *, input_codes: bool = True) -> tuple[Dataset, Survey]:
    """Return the dataset without its wild rows, which a warning names, and its survey.

    Without `input_codes`, a wild value that recurs in an input is left in, for a model that can learn what it means.
    """
    n_features, both = len(found.features.mean), (found.features, found.targets)
    mean, low, high, deviation = (
        np.concatenate([getattr(each, name) for each in both]) for name in ("mean", "low", "high", "deviation")
    )
    farthest = np.where(high - mean > mean - low, high, low)
    suspect = np.abs(farthest - mean) > min(SUSPECT, 0.4 * found.n_rows**0.5) * deviation
    suspect[n_features:] &= not dataset.labels
    if found.n_rows < MIN_ROWS or not (columns := np.flatnonzero(suspect & (deviation > 0))).size:
        return dataset, found
    first, counting = first_stage(dataset), dataset.counting
    sample = _values(dataset, columns, counting[:: len(counting) * dataset.inputs.size // MAX_VALUES + 1])
    lone = LONE * (_overlap(dataset) if dataset.window_stage else 1)
    codes, is_detector = (columns >= n_features) | input_codes, not dataset.y.shape[1]
    median, reach = np.array([tame_range(*each, lone, is_detector) for each in zip(sample.T, codes, strict=True)]).T
    excess = np.abs(farthest[columns] - median) / reach
    worst_first = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 1)]
    if not worst_first.size:
        return dataset, found
    wild = np.abs(_values(dataset, columns[worst_first], counting) - median[worst_first]) > reach[worst_first]
    kept, left_out = _affordable(dataset, wild, counting)
    if not kept.size:
        return dataset, found
    columns, median, reach = (each[worst_first[kept]] for each in (columns, median, reach))

    def is_tame(block: Block) -> NDArray[np.bool_]:
        return ~np.any(np.abs(_side_by_side(first, block.x, block.y)[:, columns] - median) > reach, axis=1)

    weight = np.ones(len(dataset.x)) if dataset.weight is None else dataset.weight.copy()
    weight[counting[left_out]] = 0
    dataset = replace(dataset, weight=weight, screens=(*dataset.screens, is_tame))
    tame = survey(dataset)
    _warn(dataset, columns, farthest, n_features, found.n_rows - tame.n_rows)
    return dataset, tame


def _side_by_side(first: Stage | None, x: NDArray[np.generic], y: Floats) -> Floats:
    """Return the columns that are screened: the first stage's outputs, and then the targets."""
    rows = np.asarray(x, dtype=np.float64)
    with np.errstate(all="ignore"):
        return np.hstack([first.apply(rows) if first else rows, y])


def _values(dataset: Dataset, columns: Ints, rows: Ints) -> Floats:
    first, spans = first_stage(dataset), even_spans(len(rows), max(16, BLOCK_VALUES // dataset.inputs.size))
    return np.vstack([_side_by_side(first, dataset.x[rows[span]], dataset.y[rows[span]])[:, columns] for span in spans])


def _overlap(dataset: Dataset) -> int:
    """Return how many rows can hold one reading."""
    inputs = dataset.inputs
    return inputs.window + dataset.y.shape[1] if inputs.source == "series" else -(-inputs.window // inputs.hop)


def _affordable(dataset: Dataset, wild: NDArray[np.bool_], rows: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    """Return the columns whose wild rows can be spared, the first having the first claim, and those rows."""
    classes = dataset.y[rows, 0].astype(int) if dataset.labels else np.zeros(len(rows), dtype=int)
    spare = np.bincount(classes) * (CLASS_SHARE if dataset.labels else 0.5)
    most = _overlap(dataset) * max(LONE, 2 * RARE * len(rows))
    kept, left_out = [], np.zeros(len(rows), dtype=bool)
    for i, column in enumerate(wild.T):
        more = left_out | column
        if more.sum() <= most and (np.bincount(classes[more], minlength=len(spare)) <= spare).all():
            kept.append(i)
            left_out = more
    return np.array(kept, dtype=int), left_out


def _warn(dataset: Dataset, columns: Ints, farthest: Floats, n_features: int, n_rows: int) -> None:
    inputs = dataset.inputs
    if inputs.source == "series":
        channels = [f'Column "{column.name}"' for column in inputs.columns]
        names = channels * inputs.window + channels[:1] * dataset.y.shape[1]
        columns = columns[columns < n_features] if (columns < n_features).any() else columns
    else:
        kind = "Feature" if dataset.window_stage else "Input"
        names = [f'{kind} "{name}"' for name in feature_names(dataset, first_stage(dataset))]
        names += [f'The target "{name}"' for name in dataset.targets]
    cells = listed(dict.fromkeys(f"{names[i]} holds {farthest[i]:.10g}" for i in columns), 3)
    rows = counted(n_rows, inputs.noun)
    warn(f"{cells}, far from the rest, so training left out {rows}. Check the data for glitches.")
