"""Training data from tables: one example a row."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from edgeelm import progress
from edgeelm.data.chronology import Chronology
from edgeelm.data.layout.encoding import Labels, Vocabulary, group_codes, input_values, target_values
from edgeelm.data.layout.groups import group_column, groups_in_words, groups_of_files
from edgeelm.data.layout.health import label_column, label_texts, split_labels, warn_of_constants
from edgeelm.data.layout.roles import (
    LABEL_NAME,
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
from edgeelm.data.layout.survey import FEW, Profile, Survey, survey
from edgeelm.data.options import DataOptions
from edgeelm.data.recordings.labels import healthy_files
from edgeelm.data.recordings.wide import WIDE
from edgeelm.data.sampling import Batch, gather, task_words
from edgeelm.data.sources import Tables, open_table
from edgeelm.data.table import TableBlock, is_unnamed
from edgeelm.data.timing import Clock, best, of_one_group, settled_rate
from edgeelm.dataset import Dataset, Mask
from edgeelm.errors import EdgeElmError
from edgeelm.model import Column, Inputs
from edgeelm.wording import counted, names_of, quoted


@dataclass(frozen=True)
class Roles:
    """The part that each column and each file plays. It can be pickled, for another process to read some rows."""

    task: str
    columns: Mapping[int, Column]  # the inputs, by position
    targets: Sequence[int]  # of a detector, the columns of its labels, if it has any
    classes: Mapping[str, int]  # with the number of rows of each
    healthy: tuple[str, ...]  # the labels that a detector learns
    faulty: tuple[str, ...]  # and those that it leaves out
    clocks: Sequence[int]
    group: int | None
    files: Mapping[Path, int]  # their numbers, by absolute path
    file_groups: Mapping[Path, int]  # by absolute path too

    def is_healthy(self, block: TableBlock) -> Mask:
        texts, faulty = block.texts(self.targets[0]), Vocabulary(self.faulty)
        return texts.spread([text not in faulty for text in texts.distinct])

    def batches(self, read: Callable[[], Iterable[TableBlock]]) -> Iterator[Batch]:
        """Yield the examples in each block, without the rows that have no target or are labelled faulty."""
        labels = Labels(self.classes, complete=True) if self.classes else None
        seen_groups: dict[str, int] = {}
        for block in read():
            y = target_values(block, [] if self.task == "anomaly" else self.targets, labels)
            groups = None if self.group is None else group_codes(block, self.group, seen_groups)
            path = block.path.absolute()
            if self.file_groups:
                groups = np.full(len(block), self.file_groups[path])
            x = input_values(block, self.columns)
            kept = self.is_healthy(block) if self.faulty else ~np.isnan(y).any(axis=1)
            rows = slice(None) if kept.all() else kept
            files = np.full(kept.sum(), self.files[path])
            yield Batch(x[rows], y[rows], None if groups is None else groups[rows], files=files)


def read_tables(files: Sequence[Path], options: DataOptions) -> Dataset:
    """Read the training rows, without the inputs that turn out to give the answer away."""
    chronology = _in_order(files, options)
    tables = Tables.open(chronology.files, partial(open_table, flags=options.flags))
    tables.first.announce()
    named = NamedColumns.of(tables.names, tables.first.path, options)
    found, targets = _survey_with_targets(tables, named, options.task)
    roles = _roles(found, targets, named, options)
    if roles.task == "regress":  # numbers are read faster than their spelling
        found = replace(found, as_text=set(found.as_text) - set(targets))
    dataset = _gathered(found, roles, options)
    if leaks := leaking_inputs(dataset, [tables.names[i] for i in named.keep]):
        columns = {i: column for i, column in roles.columns.items() if column.name not in leaks}
        dataset = _gathered(found, replace(roles, columns=columns), options)
    if dataset.n_rows < found.n_rows and not roles.faulty:
        n_dropped = found.n_rows - dataset.n_rows
        progress.note(f"Dropped {counted(n_dropped, 'row')} with no value for {names_of(dataset.targets)}.")
    _check_inputs(dataset, tables.title)
    hint = _other_task(found.profiles[targets[0]], roles.task) if len(targets) == 1 and options.task == "auto" else ""
    description = f"{tables.title}: {_size_in_words(dataset, tables.first.has_header)}.\n{task_words(dataset)}{hint}"
    return chronology.dated(replace(dataset, description=description))


def _in_order(files: Sequence[Path], options: DataOptions) -> Chronology:
    """Sort the tables by time. For a detector, leave out those whose folders or names label them as faulty."""
    if options.task != "anomaly" or len(files) == 1:
        return Chronology(files)
    opener = partial(open_table, flags=options.flags)
    if not (options.target or any(map(LABEL_NAME.fullmatch, opener(files[0]).names))):
        files = list(healthy_files({file: file.absolute().parent.name for file in files}, options.normal))
    chronology = Chronology(files, opener)
    chronology.announce()
    return chronology


def _survey_with_targets(tables: Tables, named: NamedColumns, task: str) -> tuple[Survey, list[int]]:
    """Survey the tables, and find their targets. Labels must keep their spelling, so a wrong guess takes two passes."""

    def survey_for(targets: list[int]) -> Survey:
        as_text = {*([] if named.group is None else [named.group]), *(targets if task == "classify" else [])}
        inputs = [i for i in named.others if i not in targets]
        target = targets[0] if targets and task in ("auto", "classify") else None
        check = partial(refuse_many_texts, inputs=inputs, target=target, title=tables.title)
        return survey(tables, as_text, set(targets[:1]) - as_text, check)

    guess = named.targets or named.others[-tables.first.n_targets :]
    found = survey_for(guess)
    if len(guess) != 1 or named.targets or task == "anomaly":
        return found, guess
    targets = [default_target(found.profiles, named.others, tables.title)]
    return (found if targets == guess else survey_for(targets)), targets


def _roles(found: Survey, targets: list[int], named: NamedColumns, options: DataOptions) -> Roles:
    tables, profiles, title = found.tables, found.profiles, found.tables.title
    task, group = options.task, named.group
    healthy: tuple[str, ...] = ()
    faulty: tuple[str, ...] = ()
    if task == "anomaly" and not named.targets:
        targets = _detector_labels(profiles, named.others, targets)
    if task == "anomaly" and targets:
        labels = profiles[targets[0]]
        healthy, faulty = split_labels(label_texts(labels), title, labels.name, options.normal)
    candidates = [i for i in named.others if i not in targets]
    clocks = [i for i, profile in enumerate(profiles) if is_time(profile)]
    if task == "anomaly":
        candidates, other_clocks = _without_annotations(found, candidates, targets, named.keep)
        clocks += other_clocks
    if group is None and not options.group_from:
        group = group_column(profiles, candidates, named.keep)
    columns = choose_inputs(profiles, [i for i in candidates if i != group], named.keep, title)
    if task != "anomaly":
        task = choose_task([profiles[i] for i in targets], task, title)
    classes = class_counts(profiles[targets[0]], title) if task == "classify" else {}
    if task != "anomaly" and not named.targets:
        _refuse_unlikely_target(profiles, targets[0], title)
    groups = groups_of_files(dict.fromkeys(tables.files, ""), options.group_from, has_column=group is not None)
    numbers = {file.absolute(): number for number, file in enumerate(tables.files)}
    file_groups = {file.absolute(): number for file, number in groups.items()}
    return Roles(task, columns, targets, classes, healthy, faulty, clocks, group, numbers, file_groups)


def _refuse_unlikely_target(profiles: Sequence[Profile], target: int, title: str) -> None:
    if is_row_number(profiles[target], target):
        raise EdgeElmError(
            f"{title}: the last column, {quoted(profiles[target].name)}, looks like row numbers. "
            "Choose the target with --target."
        )
    first = profiles[0]
    codes = first.is_text or (first.whole and len(first.values) <= FEW)
    signal = len(profiles) >= WIDE and not any(each.whole for each in profiles[1:])
    if codes and signal and is_unnamed(first.name):
        raise EdgeElmError(
            f"{title}: the first column looks like labels, and the last like a reading. Choose with "
            f"--target 1 or --target {len(profiles)}, or use --clips if each line is one window of a signal."
        )


def _detector_labels(profiles: Sequence[Profile], candidates: Sequence[int], last: list[int]) -> list[int]:
    """Return the columns of a detector's labels. If the file marks its `last` columns as targets, they go together."""
    column = label_column(profiles, candidates)
    if column is None:
        return []
    progress.note(f"Column {quoted(profiles[column].name)} looks like labels, so it is not an input of the detector.")
    return last if column in last else [column]


def _without_annotations(
    found: Survey, candidates: list[int], labels: Sequence[int], keep: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Return a detector's candidates without clocks and annotations, and the clocks that were taken out.

    A detector alarms at any input that leaves its range, as a clock or an annotation is sure to.
    """
    profiles = found.profiles
    free = [i for i in candidates if i not in keep and not (profiles[i].is_text or profiles[i].is_empty)]
    rising = found.rising_clocks([i for i in free if not (is_time(profiles[i]) or is_row_number(profiles[i], i))])
    clocks = [clock.column for clock in rising]
    after_labels = [i for i in candidates if labels and i > max(labels)]
    are_flags = after_labels != free and all(i in free and profiles[i].values <= {0, 1} for i in after_labels)
    for some, reason in (
        (clocks, "it only counts up, as a clock does"),
        (after_labels if are_flags else [], "0 or 1 after the labels, as an annotation is"),
    ):
        if 0 < len(some) < len(candidates):
            names = [profiles[i].name for i in some]
            progress.note(
                f"Dropped {names_of(names)}: {reason}. If it is an input, use {flag_for('--keep', names[0])}."
            )
            candidates = [i for i in candidates if i not in some]
    return candidates, [i for i in clocks if i not in candidates]


def _gathered(found: Survey, roles: Roles, options: DataOptions) -> Dataset:
    first, names = found.tables.first, found.tables.names
    stamps = [i for i in roles.clocks if i not in roles.columns]
    timing = best(filter(None, (Clock.of(of_one_group(next(found.blocks()), roles.group), i) for i in stamps)))
    clock = names[timing.column] if timing else None
    inputs = Inputs(
        tuple(replace(column, unit=first.unit(i)) for i, column in roles.columns.items()),
        time_column=clock,
        group_column=None if roles.group is None else names[roles.group],
        **settled_rate((timing.rate or timing.pace) if timing else None, options.sample_rate, clock),
    )
    counts = list(roles.classes.values()) or [found.n_rows]
    if roles.faulty:
        counts = [sum(int(roles.is_healthy(block).sum()) for block in found.blocks())]
    pieces = [partial(roles.batches, partial(span.read, found.as_text, options.flags)) for span in found.spans]
    return replace(
        gather(found.tables.title, inputs, counts, partial(roles.batches, found.blocks), pieces),
        task=roles.task,
        targets=tuple(names[i] for i in roles.targets),
        target_units=tuple(map(first.unit, roles.targets)),
        labels=tuple(roles.classes),
        normal_labels=roles.healthy,
        grouped_by=groups_in_words(roles.file_groups, options.group_from, inputs.group_column),
        columns=names,
        clocked=bool(timing or options.sample_rate),
    )


def _check_inputs(dataset: Dataset, title: str) -> None:
    names = np.array(dataset.inputs.names())
    if len(unfilled := names[np.isnan(dataset.low)]):
        raise EdgeElmError(f"{title}: {names_of(unfilled)} is empty in every row that has a target. Use --drop.")
    warn_of_constants(dataset)
    if dataset.has_gaps.any():
        progress.note(f"Empty cells in {names_of(names[dataset.has_gaps])} will be filled in, also on the device.")


def _size_in_words(dataset: Dataset, has_header: bool) -> str:
    n_text = sum(bool(column.categories) for column in dataset.inputs.columns)
    text = f" ({n_text} of them text)" if n_text else ""
    header = "" if has_header else ", no header"
    return f"{counted(dataset.n_rows, 'row')}, {counted(dataset.inputs.size, 'input')}{text}{header}"


def _other_task(target: Profile, task: str) -> str:
    """Return a hint at the task that the user may have meant instead, since whole numbers suit both."""
    if target.is_text or not target.whole:
        return ""
    if task == "classify":
        return " If it is a quantity, use --task regress." if len(target.values) > 2 else ""
    return " If these are classes, use --task classify." if len(target.texts) <= 100 else ""
