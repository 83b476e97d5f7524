"""The one loop from a task's candidates to a finished model that really fits.

A search asks only for estimates of cost. Its winner is then measured, which corrects the estimates. If they were far
enough out to have misled it, the search is run again. A model that is still too large is narrowed until it fits.
"""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

from edgeelm.model import Model
from edgeelm.model.monitor import Monitor
from edgeelm.model.record import FrontierPoint
from edgeelm.runtime.steady import with_monitor
from edgeelm.training.select.candidate import Candidate
from edgeelm.training.select.task import Task, WidthLimit
from edgeelm.training.select.trials import Trial

MOST_SEARCHES = 3  # the second may choose other features, whose estimates are out by another amount


class _Attempt(NamedTuple):
    """A finished model with its measured costs, and the warnings that matter only if it is the one that is kept."""

    candidate: Candidate
    trial: Trial | None
    model: Model
    warnings: list[warnings.WarningMessage]


def chosen_model(task: Task) -> Model:
    """Return the task's best model, ready for service and within the budget if there is one."""
    width_limit = WidthLimit(task.plan, task.shaped, task.monitored)
    if task.plan.budget is None:
        candidate, trial = _choose(task, width_limit)
        return _for_service(task, _finish(task, candidate, trial), trial)

    attempt, searches_left = _measured(task, *_choose(task, width_limit)), MOST_SEARCHES - 1
    fitting: list[_Attempt] = []
    while True:
        was_misled = width_limit.correct(attempt.candidate, attempt.model.training["budget"])
        if width_limit.fits(attempt.candidate):
            fitting.append(attempt)
        cheaper = task.with_cheaper_inputs(width_limit)
        if cheaper:
            task, width_limit, fitting = cheaper, width_limit.of_shapes(cheaper.shaped), []
        elif was_misled and searches_left:
            searches_left -= 1
        else:
            break
        candidate, trial = _choose(task, width_limit)
        if cheaper or candidate != attempt.candidate:
            attempt = _measured(task, candidate, trial)
    attempt = _narrowed_to_fit(task, width_limit, attempt)
    for earlier in fitting:  # corrected estimates may rule out a model that was measured to fit
        if _is_better(task, earlier.trial, attempt.trial):
            attempt = earlier

    for said in attempt.warnings:
        warnings.warn_explicit(said.message, said.category, said.filename, said.lineno)
    if attempt.trial is None:
        return attempt.model
    frontier = _frontier(task, width_limit, attempt.trial, attempt.model.training["budget"])
    return replace(attempt.model, training={**attempt.model.training, "frontier": frontier})


def _is_better(task: Task, trial: Trial | None, other: Trial | None) -> bool:
    """Return whether a trial has a lower loss or a wider margin than the other, and is worse in neither."""
    if trial is None or other is None:
        return False
    gains = (other.loss - trial.loss, (task.margin(trial) or 0.0) - (task.margin(other) or 0.0))
    return min(gains) >= 0 and max(gains) > 0


def _narrowed_to_fit(task: Task, width_limit: WidthLimit, attempt: _Attempt) -> _Attempt:
    """Return the attempt if it fits, or a cheaper one that does. `width_limit` has been corrected by the attempt."""
    assert task.plan.budget
    least_steps = 1
    while not width_limit.fits(attempt.candidate):
        candidate = task.narrowed(attempt.candidate, least_steps)
        while candidate and not width_limit.fits(candidate):
            candidate = task.narrowed(candidate, 1)
        candidate = candidate or task.smallest(width_limit)
        if candidate == attempt.candidate:  # it was really trained, so the size that the refusal names is sure to work
            raise task.plan.budget.refusal(attempt.model, width_limit.costs(candidate))
        attempt = _measured(task, candidate, _trial_of(task, candidate))
        width_limit.correct(candidate, attempt.model.training["budget"])
        least_steps *= 2  # the compiler unrolls some widths more than others, so a small step may save nothing
    return attempt


def _measured(task: Task, candidate: Candidate, trial: Trial | None) -> _Attempt:
    assert task.plan.budget
    finished = _finish(task, candidate, trial)
    with warnings.catch_warnings(record=True) as said:
        model = _for_service(task, finished, trial)
    model = replace(model, training={**model.training, "budget": task.plan.budget.measure(model)})
    return _Attempt(candidate, trial, model, said)


def _for_service(task: Task, model: Model, trial: Trial | None) -> Model:
    """Return the model with its monitor or its intervals."""
    served = task.for_service(model, trial) if trial else model
    if task.plan.monitored is False:
        return replace(served, monitor=None, monitored=False)
    # Where the rows have no order the header still offers a monitor, which costs nothing unless it is called.
    served = replace(served, monitor=served.monitor or Monitor(), monitored=task.monitored)
    return with_monitor(served, **task.plan.monitor)


def _choose(task: Task, width_limit: WidthLimit) -> tuple[Candidate, Trial | None]:
    if task.trials is None:
        return task.default(width_limit), None
    finalists = task.finalists(width_limit)
    if not finalists:
        smallest = task.smallest(width_limit)
        return smallest, _trial_of(task, smallest)
    winner = task.trials.winner([_as_exported(task, trial) for trial in finalists], task.plan.size_tolerance)
    return winner.candidate, winner


def _trial_of(task: Task, candidate: Candidate) -> Trial | None:
    return _as_exported(task, task.tried(candidate)) if task.trials else None


def _as_exported(task: Task, trial: Trial) -> Trial:
    return task.trials.in_integers(trial) if task.trials and task.plan.has_integer_weights else trial


def _finish(task: Task, candidate: Candidate, trial: Trial | None) -> Model:
    model, learning = task.finish(candidate, trial), task.plan.learning
    model = replace(model, training={**model.training, "ranges": task.survey.ranges})
    return learning.applied_to(model, task.dataset.batches()) if learning else model


def _frontier(task: Task, width_limit: WidthLimit, winner: Trial, spent: Mapping[str, Any]) -> list[FrontierPoint]:
    """Return what more or fewer bytes would buy: the trials that no smaller one beats, and the chosen one.

    Its true costs, in `spent`, correct the estimates.
    """
    if task.plan.width is None and not task.has_window_search:
        _try_other_sizes(task, width_limit, winner)
    error = {key: spent[key] - cost for key, cost in width_limit.costs(winner.candidate).items()}

    def by_size(trial: Trial) -> tuple[int, bool, float]:
        return width_limit.costs(trial.candidate)["flash_bytes"], trial is not winner, trial.loss

    points: list[FrontierPoint] = []
    best = None
    for trial in sorted([winner, *_rivals(task, winner)], key=by_size):
        costs = {key: cost + error[key] for key, cost in width_limit.costs(trial.candidate).items()}
        same_size = points and points[-1]["flash_bytes"] == costs["flash_bytes"]
        if trial is winner or (not same_size and (best is None or trial.score.behind(best) < 0)):
            best, shaped, margin = trial.score, task.shaped(trial.candidate), task.margin(trial)
            facts = {
                "n_hidden": shaped.n_hidden,
                "n_features": shaped.hidden.n_in,
                "metric": trial.score.metric,
                "score": trial.score.value,
                "steps": trial.candidate.steps,
                "fits": trial is winner or width_limit.fits(trial.candidate),
                "chosen": trial is winner,
            }
            if margin is not None:
                facts["margin"] = margin
            points.append(cast(FrontierPoint, costs | facts))
    return points


def _rivals(task: Task, winner: Trial) -> list[Trial]:
    assert task.trials
    return [trial for trial in task.trials.seen.values() if trial.exportable and trial.candidate != winner.candidate]


def _try_other_sizes(task: Task, width_limit: WidthLimit, winner: Trial) -> None:
    """Try smaller sizes if the search tried few of those, and one size up if the budget is what stopped it."""
    assert task.trials
    candidate, width, others = winner.candidate, winner.candidate.width, []
    own, *sizes = (width_limit.costs(trial.candidate)["flash_bytes"] for trial in [winner, *_rivals(task, winner)])
    if len({size for size in sizes if size < own}) < 2:
        others += [candidate.at_width(width // parts) for parts in (4, 2) if width >= parts]
    if width >= width_limit.widest(candidate):
        others.append(candidate.at_width(max(width + 4, int(1.5 * width))))
    task.trials.begin("Trying other sizes", len(others))
    for other in others:
        task.tried(other)
