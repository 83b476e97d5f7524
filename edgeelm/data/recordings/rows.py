"""Windows of recordings for a trained model."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm.data.chronology import Chronology, FileClock, TimeFollower
from edgeelm.data.layout.encoding import labels_of, recorded, require_header, target_names
from edgeelm.data.layout.logs import open_recording
from edgeelm.data.layout.roles import CLASS_NAME
from edgeelm.data.names import Paths, position_of, positions_of
from edgeelm.data.options import flags_of
from edgeelm.data.rates import MEASURED, Rate
from edgeelm.data.recordings.channels import FAR, Outline
from edgeelm.data.recordings.context import sources_of
from edgeelm.data.recordings.labels import labelled_files, labels_by_path
from edgeelm.data.recordings.stretches import GROUP, TARGET, TIME, Recording, Splitter, windows_of
from edgeelm.data.recordings.wide import WIDE, WideLayout
from edgeelm.data.sources import Meter
from edgeelm.data.table import Table, is_unnamed
from edgeelm.dataset import READER, Rows
from edgeelm.errors import EdgeElmError, warn
from edgeelm.model import Floats, Model
from edgeelm.model.ranges import training_range
from edgeelm.runtime.steady import is_monitored
from edgeelm.runtime.windows import Windows
from edgeelm.wording import quoted

# The columns of `predict` and the keys of `run`, which a group's column must not replace.
RESERVED = (
    *("prediction", "file", "start", "time", "score", "low", "high"),
    *("status", "decision", "level", "severity", "cause", "event"),
)
WAV_HEADROOM = 4  # times full scale, which a float WAV or a resampled one may pass a little
FAR_QUIETER = 30  # times less than the quietest window of training, which a change of load seldom gives
BEYOND = 5  # times less than an offset ever was: 1 g is 9.8 m/s²
MEASURED_WINDOWS = 64


def group_key(name: str) -> str:
    """Return what the group's column is called among the answers."""
    return f"group({name})" if name in RESERVED else name


def recording_rows(paths: Paths, model: Model, targets: bool, hop: int, in_service: bool) -> Iterator[Rows]:
    inputs, labels, needs_target = model.inputs, labels_of(model), targets and model.task != "anomaly"
    known = labels.names if labels else ()
    files = labelled_files(paths, flags_of(model), needs_target, known or recorded(model, "normal_labels"))
    if targets and not needs_target:
        files = labels_by_path(files)
    path_labels = tuple(dict.fromkeys(files.values()))
    continuous = in_service and not inputs.clips  # a clip is a whole event, with one label and no past
    chronology = Chronology(list(files), partial(_open, model=model) if continuous else None, inputs)
    if continuous:
        chronology.announce()
    follower = TimeFollower(chronology, inputs, hop)
    splitter = Splitter(labels, inputs.clips, needs_target and not continuous, across_labels=continuous)
    meter, short, watch = Meter(chronology.files), dict.fromkeys(files), LevelWatch(model)

    def windows(table: Table, recording: Recording) -> Iterator[Windows]:
        before = deepcopy(splitter.breaks)
        yield from windows_of(splitter.pieces(recording.timed(table), recording, meter.show), inputs, hop)
        if table.path in short and table.flags.is_bare and splitter.breaks != before:  # breaks left it no window
            splitter.breaks, whole = before, recording.unbroken()
            yield from windows_of(splitter.pieces(whole.timed(table), whole, meter.show), inputs, hop)

    last_group = None
    for file in chronology.files:
        table = _open(file, model)
        recording, last_stretch = recording_for(table, files[file], model), None
        clock = None if inputs.clips else FileClock.of_recording(table, recording.outline.timing, inputs)
        for x, extra, stretch, starts in windows(table, recording):
            watch.look(recording, x)
            short.pop(file, None)
            pauses = np.zeros(len(x), dtype=bool)
            pauses[0], last_stretch = stretch != last_stretch, stretch
            readings = extra[:, TIME] - (inputs.window - 1) * clock.timing.step if clock else starts.astype(float)
            begins, times, seconds = follower.place(file, clock, readings, pauses)
            begins[0] |= extra[0, GROUP] != last_group
            last_group = extra[0, GROUP]
            where: dict[str, Any] = {"file": [str(file)] * len(x), "start": starts}
            if name := inputs.group_column:
                group = "" if recording.group is None else list(splitter.groups)[int(extra[0, GROUP])]
                where[group_key(name)] = [group] * len(x)
            if not targets and follower.tells_time:
                where["time"] = follower.texts(times)
            yield Rows(
                np.array(x),
                extra[:, TARGET, None] if targets else None,
                labels.names if labels and targets else known,
                where,
                begins | inputs.clips,
                times,
                np.full(len(x), np.nan) if inputs.clips and file not in chronology.named else seconds,
                path_labels=path_labels if isinstance(recording.target, str) else (),
            )
    splitter.report(list(short), len(files), inputs.window)


def _open(file: Path, model: Model) -> Table:
    table = open_recording(file, (*target_names(model), model.inputs.group_column or ""), flags_of(model))
    n_channels = len(model.inputs.columns)
    width = max(len(recorded(model, "columns")), n_channels)
    if table.n_channels or len(table.names) < 2 * width + 2 or not model.inputs.clips:
        return table
    if len(table.names) < min(WIDE, model.inputs.size):  # so few values are the channels of another sensor, and no clip
        return table
    # A label or group that had no name in training is called after its position.
    named = [name.removeprefix("column ") for name in recorded(model, "columns")[n_channels:] if name != "label"]
    present = [name for name in named if name in table.names or (name.isdecimal() and int(name) <= len(table.names))]
    whole = len(table.names) == model.inputs.size
    wide = WideLayout.of(table, [("the model", name) for name in present if not whole])
    return wide.as_samples(table, n_channels) if wide else table


def recording_for(table: Table, label: str, model: Model) -> Recording:
    """Return a recording with the columns that training took, whatever this file alone would suggest."""
    inputs, layout = model.inputs, recorded(model, "columns")
    if not table.n_channels:
        require_header(table, model)
    outline = Outline.of(table)[0]
    if len(layout) == len(outline.names) and (not outline.has_header or all(map(is_unnamed, layout))):
        outline = replace(outline, names=tuple(layout), has_header=True)  # since one side has no names to match
    column, group = _label_column(outline, model), position_of(inputs.group_column, outline.names)
    context = sources_of(outline, inputs, table.flags)
    outline = outline.marked("aside", [column, group, *(source for source in context if isinstance(source, int))])
    as_trained = list(outline.names) == layout
    channels = outline.channels(inputs.columns, "the model", by_name=as_trained)
    outline = outline.marked("signal", channels)
    _require_rate(outline, model)
    if as_trained and not inputs.time_column:  # training was told to drop the clock
        outline = outline.marked("aside", outline.of_kind("clock"))
    recording = Recording(outline, channels, label if column is None else column, group, context)
    backwards = outline.timing and outline.timing.step < 0
    return recording.unbroken() if backwards and table.flags.is_bare else recording


def _require_rate(outline: Outline, model: Model) -> None:
    """Refuse a recording whose rate, or whose clock's step, is not that of training."""
    rate, trained, in_files = outline.rate or outline.pace, model.inputs.sample_rate, model.inputs.file_rate
    if not rate or not (trained or in_files) or rate.matches(trained) or rate.matches(in_files, any_unit=not trained):
        return
    if model.training.get("reader") != READER and _was_misread(outline, trained):
        return
    expected = Rate(trained) if trained else Rate(in_files or 1, per_tick=True)
    if trained and in_files and not rate.per_tick:
        expected = Rate(in_files)
    raise EdgeElmError(
        f"{outline.path}: it was sampled at {rate}, but the model was trained at {expected}. "
        "Resample it, or check --time-unit."
    )


def _was_misread(outline: Outline, hz: float | None) -> bool:
    """Return whether an earlier reader found that rate here, in a shaft's speed or by guessing a clock's unit."""
    rivals = outline.stated_rate.rivals if outline.stated_rate else ()
    paces = (Rate(1 / timing.step, MEASURED, per_tick=True) for timing in outline.timings.values())
    return hz in rivals or any(pace.matches(hz) for pace in paces)


def _label_column(outline: Outline, model: Model) -> int | None:
    if len(outline.names) <= len(model.inputs.columns):
        return None
    named = positions_of(target_names(model), outline.names)
    likely = [i for i, name in enumerate(outline.names) if i not in outline.signals and CLASS_NAME.fullmatch(name)]
    return next(iter(named + likely[-1:]), None)


class LevelWatch:
    """A check that compares the level of each recording with the range that the model was trained on.

    Counts in place of WAV samples, and the reverse, are refused. A signal that is only far quieter may be a machine
    at rest, so it gets a warning. One that is far louder is left to `DeviceModel`, as a table's rows are.
    """

    def __init__(self, model: Model) -> None:
        self._inputs = model.inputs
        self._warned = model.task == "anomaly" and is_monitored(model)  # whose `status` tells of a quiet machine
        # A blank detector has no level to compare with, and to the orders alone the level does not matter.
        highest = model.stages[0].trusted(*training_range(model))[1]
        self._takes_any_level = model.is_blank or np.isinf(highest[0])
        low, high = (ends[: len(model.inputs.columns)] for ends in training_range(model))
        self._peak = np.maximum(-low, high)
        counts = model.inputs.counts
        is_whole = counts is not None and not counts.guessed and bool(np.all(counts.per_unit == 1))
        self._takes_counts = is_whole and self._peak.min() > FAR
        examples = model.inputs.samples_of(model.examples.x)
        self._quietest = np.abs(examples).max(axis=1).min(axis=0)
        self._least = np.maximum(np.maximum(low, -high), 0)  # above 0 for a channel with an offset, such as gravity

    def look(self, recording: Recording, windows: Floats) -> None:
        if self._takes_any_level:
            return
        samples = self._inputs.samples_of(windows[:MEASURED_WINDOWS]).reshape(-1, len(self._peak))
        path, peak = recording.outline.path, np.abs(samples).max(axis=0)
        full_scale, is_wav = self._inputs.full_scale, recording.outline.full_scale is not None
        # A fault cannot take a WAV sample past full scale, so this holds for a detector too.
        if full_scale and not is_wav and peak.max() > WAV_HEADROOM * max(1, self._peak.max()):
            raise EdgeElmError(
                f"{path}: its samples reach {peak.max():.6g}, but the model was trained on WAV samples scaled to ±1. "
                f"Divide the counts by {full_scale:.0f}, or save them as WAV."
            )
        if is_wav and not full_scale and self._peak.min() > FAR:
            raise EdgeElmError(
                f"{path}: integer WAV samples are scaled to ±1, but the training data reached {self._peak.max():.6g}. "
                "Save it as the training data was saved."
            )
        if self._takes_counts and peak.max() <= 1 and np.any(samples % 1 > 0):
            raise EdgeElmError(
                f"{path}: its samples are fractions within ±1, but the model was trained on whole counts that reached "
                f"{self._peak.max():.6g}. Multiply them by the full scale, or by the sensor's counts for one unit."
            )
        too_quiet = (peak < self._quietest / FAR_QUIETER) | (peak < self._least / BEYOND)
        if too_quiet.any() and not self._warned:
            self._warned, i = True, int(too_quiet.argmax())
            warn(
                f"{path}: {quoted(self._inputs.columns[i].name)} reaches only {peak[i]:.4g}, far less than "
                "in training. Unless the machine stood, check the units, the gain and the sensor."
            )
