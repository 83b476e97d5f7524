"""Training data from recordings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from edgeelm.data import limits
from edgeelm.data.chronology import Chronology, Period, period_of
from edgeelm.data.layout.encoding import Labels
from edgeelm.data.layout.groups import files_in_words
from edgeelm.data.layout.health import split_labels, warn_of_constants
from edgeelm.data.layout.roles import require_two_classes
from edgeelm.data.limits import check_size
from edgeelm.data.names import Paths, natural_order
from edgeelm.data.options import DataOptions
from edgeelm.data.recordings.context import shaft_of
from edgeelm.data.recordings.labels import healthy_files
from edgeelm.data.recordings.plan import RecordingPlan
from edgeelm.data.recordings.stretches import GROUP, RUN, TARGET, Lengths, Splitter, report_short, windows_of
from edgeelm.data.sampling import Batch, ExampleSource, gather, task_words
from edgeelm.data.sources import TableCache
from edgeelm.data.table import is_unnamed
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats
from edgeelm.model.shaft import stated_orders
from edgeelm.wording import counted, listed, names_of, quoted

FOLDER = "label"  # the target's name when folders give it


def read_recordings(paths: Paths, options: DataOptions) -> Dataset:
    plan, chronology = _in_order(RecordingPlan.of(paths, options), options.normal)
    task, files = plan.task, list(plan.recordings)
    title = str(files[0]) if len(files) == 1 else counted(len(files), "recording")
    if options.window:
        check_size(options.window, len(plan.inputs.columns), "--window")
    seen, cache, lengths = Labels(()), TableCache(), Lengths()
    splitter = Splitter(None if task == "regress" else seen, options.clips, task != "anomaly")
    for file, stretches in plan.read(splitter, "Counting windows", cache):
        lengths.add(file, stretches, task != "regress")
    normal: tuple[str, ...] = seen.names if task == "anomaly" else ()
    faulty: tuple[str, ...] = ()
    if task == "anomaly" and plan.target:
        normal, faulty = split_labels(seen.names, title, plan.target, options.normal)
    lengths.leave_out([seen.index(label) for label in faulty])
    window = options.window or lengths.pick_window(plan.inputs)
    check_size(window, len(plan.inputs.columns), "--window")
    inputs = replace(plan.inputs, window=window, hop=options.hop or window)
    plan = replace(plan, inputs=inputs)
    per_file, per_label = lengths.windows(inputs)
    short = [file for file in files if file not in per_file]
    report_short(short, len(files), window, splitter.breaks, training=True, label_column=plan.target)
    splitter.breaks.report(inputs.clips)
    counts = {seen.names[code]: count for code, count in per_label.items() if task == "classify"}
    labels = tuple(sorted(counts, key=natural_order))
    _check_labels(task, seen.names, counts, f"{title}, column {quoted(plan.target)}" if plan.target else title, window)
    rank = np.array([labels.index(name) if name in labels else -(name in faulty) for name in seen.names], dtype=float)
    read = partial(_batches, plan, splitter, rank, cache)
    values = {file: count * inputs.size for file, count in per_file.items()}
    pieces = [partial(_batches, plan.only(some), splitter, rank, None) for some in _bundles(values)]
    grouped_by = f"column {quoted(inputs.group_column)}" if inputs.group_column else "recording"
    grouped_by = files_in_words(options.group_from) if plan.groups else grouped_by
    targets = (plan.target,) if plan.target else (FOLDER,) * (task != "anomaly")
    sizes = [counts[label] for label in labels] or [per_file.total()]
    examples = ExampleSource(title, inputs, task, targets, labels, sizes, read, pieces, grouped_by, plan.layout)

    def describe(n_rows: int) -> str:
        rate = f" at {inputs.sample_rate:g} Hz" if inputs.sample_rate else ", no sample rate"
        scale = f" WAV samples are scaled to ±1: divided by {inputs.full_scale:.0f}." if inputs.full_scale else ""
        names = [column.name for column in inputs.columns]
        named = "" if names == list(plan.layout) and all(map(is_unnamed, names)) else f" ({listed(names, 12)})"
        context = f" Context: {listed(column.name for column in inputs.context)}." if inputs.context else ""
        step = "" if inputs.clips else f"one every {inputs.hop:,}, "
        return (
            f"{title}: {counted(n_rows, 'clip' if inputs.clips else 'window')} of {window:,} samples, {step}"
            f"{counted(len(names), 'channel')}{named}{rate}.{scale}{context}\n{task_words(examples)}"
        )

    dataset = gather(examples, describe)
    if inputs.shaft:
        shaft = shaft_of(inputs.context_of(dataset.x)[:, 0], stated_orders(options.orders, options.bearing))
        dataset = replace(dataset, inputs=replace(inputs, shaft=shaft))
    if task == "anomaly":
        spans = np.ptp(inputs.samples_of(np.array([dataset.low, dataset.high])), axis=(0, 1))
        warn_of_constants([column.name for column, span in zip(inputs.columns, spans, strict=True) if not span])
    first = next(iter(plan.recordings.values()))
    units = (first.outline.units[first.target],) if isinstance(first.target, int) else ()
    return chronology.dated(replace(dataset, normal_labels=normal, target_units=units, clocked=True))


def _in_order(plan: RecordingPlan, normal: Sequence[str]) -> tuple[RecordingPlan, Chronology]:
    """Return the plan with its files in order of time and, for a detector, without those that are labelled faulty."""
    recordings, detects = dict(plan.recordings), plan.task == "anomaly"
    if detects and not plan.target:
        labels = healthy_files({file: str(recording.target) for file, recording in recordings.items()}, normal)
        recordings = {file: replace(recordings[file], target=label) for file, label in labels.items()}

    def period(file: Path) -> Period | None:
        return period_of(plan.table(file), plan.inputs)

    chronology = Chronology(list(recordings), period if detects and plan.inputs.time_column else None)
    if detects:
        chronology.announce()
    return replace(plan, recordings={file: recordings[file] for file in chronology.files}), chronology


def _batches(plan: RecordingPlan, splitter: Splitter, rank: Floats, cache: TableCache | None) -> Iterator[Batch]:
    """Yield the windows of every file, in batches.

    `rank` gives the final index of each of the splitter's labels, or -1 if it is left out.
    """
    inputs, runs_before = plan.inputs, 0
    for number, (file, pieces) in enumerate(plan.read(splitter, "Reading", cache)):
        last_run = 0
        for count, (x, extra, _, starts) in enumerate(windows_of(pieces, inputs, inputs.hop)):
            target, last_run = extra[:, TARGET, None], int(extra[-1, RUN])
            if plan.task == "anomaly" and target[0, 0] >= 0 and rank[int(target[0, 0])] < 0:
                continue
            y = rank[target.astype(np.int64)] if plan.task == "classify" else target[:, : int(plan.task == "regress")]
            groups = extra[:, GROUP] if inputs.group_column else runs_before + extra[:, RUN] - 1
            groups = np.full(len(x), plan.groups[file]) if plan.groups else groups
            # Clips never overlap, however short they are.
            starts = np.array([count * inputs.window]) if inputs.clips else starts
            yield Batch(x, y, groups.astype(np.int64), starts, np.full(len(x), number))
        runs_before += last_run


def _bundles(values: Mapping[Path, int]) -> Iterable[list[Path]]:
    """Return consecutive files, as many at a time as make a piece of work."""
    bundles: dict[int, list[Path]] = {}
    for file, before in zip(values, accumulate(values.values(), initial=0), strict=False):
        bundles.setdefault(before // limits.PIECE_VALUES, []).append(file)
    return bundles.values()


def _check_labels(task: str, seen: Sequence[str], counts: Mapping[str, int], title: str, window: int) -> None:
    if task != "classify":
        return
    if lost := [label for label in seen if label not in counts]:
        raise EdgeElmError(
            f"{title}: no stretch of class {names_of(lost)} fills a window of {window:,} samples. "
            "Check its spelling, use a smaller --window, or leave that class out."
        )
    way_out = (
        "Put each class in a folder of its own, as LABEL/FILE, add a label column, or put lines of start, end and "
        "label, in seconds, in take.txt beside take.wav"
    )
    require_two_classes(seen, title, way_out)
