"""The options of training, as users give them. Whatever is "auto" is chosen by validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, Protocol

from edgeelm.errors import UsageError
from edgeelm.features import families_in
from edgeelm.model import ACTIVATIONS, Model
from edgeelm.model.record import Precision, Spent
from edgeelm.solvers.least_squares import SOLVERS

EFFORTS = ("fast", "balanced", "best")
MAX_HIDDEN = 20_000

Auto = Literal["auto"]
Costs = dict[str, int]  # under their keys in `Spent`: flash_bytes, ram_bytes and instructions


class Allowance(NamedTuple):
    """What a feature search weighs costs against."""

    flash: int  # bytes
    work: float  # as `features.base.Family` counts it


class Budget(Protocol):
    """The limits on what the application's decision takes, monitor included, and the means to tell what that is."""

    precision: Precision

    def left_for_features(self, shape: Model) -> Allowance:
        """Return what a model of windows leaves for its features and weights, after its other code and its monitor."""

    def limits(self, shape: Model) -> Costs:
        """Return the most that a model of these inputs may take."""

    def cost(self, shape: Model) -> Costs:
        """Return a quick estimate of each limited cost. It depends on the model's shape, whatever the weights."""

    def measure(self, model: Model) -> Spent:
        """Return a finished model's true costs, beside the limits, whether or not it keeps them. This is slow."""

    def refusal(self, smallest: Model, costs: Costs) -> Exception:
        """Return the error for a budget that even the smallest model, which has these costs, exceeds."""


class Method(Protocol):
    """Another way to train: growth, the hinge loss, chaos optimisation or an ensemble."""

    @property
    def names(self) -> tuple[str, str]:
        """Its row in `plan.REFUSED_BY`, and the option that asks for it."""

    def task(self, dataset: Any, plan: Any) -> Any:
        """Return the `Task` that trains this way."""


@dataclass(frozen=True)
class Settings:
    """The network and the search for it. Whatever is "auto" is chosen by validation.

    Parameters
    ----------
    n_hidden : int or "auto"
        The neurons of the hidden layer.
    activation : str, list of str or "auto"
        relu, leaky_relu, tanh, sigmoid, sin, cos or linear. Several share the neurons equally.
    C : float or "auto"
        The inverse of the read-out's penalty. Higher fits the training rows more closely.
    weight_scale : float or "auto"
        The steepness of the random neurons.
    effort : "fast", "balanced" or "best"
        How many ways of improving the network are tried.
    seed : int
        The same data, options and seed give the same model.
    always_validate : bool
        Measures a validation score even when there is nothing to choose. `train` always does.
    budget : optional
        What `chip_budget` returned.
    solver : "auto", "cholesky", "svd", "qr", "cg" or "dual"
        How the read-out is solved.
    variant : optional
        Another way to train: an `Incremental`, `Hinge`, `Chaos` or `Ensemble` from `edgeelm.variants`.

    Examples
    --------
    >>> settings = Settings(n_hidden=32, activation="relu", effort="fast")
    """

    n_hidden: int | Auto = "auto"
    activation: str | Sequence[str] = "auto"
    C: float | Auto = "auto"
    weight_scale: float | Auto = "auto"
    effort: str = "balanced"
    seed: int = 0
    always_validate: bool = False
    budget: Budget | None = None
    solver: str = "auto"
    variant: Method | None = None

    def __post_init__(self) -> None:
        if self.n_hidden != "auto" and not is_count(self.n_hidden, MAX_HIDDEN):
            raise UsageError(f'The number of neurons must be "auto" or 1 to {MAX_HIDDEN:,}, not {self.n_hidden!r}.')
        _require_positive("C", self.C, inf)
        _require_positive("weight_scale", self.weight_scale, 1e6)
        require_one_of("The effort", self.effort, EFFORTS)
        require_one_of("The solver", self.solver, SOLVERS)
        if self.activation != "auto":
            parse_activations(self.activation)


@dataclass(frozen=True)
class SignalOptions:
    """The options of `train` that concern recordings, detectors, forecasts and the monitor.

    Parameters
    ----------
    features : str, optional
        The families of window features, such as "stats,bands". By default they are chosen.
    false_alarm_rate : float or str, optional
        The share of healthy rows that a detector may flag, or its monitor's alarms in a time, as in "1/day".
    recursive : bool
        Forecasts one step and feeds it back, instead of all steps at once.
    counts_per_unit : list of float, optional
        The sensor's gain, for all channels or for each, where the files hold physical units and the chip counts.
    monitor : dict, "on" or "off", optional
        Settings of the monitor, which also turn it on; or whether the model has one.

    Examples
    --------
    >>> signals = SignalOptions(false_alarm_rate="1/day", monitor={"memory": 16})
    """

    features: str | None = None
    false_alarm_rate: float | str | None = None
    recursive: bool = False
    counts_per_unit: Sequence[float] | None = None
    monitor: Mapping[str, float] | Literal["on", "off"] | None = None

    def __post_init__(self) -> None:
        if self.features not in (None, "auto"):
            families_in(self.features)
        if not isinstance(self.monitor, Mapping | None):
            require_one_of("The monitor, unless it is a mapping of settings,", self.monitor, ("on", "off"))
        if not all(isinstance(gain, Real) and 1e-30 < float(gain) < 1e30 for gain in self.counts_per_unit or ()):
            raise UsageError(f"--counts-per-unit takes positive numbers, not {self.counts_per_unit!r}.")


def parse_activations(activation: str | Sequence[str]) -> tuple[str, ...]:
    """Read one name, or several for a mixture: "relu", "relu,sin" or ["relu", "sin"]."""
    typed = activation.split(",") if isinstance(activation, str) else activation
    spellings = {name.replace("_", ""): name for name in ACTIVATIONS}
    keys = ["".join(filter(str.isalnum, str(name).lower())) for name in typed] if isinstance(typed, Sequence) else []
    if not keys or not spellings.keys() >= set(keys):
        raise UsageError(f"Unknown activation {activation!r}. Choose auto, or any of {', '.join(ACTIVATIONS)}.")
    return tuple(spellings[key] for key in keys)


def is_count(value: Any, most: float = inf, least: int = 1) -> bool:
    """Return whether a value that the user gave is a whole number within these bounds."""
    return isinstance(value, Integral) and least <= int(value) <= most


def require_count(name: str, value: Any, most: int) -> None:
    if not is_count(value, most):
        raise UsageError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")


def require_one_of(name: str, value: Any, options: Sequence[str]) -> None:
    if value not in options:
        raise UsageError(f"{name} must be one of {', '.join(options)}, not {value!r}.")


def _require_positive(name: str, value: Any, limit: float) -> None:
    if value != "auto" and not (isinstance(value, Real) and 1e-30 < float(value) <= limit):
        raise UsageError(f'{name} must be "auto" or a positive number up to {limit:g}, not {value!r}.')
