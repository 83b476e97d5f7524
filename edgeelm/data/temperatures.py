"""Refusing °F beside °C where no file states its unit.

The mean and the spread together give that away. A unit that is a plain factor or a plain offset cannot be known by its
values, since a change of load does the same to them.
"""

from collections.abc import Collection

import numpy as np

from edgeelm.data.layout.roles import flag_for
from edgeelm.data.names import loose
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats, Inputs, Model
from edgeelm.wording import quoted

GAIN, OFFSET = 1.8, 32.0  # from °C to °F
HOTTEST = 300  # °C; larger values that grew 1.8 times are likelier to be speeds
FEWEST_VALUES = 20  # on each side; fewer do not show a spread
LEFT_OVER = 0.2  # of the distance between two means, which may remain after a conversion that explains it
LIKE_SPREAD = 1.25  # times; under the root of 1.8, so that values which only rose are not taken for °F


def require_one_scale(dataset: Dataset, keep: Collection[str]) -> None:
    """Raise if a column is in °C in some training files and in °F in the rest, unless `keep` names it."""
    if dataset.files is None or np.ptp(dataset.files) == 0:
        return
    file_of_row = np.unique(dataset.files, return_inverse=True)[1]
    readings = np.hstack([dataset.inputs.samples_of(dataset.x)[:, 0], dataset.inputs.context_of(dataset.x)])
    kept = {loose(name) for name in keep}
    for i, column in enumerate(dataset.inputs.all_columns):
        if loose(column.name) in kept or not _may_be_temperature(dataset.inputs, column.name):
            continue
        values = readings[:, i].astype(np.float64)
        files, values = file_of_row[np.isfinite(values)], values[np.isfinite(values)]
        if len(np.unique(files)) < 2:
            continue
        # Files on two scales lie on either side of the widest gap between the files' means.
        file_mean = np.bincount(files, values)[files] / np.bincount(files)[files]
        means = np.unique(file_mean)
        is_high = file_mean > means[np.diff(means, append=means[-1]).argmax()]
        if found := _two_scales(values[~is_high], values[is_high]):
            raise EdgeElmError(
                f"{quoted(column.name)} differs between the files: {found}. Convert them to one unit or, if they "
                f"have one, add {flag_for('--keep', column.name)}."
            )


def require_scale_of(model: Model, x: Floats, place: str) -> None:
    """Raise if a column of these rows is on another scale of temperature than the model's examples."""
    known, new = (_values_by_column(model.inputs, rows) for rows in (model.examples.x, x))
    for column, before, now in zip(model.inputs.all_columns, known, new, strict=True):
        if not _may_be_temperature(model.inputs, column.name):
            continue
        before, now = before[np.isfinite(before)], now[np.isfinite(now)]
        if found := _two_scales(before, now) or _two_scales(now, before):
            raise EdgeElmError(
                f"{place}: {quoted(column.name)} differs from training: {found}. Convert it to the unit of training "
                "or, if it has that, add --force."
            )


def _values_by_column(inputs: Inputs, rows: Floats) -> list[Floats]:
    return [*inputs.samples_of(rows).reshape(-1, len(inputs.columns)).T, *inputs.context_of(rows).T]


def _may_be_temperature(inputs: Inputs, name: str) -> bool:
    """Return whether an input may be a temperature.

    A channel of a recording must say so, since the offsets and levels of vibration can match by chance.
    """
    return inputs.source != "recording" or "temp" in name.lower()


def _two_scales(celsius: Floats, other: Floats) -> str:
    """Return in words that `other` is like `celsius` in °F, if both its mean and its spread say so."""
    if min(len(celsius), len(other)) < FEWEST_VALUES:
        return ""
    mean, spread = GAIN * celsius.mean() + OFFSET, GAIN * celsius.std()
    distance = other.mean() - celsius.mean()
    has_mean = distance > spread and abs(other.mean() - mean) < min(LEFT_OVER * distance, spread)
    has_spread = spread / LIKE_SPREAD < other.std() < spread * LIKE_SPREAD
    if has_mean and has_spread and celsius.mean() < HOTTEST:
        return f"values around {celsius.mean():.4g} and around {other.mean():.4g} look like °C and °F"
    return ""
