"""Cells as people type them: numbers in any common spelling, gaps, and text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edgeelm.data.libraries import pd
from edgeelm.dataset import Indices, Mask
from edgeelm.model import Floats

# In lower case. Among class names, "NA" and "None" are names like any other.
DASHES = frozenset({"-", "--", "---", "–", "—"})
NO_LABEL = DASHES | {"", "?", ".", "nan", "-nan", "+nan", "nat", "null", "(null)", "\\n", "<na>", "n/a", "#n/a"}
NO_CATEGORY = NO_LABEL | {"na", "n.a.", "#na"}
NO_NUMBER = NO_CATEGORY | {"none", "nil", "missing"}

_INVISIBLE = {0xFEFF: None, 0x200B: None, 0xA0: " ", 0x202F: " "}
_TRUTH = {"true": 1.0, "false": 0.0}
_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}((?P<by>[, '’])(\d{2,3}(?P=by))*\d{3})(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}((?P<by>[. '’])(\d{3}(?P=by))*\d{3})(,\d*)?"),
}
_UNIT = re.compile(
    r"([+-]?)([$€£¥]?) ?([+-]?[\d.,][\d.,' ]*?)"
    r"( ?[%‰$€£¥]| ?°[cf]?| [^\W\d]{1,4}(?:/\w{1,3})?|m[va]|k?hz|rpm|k?pa|m?bar|psi|[mck]m|kg|kw|ms|db)?"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAYS = (
    r"\d{4}[-/.年]\d{1,2}([-/.月]\d{1,2}日?|月)?",
    r"\d{1,2}[-/.]\d{1,2}[-/.](\d\d|\d{4})",
    rf"(\w+,? )?(\d{{1,2}}[-. ]+)?{_MONTH}[-. ]+(\d{{1,2}},? )?\d{{2,4}}",
    r"(19|20)\d{6}(?=[t_ ]\d\d:?\d\d)",
    r"(0 days )?\d{1,2}:\d\d(:\d\d([.,:]\d+)?|\.\d+)?",
)
_DATE = re.compile(rf"({'|'.join(_DAYS)})(,?[ t_]+\d\d?[:.]?\d\d.*| ?[ap]m|z)?", re.IGNORECASE)


def _with_mark(text: str, mark: str) -> float | None:
    if grouped := _GROUPED[mark].fullmatch(text):
        text = text.replace(grouped["by"], "")
    elif mark == "," and "." in text:
        return None
    text = text.replace(mark, ".")
    return float(text) if _PLAIN.fullmatch(text) else None


def _bare(text: str) -> tuple[str, str]:
    """Return a cell without its unit, and the unit."""
    text = unicodedata.normalize("NFKC", text).lower().replace("−", "-").lstrip("'")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if parts := _UNIT.fullmatch(text):
        return parts[1] + parts[3].strip(), parts[2] + (parts[4] or "").strip()
    return text, ""


def number(text: str, mark: str = ".") -> float | None:
    """Return a cell's number, NaN for a gap, or None for a word.

    The decimal `mark` only settles cells such as 1,234 that could be either.
    """
    lower = text.lower()
    if lower in NO_NUMBER:
        return np.nan
    if mark == "." and _PLAIN.fullmatch(lower):
        return float(lower)
    bare, _ = _bare(text)
    readings = (_with_mark(bare, each) for each in (mark, "," if mark == "." else "."))
    return next((value for value in readings if value is not None), _TRUTH.get(lower))


def unit_of(text: str) -> str:
    """Return the unit that a number is written with, as in 21.5 °C."""
    return "" if number(text) is None else _bare(text)[1]


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the mark that most cells prove, or None if all of them read either way."""
    lead = proofs = 0
    for text in texts:
        if "." in text or "," in text:
            bare, _ = _bare(text)
            vote = (_with_mark(bare, ",") is not None) - (_with_mark(bare, ".") is not None)
            lead, proofs = lead + vote, proofs + abs(vote)
            if proofs >= 200:
                break
    return None if not lead else "," if lead > 0 else "."


def is_ambiguous(text: str, mark: str) -> bool:
    """Return whether `mark` could be a decimal mark or a thousands separator here."""
    return re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}", text) is not None


def without_zero_decimals(text: str) -> str:
    """Return 1.0 as 1. Other text, such as 1,000 or 2.1.0, is left alone."""
    whole = re.fullmatch(r"([+-]?\d+)(\.0+|,00?)", text)
    return whole[1] if whole else text


def is_date(text: str) -> bool:
    return len(text) < 50 and _DATE.fullmatch(text) is not None and number(text) is None


def as_text(value: Any) -> str:
    """Return a cell of any type as a person would have typed it."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        text = value.strip()
        return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_INVISIBLE).strip())
    if isinstance(value, float | np.floating):
        return "" if value != value else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def _are_stamps(values: Any) -> bool:
    some = values[:100].tolist() if isinstance(values, pd.Series) and values.dtype == "str" else []
    return len(set(some)) == 100 and isinstance(some[0], str) and is_date(some[0])


@dataclass(frozen=True)
class Texts:
    """A column of text, each distinct cell held and parsed once."""

    distinct: list[str]
    codes: Indices
    mark: str = "."

    @classmethod
    def of(cls, values: Any, mark: str = ".") -> "Texts":
        if _are_stamps(values):  # which are all distinct, so that looking for repeats would only take time
            return cls([text.strip() for text in values.fillna("").tolist()], np.arange(len(values)), mark)
        codes, distinct = pd.factorize(values)
        cells = (distinct.astype(str) if distinct.dtype.kind == "M" else distinct).tolist()
        plain = set(map(type, cells)) == {str} and "".join(cells).isascii()
        texts = list(map(str.strip if plain else as_text, cells))
        if codes.min(initial=0) < 0:
            return cls([*texts, ""], np.where(codes < 0, len(texts), codes), mark)
        return cls(texts, codes, mark)

    @classmethod
    def of_strings(cls, cells: Sequence[str], mark: str = ".") -> "Texts":
        """Return a column of cells that are all text. Unlike `of`, it needs no pandas."""
        code_of = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(code_of.__getitem__, cells), np.int64, len(cells))
        return cls(list(map(as_text, code_of)), codes, mark)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Texts":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Texts([self.distinct[code] for code in used], codes, self.mark)

    def text(self, row: int) -> str:
        return self.distinct[self.codes[row]]

    def cells(self) -> Any:
        """Return an array of each row's text."""
        return self.spread(np.array(self.distinct, dtype=object))

    @property
    def are_dates(self) -> bool:
        some = [text for text in self.distinct[:50] if text]
        return 2 * sum(map(is_date, some)) > len(some)

    def counts(self) -> Indices:
        return np.bincount(self.codes, minlength=len(self.distinct))

    def spread(self, values: Any) -> Any:
        """Return one value for each distinct cell, as one for each row."""
        return np.asarray(values)[self.codes]

    @cached_property
    def parsed(self) -> tuple[Floats, Mask]:
        """For each distinct cell, its value, and whether it is a word, which has the value NaN."""
        joined = "".join(self.distinct)
        if not joined.strip("0123456789+-eE" + self.mark):
            try:
                plain = [text.replace(",", ".") or "nan" for text in self.distinct]
                return np.array(plain, dtype=np.float64), np.zeros(len(plain), dtype=bool)
            except ValueError:
                pass
        mark = decimal_mark(self.distinct[:2000]) or self.mark
        values = [number(text, mark) for text in self.distinct]
        # 5 mV beside 2 V must not be read as 5 beside 2.
        units = [_bare(text)[1] if value is not None else "" for text, value in zip(self.distinct, values, strict=True)]
        first = next(filter(None, units), "")
        words = np.array([value is None or unit not in ("", first) for value, unit in zip(values, units, strict=True)])
        return np.where(words, np.nan, np.array(values, dtype=np.float64)), words.astype(bool)


Cells = Floats | Texts


def cells_of(values: Any, keep_text: bool = False, mark: str = ".") -> Cells:
    """Return an array or pandas column as numbers if that is its type, or else as text."""
    if values.dtype.kind in "biuf" and not keep_text:
        return (
            values.to_numpy(np.float64, na_value=np.nan) if hasattr(values, "to_numpy") else values.astype(np.float64)
        )
    return Texts.of(values.astype(object) if values.dtype.kind in "SU" else values, mark)
