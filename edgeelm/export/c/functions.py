"""The functions and macros of a header's text, and which of them use which.

It reads only the C that the templates write: a function starts in the first column, and so does its closing brace,
unless the whole function is one line.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

NOT_CODE = re.compile(r"/\*.*?\*/" r'|"(?:\\.|[^"\\\n])*"', re.DOTALL)
FUNCTION = re.compile(
    r"^(?:ELM_[A-Z]+|static inline) (?P<type>[^\n(){};=]*?)\b(?P<name>elm_\w+)\((?P<parameters>[^{};]*?)\)"
    r"\s*(?:;|(?P<body>\{[^\n]*\} *$|\{.*?^\}))",
    re.MULTILINE | re.DOTALL,
)
MACRO = re.compile(r"^#define (?P<name>\w+)(?P<body>(?:\\\n|.)*)", re.MULTILINE)
SETTING = re.compile(r"^#ifndef (ELM_\w+)\n#define \1 ", re.MULTILINE)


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

    def reaching(self, names: Iterable[str]) -> set[str]:
        """Return these names, and every function and macro that uses one of them, directly or through others."""
        reached, waiting = set(), set(names)
        while waiting:
            reached |= waiting
            waiting = {user for name in waiting for user in self.users[name]} - reached
        return reached

    def edited(self, edits: Iterable[Edit]) -> str:
        """Return the text with these edits, which must not overlap."""
        parts, done = [], 0
        for start, end, text in sorted(edits):
            parts += [self.text[done:start], text]
            done = end
        return "".join([*parts, self.text[done:]])
