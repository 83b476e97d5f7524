"""The labels that a detector's training table may have, although all of its rows are healthy."""

import re
from collections.abc import Sequence

from edgeelm import progress
from edgeelm.data.cells import NO_LABEL, as_text
from edgeelm.data.roles import LABEL_NAME, STATE_NAME, looks_like_labels
from edgeelm.data.survey import Profile
from edgeelm.data.table import is_unnamed
from edgeelm.errors import warn
from edgeelm.wording import quoted

HEALTHY = re.compile(r"(?i)normal|healthy|ok(ay)?|good|nominal|baseline|no[ _-]?fault|none|false|no|0(\.0*)?")


def label_texts(profile: Profile) -> tuple[str, ...]:
    texts = profile.texts or map(as_text, sorted(profile.values))
    return tuple(text for text in texts if text.lower() not in NO_LABEL)


def label_column(profiles: Sequence[Profile], candidates: Sequence[int]) -> int | None:
    """Healthy rows have one label, so a column with several values is an input unless its name says otherwise."""
    if len(candidates) < 2:
        return None
    last = profiles[candidates[-1]]
    named = [i for i in candidates if _is_named(profiles[i]) and looks_like_labels(profiles[i])]
    if candidates[-1] in named or (last.name == "y" and last.whole):
        return candidates[-1]
    # A setpoint such as "speed_target" may be 0 too, so numbers must be 0 throughout.
    if earlier := [i for i in named if _healthy(profiles[i]) and (profiles[i].is_text or len(profiles[i].values) == 1)]:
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
