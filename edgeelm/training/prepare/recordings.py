"""Getting the windows of recordings ready: the features that are computed from them, and the sensor's gain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.arrays import even_spans
from edgeelm.dataset import Dataset, RowSource
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.features import Context, Orders, Spectrogram, WindowFeatures, families_in
from edgeelm.features.base import FamilyOptions
from edgeelm.model import Floats, Inputs
from edgeelm.model.inputs import LEAST_COUNT, MEASURED_VALUES, MOST_COUNT, CountScale, context_scale, count_scale
from edgeelm.model.part import FLOAT32_MAX, float32
from edgeelm.model.record import Precision
from edgeelm.wording import counted, listed

DEFAULT_FEATURES = "stats,bands"
MAX_BANDS, MAX_KERNELS = 256, 2048
SPECTROGRAM_BANDS = 20
FRAMES = 24  # a spectrogram cuts a window into at least about this many

FEWEST_LEVELS = 16  # distinct values; fewer could lie on a grid by chance
FEW_FAINT = 0.05  # of the windows; so many may be pauses between events
CLOSE_STEPS = 8  # a gap of so few steps is counted rightly from a rough step
LEAST_GAIN = 1e-30  # and its inverse is the most, so that float32 holds what a count stands for
OFF_GRID = 0.3  # of a step: how far a value may have been moved when it was saved with few digits


@dataclass(frozen=True)
class FeaturePlan:
    """Which features to compute: "stats,bands" or ["stats", "bands"]. The other fields are `FamilyOptions`.

    Orders and context that the inputs have are added to any plan.
    """

    features: str | Sequence[str] = DEFAULT_FEATURES
    n_bands: int = 32
    n_kernels: int = 32
    span: int | None = None
    n_segments: int | None = None
    n_positions: int = 512
    levels: bool = False

    def __post_init__(self) -> None:
        families_in(self.features)
        for name, least, most in (("n_bands", 2, MAX_BANDS), ("n_kernels", 1, MAX_KERNELS)):
            if not (isinstance(count := getattr(self, name), Integral) and least <= int(count) <= most):
                raise UsageError(f"{name} must be from {least} to {most}, not {count!r}.")

    def stage(self, inputs: Inputs, x: NDArray[Any], seed: int = 0) -> WindowFeatures:
        """Return the stage for raw windows like `x`."""
        kinds, span, n_bands = families_in(self.features), self.span, self.n_bands
        windows = _usable(_some_windows(inputs, x))
        if Spectrogram in kinds and span is None:
            span = int(np.clip(1 << (inputs.window // FRAMES).bit_length() >> 1, 32, 1024))
            n_bands = min(n_bands, SPECTROGRAM_BANDS)
        if inputs.orders and Orders not in kinds:
            kinds.append(Orders)
        scale = count_scale(inputs, x).of_samples
        sizes = n_bands, self.n_kernels, seed, windows, scale, span, self.n_segments, self.n_positions
        layout = FamilyOptions(inputs, *sizes, _usable(inputs.context_of(x)), self.levels)
        families = [kind.laid_out(layout) for kind in kinds]
        # A speed that never changed says nothing. Beside the orders alone it is left out too, as they allow for it.
        orders_alone = families_in(self.features) == [Orders] and not self.levels
        skips_speed = inputs.shaft is not None and (not inputs.shaft.varies or orders_alone)
        if len(readings := np.arange(skips_speed, len(inputs.context))):
            families.append(Context.laid_out(layout).keeping(readings))
        return WindowFeatures(inputs.window, *_level_and_unit(windows), tuple(families), n_context=len(inputs.context))

    def for_detector(self) -> "FeaturePlan":
        """Return the plan with each channel's level, without which the orders alone would miss most faults."""
        return replace(self, levels=families_in(self.features) == [Orders])

    def applied_to(self, dataset: Dataset, seed: int = 0) -> Dataset:
        return replace(dataset, window_stage=self.stage(dataset.inputs, dataset.x, seed))


def _some_windows(inputs: Inputs, x: NDArray[Any]) -> NDArray[Any]:
    return inputs.samples_of(x[:: x.size // MEASURED_VALUES + 1])


def _usable(values: NDArray[Any]) -> Floats:
    """Return the values in float32, without those that training will refuse."""
    return float32(np.where(np.abs(np.asarray(values, dtype=np.float64)) <= FLOAT32_MAX, values, 0))


def _level_and_unit(windows: Floats) -> tuple[Floats, Floats]:
    """Return each channel's level and unit, as medians over windows. Constant windows say nothing of the unit."""
    level = np.median(windows.mean(axis=1), axis=0)
    spreads = (windows - windows[:, :1]).std(axis=1).T
    fallback = np.where(
        np.ptp(windows, axis=(0, 1)) > 0, windows.std(axis=(0, 1)), 1e-3 * np.where(level, abs(level), 1)
    )
    unit = [np.median(rms[rms > 0]) if rms.any() else other for rms, other in zip(spreads, fallback, strict=True)]
    return float32(level), float32(np.maximum(unit, 1e-30))


def with_counts(dataset: Dataset, per_unit: Sequence[float] | None, precision: Precision = "float32") -> Dataset:
    """Return the dataset with its sensor's gain fixed. `per_unit` is `--counts-per-unit`.

    Integer firmware sees only whole counts, so for it the windows are rounded to those before anything is fitted or
    scored. A class that is too quiet for the counts is then lost in validation, as it will be on the device.
    """
    if dataset.inputs.source != "recording":
        if per_unit:
            raise UsageError("--counts-per-unit is the gain of a sensor whose windows the model takes: add --window.")
        return dataset
    scale = _stated(dataset, per_unit) if per_unit else dataset.inputs.counts or _found(dataset)
    dataset = replace(dataset, inputs=replace(dataset.inputs, counts=scale))
    if precision != "int":
        return dataset
    if scale.guessed:
        progress.note(
            "The values do not show the sensor's gain, so the example applications will not build until you state "
            "it: add --counts-per-unit."
        )
    x = np.empty(dataset.x.shape, dtype=np.float32)
    n_faint = 0
    for rows in even_spans(len(x), MEASURED_VALUES // dataset.inputs.size + 1):
        x[rows] = _rounded(scale, dataset.x[rows])
        n_faint += count_faint(scale, dataset.x[rows])
    if n_faint == len(x):
        raise EdgeElmError(
            "Every window varies by less than one count, so the device would see no signal. Use a larger "
            "--counts-per-unit if the sensor has it, or --precision float32."
        )
    if n_faint > FEW_FAINT * len(x):
        warn(
            f"{n_faint:,} of {counted(len(x), 'window')} vary by less than one count, so the device cannot tell them "
            "apart, and the score shows that. Use a larger --counts-per-unit if the sensor has it, or --precision "
            "float32."
        )
    stream = None if dataset.blocks is None else partial(_rounded_piece, scale, dataset.blocks)
    pieces = [partial(_rounded_piece, scale, piece) for piece in dataset.pieces]
    return replace(dataset, x=x, blocks=stream, pieces=pieces)


def _rounded(scale: CountScale, x: NDArray[Any]) -> Floats:
    """Return what the counts of these windows stand for. NaN and infinity stay, for training to refuse."""
    counts = np.clip(scale.unsaturated(x), LEAST_COUNT, MOST_COUNT)
    return np.where(np.abs(x) <= FLOAT32_MAX, scale.values(counts), x)


def count_faint(scale: CountScale, x: NDArray[Any]) -> int:
    """Return how many windows lose their signal in the rounding: no channel of theirs varies by a count."""
    with np.errstate(all="ignore"):
        samples = x[:, : x.shape[1] - len(scale.context.zero)] if scale.context else x
        spread = samples.reshape(len(x), -1, len(scale.per_unit)).std(axis=1) * scale.per_unit
    return int(np.count_nonzero((spread.max(axis=1) > 0) & (spread.max(axis=1) < 1)))


def count_beyond(scale: CountScale, x: NDArray[Any]) -> int:
    """Return how many windows hold a value whose count does not fit int16."""
    return int(np.count_nonzero(np.abs(scale.unsaturated(x)).max(axis=1) > -LEAST_COUNT))


def _rounded_piece(scale: CountScale, piece: RowSource) -> Iterator[tuple[Any, ...]]:
    return ((_rounded(scale, x), *rest) for x, *rest in piece())


def _found(dataset: Dataset) -> CountScale:
    """Return the gain that the step between each channel's values shows, or else a guess that leaves headroom."""
    inputs, n_channels = dataset.inputs, len(dataset.inputs.columns)
    fitted = count_scale(inputs, dataset.x)
    samples = _some_windows(inputs, dataset.x).astype(np.float64).reshape(-1, n_channels)
    ends = np.array(inputs.span(dataset.x))
    per_unit, zero, guessed = fitted.per_unit.copy(), fitted.zero.copy(), False
    for i, values in enumerate(samples.T):
        are_counts = zero[i] == 0 and per_unit[i] == min(inputs.full_scale or 1, -LEAST_COUNT)
        if are_counts and (inputs.full_scale or not np.any(values % 1)):
            continue
        gain = gain_of_steps(values)
        if gain is None or not np.abs(ends[:, i]).max() * gain <= 1 - LEAST_COUNT:
            guessed = True
            continue
        # A step of 0.001 may be the sensor's, but more often the file was saved with three decimals.
        if np.isclose(np.log10(gain), np.rint(np.log10(gain)), rtol=0, atol=1e-6):
            guessed = True
        per_unit[i], zero[i] = gain, 0.0
    scale = CountScale(float32(per_unit), zero, guessed, fitted.context)
    if not guessed and scale != fitted:
        progress.note(
            f"The step between the values gives {listed(dict.fromkeys(f'{gain:.7g}' for gain in per_unit), 6)} counts "
            "for one unit. If your sensor's differ, use --counts-per-unit."
        )
    return scale


def gain_of_steps(values: Floats) -> float | None:
    """Return the gain at which all of the values are whole counts with none to spare, or None if there is none."""
    levels = np.unique(values[np.abs(values) <= FLOAT32_MAX])
    if not FEWEST_LEVELS <= len(levels) <= 2**16:
        return None
    gaps = np.diff(levels)
    step = gaps[gaps < 1.6 * gaps.min()].mean()
    # Rounding blurs single gaps, so the step is taken again over the longest run of values that lie close together.
    run = max(np.split(levels, 1 + np.flatnonzero(gaps > CLOSE_STEPS * step)), key=len)
    step = np.polyfit(np.r_[0, np.cumsum(np.rint(np.diff(run) / step))], run, 1)[0]
    # An error in the step grows with the count, so the step is refined on the values near zero first.
    reach = np.abs(levels).min() + 4 * step
    while reach < 4 * np.abs(levels).max():
        near = levels[np.abs(levels) <= reach]
        counts = np.rint(near / step)
        if counts.any():
            step = near @ counts / (counts @ counts)
        reach *= 2

    def misfit(gain: float) -> float:
        return float(np.abs(levels * gain - np.rint(levels * gain)).max())

    if np.abs(levels).max() > 2**16 * step or misfit(1 / step) > OFF_GRID:
        return None
    # Data sheets give round figures, so the shortest that does as well is taken: 16384, and not 16383.998.
    shortened = (float(f"{1 / step:.{digits}g}") for digits in range(1, 18))
    return next(gain for gain in shortened if misfit(gain) <= 1.2 * misfit(1 / step) + 0.005)


def stated_scale(inputs: Inputs, per_unit: Sequence[float], x: NDArray[Any] | None = None) -> CountScale:
    """Return the gain that `--counts-per-unit` states. If it states none for the context, that suits the rows `x`."""
    names = [column.name for column in inputs.columns]
    if len(per_unit) not in (1, len(names), len(inputs.all_columns)):
        raise UsageError(
            f"--counts-per-unit has {len(per_unit)} values for {counted(len(names), 'channel')} ({', '.join(names)}). "
            "Give one for all, or one for each."
            + " One for each value of the context may follow."
            * bool(inputs.context)
        )
    if not all(LEAST_GAIN <= gain <= 1 / LEAST_GAIN for gain in per_unit):
        raise UsageError(f"--counts-per-unit must be positive, from {LEAST_GAIN:g} to {1 / LEAST_GAIN:g}.")
    of_channels, of_context = np.split(float32(per_unit), [len(names)])
    context = CountScale(of_context, 0 * of_context) if len(of_context) else context_scale(inputs, x)
    return CountScale(np.broadcast_to(of_channels, len(names)), np.zeros(len(names)), context=context)


def _stated(dataset: Dataset, per_unit: Sequence[float]) -> CountScale:
    inputs = dataset.inputs
    scale, ends = stated_scale(inputs, per_unit, dataset.x), np.array(inputs.span(dataset.x))
    names = [column.name for column in inputs.all_columns]
    gains = [*scale.per_unit, *(scale.context.per_unit if scale.context else ())]
    for name, gain, values, counts in zip(names, gains, ends.T, scale.unsaturated(ends).T, strict=True):
        # A reading at the rail may have been saved rounded up.
        if counts.min() < 1.001 * LEAST_COUNT or counts.max() > 1.001 * MOST_COUNT:
            farthest = np.nanargmax(np.abs(counts))
            raise UsageError(
                f'Channel "{name}" reaches {values[farthest]:g}, which at --counts-per-unit {gain:g} is '
                f"{counts[farthest]:,.0f} counts, beyond int16. Give the counts for one unit of the files."
            )
    return scale
