"""Finding the machine or person that each row comes from, in a column or in the names of files.

A model can recognise a machine that it has seen, so validation keeps each one's rows on one side of a split.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from edgeelm import progress
from edgeelm.data.layout.survey import FEW, Profile
from edgeelm.errors import EdgeElmError
from edgeelm.wording import listed, quoted

PEOPLE = "user|subject|subj|person|participant|patient|speaker"
WHO = rf"{PEOPLE}|machine|unit|device|motor|pump|engine|animal"
PERSON = re.compile(rf"(?i)({PEOPLE})([\W_]*(id|no|nr|number|name))?")
MACHINES = rf"{WHO}|asset|equipment|bearing|gearbox|fan|turbine|compressor|vehicle|robot|rig"
MACHINE_NAME = re.compile(rf"(?i)({MACHINES})(?P<suffix>[\W_]*(id|no\.?|nr\.?|num|number|name|tag|serial|sn|#))?")
ANY_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|serial([\W_]*(no|nr|number))?)|.*编号)|.*[a-z]I[dD]")
# An ID of one of these names a kind of thing, which recurs in service and so is a real input.
KIND_NAME = re.compile(
    r"(?i)class|label|fault|error|type|kind|categor|mode|state|status|product|material|recipe|program|step|phase|gear(?!box)"
)
FEWEST_UNMARKED = 4  # values of a column that is just called "pump"; fewer may mean off, slow and fast


def group_column(profiles: Sequence[Profile], candidates: Sequence[int], keep: Collection[int]) -> int | None:
    """Return the column that says where each row comes from. A machine or a person comes before any other ID."""
    found = [i for i in candidates if i not in keep and is_identity(profiles[i]) and _n_values(profiles[i]) > 1]
    if not found or len(candidates) < 2:
        return None
    chosen = next((i for i in found if MACHINE_NAME.fullmatch(profiles[i].name)), found[0])
    note_group(profiles[chosen].name)
    return chosen


def note_group(column: str) -> None:
    progress.note(
        f"Column {quoted(column)} is the group: to score the model fairly, rows that share its value are "
        "held out together. If it is an input, use --keep."
    )


def is_identity(profile: Profile) -> bool:
    """Tell whether a column is named as an ID, and holds names or whole numbers that repeat."""
    if profile.is_empty or profile.dates or not (profile.is_text or profile.whole):
        return False
    if profile.unique and not profile.is_text:
        return False
    machine = MACHINE_NAME.fullmatch(profile.name)
    if machine is None:
        is_id = ANY_ID_NAME.fullmatch(profile.name) is not None and KIND_NAME.search(profile.name) is None
        return is_id and not profile.unique
    if machine["suffix"] or PERSON.fullmatch(profile.name):
        return True
    if profile.is_text:
        numbered = all(re.search(r"\d", text) for text in profile.texts)
        return numbered or _n_values(profile) >= FEWEST_UNMARKED
    # Machines are numbered from the start. A "motor" that holds speeds or duty cycles is an input.
    in_order = profile.rising or profile.high - profile.low < 2 * len(profile.values)
    return _n_values(profile) >= FEWEST_UNMARKED and in_order and profile.low <= FEW


def _n_values(profile: Profile) -> int:
    """Return how many values a column has, up to the number at which its profile stops counting."""
    return len(profile.texts) if profile.is_text else len(profile.values)


def groups_of_files(labels: Mapping[Path, str], pattern: str | None, has_column: bool) -> dict[Path, int]:
    """Return each file's group, by --group-from or else by its name. There are none if a column gives the groups."""
    if pattern:
        return _groups_by_pattern(pattern, labels)
    return {} if has_column else groups_in_names(labels)


def groups_in_words(of_files: Mapping[Path, int], pattern: str | None, column: str | None) -> str | None:
    """Return what validation calls the groups, if there are any."""
    if of_files:
        return f"groups of files ({pattern})" if pattern else "the machine or person in the files' names"
    return f"column {quoted(column)}" if column else None


def _groups_by_pattern(pattern: str, files: Iterable[Path]) -> dict[Path, int]:
    """Return each file's group: the first match in its path, or the part of it in brackets."""
    numbers: dict[str, int] = {}
    groups = {}
    for file in files:
        if (name := _match(pattern, file.as_posix())) is None:
            raise EdgeElmError(
                f"{file}: --group-from {quoted(pattern)} matches nothing in this path. Check the pattern."
            )
        groups[file] = numbers.setdefault(name, len(numbers))
    if len(numbers) < 2:
        raise EdgeElmError(
            f"--group-from {quoted(pattern)} finds {listed(map(quoted, numbers))} in every path. "
            "Make it match the part that differs."
        )
    progress.note(f"The paths give {len(numbers):,} groups: {listed(numbers, 4)}.")
    return groups


def groups_in_names(labels: Mapping[Path, str]) -> dict[Path, int]:
    """Return each file's group if the paths name machines or people, and otherwise nothing.

    `labels` gives each file's class. A numbered machine, as in pump3_day1.csv, always counts. A plain word, as in
    3_jackson_12.wav, counts if it recurs among the files of several classes.
    """
    root = os.path.commonpath([file.absolute().parent for file in labels])
    paths = {file: file.absolute().relative_to(root).as_posix() for file in labels}
    for pattern, is_machine in _patterns(next(iter(paths.values()))):
        names = {file: _match(pattern, path) for file, path in paths.items()}
        classes = defaultdict(set)
        for file, name in names.items():
            classes[name].add(labels[file])
        are_the_labels = all(name is not None and name in labels[file] for file, name in names.items())
        if None in classes or are_the_labels or not 1 < len(classes) < len(labels):
            continue
        n_shared = sum(len(each) > 1 for each in classes.values())
        if is_machine or (len(classes) > 2 and 2 * n_shared > len(classes)):
            progress.note(
                f"The paths name {listed(classes, 3)}, so each is held out whole to score the model fairly. "
                "If those are not machines or people, use --group-from '.*' to hold out single files."
            )
            numbers = {name: number for number, name in enumerate(classes)}
            return {file: numbers[name] for file, name in names.items()}
    return {}


def _match(pattern: str, path: str) -> str | None:
    found = re.search(pattern, path)
    return found[min(1, found.re.groups)] if found else None


def _patterns(path: str) -> Iterator[tuple[str, bool]]:
    """Yield the patterns that may find the group in paths like this one, and whether each names a machine."""
    number = r"\d+(?![\d.]*(?i:rpm|hz|hp|kw))"  # "motor_1500rpm" is a speed
    for machine in re.findall(rf"(?i)(?<![a-z])((?:{MACHINES})[_-]?){number}", path):
        yield machine + number, True
    yield r"([A-Za-z]{3,})[_-]\d+\.\w+$", False
