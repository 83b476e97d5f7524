"""Which of a detector's labels mean healthy, and so which files and rows it learns from."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from edgeelm import progress
from edgeelm.data.cells import NO_LABEL, as_text
from edgeelm.data.layout.encoding import Vocabulary
from edgeelm.data.layout.roles import LABEL_NAME, STATE_NAME, flag_for, looks_like_labels
from edgeelm.data.layout.survey import Profile
from edgeelm.data.table import is_unnamed
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError, warn
from edgeelm.wording import names_of, quoted

HEALTHY = re.compile(r"(?i)normal|healthy|ok(ay)?|good|nominal|baseline|no[ _-]?fault|none|false|no|0(\.0*)?")
FAULTY = re.compile(
    r"(?i)(.*[\W_])?(fault[sy]?|broken|worn|bad|abnormal|anomal\w*|defect\w*|damaged?|fail\w*|cracked)([\W_\d].*)?"
)


def label_texts(profile: Profile) -> tuple[str, ...]:
    texts = profile.texts or map(as_text, sorted(profile.values))
    return tuple(text for text in texts if text.lower() not in NO_LABEL)


def healthy_labels(labels: Collection[str], normal: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the labels that a detector learns: those in `normal`, or else those that read as healthy.

    If none does, only those that read as faulty are left out. One label alone is learned whatever it says.
    """
    if normal:
        named = Vocabulary(normal)
        chosen = tuple(label for label in labels if label in named)
        if not chosen:
            raise EdgeElmError(f"--normal {names_of(normal)}: there is no such label, only {names_of(labels)}.")
        return chosen
    healthy = tuple(filter(HEALTHY.fullmatch, labels))
    return healthy or tuple(label for label in labels if not FAULTY.fullmatch(label)) or tuple(labels)


def split_labels(
    labels: Sequence[str], title: str, column: str, normal: Sequence[str] = ()
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the labels in a column that a detector learns, and those that are left out."""
    healthy = healthy_labels(labels, normal)
    faulty = tuple(label for label in labels if label not in healthy)
    if faulty:
        progress.note(
            f"{title}: left out the rows in which {quoted(column)} is {names_of(faulty, 4)}, since a detector learns "
            f"from healthy ones. To learn them too, use {flag_for('--drop', column)}."
        )
    elif len(labels) > 1 and not normal and not any(map(HEALTHY.fullmatch, labels)):
        raise EdgeElmError(
            f"{title}: {quoted(column)} is {names_of(labels, 4)}, and a detector must learn only what is healthy. "
            f"Name each healthy label with --normal, or use {flag_for('--drop', column)} if all of them are."
        )
    return healthy, faulty


def warn_of_constants(dataset: Dataset) -> None:
    """Warn of a detector's inputs or channels that had one value throughout."""
    inputs = dataset.inputs
    spans = np.ptp(inputs.samples_of(np.array([dataset.low, dataset.high])), axis=(0, 1))
    names = [column.name for i, column in enumerate(inputs.columns) if not (spans[i] or dataset.has_gaps[i])]
    if names and dataset.task == "anomaly":
        warn(
            f"{names_of(names)} never changed in training, so any change will raise an alarm. "
            f"If that is not meant, use {flag_for('--drop', names[0])}."
        )


def label_column(profiles: Sequence[Profile], candidates: Sequence[int]) -> int | None:
    """Return the column that holds a detector's labels, if any does.

    Healthy rows have one label, so a column with several values is an input unless its name says otherwise.
    """
    if len(candidates) < 2:
        return None
    last = profiles[candidates[-1]]
    named = [i for i in candidates if _is_named(profiles[i]) and looks_like_labels(profiles[i])]
    if candidates[-1] in named or (last.name == "y" and last.whole):
        return candidates[-1]
    # A setpoint such as "speed_target" may be 0 too, so numbers must be 0 or 1 throughout.
    if earlier := [i for i in named if _healthy(profiles[i]) and (profiles[i].is_text or profiles[i].values <= {0, 1})]:
        return earlier[-1]
    if not looks_like_labels(last):
        return None
    may_be_labels = STATE_NAME.fullmatch(last.name) or is_unnamed(last.name)
    if len(label_texts(last)) == 1 or (may_be_labels and _healthy(last)):
        return candidates[-1]
    say = warn if _healthy(last) else progress.note
    say(f"Column {quoted(last.name)} is an input of the detector. If it holds labels, name it with --target.")
    return None


def _is_named(profile: Profile) -> bool:
    return LABEL_NAME.fullmatch(profile.name) is not None and STATE_NAME.fullmatch(profile.name) is None


def _healthy(profile: Profile) -> list[str]:
    return list(filter(HEALTHY.fullmatch, label_texts(profile)))
