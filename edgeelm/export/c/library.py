"""One header as a library: a short header of prototypes, and a C file that holds the code and the weights.

A library can keep its large local arrays in scratch memory that the caller lends it, instead of on the stack. The lent
structure has one array for each type of element, so no memory is ever read as another type. Each of those is used like
a stack that is laid out in advance: a function's arrays lie above those of all that can call it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from edgeelm.export.c.code import render
from edgeelm.export.c.source import Edit, Source

CUT = "\nELM_END_OF_INTERFACE\n"  # the line of the header's template between the two files
LINE_LIMIT = 300  # which a header stays under, so that it can be read at one sitting
MOST_LISTED = 12  # lines of inputs or of classes in a header that has to be shortened
LONG_LIST = re.compile(
    rf"(^ \*     (?:[xy]|context)\[.*\n(?: \*     .*\n){{{MOST_LISTED - 1}}})(?: \*     .*\n){{2,}}", re.M
)
CONTRACT = re.compile(r"^(?P<comment>/\*(?:(?!\*/).)*\*/\n)(?P<prototype>[\w *]+\b(?P<name>elm_\w+)\()", re.M | re.S)
FIRST_SENTENCE = re.compile(r"/\* (.*?\.)(?: |$)")

LARGE_BYTES = 256  # an eighth of the Pico SDK's stack; what is smaller adds up to a few hundred bytes in all
NUMBER_BYTES = {"float": 4} | {f"{sign}int{bits}_t": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)}
COMPLEX_TYPE = re.compile(r"^typedef struct \{\n    (?P<part>\w+) re, im;\n\} (?P<name>elm_\w+);\n\n", re.MULTILINE)
PART_TYPE = re.compile(r"^/\*.*\*/\ntypedef struct \{\n(?:    .*\n)+\} elm_part;\n\n", re.MULTILINE)
# A line of local variables without initialisers. One that only AVR compiles would enlarge the scratch for nothing.
LOCALS = re.compile(r"(?<!#if defined\(__AVR__\)\n)^(?P<indent> +)(?P<type>\w+) (?P<names>[^=;\n]+);", re.MULTILINE)


def as_library(text: str, guard: str, header_name: str) -> tuple[str, str]:
    """Return the header and the C file. `text` has been through `with_interface`, and `guard` names its one model.

    The C file repeats the opening comment and each function's contract, so nothing is lost if the header omits some.
    """
    scratch, text = _with_scratch(text)
    source = Source(text)
    contracts = {found["name"]: found["comment"] for found in CONTRACT.finditer(text.partition(CUT)[0])}
    public = source.public
    without_static = [
        Edit(found.start(), found.start("type"), contracts.get(found["name"], "") if found["body"] else "")
        for found in source.functions
        if found["name"] in public
    ]
    top, code = source.edited(without_static).split(CUT)
    comment, end, interface = top.partition("\n */\n")
    opening = comment + end
    for short_opening, short_interface in _ever_shorter(opening, interface.strip()):
        parts = {"opening": short_opening.strip(), "interface": short_interface, "scratch": scratch}
        header = render("library.h.j2", **parts, guard=guard, settings=source.settings)
        if len(header.splitlines()) < LINE_LIMIT:
            break
    return header, render("library.c.j2", opening=opening, guard=guard, header=header_name, code=code.strip())


def _ever_shorter(opening: str, interface: str) -> Iterator[tuple[str, str]]:
    """Yield the two parts of the header whole, and then with more and more left to the C file."""
    yield opening, interface
    opening = LONG_LIST.sub(r"\1 *     ... The top of the library's C file lists the rest.\n", opening)
    yield opening, interface
    interface = re.sub(r"\n\n+", "\n", interface)
    yield opening, interface
    opening = opening.replace("\n */", "\n * Each function's whole contract stands above it in the C file.\n */")
    yield opening, CONTRACT.sub(_with_first_sentence, interface)
    interface = CONTRACT.sub(r"\g<prototype>", interface)
    yield opening, interface
    title = opening.partition("\n *\n")[0]
    where = "The C file lists the inputs at its top, and has each function's contract above it."
    yield f"{title}\n * {where}\n */", interface


def _with_first_sentence(contract: re.Match[str]) -> str:
    sentence = FIRST_SENTENCE.match(contract["comment"].replace("\n *", ""))
    return f"/* {sentence[1]} */\n{contract['prototype']}" if sentence else contract[0]


class LargeArray(NamedTuple):
    function: re.Match[str]
    line: re.Match[str]
    c_type: str
    name: str
    size: str  # its length, in C
    length: int  # the most that this is on any processor


def _with_scratch(text: str) -> tuple[str, str]:
    """Return the C that declares the scratch for the caller, and `text` with its large arrays behind ELM_LOCAL."""
    source = Source(text)
    complex_types = {found["name"]: found for found in COMPLEX_TYPE.finditer(text)}
    type_bytes = NUMBER_BYTES | {name: 2 * NUMBER_BYTES[found["part"]] for name, found in complex_types.items()}
    type_bytes["elm_part"] = LARGE_BYTES  # an array of these is a whole window, as the orders reduce it
    arrays = _large_arrays(source, type_bytes)
    places = _places(source, arrays)
    lengths: dict[str, int] = {}
    for array, place in zip(arrays, places, strict=True):
        lengths[array.c_type] = max(lengths.get(array.c_type, 0), place + array.length)

    moved = [complex_types[c_type] for c_type in lengths if c_type in complex_types]
    if "elm_part" in lengths and "#define ELM_REDUCES " not in source.code:  # with which the type is public already
        moved += PART_TYPE.finditer(text)
    edits = [*(Edit(*found.span(), "") for found in moved), *_edits(source, arrays, places)]
    declaration = render(
        "scratch.j2",
        types=[" ".join(source.code[slice(*found.span())].split()) for found in moved],
        lengths={c_type: lengths[c_type] for c_type in sorted(lengths, key=type_bytes.__getitem__, reverse=True)},
    )
    return declaration, source.edited(edits)


def _large_arrays(source: Source, type_bytes: dict[str, int]) -> list[LargeArray]:
    definitions = defaultdict(list)
    for macro in source.macros:
        definitions[macro["name"]].append(macro["body"])
    for setting in source.settings:
        del definitions[setting]
    arrays = []
    for function in source.functions:
        for line in LOCALS.finditer(source.code, *function.span()):
            for variable in line["names"].split(", ") if line["type"] in type_bytes else []:
                found = re.fullmatch(r"(\w+)\[([^][]+)\]", variable)
                length = found and _largest_value(found[2], definitions)
                if found and length and length * type_bytes[line["type"]] >= LARGE_BYTES:
                    arrays.append(LargeArray(function, line, line["type"], found[1], found[2], length))
    return arrays


def _largest_value(expression: str, definitions: dict[str, list[str]]) -> int | None:
    """Return the most that a C expression can be, whichever definitions of its macros apply, or None if not known."""
    if name := re.search(r"[A-Za-z_]\w*", expression):
        before, after = expression[: name.start()], expression[name.end() :]
        values = [_largest_value(before + text + after, definitions) for text in definitions.get(name[0], [])]
        return None if None in values else max(filter(None, values), default=None)
    is_arithmetic = re.fullmatch(r"[-+*/() \d]+", expression)
    return int(eval(expression.replace("/", "//").strip())) if is_arithmetic else None


def _places(source: Source, arrays: list[LargeArray]) -> list[int]:
    """Return where each array starts among the scratch of its type."""
    own: Counter[tuple[str, str]] = Counter()
    within_function = []
    for array in arrays:
        within_function.append(own[array.function["name"], array.c_type])
        own[array.function["name"], array.c_type] += array.length

    @cache
    def taken_by_callers(name: str, c_type: str) -> int:
        callers = source.users[name] - {name}
        return max((taken_by_callers(caller, c_type) + own[caller, c_type] for caller in callers), default=0)

    return [
        taken_by_callers(array.function["name"], array.c_type) + place
        for array, place in zip(arrays, within_function, strict=True)
    ]


def _edits(source: Source, arrays: list[LargeArray], places: list[int]) -> list[Edit]:
    edits = []
    of_line: dict[re.Match[str], dict[str, str]] = defaultdict(dict)
    for array, place in zip(arrays, places, strict=True):
        declaration = f"ELM_LOCAL({array.c_type}, {array.name}, {array.size}, of_{array.c_type}[{place}]);"
        of_line[array.line][f"{array.name}[{array.size}]"] = declaration
        # In lent memory the name is a pointer, whose size is not the array's.
        for found in re.compile(rf"\bsizeof {array.name}\b(?!\[)").finditer(source.code, *array.function.span()):
            edits.append(Edit(*found.span(), f"(sizeof {array.name}[0] * (size_t)({array.size}))"))
    for line, large in of_line.items():
        lines = [large.get(variable, f"{line['type']} {variable};") for variable in line["names"].split(", ")]
        edits.append(Edit(line.start(), line.end(), "\n".join(line["indent"] + each for each in lines)))
    return edits
