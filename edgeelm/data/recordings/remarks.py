"""What training says about the columns and the folders of recordings: what it left out, and what it doubts."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from edgeelm import progress
from edgeelm.data.dataset import DataOptions
from edgeelm.data.recordings.channels import Outline
from edgeelm.data.recordings.labels import INSTANCE
from edgeelm.data.roles import flag_for
from edgeelm.data.survey import Profile
from edgeelm.data.table import is_unnamed
from edgeelm.data.timing import TIME_NAME
from edgeelm.errors import EdgeElmError, warn
from edgeelm.wording import names_of


def explain(widest: Outline, profiles: Sequence[Profile], options: DataOptions) -> None:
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
        keep = f" If it is one, use {flag_for('--keep', doubtful[0])}." if doubtful else ""
        progress.note(f"Dropped {names_of(unused)}: a clock, a counter, text or an empty column is no channel.{keep}")
    _doubt_text([profiles[i] for i in widest.of_kind("text")])
    if held := [widest.names[i] for i in widest.of_kind("held")]:
        group = (
            ""
            if options.group or options.group_from
            else (f" If it tells subjects or machines apart, use {flag_for('--group', held[0])}.")
        )
        progress.note(
            f"Dropped {names_of(held)}: constant for long stretches, as an ID or the hour is.{group} "
            f"If it is a channel, use {flag_for('--keep', held[0])}."
        )


def check_folders(labels: Mapping[Path, str], task: str) -> None:
    """Stop if folders that look like runs would become classes, or if different sensors would become one."""

    def recurring(names: Mapping[Path, str]) -> list[str]:
        words = {(name, labels[file]) for file, name in names.items() if re.fullmatch(r"\D{3,}", name)}
        counts = Counter(name for name, label in sorted(words) if name != label)
        return [name for name, count in counts.items() if count > 1]

    if len(folders := recurring({file: file.parent.name for file in labels})) > 1:
        progress.note(
            f"The labels are the upper folders. To take {names_of(folders, 3)} instead, name the files in them, "
            'as in "DIR/*/*/*".'
        )
    # An app saves each run in a numbered or dated folder, always under the same names.
    classes = set(labels.values())
    kinds = Counter(re.sub(r"[\W_]*\d.*", "", label) for label in classes)
    runs = len(kinds) > 1 and min(kinds.values()) > 1
    runs = runs and len({file.name for file in labels}) * len(classes) == len(labels)
    if task == "classify" and (runs or (len(classes) > 1 and all(map(INSTANCE.fullmatch, classes)))):
        raise EdgeElmError(
            f"The folders {names_of(sorted(classes), 3)} look like runs or people. Put the recordings of each class in "
            'a folder of its own, as LABEL/RUN/FILE. If they are the classes, name the files, as in "DIR/*/*".'
        )
    nested = {file: file.stem for file in labels if file.parent.name != labels[file]}
    if len(stems := recurring(nested)) > 1 and len({file.parent for file in nested}) < len(nested):
        raise EdgeElmError(
            f"The files {names_of(stems, 3)} look like different sensors. Give the files of one, as in "
            f'"DIR/**/{stems[0]}.*". If they hold the same channels, name them all, as in "DIR/**/*.*".'
        )


def _doubt_text(profiles: Sequence[Profile]) -> None:
    for profile in profiles:
        if (
            profile.unique
            and not profile.dates
            and all(re.search(r"\d[.,]\d", text) for text in list(profile.texts)[:9])
        ):
            warn(f"{profile.first_word} is left out as text. If it is a channel, give the number its own cell.")
