"""Intervals from the errors that validation saw."""

from dataclasses import replace
from typing import Any

import numpy as np

from edgeelm.model import Floats
from edgeelm.model.intervals import Intervals
from edgeelm.training.select import Trial, Trials


def held_out_intervals(
    trials: Trials[Any], trial: Trial, mean: Floats | float, sigma: Floats | float, lowest: Floats, horizon: int = 1
) -> Intervals:
    """Return the intervals of a trial's answers.

    `mean` and `sigma` turn the answers into the targets' units, in which `lowest` is each one's least true value.
    """
    networks = trials.networks_of(trial)
    outputs = [network(z) for network, z in zip(networks, trials.held_features(trial.candidate), strict=True)]
    answers = trials.answers(networks, outputs)
    intervals = Intervals.of((answers - trials.y) * sigma, trials.weight, answers * sigma + mean, horizon)
    never_negative = np.flatnonzero(np.broadcast_to(lowest, answers.shape[1]) >= 0)
    return replace(intervals, never_negative=tuple(never_negative.tolist()))
