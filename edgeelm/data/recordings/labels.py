"""Finding the recordings, and the labels that their folders or their names give them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from edgeelm import progress
from edgeelm.data.cells import as_text
from edgeelm.data.layout.groups import WHO
from edgeelm.data.layout.health import HEALTHY, healthy_labels
from edgeelm.data.layout.logs import listed_label, open_recording, track_of
from edgeelm.data.layout.roles import looks_like_labels
from edgeelm.data.names import Paths, expand, loose
from edgeelm.data.options import ReadFlags
from edgeelm.data.recordings.channels import Outline
from edgeelm.data.sources import PARQUET, SIGNAL_OPENERS, data_files
from edgeelm.errors import EdgeElmError
from edgeelm.wording import listed, names_of, quoted

SPLIT_NAME = re.compile(r"(?i)train(ing)?|test(ing)?|val(id(ation)?)?")
# One of a series, as run2, user07 or a date is.
INSTANCE = re.compile(
    rf"(?i)({WHO}|run|take|rec(ording)?|session|trial|day|exp)[\W_]*\d+|.*\d{{4}}[-_.]\d\d[-_.]\d\d.*"
)
SIDE_BYTES = 4096
NAME_PARTS: dict[str, Callable[[str], str]] = {
    "up to the first dot": lambda stem: stem.partition(".")[0],
    "up to the first number": lambda stem: re.split(r"[\W_]*\d", stem)[0] or re.split(r"[\W_]", stem)[0],
    "after the last number": lambda stem: re.split(r"\d[\W_]+", stem)[-1],
}


class _Folders(NamedTuple):
    """The folders that might label a file."""

    top: Path  # the one that the user named, or else the file's own
    below: tuple[str, ...]  # from there down to the file
    above: tuple[str, ...]  # from there up to the root


def labelled_files(paths: Paths, flags: ReadFlags, labelled: bool, known: Collection[str] = ()) -> dict[Path, str]:
    """Return the recordings, each with its label.

    With `labelled`, the labels matter: files outside the labels' folders are left out. `known` are a model's.
    """
    folders = _recording_files(paths, flags)
    if labelled:
        folders = _in_label_folders(folders)
    labels = _folder_labels({file: list(map(as_text, each.below + each.above)) for file, each in folders.items()})
    if known:
        labels = {file: _known_label(file, label, folders[file], known) for file, label in labels.items()}
    labels |= {file: label for file in labels if isinstance(label := listed_label(file), str) and label}
    if garbled := [file for file, name in labels.items() if labelled and re.search("[\ud800-\udfff]", name)]:
        raise EdgeElmError(f"{quoted(garbled[0])}: its folder's name is not valid UTF-8. Rename the folder.")
    return labels


def _recording_files(paths: Paths, flags: ReadFlags) -> dict[Path, _Folders]:
    found: dict[Path, _Folders] = {}
    for path in expand(paths):
        files = data_files(path)
        if not files:
            raise EdgeElmError(f"{path}: there is no recording in this folder. Use WAV, npy, CSV or MATLAB files.")
        top = path if path.is_dir() else path.parent
        above = top.resolve().parts[:0:-1] if top.name in ("", "..") else top.absolute().parts[:0:-1]
        found |= {file: _Folders(top, file.relative_to(top).parts[:-1], above) for file in files}
    tracks = set(map(track_of, found))
    aside = _side_files([file for file in found if file not in tracks], flags)
    if aside:
        progress.note(f"Skipped {listed(aside, 3)}: small, and laid out unlike the recordings.")
    return {file: folders for file, folders in found.items() if file not in tracks and file not in aside}


def _side_files(files: Sequence[Path], flags: ReadFlags) -> list[Path]:
    """Return the notes on the device and the session that apps save with each recording."""
    sizes = {file: file.stat().st_size for file in files}
    largest = max(sizes, key=sizes.__getitem__)
    small = [file for file in files if file.suffix.lower() in (".csv", ".txt") and sizes[file] < SIDE_BYTES]
    small = [file for file in small if 4 * sizes[file] < sizes[largest]]
    names = open_recording(largest, flags=flags).names if small else ()

    def is_side_file(file: Path) -> bool:
        try:
            table = open_recording(file, flags=flags)
            return set(table.names) != set(names) and any(each.n_words for each in Outline.of(table)[1])
        except EdgeElmError:
            return True

    return list(filter(is_side_file, small))


def are_recordings(paths: Sequence[Path], has_target: bool, flags: ReadFlags) -> bool:
    """Return whether the files cannot be tables of examples: by their format, or as bare samples in labels' folders."""
    found = {file: path for path in paths for file in data_files(path)}
    if any(file.suffix.lower() in SIGNAL_OPENERS for file in found):
        return True
    nested = [file for file, path in found.items() if file != path and file.parent != path]
    if has_target or not nested or nested[0].suffix.lower() in PARQUET:
        return False
    largest = max(nested[:20], key=lambda file: file.stat().st_size)
    outline, profiles = Outline.of(open_recording(largest, flags=flags))
    return bool(outline.signals) and not any(map(looks_like_labels, profiles))


def _in_label_folders(folders: Mapping[Path, _Folders]) -> dict[Path, _Folders]:
    """Leave out the files that lie beside the labels' folders, and refuse folders such as train and test."""
    nested = [each for each in folders.values() if each.below]
    splits = dict.fromkeys(each.below[0] for each in nested)
    if len(splits) > 1 and all(map(SPLIT_NAME.fullmatch, splits)):
        raise EdgeElmError(f"{nested[0].top}: its folders, {listed(splits)}, are not labels. Give one of them.")
    with_folders = {each.top for each in nested}
    stray = dict.fromkeys(file for file, each in folders.items() if not each.below and each.top in with_folders)
    if stray:
        progress.note(f"Skipped {listed(stray)}: not in a label's folder.")
    return {file: each for file, each in folders.items() if file not in stray}


def _folder_labels(folders: Mapping[Path, Sequence[str]]) -> dict[Path, str]:
    """Return for each file the first folder that tells files apart. One such as run2 only counts if no other does."""
    shared = set.intersection(*map(set, folders.values()))
    for ignored in (f"{INSTANCE.pattern}|{SPLIT_NAME.pattern.removeprefix('(?i)')}", SPLIT_NAME.pattern):
        labels = {
            file: next((name for name in names if name not in shared and not re.fullmatch(ignored, name)), "")
            for file, names in folders.items()
        }
        if all(labels.values()) and len(set(labels.values())) > 1:
            return labels
    return {file: names[0] if names else "" for file, names in folders.items()}


def _known_label(file: Path, label: str, folders: _Folders, known: Collection[str]) -> str:
    """Return a file's label as the model knows it.

    One folder of one class shows nothing by itself, but the model's own labels do.
    """
    near = [as_text(name) for name in folders.below + folders.above[:2]]
    names = [label, *(part(as_text(file.stem)) for part in NAME_PARTS.values())]
    names += [name for name in near if INSTANCE.fullmatch(label) or INSTANCE.fullmatch(name)]
    spellings = set(map(loose, known))
    return next((name for name in names if loose(name) in spellings), label)


def name_labels(files: Collection[Path], needed: re.Pattern[str] | None = None) -> dict[Path, str] | None:
    """Return labels from a part of the files' names, if that sorts them into classes, and one of those is `needed`."""
    for words, part in NAME_PARTS.items():
        labels = {file: part(as_text(file.stem)) for file in files}
        classes = set(labels.values())
        if needed and not any(map(needed.fullmatch, classes)):
            continue
        numbered = all(INSTANCE.fullmatch(name) or name.isdigit() for name in classes)
        plainly = len(classes) < len(files) or not any(re.search(r"\d", name) for name in classes)
        if len(classes) > 1 and all(classes) and plainly and not (numbered and 2 * len(classes) > len(files)):
            progress.note(f"The label is each file's name {words}.")
            return labels
    return None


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


def labels_by_path(labels: Mapping[Path, str]) -> dict[Path, str]:
    """Return a detector's label for each file: its folder's, or in one folder the start of its name, as in ok_1.wav."""
    if len(set(labels.values())) == 1:
        return name_labels(labels, HEALTHY) or dict(labels)
    return dict(labels)


def healthy_paths(labels: Collection[str], normal: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the labels of folders or files that a detector learns. Numbers other than 0 and 1 are loads or runs."""
    if not normal and all(map(str.isdecimal, labels)) and set(labels) != {"0", "1"}:
        return tuple(labels)
    return healthy_labels(labels, normal)


def healthy_files(folders: Mapping[Path, str], normal: Sequence[str] = ()) -> dict[Path, str]:
    """Return the files that a detector learns, with their labels. `folders` gives the folder that labels each file."""
    labels = labels_by_path(folders)
    names = list(dict.fromkeys(labels.values()))
    healthy = healthy_paths(names, normal)
    if faulty := [name for name in names if name not in healthy]:
        progress.note(
            f"Left out the files of {names_of(faulty, 4)}, since a detector learns from healthy ones. "
            "To choose what it learns, name each healthy label with --normal."
        )
    elif len(names) > 1 and not normal:
        progress.note(f"All of {names_of(names, 4)} are learned as healthy. If only some are, name them with --normal.")
    return {file: label for file, label in labels.items() if label in healthy}
