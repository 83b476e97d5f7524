"""The self-tests of a header: a few rows with the outputs that they gave at export."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.export.c.code import Code, render
from edgeelm.export.c.constants import Macro, Parameter
from edgeelm.export.c.context import row_values
from edgeelm.export.c.int16 import code, parameter
from edgeelm.model import Floats, Inputs, Ints, Model
from edgeelm.model.generated import generated_examples
from edgeelm.model.inputs import MOST_COUNT, CountScale
from edgeelm.runtime.integer import IntegerModel

N_ROWS = 3
MAX_STORED_WINDOW = 128  # longer windows are made from noise, in the same way here and in C
MULTIPLIER, INCREMENT = 1664525, 1013904223  # a full-period generator modulo 2³²


def selftest(model: Model, outputs: Callable[[Floats], Floats], tolerance: float, stores: bool, alone: bool) -> Code:
    """Return the C of the self-test.

    `tolerance` is a share of each output's spread. Unless `alone`, `elm_selftest` is left to the int16 path.
    `stores` says whether it may keep a long window in flash.
    """
    synthetic = model.inputs.window > 1 and model.inputs.window_size > MAX_STORED_WINDOW
    rows, recipe = _noise_windows(model) if synthetic else (_typical_rows(model), [])
    expected = outputs(rows)
    constants = [
        Parameter("elm_test_outputs", expected, "What the self-test's rows must give, and by how much they may miss."),
        Parameter("elm_test_tolerance", _limits(model, expected, tolerance), ""),
        *recipe,
    ]
    if model.inputs.context:
        constants.append(Parameter("elm_test_context", model.inputs.context_of(rows), "The context of each of them."))
    stored = Parameter("elm_test_rows", rows[:, : model.inputs.window_size], "The self-test's rows.")
    from_flash = not synthetic or (alone and stores)
    if from_flash:
        constants.append(stored)
    text = render(
        "selftest.j2",
        model=model,
        rows=stored,
        from_flash=from_flash,
        noise=synthetic,
        alone=alone,
        multiplier=MULTIPLIER,
        increment=INCREMENT,
    )
    return Code(text, constants)


def _limits(model: Model, expected: Floats, tolerance: float) -> Floats:
    """Return by how much each output may miss."""
    spread = np.vstack([model.example_outputs(generated_examples(model))[:64], expected]).std(axis=0)
    spread = np.maximum(spread, getattr(model.head, "sigma", spread.max()))
    return tolerance * spread + 1e-5 * np.abs(expected).max(axis=0)


def _typical_rows(model: Model) -> Floats:
    """Return generated rows near the middle, where rounding is not amplified. C has no portable NaN, so no gaps."""
    rows = generated_examples(model).x
    if model.gaps_allowed.any():
        rows = np.where(np.isnan(rows), model.stages[0].fill, rows)  # type: ignore[attr-defined]
    rows = rows.astype(np.float32).astype(np.float64)
    order = np.argsort(np.abs(model.features(rows)).max(axis=1), kind="stable")
    return rows[order[np.linspace(0, len(rows) // 2, N_ROWS).astype(int)]]


def noise(count: int) -> Ints:
    """Return the draws from -128 to 127 that the C makes."""
    state, draws = 1, []
    for _ in range(count):
        state = (state * MULTIPLIER + INCREMENT) % 2**32
        draws.append((state >> 24) - 128)
    return np.array(draws)


def _noise_windows(model: Model) -> tuple[Floats, list[Parameter]]:
    inputs, rows = model.inputs, np.nan_to_num(generated_examples(model).x)
    samples = inputs.samples_of(rows).reshape(-1, len(inputs.columns))
    level = samples.mean(axis=0).astype(np.float32)
    # A power of two, so that the product is exact and a fused multiply-add gives the same window.
    step = np.ldexp(1.0, np.frexp(samples.std(axis=0) / 128)[1]).astype(np.float32)
    window = level + step * noise(inputs.window_size).astype(np.float32).reshape(-1, len(level))
    recipe = [
        Parameter("elm_test_level", level, "The self-test's window is noise about each level, in these steps."),
        Parameter("elm_test_step", step, ""),
    ]
    return np.r_[window.ravel(), _middle_context(inputs, rows).astype(np.float32)][None].astype(np.float64), recipe


def _middle_context(inputs: Inputs, rows: NDArray[Any]) -> NDArray[Any]:
    return np.sort(inputs.context_of(rows), axis=0)[len(rows) // 2]


def int16_selftest(integer: IntegerModel, stores: bool) -> Code:
    """Return `elm_selftest_i16` and the `elm_selftest` that calls it: a window of noise, and a hash of all it gives."""
    assert integer.front
    window, tables = _noise_counts(integer.model, integer.front.scale, stores)
    q, digest = integer.quantize_i16(window), 0
    for value in (*q[0].tolist(), *integer.predict_int(q)[0].tolist()):
        digest = (digest * MULTIPLIER + value) % 2**32
    test = _test_of_counts(integer.model, tables)
    return replace(test, macros=[Macro("TEST_HASH", digest, "of the self-test's features and outputs", "uint32_t")])


def counts_selftest(
    model: Model, scale: CountScale, outputs: Callable[[Floats], Floats], tolerance: float, stores: bool
) -> Code:
    """Return the same two functions for a float network on integer features, whose outputs may miss by `tolerance`."""
    window, tables = _noise_counts(model, scale, stores)
    expected = outputs(scale.values(window))
    tables += [
        Parameter("elm_test_outputs_i16", expected[0], "What that window must give, and by how much it may miss."),
        Parameter("elm_test_tolerance_i16", _limits(model, expected, tolerance), ""),
    ]
    return _test_of_counts(model, tables)


def _test_of_counts(model: Model, tables: list[Parameter]) -> Code:
    stored = next((table for table in tables if table.name == "elm_test_window_i16"), None)
    values = row_values(model.stages[0], in_counts=True)
    return code("selftest", tables, stored=stored, multiplier=MULTIPLIER, increment=INCREMENT, **values)


def _noise_counts(model: Model, scale: CountScale, stores: bool) -> tuple[Ints, list[Parameter]]:
    """Return the self-test's window of counts, and the tables that the C makes it from or reads it in."""
    inputs, rows = model.inputs, scale.apply(generated_examples(model).x[:64])
    samples, context = inputs.samples_of(rows).reshape(-1, len(inputs.columns)), _middle_context(inputs, rows)
    # About the size of real windows, so that no feature saturates and hides an error.
    reach = np.clip(2 * samples.std(axis=0), 4, MOST_COUNT // 2).astype(np.int64)
    middle = np.clip(samples.mean(axis=0), reach - MOST_COUNT, MOST_COUNT - reach).astype(np.int64)
    window = (middle + (reach * noise(inputs.window_size).reshape(-1, len(middle)) >> 7)).reshape(1, -1)
    tables = [
        parameter("test_middle", middle, "The self-test's window is noise that reaches this far about each middle."),
        parameter("test_reach", reach, ""),
    ]
    if stores and not row_values(model.stages[0], in_counts=True)["reduced"]:
        tables.append(Parameter("elm_test_window_i16", window[0], "That window.", "int16_t"))
    if inputs.context:
        tables.append(Parameter("elm_test_context_i16", context, "Its context.", "int16_t"))
    return np.c_[window, context[None]], tables
