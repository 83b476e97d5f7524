"""The stages in front of the network, as C functions from one float array to the next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.export.c.code import Code, readers, render
from edgeelm.export.c.constants import Constant, Macro, Parameter
from edgeelm.model import Compress, Encode, Model, Stage, Standardize
from edgeelm.model.stages import NUMERIC, ColumnStage, Warp


@dataclass(frozen=True)
class StagePlace:
    """A stage's place in the header. Its symbols differ from those of another stage of the same kind."""

    model: Model
    kind: str
    suffix: str
    lean: bool

    @property
    def function(self) -> str:
        return self.symbol(self.kind)

    def symbol(self, word: str) -> str:
        return f"elm_{word}{self.suffix}"

    def code(
        self,
        template: str,
        stage: Stage,
        constants: Sequence[Constant] = (),
        values: Mapping[str, Any] | None = None,
        **needs: Any,
    ) -> Code:
        """Render the stage's template. `needs` are the other fields of `Code`."""
        given = {"stage": stage, "function": self.function, "read": readers(constants, self.suffix), "lean": self.lean}
        text = render(template, **given, **(values or {}))
        return Code(text, constants, **needs)


@singledispatch
def stage_code(stage: Stage, place: StagePlace) -> Code:
    raise EdgeElmError(f"The C header has no code for the {type(stage).__name__} stage of this model.")


@stage_code.register
def _encode(stage: Encode, place: StagePlace) -> Code:
    gaps = ~np.isnan(stage.fill)
    constants: list[Constant] = []
    if gaps.any():
        constants += [
            Constant(place.symbol("may_be_missing"), gaps, "1 for each input that may be NaN.", "uint8_t"),
            Parameter(place.symbol("fill"), np.nan_to_num(stage.fill), "What stands in for a missing input."),
        ]
    if not np.array_equal(stage.source, np.arange(stage.n_out)):
        constants.append(Constant.whole(place.symbol("source"), stage.source, "The input behind each feature."))
    if np.any(stage.category != NUMERIC):
        meaning = "0 for a feature that is a number, or 1 + the code of the category that it indicates."
        constants.append(Constant.whole(place.symbol("category"), stage.category + 1, meaning))
    return place.code("encode.j2", stage, constants, {"gaps": gaps.any()})


@stage_code.register
def _standardize(stage: Standardize, place: StagePlace) -> Code:
    constants = [
        Parameter(place.symbol("mean"), stage.mean, "Scaling, learned in training: (x - mean) * scale.", foldable=True),
        Parameter(place.symbol("scale"), stage.scale, "", foldable=True),
    ]
    return place.code("standardize.j2", stage, constants, kernels=("difference.h",), in_place=True)


@stage_code.register
def _compress(stage: Compress, place: StagePlace) -> Code:
    meaning = "Draws heavy tails in: x / (1 + softness * |x|)."
    softness = Parameter(place.symbol("softness"), stage.softness, meaning, foldable=True)
    return place.code("compress.j2", stage, [softness], in_place=True)


@stage_code.register
def _warp(stage: Warp, place: StagePlace) -> Code:
    constants = [
        Constant.whole(place.symbol("warped"), stage.columns, "The features that are warped."),
        Parameter(place.symbol("knots"), stage.knots, "For each of them, the values that land equal steps apart."),
    ]
    step = Macro(f"WARP_STEP{place.suffix}", stage.step, "from one knot of a warped feature to the next")
    return place.code("warp.j2", stage, constants, {"step": f"ELM_{step.name}"}, macros=[step], in_place=True)


@dataclass(frozen=True)
class FrontCode:
    """All front stages, and the body of `elm_features`, which leads from x to f through as few arrays as it can."""

    codes: list[Code]
    calls: list[str]
    buffers: list[tuple[str, int]]
    lean: bool  # whether all float arithmetic goes through kernels/lean_float.h

    @staticmethod
    def is_lean(model: Model, precision: str) -> bool:
        """Return whether the header can do without the compiler's float routines.

        Any other stage links the compiler's float routines anyway.
        """
        return precision == "int" and all(isinstance(stage, ColumnStage) for stage in model.front)

    @classmethod
    def none(cls) -> "FrontCode":
        """Return the front of a header whose features are computed from counts, and so never in floats."""
        return cls([], [], [], lean=False)

    @classmethod
    def of(cls, model: Model, precision: str) -> "FrontCode":
        lean = cls.is_lean(model, precision)
        seen: Counter[str] = Counter()
        places = []
        for stage in model.front:
            seen[stage.kind] += 1
            places.append(StagePlace(model, stage.kind, str(seen[stage.kind]) if seen[stage.kind] > 1 else "", lean))
        codes = [stage_code(stage, place) for stage, place in zip(model.front, places, strict=True)]
        calls, buffers, source = [], [], "x"
        for index, (stage, place) in enumerate(zip(model.front, places, strict=True)):
            if all(later.in_place for later in codes[index + 1 :]):
                target = "f"
            elif index and codes[index].in_place:
                target = source
            else:
                target = f"after_{place.kind}{place.suffix}"
                buffers.append((target, stage.n_out))
            calls.append(f"{place.function}({source}, {target})")
            source = target
        return cls(codes, calls, buffers, lean)

    @property
    def scratch_bytes(self) -> int:
        return 4 * sum(size for _, size in self.buffers) + max((code.scratch_bytes for code in self.codes), default=0)
