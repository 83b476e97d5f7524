"""The one loop from a task's candidates to a finished model that really fits."""

import warnings
from dataclasses import replace
from itertools import count

from edgeelm.errors import EdgeElmWarning, warn
from edgeelm.ir import Model
from edgeelm.ir.monitor import Monitor
from edgeelm.ir.steady import with_monitor
from edgeelm.training.select.candidate import Candidate
from edgeelm.training.select.frontier import frontier
from edgeelm.training.select.leaner import Lean, ever_leaner, left_out_in_words
from edgeelm.training.select.room import Room
from edgeelm.training.select.task import Task
from edgeelm.training.select.trials import Trial


def chosen_model(task: Task) -> Model:
    plan, room = task.plan, Room(task.plan, task.shaped)
    candidate, trial = _choose(task, room)
    model = _finish(task, candidate, trial)
    if plan.budget is None:
        return _for_service(task, model, trial)
    attempts = count()
    # The compiler unrolls some widths more than others, and trained tables can be longer than estimated.
    while (confirmed := _confirmed(task, model, trial)) is None:
        room.rule_out(candidate)
        if narrower := task.narrowed(candidate, 3 ** next(attempts)):
            candidate = narrower
        elif candidate != (smallest := task.smallest(room)):
            candidate = smallest
        else:  # it was really trained, so the size that the refusal names is sure to work
            leanest = _leanest(task, model, trial)
            raise plan.budget.refusal(leanest.model, plan.precision, leanest.monitored)
        trial = _trial_of(task, candidate)
        model = _finish(task, candidate, trial)
    points = {"frontier": frontier(task, room, trial, confirmed.training["budget"])} if trial else {}
    return replace(confirmed, training={**confirmed.training, **points})


def _confirmed(task: Task, model: Model, trial: Trial | None) -> Model | None:
    """The model with its costs, and as much of its monitor as there is room for; None if it does not fit."""
    budget, precision = task.plan.budget, task.plan.precision
    assert budget
    if not budget.holds(model, precision):
        return None
    with warnings.catch_warnings(record=True) as said:  # of use only if this is the model that is kept
        served = _for_service(task, model, trial)
    for lean, left_out, monitored in ever_leaner(served, task.plan.monitor):
        if spent := budget.confirm(lean, precision, monitored):
            for each in said:
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
            if left_out:
                spent["monitor_left_out"] = left_out
                warn(left_out_in_words(left_out))
            return replace(lean, training={**lean.training, "budget": spent})
    return None


def _leanest(task: Task, model: Model, trial: Trial | None) -> Lean:
    with warnings.catch_warnings(action="ignore", category=EdgeElmWarning):
        return list(ever_leaner(_for_service(task, model, trial), task.plan.monitor))[-1]


def _for_service(task: Task, model: Model, trial: Trial | None) -> Model:
    """Return the model with its monitor or its intervals."""
    served = task.for_service(model, trial) if trial else model
    if task.plan.monitored is False:
        return replace(served, monitor=None, monitored=False)
    # Where the rows have no order the header still offers a monitor, which costs nothing unless it is called.
    served = replace(served, monitor=served.monitor or Monitor(), monitored=task.monitored)
    return with_monitor(served, **task.plan.monitor)


def _choose(task: Task, room: Room) -> tuple[Candidate, Trial | None]:
    if task.trials is None:
        return task.default(room), None
    if not (finalists := task.finalists(room)):
        return (smallest := task.smallest(room)), _trial_of(task, smallest)
    winner = task.trials.winner([_as_exported(task, trial) for trial in finalists], task.plan.thrift)
    return winner.candidate, winner


def _trial_of(task: Task, candidate: Candidate) -> Trial | None:
    return _as_exported(task, task.tried(candidate)) if task.trials else None


def _as_exported(task: Task, trial: Trial) -> Trial:
    return task.trials.in_integers(trial) if task.trials and task.plan.precision == "int" else trial


def _finish(task: Task, candidate: Candidate, trial: Trial | None) -> Model:
    model, learning = task.finish(candidate, trial), task.plan.learning
    model = replace(model, training={**model.training, "ranges": task.survey.ranges})
    return learning.applied_to(model, task.problem.blocks()) if learning else model
