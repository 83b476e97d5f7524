"""Cells as the numbers that a model takes, alike in training and afterwards."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from edgeelm.data import limits
from edgeelm.data.cells import NO_CATEGORY, NO_LABEL, NO_NUMBER, Texts, number, without_zero_decimals
from edgeelm.data.names import loose
from edgeelm.data.table import TableBlock
from edgeelm.dataset import Indices
from edgeelm.model import Column, Floats, Model


class Vocabulary:
    """A set of known texts.

    It finds a text among known ones, also when it has been respelled: 01 as 1.0, or Idle as IDLE.
    """

    def __init__(self, known: Iterable[str]) -> None:
        self.known = {text: code for code, text in enumerate(known)}
        self._spelled = {spelling_key(text): text for text in self.known}
        self._alike: dict[float | str, list[str]] = {}
        for text in self.known:
            self._alike.setdefault(_meaning(text), []).append(text)
        self.all_numbers = bool(self.known) and not any(isinstance(meaning, str) for meaning in self._alike)

    def spelling(self, text: str) -> str:
        if text in self.known:
            return text
        if (short := without_zero_decimals(text)) in self.known:
            return short
        if (key := spelling_key(text)) in self._spelled:
            return self._spelled[key]
        alike = self._alike.get(_meaning(text), [])
        return alike[0] if len(alike) == 1 else text


def spelling_key(text: str) -> str:
    """Return what the spellings of one word have in common. The letters a and A differ, as do B1_1 and B11."""
    return text if len(text) < 2 else loose(re.sub(r"(?<=\d)[\s_]+(?=\d)", "-", text))


def _meaning(text: str) -> float | str:
    value = number(text)
    return loose(text) if value is None or np.isnan(value) or loose(text)[-1] not in "0123456789e" else value


class Labels(Vocabulary):
    """The class names and their indices. A new one is added at the end.

    If `known` is `complete`, as after a survey, any spelling of a gap that is not among them is a gap.
    """

    def __init__(self, known: Iterable[str], complete: bool = False) -> None:
        super().__init__(known)
        numeric = Vocabulary(text for text in self.known if text.lower() != "none").all_numbers
        self._gaps = NO_NUMBER if complete or numeric else NO_LABEL

    def indices(self, block: TableBlock, column: int) -> Floats:
        """Return each row's class index, or NaN for a row with no label."""
        texts = block.texts(column)
        codes = [
            np.nan if text.lower() in self._gaps and text not in self.known else self.index(text)
            for text in texts.distinct
        ]
        limits.refuse_above(limits.MAX_CLASSES, len(self.known), block.path, "classes", "Check the label column.")
        return texts.spread(np.array(codes, dtype=np.float64))

    def index(self, text: str) -> int:
        text = self.spelling(text)
        self._spelled.setdefault(spelling_key(text), text)
        return self.known.setdefault(text, len(self.known))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.known)


def labels_of(model: Model) -> Labels | None:
    if model.task == "anomaly":
        return Labels(())
    return Labels(map(str, getattr(model.head, "labels", ()))) if model.task == "classify" else None


def input_values(block: TableBlock, columns: Mapping[int, Column]) -> Floats:
    """Return [rows, columns] from the block's columns at these positions."""
    values = np.empty((len(columns), len(block)))
    for out, (position, column) in zip(values, columns.items(), strict=True):
        out[:] = category_codes(block.texts(position), column) if column.categories else block.numbers(position)
    return np.ascontiguousarray(values.T)


def category_codes(texts: Texts, column: Column) -> Floats:
    """Return each text's position among the column's categories, however it is spelled."""
    vocabulary = Vocabulary(column.categories)
    gaps = {text for text in texts.distinct if text.lower() in NO_CATEGORY} - vocabulary.known.keys()
    return texts.spread(column.codes(["" if text in gaps else vocabulary.spelling(text) for text in texts.distinct]))


def target_values(block: TableBlock, positions: Sequence[int], labels: Labels | None) -> Floats:
    """Return the targets as [rows, targets].

    They are class indices if there are `labels`, and NaN where one is missing.
    """
    columns = [labels.indices(block, i) if labels else block.numbers(i) for i in positions]
    return np.column_stack(columns) if columns else np.empty((len(block), 0))


def group_codes(block: TableBlock, position: int, groups: dict[str, int]) -> Indices:
    """Return each row's group, numbered in order of appearance. New ones are added to `groups`."""
    texts = block.texts(position)
    empty = texts.spread([not text for text in texts.distinct])
    block.refuse(empty, position, "the cell is empty, and --group needs every row's group. Fill it in, or use --drop.")
    return texts.spread([groups.setdefault(text, len(groups)) for text in texts.distinct])
