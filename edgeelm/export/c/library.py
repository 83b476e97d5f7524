"""One header as a library: a short header of prototypes, and a C file that holds the code and the weights."""

import re
from collections.abc import Iterator

from edgeelm.export.c.code import render
from edgeelm.export.c.functions import Edit, Source
from edgeelm.export.c.scratch import with_scratch

CUT = "\nELM_END_OF_INTERFACE\n"  # the line of the header's template between the two files
LINE_LIMIT = 300  # which a header stays under, so that it can be read at one sitting
MOST_LISTED = 12  # lines of inputs or of classes in a header that has to be shortened
LONG_LIST = re.compile(
    rf"(^ \*     (?:[xy]|context)\[.*\n(?: \*     .*\n){{{MOST_LISTED - 1}}})(?: \*     .*\n){{2,}}", re.M
)
CONTRACT = re.compile(r"^(?P<comment>/\*(?:(?!\*/).)*\*/\n)(?P<prototype>[\w *]+\b(?P<name>elm_\w+)\()", re.M | re.S)
FIRST_SENTENCE = re.compile(r"/\* (.*?\.)(?: |$)")


def as_library(text: str, guard: str, header_name: str) -> tuple[str, str]:
    """Return the header and the C file. `text` has been through `with_interface`, and `guard` names its one model.

    The C file repeats the opening comment and each function's contract, so nothing is lost if the header omits some.
    """
    scratch, text = with_scratch(text)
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
    yield (
        f"{title}\n * The C file lists the inputs at its top, and has each function's contract above it.\n */",
        interface,
    )


def _with_first_sentence(contract: re.Match[str]) -> str:
    sentence = FIRST_SENTENCE.match(contract["comment"].replace("\n *", ""))
    return f"/* {sentence[1]} */\n{contract['prototype']}" if sentence else contract[0]
