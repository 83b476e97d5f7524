"""The one loop from a task's candidates to a finished model that really fits.

A search asks only for estimates of cost. Its winner is then measured, which corrects the estimates. If they were far
enough out to have misled it, the search is run again. A model that is still too large is narrowed until it fits.
"""

import warnings
from dataclasses import replace
from typing import NamedTuple

from edgeelm.ir import Model
from edgeelm.ir.monitor import Monitor
from edgeelm.ir.steady import with_monitor
from edgeelm.training.select.candidate import Candidate
from edgeelm.training.select.frontier import frontier
from edgeelm.training.select.room import Room
from edgeelm.training.select.task import Task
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
    room = Room(task.plan, task.shaped, task.monitored)
    if task.plan.budget is None:
        candidate, trial = _choose(task, room)
        return _for_service(task, _finish(task, candidate, trial), trial)

    attempt, searches_left = _measured(task, *_choose(task, room)), MOST_SEARCHES - 1
    while True:
        was_misled = room.correct(attempt.candidate, attempt.model.training["budget"])
        if cheaper := task.with_cheaper_inputs(room):
            task, room = cheaper, room.of_shapes(cheaper.shaped)
        elif was_misled and searches_left:
            searches_left -= 1
        else:
            break
        candidate, trial = _choose(task, room)
        if cheaper or candidate != attempt.candidate:
            attempt = _measured(task, candidate, trial)
    attempt = _narrowed_to_fit(task, room, attempt)

    for said in attempt.warnings:
        warnings.warn_explicit(said.message, said.category, said.filename, said.lineno)
    record = dict(attempt.model.training)
    if attempt.trial:
        record["frontier"] = frontier(task, room, attempt.trial, record["budget"])
    return replace(attempt.model, training=record)


def _narrowed_to_fit(task: Task, room: Room, attempt: _Attempt) -> _Attempt:
    """Return the attempt if it fits, or a cheaper one that does. `room` has been corrected by the attempt."""
    assert task.plan.budget
    least_steps = 1
    while not room.fits(attempt.candidate):
        candidate = task.narrowed(attempt.candidate, least_steps)
        while candidate and not room.fits(candidate):
            candidate = task.narrowed(candidate, 1)
        candidate = candidate or task.smallest(room)
        if candidate == attempt.candidate:  # it was really trained, so the size that the refusal names is sure to work
            raise task.plan.budget.refusal(attempt.model, room.costs(candidate))
        attempt = _measured(task, candidate, _trial_of(task, candidate))
        room.correct(candidate, attempt.model.training["budget"])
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
