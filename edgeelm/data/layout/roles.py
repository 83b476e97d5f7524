"""What each column of a training table is for, and which inputs only give the answer away."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeelm import progress
from edgeelm.arrays import grouped
from edgeelm.data import limits
from edgeelm.data.cells import NO_CATEGORY, NO_LABEL, NO_NUMBER, without_zero_decimals
from edgeelm.data.layout.groups import is_identity
from edgeelm.data.layout.survey import FEW, MOST_TEXTS, Profile
from edgeelm.data.names import loose, natural_order, resolve, spelling_key
from edgeelm.data.options import DataOptions
from edgeelm.data.table import is_unnamed
from edgeelm.data.timing import TIME_NAME
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.model import Column, Floats
from edgeelm.wording import names_of, quoted

ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|idx|index|no\.?|nr\.?|num|number)|#|row|record|sample|seq|serial|obs|unnamed.*|.*[序编]号)"
    r"|.*[a-z](Id|ID|No)"
)
STAMP_NAME = re.compile(
    r"(?i)(time|time.?stamp|date.?time|date|epoch|millis|micros|ts|uptime|(\w+_)?elapsed|时间.?|日期)([\W_]+[mu]?s\W*)?"
)
CLASS_NAME = re.compile(r"(?i)(.*[\W_])?(label|class|fault)(_?(id|code|type))?|标签|类别")
TARGET_NAME = re.compile(r"(?i)label|target|(class|fault)([\W_]?(label|id|code|type|name))?|标签|类别")
LABEL_NAME = re.compile(r"(?i)(.*[\W_])?(label|class|target|fault|anomaly|outlier|condition|state|status)|标签|类别")
STATE_NAME = re.compile(r"(?i)(.*[\W_])?(condition|state|status)")  # labels, or the mode of operation
REMARK_NAME = re.compile(r"(?i)remarks?|comments?|notes?|bemerkung(en)?|kommentar|备注")


@dataclass(frozen=True)
class NamedColumns:
    """The positions of the columns that the options name, and of the `others`, which may be inputs."""

    targets: list[int]
    drop: list[int]
    group: int | None
    time: int | None
    keep: list[int]
    others: list[int]

    @classmethod
    def of(cls, names: Sequence[str], path: Path, options: DataOptions) -> "NamedColumns":
        def find(flag: str, given: Iterable[str | None]) -> list[int]:
            return list(dict.fromkeys(resolve(name, names, flag, path) for name in given if name))

        targets, drop = find("--target", options.target), find("--drop", options.drop)
        group, time = find("--group", [options.group]), find("--time", [options.time])
        for flag, positions in (("--drop", drop), ("--group", group), ("--time", time)):
            if both := set(targets) & set(positions):
                raise UsageError(f"Column {quoted(names[both.pop()])} cannot be both --target and {flag}.")
        taken, keep = {*targets, *drop, *group, *time}, find("--keep", options.keep)
        others = [i for i in range(len(names)) if i not in taken]
        return cls(targets, drop, group[0] if group else None, time[0] if time else None, keep, others)


def is_time(profile: Profile) -> bool:
    """Return whether a column holds dates, or numbers that are named as a clock and act like one.

    A sorted "cure_time" is a real input.
    """
    if profile.is_text or profile.n_numbers < 3:
        return profile.dates
    if profile.low > 1e9:
        return TIME_NAME.fullmatch(profile.name) is not None
    return profile.rising and profile.seldom_repeats and STAMP_NAME.fullmatch(profile.name) is not None


def is_row_number(profile: Profile, position: int) -> bool:
    """Return whether a column only numbers the rows.

    Even spacing is not enough, since a sweep of speeds has it too: the name must agree, or be missing.
    """
    if not (profile.whole and profile.unique and profile.n_numbers > 2) or profile.n_words:
        return False
    if position == 0 and is_unnamed(profile.name):
        return profile.counting and profile.low in (0, 1)
    every_number = profile.high - profile.low < 2 * profile.n_numbers
    plainly_id = re.search(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$", profile.name) is not None
    return ID_NAME.fullmatch(profile.name) is not None and (plainly_id or every_number)


def is_remarks(profile: Profile) -> bool:
    return (profile.is_text or profile.is_empty) and REMARK_NAME.fullmatch(profile.name) is not None


def default_target(profiles: Sequence[Profile], candidates: Sequence[int], title: str) -> int:
    """Return the column that is named as the labels, or else the last one that is not remarks."""
    last = next((i for i in candidates[::-1] if not is_remarks(profiles[i])), candidates[-1])
    named = [i for i in candidates if TARGET_NAME.fullmatch(profiles[i].name)]
    if not named and profiles[last].dates:
        named = [i for i in candidates if CLASS_NAME.fullmatch(profiles[i].name)]
    if not named or last in named or CLASS_NAME.fullmatch(profiles[last].name):
        return last
    chosen = next((i for i in named if loose(profiles[i].name) in ("label", "target")), None)
    if chosen is not None:
        return chosen
    if looks_like_labels(profiles[last]) and not is_identity(profiles[last]):
        flags = " or ".join(flag_for("--target", profiles[i].name) for i in (named[-1], last))
        raise EdgeElmError(f"{title}: two columns look like the labels. Choose one with {flags}.")
    return named[-1]


def refuse_many_texts(profiles: Sequence[Profile], inputs: Iterable[int], target: int | None, title: str) -> None:
    """Enforce the limits on categories and classes without waiting for the end of the input."""
    for i in (*inputs, *([] if target is None else [target])):
        if len(profiles[i].texts) > MOST_TEXTS and profiles[i].is_text and not _useless(profiles[i], i):
            if i == target:
                class_counts(profiles[i], title)
            _column(profiles[i])


def looks_like_labels(profile: Profile) -> bool:
    """Return whether the last column holds labels, in data that need not have any."""
    if profile.is_text:
        return not (profile.dates or profile.unique or is_remarks(profile))
    return profile.whole and len(profile.values) <= FEW and LABEL_NAME.fullmatch(profile.name) is not None


def choose_inputs(
    profiles: Sequence[Profile], candidates: Sequence[int], keep: Collection[int], title: str
) -> dict[int, Column]:
    """Return the usable columns, by position. The others are dropped with a note."""
    reasons = {i: reason for i in candidates if i not in keep and (reason := _useless(profiles[i], i))}
    if len(reasons) == len(candidates):  # a counter or a time is an input after all if there is no other
        reasons = {i: reason for i, reason in reasons.items() if profiles[i].is_text or profiles[i].is_empty}
    for reason in dict.fromkeys(reasons.values()):
        dropped = [profiles[i].name for i in reasons if reasons[i] == reason]
        progress.note(f"Dropped column{'s' * (len(dropped) > 1)} {names_of(dropped)}: {reason}.")
    chosen = {i: _column(profiles[i]) for i in candidates if i not in reasons}
    if not chosen:
        raise EdgeElmError(
            f"{title}: no column is left as an input. A table needs inputs beside its target, separated by commas, "
            "semicolons, tabs or spaces. For a recording use --window; for a series, --task forecast."
        )
    return chosen


def flag_for(flag: str, name: str) -> str:
    return f"{flag} " + (name if re.fullmatch(r"[\w.]+", name) else quoted(name))


def _useless(profile: Profile, position: int) -> str | None:
    if profile.is_empty:
        return "empty"
    if is_time(profile):
        return "time stamps" if profile.dates else "time stamps (use --keep if it is an input)"
    if is_row_number(profile, position):
        return "row numbers or IDs"
    if is_identity(profile):
        return "IDs, which new machines will not share (use --keep if it is an input)"
    if is_remarks(profile):
        return "remarks (use --keep if it is an input)"
    mostly_distinct = len(profile.texts) == profile.n_words > 5
    if profile.is_text and (profile.unique or mostly_distinct):
        return "names or free text, different in most rows"
    return None


def _column(profile: Profile) -> Column:
    drop = flag_for("--drop", profile.name)
    if not profile.is_text:
        if profile.n_words:
            raise EdgeElmError(f"{profile.first_word} is not a number. Fix the cell or use {drop}.")
        return Column(profile.name)
    counts = {text: count for text, count in profile.texts.items() if text.lower() not in NO_CATEGORY}
    if len(counts) > limits.MAX_CATEGORIES:
        raise EdgeElmError(
            f"{profile.first_word} is one of more than {limits.MAX_CATEGORIES:,} categories, which is the limit. "
            f"Merge some or use {drop}."
        )
    return Column(profile.name, tuple(sorted(_merged_spellings(profile.name, counts), key=natural_order)))


def choose_task(targets: Sequence[Profile], asked: str, title: str) -> str:
    for profile in targets:
        place = f"{title}: the target, column {quoted(profile.name)},"
        if profile.is_empty:
            raise EdgeElmError(f"{place} is empty. Choose one with --target.")
        if profile.dates:
            raise EdgeElmError(f"{place} holds times. Choose one with --target.")
        if profile.is_text and profile.unique and asked != "classify":
            raise EdgeElmError(f"{place} holds free text. Choose one with --target.")
    first = targets[0]
    if asked != "auto":
        return asked
    if len(targets) > 1:
        return "regress"
    if first.is_text:
        return "classify"
    if first.n_words:
        raise EdgeElmError(
            f"{first.first_word} is not a number. Fix the cell or, if it is a class, use --task classify."
        )
    return "classify" if _are_codes(first) else "regress"


def _are_codes(profile: Profile) -> bool:
    """Return whether integers name classes: they are few and repeat, or their name, spelling or even counts say so."""
    if not profile.whole or len(profile.texts) > limits.MAX_CLASSES:
        return False
    counts = sorted(count for text, count in profile.texts.items() if text.lower() not in NO_NUMBER)
    padded = any(re.fullmatch(r"0\d+", text) for text in profile.texts)
    if padded or len(profile.values) <= 2 or CLASS_NAME.fullmatch(profile.name):
        return len(counts) <= 2 or 2 * len(counts) <= profile.n_numbers
    even = counts[0] >= 10 and counts[-1] <= 1.5 * counts[0] and profile.high - profile.low < len(counts) <= 50
    return (len(profile.values) <= 10 and 3 * len(profile.values) <= profile.n_numbers) or even


def class_counts(profile: Profile, title: str) -> dict[str, int]:
    """Return the rows of each class, in natural order. 1.0 is counted as 1 if both occur."""
    gaps = NO_LABEL if profile.is_text else NO_NUMBER - {"none"}
    if "+" in profile.texts:
        gaps -= {"-"}
    counts: dict[str, int] = {}
    for text in sorted(profile.texts, key=natural_order):
        if text.lower() not in gaps:
            short = without_zero_decimals(text)
            label = short if short in profile.texts else text
            counts[label] = counts.get(label, 0) + profile.texts[text]
    counts = _merged_spellings(profile.name, counts)
    place = f"{title}, column {quoted(profile.name)}"
    if len(counts) > limits.MAX_CLASSES:
        raise EdgeElmError(
            f"{place}: it has more than {limits.MAX_CLASSES:,} classes, which is the limit. "
            "For a quantity use --task regress, or choose another column with --target."
        )
    require_two_classes(list(counts), place, "Add rows of another, or choose another --target")
    for label in counts:
        if label == "NA" or (label.lower() == "none" and not profile.is_text):
            progress.note(f'{place}: "{label}" is taken as a class. Leave the cell empty where the class is not known.')
    return counts


def require_two_classes(labels: Sequence[str], place: str, way_out: str) -> None:
    if len(labels) < 2:
        raise EdgeElmError(
            f"{place}: there is only one class, {names_of(labels)}, and a classifier needs two. "
            f"{way_out}. If all of the data is healthy, use --task anomaly."
        )


def _merged_spellings(name: str, counts: Mapping[str, int]) -> dict[str, int]:
    """Return the counts with texts that differ only in case or spacing, as ok and OK do, under the commonest."""
    merged = {}
    for texts in grouped(counts, spelling_key).values():
        commonest = max(texts, key=counts.__getitem__)
        merged[commonest] = sum(counts[text] for text in texts)
        if len(texts) > 1:
            progress.note(f"Column {quoted(name)}: {names_of(texts)} are all read as {quoted(commonest)}.")
    return {text: merged[text] for text in counts if text in merged}


ANSWER_NAME = re.compile(r"(?i)is_\w+|(.*[\W_])?(label|class|fault|faulty|failure|anomaly|diagnosis)([\W_].*)?")
# In lower case only, since dT is a difference of temperatures.
TIME_STEP_NAME = re.compile(r"(dt|delta_?t|(?i:delta[\W_]*time|time[\W_]*(delta|diff)))([\W_]+[mnu]?s\W*)?")
MEASURED_ROWS = 2000
FEWEST_ROWS = 10  # with fewer, a column may follow the target by chance
FEWEST_COUNTED = 30  # so many readings from twice as many values all differ once in 5,000 times
COPY_CORRELATION = 1 - 1e-7  # a copy in other units still reaches this after it is rounded to four digits


def leaking_inputs(dataset: Dataset, keep: Collection[str]) -> list[str]:
    """Return the names of the inputs that give the answer away, with a note on each. At least one input stays.

    A model that leans on such a column validates perfectly and then fails in service, where the column is unknown or
    has other values. The channels of a recording are judged by each window's last sample, where its target is taken.
    """
    columns, is_table = dataset.inputs.columns, dataset.inputs.source == "table"
    classes = dataset.y[:, 0] if dataset.task == "classify" else None
    sorted_by_class = classes is not None and np.count_nonzero(np.diff(classes)) < len(dataset.labels)
    rows = _measured_rows(dataset)
    reasons = {}
    for column, values in zip(columns, dataset.inputs.samples_of(dataset.x)[:, -1].T, strict=True):
        name = column.name
        if name in keep:
            continue
        if TIME_STEP_NAME.fullmatch(name):
            reasons[name] = "it holds times, which describe the logger"
        if is_table and (_numbers_the_rows(values, dataset.n_rows) or (sorted_by_class and _counts_up(values))):
            reasons[name] = "it only numbers the rows"
        for target, answers in zip(dataset.targets, dataset.y[rows].T, strict=False):
            if classes is None:
                copies = _copies_quantity(values[rows], answers)
            else:
                copies = _copies_classes(values[rows], answers, ANSWER_NAME.fullmatch(name) is not None)
            if copies:
                reasons[name] = f"it copies the target {quoted(target)}"
    if len(reasons) == len(columns):
        return []
    for name, reason in reasons.items():
        progress.note(
            f"Dropped column {quoted(name)}: {reason}. If it is a real input, use {flag_for('--keep', name)}."
        )
    return list(reasons)


def _measured_rows(dataset: Dataset) -> np.ndarray:
    """Return evenly spaced rows, and for a classifier some of each class, however rare it is."""
    if dataset.task != "classify":
        return np.arange(0, len(dataset.x), len(dataset.x) // MEASURED_ROWS + 1)
    of_classes = (np.flatnonzero(dataset.y[:, 0] == label) for label in range(len(dataset.labels)))
    return np.concatenate([rows[:: len(rows) * len(dataset.labels) // MEASURED_ROWS + 1] for rows in of_classes])


def _numbers_the_rows(values: Floats, n_rows: int) -> bool:
    """Tell whether the values are distinct whole numbers from about 0 with few left out, in any order.

    A sweep that starts higher, as of speeds, is an input.
    """
    if len(values) < FEWEST_COUNTED or not (0 <= values.min() <= max(1, n_rows / 100) and values.max() < 2 * n_rows):
        return False
    return not np.any(values % 1) and len(np.unique(values)) == len(values)


def _counts_up(values: Floats) -> bool:
    """Tell whether the values rise as a counter or a clock does. A sorted measurement rises by uneven steps."""
    steps = np.diff(values)
    if len(values) < FEWEST_COUNTED or not (steps > 0).all():
        return False
    usual = np.median(steps)
    return bool(np.mean(np.abs(steps - usual) <= 0.1 * usual) > 0.5)


def _copies_quantity(values: Floats, target: Floats) -> bool:
    known = ~np.isnan(values)
    values, target = values[known], target[known]
    if len(values) < FEWEST_ROWS or np.ptp(values) == 0 or np.ptp(target) == 0:
        return False
    return bool(abs(np.corrcoef(values / np.ptp(values), target / np.ptp(target))[0, 1]) > COPY_CORRELATION)


def _copies_classes(values: Floats, classes: Floats, named_as_answer: bool) -> bool:
    """Tell whether the values are the classes under other names.

    A column that is named like a label also counts if it merges classes, as `is_faulty` does, or divides them, as
    `fault_code` does. Under another name such a column may be a real switch or a coarse reading.
    """
    known = ~np.isnan(values)
    if len(np.unique(classes[known])) == len(np.unique(classes)):
        values, classes = values[known], classes[known]  # otherwise an empty cell is how one class shows
    distinct, codes = np.unique(values, return_inverse=True)
    if len(values) < FEWEST_ROWS or not 1 < len(distinct) <= len(values) // 2:
        return False
    n_pairs = len(np.unique(classes * len(distinct) + codes))
    follows_from_class, gives_class = n_pairs == len(np.unique(classes)), n_pairs == len(distinct)
    return (follows_from_class or gives_class) if named_as_answer else (follows_from_class and gives_class)
