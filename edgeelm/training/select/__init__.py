"""Choosing a model on held-out rows, within a budget. Every task goes through `chosen_model`."""

from edgeelm.training.select.candidate import Candidate, Fitter
from edgeelm.training.select.loop import chosen_model
from edgeelm.training.select.task import Task, WidthLimit
from edgeelm.training.select.trials import Trial, Trials, descend, leader

__all__ = ["Candidate", "Fitter", "Task", "Trial", "Trials", "WidthLimit", "chosen_model", "descend", "leader"]
