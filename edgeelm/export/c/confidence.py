"""The header's sections that say how far an answer can be trusted: the range of training, and intervals."""

from edgeelm.export.c.code import Code, Constant
from edgeelm.export.c.header import AVR_ARRAY_BYTES, Build, section
from edgeelm.model.ranges import trusted_range

# ---- The header's section that tells whether a row is one that training covers.


@section
def in_range_code(build: Build) -> Code:
    low, high = trusted_range(build.model)
    meaning = "Each input's range in training, and as much again on either side."
    constants = [
        Constant("elm_lowest", low, meaning, foldable=True),
        Constant("elm_highest", high, "", foldable=True),
    ]
    lowest, highest = (
        constant.read(f"i % {len(low)}" if build.model.inputs.window > 1 else "i") for constant in constants
    )
    return Code(build.render("in_range.j2", constants=constants, lowest=lowest, highest=highest), constants)


# ---- The header's section that puts an interval around a regressor's or a forecaster's outputs.


@section
def interval_code(build: Build) -> Code | None:
    if (intervals := build.model.intervals) is None:
        return None
    meaning = "... were at most this large. One row a share, one column an output."
    coverage = Constant("elm_coverage", intervals.coverage, "These shares of the errors on held-out rows ...")
    half_width = Constant("elm_half_width", intervals.half_width, meaning)
    meaning = "No interval reaches below this: 0 for a value that never did in training."
    tables = {
        "coverage": coverage,
        "half_width": half_width,
        "least": Constant("elm_interval_least", intervals.least, meaning, foldable=True),
    }
    if widening := intervals.widening:
        meaning = "... the errors are this many times as large. One row a level, one column an output."
        tables["levels"] = Constant("elm_interval_levels", widening.levels, "Where an output is at this level ...")
        tables["factors"] = Constant("elm_interval_factors", widening.factors, meaning)
    constants = list(tables.values())
    text = build.render("intervals.j2", constants=constants, widens=widening is not None, **tables)
    if max(constant.n_bytes for constant in constants) > AVR_ARRAY_BYTES:
        text = f"#if !defined(__AVR__) /* where no array is this large */\n{text}\n#endif"
    return Code(text, constants)
