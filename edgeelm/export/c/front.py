"""The stages in front of the network, as C functions from one float array to the next."""

from functools import singledispatch

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.export.c.code import Code
from edgeelm.export.c.constants import Constant, Macro, Parameter
from edgeelm.export.c.int16 import unscaled_features
from edgeelm.export.c.windows import float_features
from edgeelm.features import WindowFeatures
from edgeelm.features.integer import CountFeatures
from edgeelm.model import Compress, Encode, Model, Stage, Standardize
from edgeelm.model.stages import NUMERIC, Warp


def front_codes(model: Model) -> list[Code]:
    """Return each front stage, and last `elm_features`, which leads from x to f through as few arrays as it can."""
    stages = list(model.front)
    if stages and isinstance(first := stages[0], CountFeatures):
        # The C leaves the integer features as they are, so the scaling that follows also gives each its unit.
        (step, offset), scaling = first.meaning, stages[1]
        assert isinstance(scaling, Standardize)
        stages[1] = Standardize((scaling.mean - offset) / step, scaling.scale * step)

    codes, names = [], []
    for index, stage in enumerate(stages):
        n_earlier = sum(earlier.kind == stage.kind for earlier in stages[:index])
        number = str(n_earlier + 1) if n_earlier else ""
        names.append(stage.kind + number)
        codes.append(stage_code(stage, number).given(stage=stage, function=f"elm_{names[-1]}"))

    calls, buffers, source = [], {}, "x"
    for index, name in enumerate(names):
        if all(later.in_place for later in codes[index + 1 :]):
            target = "f"
        elif index and codes[index].in_place:
            target = source
        else:
            target = f"after_{name}"
            buffers[target] = stages[index].n_out
        calls.append(f"elm_{name}({source}, {target})")
        source = target
    scratch_bytes = 4 * sum(buffers.values()) + max((code.scratch_bytes for code in codes), default=0)
    return [*codes, Code("features.j2", scratch_bytes=scratch_bytes).given(calls=calls, buffers=buffers)]


@singledispatch
def stage_code(stage: Stage, number: str) -> Code:
    """Return a stage's C. `number` ends its symbols, which keeps them apart from an earlier stage's of its kind."""
    raise EdgeElmError(f"The C header has no code for the {type(stage).__name__} stage of this model.")


@stage_code.register
def _window_features(stage: WindowFeatures, number: str) -> Code:
    return unscaled_features(stage) if isinstance(stage, CountFeatures) else float_features(stage)


@stage_code.register
def _encode(stage: Encode, number: str) -> Code:
    gaps = ~np.isnan(stage.fill)
    constants = []
    if gaps.any():
        constants += [
            Constant(f"elm_may_be_missing{number}", gaps, "1 for each input that may be NaN.", "uint8_t"),
            Parameter(f"elm_fill{number}", np.nan_to_num(stage.fill), "What stands in for a missing input."),
        ]
    if not np.array_equal(stage.source, np.arange(stage.n_out)):
        constants.append(Constant.whole(f"elm_source{number}", stage.source, "The input behind each feature."))
    if np.any(stage.category != NUMERIC):
        meaning = "0 for a feature that is a number, or 1 + the code of the category that it indicates."
        constants.append(Constant.whole(f"elm_category{number}", stage.category + 1, meaning))
    return Code("encode.j2", constants, {"gaps": gaps.any()})


@stage_code.register
def _standardize(stage: Standardize, number: str) -> Code:
    mean = Parameter(f"elm_mean{number}", stage.mean, "Scaling, learned in training: (x - mean) * scale.", folds=True)
    scale = Parameter(f"elm_scale{number}", stage.scale, folds=True)
    return Code("standardize.j2", [mean, scale], kernels=["difference.h"], in_place=True)


@stage_code.register
def _compress(stage: Compress, number: str) -> Code:
    meaning = "Draws heavy tails in: x / (1 + softness * |x|)."
    return Code("compress.j2", [Parameter(f"elm_softness{number}", stage.softness, meaning, folds=True)], in_place=True)


@stage_code.register
def _warp(stage: Warp, number: str) -> Code:
    constants = [
        Constant.whole(f"elm_warped{number}", stage.columns, "The features that are warped."),
        Parameter(f"elm_knots{number}", stage.knots, "For each of them, the values that land equal steps apart."),
    ]
    step = Macro(f"WARP_STEP{number}", stage.step, "from one knot of a warped feature to the next")
    return Code("warp.j2", constants, {"step": f"ELM_{step.name}"}, macros=[step], in_place=True)
