"""What a header's functions take for a row: the window, whole or reduced, and after it the context.

The templates write `context` as if it were always in reach. `with_context` then makes it a parameter wherever it is
needed, so a model without context keeps its signatures.
"""

import re
from typing import Any

from numpy.typing import NDArray

from edgeelm.export.c.constants import Constant, Parameter
from edgeelm.export.c.functions import Edit, Source
from edgeelm.features import WindowFeatures
from edgeelm.features.orders import orders_in
from edgeelm.model import Stage

ROW = re.compile(r"const (?P<type>\w+) (?:x|in)\[\]")
READS_CONTEXT = re.compile(r"\bcontext\b")
HAS_OWN_CONTEXT = re.compile(r"^ +(?:float|int16_t) context\[", re.MULTILINE)
CALL = re.compile(r"\b(elm_\w+)\(")
ARGUMENT = r"(?:[^(),]|\([^()]*\))+"


def row_values(first_stage: Stage | None, in_counts: bool) -> dict[str, Any]:
    """Return what the templates know of a row.

    A function that takes x adds `suffix` to its name, and x is an array of `length` values of the type `sample`.
    """
    stage = first_stage if isinstance(first_stage, WindowFeatures) else None
    reduced = bool(in_counts and stage and stage.is_reduced)
    return {
        "suffix": "_i16" if in_counts else "",
        "sample": "elm_part" if reduced else "int16_t" if in_counts else "float",
        "length": "ELM_N_PARTS" if reduced else "ELM_N_INPUTS",
        "reduced": reduced,
        "n_context": stage.n_context if stage else 0,
        "orders": orders_in(stage) if stage else None,
    }


def trend_tables(knots: NDArray[Any], slopes: NDArray[Any], suffix: str = "") -> list[Constant]:
    """Return the parameters of a trend, in floats or, with a suffix, in counts."""
    narrow, wide = ("int16_t", "int32_t") if suffix else ("float", "float")
    meaning = "A healthy machine's features follow its context along lines that bend here ..."
    return [
        Parameter(f"elm_trend_knots{suffix}", knots.ravel(), meaning, narrow),
        Parameter(f"elm_trend_slopes{suffix}", slopes, "... by this much, for each feature. That is taken away.", wide),
    ]


def with_context(text: str) -> str:
    """Return a header in which each function that needs the context takes it right after x, and hands it on.

    A caller that has turned x into `counts` hands on `context_counts`. Examples in comments are calls too.
    """
    source = Source(text)
    takers = _takers(source)
    edits, places = [], {}
    for found in source.functions:
        if found["name"] in takers:
            row = ROW.search(source.code, *found.span("parameters"))
            assert row, f"{found['name']} needs the context, and takes no row"
            c_type = "float" if row["type"] == "float" else "int16_t"
            edits.append(Edit(row.end(), row.end(), f", const {c_type} context[]"))
            places[found["name"]] = source.code.count(",", found.start("parameters"), row.start())
    declared = {found.start("name") for found in source.functions}
    for call in CALL.finditer(text):
        if call[1] in places and call.start() not in declared:
            row = re.compile(rf"(?:{ARGUMENT}, ){{{places[call[1]]}}}({ARGUMENT})").match(text, call.end())
            assert row, f"a call of {call[1]} passes no row"
            edits.append(Edit(row.end(), row.end(), ", context_counts" if row[1] == "counts" else ", context"))
    return source.edited(edits)


def _takers(source: Source) -> set[str]:
    """Return the functions that read the context or call one that does, unless they make their own."""
    bodies = [(found["name"], found["body"]) for found in source.functions if found["body"]]
    makers = {name for name, body in bodies if HAS_OWN_CONTEXT.search(body)}
    takers, waiting = set(), {name for name, body in bodies if READS_CONTEXT.search(body)} - makers
    while waiting:
        takers |= waiting
        waiting = {user for name in waiting for user in source.users[name]} - takers - makers
    return takers
