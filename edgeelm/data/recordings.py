"""Windows of recordings, labelled by their folders or by a column."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.data.cells import number
from edgeelm.data.channels import Outline, common_rate, differ
from edgeelm.data.dataset import DataOptions, Dataset, Rows
from edgeelm.data.encoding import Labels, group_codes, labels_of, target_values
from edgeelm.data.matching import target_names
from edgeelm.data.names import Paths, match, natural_order
from edgeelm.data.roles import CLASS_NAME, Named, looks_like_labels, require_two_classes
from edgeelm.data.sampling import Batch, Examples, gather, task_words
from edgeelm.data.signals import open_recording, recording_files
from edgeelm.data.sources import Meter
from edgeelm.data.survey import FEW
from edgeelm.data.table import Block, Table
from edgeelm.data.windows import Windows, check_size, cut
from edgeelm.data.wording import counted, listed, names_of, quoted
from edgeelm.errors import EdgeElmError, warn
from edgeelm.ir import Column, Floats, Inputs, Model

FOLDER = "label"  # the target's name when folders give it


@dataclass
class Cutter:
    """Cuts one file after another. Each window's `extra` is its target and its group."""

    inputs: Inputs
    hop: int
    labels: Labels | None  # None if the target is a quantity
    group: str | None = None
    needs_target: bool = True
    groups: dict[str, int] = field(default_factory=dict)

    def windows(
        self, table: Table, channels: Sequence[int], target: int | str, show: Callable[[Path, float], None]
    ) -> Iterator[Windows]:
        """`target` is a column's position or a folder's name."""
        group = None if self.group is None else _column(table, self.group, "--group")
        as_text = {i for i in (target if self.labels else None, group) if isinstance(i, int)}

        def pieces() -> Iterator[tuple[Floats, Floats, Floats]]:
            for block in table.read(as_text):
                extra = np.zeros((len(block), 2))
                extra[:, :1] = self._targets(block, target)
                if group is not None:
                    extra[:, 1] = group_codes(block, group, self.groups)
                keys = extra if self.labels else extra * (0, 1)
                samples = np.column_stack([_samples(block, i) for i in channels])
                yield samples, keys if self.needs_target else np.nan_to_num(keys, nan=-1), extra
                show(table.path, block.done)

        return cut(pieces(), self.inputs.window, self.hop)

    def _targets(self, block: Block, target: int | str) -> Floats | float:
        if isinstance(target, int):
            return target_values(block, [target], self.labels)
        value = self.labels.index(target) if self.labels else number(target)
        if self.needs_target and (value is None or not np.isfinite(value)):
            raise EdgeElmError(
                f"{block.path}: its folder's name is not a number to regress. Name a column with --target."
            )
        return value or 0.0


def _samples(block: Block, channel: int) -> Floats:
    samples = block.numbers(channel)
    block.refuse(np.isnan(samples), channel, "a sample is missing. Fill it in, or split the recording there.")
    return samples


def _column(table: Table | Outline, name: str, purpose: str) -> int:
    if (position := match([name], table.names)[0]) is None:
        raise EdgeElmError(
            f"{table.path}: it has no column {quoted(name)} for {purpose}. Give all files the same columns."
        )
    return position


def _report_short(short: Sequence[Path], n_files: int, window: int) -> None:
    cause = f"shorter than one window of {window:,} samples (or the label changes sooner)"
    if len(short) == n_files:
        raise EdgeElmError(f"{listed(short)}: {cause}. Record for longer, or train with a smaller --window.")
    if short:
        warn(f"skipped {listed(short)}: {cause}.")


def _label_column(outline: Outline, named: Named, folders: set[str], task: str) -> int | None:
    if named.targets or len(outline.names) < 2:
        return named.targets[0] if named.targets else None
    spare = [i for i in range(len(outline.names)) if i not in (*named.drop, named.group, named.time)]
    likely = [i for i in spare if looks_like_labels(outline.profiles[i])]
    if by_name := [i for i in likely if CLASS_NAME.fullmatch(outline.names[i])]:
        return by_name[-1]
    if len(folders) > 1 or not spare:
        return None
    if likely:
        return likely[-1]
    last = outline.profiles[spare[-1]]
    return spare[-1] if task == "regress" or (task != "anomaly" and last.whole and len(last.values) <= FEW) else None


@dataclass(frozen=True)
class Plan:
    """How a set of training recordings is to be read."""

    folders: Mapping[Path, str]
    outlines: Mapping[Path, Outline]
    inputs: Inputs
    task: str
    target: str | None  # the label column; without one, folders give the labels
    group: str | None

    @classmethod
    def of(cls, paths: Paths, options: DataOptions, window: int) -> "Plan":
        folders = recording_files(paths, labelled=options.task != "anomaly" and not options.target)
        meter, outlines = Meter(list(folders), "Scanning"), {}
        widest = None
        for file in folders:
            outline = Outline.of(open_recording(file))
            if widest is None or len(outline.names) > len(widest.names):
                widest = outline
            outlines[file] = outline.without(())
            meter.show(file, 1)
        assert widest is not None
        named = Named.of(open_recording(widest.path), options)
        target = _label_column(widest, named, set(folders.values()), options.task)
        aside = [widest.names[i] for i in (target, named.group, named.time, *named.drop) if i is not None]
        outlines = {file: outline.without(aside) for file, outline in outlines.items()}
        rate, signals = common_rate(list(outlines.values())), outlines[widest.path].signals
        if not signals:
            raise EdgeElmError(f"{widest.path}: no column of numbers is left as a channel. Check --target and --drop.")
        if unused := [name for i, name in enumerate(widest.names) if i not in signals and name not in aside]:
            progress.note(f"Dropped {names_of(unused)}: times, counters and text are not channels.")
        check_size(window, len(signals), "--window")
        columns = tuple(Column(widest.names[i]) for i in signals)
        task = options.task
        if task == "auto":
            quantity = target is not None and not (widest.profiles[target].is_text or widest.profiles[target].whole)
            task = "regress" if quantity else "classify"
        target_name, group = (None if i is None else widest.names[i] for i in (target, named.group))
        inputs = Inputs(columns, "recording", window, options.hop or window, rate)
        return cls(folders, outlines, inputs, task, target_name, group)

    def windows(self, cutter: Cutter, activity: str) -> Iterator[tuple[Path, Windows]]:
        meter = Meter(list(self.folders), activity)
        for file, outline in self.outlines.items():
            channels = outline.channels([column.name for column in self.inputs.columns])
            target = self.folders[file] if self.target is None else _column(outline, self.target, "the target")
            for windows in cutter.windows(open_recording(file), channels, target, meter.show):
                yield file, windows
            meter.show(file, 1)


def read_recordings(paths: Paths, options: DataOptions) -> Dataset:
    plan = Plan.of(paths, options, options.window or 1)
    inputs, task, files = plan.inputs, plan.task, list(plan.folders)
    title = str(files[0]) if len(files) == 1 else counted(len(files), "recording")
    seen = Labels(())
    cutter = Cutter(inputs, inputs.hop, None if task == "regress" else seen, plan.group, task != "anomaly")
    counts: Counter[str] = Counter()
    runs: dict[tuple[Path, int], int] = {}
    for file, windows in plan.windows(cutter, "Counting windows"):
        runs.setdefault((file, windows.run), len(runs))
        code = windows.extra[0, 0]
        counts[seen.names[int(code)] if cutter.labels and code == code else ""] += len(windows.x)
    used = {file for file, _ in runs}
    _report_short([file for file in files if file not in used], len(files), inputs.window)
    labels = tuple(sorted(counts, key=natural_order)) if task == "classify" else ()
    _check_labels(task, seen.names, counts, title, inputs.window)
    rank = np.array([labels.index(name) if name in labels else np.nan for name in seen.names])

    def read() -> Iterator[Batch]:
        for file, (x, extra, run, starts) in plan.windows(cutter, "Reading"):
            y = rank[extra[:, :1].astype(np.int64)] if labels else extra[:, : int(task == "regress")]
            groups = extra[:, 1].astype(np.int64) if plan.group else np.full(len(x), runs[file, run])
            yield Batch(x, y, groups, starts)

    grouped_by = f"column {quoted(plan.group)}" if plan.group else "recording"
    targets = (plan.target,) if plan.target else (FOLDER,) * (task != "anomaly")
    sizes = [counts[label] for label in labels] or [counts.total()]
    examples = Examples(title, inputs, task, targets, labels, sizes, read, grouped_by)

    def describe(n_rows: int) -> str:
        rate = f" at {inputs.sample_rate:g} Hz" if inputs.sample_rate else ""
        scale = " WAV samples are scaled to ±1." * any(file.suffix.lower() == ".wav" for file in files)
        return (
            f"{title}: {counted(n_rows, 'window')} of {inputs.window:,} samples, one every {inputs.hop:,}, "
            f"{counted(len(inputs.columns), 'channel')}{rate}.{scale}\n{task_words(examples)}"
        )

    return gather(examples, describe)


def _check_labels(task: str, seen: Sequence[str], counts: Mapping[str, int], title: str, window: int) -> None:
    if task == "anomaly" and len(seen) > 1:
        warn(
            f"{title}: labelled {names_of(seen, 4)}, but a detector learns all of it as normal. "
            "Train it on the healthy recordings alone."
        )
    if task != "classify":
        return
    if lost := [label for label in seen if label not in counts]:
        raise EdgeElmError(
            f"{title}: no stretch of class {names_of(lost)} fills a window of {window:,} samples. "
            "Check its spelling, use a smaller --window, or leave that class out."
        )
    require_two_classes(seen, title, "Put each class in a folder of its own, as LABEL/FILE, or add a label column")


def recording_rows(paths: Paths, model: Model, targets: bool, hop: int) -> Iterator[Rows]:
    folders = recording_files(paths, labelled=targets and model.task != "anomaly")
    labels = labels_of(model)
    cutter = Cutter(model.inputs, hop, labels, needs_target=targets and model.task != "anomaly")
    meter, short = Meter(list(folders)), []
    for file, folder in folders.items():
        table = open_recording(file)
        outline = Outline.of(table)
        if differ(outline.sample_rate, model.inputs.sample_rate):
            raise EdgeElmError(
                f"{file}: it was sampled at {outline.sample_rate:g} Hz, but the model was trained at "
                f"{model.inputs.sample_rate:g} Hz. Resample it."
            )
        column = _trained_label_column(outline, model)
        channels = outline.without([] if column is None else [outline.names[column]]).channels(
            [each.name for each in model.inputs.columns]
        )
        short.append(file)
        for x, extra, _, starts in cutter.windows(table, channels, folder if column is None else column, meter.show):
            short = [each for each in short if each != file]
            y = extra[:, :1] if targets and not np.isnan(extra[:, 0]).any() else None
            where: dict[str, Any] = {"file": [str(file)] * len(x), "start": starts}
            yield Rows(np.array(x), y, labels.names if labels and targets else getattr(model.head, "labels", ()), where)
        meter.show(file, 1)
    _report_short(short, len(folders), model.inputs.window)


def _trained_label_column(outline: Outline, model: Model) -> int | None:
    if len(outline.names) <= len(model.inputs.columns):
        return None
    named = [position for position in match(target_names(model), outline.names) if position is not None]
    likely = [i for i, name in enumerate(outline.names) if i not in outline.signals and CLASS_NAME.fullmatch(name)]
    return next(iter(named + likely[-1:]), None)
