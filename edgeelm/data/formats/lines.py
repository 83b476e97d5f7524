"""The lines that a device prints: its values, and the time stamps and fixed text around them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

from edgeelm.data.cells import is_date, number
from edgeelm.data.names import match

SEPARATORS = "\t;|,"  # by preference: a comma beside one of the others is a decimal mark
TIME = r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T])?\d\d?:\d\d:\d\d(?:[.:]\d+|,\d{3}(?= ))?(?: [AP]M\b|Z|[+-]\d\d:?\d\d)?"
_FIELD_VALUE = re.compile(rf"(?<![\w.^])({TIME}|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")
_FIELD_NAME = re.compile(r"([^\W\d]\w*)[\"')\]]? ?[:=]")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
STAMP = "monitor time"  # the name of the column that a serial monitor's prefix becomes
# After a line break: "12:34:56.000 -> ", "[Tue Mar 04 12:34:56 2025] ", or a time and a space before values with commas
_BEFORE_COMMAS = r"[ \t](?!-0\d)(?=[-\d.]+(?:, ?[-\d.]+){2,}$|-?\d+\.\d+,)"  # -0500 is a time zone
_IN_BRACKETS = rf"\[[\w ]*?(?<!\d)(?={TIME}[\w, ]*\])"
_PREFIX = re.compile(rf"(?m)\n(?:(?:{_IN_BRACKETS})?({TIME})(?: ?-?> ?|: |{_BEFORE_COMMAS}|(?:,\d+| \d+)?\] ?))?")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
_BRACKETS = re.compile(r"(?m)^[(\[<]([^()\[\]<>\n]*[,; ][^()\[\]<>\n]*)[)\]>],? *$")
_CLOSING = re.compile(r"(?m)(?<=[^;\n]);[ ]*$")
_NAME = r"[^\W\d][\w.\-/²°]*(?: ?[(\[][^()\[\]\n]{1,12}[)\]])?"  # with any unit in brackets
_VALUE = r""""[^"\n]*"|(?![^\W\d]\w*[:=])[^\s,;|{}\[]+(?:,\d+(?![.\d]))?"""
_PLAIN_VALUE = r"-?[0-9][0-9.]*"
_PAIR = re.compile(rf"({_NAME})[\"']? ?[:=] *({_VALUE})")
_NUMBERED = re.compile(r"[-+]?[\w.]+(;[-+\w.]+)*(\s+\d+:[-+\d.eE]+)+\s*(#.*)?")


@dataclass(frozen=True)
class Template:
    """The fixed format from which a program printed lines such as "Accel: 1.5, 2, 3 m/s^2". Only their numbers change.

    One sample may take several lines, as when each sensor has its own.
    """

    shapes: tuple[str, ...]  # each line without its values and spaces
    names: tuple[str, ...]
    kept: tuple[bool, ...]  # for each value, False if it belongs to the format
    commas: bool  # whether they are decimal marks

    @classmethod
    def of(cls, lines: Sequence[str]) -> "Template | None":
        """Return the template of these lines, or None if they are those of a table, in which nothing but one separator
        stands between the numbers.
        """
        commas = _has_decimal_commas(lines[len(lines) // 2 :])
        lines = [_DECIMAL_COMMA.sub(".", line) for line in lines] if commas else lines
        shapes = [_split(line)[0] for line in lines]
        counts = Counter(shape for shape in shapes if "\0" in shape)
        most = max(counts.values(), default=0)
        common = [shape for shape, count in counts.items() if count >= max(4, 0.8 * most)]
        used = [shape for shape in shapes if shape in common]
        in_turn = len(common) == 1 or 10 * sum(a == b for a, b in pairwise(used)) < len(used)
        if not (common and in_turn and len(used) >= 0.9 * counts.total()):
            return None
        alike = [[line for line, shape in zip(lines, shapes, strict=True) if shape == each] for each in common]
        # "A,1,2,3" and "G,4,5,6" in turn, with no header
        tagged = shapes[0] in common and all(re.fullmatch(r"\$?[^\W\d]\w*(,?\0){3,}", each) for each in common)
        unnamed = tagged if len(common) > 1 else _is_glued(alike[0], lines[: shapes.index(common[0])])
        if not (unnamed or all(map(_FIELD_NAME.search, common))):
            return None
        kept = [list(_varying(some)) for some in alike]
        names = [name for some, keep in zip(alike, kept, strict=True) for name in _names(some[0], keep)]
        repeated = Counter(short for short, _ in names)
        chosen = tuple(short if repeated[short] == 1 else full for short, full in names)
        return cls(tuple(common), chosen, tuple(each for keep in kept for each in keep), commas) if names else None

    def rows(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield a sample's values, with tabs, in place of its last line. Other lines become remarks."""
        values: list[str] = []
        turn = 0
        for line in lines:
            shape, found = _split(_DECIMAL_COMMA.sub(".", line) if self.commas else line)
            if shape != self.shapes[turn] and shape in self.shapes:
                turn, values = 0, []
            if shape == self.shapes[turn]:
                turn, values = (turn + 1) % len(self.shapes), values + found
            if values and not turn:
                yield "\t".join(compress(values, self.kept))
                values = []
            else:
                yield "#" * bool(shape)


def _split(line: str) -> tuple[str, list[str]]:
    parts = _FIELD_VALUE.split(line)
    return "".join("\0".join(parts[::2]).split()), parts[1::2]


def _has_decimal_commas(lines: Sequence[str]) -> bool:
    """Return whether commas are decimal marks, as in "0,5; -1,25": no number has a point, and no comma stands before a
    minus or another comma's digits.
    """
    text = re.sub(TIME, "", "\n".join(lines))
    return bool(re.search(r"\d,\d+[^\d\n].*\d,\d", text)) and not re.search(r"\d\.\d|\d,-|,\d+,\d", text)


def _is_glued(lines: Sequence[str], above: Sequence[str]) -> bool:
    """Return whether a number shares its cell with something else, as in "[1200] 0.5,2", and so would be lost as text.

    A header above the lines, or a cell of words that may be a label, shows a table with a column of text.
    """
    separator = next((each for each in SEPARATORS if each in lines[0]), None)
    rows = [[cell.strip('" ') for cell in line.split(separator)] for line in lines[-50:]]
    headers = (line.split(separator) for line in above if not any(map(_FIELD_VALUE.fullmatch, line.split(separator))))
    if any(len(cells) == len(rows[0]) > 1 and all(map(str.strip, cells[1:])) for cells in headers):
        return False
    texts = [set(cells) for cells in zip(*rows, strict=False) if number(cells[0]) is None and not is_date(cells[0])]
    if any(re.search(r"[^\W\d]", cell) and not _FIELD_VALUE.search(cell) for cell in map(min, texts)):
        return False
    return any(len(cells) > 3 for cells in texts)


def _varying(lines: Sequence[str]) -> Iterator[bool]:
    """Yield whether each number is a value.

    One that only belongs to the prefix, as that of a terminal or a process does, is not.
    """
    between = _FIELD_VALUE.split(lines[0])[::2]
    values = zip(*(_split(line)[1] for line in lines), strict=True)
    for i, seen in enumerate(values, start=1):
        in_prefix = not _FIELD_NAME.search("\0".join(between[:i])) and re.search(
            r"[^\W\d][:=]|>", "\0".join(between[i:])
        )
        yield not (in_prefix and len(set(seen)) == 1)


def _names(line: str, kept: Sequence[bool]) -> Iterator[tuple[str, str]]:
    """Yield two names for each kept value: the last name before it, and that with the line's first word in front."""
    first = next(iter(re.findall(r"[^\W\d]\w*", line)), "")
    name, count = "", 0
    for before in compress(_FIELD_VALUE.split(line)[:-1:2], kept):
        if found := _FIELD_NAME.findall(before):
            name, count = found[-1], 0
        count += 1
        short = f"{name or 'value'}{count if count > 1 else ''}"
        yield short, f"{first} {short}"


@dataclass(frozen=True)
class LineForm:
    """What a device prints around its values: a monitor's time stamp, brackets, a closing separator, or names.

    It turns the lines into those of a plain table, one for one, so that messages keep their numbers.
    """

    stamped: bool = False
    wrapper: re.Pattern[str] | None = None
    names: tuple[str, ...] = ()  # of "x:1 y:2" pairs
    template: Template | None = None
    coloured: bool = False  # by a terminal's escape codes
    n_numbered: int = 0  # in "label 1:0.5 7:2", where a value that is left out is 0

    @classmethod
    def of(cls, head: str, is_log: bool, slow: Sequence[str] = ()) -> "LineForm":
        """Return the form of the first lines. The `slow` readings may be named in few of them, or only later."""
        head, n_colours = COLOUR.subn("", head)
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
            names = _common_names(lines[late])
            return replace(form, names=names + _rare_names(slow, names, lines))
        return replace(form, template=template)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names, if the lines themselves give them. Their cells are then separated by tabs."""
        if self.template:
            return self.template.names
        return (*(f"x{i + 1}" for i in range(self.n_numbered)), "y") if self.n_numbered else self.names

    def plain(self, text: str, separator: str | None = None) -> str:
        """Return the text as a plain table.

        With a `separator`, the stamp becomes the first cell. Without, it is removed.
        """
        text = COLOUR.sub("", text) if self.coloured else text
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
        if self.n_numbered:
            return "\n".join(map(self._numbered, text.split("\n")))
        return "\n".join(self._named_lines(text.split("\n"))) if self.names else text

    def _named_lines(self, lines: Sequence[str]) -> list[str]:
        """Return the values of each line. Those that differ from the middle one only in numbers are read quickly."""
        middle = lines[len(lines) // 2]
        pairs = list(_PAIR.finditer(middle))
        are_plain = all(re.fullmatch(_PLAIN_VALUE, pair[2]) for pair in pairs) and not middle.startswith("#")
        if not (pairs and are_plain) or tuple(_pairs(middle)) != self.names[: len(pairs)]:
            return list(map(self._named, lines))
        ends = [0, *(end for pair in pairs for end in pair.span(2)), len(middle)]
        between = [re.escape(middle[start:stop]) for start, stop in zip(ends[::2], ends[1::2], strict=True)]
        like_middle = re.compile(f"({_PLAIN_VALUE})".join(between)).fullmatch
        rest = "\t" * (len(self.names) - len(pairs))  # the empty cells of slow readings
        return [
            "\t".join(found.groups()) + rest if (found := like_middle(line)) else self._named(line) for line in lines
        ]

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
    """Return each line's stamp, if it has one, and the rest of it."""
    parts = _PREFIX.split("\n" + text)
    return list(parts[1::2]), parts[2::2]


def _most(hits: Sequence[object]) -> bool:
    return 2 * sum(map(bool, hits)) > len(hits)


def _wrapper(lines: Sequence[str]) -> re.Pattern[str] | None:
    """Return the pattern of what encloses several values, if anything does. "(1,5)" and "1,5;" are one number with a
    decimal comma.
    """
    if _most([_BRACKETS.fullmatch(line) and re.search(r"\d[,;]? +[-\d]|\..*,|,.*,|;", line) for line in lines]):
        return _BRACKETS
    closed = [
        line.count(";") == 1 and _CLOSING.search(line) and re.search(r",.*[,.]|\..*,|[\t|]", line) for line in lines
    ]
    return _CLOSING if _most(closed) else None


def _common_names(lines: Sequence[str]) -> tuple[str, ...]:
    """Return the names that many lines have, in the order of the fullest line."""
    seen = Counter(name for line in lines for name in _pairs(line))
    fullest = max(map(_pairs, lines), key=lambda pairs: sum(seen[name] for name in pairs))
    return tuple(name for name in {**fullest, **seen} if 10 * seen[name] > len(lines))


def _rare_names(wanted: Sequence[str], common: Sequence[str], lines: Sequence[str]) -> tuple[str, ...]:
    """Return the wanted names that are not common, spelled as in the lines if any has them. A number is a position."""
    rare = [name for name in wanted if match([name], common) == [None] and not name.isdecimal()]
    seen = list({name for line in lines for name in _pairs(line)}) if rare else []
    return tuple(name if i is None else seen[i] for name, i in zip(rare, match(rare, seen), strict=True))


def _pairs(line: str) -> dict[str, str]:
    """Return a line's values by their names. A name that occurs again, as in "acc x:1 gyro x:2", is numbered."""
    pairs: dict[str, str] = {}
    for name, value in _PAIR.findall(line):
        pairs[f"{name}_{len(pairs) + 1}" if name in pairs else name] = value
    return pairs


def _is_pairs(line: str) -> bool:
    """Return whether every number has a name.

    A table with a cell such as "id:7" or a date with a T in it is not of this form.
    """
    values = _pairs(line).values()
    rest = re.sub(r"\^\d", "", _PAIR.sub("", line))
    numbers = [number(value) for value in values if re.match(r"[-+]?\.?\d", value)]
    return any(each is not None for each in numbers) and not re.search(r"(?<![^\W\d])\d", rest)
