"""The header's sections that say how far an answer can be trusted: the range of training, and intervals."""

import numpy as np

from edgeelm.export.c.code import Code
from edgeelm.export.c.constants import Macro, Parameter, fits_avr
from edgeelm.model import Model
from edgeelm.model.intervals import COVERAGES, N_BINS
from edgeelm.model.ranges import trusted_range


def in_range_code(model: Model) -> Code:
    """Return `elm_in_range`, which tells whether a row is one that training covers."""
    low, high = trusted_range(model)
    constants = [
        Parameter("elm_lowest", low, "Each input's range in training, and as much again on either side.", folds=True),
        Parameter("elm_highest", high, folds=True),
    ]
    column = f"i % {len(model.inputs.columns)}" if model.inputs.window > 1 else "i"
    return Code("in_range.j2", constants, {"column": column})


def interval_code(model: Model) -> Code | None:
    """Return `elm_interval`, which puts an interval around a regressor's or a forecaster's outputs."""
    if (intervals := model.intervals) is None:
        return None
    levels, factors = np.zeros((1, model.n_outputs)), np.ones((1, model.n_outputs))
    if intervals.widening:
        levels, factors = intervals.widening.levels, intervals.widening.factors
    most_shares, most_bins = max(len(COVERAGES), len(intervals.coverage)), max(N_BINS, len(levels))
    constants = [
        Parameter("elm_coverage", intervals.coverage, "These shares of held-out errors ...", most_rows=most_shares),
        Parameter("elm_half_width", intervals.half_width, "... were at most this, by output.", most_rows=most_shares),
        Parameter("elm_interval_least", intervals.least, "No interval reaches below this.", folds=True),
        Parameter("elm_interval_levels", levels, "Where an output is at this level ...", most_rows=most_bins),
        Parameter("elm_interval_factors", factors, "... its errors are this many times as large.", most_rows=most_bins),
    ]
    macros = [
        Macro("MOST_COVERAGE", intervals.coverage[-1], "the largest coverage that elm_interval takes", public=True),
        Macro("N_COVERAGES", len(intervals.coverage), "the length of elm_coverage", "int", bounds=(2, most_shares)),
        Macro("N_INTERVAL_LEVELS", len(levels), "the rows of elm_interval_levels", "int", bounds=(1, most_bins)),
    ]
    too_large = "" if fits_avr(constants) else "where no array is this large"
    return Code("intervals.j2", constants, macros=macros, not_on_avr=too_large)
