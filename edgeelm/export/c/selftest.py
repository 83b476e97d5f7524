"""The self-tests of a header: a few rows with the outputs that they gave at export."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.export.c.code import Build, Code
from edgeelm.export.c.constants import Macro, Parameter
from edgeelm.model import Encode, Floats, Inputs, Ints, Model
from edgeelm.model.generated import generated_examples
from edgeelm.model.inputs import MOST_COUNT

N_ROWS = 3
MAX_REAL_WINDOW = 128  # longer windows are made from noise, in the same way here and in C
MAX_FLASH_WINDOW = 1 << 14  # values that `elm_selftest` may keep in flash, to spare the stack
INT_TOLERANCE, FLOAT_TOLERANCE = 1e-2, 1e-3  # of an output's spread: how far a test that reads floats lets it be off
MULTIPLIER, INCREMENT = 1664525, 1013904223  # a full-period generator modulo 2³²


def float_selftest(build: Build) -> Code:
    """Return `elm_selftest_in`, and the `elm_selftest` that calls it unless the header takes counts."""
    model, inputs = build.model, build.model.inputs
    synthetic = inputs.window > 1 and inputs.window_size > MAX_REAL_WINDOW
    rows, recipe = _noise_window(model) if synthetic else (_typical_rows(model), [])
    expected = build.form.outputs(rows)
    constants = [
        Parameter("elm_test_outputs", expected, "What the self-test's rows must give, and by how much they may miss."),
        Parameter("elm_test_tolerance", _limits(build, expected)),
        *recipe,
    ]
    if inputs.context:
        constants.append(Parameter("elm_test_context", inputs.context_of(rows), "The context of each of them."))
    stored = Parameter("elm_test_rows", rows[:, : inputs.window_size], "The self-test's rows.")
    if not synthetic or (_may_store_window(build) and not build.counts):
        constants.append(stored)
    return Code("selftest.j2", constants).given(
        rows=stored, noise=synthetic, multiplier=MULTIPLIER, increment=INCREMENT
    )


def counts_selftest(build: Build) -> Code | None:
    """Return `elm_selftest_i16` and the `elm_selftest` that calls it, for a header that takes counts.

    An integer network must give exactly the same hash of its features and outputs. A float one may miss by a little.
    """
    if build.counts is None:
        return None
    inputs, scale = build.model.inputs, build.counts.scale
    rows = scale.apply(generated_examples(build.model).x[:64])
    samples, context = inputs.samples_of(rows).reshape(-1, len(inputs.columns)), _middle_context(inputs, rows)
    # About the size of real windows, so that no feature saturates and hides an error.
    reach = np.clip(2 * samples.std(axis=0), 4, MOST_COUNT // 2).astype(np.int64)
    middle = np.clip(samples.mean(axis=0), reach - MOST_COUNT, MOST_COUNT - reach).astype(np.int64)
    window = (middle + (reach * _noise(inputs) >> 7)).ravel()
    meaning = "The self-test's window is noise that reaches this far about each middle."
    tables = [Parameter.whole("elm_test_middle_i16", middle, meaning), Parameter.whole("elm_test_reach_i16", reach)]
    stored = None
    if _may_store_window(build) and not build.reduced:
        stored = Parameter("elm_test_window_i16", window, "That window.", "int16_t")
        tables.append(stored)
    if inputs.context:
        tables.append(Parameter("elm_test_context_i16", context, "Its context.", "int16_t"))

    row, macros = np.r_[window, context][None], []
    if build.integer:
        q, digest = build.integer.quantize_i16(row), 0
        for value in (*q[0].tolist(), *build.integer.predict_int(q)[0].tolist()):
            digest = (digest * MULTIPLIER + value) % 2**32
        macros.append(Macro("TEST_HASH", digest, "of the self-test's features and outputs", "uint32_t"))
    else:
        expected = build.form.outputs(scale.values(row))
        tables += [
            Parameter("elm_test_outputs_i16", expected[0], "What that window must give, and by how much it may miss."),
            Parameter("elm_test_tolerance_i16", _limits(build, expected)),
        ]
    return Code("i16/selftest.j2", tables, macros=macros).given(
        stored=stored, multiplier=MULTIPLIER, increment=INCREMENT
    )


def _may_store_window(build: Build) -> bool:
    """Return whether a long window may lie in flash. It would be most of a weights file, so it never lies in one."""
    return not build.loadable and build.model.n_inputs <= MAX_FLASH_WINDOW


def _limits(build: Build, expected: Floats) -> Floats:
    """Return by how much each output may miss."""
    model, tolerance = build.model, INT_TOLERANCE if build.integer else FLOAT_TOLERANCE
    spread = np.vstack([model.example_outputs(generated_examples(model))[:64], expected]).std(axis=0)
    spread = np.maximum(spread, getattr(model.head, "sigma", spread.max()))
    return tolerance * spread + 1e-5 * np.abs(expected).max(axis=0)


def _typical_rows(model: Model) -> Floats:
    """Return generated rows near the middle, where rounding is not amplified. C has no portable NaN, so no gaps."""
    rows = generated_examples(model).x
    if isinstance(model.stages[0], Encode):
        rows = np.where(np.isnan(rows), model.stages[0].fill, rows)
    rows = rows.astype(np.float32).astype(np.float64)
    order = np.argsort(np.abs(model.features(rows)).max(axis=1), kind="stable")
    return rows[order[np.linspace(0, len(rows) // 2, N_ROWS).astype(int)]]


def _noise(inputs: Inputs) -> Ints:
    """Return the draws from -128 to 127 that the C makes for a window, as [samples, channels]."""
    state, draws = 1, []
    for _ in range(inputs.window_size):
        state = (state * MULTIPLIER + INCREMENT) % 2**32
        draws.append((state >> 24) - 128)
    return np.reshape(draws, (-1, len(inputs.columns)))


def _noise_window(model: Model) -> tuple[Floats, list[Parameter]]:
    """Return one row of noise in floats, and the parameters that the C makes it from."""
    inputs, rows = model.inputs, np.nan_to_num(generated_examples(model).x)
    samples = inputs.samples_of(rows).reshape(-1, len(inputs.columns))
    level = samples.mean(axis=0).astype(np.float32)
    # A power of two, so that the product is exact and a fused multiply-add gives the same window.
    step = np.ldexp(1.0, np.frexp(samples.std(axis=0) / 128)[1]).astype(np.float32)
    window = level + step * _noise(inputs).astype(np.float32)
    recipe = [
        Parameter("elm_test_level", level, "The self-test's window is noise about each level, in these steps."),
        Parameter("elm_test_step", step),
    ]
    return np.r_[window.ravel(), _middle_context(inputs, rows).astype(np.float32)][None].astype(np.float64), recipe


def _middle_context(inputs: Inputs, rows: NDArray[Any]) -> NDArray[Any]:
    return np.sort(inputs.context_of(rows), axis=0)[len(rows) // 2]
