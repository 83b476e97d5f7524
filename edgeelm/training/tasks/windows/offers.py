"""The pools that a feature search is offered, laid out for a window and for the time that the chip has."""

from dataclasses import replace

import numpy as np

from edgeelm.ir import Inputs
from edgeelm.ir.counting import N_THRESHOLDS, RESPONSE_WORK, TAPS
from edgeelm.ir.spectral_families import MAX_STRETCHES, usual_span
from edgeelm.training.prepare.windows import MAX_KERNELS, SPECTROGRAM_BANDS, FeaturePlan, frame_span

PLAINEST = FeaturePlan("stats")
COURSE = FeaturePlan("stats,ranges,slices")  # for slow signals, whose finer features are only noise
SHORTEST_SPECTRUM = 16  # samples of a window
FFT_WORK = 100  # for each sample of a segment, roughly
FFT_SHARE = 0.8  # of the work allowed: the most for one channel's spectra
FEWEST_KERNELS = 32  # that the work allowed should hold
LEAST_POSITIONS, MOST_POSITIONS = 64, 512
POOL_KERNELS = 512
MAX_POOL_VALUES = 1 << 30  # comparisons with a threshold, over the whole sample


def spectra(inputs: Inputs, work: float) -> list[FeaturePlan]:
    """Statistics and spectra, for each length of FFT that is worth trying. The usual one is first."""
    window, plans = inputs.window, []
    if window < SHORTEST_SPECTRUM:
        return []
    usual, frame = usual_span(window), frame_span(window)
    for span in dict.fromkeys([usual, *(max(frame, 1 << (usual // n).bit_length() >> 1) for n in (4, 8)), frame]):
        overlapping = max(1, 2 * window // span - 1)
        n_segments = int(FFT_SHARE * work / (FFT_WORK * span))
        if span > usual or n_segments < min(overlapping, 2):
            continue
        plan = FeaturePlan(
            "stats,bands,envelope", span=span, n_segments=n_segments if n_segments < overlapping else None
        )
        if span == frame and min(overlapping, n_segments) >= 2 * MAX_STRETCHES:
            plan = replace(plan, features=f"{plan.features},spectrogram", n_bands=SPECTROGRAM_BANDS)
        plans.append(plan)
    return plans


def with_fewer_segments(plan: FeaturePlan) -> FeaturePlan | None:
    """If it is time that limits them, and any can be spared."""
    return replace(plan, n_segments=4 * plan.n_segments // 5) if plan.n_segments and plan.n_segments > 2 else None


def with_time(plan: FeaturePlan, inputs: Inputs, work: float, n_rows: int) -> FeaturePlan:
    """The plan's families, and all those that need no FFT."""
    n_channels = len(inputs.columns)
    names = [
        plan.features,
        "ranges",
        "slices",
        *["correlations"] * (n_channels > 1),
        *["counts"] * (inputs.window >= TAPS),
    ]
    positions = int(np.clip(work / (FEWEST_KERNELS * RESPONSE_WORK), _least_positions(inputs.window), MOST_POSITIONS))
    affordable = MAX_POOL_VALUES // (N_THRESHOLDS * n_rows * min(positions, inputs.window))
    n_kernels = int(np.clip(min(POOL_KERNELS, affordable) // n_channels, 1, MAX_KERNELS))
    return replace(plan, features=",".join(map(str, names)), n_kernels=n_kernels, n_positions=positions)


def _least_positions(window: int) -> int:
    """Steps are odd, so asking for just under a whole window would leave a third of it, and a count of few is noise."""
    longest_step = max(0, window // LEAST_POSITIONS - 1) | 1
    return -(-window // longest_step)
