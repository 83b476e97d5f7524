"""A detector's threshold, from the scores of healthy rows that it was not fitted to."""

import numpy as np

from edgeelm.ir import Floats

TAIL_ROWS = 10  # a quantile with fewer independent rows above it is mostly luck
WIDEST_TAIL = 0.25


def alarm_threshold(scores: Floats, weight: Floats, rate: float, n_independent: float) -> float:
    """The score that a share `rate` of such rows exceed.

    Where too few rows show it, the tail is extended as a power law: P(score > s) = share · (s / anchor)^(−1/γ), with
    Hill's estimate of γ. Real tails are seldom heavier than that, so it errs towards fewer alarms.
    """
    order = np.argsort(-scores)
    scores, above = np.maximum(scores[order], 1e-30), np.cumsum(weight[order]) / weight.sum()
    share = max(rate, min(WIDEST_TAIL, TAIL_ROWS / n_independent))
    count = min(int(np.searchsorted(above, share, side="right")), len(scores) - 1)
    if share == rate or not count:
        return float(scores[count])
    gamma = np.average(np.log(scores[:count] / scores[count]), weights=weight[order[:count]])
    # A few wild rows would give a tail with no mean, and a threshold that nothing ever passes.
    return float(scores[count] * (share / rate) ** min(gamma, 1.0))
