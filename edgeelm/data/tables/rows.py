"""Rows of a table for a trained model."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from edgeelm import progress
from edgeelm.data.chronology import Chronology, FileClock, Follower, Period, Placed, period_of
from edgeelm.data.dataset import Rows
from edgeelm.data.encoding import Labels, input_values, labels_of, target_values
from edgeelm.data.flags import flags_of
from edgeelm.data.health import HEALTHY, labels_by_path
from edgeelm.data.matching import detector_labels, locate, recorded, require_targets
from edgeelm.data.names import match
from edgeelm.data.older import needs_bare, open_bare
from edgeelm.data.sources import Meter, open_table
from edgeelm.data.table import Table, TableBlock, row_slices
from edgeelm.data.tables.alignment import Alignment
from edgeelm.data.timing import read_times
from edgeelm.errors import EdgeElmError, warn
from edgeelm.ir import Floats, Inputs, Model
from edgeelm.wording import counted


def model_blocks(
    table: Table, model: Model, targets: bool, labels: Labels | None
) -> Iterator[tuple[TableBlock, Floats, Floats]]:
    """Each block with its inputs and targets. There is no target column if it was not asked for or is optional."""
    inputs, outputs = locate(table, model)
    if model.task == "anomaly" and targets:
        outputs = detector_labels(table, model, inputs, outputs or [])
    outputs = require_targets(table, model, outputs) if targets else []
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


class _Sequence:
    """Places the rows of one table in time, a block after another."""

    def __init__(self, table: Table, inputs: Inputs, follower: Follower) -> None:
        self._file, self._inputs, self._follower = table.path, inputs, follower
        self._trained_clock, self._group = match([inputs.time_column or "", inputs.group_column or ""], table.names)
        self._clock: FileClock | None = None
        self._n_rows, self._reading = 0, np.nan
        self.is_disordered = False  # whether its clock shows that the rows are not in order of time

    def place(self, block: TableBlock) -> Placed:
        if not self._n_rows:
            self._clock = FileClock.find(block, self._inputs)
            self.is_disordered = self._goes_back(block)
        readings, pauses = self._n_rows + np.arange(len(block), dtype=float), np.zeros(len(block), dtype=bool)
        if self._clock:
            readings = read_times(block, self._clock.timing.column)
            pauses = self._clock.timing.pauses(readings, self._reading)
        self._n_rows, self._reading = self._n_rows + len(block), readings[-1]
        groups = np.zeros(len(block)) if self._group is None else block.texts(self._group).cells()
        placed = self._follower.place(self._file, self._clock, readings, pauses, groups)
        return placed._replace(begins=placed.begins | self.is_disordered)

    def _goes_back(self, block: TableBlock) -> bool:
        if self._clock:
            return self._clock.timing.step < 0
        # The column was a clock in training, and goes back too often to be taken for one here.
        return self._trained_clock is not None and bool((np.diff(read_times(block, self._trained_clock)) < 0).any())


def table_rows(files: Sequence[Path], model: Model, targets: bool, in_service: bool) -> Iterator[Rows]:
    """Read tables for a model. Plain answers stay in the order of the files, so as to stand beside their rows."""

    def period(file: Path) -> Period | None:
        return period_of(_open(file, model), model.inputs)

    chronology = Chronology(files, period if in_service else None)
    if in_service:
        chronology.announce()
    in_order = chronology.files if in_service or targets else list(files)
    names_files = in_order != list(files) and not targets
    labels, meter, follower = labels_of(model), Meter(in_order), Follower(chronology, model.inputs, hop=1)
    by_path = _health_by_path(files) if targets and model.task == "anomaly" else {}
    keeps_unlabelled = in_service or model.task == "anomaly"
    n_rows = n_unlabelled = 0
    for file in in_order:
        table = _open(file, model)
        table.announce()
        alignment = Alignment(file, bool(model.gaps_allowed.all()))
        sequence = _Sequence(table, model.inputs, follower)
        for block, x, y in model_blocks(table, model, targets, labels):
            empty_rows = [] if targets else alignment.empty_before(block).tolist()
            meter.show(file, block.done)
            kept = keeps_unlabelled | ~np.isnan(y).any(axis=1)
            n_rows, n_unlabelled = n_rows + int(kept.sum()), n_unlabelled + int((~kept).sum())
            if not kept.any():
                continue
            path_labels = tuple(dict.fromkeys(by_path.values())) if not y.shape[1] else ()
            if labels and path_labels:
                y = np.full((len(x), 1), float(labels.index(by_path[file])))
            if not kept.all():
                block, x, y = block.take(kept), x[kept], y[kept]
            placed = sequence.place(block)
            where = {"file": [str(file)] * len(x)} if names_files else {}
            if not targets and follower.tells_time:
                where["time"] = follower.texts(placed.times)
            names = labels.names if labels else ()
            rows = Rows(x, y if y.shape[1] else None, names, where, *placed, empty_rows, path_labels)
            yield from _with_empty_rows(rows) if empty_rows and alignment.answers_gaps else [rows]
        alignment.report()
        meter.show(file, 1)
        if in_service and sequence.is_disordered:
            warn(f"{file}: its rows are not in order of time, so the monitor judges each alone. Sort it, oldest first.")
    if n_unlabelled:
        progress.note(f"Skipped {counted(n_unlabelled, 'row')} with no target.")
    if not n_rows:
        raise EdgeElmError(f"{files[0]}: there are no rows of data{' with a target' * targets}. Check the file.")


def _open(file: Path, model: Model) -> Table:
    usual = partial(open_table, file, flags=flags_of(model))
    table = open_bare(file, model) if needs_bare(file, model, usual) else usual()
    if table.widened:
        return table.widened(max(len(recorded(model, "columns")) - 1, model.inputs.size))
    return table


def _health_by_path(files: Sequence[Path]) -> dict[Path, str]:
    """Return the labels that folders or names give a detector's tables, if they tell healthy ones from others."""
    labels = labels_by_path({file: file.absolute().parent.name for file in files})
    names = set(labels.values())
    return labels if len(names) > 1 and any(map(HEALTHY.fullmatch, names)) else {}


def _with_empty_rows(rows: Rows) -> Iterator[Rows]:
    """Put the empty rows back, as examples with a gap in every input, a bounded number at a time."""
    assert rows.begins is not None
    n_rows, width = rows.x.shape
    sources = np.insert(np.arange(n_rows), rows.empty_rows, n_rows)
    x, begins = np.vstack([rows.x, np.full(width, np.nan)]), np.r_[rows.begins, False]
    where = {name: np.array([*cells, ""], dtype=object) for name, cells in rows.where.items()}
    for part in row_slices(len(sources), width):
        chosen = sources[part]
        yield Rows(x[chosen], None, rows.labels, {name: cells[chosen] for name, cells in where.items()}, begins[chosen])
