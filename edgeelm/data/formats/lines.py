"""What a device prints around its values: a monitor's time stamp, brackets, a closing separator, names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgeelm.data.cells import number
from edgeelm.data.formats.templates import TIME, Template

STAMP = "monitor time"  # the name of the column that a serial monitor's prefix becomes
# After a line break: "12:34:56.000 -> ", "[Tue Mar 04 12:34:56 2025] ", or a time and a space before values with commas
_BEFORE_COMMAS = r"[ \t](?!-0\d)(?=[-\d.]+(?:, ?[-\d.]+){2,}$|-?\d+\.\d+,)"  # -0500 is a time zone
_IN_BRACKETS = rf"\[[\w ]*?(?<!\d)(?={TIME}[\w, ]*\])"
_PREFIX = re.compile(rf"(?m)\n(?:(?:{_IN_BRACKETS})?({TIME})(?: ?-?> ?|: |{_BEFORE_COMMAS}|(?:,\d+| \d+)?\] ?))?")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_BRACKETS = re.compile(r"(?m)^[(\[<]([^()\[\]<>\n]*[,; ][^()\[\]<>\n]*)[)\]>],? *$")
_CLOSING = re.compile(r"(?m)(?<=[^;\n]);[ ]*$")
_NAME = r"[^\W\d][\w.\-/²°]*(?: ?[(\[][^()\[\]\n]{1,12}[)\]])?"  # with any unit in brackets
_VALUE = r""""[^"\n]*"|(?![^\W\d]\w*[:=])[^\s,;|{}\[]+(?:,\d+(?![.\d]))?"""
_PAIR = re.compile(rf"({_NAME})[\"']? ?[:=] *({_VALUE})")
_NUMBERED = re.compile(r"[-+]?[\w.]+(;[-+\w.]+)*(\s+\d+:[-+\d.eE]+)+\s*(#.*)?")


@dataclass(frozen=True)
class LineForm:
    """Turns such lines into those of a plain table, one for one, so that messages keep their numbers."""

    stamped: bool = False
    wrapper: re.Pattern[str] | None = None
    names: tuple[str, ...] = ()  # of "x:1 y:2" pairs
    template: Template | None = None
    coloured: bool = False  # by a terminal's escape codes
    n_numbered: int = 0  # in "label 1:0.5 7:2", where a value that is left out is 0

    @classmethod
    def of(cls, head: str, is_log: bool) -> "LineForm":
        head, n_colours = _COLOUR.subn("", head)
        stamps, lines = _unstamped(head)
        filled = [stamp for stamp, line in zip(stamps, lines, strict=True) if line.strip()]
        stamped = _most(filled[len(filled) // 2 :])
        lines = lines if stamped else head.split("\n")
        lines = [line[:5000] for line in lines if line.strip() and not line.startswith("#")]
        late = slice(len(lines) // 2, len(lines) // 2 + 200)  # below any preamble
        whole = (line.rpartition(" ")[0] if len(line) == 5000 else line for line in lines[late])
        if not stamped and _most(list(map(_NUMBERED.fullmatch, whole))):
            return cls(n_numbered=1)
        form = cls(stamped, _wrapper(lines[late]), coloured=n_colours > 0)
        lines = form._values("\n".join(lines)).split("\n") if form.wrapper else lines
        template = Template.of(lines[:1000]) if is_log else None
        if (not template or len(template.shapes) == 1) and _most(list(map(_is_pairs, lines[late]))):
            return replace(form, names=_common_names(lines[late]))
        return replace(form, template=template)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names, if the lines themselves give them. Their cells are then separated by tabs."""
        if self.template:
            return self.template.names
        return (*(f"x{i + 1}" for i in range(self.n_numbered)), "y") if self.n_numbered else self.names

    def plain(self, text: str, separator: str | None = None) -> str:
        """With a `separator`, the stamp becomes the first cell. Without, it is removed."""
        text = _COLOUR.sub("", text) if self.coloured else text
        if not self.stamped:
            return self._values(text)
        stamps, lines = _unstamped(text)
        values = self._values("\n".join(lines))
        if separator is None:
            return values
        return "\n".join(
            [
                f'"{stamp}"{separator}{line}' if stamp and line.strip() and line[0] != "#" else line
                for stamp, line in zip(stamps, values.split("\n"), strict=True)
            ]
        )

    def _values(self, text: str) -> str:
        if self.wrapper:
            text = self.wrapper.sub(r"\1" if self.wrapper.groups else "", text)
        if self.template:
            return "\n".join(self.template.rows(text.split("\n")))
        if self.columns:
            return "\n".join(map(self._numbered if self.n_numbered else self._named, text.split("\n")))
        return text

    def _named(self, line: str) -> str:
        pairs = _pairs(line)
        if line.startswith("#") or pairs.keys().isdisjoint(self.names):
            return "#" * bool(line.strip())
        return "\t".join(pairs.get(name, "") for name in self.names)

    def _numbered(self, line: str) -> str:
        label, *pairs = line.partition("#")[0].split() or [""]
        cells = ["0"] * self.n_numbered
        for index, _, value in (pair.partition(":") for pair in pairs):
            if not (index.isdecimal() and 0 < int(index) <= self.n_numbered):
                return f"{label}\t" * (self.n_numbered + 2)  # refused, with its number, as a row of the wrong width
            cells[int(index) - 1] = value
        return "\t".join([*cells, label.partition(";")[0]]) if label else ""


def highest_number(text: str) -> int:
    return max(map(int, re.findall(r"(?<=\s)\d{1,9}(?=:)", text)), default=0)


def _unstamped(text: str) -> tuple[list[str | None], list[str]]:
    """Each line's stamp, if it has one, and the rest of it."""
    parts = _PREFIX.split("\n" + text)
    return list(parts[1::2]), parts[2::2]


def _most(hits: Sequence[object]) -> bool:
    return 2 * sum(map(bool, hits)) > len(hits)


def _wrapper(lines: Sequence[str]) -> re.Pattern[str] | None:
    """Around several values: "(1,5)" and "1,5;" are one number with a decimal comma."""
    if _most([_BRACKETS.fullmatch(line) and re.search(r"\d[,;]? +[-\d]|\..*,|,.*,|;", line) for line in lines]):
        return _BRACKETS
    closed = [
        line.count(";") == 1 and _CLOSING.search(line) and re.search(r",.*[,.]|\..*,|[\t|]", line) for line in lines
    ]
    return _CLOSING if _most(closed) else None


def _common_names(lines: Sequence[str]) -> tuple[str, ...]:
    """In the order of the fullest line."""
    seen = Counter(name for line in lines for name in _pairs(line))
    fullest = max(map(_pairs, lines), key=lambda pairs: sum(seen[name] for name in pairs))
    return tuple(name for name in {**fullest, **seen} if 10 * seen[name] > len(lines))


def _pairs(line: str) -> dict[str, str]:
    """A name that occurs again, as in "acc x:1 gyro x:2", is numbered."""
    pairs: dict[str, str] = {}
    for name, value in _PAIR.findall(line):
        pairs[f"{name}_{len(pairs) + 1}" if name in pairs else name] = value
    return pairs


def _is_pairs(line: str) -> bool:
    """Every number has a name. A table with a cell such as "id:7" or a date with a T in it is not of this form."""
    values = _pairs(line).values()
    rest = re.sub(r"\^\d", "", _PAIR.sub("", line))
    numbers = [number(value) for value in values if re.match(r"[-+]?\.?\d", value)]
    return any(each is not None for each in numbers) and not re.search(r"(?<![^\W\d])\d", rest)
