"""The order that stands out in each window: the reference for `NAME_cause`. It owes nothing to training."""

from dataclasses import replace

import numpy as np

from edgeelm.features import Orders, WindowFeatures
from edgeelm.features.integer import CountFeatures
from edgeelm.features.orders import NO_CAUSE, STANDS_OUT, in_steps, orders_in
from edgeelm.model import Floats, Inputs, Ints, Model
from edgeelm.runtime.integer import IntegerModel


def orders_of(model: Model) -> Orders | None:
    stage = model.stages[0]
    return orders_in(stage) if isinstance(stage, WindowFeatures) else None


def causes(form: Model | IntegerModel, rows: Floats) -> Ints:
    """Return for each checked row the position of its cause among the model's orders, or NO_CAUSE."""
    model, front = (form.model, form.front) if isinstance(form, IntegerModel) else (form, None)
    stage, family = front.stage if front else model.stages[0], orders_of(model)
    if family is None or not len(rows):
        return np.full(len(rows), NO_CAUSE)
    assert isinstance(stage, WindowFeatures)
    alone = replace(stage, families=(family,), kept=(), trend=None)
    if isinstance(alone, CountFeatures):
        return family.causes(alone.apply_to_counts(alone.scale.apply(rows)), in_steps(STANDS_OUT))
    return family.causes(alone.apply(rows))


def cause_names(inputs: Inputs, positions: Ints) -> list[str]:
    """Return the name of each cause, which is empty where no order stands out."""
    return ["" if i == NO_CAUSE else inputs.orders[i].name for i in positions.tolist()]
