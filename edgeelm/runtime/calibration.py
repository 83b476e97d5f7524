"""From the scores of held-out rows to probabilities that can be believed, and to a detector's threshold."""

import numpy as np

from edgeelm.model import Floats


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def fit_temperature(scores: Floats, one_hot: Floats, weight: Floats) -> float:
    """Return the T that minimises the log loss of softmax(scores / T) on held-out rows.

    Labels are smoothed by 1/(N + 2), so that N rows without a mistake still leave doubt.
    """
    n_rows, n_classes = scores.shape
    centred = np.asfortranarray(scores - scores.max(axis=1, keepdims=True))
    spread = -float(centred.mean())
    if not spread > 1e-9:
        return 1.0
    centred /= spread
    doubt = 1 / (n_rows + 2)
    smoothed = one_hot * (1 - doubt) + (1 - one_hot) * doubt / (n_classes - 1)
    observed = weight @ (centred * smoothed).sum(axis=1)
    # The loss is convex in 1/T: Newton's method, kept inside a bracket.
    low, high, sharpness = 1e-2, 1e3, 3.0
    for _ in range(40):
        p = softmax(centred * sharpness)
        expected = (p * centred).sum(axis=1)
        slope = weight @ expected - observed
        curvature = weight @ ((p * centred**2).sum(axis=1) - expected**2)
        low, high = (low, sharpness) if slope > 0 else (sharpness, high)
        step = sharpness - slope / max(curvature, 1e-300)
        previous, sharpness = sharpness, step if low <= step <= high else np.sqrt(low * high)
        if abs(sharpness - previous) < 1e-5 * sharpness:
            break
    return spread / float(sharpness)


TAIL_ROWS = 10  # a quantile with fewer independent rows above it is mostly luck
WIDEST_TAIL = 0.25  # of the rows: beyond that, they are no tail


def alarm_threshold(scores: Floats, weight: Floats, rate: float, n_independent: float) -> float:
    """Return the score that a share `rate` of such rows exceed.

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
