"""Making up rows that are spread like real ones, and that are not near any of them.

The real rows are split into groups of similar ones. A new row is drawn from a normal distribution with one group's
mean and covariance, so it depends on all of that group's rows and on none in particular. A row that happens to land
near a real one is dropped. Windows of a recording get a group's mean spectrum with random phases.
"""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from edgeelm.model.examples import Examples
from edgeelm.model.heads import Classify, Detect
from edgeelm.model.model import Model
from edgeelm.model.part import FLOAT32_MAX, Floats, Ints, Part, float32
from edgeelm.model.stages import NO_CATEGORY

LEAST_GROUP = 12  # rows. In a smaller group, one row would show through the mean.
NOISE = 0.1  # of a column's spread, added to each value so that no row is a mere mixture of real ones
NEAR = 0.5  # of the distance from a real row to its nearest neighbour. Anything closer counts as a copy.
NEARLY_ALL = 0.99  # of the way to a column's extreme, which exercises its range without repeating the value
MIXED_WINDOWS = 8  # real windows whose spectra go into each new one
N_ATTEMPTS = 6  # each with twice the noise of the one before
LEAST_EXAMPLES = 32
FAIR_PART = 0.25  # of the rows that were drawn: with fewer left, they would no longer be spread like the real ones

# Training and export each ask several times, for models that differ only in their record or their monitor.
_done: WeakKeyDictionary[Examples, tuple[tuple[Part, ...], Examples]] = WeakKeyDictionary()


def generated_examples(model: Model) -> Examples:
    """Return examples of which none is real: the model's own if they are such, or else ones that are like them."""
    if not model.examples.is_real.any():
        return model.examples
    parts, known = (model.inputs, *model.stages, model.head), _done.get(model.examples)
    if known is None or list(map(id, known[0])) != list(map(id, parts)):
        with np.errstate(all="ignore"):
            known = _done[model.examples] = parts, _generate(model)
    return known[1]


def _generate(model: Model) -> Examples:
    real, real_features = model.examples, model.example_features()
    classes = real.y[:, 0].astype(np.int64) if isinstance(model.head, Classify) else np.zeros(len(real.x), np.int64)
    groups, count = _similar_groups(real_features, classes), max(len(real.x), LEAST_EXAMPLES)

    # Only a handful of real rows can leave no room between them. The rows of the noisiest attempt then have to do.
    for attempt in range(N_ATTEMPTS):
        x, features, group = _draw(model, real_features, groups, 2 * count, NOISE * 2**attempt)
        usable = _far_from(real.x, x) & _far_from(real_features, features)
        if usable.mean() >= FAIR_PART:
            break
    if not usable.any():
        usable[:] = True
    plausible = usable & _is_plausible(model, x)
    if plausible.sum() >= FAIR_PART * usable.sum():
        usable = plausible
    rng = np.random.default_rng(2)
    chosen = rng.permutation(np.flatnonzero(usable)[-count:])  # the last rows hold the rare values
    x, features, group = x[chosen], features[chosen], group[chosen]

    # A row belongs to the class of its group. Targets are the model's answers, with errors as large as the real ones.
    outputs = model.network(features) if model.inputs.source == "recording" else model.head.run(model, x)
    if isinstance(model.head, Detect):
        y = x[:, :0]
    elif not isinstance(model.head, Classify):
        errors = np.sqrt(np.mean((model.example_outputs() - real.y) ** 2, axis=0))
        y = np.clip(np.nan_to_num(outputs + errors * rng.normal(size=outputs.shape)), -FLOAT32_MAX, FLOAT32_MAX)
    elif np.ptp(classes[groups[0]]) > 0:  # too few rows for a group of each class
        y = outputs.argmax(axis=1)[:, None]
    else:
        y = classes[[members[0] for members in groups]][group, None]
    stored = float32(features) if model.inputs.source == "recording" else np.zeros((0, 0))
    return Examples(x, y, np.ones(len(x), dtype=np.int64), stored)


def _draw(model: Model, features: Floats, groups: list[Ints], count: int, noise: float) -> tuple[Floats, Floats, Ints]:
    """Return new input rows, their features and their groups."""
    inputs, real = model.inputs, model.examples.x
    if inputs.source != "recording":
        is_text = np.tile([bool(column.categories) for column in inputs.columns], inputs.window)
        x, group = _table_like(real, is_text, groups, count, noise)
        _add_rare_values(x, real, is_text)
        return x, model.features(x), group
    windows = inputs.samples_of(real)
    table = np.hstack([features, windows.mean(axis=1), windows.std(axis=1), inputs.context_of(real)])
    drawn, group = _table_like(table, np.zeros(table.shape[1], dtype=bool), groups, count, noise)
    features, levels, context = np.hsplit(drawn, [features.shape[1], features.shape[1] + 2 * len(inputs.columns)])
    samples = _windows_like(windows, [groups[i] for i in group], levels, noise).reshape(count, -1)
    return np.hstack([samples, context]), features, group


def _is_plausible(model: Model, x: Floats) -> NDArray[np.bool_]:
    """Return which rows get an answer like the real ones. Far beyond those, rounding alone could fail an export."""
    outputs, real = model.head.run(model, x), model.example_outputs()
    if isinstance(model.head, Detect):
        return np.isfinite(outputs[:, 0])
    room = np.ptp(real, axis=0)
    return ((outputs >= real.min(axis=0) - room) & (outputs <= real.max(axis=0) + room)).all(axis=1)


def _similar_groups(features: Floats, classes: Ints) -> list[Ints]:
    """Split each class in halves along its widest direction, for as long as the halves are large enough.

    A class with too few rows gets no group. If that holds for all, one group has every row.
    """
    waiting = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    waiting = [rows for rows in waiting if len(rows) >= LEAST_GROUP] or [np.arange(len(classes))]
    scores, groups = _ranked(features)[0], []
    while waiting:
        rows = waiting.pop()
        if len(rows) < 2 * LEAST_GROUP:
            groups.append(rows)
            continue
        centred = scores[rows] - scores[rows].mean(axis=0)
        along = centred[:, centred.var(axis=0).argmax()]
        for _ in range(3):  # power iteration, which need only be rough
            along = centred @ (centred.T @ along)
            along /= np.abs(along).max() or 1.0
        waiting += np.array_split(rows[np.argsort(along, kind="stable")], 2)
    return groups


def _table_like(real: Floats, is_text: np.ndarray, groups: list[Ints], count: int, noise: float) -> tuple[Floats, Ints]:
    """Draw rows within the range of each column, and return them with the position of each one's group.

    Text keeps its codes, and gaps are about as frequent.
    """
    rng = np.random.default_rng(0)
    sizes = np.array([len(rows) for rows in groups])
    group = rng.choice(len(groups), count, p=sizes / sizes.sum())
    scores, scales = _ranked(real)
    drawn, borrowed = np.empty((2, count, real.shape[1]))
    for i, members in enumerate(groups):
        places = np.flatnonzero(group == i)
        mean = scores[members].mean(axis=0)
        mixtures = rng.normal(size=(len(places), len(members))) / np.sqrt(len(members))
        drawn[places] = mean + mixtures @ (scores[members] - mean)
        # Each cell comes from a row of its own, and only its category or its gap is used.
        donors = rng.choice(members, (len(places), real.shape[1]))
        borrowed[places] = np.take_along_axis(real, donors, axis=0)
    drawn += noise * rng.normal(size=drawn.shape)

    rows = np.empty_like(drawn)
    for j, (levels, values) in enumerate(scales):
        rows[:, j] = np.interp(_reflected(drawn[:, j], levels[0], levels[-1]), levels, values)
    rows = np.where(is_text | np.isnan(borrowed), borrowed, rows)

    varies = np.array([len(values) > 1 for _, values in scales])
    if (is_text & varies).any() and not (~is_text & varies).any():
        # With text alone there may be no combination left that is not real, so each row gets one unknown text.
        rows[np.arange(count), rng.choice(np.flatnonzero(is_text), count)] = NO_CATEGORY
    return float32(rows), group


def _windows_like(real: Floats, groups: list[Ints], levels: Floats, noise: float) -> Floats:
    """Draw a window from each of these groups of the windows `real`, which is [windows, samples, channels].

    `levels` holds the mean and then the deviation that each channel of each new window is to have. Every other window
    also gets its group's distribution of values, and so its peaks, at some cost to its spectrum.
    """
    rng = np.random.default_rng(1)
    shapes = _standardized(real)
    spectra, in_order = np.fft.rfft(shapes, axis=1), np.sort(shapes, axis=1)
    windows = np.empty((len(groups), *real.shape[1:]))
    for i, group in enumerate(groups):
        members = rng.permutation(group)[:MIXED_WINDOWS]
        # The channels of a window turn by the same angles, which keeps their correlations.
        turns = np.exp(2j * np.pi * rng.random((len(members), spectra.shape[1], 1)))
        window = np.fft.irfft((turns * spectra[members]).mean(axis=0), real.shape[1], axis=0)
        if i % 2:
            np.put_along_axis(window, window.argsort(axis=0), in_order[members].mean(axis=0), axis=0)
        windows[i] = window
    # The phases hide the real windows. Noise would fill the quiet bands, so it is added only on later attempts.
    windows = _standardized(_standardized(windows) + (noise - NOISE) * rng.normal(size=windows.shape))
    means, deviations = np.hsplit(levels, 2)
    windows = means[:, None] + deviations[:, None] * windows
    return float32(np.clip(windows, real.min(axis=(0, 1)), real.max(axis=(0, 1))))


def _far_from(real: Floats, rows: Floats) -> NDArray[np.bool_]:
    """Return which rows are no near copy of a real one. A row that stands alone is given more room."""
    middle = _middle(real)
    real, rows = (np.where(np.isnan(each), 0, each - middle) for each in (real, rows))
    spread = real.std(axis=0)
    real, rows = (each / np.where(spread > 0, spread, 1) for each in (np.unique(real, axis=0), rows))
    if len(real) == 1:
        return np.ones(len(rows), dtype=bool)
    between = _squared_distances(real, real)
    np.fill_diagonal(between, np.inf)
    nearest = between.min(axis=0)
    return (_squared_distances(rows, real) > NEAR**2 * np.maximum(nearest, np.median(nearest))).all(axis=1)


def _ranked(table: Floats) -> tuple[Floats, list[tuple[Floats, Floats]]]:
    """Replace each value by a score from its rank, which has a deviation of about 1 whatever the column's tails.

    Also returns each column's distinct scores and values, by which scores are turned back into values.
    """
    filled = np.where(np.isnan(table), _middle(table), table)
    scores, scales = np.empty_like(filled), []
    for j, column in enumerate(filled.T):
        values, position, counts = np.unique(column, return_inverse=True, return_counts=True)
        below = (np.cumsum(counts) - counts / 2) / len(column)
        levels = np.log(below / (1 - below)) * np.sqrt(3) / np.pi  # the logistic distribution, with variance 1
        scores[:, j] = levels[position]
        scales.append((levels, values))
    return scores, scales


def _middle(table: Floats) -> Floats:
    """Return each column's median, or 0 where it has only gaps."""
    if not np.isnan(table).any():
        return np.median(table, axis=0)
    return np.nanmedian(np.where(np.isnan(table).all(axis=0), 0, table), axis=0)


def _reflected(values: Floats, low: float, high: float) -> Floats:
    """Fold values back into a range. Clipping would pile them up on its ends, which are real values."""
    width = high - low
    return high - np.abs((values - low) % (2 * width) - width) if width else values


def _add_rare_values(rows: Floats, real: Floats, is_text: NDArray[np.bool_]) -> None:
    """Put each column's extremes, categories and gap into rows of their own, among the last eighth of the rows."""
    hosts, n_placed = range(len(rows) - len(rows) // 8, len(rows)), 0
    for j, (column, middle) in enumerate(zip(real.T, _middle(real), strict=True)):
        known = column[~np.isnan(column)]
        wanted = [np.nan] if len(known) < len(column) else []
        if is_text[j]:
            wanted += np.setdiff1d(known, rows[:, j]).tolist()
        elif len(known):
            wanted += [middle + NEARLY_ALL * (end - middle) for end in (known.min(), known.max())]
        for value in wanted:
            rows[hosts[n_placed % len(hosts)], j] = np.float32(value)
            n_placed += 1


def _standardized(windows: Floats) -> Floats:
    centred = windows - windows.mean(axis=1, keepdims=True)
    deviation = centred.std(axis=1, keepdims=True)
    return centred / np.where(deviation > 0, deviation, 1)


def _squared_distances(rows: Floats, others: Floats) -> Floats:
    return np.square(rows).sum(axis=1)[:, None] + np.square(others).sum(axis=1) - 2 * rows @ others.T
