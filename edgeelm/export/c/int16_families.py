"""Each feature family in integer C, from export/templates/i16."""

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from edgeelm.export.c.code import Code, Constant, render
from edgeelm.ir import Ints
from edgeelm.ir import integer_families as forms
from edgeelm.ir import integer_spectra as spectra
from edgeelm.ir.feature_families import CONV_DEPTH, SLICE_DEPTH
from edgeelm.ir.features import FAINT
from edgeelm.ir.fixed_point import log_of, sines
from edgeelm.ir.integer_front import IntegerWindow
from edgeelm.ir.spectral_families import BAND_DEPTH, FRAME_DEPTH, LEAST_MODULATION, LEAST_POWER


def table(name: str, values: Ints, meaning: str) -> Constant:
    """`elm_<name>_i16`, in the smallest type that holds it."""
    low, high = values.min(), values.max()
    c_type = "uint8_t" if low >= 0 and high < 2**8 else "int16_t" if low >= -(2**15) and high < 2**15 else "int32_t"
    return Constant(f"elm_{name}_i16", values, meaning, c_type)


def code(template: str, constants: Sequence[Constant] = (), borrowed: Sequence[Constant] = (), **values: Any) -> Code:
    """`borrowed` constants are read here and declared further up."""
    read = {each.name.removeprefix("elm_").removesuffix("_i16"): each.read for each in (*constants, *borrowed)}
    literals = {"long": lambda value: f"INT32_C({value})", "log": lambda value: f"INT32_C({log_of(value)})"}
    return Code(render(f"i16/{template}.j2", constants=constants, read=read, **literals, **values), constants)


def silence_table(window: IntegerWindow) -> Constant:
    meaning = "For each channel, the logarithm of the counts that are added to its size, so that silence has one too."
    return table("log_silence", window.log_silence, meaning)


def spectrum_code(form: spectra.IntegerSpectral[Any], segmented: bool) -> Code:
    """What the families that come from an FFT share."""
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


def _of(form: forms.IntegerFamily[Any], window: IntegerWindow, *tables: Constant, **values: Any) -> Code:
    return code(form.family.option, tables, form=form, family=form.family, stage=window.stage, **values)


@singledispatch
def family_code(form: forms.IntegerFamily[Any], window: IntegerWindow) -> Code:
    """C that defines `void elm_<option>_i16(const elm_signal_i16 *s, elm_sink *out)`, which emits every feature in
    order. A joint family takes the window for `s`."""
    raise NotImplementedError


@family_code.register
def _stats(form: forms.IntegerStats, window: IntegerWindow) -> Code:
    return _of(form, window)


@family_code.register
def _ranges(form: forms.IntegerRanges, window: IntegerWindow) -> Code:
    return _of(form, window, faint=FAINT)


@family_code.register
def _slices(form: forms.IntegerSlices, window: IntegerWindow) -> Code:
    sizes = table("part_sizes", np.diff(form.family.edges), "The samples in each part of the window.")
    return _of(form, window, sizes, depth=SLICE_DEPTH)


@family_code.register
def _conv(form: forms.IntegerConv, window: IntegerWindow) -> Code:
    _, per_set, taps = form.kernels.shape
    kernels = table("conv_kernels", form.kernels.reshape(-1, taps), f"Random kernels, {per_set} for each dilation.")
    dilations = table("conv_dilations", form.family.dilations, "The samples from one tap to the next.")
    return _of(form, window, kernels, dilations, depth=CONV_DEPTH)


@family_code.register
def _correlations(form: forms.IntegerCorrelations, window: IntegerWindow) -> Code:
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
