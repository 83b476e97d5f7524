"""What a set of training recordings holds: its channels, sample rate, target and task."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edgeelm import progress
from edgeelm.data import limits
from edgeelm.data.cache import TableCache
from edgeelm.data.layout.groups import MACHINE_NAME, PERSON, groups_of_files, note_group
from edgeelm.data.layout.logs import open_recording, refuse_mixed
from edgeelm.data.layout.roles import CLASS_NAME, LABEL_NAME, STATE_NAME, NamedColumns, flag_for, looks_like_labels
from edgeelm.data.layout.survey import FEW, Profile
from edgeelm.data.names import Paths, expand, position_of, positions_of, resolve
from edgeelm.data.options import DataOptions
from edgeelm.data.recordings.channels import Outline, agreed, common_full_scale, common_rate
from edgeelm.data.recordings.context import named_context, sources_of
from edgeelm.data.recordings.labels import check_folders, labelled_files, name_labels
from edgeelm.data.recordings.stretches import Recording, Splitter
from edgeelm.data.recordings.wide import WIDE, WideLayout, refuse_several_samples
from edgeelm.data.sources import Meter
from edgeelm.data.table import Table, is_unnamed
from edgeelm.data.timing import TIME_NAME, settled_rate
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.model import Column, Inputs
from edgeelm.model.shaft import Shaft
from edgeelm.runtime.windows import SampleBlock
from edgeelm.wording import counted, names_of, quoted


@dataclass(frozen=True)
class RecordingPlan:
    """How a set of training recordings is to be read. The window of `inputs` is still open."""

    recordings: Mapping[Path, Recording]
    inputs: Inputs
    task: str
    target: str | None  # the label column; without one, folders give the labels
    layout: tuple[str, ...]  # every column
    groups: Mapping[Path, int]  # of the files, by --group-from or by the machines that their names show
    opener: Callable[[Path], Table]
    parsed: Mapping[Path, Table]  # the small files, which are not parsed again

    @classmethod
    def of(cls, paths: Paths, options: DataOptions) -> "RecordingPlan":
        labels = labelled_files(paths, options.flags, labelled=options.task != "anomaly" and not options.target)
        first = _open(options, None, next(iter(labels)))
        refuse_mixed(first, options.drop)
        wide, options = _wide_layout(first, len(labels), options)
        opener = partial(_open, options, wide)
        outlines, parsed, profiles = _outlines(list(labels), opener)
        widest = max(outlines, key=lambda outline: len(outline.names))
        named = NamedColumns.of(widest.names, widest.path, options)
        context, slow = named_context(widest, options.flags)
        if both := set(slow) & {*named.targets, *named.drop, named.time}:
            raise UsageError(f"Column {quoted(widest.names[both.pop()])} is context, so it can have no other part.")
        named = replace(named, drop=[*named.drop, *slow])  # since they are no channels
        target = _label_column(profiles, named, labels, options.task, widest, outlines)
        quantity = target is not None and _is_quantity(profiles[target])
        task = options.task if options.task != "auto" else "regress" if quantity else "classify"
        if named.group is None and not options.group_from:
            named = replace(named, group=_machine_column(outlines, widest, [target, *named.drop, *named.keep]))
        outlines = [_with_flags(outline, widest, named, target, task) for outline in outlines]
        widest = next(outline for outline in outlines if outline.path == widest.path)
        rate = common_rate(outlines)
        _explain_columns(widest, profiles, options)
        if target is None and task == "classify" and len(set(labels.values())) == 1:
            labels = name_labels(labels) or labels
        if target is None and not set(labels) <= set(expand(paths)):  # to name the files is to vouch for them
            check_folders(labels, task)
        target_name, group = (None if i is None else widest.names[i] for i in (target, named.group))
        clock = widest.names[widest.timing.column] if widest.timing else None
        if not (rate or options.sample_rate):
            progress.note(
                "No sample rate: the files state none, and have no clock. Give --sample-rate to see frequencies in Hz "
                "and alarms an hour."
            )
        inputs = Inputs(
            tuple(Column(widest.names[i], unit=widest.units[i]) for i in widest.signals),
            "recording",
            time_column=clock,
            full_scale=common_full_scale(outlines),
            clips=options.clips,
            group_column=group,
            context=context,
            shaft=Shaft() if options.flags.has_speed else None,
            **settled_rate(rate, options.sample_rate, clock),
        )
        recordings = {
            outline.path: Recording(
                outline,
                outline.channels(inputs.columns, str(widest.path)),
                labels[outline.path] if target_name is None else _column_of(outline, target_name, "the target"),
                None if group is None else _column_of(outline, group, "--group"),
                sources_of(outline, inputs, options.flags),
            )
            for outline in outlines
        }
        groups = groups_of_files(labels, options.group_from, has_column=group is not None)
        if target is not None or group is not None:  # labels are read again as they are spelled, so that 01 is not 1
            parsed = {}
        return cls(recordings, inputs, task, target_name, widest.names, groups, opener, parsed)

    def only(self, files: Sequence[Path]) -> "RecordingPlan":
        """Return the plan with which another process reads some of the files. It has no use for their groups."""
        recordings = {file.absolute(): self.recordings[file] for file in files}
        return replace(self, recordings=recordings, groups={}, parsed={})

    def read(
        self, splitter: Splitter, activity: str, cache: TableCache | None
    ) -> Iterator[tuple[Path, Iterator[SampleBlock]]]:
        meter = Meter(list(self.recordings), activity)
        for file, recording in self.recordings.items():
            table = cache.open(file, self._timed) if cache else self._timed(file)
            yield file, splitter.pieces(table, recording, meter.show)

    def table(self, file: Path) -> Table:
        return self.parsed.get(file) or self.opener(file)

    def _timed(self, file: Path) -> Table:
        return self.recordings[file].timed(self.table(file))


def _open(options: DataOptions, wide: WideLayout | None, file: Path) -> Table:
    table = open_recording(file, (*options.target, options.group or ""), options.flags)
    return wide.as_samples(table, options.channels or 1) if wide else table


def _column_of(outline: Outline, name: str, purpose: str) -> int:
    position = position_of(name, outline.names)
    if position is None:
        raise EdgeElmError(
            f"{outline.path}: it has no column {quoted(name)} for {purpose}. Give all files the same columns."
        )
    return position


def _wide_layout(first: Table, n_files: int, options: DataOptions) -> tuple[WideLayout | None, DataOptions]:
    """If each line is a clip, return its layout, and the options with the names that its columns then have."""
    if first.n_channels or (first.has_header and len(first.names) < WIDE and not options.channels):
        return None, options
    flagged = [(f"--{flag}", name) for flag in ("target", "drop") for name in getattr(options, flag)]
    wide = WideLayout.of(first, flagged + ([("--group", options.group)] if options.group else []))
    if wide is None:
        return None, options
    if options.channels:
        if len(wide.samples) < 2 * options.channels + 2:
            return None, options
        if not options.clips:
            raise EdgeElmError(f"{first.path}: a line holds more than --channels {options.channels}. {wide.hint}")
    elif not (options.clips and wide.has_a_clip_a_line(first, n_files)):
        refuse_several_samples(first, wide, options.clips)
        return None, options
    elif wide.channels > 1:
        raise EdgeElmError(
            f"{first.path}: its lines look like {wide.channels} interleaved channels. "
            f"Say which they are, with --channels {wide.channels} or --channels 1."
        )
    channels = options.channels or 1
    progress.note(
        f"Each line is one clip: {len(wide.samples) // channels:,} samples of {counted(channels, 'channel')}."
    )

    def renamed(given: str) -> str:
        return wide.name_of(resolve(given, first.names, "", first.path))

    group = options.group and renamed(options.group)
    return wide, replace(options, channels=channels, target=tuple(map(renamed, options.target)), drop=(), group=group)


def _outlines(
    files: Sequence[Path], opener: Callable[[Path], Table]
) -> tuple[list[Outline], dict[Path, Table], list[Profile]]:
    """Return every file's outline, the small text files as they were parsed, and the profiles of the widest file."""
    cache, parsed = TableCache(), {}
    meter, outlines, has_rows = Meter(files, "Scanning"), [], False
    notes: list[str] = []
    widest: list[Profile] = []
    for file in files:
        table = opener(file)
        if table.slow and file.stat().st_size <= limits.BLOCK_CHARACTERS:
            table = parsed[file] = cache.whole(table)
        outline, profiles = Outline.of(table)
        outlines.append(outline)
        widest = max(widest, profiles, key=len)
        notes += table.notes
        has_rows = has_rows or not all(profile.is_empty for profile in profiles)
        meter.show(file, 1)
    if not has_rows:
        raise EdgeElmError(f"{files[0]}: it has no rows of data. Check it; a line that starts with # is a remark.")
    for note in notes[:1]:
        progress.note(note + f" There are {len(notes) - 1:,} more notes on the layout of files." * (len(notes) > 1))
    return agreed(outlines), parsed, widest


def _label_column(
    profiles: Sequence[Profile],
    named: NamedColumns,
    folders: Mapping[Path, str],
    task: str,
    widest: Outline,
    outlines: Sequence[Outline],
) -> int | None:
    """Return the column that a flag or its own name marks as the labels, or that holds labels in every file."""
    if named.targets or len(profiles) < 2:
        return named.targets[0] if named.targets else None
    names = widest.names
    spare = [i for i in named.others if i not in (*named.drop, *named.keep)]
    likely = [i for i in spare if looks_like_labels(profiles[i]) and widest.kinds[i] != "clock"]
    if by_name := [i for i in likely if CLASS_NAME.fullmatch(names[i])]:
        return by_name[-1]
    if len(set(folders.values())) > 1:
        return None
    if by_name := [i for i in likely if LABEL_NAME.fullmatch(names[i]) and not STATE_NAME.fullmatch(names[i])]:
        return by_name[-1]
    in_files = [outline.possible_labels for outline in outlines if outline.possible_labels is not None]
    everywhere = [i for i in spare if all(names[i] in possible for possible in in_files)]
    varying = [i for i in everywhere if len(set().union(*(possible[names[i]] for possible in in_files))) > 1]
    with progress.without_notes():
        if name_labels(folders):  # a column with one value in all files does not tell them apart, as their names do
            everywhere = varying
    # Who was recorded is the label only if nothing else can be.
    for some in filter(None, ([i for i in spare if not PERSON.fullmatch(names[i])], spare)):
        found = [i for i in everywhere if i in some and i in likely]
        if not found and (task == "regress" or (task != "anomaly" and some[-1] in everywhere)):
            found = some[-1:]
        if found:
            if task != "anomaly":
                name = names[found[-1]]
                progress.note(f"The target is column {quoted(name)}. If it is not, use {flag_for('--drop', name)}.")
            return found[-1]
    return None


def _machine_column(outlines: Sequence[Outline], widest: Outline, taken: Sequence[int | None]) -> int | None:
    """Return the column of every file that names the machine or person recorded, if there is one."""
    for i in widest.of_kind("held", "text"):
        name = widest.names[i]
        in_every_file = all(name in outline.names for outline in outlines)
        if i not in taken and MACHINE_NAME.fullmatch(name) and in_every_file:
            note_group(name)
            return i
    return None


def _is_quantity(profile: Profile) -> bool:
    many = len(profile.values) > FEW and not LABEL_NAME.fullmatch(profile.name) and not is_unnamed(profile.name)
    return not profile.is_text and (many or not profile.whole)


def _with_flags(outline: Outline, widest: Outline, named: NamedColumns, target: int | None, task: str) -> Outline:
    def here(*positions: int | None) -> list[int]:
        return positions_of([widest.names[i] for i in positions if i is not None], outline.names)

    if task == "regress":  # a count that starts again, such as the cycles since a service, is an age
        ages = [i for i in widest.of_kind("clock") if i in widest.timings and widest.timings[i].restarts]
        outline = outline.marked("signal", here(*(i for i in ages if not widest.timings[i].pace)))
    outline = outline.marked("signal", here(*named.keep)).marked("clock", here(named.time))
    if named.time is not None:  # no other clock counts
        outline = replace(outline, timings={i: each for i, each in outline.timings.items() if i in here(named.time)})
    rate = outline.rate
    outline = outline.marked("aside", [*here(target, named.group), *here(*named.drop)])
    if rate and not outline.rate:  # a dropped clock still gives the rate, but makes no breaks
        outline = replace(outline, stated_rate=rate)
    if outline.signals:
        return outline
    # With nothing else, what seemed to be an ID or a counter is the signal after all.
    counters = [i for i in outline.of_kind("clock") if not TIME_NAME.fullmatch(outline.names[i])]
    return outline.marked("signal", outline.of_kind("held") or counters[-1:])


def _explain_columns(widest: Outline, profiles: Sequence[Profile], options: DataOptions) -> None:
    """Say which columns are no channels, and why. Raise if no channel is left."""
    if not widest.signals:
        word = next((profiles[i].first_word for i in widest.of_kind("text") if profiles[i].first_word), "")
        raise EdgeElmError(
            f"{word} is text, and no column of numbers is left as a channel. Give each number its own cell."
            if word
            else f"{widest.path}: no column of numbers is left as a channel. Check --target and --drop."
        )
    if not (widest.line_step or options.clips):
        progress.note("Each line holds a recording of its own. If it is one example, use --clips.")
    if unused := [widest.names[i] for i in widest.of_kind("clock", "text", "empty")]:
        counts = [widest.names[i] for i in widest.of_kind("clock") if not profiles[i].dates]
        doubtful = [name for name in counts if not (TIME_NAME.fullmatch(name) or is_unnamed(name))]
        keep = f" If it is a signal, use {flag_for('--keep', doubtful[0])}." if doubtful else ""
        if sparse := [widest.names[i] for i in widest.of_kind("empty") if profiles[i].n_numbers]:
            keep += f" For a slow reading, use {flag_for('--context', sparse[0])}."
        progress.note(f"Dropped {names_of(unused)}: clocks, counters, text and empty columns are not signals.{keep}")
    for profile in (profiles[i] for i in widest.of_kind("text")):
        has_numbers = all(re.search(r"\d[.,]\d", text) for text in list(profile.texts)[:9])
        if has_numbers and profile.unique and not profile.dates:
            warn(f"{profile.first_word} is left out as text. If it is a channel, give the number its own cell.")
    if held := [widest.names[i] for i in widest.of_kind("held")]:
        group = f" If it tells subjects or machines apart, use {flag_for('--group', held[0])}."
        if options.group or options.group_from:
            group = ""
        progress.note(
            f"Dropped {names_of(held)}: constant for long stretches, as an ID or the hour is.{group} "
            f"If it is a channel, use {flag_for('--keep', held[0])}. "
            f"For a slow reading, use {flag_for('--context', held[0])}."
        )
