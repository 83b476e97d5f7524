"""Telling the user what drift will cost."""

from edgeelm.errors import warn
from edgeelm.ir.record import Validation
from edgeelm.scoring.score import Score
from edgeelm.wording import names_of

# By how much random rows must lead: a share of the mistakes or of the error, and an amount.
FLATTERY, LEAST_FLATTERY = 0.25, 0.03


def warn_of_drift(validation: Validation) -> None:
    metric, wandering = validation["metric"], validation.get("wandering")
    found = Score(metric, validation["score"])
    random = Score(metric, validation.get("random_score", found.value))
    wrong = 1 - found.value if metric == "accuracy" else found.value
    if found.behind(random) <= max(FLATTERY * wrong, LEAST_FLATTERY):
        return
    where = "other files" if validation["method"] == "file" else "later rows"
    said = [f"The data drifts: random rows would show {random}, but {where} give {found.figure}."]
    if wandering:
        said.append(f"{names_of(wandering, 4)} wander{'s' * (len(wandering) == 1)} with time.")
    warn(" ".join([*said, "Train on data that covers more conditions, or --drop what wanders."]))
