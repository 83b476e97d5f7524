"""The header's sections that say how far an answer can be trusted: the range of training, and intervals."""

import numpy as np

from edgeelm.export.c.code import Code, readers
from edgeelm.export.c.constants import AVR_ARRAY_BYTES, Macro, Parameter
from edgeelm.export.c.header import Build, section
from edgeelm.model.intervals import COVERAGES, N_BINS
from edgeelm.model.ranges import trusted_range


@section
def in_range_code(build: Build) -> Code:
    """Return `elm_in_range`, which tells whether a row is one that training covers."""
    low, high = trusted_range(build.model)
    meaning = "Each input's range in training, and as much again on either side."
    constants = [
        Parameter("elm_lowest", low, meaning, foldable=True),
        Parameter("elm_highest", high, "", foldable=True),
    ]
    inputs = build.model.inputs
    column = f"i % {len(inputs.columns)}" if inputs.window > 1 else "i"
    return Code(build.render("in_range.j2", read=readers(constants), column=column), constants)


@section
def interval_code(build: Build) -> Code | None:
    """Return `elm_interval`, which puts an interval around a regressor's or a forecaster's outputs."""
    if (intervals := build.model.intervals) is None:
        return None
    levels, factors = np.zeros((1, build.model.n_outputs)), np.ones((1, build.model.n_outputs))
    if intervals.widening:
        levels, factors = intervals.widening.levels, intervals.widening.factors
    most_shares, most_levels = max(len(COVERAGES), len(intervals.coverage)), max(N_BINS, len(levels))
    constants = [
        Parameter("elm_coverage", intervals.coverage, "These shares of held-out errors ...", most_rows=most_shares),
        Parameter("elm_half_width", intervals.half_width, "... were at most this, by output.", most_rows=most_shares),
        Parameter("elm_interval_least", intervals.least, "No interval reaches below this.", foldable=True),
        Parameter("elm_interval_levels", levels, "Where an output is at this level ...", most_rows=most_levels),
        Parameter(
            "elm_interval_factors", factors, "... its errors are this many times as large.", most_rows=most_levels
        ),
    ]
    macros = [
        Macro("MOST_COVERAGE", intervals.coverage[-1], "the largest coverage that elm_interval takes", public=True),
        Macro("N_COVERAGES", len(intervals.coverage), "the length of elm_coverage", "int", bounds=(2, most_shares)),
        Macro("N_INTERVAL_LEVELS", len(levels), "the rows of elm_interval_levels", "int", bounds=(1, most_levels)),
    ]
    text = build.render("intervals.j2", read=readers(constants))
    if max(constant.n_bytes for constant in constants) > AVR_ARRAY_BYTES:
        text = f"#if !defined(__AVR__) /* where no array is this large */\n{text}\n#endif"
    return Code(text, constants, macros=macros)
