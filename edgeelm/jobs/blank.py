"""`edgeelm blank` as a function: a detector that has seen no data."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real

import numpy as np

from edgeelm import __version__
from edgeelm.data.options import DataOptions
from edgeelm.data.recordings.context import SPEED
from edgeelm.errors import UsageError
from edgeelm.export.state import state_bytes
from edgeelm.features import Orders
from edgeelm.model import Column, Detect, Examples, Floats, Inputs, Ints, Model, Stage, Standardize
from edgeelm.model.inputs import CountScale
from edgeelm.model.learning import Gate, Learning
from edgeelm.model.part import float32
from edgeelm.model.record import precision_named
from edgeelm.model.shaft import Shaft, Stated, stated_orders
from edgeelm.runtime.commissioning import afresh
from edgeelm.runtime.learning_start import LIMIT, patience_for, steady_features
from edgeelm.solvers.layer import Network, linear_layer
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import Settings, SignalOptions
from edgeelm.training.plan import plan_of
from edgeelm.training.prepare.recordings import DEFAULT_FEATURES, FeaturePlan, stated_scale

STATE_BYTES = 4096  # the width is chosen to stay within this, if it can
LEAST_WIDTH, MOST_WIDTH = 4, 24
MAX_CHANNELS, MAX_WINDOW_CHANNELS = 256, 16
MIN_WINDOW, MAX_WINDOW = 16, 65536
N_EXAMPLES = 16
EXAMPLE_COUNTS = 256  # the RMS of the examples: far from both a single count and the end of int16
EXAMPLE_SPEEDS = (750.0, 3000.0)  # rpm, where none is known: those of most motors on the mains
SCORE_SCALE = 32.0  # makes a usual score about 1


def blank(
    channels: int,
    *,
    window: int | None = None,
    hop: int | None = None,
    sample_rate: float | None = None,
    false_alarm_rate: float | None = None,
    forgetting: float = 1.0,
    seed: int = 0,
    precision: str = "float32",
    counts_per_unit: Sequence[float] | None = None,
    context: Sequence[str] = (),
    rpm: float | str | None = None,
    rpm_from: str | None = None,
    orders: Stated = None,
    bearing: Stated = None,
    features: str | None = None,
) -> Model:
    """Return a detector that has seen no data. It learns all that it needs where it is installed.

    Parameters
    ----------
    channels : int
        The values in each row, or in each sample of a window.
    window, hop : int, optional
        The samples in a window, and from one window's start to the next one's. Without a window, the detector takes
        rows.
    sample_rate : float, optional
        In Hz. It names the bands of the spectrum.
    false_alarm_rate : float, optional
        The share of healthy rows that may score above the threshold. The default is 0.01.
    forgetting : float
        As in `Learnable`.
    seed : int
        Draws the hidden layer.
    precision : "float32" or "int"
        With "int" the device takes windows of its sensor's counts, at any gain, and computes the features in integers.
    counts_per_unit : list of float, optional
        The sensor's gain, for all channels or for each. Only files and floats in physical units need it. By default
        they hold counts.
    context, rpm, rpm_from, orders, bearing : optional
        As in `DataOptions`. With orders, the detector names the cause from its first window on.
    features : str, optional
        The families of window features. The default is "stats,bands", or with orders "orders", for which a device
        need not hold the window.

    Examples
    --------
    >>> blank(3, window=1024, sample_rate=3200).save("fan.elm")
    """
    options = DataOptions(
        window=window, context=tuple(context), rpm=rpm, rpm_from=rpm_from, orders=orders, bearing=bearing
    )
    inputs, rng = _with_context(_inputs(channels, window, hop, sample_rate), options), np.random.default_rng(seed)
    signals = SignalOptions(features, false_alarm_rate)
    rate = plan_of(Settings(seed=seed), "anomaly", signals, Learnable(forgetting)).false_alarm_rate
    # Simulated noise stands in for examples, so that exports can be checked.
    x = float32(rng.normal(size=(N_EXAMPLES, inputs.size)))
    unit, record = np.ones(channels), {"edgeelm": __version__, "seed": seed}
    if scale := _scale(inputs, precision, counts_per_unit):
        # With one count for its unit, the features are the same at any gain, and the faintest signal still shows.
        inputs, unit = replace(inputs, counts=scale), float32(1 / scale.per_unit)
        x, record = float32(scale.values(np.rint(EXAMPLE_COUNTS * x))), record | {"precision": "int"}
    if options.flags.given:
        record["reading"] = options.flags.given
    front: tuple[Stage, ...] = ()
    if window:
        usual = "orders" if inputs.orders else DEFAULT_FEATURES
        plan = FeaturePlan(usual if features in (None, "auto") else features, n_bands=max(8, 32 // channels))
        x[:, inputs.window_size :] = _example_context(inputs, x, rng)
        front = (replace(plan.for_detector().stage(inputs, x), level=np.zeros(channels), unit=unit),)
    elif features:
        raise UsageError("--features are computed from windows, so they need --window.")
    count = front[0].n_out if front else channels
    # A row's value may be a switch, so only features of windows are watched for a stuck sensor.
    watched = np.setdiff1d(np.arange(count), steady_features(front[0])) if front else np.arange(0)
    directions = np.linalg.qr(rng.normal(size=(count, count)))[0]
    for width in range(min(count, MOST_WIDTH), min(count, LEAST_WIDTH) - 1, -1):
        layer = linear_layer(directions[:, :width] * np.sqrt(count / width))
        network = Network(layer, np.zeros((width, count)), np.zeros(count))
        model = Model(
            inputs,
            (*front, Standardize(np.zeros(count), np.ones(count)), *network.stages()),
            Detect(np.full(count, SCORE_SCALE / count), 1.0, rate),
            Examples(x, x[:, :0], generated=np.ones(N_EXAMPLES, dtype=np.int64)),
            record | {"steps": ["random projection", "learning on site"]},
            _learning(count, width, forgetting, watched),
        )
        if state_bytes(model) <= STATE_BYTES:
            break
    return afresh(model, blank=True)


def _inputs(channels: int, window: int | None, hop: int | None, sample_rate: float | None) -> Inputs:
    most = MAX_WINDOW_CHANNELS if window else MAX_CHANNELS
    if not (isinstance(channels, Integral) and 1 <= int(channels) <= most):
        raise UsageError(f"A blank detector of {'windows' if window else 'rows'} takes 1 to {most} channels.")
    columns = Inputs.numbered(channels).columns
    if window is None:
        if hop or sample_rate:
            raise UsageError("--hop and --sample-rate describe windows, so they need --window.")
        return Inputs(columns)
    if not MIN_WINDOW <= window <= MAX_WINDOW:
        raise UsageError(f"The window must be {MIN_WINDOW} to {MAX_WINDOW:,} samples, not {window:,}.")
    if sample_rate is not None and not (isinstance(sample_rate, Real) and 0 < float(sample_rate) < 1e12):
        raise UsageError(f"The sample rate must be a positive number of Hz, not {sample_rate!r}.")
    return Inputs(columns, "recording", window, hop or window, sample_rate)


def _with_context(inputs: Inputs, options: DataOptions) -> Inputs:
    flags, shaft = options.flags, None
    names = list(flags.slow_columns)
    if flags.has_speed:
        speed = flags.constant_speed or 0.0
        shaft = Shaft(stated_orders(options.orders, options.bearing), speed, speed)
        names.insert(0, flags.speed_column or SPEED.name)
    return replace(inputs, context=tuple(map(Column, dict.fromkeys(names))), shaft=shaft)


def _example_context(inputs: Inputs, x: Floats, rng: np.random.Generator) -> Floats:
    """Return noise for each reading, and speeds that the model follows."""
    context = rng.normal(size=(len(x), len(inputs.context)))
    if shaft := inputs.shaft:
        speeds = (shaft.slowest, shaft.fastest) if shaft.fastest else EXAMPLE_SPEEDS
        if shaft.orders and not shaft.fastest:
            family = FeaturePlan("orders").stage(inputs, x).families[0]
            assert isinstance(family, Orders)
            speeds = family.slowest, family.fastest
        context[:, 0] = rng.uniform(*speeds, len(x))
    return float32(context)


def _scale(inputs: Inputs, precision: str, per_unit: Sequence[float] | None) -> CountScale | None:
    """Return the gain of the counts that the device takes, or None if it takes floats."""
    if precision_named(precision) != "int":
        if per_unit:
            raise UsageError("--counts-per-unit is the gain of the counts that --precision int takes. Add that too.")
        return None
    if inputs.source != "recording":
        raise UsageError(
            "In a model that learns, only the features of windows can be integer. Add --window, or leave out "
            "--precision int."
        )
    return stated_scale(inputs, per_unit or [1.0])


def _learning(n_features: int, width: int, forgetting: float, watched: Ints) -> Learning:
    """Return what a blank detector starts to learn from.

    Along a direction of variance v, linear neurons leave the share penalty / (v + penalty) of a row unbuilt.

    That evens out the errors of wide and narrow directions. With more features the widest are wider, and a larger
    penalty keeps a change along them in sight.
    """
    penalty, none = max(0.2, 0.02 * n_features**1.5), np.zeros(0)
    floor = np.r_[1, np.full(width, penalty)] / max(1 - forgetting, 1e-6)
    gate = Gate(2 * LIMIT, none, none, watched, patience_for(forgetting))
    return Learning(
        np.eye(width + 1), np.ones(n_features), floor, float(n_features), forgetting, penalty=penalty, gate=gate
    )
