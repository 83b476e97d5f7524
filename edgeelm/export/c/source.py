"""Reading and rewriting the text of a header: its functions, its interface, its branches and its `context`.

It reads only the C that the templates write: a function starts in the first column, and so does its closing brace,
unless the whole function is one line.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from typing import NamedTuple

NOT_CODE = re.compile(r"/\*.*?\*/" r'|"(?:\\.|[^"\\\n])*"', re.DOTALL)
FUNCTION = re.compile(
    r"^(?:ELM_[A-Z]+|static inline) (?P<type>[^\n(){};=]*?)\b(?P<name>elm_\w+)\((?P<parameters>[^{};]*?)\)"
    r"\s*(?:;|(?P<body>\{[^\n]*\} *$|\{.*?^\}))",
    re.MULTILINE | re.DOTALL,
)
MACRO = re.compile(r"^#define (?P<name>\w+)(?P<body>(?:\\\n|.)*)", re.MULTILINE)
SETTING = re.compile(r"^#ifndef (ELM_\w+)\n#define \1 ", re.MULTILINE)
PUBLIC = re.compile(
    r"^ELM_PUBLIC_BEGIN\n(?P<block>.*?)\nELM_PUBLIC_END\n\n?"
    r"|^(?P<contract>/\*(?:(?!\*/).)*\*/\n)ELM_PUBLIC (?P<signature>[^{;]*?\))\n(?=\{)",
    re.MULTILINE | re.DOTALL,
)
PLACE = "ELM_INTERFACE"  # the line of the header's template that the interface replaces
ROW = re.compile(r"const (?P<type>\w+) (?:x|in)\[\]")
HAS_OWN_CONTEXT = re.compile(r"^ +(?:float|int16_t) context\[", re.MULTILINE)
DIRECTIVE = re.compile(r"#(if|ifdef|ifndef|elif|else|endif)\b")
ARGUMENT = r"(?:[^(),]|\([^()]*\))+"


class Edit(NamedTuple):
    """The text that takes the place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


class Source:
    """A header's text, after `with_interface` and before `with_prefix`.

    `code` is the text with its comments and strings blanked out, so a position means the same in both. `functions`
    has a match in it for each prototype and each definition, of which a function may have one for each processor.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.code = NOT_CODE.sub(lambda found: re.sub(".", " ", found[0]), text)
        self.functions = list(FUNCTION.finditer(self.code))
        self.macros = list(MACRO.finditer(self.code))
        self.users: dict[str, set[str]] = defaultdict(set)  # the functions and macros that mention each name
        for found in (*self.functions, *self.macros):
            for name in re.findall(r"\b(?:elm|ELM)_\w+", found["body"] or ""):
                self.users[name].add(found["name"])

    @property
    def public(self) -> set[str]:
        """The functions that the interface declares."""
        return {found["name"] for found in self.functions if found[0].startswith("static inline")}

    @property
    def settings(self) -> list[str]:
        """The macros that the user may define instead."""
        return list(dict.fromkeys(SETTING.findall(self.code)))

    def reaching(self, names: Iterable[str], but_not: Set[str] = frozenset()) -> set[str]:
        """Return these names, and every function and macro that uses one of them, directly or through others."""
        reached, waiting = set(), set(names) - but_not
        while waiting:
            reached |= waiting
            waiting = {user for name in waiting for user in self.users[name]} - reached - but_not
        return reached

    def calls(self) -> list[re.Match[str]]:
        """Return each call, with the name and, if it has no arguments, the closing bracket.

        Examples in comments are calls too. Users' text cannot match, as `comment` breaks up its `elm_`.
        """
        declared = {found.start("name") for found in self.functions}
        return [call for call in re.finditer(r"\b(elm_\w+)\((\))?", self.text) if call.start() not in declared]

    def edited(self, edits: Iterable[Edit]) -> str:
        """Return the text with these edits, which must not overlap."""
        parts, done = [], 0
        for start, end, text in sorted(edits):
            parts += [self.text[done:start], text]
            done = end
        return "".join([*parts, self.text[done:]])


def with_interface(source: str) -> str:
    """Return a header with all that its user may call gathered at the top, in the same order.

    Templates and kernels keep each contract beside its code, and mark what is public:

        /* The contract. */                      ELM_PUBLIC_BEGIN
        ELM_PUBLIC int elm_ready(void)           #define ELM_DAMAGED (-3)
        {                                        typedef struct { ... } elm_state;
                                                 ELM_PUBLIC_END

    A function's comment moves to its prototype. A block of macros and types moves whole.
    """
    declarations = []

    def leave_behind(found: re.Match[str]) -> str:
        if found["block"]:
            declarations.append(found["block"])
            return ""
        declarations.append(f"{found['contract']}static inline {found['signature']};")
        return f"ELM_FUNCTION {found['signature']}\n"

    code = PUBLIC.sub(leave_behind, source)
    if stray := re.search("^ELM_PUBLIC.*", code, re.MULTILINE):
        raise ValueError(f"A public function needs a comment right above it, and a block needs its end: {stray[0]}")
    declarations.sort(key=lambda text: " elm_predict(const" not in text)  # the call that everybody needs comes first
    return code.replace(PLACE, "\n\n".join(declarations), 1)


def with_context(text: str) -> str:
    """Return a header in which each function that needs the context takes it right after x, and hands it on.

    The templates write `context` as if it were always in reach, so a model without context keeps its signatures.
    A caller that has turned x into `counts` hands on `context_counts`.
    """
    source = Source(text)
    bodies = [(found["name"], found["body"]) for found in source.functions if found["body"]]
    makers = {name for name, body in bodies if HAS_OWN_CONTEXT.search(body)}
    takers = source.reaching((name for name, body in bodies if re.search(r"\bcontext\b", body)), but_not=makers)
    edits, places = [], {}
    for found in source.functions:
        if found["name"] in takers:
            row = ROW.search(source.code, *found.span("parameters"))
            assert row, f"{found['name']} needs the context, and takes no row"
            c_type = "float" if row["type"] == "float" else "int16_t"
            edits.append(Edit(row.end(), row.end(), f", const {c_type} context[]"))
            places[found["name"]] = source.code.count(",", found.start("parameters"), row.start())
    for call in source.calls():
        if call[1] in places:
            row = re.compile(rf"(?:{ARGUMENT}, ){{{places[call[1]]}}}({ARGUMENT})").match(text, call.end())
            assert row, f"a call of {call[1]} passes no row"
            edits.append(Edit(row.end(), row.end(), ", context_counts" if row[1] == "counts" else ", context"))
    return source.edited(edits)


@dataclass
class _Conditional:
    """An #if that has not yet reached its #endif."""

    stays: bool = False  # whether its directives stay, because one of its branches is left to the compiler
    holds: bool | None = None  # whether the branch at hand applies; None if only the compiler knows


def with_branches_decided(text: str, holds: Callable[[str], bool | None]) -> str:
    """Return C without the branches that are known not to apply, as the tool `unifdef` would.

    `holds` gets the line of each condition, and returns None to leave it to the compiler. It may say True only of an
    #if that has no #elif.
    """
    lines: list[str] = []
    nest: list[_Conditional] = []
    for line in text.split("\n"):
        found = DIRECTIVE.match(line)
        directive = found[1] if found else ""
        is_kept = True
        if directive.startswith("if"):
            nest.append(_Conditional())
        if directive == "endif":
            is_kept = nest.pop().stays
        elif directive == "else":
            nest[-1].holds = nest[-1].holds is not True
            is_kept = nest[-1].stays
        elif directive:
            nest[-1].holds = holds(line)
            is_kept = nest[-1].holds is None
            line = line if nest[-1].stays else line.replace("#elif", "#if", 1)
            nest[-1].stays |= is_kept
        if is_kept and all(conditional.holds is not False for conditional in nest):
            lines.append(line)
    return "\n".join(lines)
