"""`elm_quantize_i16` and `elm_predict_i16`: from a window of counts to the answer, with no floating point."""

import numpy as np

from edgeelm.export.c.code import Code, Constant
from edgeelm.export.c.counting import counts_code
from edgeelm.export.c.int16_families import code, family_code, silence_table, spectrum_code, table
from edgeelm.export.c.text import float_literal, initialiser
from edgeelm.ir import Bands, Correlations, Counts, Ints, Spectrogram, WindowFeatures
from edgeelm.ir.features import LONG_WINDOW, SILENCE
from edgeelm.ir.integer import excess_bits
from edgeelm.ir.integer_front import KNEE_BITS, MOST_DOWN, IntegerFront, IntegerWindow
from edgeelm.ir.integer_spectra import IntegerSpectral


def int16_path(front: IntegerFront, network: Code) -> Code:
    window, stage = front.window, front.window.stage
    rows = _scaling_rows(front)
    by_runs = len(rows) < stage.n_out
    codes = [_emit(front, rows), *_shared(window)]
    for family, form in window.forms.items():
        codes.append(
            counts_code(family, stage.window, by_runs) if isinstance(family, Counts) else family_code(form, window)
        )
    arrays = [constant for piece in (*codes, network) for constant in piece.constants]
    whole = code(
        "path",
        _families_of_channels(stage),
        stage=stage,
        codes=codes,
        arrays=arrays,
        drops=not _kept(stage).all(),
        by_runs=by_runs,
    )
    scratch = stage.scratch
    scale = front.scale
    return Code(
        whole.text,
        [constant for piece in (*codes, whole) for constant in piece.constants],
        defines=[
            ("SCRATCH_BYTES_I16", scratch, "the arrays that elm_quantize_i16 puts on the stack"),
            ("COUNTS_PER_UNIT", initialiser(map(float_literal, scale.per_unit)), "counts = (value - zero) * this"),
            ("COUNTS_ZERO", initialiser(map(float_literal, scale.zero)), "the value that 0 counts stand for"),
        ],
        scratch_bytes=scratch,
    )


def _shared(window: IntegerWindow) -> list[Code]:
    stage, codes = window.stage, []
    if stage.uses or any(isinstance(family, Correlations) for family in stage.families):
        levels = [table("levels", window.level, "Each channel's typical mean in training.")] * bool(stage.uses)
        tables = [silence_table(window), *levels]
        codes.append(code("signal", tables, stage=stage, silence=SILENCE, unrolled=stage.window >= LONG_WINDOW))
    if spectral := [form for form in window.forms.values() if isinstance(form, IntegerSpectral)]:
        codes.append(spectrum_code(spectral[0], any(isinstance(f, Bands | Spectrogram) for f in stage.families)))
    return codes


def _scaling_rows(front: IntegerFront) -> Ints:
    """Return the features whose scaling the tables hold, in the tables' order.

    That is all of them, unless the shares of each run of counting kernels are scaled alike. Then a run has one row for
    its shares, followed by one for each of its extremes.
    """
    stage = front.window.stage
    every, family = np.arange(stage.n_out), stage.joint_families[-1] if stage.joint_families else None
    if not isinstance(family, Counts):
        return every
    scalings = np.column_stack([front.factors, front.centres, front.log_knees])
    others, counting = np.split(every, [stage.n_out - len(family.kernel_of)])
    rows, run_of = [others], family.run_of[family.kernel_of]
    for run in range(len(family.runs)):
        shares, extremes = (counting[(run_of == run) & kind] for kind in (family.is_share, ~family.is_share))
        if np.any(scalings[shares] != scalings[shares[:1]]):
            return every
        rows += [shares[:1] if len(shares) else extremes[:1], extremes]
    return min(every, np.concatenate(rows), key=len)


def _emit(front: IntegerFront, rows: Ints) -> Code:
    stage, step = front.window.stage, 2 ** excess_bits(front.centres, 16)
    step = 1 if np.any(front.centres % step) else step
    meaning = (
        f"q = feature * factor - offset. A factor's low five bits are {MOST_DOWN} plus a shift to the left, and the "
        "rest is a\nmultiplier in 4096ths."
    )
    tables = [
        Constant("elm_factors_i16", front.factors[rows], meaning, "int16_t"),
        table("offsets", front.centres[rows] // step, f"Each over {step}." * (step > 1)),
    ]
    if front.log_knees.any():
        meaning = f"Draws heavy tails in: q * knee / (knee + |q|). {2**KNEE_BITS} log2(knee), or 0 for none."
        tables.append(table("log_knees", front.log_knees[rows], meaning))
    if not (kept := _kept(stage)).all():
        bits = np.packbits(kept, bitorder="little").astype(np.int64)
        tables.append(table("kept", bits, "One bit for each feature that is computed: whether the model uses it."))
    return code(
        "emit", tables, most_down=MOST_DOWN, knee_bits=KNEE_BITS, offset_step=step, by_runs=len(rows) < stage.n_out
    )


def _kept(stage: WindowFeatures) -> np.ndarray:
    """For each feature that is computed, whether it is an output."""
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
