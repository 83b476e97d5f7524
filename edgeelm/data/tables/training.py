"""Training data from tables: one example a row."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.data.layout.encoding import Labels, group_codes, input_values, target_values
from edgeelm.data.layout.groups import files_in_words, group_column, groups_from, groups_in_names
from edgeelm.data.layout.health import HealthyLabels, label_column, label_texts, split_labels, warn_of_constants
from edgeelm.data.layout.roles import (
    NamedColumns,
    choose_inputs,
    choose_task,
    class_counts,
    default_target,
    flag_for,
    is_row_number,
    is_time,
    leaking_inputs,
    refuse_many_texts,
)
from edgeelm.data.layout.survey import FEW, Profile, ValueCounts, survey
from edgeelm.data.options import DataOptions
from edgeelm.data.recordings.wide import WIDE
from edgeelm.data.sampling import Batch, ExampleSource, gather, task_words
from edgeelm.data.sources import Tables, open_table
from edgeelm.data.table import TableBlock, is_unnamed
from edgeelm.data.timing import Clock, best, of_one_group, settled_rate
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError
from edgeelm.model import Column, Inputs
from edgeelm.wording import counted, names_of, quoted


class Roles:
    """A surveyed table, with the part that each column plays."""

    def __init__(self, files: Sequence[Path], options: DataOptions) -> None:
        tables = Tables.open(files, partial(open_table, flags=options.flags))
        tables.first.announce()
        named = NamedColumns.of(tables.names, tables.first.path, options)
        others = named.others(tables.first)
        self.title, self.group = tables.title, named.group
        self.targets = named.targets or others[-tables.first.n_targets :]
        self.found = self._survey(tables, others, options.task)
        if len(self.targets) == 1 and not named.targets and options.task != "anomaly":
            last, self.targets = self.targets, [default_target(self.found.profiles, others, self.title)]
            if self.targets != last:
                self.found = self._survey(tables, others, options.task)
        profiles = self.found.profiles
        self.normal_labels: tuple[str, ...] = ()
        self.clocks = [i for i, profile in enumerate(profiles) if is_time(profile)]
        self.healthy: HealthyLabels | None = None
        if options.task == "anomaly" or not self.targets:
            self._leave_out_labels(bool(named.targets), others, options.normal)
            others = self._without_annotations([i for i in others if i not in self.targets], named.keep)
        candidates = [i for i in others if i not in self.targets]
        if self.group is None and not options.group_from:
            self.group = group_column(profiles, candidates, named.keep)
        self.keep = [tables.names[i] for i in named.keep]
        inputs = [i for i in candidates if i != self.group]
        self.columns: dict[int, Column] = choose_inputs(profiles, inputs, named.keep, self.title)
        self.label_names = tuple(tables.names[i] for i in self.targets)
        if options.task == "anomaly":
            self.targets = []
        targets = [profiles[i] for i in self.targets]
        self.task = choose_task(targets, options.task, self.title) if targets else "anomaly"
        self.classes = class_counts(targets[0], self.title) if self.task == "classify" else {}
        self.override = _other_task(targets[0], self.task) if len(targets) == 1 and options.task == "auto" else ""
        if targets and not named.targets:
            self._doubt_target()
        if not self.classes:  # numbers are read faster than their spelling
            self.found = replace(self.found, as_text=set(self.found.as_text) - set(self.targets))

    def _doubt_target(self) -> None:
        profiles = self.found.profiles
        first, target = profiles[0], profiles[self.targets[0]]
        if is_row_number(target, self.targets[0]):
            raise EdgeElmError(
                f"{self.title}: the last column, {quoted(target.name)}, looks like row numbers. "
                "Choose the target with --target."
            )
        codes = first.is_text or (first.whole and len(first.values) <= FEW)
        signal = len(profiles) >= WIDE and not any(each.whole for each in profiles[1:])
        if codes and signal and is_unnamed(first.name):
            raise EdgeElmError(
                f"{self.title}: the first column looks like labels, and the last like a reading. Choose with "
                f"--target 1 or --target {len(profiles)}, or use --clips if each line is one window of a signal."
            )

    def _survey(self, tables: Tables, others: Sequence[int], task: str) -> ValueCounts:
        as_text = {*([] if self.group is None else [self.group]), *(self.targets if task == "classify" else [])}
        inputs = [i for i in others if i not in self.targets]
        target = self.targets[0] if self.targets and task in ("auto", "classify") else None
        check = partial(refuse_many_texts, inputs=inputs, target=target, title=self.title)
        return survey(tables, as_text, set(self.targets[:1]) - as_text, check)

    def _leave_out_labels(self, named: bool, others: Sequence[int], normal: Sequence[str]) -> None:
        if not named:
            column = label_column(self.found.profiles, others)
            if column is None:
                self.targets = []
                return
            self.targets = self.targets if column in self.targets else [column]
            progress.note(
                f"Column {quoted(self.found.profiles[column].name)} looks like labels, so it is not an input of the "
                "detector."
            )
        profiles = [self.found.profiles[i] for i in self.targets]
        self.normal_labels = label_texts(profiles[0])
        healthy, faulty = split_labels(self.normal_labels, self.title, profiles[0].name, normal)
        if faulty:
            self.normal_labels, self.healthy = healthy, HealthyLabels(self.targets[0], faulty)

    def _without_annotations(self, candidates: list[int], keep: Sequence[int]) -> list[int]:
        """Return the candidates without clocks and annotations.

        A detector alarms at any input that leaves its range, as a clock or an annotation is sure to.
        """
        profiles, first = self.found.profiles, next(self.found.blocks())
        free = [i for i in candidates if i not in keep and not (profiles[i].is_text or profiles[i].is_empty)]
        timings = (Clock.of(first, i) for i in free if profiles[i].rising and not is_time(profiles[i]))
        clocks = [
            timing.column for timing in timings if timing and not is_row_number(profiles[timing.column], timing.column)
        ]
        flags = [i for i in free if self.targets and i > max(self.targets) and profiles[i].values <= {0, 1}]
        if flags != [i for i in candidates if self.targets and i > max(self.targets)] or flags == free:
            flags = []
        for some, reason in (
            (clocks, "it only counts up, as a clock does"),
            (flags, "0 or 1 after the labels, as an annotation is"),
        ):
            if some and len(some) < len(candidates):
                names = [profiles[i].name for i in some]
                progress.note(
                    f"Dropped {names_of(names)}: {reason}. If it is an input, use {flag_for('--keep', names[0])}."
                )
                candidates = [i for i in candidates if i not in some]
                self.clocks += some if some is clocks else []
        return candidates

    @property
    def grouped_by(self) -> str | None:
        return None if self.group is None else f"column {quoted(self.found.tables.names[self.group])}"


@dataclass(frozen=True)
class Encoder:
    """An encoder that turns blocks into examples, without the rows that have no target."""

    columns: Mapping[int, Column]
    targets: Sequence[int]
    labels: Labels | None
    group: int | None
    files: Mapping[Path, int]  # their numbers, by absolute path
    file_groups: Mapping[Path, int]
    healthy: HealthyLabels | None

    def batches(self, read: Callable[[], Iterable[TableBlock]]) -> Iterator[Batch]:
        seen: dict[str, int] = {}
        for block in read():
            y = target_values(block, self.targets, self.labels)
            groups = None if self.group is None else group_codes(block, self.group, seen)
            path = block.path.absolute()
            if self.file_groups:
                groups = np.full(len(block), self.file_groups[path])
            x, known = input_values(block, self.columns), ~np.isnan(y).any(axis=1)
            if self.healthy:
                known &= self.healthy.rows(block)
            rows: Any = slice(None) if known.all() else known
            yield Batch(
                x[rows], y[rows], None if groups is None else groups[rows], None, np.full(known.sum(), self.files[path])
            )


def _other_task(target: Profile, task: str) -> str:
    if target.is_text or not target.whole:
        return ""
    if task == "classify":
        return "regress" if len(target.values) > 2 else ""
    return "classify" if len(target.texts) <= 100 else ""


def read_tables(files: Sequence[Path], options: DataOptions) -> Dataset:
    """Read the training rows, without the inputs that turn out to give the answer away."""
    roles = Roles(files, options)
    groups = {}
    if options.group_from:
        groups = groups_from(options.group_from, files)
    elif roles.group is None:
        groups = groups_in_names(dict.fromkeys(files, ""))
    dataset = _gathered(roles, files, groups, options)
    if leaks := leaking_inputs(dataset, roles.keep):
        roles.columns = {i: column for i, column in roles.columns.items() if column.name not in leaks}
        dataset = _gathered(roles, files, groups, options)
    if dataset.n_rows < roles.found.n_rows and not roles.healthy:
        n_dropped = roles.found.n_rows - dataset.n_rows
        progress.note(f"Dropped {counted(n_dropped, 'row')} with no value for {names_of(dataset.targets)}.")
    _check(dataset, roles.title)
    return replace(dataset, target_units=tuple(map(roles.found.tables.first.unit, roles.targets)))


def _gathered(roles: Roles, files: Sequence[Path], groups: Mapping[Path, int], options: DataOptions) -> Dataset:
    found = roles.found
    labels = Labels(roles.classes, complete=True) if roles.classes else None
    numbers = {file.absolute(): number for number, file in enumerate(files)}
    file_groups = {file.absolute(): group for file, group in groups.items()}
    encoder = Encoder(roles.columns, roles.targets, labels, roles.group, numbers, file_groups, roles.healthy)
    names = found.tables.names
    stamps = [i for i in roles.clocks if i not in roles.columns]
    timing = best(filter(None, (Clock.of(of_one_group(next(found.blocks()), roles.group), i) for i in stamps)))
    clock = names[timing.column] if timing else None
    inputs = Inputs(
        tuple(replace(column, unit=found.tables.first.unit(i)) for i, column in roles.columns.items()),
        time_column=clock,
        group_column=None if roles.group is None else names[roles.group],
        **settled_rate((timing.rate or timing.pace) if timing else None, options.sample_rate, clock),
    )
    counts = list(roles.classes.values()) or [found.n_rows]
    if healthy := roles.healthy:
        counts = [sum(int(healthy.rows(block).sum()) for block in found.blocks())]
    examples = ExampleSource(
        roles.title,
        inputs,
        roles.task,
        roles.label_names,
        tuple(roles.classes),
        counts,
        partial(encoder.batches, found.blocks),
        [partial(encoder.batches, partial(span.read, found.as_text, options.flags)) for span in found.spans],
        files_in_words(options.group_from) if groups else roles.grouped_by,
        found.tables.names,
    )

    def describe(n_rows: int) -> str:
        n_text = sum(bool(column.categories) for column in inputs.columns)
        text = f" ({n_text} of them text)" if n_text else ""
        header = "" if found.tables.first.has_header else ", no header"
        size = f"{counted(n_rows, 'row')}, {counted(inputs.size, 'input')}{text}{header}"
        return f"{roles.title}: {size}.\n{task_words(examples, roles.override)}"

    dataset = gather(examples, describe)
    return replace(dataset, normal_labels=roles.normal_labels, clocked=bool(timing or options.sample_rate))


def _check(dataset: Dataset, title: str) -> None:
    names = np.array(dataset.inputs.names())
    if len(unfilled := names[np.isnan(dataset.low)]):
        raise EdgeElmError(f"{title}: {names_of(unfilled)} is empty in every row that has a target. Use --drop.")
    if dataset.task == "anomaly":
        warn_of_constants(names[(dataset.low == dataset.high) & ~dataset.has_gaps].tolist())
    if dataset.has_gaps.any():
        progress.note(f"Empty cells in {names_of(names[dataset.has_gaps])} will be filled in, also on the device.")
