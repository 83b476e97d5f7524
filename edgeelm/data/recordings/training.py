"""Training data from recordings. One pass measures their stretches, to settle the window, and a second cuts them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np

from edgeelm import progress
from edgeelm.arrays import grouped
from edgeelm.data import limits
from edgeelm.data.cache import TableCache
from edgeelm.data.chronology import Chronology
from edgeelm.data.layout.encoding import Labels
from edgeelm.data.layout.groups import groups_in_words
from edgeelm.data.layout.health import split_labels, warn_of_constants
from edgeelm.data.layout.roles import leaking_inputs, require_two_classes
from edgeelm.data.limits import check_size
from edgeelm.data.names import natural_order, resolve
from edgeelm.data.options import DataOptions
from edgeelm.data.recordings.labels import healthy_files
from edgeelm.data.recordings.plan import RecordingPlan
from edgeelm.data.recordings.stretches import GROUP, RUN, TARGET, Splitter, windows_of
from edgeelm.data.recordings.wide import MANY
from edgeelm.data.sampling import Batch, gather, task_words
from edgeelm.data.table import is_unnamed
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats, Inputs
from edgeelm.model.shaft import Order, Shaft, stated_orders
from edgeelm.runtime.windows import parts
from edgeelm.wording import counted, listed, names_of, quoted

FOLDER = "label"  # the target's name when folders give it
USUAL, SHORTEST = 1024, 16  # samples in a picked window
SECONDS = 2.6  # a few cycles of anything that is sampled slowly, such as a person's steps
WHOLE = 2048  # the most samples in recordings of one length that were cut to be examples
AUDIO_RATE, WORD_SECONDS = 4000, 2  # half the rate of a telephone, and the longest that a spoken word takes
RUNNING = 0.1  # of the highest speed; a slower shaft is starting or standing
RARE_SPEEDS = (0.1, 0.99)  # the quantiles beyond which a speed is a run-up or a glitch

Stretches = Counter[tuple[Path, str | None, int]]  # how many there are of each file, label and length


def read_recordings(paths: Sequence[Path], options: DataOptions) -> Dataset:
    """Read the recordings, and read them again without any named channel that gives the answer away."""
    dataset = _read(paths, options)
    unnamed = [column.name for column in dataset.inputs.columns if is_unnamed(column.name)]
    keep = [dataset.columns[resolve(name, dataset.columns, "--keep", paths[0])] for name in options.keep]
    if leaks := leaking_inputs(dataset, keep + unnamed):
        with progress.without_notes():
            return _read(paths, replace(options, drop=(*options.drop, *leaks)))
    return dataset


def _read(paths: Sequence[Path], options: DataOptions) -> Dataset:
    plan, chronology = _in_order(RecordingPlan.of(paths, options), options.normal)
    task, files = plan.task, list(plan.recordings)
    title = str(files[0]) if len(files) == 1 else counted(len(files), "recording")
    if options.window:
        check_size(options.window, len(plan.inputs.columns), "--window")
    seen, cache = Labels(()), TableCache()
    splitter = Splitter(None if task == "regress" else seen, options.clips, task != "anomaly")
    stretches = _count_stretches(plan, splitter, cache)
    healthy: tuple[str, ...] = seen.names if task == "anomaly" else ()
    faulty: tuple[str, ...] = ()
    if task == "anomaly" and plan.target:
        healthy, faulty = split_labels(seen.names, title, plan.target, options.normal)
        stretches = Counter({key: count for key, count in stretches.items() if key[1] not in faulty})

    window = options.window or _pick_window(stretches, plan.inputs)
    check_size(window, len(plan.inputs.columns), "--window")
    inputs = replace(plan.inputs, window=window, hop=options.hop or window)
    plan = replace(plan, inputs=inputs)
    per_file, per_label = _count_windows(stretches, inputs)
    short = [file for file in files if file not in per_file]
    splitter.report(short, len(files), window, training=True, label_column=plan.target)
    labels = tuple(sorted(seen.names, key=natural_order)) if task == "classify" else ()
    if task == "classify":
        place = f"{title}, column {quoted(plan.target)}" if plan.target else title
        _check_classes(seen.names, per_label, place, window)

    rank = np.array([labels.index(name) if name in labels else -(name in faulty) for name in seen.names], dtype=float)
    pieces = [partial(_batches, plan.only(some), splitter, rank, None) for some in _bundles(per_file, inputs.size)]
    counts = [per_label[label] for label in labels] or [per_file.total()]
    dataset = gather(title, inputs, counts, partial(_batches, plan, splitter, rank, cache), pieces)
    if inputs.shaft:
        speeds, orders = inputs.context_of(dataset.x)[:, 0], stated_orders(options.orders, options.bearing)
        inputs = replace(inputs, shaft=_shaft_of(speeds, orders))
    first = plan.recordings[files[0]]
    dataset = replace(
        dataset,
        inputs=inputs,
        task=task,
        targets=(plan.target or FOLDER,) if plan.target or task != "anomaly" else (),
        target_units=(first.outline.units[first.target],) if isinstance(first.target, int) else (),
        labels=labels,
        normal_labels=healthy,
        grouped_by=groups_in_words(plan.groups, options.group_from, inputs.group_column) or "recording",
        columns=plan.layout,
        clocked=True,
    )
    warn_of_constants(dataset)
    return chronology.dated(replace(dataset, description=f"{title}: {_size_in_words(dataset)}\n{task_words(dataset)}"))


def _in_order(plan: RecordingPlan, normal: Sequence[str]) -> tuple[RecordingPlan, Chronology]:
    """Return the plan with its files in order of time and, for a detector, without those that are labelled faulty."""
    recordings, detects = dict(plan.recordings), plan.task == "anomaly"
    if detects and not plan.target:
        labels = healthy_files({file: str(recording.target) for file, recording in recordings.items()}, normal)
        recordings = {file: replace(recordings[file], target=label) for file, label in labels.items()}
    chronology = Chronology(list(recordings), plan.table if detects and plan.inputs.time_column else None, plan.inputs)
    if detects:
        chronology.announce()
    return replace(plan, recordings={file: recordings[file] for file in chronology.files}), chronology


def _count_stretches(plan: RecordingPlan, splitter: Splitter, cache: TableCache) -> Stretches:
    found: Stretches = Counter()
    for file, pieces in plan.read(splitter, "Counting windows", cache):
        for _, some in groupby(parts(pieces), key=lambda part: part.stretch):
            sizes, targets = zip(*((len(part.samples), part.extra[0, TARGET]) for part in some), strict=True)
            label = splitter.labels.names[int(targets[0])] if splitter.labels and targets[0] >= 0 else None
            found[file, label, sum(sizes)] += 1
    return found


def _count_windows(stretches: Stretches, inputs: Inputs) -> tuple[Counter[Path], Counter[str | None]]:
    """Return how many windows each file gives, and each label. Those that give none are left out."""
    per_file: Counter[Path] = Counter()
    per_label: Counter[str | None] = Counter()
    for (file, label, length), count in stretches.items():
        n_windows = count * (1 if inputs.clips else max(0, (length - inputs.window) // inputs.hop + 1))
        per_file[file] += n_windows
        per_label[label] += n_windows
    return +per_file, +per_label


def _pick_window(stretches: Stretches, inputs: Inputs) -> int:
    lengths = np.array([length for _, _, length in stretches.elements()] or [1])
    if inputs.clips:
        return _pick_clip_length(lengths)
    if np.ptp(lengths) == 0 and len(lengths) >= MANY and SHORTEST <= lengths[0] <= WHOLE:
        progress.note(f"Took each recording whole, as --window {lengths[0]}, since all have that length.")
        return int(lengths[0])
    usual, rate = np.median(lengths), inputs.sample_rate
    window = 2 ** int(np.log2(max(SHORTEST, min(USUAL, usual / 4, SECONDS * (rate or np.inf)))))
    seconds = f" ({window / rate:.3g} s)" if rate else ""
    progress.note(f"Picked --window {window}{seconds}. It should hold a few cycles of the slowest thing that matters.")
    if rate and rate >= AUDIO_RATE and usual < WORD_SECONDS * rate and len(lengths) >= MANY and np.ptp(lengths):
        progress.note("The recordings are short. If each is one example, such as a word or a knock, use --clips.")
    return window


def _pick_clip_length(lengths: np.ndarray) -> int:
    """Return a window that holds nearly every clip. To hold a few very long ones would make the rest mostly padding."""
    if not np.ptp(lengths):
        return int(lengths[0])
    window = min(int(lengths.max()), 16 * int(np.ceil(np.quantile(lengths, 0.97) / 16)))
    progress.note(
        f"Clips have {lengths.min():,} to {lengths.max():,} samples. Picked --window {window}: "
        f"{(lengths < window).sum():,} are padded at the end, and {(lengths > window).sum():,} cut."
    )
    return window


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


def _bundles(n_windows: Mapping[Path, int], size: int) -> Iterable[list[Path]]:
    """Return consecutive files, as many at a time as make a piece of work. A window has `size` values."""
    n_before = dict(zip(n_windows, accumulate(n_windows.values(), initial=0), strict=False))
    return grouped(n_windows, lambda file: n_before[file] * size // limits.PIECE_VALUES).values()


def _check_classes(seen: Sequence[str], with_windows: Collection[str | None], title: str, window: int) -> None:
    if lost := [label for label in seen if label not in with_windows]:
        raise EdgeElmError(
            f"{title}: no stretch of class {names_of(lost)} fills a window of {window:,} samples. "
            "Check its spelling, use a smaller --window, or leave that class out."
        )
    way_out = (
        "Put each class in a folder of its own, as LABEL/FILE, add a label column, or put lines of start, end and "
        "label, in seconds, in take.txt beside take.wav"
    )
    require_two_classes(seen, title, way_out)


def _shaft_of(speeds: Floats, orders: tuple[Order, ...]) -> Shaft:
    """Return the shaft that ran at these speeds. The direction in which it turns does not matter."""
    speeds = np.abs(speeds[speeds != 0])
    if not len(speeds):
        raise EdgeElmError("The speed is 0 in every window. Check --rpm, or record the machine while it runs.")
    running = speeds[speeds >= RUNNING * np.quantile(speeds, RARE_SPEEDS[1], method="higher")]
    return Shaft(orders, *np.quantile(running, RARE_SPEEDS, method="nearest").tolist())


def _size_in_words(dataset: Dataset) -> str:
    inputs, names = dataset.inputs, tuple(column.name for column in dataset.inputs.columns)
    step = "" if inputs.clips else f"one every {inputs.hop:,}, "
    named = "" if names == dataset.columns and all(map(is_unnamed, names)) else f" ({listed(names, 12)})"
    rate = f" at {inputs.sample_rate:g} Hz" if inputs.sample_rate else ", no sample rate"
    scale = f" WAV samples are scaled to ±1: divided by {inputs.full_scale:.0f}." if inputs.full_scale else ""
    context = f" Context: {listed(column.name for column in inputs.context)}." if inputs.context else ""
    return (
        f"{counted(dataset.n_rows, 'clip' if inputs.clips else 'window')} of {inputs.window:,} samples, {step}"
        f"{counted(len(names), 'channel')}{named}{rate}.{scale}{context}"
    )
