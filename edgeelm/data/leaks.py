"""Finding the inputs that only give the answer away.

A model that leans on such a column validates perfectly and then fails in service, where the column is unknown or
has other values.
"""

import re
from collections.abc import Collection

import numpy as np

from edgeelm import progress
from edgeelm.data.dataset import Dataset
from edgeelm.data.roles import flag_for
from edgeelm.ir import Floats
from edgeelm.wording import quoted

ANSWER_NAME = re.compile(r"(?i)is_\w+|(.*[\W_])?(label|class|fault|faulty|failure|anomaly|diagnosis)([\W_].*)?")
# In lower case only, since dT is a difference of temperatures.
TIME_STEP_NAME = re.compile(r"(dt|delta_?t|(?i:delta[\W_]*time|time[\W_]*(delta|diff)))([\W_]+[mnu]?s\W*)?")
MEASURED_ROWS = 2000
FEWEST_ROWS = 10  # with fewer, a column may follow the target by chance
FEWEST_COUNTED = 30  # so many readings from twice as many values all differ once in 5,000 times
COPY_CORRELATION = 1 - 1e-7  # a copy in other units still reaches this after it is rounded to four digits


def leaking_inputs(dataset: Dataset, keep: Collection[str]) -> list[str]:
    """Return the names of the inputs that give the answer away, with a note on each. At least one input stays.

    The channels of a recording are judged by each window's last sample, where its target is taken too.
    """
    columns, is_table = dataset.inputs.columns, dataset.inputs.source == "table"
    classes = dataset.y[:, 0] if dataset.task == "classify" else None
    sorted_by_class = classes is not None and np.count_nonzero(np.diff(classes)) < len(dataset.labels)
    rows = _measured_rows(dataset)
    reasons = {}
    for column, values in zip(columns, dataset.x[:, -len(columns) :].T, strict=True):
        name = column.name
        if name in keep:
            continue
        if TIME_STEP_NAME.fullmatch(name):
            reasons[name] = "it holds times, which describe the logger"
        if is_table and (_numbers_the_rows(values, dataset.n_rows) or (sorted_by_class and _counts_up(values))):
            reasons[name] = "it only numbers the rows"
        for target, answers in zip(dataset.targets, dataset.y[rows].T, strict=False):
            if classes is None:
                copies = _copies_quantity(values[rows], answers)
            else:
                copies = _copies_classes(values[rows], answers, ANSWER_NAME.fullmatch(name) is not None)
            if copies:
                reasons[name] = f"it copies the target {quoted(target)}"
    if len(reasons) == len(columns):
        return []
    for name, reason in reasons.items():
        progress.note(
            f"Dropped column {quoted(name)}: {reason}. If it is a real input, use {flag_for('--keep', name)}."
        )
    return list(reasons)


def _measured_rows(dataset: Dataset) -> np.ndarray:
    """Return evenly spaced rows, and for a classifier some of each class, however rare it is."""
    if dataset.task != "classify":
        return np.arange(0, len(dataset.x), len(dataset.x) // MEASURED_ROWS + 1)
    of_classes = (np.flatnonzero(dataset.y[:, 0] == label) for label in range(len(dataset.labels)))
    return np.concatenate([rows[:: len(rows) * len(dataset.labels) // MEASURED_ROWS + 1] for rows in of_classes])


def _numbers_the_rows(values: Floats, n_rows: int) -> bool:
    """Tell whether the values are distinct whole numbers from about 0 with few left out, in any order.

    A sweep that starts higher, as of speeds, is an input.
    """
    if len(values) < FEWEST_COUNTED or not (0 <= values.min() <= max(1, n_rows / 100) and values.max() < 2 * n_rows):
        return False
    return not np.any(values % 1) and len(np.unique(values)) == len(values)


def _counts_up(values: Floats) -> bool:
    """Tell whether the values rise as a counter or a clock does. A sorted measurement rises by uneven steps."""
    steps = np.diff(values)
    if len(values) < FEWEST_COUNTED or not (steps > 0).all():
        return False
    usual = np.median(steps)
    return bool(np.mean(np.abs(steps - usual) <= 0.1 * usual) > 0.5)


def _copies_quantity(values: Floats, target: Floats) -> bool:
    known = ~np.isnan(values)
    values, target = values[known], target[known]
    if len(values) < FEWEST_ROWS or np.ptp(values) == 0 or np.ptp(target) == 0:
        return False
    return bool(abs(np.corrcoef(values / np.ptp(values), target / np.ptp(target))[0, 1]) > COPY_CORRELATION)


def _copies_classes(values: Floats, classes: Floats, named_as_answer: bool) -> bool:
    """Tell whether the values are the classes under other names.

    A column that is named like a label also counts if it merges classes, as `is_faulty` does, or divides them, as
    `fault_code` does. Under another name such a column may be a real switch or a coarse reading.
    """
    known = ~np.isnan(values)
    if len(np.unique(classes[known])) == len(np.unique(classes)):
        values, classes = values[known], classes[known]  # otherwise an empty cell is how one class shows
    distinct, codes = np.unique(values, return_inverse=True)
    if len(values) < FEWEST_ROWS or not 1 < len(distinct) <= len(values) // 2:
        return False
    n_pairs = len(np.unique(classes * len(distinct) + codes))
    follows_from_class, gives_class = n_pairs == len(np.unique(classes)), n_pairs == len(distinct)
    return (follows_from_class or gives_class) if named_as_answer else (follows_from_class and gives_class)
