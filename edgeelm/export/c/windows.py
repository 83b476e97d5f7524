"""Window features from floats, with the templates `window_*.j2`."""

from itertools import accumulate
from math import isqrt

import numpy as np

from edgeelm import features
from edgeelm.export.c.code import Code
from edgeelm.export.c.constants import Constant, Parameter
from edgeelm.export.c.families import counts_code, orders_code, quarter_sines, trend_tables
from edgeelm.features import WindowFeatures, spectra
from edgeelm.features.base import FAINT, SILENCE, ChannelFamily, Family
from edgeelm.features.conv import CONV_DEPTH
from edgeelm.features.slices import SLICE_DEPTH

SHORT_SUM = 256  # terms that float32 adds well enough in one go
N_PIVOTS = 64  # samples whose mean is near enough to that of the window to cancel an offset


def float_features(stage: WindowFeatures) -> Code:
    """Return the stage's C: what its families share, each family, and the function that calls them."""
    parts = [*_shared(stage), *(_family(family, stage).given(family=family) for family in stage.families)]
    constants, widest = [], 0
    if stage.kept:
        meaning = "The features that are used, among all those of every channel; and last how many all those are."
        constants.append(Constant.whole("elm_kept", np.r_[stage.picks, stage.n_channels * stage.offsets[-1]], meaning))
        widest = int(np.diff(stage.offsets).max())
    if stage.trend:
        constants += trend_tables(stage.trend.knots, stage.trend.slopes)
    starts = accumulate((len(family.resolution) for family in stage.joint_families), initial=len(stage.picks))
    values = {"widest": widest, "joint_starts": list(starts), "faint": FAINT, "by_runs": False}
    kinds = ", ".join(family.kind for family in stage.families)
    notes = [f"The window's features are {kinds}.", "They are computed on ELM_SCRATCH_BYTES of stack."]
    scratch_bytes = 4 * widest + max(part.scratch_bytes for part in parts)
    whole = Code("window_features.j2", constants, values, ["difference.h"], notes, scratch_bytes=scratch_bytes)
    return whole.around(parts)


def _shared(stage: WindowFeatures) -> list[Code]:
    """Return the C that measures a channel and the C of the FFT, where a family needs them."""

    def has(*kinds: type[Family]) -> bool:
        return any(isinstance(family, kinds) for family in stage.families)

    codes = []
    if has(ChannelFamily, features.Correlations, features.Orders):
        level = Parameter("elm_level", stage.level, "Each channel's typical mean and RMS in training.", folds=True)
        values = {
            "block": max(SHORT_SUM, isqrt(stage.window)),
            "n_pivots": min(stage.window, N_PIVOTS),
            "silence": SILENCE,
            "magnitudes": has(features.Ranges, features.Spectrogram, features.Envelope),
            "steps": has(features.Ranges, features.Envelope),
        }
        unit = Parameter("elm_unit", stage.unit, folds=True)
        codes.append(Code("window_signal.j2", [level, unit], values, ["logarithm.h"]))
    if bands := next((family for family in stage.families if isinstance(family, spectra.Spectral)), None):
        tables = [
            Constant("elm_sines", quarter_sines(bands.n_fft), "sin(2 pi i / ELM_FFT_SIZE), for a quarter of a turn."),
            Constant("elm_taper", bands.taper[: -(-bands.span // 2)], "The first half of a Hann window, scaled."),
        ]
        if has(features.Bands, features.Spectrogram):
            tables.append(Constant.whole("elm_starts", bands.starts, "The first sample of each segment."))
        tables.append(Constant.whole("elm_centres", bands.centres, "The FFT bin at which each band peaks."))
        spectrum = Code("window_spectrum.j2", tables, {"shares": has(features.Bands, features.Envelope)})
        codes.append(spectrum.given(bands=bands, depth=spectra.BAND_DEPTH))
    return codes


def _family(family: Family, stage: WindowFeatures) -> Code:
    """Return C that defines `void elm_<kind>(const elm_signal *s, float out[])`.

    A joint family takes the window for `s`.
    """
    template = f"window_{family.kind}.j2"
    match family:
        case features.Stats():
            return Code(template, kernels=["inverse_root.h"])
        case features.Slices():
            edges = Constant.whole(
                "elm_edges", family.edges, "Where each part of the window starts, and the last ends."
            )
            return Code(template, [edges], {"depth": SLICE_DEPTH, "rise": 12 / max(1, stage.window**2 - 1)})
        case features.Bands():
            return Code(template, scratch_bytes=4 * family.n_fft).given(least=spectra.LEAST_POWER)
        case features.Spectrogram():
            code = Code(template, kernels=["inverse_root.h"], scratch_bytes=4 * (family.n_fft + 2 * family.n_bands))
            return code.given(depth=spectra.FRAME_DEPTH, least=spectra.LEAST_SPREAD)
        case features.Envelope():
            code = Code(template, scratch_bytes=4 * family.n_fft)
            return code.given(least=spectra.LEAST_MODULATION, undo=len(family.starts) ** 0.5)
        case features.Conv():
            _, per_set, taps = family.kernels.shape
            meaning = f"Random kernels, {per_set} for each dilation."
            kernels = Parameter("elm_kernels", family.kernels.reshape(-1, taps), meaning)
            dilations = Constant.whole("elm_dilations", family.dilations, "The samples from one tap to the next.")
            return Code(template, [kernels, dilations], {"depth": CONV_DEPTH}, scratch_bytes=4 * (taps + 3 * per_set))
        case features.Correlations():
            pairs = Constant.whole("elm_pairs", family.pairs, "The channels that are correlated.")
            return Code(template, [pairs], kernels=["inverse_root.h"])
        case features.Counts():
            return counts_code(family, stage.window, suffix="")
        case features.Orders():
            return orders_code(family)
    return Code(template)
