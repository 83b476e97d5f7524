"""Rows of a table for a trained model."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from edgeelm import progress
from edgeelm.arrays import rows_by_value
from edgeelm.data.chronology import Chronology, FileClock, TimeFollower
from edgeelm.data.layout.encoding import Labels, input_values, labels_of, locate, recorded, target_names, target_values
from edgeelm.data.layout.health import HEALTHY
from edgeelm.data.layout.roles import LABEL_NAME, STATE_NAME
from edgeelm.data.names import position_of, positions_of
from edgeelm.data.options import flags_of
from edgeelm.data.recordings.labels import labels_by_path
from edgeelm.data.sources import Meter, open_table
from edgeelm.data.table import Table, TableBlock, row_slices
from edgeelm.data.timing import of_one_group, read_times
from edgeelm.dataset import Indices, Rows
from edgeelm.errors import EdgeElmError, warn
from edgeelm.model import Floats, Inputs, Model
from edgeelm.wording import counted, names_of, quoted


class Alignment:
    """A record of the empty rows that reading leaves out of a file, by which each answer stays beside its row.

    An empty row above the last row of data keeps its place among the answers, and one below it is stray. If the model
    `answers_gaps` in every input, such a row is an example like any other. Otherwise its answer is empty.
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


class _Timeline:
    """A cursor that places the rows of tables in time, a block after another. In service, each group has its own."""

    def __init__(self, chronology: Chronology, inputs: Inputs, in_service: bool) -> None:
        self._inputs, self._in_service = inputs, in_service
        self._numbers: dict[str, int] = {}  # of the groups
        self._followers: dict[str, TimeFollower] = defaultdict(lambda: TimeFollower(chronology, inputs, hop=1))
        # These describe the file that is being read.
        self._file: Path | None = None
        self._clock: FileClock | None = None
        self._is_disordered = False  # whether its clock shows that its rows are not in order of time

    def placed(self, file: Path, block: TableBlock, group: int | None, rows: Rows) -> Rows:
        """Return the rows of this block with their times, their machines and the starts of their histories."""
        if file != self._file:
            self._start(file, of_one_group(block, group))
        readings = read_times(block, self._clock.timing.column) if self._clock else np.zeros(len(block))
        begins, machines = np.zeros(len(block), dtype=bool), np.zeros(len(block), dtype=np.int64)
        times, seconds = np.zeros((2, len(block)))
        groups = [("", np.arange(len(block)))]
        if self._in_service and group is not None:
            groups = rows_by_value(block.texts(group).cells())
        for name, own in groups:
            follower = self._followers[name]
            begins[own], times[own], seconds[own] = follower.place_rows(file, self._clock, readings[own])
            machines[own] = self._numbers.setdefault(name, len(self._numbers))
        where = dict(rows.where)
        if rows.y is None and follower.tells_time:
            where["time"] = follower.texts(times)
        begins |= self._is_disordered
        return replace(rows, where=where, begins=begins, times=times, seconds=seconds, machines=machines)

    def _start(self, file: Path, block: TableBlock) -> None:
        self._file, self._clock = file, FileClock.find(block, self._inputs)
        trained = position_of(self._inputs.time_column, block.names)
        if self._clock:
            self._is_disordered = self._clock.timing.step < 0
        else:  # a column that goes back often is not taken for a clock
            self._is_disordered = trained is not None and bool((np.diff(read_times(block, trained)) < 0).any())
        if self._is_disordered and self._in_service:
            warn(f"{file}: its rows are not in order of time, so the monitor judges each alone. Sort it, oldest first.")


def table_rows(files: Sequence[Path], model: Model, targets: bool, in_service: bool) -> Iterator[Rows]:
    """Read tables for a model. Plain answers stay in the order of the files, so as to stand beside their rows."""
    chronology = Chronology(files, partial(_open, model=model) if in_service else None, model.inputs)
    if in_service:
        chronology.announce()
    in_order = chronology.files if in_service or targets else list(files)
    names_files = in_service and (targets or in_order != list(files))
    labels, meter, timeline = labels_of(model), Meter(in_order), _Timeline(chronology, model.inputs, in_service)
    by_path = _health_by_path(files) if targets and model.task == "anomaly" else {}
    keeps_unlabelled = in_service or model.task == "anomaly"
    n_rows = n_unlabelled = 0
    for file in in_order:
        table = _open(file, model)
        table.announce()
        alignment = Alignment(file, bool(model.gaps_allowed.all()))
        group = position_of(model.inputs.group_column, table.names)
        for block, x, y in _encoded_blocks(table, model, targets, labels):
            empty_rows = [] if targets else alignment.empty_before(block).tolist()
            meter.show(file, block.done)
            kept = np.full(len(y), True) if keeps_unlabelled else ~np.isnan(y.sum(axis=1))
            n_rows, n_unlabelled = n_rows + int(kept.sum()), n_unlabelled + int((~kept).sum())
            if not kept.any():
                continue
            path_labels = tuple(dict.fromkeys(by_path.values())) if not y.shape[1] else ()
            if labels and path_labels:
                y = np.full((len(x), 1), float(labels.index(by_path[file])))
            if not kept.all():
                block, x, y = block.take(kept), x[kept], y[kept]
            where = {"file": [str(file)] * len(x)} if names_files else {}
            if targets and in_service and group is not None:  # the report tells machines apart by this and the file
                where[f"group({model.inputs.group_column})"] = block.texts(group).cells()
            names = labels.names if labels else ()
            rows = Rows(x, y if y.shape[1] else None, names, where, empty_rows=empty_rows, path_labels=path_labels)
            rows = timeline.placed(file, block, group, rows)
            yield from _with_empty_rows(rows) if empty_rows and alignment.answers_gaps else [rows]
        alignment.report()
        meter.show(file, 1)
    if n_unlabelled:
        progress.note(f"Skipped {counted(n_unlabelled, 'row')} with no target.")
    if not n_rows:
        raise EdgeElmError(f"{files[0]}: there are no rows of data{' with a target' * targets}. Check the file.")


def _encoded_blocks(
    table: Table, model: Model, targets: bool, labels: Labels | None
) -> Iterator[tuple[TableBlock, Floats, Floats]]:
    """Yield each block with its inputs and its targets. There may be no targets, if they are a detector's labels."""
    inputs, outputs = locate(table, model)
    if not targets:
        outputs = []
    elif model.task == "anomaly":
        outputs = _detector_labels(table, model, inputs, outputs or [])
    elif outputs is None:
        wanted = names_of(target_names(model)) or "with the right answers"
        raise EdgeElmError(f"{table.path}: it lacks the target column {wanted}. Add it, or use `edgeelm predict`.")
    columns = dict(zip(inputs, model.inputs.columns, strict=True))
    as_text = {i for i, column in columns.items() if column.categories} | set(outputs if labels else ())
    gaps_allowed = model.gaps_allowed[: len(inputs)]
    for block in (table.read_all or table.read)(as_text):
        x = input_values(block, columns)
        refused = np.isnan(x) & ~gaps_allowed
        if refused.any():
            i = int(np.argwhere(refused)[0, 1])
            cause = "there is no value, and this input had no gaps in training. Fill the cell in or delete the row."
            block.refuse(refused[:, i], inputs[i], cause)
        yield block, x, target_values(block, outputs, labels)


def _detector_labels(table: Table, model: Model, inputs: Sequence[int], located: Sequence[int]) -> list[int]:
    """Return the column, if any, that says which rows are healthy. `located` is from `locate`, and may be a guess."""
    trained, targets = recorded(model, "columns"), target_names(model)
    same = positions_of(targets, table.names)
    named = [i for i, name in enumerate(table.names) if i not in inputs and LABEL_NAME.fullmatch(name)][::-1]
    plain = [i for i in named if not STATE_NAME.fullmatch(table.names[i])]
    # Healthy data often has no labels, so a column that was added for the test says more than one taken for them.
    added = [i for i in plain if table.names[i] not in trained]
    ranked = list(dict.fromkeys([*(i for i in same if i in plain), *added, *same, *plain, *named, *located]))
    if ranked and table.has_header and (len(ranked) > 1 or ranked[0] not in (*same, *named)):
        progress.note(f"The labels are taken from column {quoted(table.names[ranked[0]])}.")
    return ranked[:1]


def _open(file: Path, model: Model) -> Table:
    n_inputs = max(len(recorded(model, "columns")) - 1, model.inputs.size)
    return open_table(file, flags=flags_of(model), n_inputs=n_inputs)


def _health_by_path(files: Sequence[Path]) -> dict[Path, str]:
    """Return the labels that folders or names give a detector's tables, if they tell healthy ones from others."""
    labels = labels_by_path({file: file.absolute().parent.name for file in files})
    names = set(labels.values())
    return labels if len(names) > 1 and any(map(HEALTHY.fullmatch, names)) else {}


def _with_empty_rows(rows: Rows) -> Iterator[Rows]:
    """Put the empty rows back, as examples with a gap in every input, a bounded number at a time."""
    assert rows.begins is not None and rows.machines is not None
    n_rows, width = rows.x.shape
    sources = np.insert(np.arange(n_rows), rows.empty_rows, n_rows)
    x, begins = np.vstack([rows.x, np.full(width, np.nan)]), np.r_[rows.begins, False]
    machines = np.r_[rows.machines, rows.machines[-1]]
    where = {name: np.array([*cells, ""], dtype=object) for name, cells in rows.where.items()}
    for part in row_slices(len(sources), width):
        chosen = sources[part]
        shown = {name: cells[chosen] for name, cells in where.items()}
        yield Rows(x[chosen], None, rows.labels, shown, begins[chosen], machines=machines[chosen])
