"""Window features from counts, with no floating point, from the templates in `i16/`."""

from dataclasses import replace
from typing import Any

import numpy as np

from edgeelm import features
from edgeelm.export.c.code import Code
from edgeelm.export.c.constants import Constant, Macro, Parameter
from edgeelm.export.c.families import count_conversion, counts_code, orders_code, trend_tables
from edgeelm.features import WindowFeatures, spectra
from edgeelm.features.base import FAINT, LONG_WINDOW, SILENCE
from edgeelm.features.context import IntegerContext
from edgeelm.features.conv import CONV_DEPTH, IntegerConv
from edgeelm.features.correlations import IntegerCorrelations
from edgeelm.features.fixed_point import OCTAVE, sines
from edgeelm.features.integer import COUNT_BITS, KNEE_BITS, MOST_DOWN, CountFeatures, IntegerFamily, IntegerFront
from edgeelm.features.orders import MANTISSA_BITS, IntegerOrders, orders_in
from edgeelm.features.slices import SLICE_DEPTH, IntegerSlices
from edgeelm.features.trend import SLOPE_BITS
from edgeelm.model import Ints
from edgeelm.model.inputs import LEAST_COUNT, MOST_COUNT, CountScale

INT16 = (LEAST_COUNT, MOST_COUNT)
LOG_SILENCES = (-60 * OCTAVE, 15 * OCTAVE)  # as `CountFeatures` clips them; beyond, a window's shape would overflow


def int16_path(front: IntegerFront) -> Code:
    """Return `elm_quantize_i16` and `elm_predict_i16`, which lead from counts to an integer network's answer."""
    stage, rows = front.stage, _scaling_rows(front)
    meaning = (
        f"q = feature * factor - offset. A factor's low five bits are {MOST_DOWN} plus a shift to the left, and the "
        "rest is a\nmultiplier in 4096ths."
    )
    scaling: list[Constant] = [
        Parameter("elm_factors_i16", front.factors[rows], meaning, "int16_t"),
        Parameter.in_steps("elm_offsets_i16", front.centres[rows]),
    ]
    if front.log_knees.any():
        meaning = f"Draws heavy tails in: q * knee / (knee + |q|). {2**KNEE_BITS} log2(knee), or 0 for none."
        scaling.append(Parameter.whole("elm_log_knees_i16", front.log_knees[rows], meaning, bounds=INT16))
    path = _features(stage, scaling).given(function="", by_runs=len(rows) < stage.n_out)
    scratch = ("SCRATCH_BYTES_I16", stage.scratch, "the arrays that elm_quantize_i16 puts on the stack")
    return replace(path, defines=[scratch])


def unscaled_features(stage: CountFeatures) -> Code:
    """Return the front stage of a float network, whose outputs are the integer features as they stand."""
    code = _features(stage, []).given(by_runs=False)
    return replace(code, kernels=["int_multiply.h", *code.kernels], scratch_bytes=stage.scratch)


def conversion(stage: CountFeatures) -> Code:
    """Return `elm_to_counts`, through which the functions of floats reach the features from counts.

    Before it stands the reduction of counts to what the orders read.
    """
    scale, orders = stage.scale, orders_in(stage)
    constants, macros = count_conversion(scale), _scale_macros("COUNTS", "counts", scale)
    if scale.context:
        constants += [
            Parameter("elm_context_gain", scale.context.per_unit, "The same for the context.", folds=True),
            Parameter("elm_context_zero", scale.context.zero, folds=True),
        ]
        macros += _scale_macros("CONTEXT", "the context's counts", scale.context)
    values = {"mantissa_bits": MANTISSA_BITS, "form": orders and stage.forms[orders]}
    kernels, scratch_bytes = ["difference.h", "nearest_count.h"], stage.count_bytes + stage.scratch
    return Code("i16/conversion.j2", constants, values, kernels, macros=macros, scratch_bytes=scratch_bytes)


def _scale_macros(name: str, counts: str, scale: CountScale) -> list[Macro]:
    return [
        Macro(f"{name}_PER_UNIT", scale.per_unit, f"{counts} = (value - zero) * this", public=True, in_shape=True),
        Macro(f"{name}_ZERO", scale.zero, "the value that 0 counts stand for", public=True, in_shape=True),
    ]


def _features(stage: CountFeatures, scaling: list[Constant]) -> Code:
    """Return the C of all the features. With tables for their `scaling` they become int16, and otherwise floats."""
    tables = list(scaling)
    used = [np.isin(np.arange(len(use.family.resolution)), use.features) for use in stage.uses]
    kept = np.concatenate([*used, np.ones(stage.n_out - len(stage.picks), dtype=bool)])
    if not kept.all():
        bits = np.packbits(kept, bitorder="little").astype(np.int64)
        tables.append(_table("kept", bits, "One bit for each feature that is computed: whether the model uses it."))
    if stage.trend and stage.scale.context:
        tables += trend_tables(*stage.trend.in_counts(stage.scale.context, stage.meaning[0]), "_i16")
    emit = Code("i16/emit.j2", tables).given(most_down=MOST_DOWN, knee_bits=KNEE_BITS, slope_bits=SLOPE_BITS)
    families = [_family(form, stage).given(family=family, form=form) for family, form in stage.forms.items()]
    note = f"The window's features are {', '.join(family.kind for family in stage.families)}."
    path = Code("i16/path.j2", _families_of_channels(stage), notes=[note]).around([emit, *_shared(stage), *families])
    return path.given(stage=stage, trend=stage.trend, silence=SILENCE, faint=FAINT)


def _table(name: str, values: Ints, meaning: str) -> Constant:
    """Return the constant `elm_<name>_i16`, in the smallest type that holds it."""
    return Constant.whole(f"elm_{name}_i16", values, meaning)


def _families_of_channels(stage: WindowFeatures) -> list[Constant]:
    if len(stage.uses) == stage.n_channels * len(stage.channel_families):
        return []
    masks = np.zeros(stage.n_channels, dtype=np.int64)
    for use in stage.uses:
        masks[use.channel] |= 1 << stage.channel_families.index(use.family)
    kinds = ", ".join(family.kind for family in stage.channel_families)
    return [_table("families", masks, f"One bit for each family that is computed for a channel: {kinds}.")]


def _shared(stage: CountFeatures) -> list[Code]:
    """Return the C that measures a channel and the C of the FFT, where a family needs them."""
    orders, codes = orders_in(stage), []
    correlates = any(isinstance(family, features.Correlations) for family in stage.families)
    if stage.uses or correlates or (orders and orders.levels):
        meaning = (
            "For each channel, the logarithm of the counts that are added to its size, so that silence has one too."
        )
        tables = [Parameter.whole("elm_log_silence_i16", stage.log_silence, meaning, bounds=LOG_SILENCES)]
        if stage.uses:
            meaning = "Each channel's typical mean in training."
            tables.append(Parameter.whole("elm_levels_i16", stage.level_in_counts, meaning, bounds=INT16))
        codes.append(Code("i16/signal.j2", tables, {"unrolled": stage.window >= LONG_WINDOW}))
    if spectral := [form for form in stage.forms.values() if isinstance(form, spectra.IntegerSpectral)]:
        segmented = any(isinstance(family, features.Bands | features.Spectrogram) for family in stage.families)
        codes.append(_spectrum(spectral[0], segmented))
    return codes


def _spectrum(form: spectra.IntegerSpectral[Any], segmented: bool) -> Code:
    family, n_fft, share_bits = form.family, form.family.n_fft, spectra.SHARE_BITS
    angles = np.outer(np.arange(n_fft // 8), [2, 4, 6])
    twiddles = sines(n_fft)[angles] << 16 | np.roll(sines(n_fft), -n_fft // 4)[angles] & 0xFFFF
    meaning = "The first three powers of each factor of the FFT: a sine in the upper half, a cosine in the lower."
    taper = form.taper[: -(-family.span // 2)]
    tables = [
        Constant("elm_twiddles_i16", twiddles, meaning, "int32_t"),
        _table("sines", sines(n_fft)[: n_fft // 4 + 1], "16384 sin(pi i / ELM_POINTS)."),
        Constant("elm_taper_i16", taper, "The first half of a Hann window.", "int16_t", alignment="4"),
        _table("centres", family.centres[1:], "The FFT bin at which each band peaks, but for the first, at 0."),
        _table("reciprocals", form.reciprocals, f"2^{share_bits} over the bins from each centre to the next."),
    ]
    if segmented:
        tables.append(_table("starts", family.starts, "The first sample of each segment."))
    return Code("i16/spectrum.j2", tables).given(family=family, share_bits=share_bits, depth=spectra.BAND_DEPTH)


def _family(form: IntegerFamily[Any], stage: WindowFeatures) -> Code:
    """Return C that defines `void elm_<kind>_i16(const elm_signal_i16 *s, elm_sink *out)`, which emits each feature.

    A joint family takes the window for `s`.
    """
    family, template = form.family, f"i16/{form.family.kind}.j2"
    match form:
        case IntegerSlices():
            sizes = _table("part_sizes", np.diff(family.edges), "The samples in each part of the window.")
            return Code(template, [sizes], {"depth": SLICE_DEPTH})
        case spectra.IntegerBands():
            return Code(template).given(least=spectra.LEAST_POWER)
        case spectra.IntegerSpectrogram():
            return Code(template).given(depth=spectra.FRAME_DEPTH)
        case spectra.IntegerEnvelope():
            return Code(template).given(least=spectra.LEAST_MODULATION)
        case IntegerConv():
            _, per_set, taps = form.kernels.shape
            meaning = f"Random kernels, {per_set} a dilation."
            kernels = Parameter("elm_conv_kernels_i16", form.kernels.reshape(-1, taps), meaning, "int16_t")
            dilations = _table("conv_dilations", family.dilations, "The samples from one tap to the next.")
            return Code(template, [kernels, dilations], {"depth": CONV_DEPTH})
        case IntegerCorrelations():
            paired, pairs = np.unique(family.pairs, return_inverse=True)
            channels = _table("paired", paired, "The channels that are correlated with another.")
            positions = _table("pairs", pairs.reshape(-1, 2), "Pairs of positions in that list.")
            return Code(template, [channels, positions], {"paired": paired})
        case IntegerOrders():
            return orders_code(family, form)
        case IntegerContext():
            return Code("window_context.j2").given(gain=2**COUNT_BITS)
    return counts_code(family, stage.window, "_i16") if isinstance(family, features.Counts) else Code(template)


def _scaling_rows(front: IntegerFront) -> Ints:
    """Return the features whose scaling the tables hold, in the tables' order.

    That is all of them, unless the shares of each run of counting kernels are scaled alike. Then a run has one row for
    its shares, followed by one for each of its extremes. The templates call that `by_runs`.
    """
    stage, every = front.stage, np.arange(front.stage.n_out)
    family = next((each for each in stage.families if isinstance(each, features.Counts)), None)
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
