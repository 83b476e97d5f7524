"""What more or fewer bytes would buy."""

from collections.abc import Mapping
from typing import Any, cast

from edgeelm.ir.record import FrontierPoint
from edgeelm.training.select.room import Room
from edgeelm.training.select.task import Task
from edgeelm.training.select.trials import Trial


def frontier(task: Task, room: Room, winner: Trial, spent: Mapping[str, Any]) -> list[FrontierPoint]:
    """The trials that no smaller one beats, and the chosen one. Its true costs, in `spent`, correct the estimates."""
    if task.plan.width is None and not task.has_window_search:
        _try_other_sizes(task, room, winner)
    error = {key: spent[key] - cost for key, cost in room.costs(winner.candidate).items()}
    sized = [
        ({key: cost + error[key] for key, cost in room.costs(trial.candidate).items()}, trial)
        for trial in [winner, *_rivals(task, winner)]
    ]
    points: list[FrontierPoint] = []
    best = None
    for costs, trial in sorted(sized, key=lambda item: (item[0]["flash_bytes"], item[1] is not winner, item[1].loss)):
        same_size = points and points[-1]["flash_bytes"] == costs["flash_bytes"]
        if trial is winner or (not same_size and (best is None or trial.score.behind(best) < 0)):
            best, shaped = trial.score, task.shaped(trial.candidate)
            facts = {
                "n_hidden": shaped.n_hidden,
                "n_features": shaped.hidden.n_in,
                "metric": trial.score.metric,
                "score": trial.score.value,
                "steps": trial.candidate.steps,
                "fits": trial is winner or room.fits(trial.candidate),
                "chosen": trial is winner,
            }
            margin = task.margin(trial)
            if margin is not None:
                facts["margin"] = margin
            points.append(cast(FrontierPoint, costs | facts))
    return points


def _rivals(task: Task, winner: Trial) -> list[Trial]:
    assert task.trials
    return [
        trial for candidate, trial in task.trials.seen.items() if trial.exportable and candidate != winner.candidate
    ]


def _try_other_sizes(task: Task, room: Room, winner: Trial) -> None:
    """Smaller ones if the search tried few of those, and one a size up if the budget is what stopped it."""
    assert task.trials
    candidate, width, others = winner.candidate, winner.candidate.width, []
    own, *sizes = (room.costs(trial.candidate)["flash_bytes"] for trial in [winner, *_rivals(task, winner)])
    if len({size for size in sizes if size < own}) < 2:
        others += [candidate.at_width(width // parts) for parts in (4, 2) if width >= parts]
    if width >= room.widest(candidate):
        others.append(candidate.at_width(max(width + 4, int(1.5 * width))))
    task.trials.begin("Trying other sizes", len(others))
    for other in others:
        task.tried(other)
