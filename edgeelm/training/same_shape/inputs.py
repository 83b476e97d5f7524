"""New data in the terms of an old model: its columns, categories, classes, gaps, counts and window features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.data import DataOptions, read_training
from edgeelm.data.names import Paths
from edgeelm.data.options import flags_of
from edgeelm.dataset import Dataset, RowSource
from edgeelm.errors import EdgeElmError, warn
from edgeelm.export.shape import OF_THE_FILES, inputs_with_counts
from edgeelm.model import Classify, Encode, Floats, Forecast, Inputs, Ints, Model, Regress
from edgeelm.model.inputs import LEAST_COUNT, MOST_COUNT
from edgeelm.model.part import float32
from edgeelm.model.record import Precision
from edgeelm.model.stages import NO_CATEGORY
from edgeelm.runtime.causes import orders_of
from edgeelm.training.prepare.recordings import with_counts
from edgeelm.wording import names_of

WAY_OUT = "Or train with --like instead of --fits, and build new firmware."
RATE_TOLERANCE = 0.01  # clocks that differ by less move no band of a spectrum noticeably


def read_like(paths: Paths, options: DataOptions, old: Model) -> Dataset:
    """Read training data as the old model's was read, in whatever the options leave open."""
    inputs, targets = old.inputs, old.training.get("targets", [])
    own: dict[str, Any] = flags_of(old).changed(**options.flags.given).given
    if set(targets) <= set(old.training.get("columns", [])):  # which labels from the names of folders are not
        own["target"] = tuple(targets)
    if isinstance(old.head, Forecast):
        own |= {"lags": inputs.window, "horizon": old.head.horizon, "target": (inputs.columns[0].name,)}
    if inputs.source == "recording":
        own |= {"window": inputs.window, "clips": inputs.clips, "hop": None if inputs.clips else inputs.hop}
    unset = {name: value for name, value in own.items() if getattr(options, name) in (None, (), False)}
    options = replace(options, task=old.task if options.task == "auto" else options.task, **unset)
    dataset = read_training(paths, options)
    # A column that now looks like a clock or an ID is an input of the firmware all the same.
    found = {column.name for column in dataset.inputs.columns} | set(options.drop)
    left_out = [column.name for column in inputs.columns if column.name in set(dataset.columns) - found]
    if not left_out:
        return dataset
    progress.note(f"The old model reads {names_of(left_out)}, so that is kept after all.")
    with progress.without_notes():
        return read_training(paths, replace(options, keep=(*options.keep, *left_out)))


@dataclass(frozen=True)
class Translation:
    """The way from the rows that were read to those of the old model."""

    new: Inputs
    columns: Ints  # where each old column is among the new
    codes: dict[int, Floats]  # for each old column of text: the old code of each new category
    classes: Ints | None  # the old number of each new class

    def inputs(self, x: NDArray[Any]) -> NDArray[Any]:
        if not self.codes and np.array_equal(self.columns, np.arange(len(self.new.columns))):
            return x  # which may be too large to copy
        samples = self.new.samples_of(x)[:, :, self.columns]
        for column, codes in self.codes.items():
            values = samples[:, :, column]
            values[values >= 0] = codes[values[values >= 0].astype(int)]
        return np.hstack([samples.reshape(len(x), -1), self.new.context_of(x)])

    def targets(self, y: Floats) -> Floats:
        return y if self.classes is None else self.classes[y.astype(int)].astype(np.float64)

    def blocks(self, source: RowSource) -> Iterator[tuple[Any, ...]]:
        return ((self.inputs(x), self.targets(y), *rest) for x, y, *rest in source())


def with_old_inputs(dataset: Dataset, old: Model, precision: Precision) -> Dataset:
    """Return the dataset as the old firmware would be given it, or raise if that could not take it."""
    _require_same_windows(dataset.inputs, old.inputs)
    if dataset.task != old.task:
        raise EdgeElmError(f"The old model's task is {old.task}, and this data's is {dataset.task}. {WAY_OUT}")
    if isinstance(old.head, Regress) and dataset.targets != old.head.targets:
        raise EdgeElmError(f"The old model predicts {names_of(old.head.targets)}. Name that with --target. {WAY_OUT}")
    way = Translation(dataset.inputs, *_columns(dataset.inputs, old.inputs), _classes(dataset, old))
    weights = dataset.class_weight
    of_the_files = {name: getattr(dataset.inputs, name) for name in ("hop", *OF_THE_FILES)}
    dataset = replace(
        dataset,
        inputs=replace(inputs_with_counts(old), **of_the_files),
        x=way.inputs(dataset.x),
        y=way.targets(dataset.y),
        labels=old.head.labels if isinstance(old.head, Classify) else (),
        class_weight=None if weights is None or way.classes is None else weights[way.classes.argsort()],
        blocks=partial(way.blocks, dataset.blocks) if dataset.blocks else None,
        pieces=[partial(way.blocks, piece) for piece in dataset.pieces],
    )
    if old.inputs.source != "recording":
        return dataset
    _warn_if_saturated(dataset)
    _warn_of_other_speeds(dataset, old)
    return replace(with_counts(dataset, None, precision), window_stage=old.front[0])


def with_old_encoding(model: Model, old: Model, dataset: Dataset) -> Model:
    """Return the model with gaps allowed in the very inputs in which the old one allows them."""
    if refused := np.flatnonzero(model.gaps_allowed & ~old.gaps_allowed).tolist():
        names = names_of([old.inputs.names()[i] for i in refused])
        raise EdgeElmError(
            f"The data has empty cells in {names}, where the old firmware takes none. Fill them in, or delete "
            f"those rows. {WAY_OUT}"
        )
    if not isinstance(encode := old.stages[0], Encode):
        return model
    own, rest = model.stages[0], model.stages
    fill = np.full(model.n_inputs, np.nan)
    if isinstance(own, Encode):
        fill, rest = own.fill.copy(), model.stages[1:]
    for i in np.flatnonzero(old.gaps_allowed & ~model.gaps_allowed):
        is_text = old.inputs.columns[i].categories
        fill[i] = NO_CATEGORY if is_text else float32(np.nanmean(dataset.x[dataset.counting, i]))
    return replace(model, stages=(replace(encode, fill=fill), *rest))


def _require_same_windows(new: Inputs, old: Inputs) -> None:
    rates = new.sample_rate, old.sample_rate
    facts: dict[str, tuple[Any, ...]] = {
        "kind of data": (new.source, old.source),
        "number of lags" if old.source == "series" else "window": (new.window, old.window),
        "--clips": (new.clips, old.clips),
        "full scale": (new.full_scale, old.full_scale),
        "context": tuple(names_of([column.name for column in each.context]) or None for each in (new, old)),
    }
    if new.orders:  # they are the old model's unless the user states them
        facts["list of orders"] = tuple([(order.name, order.multiple) for order in each.orders] for each in (new, old))
    if rates[0] and rates[1] and abs(rates[0] / rates[1] - 1) > RATE_TOLERANCE:
        facts["sample rate"] = rates
    for name, (ours, theirs) in facts.items():
        if ours != theirs:
            raise EdgeElmError(
                f"The old model's {name} is {theirs}, and this data's is {ours}. Give it data like its own. {WAY_OUT}"
            )


def _columns(new: Inputs, old: Inputs) -> tuple[Ints, dict[int, Floats]]:
    positions = {column.name: position for position, column in enumerate(new.columns)}
    if missing := [column.name for column in old.columns if column.name not in positions]:
        raise EdgeElmError(f"The old model reads {names_of(missing)}, which the data lacks. Add that. {WAY_OUT}")
    codes = {}
    for place, column in enumerate(old.columns):
        categories = new.columns[positions[column.name]].categories
        if bool(categories) != bool(column.categories):
            was, now = ("text", "numbers") if column.categories else ("numbers", "text")
            raise EdgeElmError(f'Column "{column.name}" holds {now}, and the old model takes {was}. Fix it. {WAY_OUT}')
        if categories != column.categories:
            codes[place] = column.codes(categories)
    return np.array([positions[column.name] for column in old.columns]), codes


def _classes(dataset: Dataset, old: Model) -> Ints | None:
    if not isinstance(old.head, Classify):
        return None
    texts = [str(label) for label in dataset.labels]
    if added := [text for text in texts if text not in old.head.texts]:
        raise EdgeElmError(f"The old firmware has no class {names_of(added)}. Leave those examples out. {WAY_OUT}")
    if missing := [text for text in old.head.texts if text not in texts]:
        raise EdgeElmError(
            f"The data has no example of {names_of(missing)}, which the old firmware would then never find. "
            f"Add some, such as the old ones. {WAY_OUT}"
        )
    return np.array([old.head.texts.index(text) for text in texts])


def _warn_of_other_speeds(dataset: Dataset, old: Model) -> None:
    if (orders := orders_of(old)) is None:
        return
    speed = float(np.median(dataset.inputs.context_of(dataset.x)[:, 0]))
    if not orders.slowest <= speed <= orders.fastest:
        warn(
            f"The old firmware follows the orders from {orders.slowest:,.0f} to {orders.fastest:,.0f} rpm, and this "
            f"data runs at about {speed:,.0f}, where it cannot name a fault. Check the speed. {WAY_OUT}"
        )


def _warn_if_saturated(dataset: Dataset) -> None:
    if (scale := dataset.inputs.counts) is None:
        return
    counts = scale.unsaturated(np.stack([np.fmin.reduce(dataset.x), np.fmax.reduce(dataset.x)]))
    # A reading at the rail may have been saved rounded up.
    if counts.min() < 1.001 * LEAST_COUNT or counts.max() > 1.001 * MOST_COUNT:
        warn(
            f"At the old model's gain the data reaches {np.abs(counts).max():,.0f} counts, so integer firmware sees "
            "it clipped. Check that it is in the same units as the old data."
        )
