"""Window features in C."""

from collections.abc import Sequence
from functools import singledispatch
from itertools import accumulate
from math import isqrt
from typing import Any

import numpy as np

from edgeelm.export.c.code import Code, readers, render
from edgeelm.export.c.constants import Constant, Parameter
from edgeelm.export.c.context import row_values, trend_tables
from edgeelm.export.c.front import StagePlace, stage_code
from edgeelm.export.c.int16 import count_conversion, counts_code
from edgeelm.export.c.orders import float_tables, template_values
from edgeelm.features import (
    Bands,
    Context,
    Conv,
    Correlations,
    Counts,
    Envelope,
    Orders,
    Ranges,
    Slices,
    Spectrogram,
    Stats,
    WindowFeatures,
)
from edgeelm.features.base import FAINT, SILENCE, ChannelFamily, Family
from edgeelm.features.conv import CONV_DEPTH
from edgeelm.features.slices import SLICE_DEPTH
from edgeelm.features.spectra import BAND_DEPTH, FRAME_DEPTH, LEAST_MODULATION, LEAST_POWER, LEAST_SPREAD, Spectral

SHORT_SUM = 256  # terms that float32 adds well enough in one go
N_PIVOTS = 64  # samples whose mean is near enough to that of the window to cancel an offset


@stage_code.register
def _window_features(stage: WindowFeatures, place: StagePlace) -> Code:
    spectral = [family for family in stage.families if isinstance(family, Spectral)]
    shared = [_signal(stage)] if _has(stage, ChannelFamily, Correlations, Orders) else []
    shared += [_spectrum(spectral[0], stage)] if spectral else []
    codes = [*shared, *(_family(family, stage) for family in stage.families)]
    meaning = "The features that are used, among all those of every channel; and last how many all those are."
    kept = [Constant.whole("elm_kept", np.r_[stage.picks, stage.n_channels * stage.offsets[-1]], meaning)]
    widest = int(np.diff(stage.offsets).max()) if stage.kept else 0
    starts = accumulate((len(family.resolution) for family in stage.joint_families), initial=len(stage.picks))
    whole = _code(
        "window_features.j2",
        [*(kept if stage.kept else []), *(trend_tables(stage.trend.knots, stage.trend.slopes) if stage.trend else [])],
        stage=stage,
        function=place.function,
        codes=codes,
        widest=widest,
        joint=zip(stage.joint_families, starts, strict=False),
        **row_values(stage, in_counts=False),
    )
    options = ", ".join(family.option for family in stage.families)
    return Code(
        whole.text,
        [constant for code in (*codes, whole) for constant in code.constants],
        ["difference.h", *(kernel for code in codes for kernel in code.kernels)],
        [f"The window's features are {options}.", "They are computed on ELM_SCRATCH_BYTES of stack."],
        scratch_bytes=4 * widest + max(code.scratch_bytes for code in codes),
    )


def _code(template: str, constants: Sequence[Constant] = (), /, **values: Any) -> Code:
    """Render a family's template. `borrowed` constants are read here and belong to another piece."""
    read = readers([*constants, *values.pop("borrowed", ())])
    needs = {name: values.pop(name) for name in ("kernels", "scratch_bytes") if name in values}
    return Code(render(template, read=read, **values), constants, **needs)


def _has(stage: WindowFeatures, *kinds: type[Family]) -> bool:
    return any(isinstance(family, kinds) for family in stage.families)


def _signal(stage: WindowFeatures) -> Code:
    constants = [
        Parameter("elm_level", stage.level, "Each channel's typical mean and RMS in training.", foldable=True),
        Parameter("elm_unit", stage.unit, "", foldable=True),
    ]
    return _code(
        "window_signal.j2",
        constants,
        stage=stage,
        block=max(SHORT_SUM, isqrt(stage.window)),
        n_pivots=min(stage.window, N_PIVOTS),
        silence=SILENCE,
        faint=FAINT * _has(stage, Ranges, Spectrogram, Envelope),
        steps=_has(stage, Ranges, Envelope),
        kernels=["logarithm.h"],
    )


def _spectrum(family: Spectral, stage: WindowFeatures) -> Code:
    segmented = _has(stage, Bands, Spectrogram)
    constants = [each for each in _spectrum_constants(family) if segmented or each.name != "elm_starts"]
    needs = {"segmented": segmented, "shares": _has(stage, Bands, Envelope)}
    return _code("window_spectrum.j2", constants, bands=family, depth=BAND_DEPTH, **needs)


def _spectrum_constants(family: Spectral) -> list[Constant]:
    sines = np.sin(2 * np.pi * np.arange(family.n_fft // 4 + 1) / family.n_fft)
    return [
        Constant("elm_sines", sines, "sin(2 pi i / ELM_FFT_SIZE), for a quarter of a turn."),
        Constant("elm_taper", family.taper[: -(-family.span // 2)], "The first half of a Hann window, scaled."),
        Constant.whole("elm_starts", family.starts, "The first sample of each segment."),
        Constant.whole("elm_centres", family.centres, "The FFT bin at which each band peaks."),
    ]


def _spectral(family: Spectral, scratch_floats: int = 0, **values: Any) -> Code:
    shared = {"borrowed": _spectrum_constants(family), "scratch_bytes": 4 * (family.n_fft + scratch_floats)}
    return _code(f"window_{family.option}.j2", family=family, **shared, **values)


@singledispatch
def _family(family: Family, stage: WindowFeatures) -> Code:
    """Return C that defines `void elm_<option>(const elm_signal *s, float out[])`.

    A joint family takes the window for `s`.
    """
    raise NotImplementedError(f"{type(family).__name__} has no float C. Register it with {__name__}._family.")


@_family.register
def _stats(family: Stats, stage: WindowFeatures) -> Code:
    return _code("window_stats.j2", kernels=["inverse_root.h"])


@_family.register
def _ranges(family: Ranges, stage: WindowFeatures) -> Code:
    return _code("window_ranges.j2")


@_family.register
def _slices(family: Slices, stage: WindowFeatures) -> Code:
    edges = Constant.whole("elm_edges", family.edges, "Where each part of the window starts, and the last ends.")
    rise = 12 / max(1, stage.window**2 - 1)
    return _code("window_slices.j2", [edges], family=family, depth=SLICE_DEPTH, rise=rise)


@_family.register
def _bands(family: Bands, stage: WindowFeatures) -> Code:
    return _spectral(family, least=LEAST_POWER)


@_family.register
def _spectrogram(family: Spectrogram, stage: WindowFeatures) -> Code:
    floors = {"depth": FRAME_DEPTH, "least": LEAST_SPREAD}
    return _spectral(family, 2 * family.n_bands, kernels=["inverse_root.h"], **floors)


@_family.register
def _envelope(family: Envelope, stage: WindowFeatures) -> Code:
    return _spectral(family, least=LEAST_MODULATION, undo=len(family.starts) ** 0.5)


@_family.register
def _correlations(family: Correlations, stage: WindowFeatures) -> Code:
    pairs = Constant.whole("elm_pairs", family.pairs, "The channels that are correlated.")
    return _code("window_correlations.j2", [pairs], family=family, kernels=["inverse_root.h"])


@_family.register
def _counts(family: Counts, stage: WindowFeatures) -> Code:
    return counts_code(family, stage.window, scaling=count_conversion(family.scale))


@_family.register
def _orders(family: Orders, stage: WindowFeatures) -> Code:
    values = template_values(family, in_counts=False)
    needs = {"kernels": ["inverse_root.h"], "scratch_bytes": 4 * (values["n_fft"] + len(family.orders))}
    return _code("window_orders.j2", float_tables(family), family=family, faint=FAINT, **values, **needs)


@_family.register
def _context(family: Context, stage: WindowFeatures) -> Code:
    return _code("window_context.j2", family=family, suffix="")


@_family.register
def _conv(family: Conv, stage: WindowFeatures) -> Code:
    _, per_set, taps = family.kernels.shape
    constants = [
        Parameter("elm_kernels", family.kernels.reshape(-1, taps), f"Random kernels, {per_set} for each dilation."),
        Constant.whole("elm_dilations", family.dilations, "The samples from one tap to the next."),
    ]
    needs = {"scratch_bytes": 4 * (taps + 3 * per_set)}
    return _code("window_conv.j2", constants, conv=family, per_set=per_set, taps=taps, depth=CONV_DEPTH, **needs)
