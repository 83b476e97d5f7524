"""The path from a window of counts to the answer, with no floating point: each feature family in integer C."""

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from edgeelm.export.c.code import Code, readers, render
from edgeelm.export.c.constants import Constant, Macro, Parameter
from edgeelm.export.c.context import row_values, trend_tables
from edgeelm.export.c.front import StagePlace, stage_code
from edgeelm.export.c.orders import integer_tables, template_values
from edgeelm.features import Bands, Correlations, Counts, Spectrogram, WindowFeatures, spectra
from edgeelm.features.base import FAINT, LONG_WINDOW, SILENCE
from edgeelm.features.context import IntegerContext
from edgeelm.features.conv import CONV_DEPTH, IntegerConv
from edgeelm.features.correlations import IntegerCorrelations
from edgeelm.features.counts import EXTREME_BITS, threshold_shifts
from edgeelm.features.fixed_point import OCTAVE, log_of, sines
from edgeelm.features.integer import (
    COUNT_BITS,
    KNEE_BITS,
    MOST_DOWN,
    CountFeatures,
    IntegerFamily,
    IntegerFront,
    IntegerWindow,
)
from edgeelm.features.orders import MANTISSA_BITS, IntegerOrders, orders_in
from edgeelm.features.ranges import IntegerRanges
from edgeelm.features.slices import SLICE_DEPTH, IntegerSlices
from edgeelm.features.spectra import BAND_DEPTH, FRAME_DEPTH, LEAST_MODULATION, LEAST_POWER, IntegerSpectral
from edgeelm.features.stats import IntegerStats
from edgeelm.features.trend import SLOPE_BITS
from edgeelm.model import Ints, Model, Standardize
from edgeelm.model.inputs import LEAST_COUNT, MOST_COUNT, CountScale

INT16 = (LEAST_COUNT, MOST_COUNT)
LOG_SILENCES = (-60 * OCTAVE, 15 * OCTAVE)  # as `IntegerWindow` clips them; beyond, a window's shape would overflow

# ---- The `counts` family in C. Its arithmetic is in integers either way, so one template serves floats and counts.


def counts_code(family: Counts, window: int, by_runs: bool = False, scaling: Sequence[Constant] = ()) -> Code:
    """Return `elm_counts_i16`, or `elm_counts` for floats if `scaling` holds the tables that turn them into counts.

    `by_runs` says that `elm_emit`'s tables have one row for all the shares of a run.
    """
    suffix = "" if scaling else "_i16"
    widest = max(len(run.channels) for run in family.runs)
    shifts = _exact_shifts(family.limits)
    tables = [*scaling, *_run_tables(family, widest, suffix), *_kernel_tables(family, shifts, suffix)]
    text = render(
        "counts.j2",
        read={table.name.removeprefix("elm_count_").removesuffix(suffix): table.read for table in tables},
        family=family,
        suffix=suffix,
        by_runs=by_runs,
        widest=widest,
        shifted=bool(shifts.any()),
        share_gain=2**COUNT_BITS,
        extreme_gain=2**EXTREME_BITS,
    )
    if scaling:
        scratch_bytes = family.scratch_bytes + 2 * widest * window
        return Code(text, tables, ["count_code.h", "nearest_count.h"], scratch_bytes=scratch_bytes)
    return Code(text, tables, ["count_code.h"])


def _exact_shifts(limits: Ints) -> Ints:
    """Return the shift of each kernel's thresholds. Those that would lose a bit by it are not shifted."""
    shifts = threshold_shifts(limits)
    return np.where((limits % 2 ** shifts[:, None]).any(axis=1), 0, shifts)


def _run_tables(family: Counts, widest: int, suffix: str) -> list[Constant]:
    runs = family.runs
    channels = np.array([np.pad(run.channels, (0, widest - len(run.channels)), mode="edge") for run in runs])
    columns = [
        ("sizes", np.bincount(family.run_of), "The kernels of each run. Those of one run read the same samples."),
        ("dilations", np.array([run.dilation for run in runs]), "The samples from one of their nine taps to the next."),
    ]
    if family.padded.any():
        meaning = "1 if they are centred on each sample, and the window's first and last samples repeat beyond it."
        columns.append(("padded", np.array([int(run.padded) for run in runs]), meaning))
    if widest > 1:
        columns.append(("n_channels", np.array([len(run.channels) for run in runs]), "How many channels they sum."))
    if len(family.scale.zero) > 1:
        columns.append(("channels", channels, "The channels that they read."))
    return [Constant.whole(f"elm_count_{name}{suffix}", values, meaning) for name, values, meaning in columns]


def _kernel_tables(family: Counts, shifts: Ints, suffix: str) -> list[Constant]:
    fields = np.column_stack([family.raised - np.arange(3), family.n_thresholds, family.extremes, shifts // 2])
    codes = fields @ 2 ** np.array([0, 3, 6, 9, 12, 13, 14])
    meaning = (
        "Each kernel, from the lowest bit. Three bits each: the taps that weigh 2, less 0, 1 and 2, and its number of\n"
        "thresholds. One bit each: whether its largest and its smallest response are features. Two bits: how often\n"
        "its thresholds are to be multiplied by 4."
    )
    tables = [Constant(f"elm_count_kernels{suffix}", codes.astype(np.uint16).view(np.int16), meaning, "int16_t")]
    if family.thresholds.size:
        thresholds = family.thresholds >> np.repeat(shifts, family.n_thresholds)
        c_type = "int16_t" if thresholds.min() >= -(2**15) and thresholds.max() < 2**15 else "int32_t"
        tables.append(Constant(f"elm_count_thresholds{suffix}", thresholds, "In counts, kernel after kernel.", c_type))
    return tables


# ---- Each feature family in integer C, from export/templates/i16.


def table(name: str, values: Ints, meaning: str) -> Constant:
    """Return the constant `elm_<name>_i16`, in the smallest type that holds it."""
    return Constant.whole(f"elm_{name}_i16", values, meaning)


def parameter(name: str, values: Ints, meaning: str) -> Parameter:
    """Return the parameter `elm_<name>_i16`, in the smallest type that holds it."""
    return Parameter.whole(f"elm_{name}_i16", values, meaning)


def code(template: str, constants: Sequence[Constant] = (), borrowed: Sequence[Constant] = (), **values: Any) -> Code:
    """Render a family's template. `borrowed` constants are read here and belong to another piece."""
    read = readers([*constants, *borrowed], "_i16")
    literals = {"long": lambda value: f"INT32_C({value})", "log": lambda value: f"INT32_C({log_of(value)})"}
    return Code(render(f"i16/{template}.j2", read=read, **literals, **values), constants)


def silence_table(window: IntegerWindow) -> Constant:
    meaning = "For each channel, the logarithm of the counts that are added to its size, so that silence has one too."
    return parameter("log_silence", window.log_silence, meaning).within(*LOG_SILENCES)


def spectrum_code(form: spectra.IntegerSpectral[Any], segmented: bool) -> Code:
    """Return the C that is shared by the families that come from an FFT."""
    family = form.family
    angles = np.outer(np.arange(family.n_fft // 8), [2, 4, 6])
    twiddles = sines(family.n_fft)[angles] << 16 | np.roll(sines(family.n_fft), -family.n_fft // 4)[angles] & 0xFFFF
    meaning = "The first three powers of each factor of the FFT: a sine in the upper half, a cosine in the lower."
    taper = table("taper", form.taper[: -(-family.span // 2)], "The first half of a Hann window.")
    constants = [
        Constant("elm_twiddles_i16", twiddles, meaning, "int32_t"),
        table("sines", sines(family.n_fft)[: family.n_fft // 4 + 1], "16384 sin(pi i / ELM_POINTS)."),
        replace(taper, c_type="int16_t", alignment="4"),
        table("centres", family.centres[1:], "The FFT bin at which each band peaks, but for the first, at 0."),
        table("reciprocals", form.reciprocals, f"2^{spectra.SHARE_BITS} over the bins from each centre to the next."),
        *[_starts(form)] * segmented,
    ]
    return code("spectrum", constants, family=family, share_bits=spectra.SHARE_BITS, depth=BAND_DEPTH)


def _starts(form: spectra.IntegerSpectral[Any]) -> Constant:
    return table("starts", form.family.starts, "The first sample of each segment.")


def _of(form: IntegerFamily[Any], window: IntegerWindow, *tables: Constant, **values: Any) -> Code:
    return code(form.family.option, tables, form=form, family=form.family, stage=window.stage, **values)


@singledispatch
def family_code(form: IntegerFamily[Any], window: IntegerWindow) -> Code:
    """Return C that defines `void elm_<option>_i16(const elm_signal_i16 *s, elm_sink *out)`, which emits every feature
    in order.

    A joint family takes the window for `s`.
    """
    raise NotImplementedError(f"{type(form).__name__} has no integer C. Register it with {__name__}.family_code.")


@family_code.register
def _stats(form: IntegerStats, window: IntegerWindow) -> Code:
    return _of(form, window)


@family_code.register
def _ranges(form: IntegerRanges, window: IntegerWindow) -> Code:
    return _of(form, window, faint=FAINT)


@family_code.register
def _slices(form: IntegerSlices, window: IntegerWindow) -> Code:
    sizes = table("part_sizes", np.diff(form.family.edges), "The samples in each part of the window.")
    return _of(form, window, sizes, depth=SLICE_DEPTH)


@family_code.register
def _conv(form: IntegerConv, window: IntegerWindow) -> Code:
    _, per_set, taps = form.kernels.shape
    meaning = f"Random kernels, {per_set} a dilation."
    kernels = Parameter("elm_conv_kernels_i16", form.kernels.reshape(-1, taps), meaning, "int16_t")
    dilations = table("conv_dilations", form.family.dilations, "The samples from one tap to the next.")
    return _of(form, window, kernels, dilations, depth=CONV_DEPTH)


@family_code.register
def _correlations(form: IntegerCorrelations, window: IntegerWindow) -> Code:
    paired, pairs = np.unique(form.family.pairs, return_inverse=True)
    tables = (
        table("paired", paired, "The channels that are correlated with another."),
        table("pairs", pairs.reshape(-1, 2), "Pairs of positions in that list."),
    )
    return _of(form, window, *tables, paired=paired, borrowed=[silence_table(window)])


@family_code.register
def _bands(form: spectra.IntegerBands, window: IntegerWindow) -> Code:
    return _of(form, window, least=LEAST_POWER)


@family_code.register
def _spectrogram(form: spectra.IntegerSpectrogram, window: IntegerWindow) -> Code:
    return _of(form, window, borrowed=[_starts(form)], depth=FRAME_DEPTH)


@family_code.register
def _envelope(form: spectra.IntegerEnvelope, window: IntegerWindow) -> Code:
    return _of(form, window, least=LEAST_MODULATION)


@family_code.register
def _orders(form: IntegerOrders, window: IntegerWindow) -> Code:
    values = row_values(window.stage, in_counts=True) | template_values(form.family, in_counts=True)
    return _of(form, window, *integer_tables(form), borrowed=[silence_table(window)], silence=SILENCE, **values)


@family_code.register
def _context(form: IntegerContext, window: IntegerWindow) -> Code:
    values = row_values(window.stage, in_counts=True)
    return Code(render("window_context.j2", family=form.family, gain=2**COUNT_BITS, **values))


# ---- `elm_quantize_i16` and `elm_predict_i16`: from a window of counts to the answer, with no floating point.


def int16_path(front: IntegerFront) -> Code:
    """Return the C from a window of counts to the answer, with no floating point."""
    stage, rows = front.window.stage, _scaling_rows(front)
    by_runs = len(rows) < stage.n_out
    path = _features(front.window, _scaling_tables(front, rows), by_runs)
    return replace(
        path, defines=[("SCRATCH_BYTES_I16", stage.scratch, "the arrays that elm_quantize_i16 puts on the stack")]
    )


@stage_code.register
def _count_features(stage: CountFeatures, place: StagePlace) -> Code:
    """Return the stage from counts to floats that are the integer features as they stand. See `with_units_folded`."""
    features = _features(stage.integer, [], by_runs=False, function=place.function)
    return replace(features, kernels=["int_multiply.h", *features.kernels], scratch_bytes=stage.scratch)


def with_units_folded(model: Model) -> Model:
    """Return a model from `on_counts` as the C computes it: its scaling also gives each integer feature its unit."""
    stage, scaling, *rest = model.stages
    assert isinstance(stage, CountFeatures) and isinstance(scaling, Standardize)
    step, offset = stage.integer.meaning
    return replace(model, stages=(stage, Standardize((scaling.mean - offset) / step, scaling.scale * step), *rest))


def _features(window: IntegerWindow, scaling: list[Constant], by_runs: bool, function: str = "") -> Code:
    """Return the C of all the features. They are scaled to int16, unless a `function` is to write them as floats."""
    stage, tables = window.stage, list(scaling)
    if not (kept := _kept(stage)).all():
        bits = np.packbits(kept, bitorder="little").astype(np.int64)
        tables.append(table("kept", bits, "One bit for each feature that is computed: whether the model uses it."))
    if stage.trend and window.scale.context:
        tables += trend_tables(*stage.trend.in_counts(window.scale.context, window.meaning[0]), "_i16")
    numbers = {"most_down": MOST_DOWN, "knee_bits": KNEE_BITS, "slope_bits": SLOPE_BITS}
    codes = [code("emit", tables, (), by_runs=by_runs, trend=stage.trend, **numbers), *_shared(window)]
    for family, form in window.forms.items():
        codes.append(
            counts_code(family, stage.window, by_runs) if isinstance(family, Counts) else family_code(form, window)
        )
    masks = _families_of_channels(stage)
    values = row_values(stage, in_counts=True)
    whole = code(
        "path",
        masks,
        tables,
        stage=stage,
        codes=codes,
        drops=not kept.all(),
        by_runs=by_runs,
        function=function,
        **values,
    )
    return Code(
        whole.text,
        [constant for piece in (*codes, whole) for constant in piece.constants],
        [kernel for piece in codes for kernel in piece.kernels],
        [f"The window's features are {', '.join(family.option for family in stage.families)}."],
    )


def conversion(window: IntegerWindow) -> Code:
    """Return `elm_to_counts`, through which the functions of floats reach the features from counts.

    Before it stands the reduction of counts to what the orders read.
    """
    scale, stage, orders = window.scale, window.stage, orders_in(window.stage)
    constants, macros = count_conversion(scale), _scale_macros("COUNTS", "counts", scale)
    if scale.context:
        constants += [
            Parameter("elm_context_gain", scale.context.per_unit, "The same for the context.", foldable=True),
            Parameter("elm_context_zero", scale.context.zero, "", foldable=True),
        ]
        macros += _scale_macros("CONTEXT", "the context's counts", scale.context)
    values = row_values(stage, in_counts=True) | {"form": orders and window.forms[orders]}
    return Code(
        render("i16/conversion.j2", read=readers(constants), mantissa_bits=MANTISSA_BITS, **values),
        constants,
        ["difference.h", "nearest_count.h"],
        macros=macros,
        scratch_bytes=stage.count_bytes + stage.scratch,
    )


def _scale_macros(name: str, counts: str, scale: CountScale) -> list[Macro]:
    return [
        Macro(f"{name}_PER_UNIT", scale.per_unit, f"{counts} = (value - zero) * this", public=True, in_shape=True),
        Macro(f"{name}_ZERO", scale.zero, "the value that 0 counts stand for", public=True, in_shape=True),
    ]


def count_conversion(scale: CountScale) -> list[Parameter]:
    """Return the parameters that turn a sample in the units of the training data into counts."""
    return [
        Parameter("elm_count_gain", scale.per_unit, "Counts are (x - zero) * gain, rounded.", foldable=True),
        Parameter("elm_count_zero", scale.zero, "", foldable=True),
    ]


def _shared(window: IntegerWindow) -> list[Code]:
    stage, codes = window.stage, []
    if stage.uses or any(isinstance(family, Correlations) for family in stage.families):
        tables = [silence_table(window)]
        if stage.uses:
            tables.append(parameter("levels", window.level, "Each channel's typical mean in training.").within(*INT16))
        codes.append(code("signal", tables, stage=stage, silence=SILENCE, unrolled=stage.window >= LONG_WINDOW))
    elif (orders := orders_in(stage)) and orders.levels:
        codes.append(Code("", [silence_table(window)]))
    if spectral := [form for form in window.forms.values() if isinstance(form, IntegerSpectral)]:
        codes.append(spectrum_code(spectral[0], any(isinstance(f, Bands | Spectrogram) for f in stage.families)))
    return codes


def _scaling_rows(front: IntegerFront) -> Ints:
    """Return the features whose scaling the tables hold, in the tables' order.

    That is all of them, unless the shares of each run of counting kernels are scaled alike. Then a run has one row for
    its shares, followed by one for each of its extremes.
    """
    stage = front.window.stage
    every, family = np.arange(stage.n_out), next((each for each in stage.families if isinstance(each, Counts)), None)
    if family is None:
        return every
    scalings = np.column_stack([front.factors, front.centres, front.log_knees])
    counting = np.flatnonzero(stage.family_of == stage.families.index(family))
    rows, run_of = [every[: counting[0]]], family.run_of[family.kernel_of]
    for run in range(len(family.runs)):
        shares, extremes = (counting[(run_of == run) & kind] for kind in (family.is_share, ~family.is_share))
        if np.any(scalings[shares] != scalings[shares[:1]]):
            return every
        rows += [shares[:1] if len(shares) else extremes[:1], extremes]
    return min(every, np.concatenate([*rows, every[counting[-1] + 1 :]]), key=len)


def _scaling_tables(front: IntegerFront, rows: Ints) -> list[Constant]:
    meaning = (
        f"q = feature * factor - offset. A factor's low five bits are {MOST_DOWN} plus a shift to the left, and the "
        "rest is a\nmultiplier in 4096ths."
    )
    tables: list[Constant] = [
        Parameter("elm_factors_i16", front.factors[rows], meaning, "int16_t"),
        Parameter.in_steps("elm_offsets_i16", front.centres[rows], ""),
    ]
    if front.log_knees.any():
        meaning = f"Draws heavy tails in: q * knee / (knee + |q|). {2**KNEE_BITS} log2(knee), or 0 for none."
        tables.append(parameter("log_knees", front.log_knees[rows], meaning).within(*INT16))
    return tables


def _kept(stage: WindowFeatures) -> np.ndarray:
    """Return whether each feature that is computed is an output."""
    own = [np.isin(np.arange(len(use.family.resolution)), use.features) for use in stage.uses]
    return np.concatenate([*own, np.ones(stage.n_out - len(stage.picks), dtype=bool)])


def _families_of_channels(stage: WindowFeatures) -> list[Constant]:
    if len(stage.uses) == stage.n_channels * len(stage.channel_families):
        return []
    masks = np.zeros(stage.n_channels, dtype=np.int64)
    for use in stage.uses:
        masks[use.channel] |= 1 << stage.channel_families.index(use.family)
    options = ", ".join(family.option for family in stage.channel_families)
    return [table("families", masks, f"One bit for each family that is computed for a channel: {options}.")]
