"""Keeping one answer beside each row of a table, although reading leaves its empty rows out."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgeelm import progress
from edgeelm.data.dataset import Indices
from edgeelm.data.table import TableBlock
from edgeelm.wording import counted


class Alignment:
    """An empty row above a file's last row of data keeps its place among the answers. One below it is stray.

    If the model `answers_gaps` in every input, such a row is an example like any other. Otherwise its answer is empty.
    """

    def __init__(self, path: Path, answers_gaps: bool) -> None:
        self.path, self.answers_gaps = path, answers_gaps
        self.empty_rows: list[int] = []
        self.other_lines: list[int] = []
        self.last_row = 0

    def empty_before(self, block: TableBlock) -> Indices:
        """Return, for each empty row that lies above the end of the block, the position of the next row of data."""
        first = bisect_left(self.empty_rows, self.last_row)
        self.empty_rows += block.empty_rows
        self.other_lines += block.other_lines
        if len(block):
            self.last_row = int(block.rows[-1])
        return np.searchsorted(block.rows, self.empty_rows[first : bisect_left(self.empty_rows, self.last_row)])

    def report(self) -> None:
        n_inside = bisect_left(self.empty_rows, self.last_row)
        inside, below = self.empty_rows[:n_inside], self.empty_rows[n_inside:]
        if inside and self.answers_gaps:
            progress.note(f"{self._naming(inside, 'empty row')} answered with every input filled in.")
        elif inside:
            progress.note(f"{self._naming(inside, 'empty row')} given an empty answer.")
        if below and self.answers_gaps:
            progress.note(f"{self._naming(below, 'empty row')} skipped at the end. For an answer, write NA in a cell.")
        if others := self.other_lines[: bisect_left(self.other_lines, self.last_row)]:
            progress.note(f"{self._naming(others, 'line')} skipped as blank, a remark or a header, with no answer.")

    def _naming(self, rows: Sequence[int], noun: str) -> str:
        where = f"row {rows[0]}" if len(rows) == 1 else f"from row {rows[0]}"
        return f"{self.path}: {counted(len(rows), noun)} ({where})"
