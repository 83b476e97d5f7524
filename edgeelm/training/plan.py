"""The public options, checked against each other and resolved once. Nothing further down sees anything else."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite
from numbers import Real

from edgeelm import __version__
from edgeelm.errors import UsageError
from edgeelm.model.monitor import checked_settings
from edgeelm.model.record import Precision, Record
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import Budget, Method, Settings, SignalOptions, parse_activations
from edgeelm.wording import TIME_UNITS

REFUSALS = {
    "learning": "--learnable goes on with one least-squares read-out, so it cannot be used with {way}.",
    "detector": "A detector is one ridge solve, so it cannot be used with {way}.",
    "solver": "There is no solver to choose with {way}. Leave out --solver.",
    "C": "{way} has no penalty. Leave out --C.",
    "infinite C": "{way} needs some penalty, so give it a finite C.",
    "numbers": "{way} is for classes. Use --task classify, or another --method.",
}
# What each way to train refuses. A plain ELM takes anything.
REFUSED_BY = {
    "growth": ("learning", "detector", "solver", "C"),
    "hinge": ("learning", "detector", "solver", "infinite C", "numbers"),
    "chaos": ("learning", "detector"),
    "ensemble": ("learning", "detector"),
    "detector": ("solver",),
    "learning": ("infinite C",),
}

FALSE_ALARM_RATE = 0.01  # the share of healthy rows that a detector may flag, unless the user gives one
USUAL_MAX_WIDTH = 1024  # the most neurons that validation chooses by itself
LEARNING_WIDTH, MAX_LEARNING_WIDTH = 64, 2048  # the state grows with the square of the width: about 10 KB at 64
LEARNING_C, FORGETTING_C, MAX_LEARNING_C = 1e4, 1e2, 1e8


@dataclass(frozen=True)
class Plan:
    """What is to be trained. A width, activations, C or scale of None is left to validation."""

    task: str
    width: int | None
    activations: tuple[str, ...] | None
    C: float | None
    scale: float | None
    effort: str
    seed: int
    validates: bool  # even when there is nothing to choose
    solver: str
    method: Method | None
    precision: Precision
    budget: Budget | None
    learning: Learnable | None
    features: str | None
    false_alarm_rate: float
    alarms_per_hour: float | None  # that the monitor may raise
    monitored: bool | None  # None leaves it to whether the rows have an order
    monitor: Mapping[str, float]  # overrides of its settings
    recursive: bool
    counts_per_unit: Sequence[float] | None
    least_squares: bool = False  # the read-out is one plain ridge solve
    keeps_all: bool = False  # every input and the widest layer, for classes that are yet to come
    max_width: int = USUAL_MAX_WIDTH
    max_C: float = inf
    searches_features: bool = False  # of windows

    @property
    def is_fixed(self) -> bool:
        """Whether nothing is left to choose, so that the fit is one pass and one solve."""
        return self.effort == "fast" and None not in (self.width, self.activations, self.C) and not self.budget

    @property
    def named_features(self) -> str | None:
        return None if self.features == "auto" else self.features

    @property
    def has_integer_weights(self) -> bool:
        """Whether the network will be integer. In a model that learns, only the features can be."""
        return self.precision == "int" and not self.learning

    @property
    def names_solver(self) -> bool:
        return self.solver != "auto" or inf == self.C

    @property
    def may_be_linear(self) -> bool:
        """Whether a model of windows may do without a hidden layer."""
        wants_layer = self.width or self.learning or self.method or self.names_solver or self.least_squares
        return not wants_layer and self.activations in (None, ("linear",))

    @property
    def size_tolerance(self) -> float:
        """How much a narrower layer may lose. With a budget the user has named the size, and wants what it buys."""
        return 0.3 if self.budget else 1.0

    def Cs(self, options: Iterable[float]) -> list[float]:
        """Return the values of C to try: the user's, or else these."""
        return [self.C] if self.C else list(dict.fromkeys(min(C, self.max_C) for C in options))

    def scales(self, options: Sequence[float]) -> Sequence[float]:
        return [self.scale] if self.scale else options

    def record(self, n_rows: int, steps: list[str], C: float, weight_scale: float | None) -> Record:
        """Return the entries of `Model.training` that every task writes."""
        return {
            "edgeelm": __version__,
            "rows": n_rows,
            "seed": self.seed,
            "effort": self.effort,
            "steps": steps,
            "C": C if isfinite(C) else None,
            "weight_scale": weight_scale,
        }


def plan_of(
    settings: Settings, task: str, signals: SignalOptions | None = None, learnable: Learnable | None = None
) -> Plan:
    signals = signals or SignalOptions()
    if signals.recursive and task != "forecast":
        raise UsageError(f"--recursive is for --task forecast, but the task is {task}.")
    share, per_hour = _false_alarm_rate(signals.false_alarm_rate, task)
    plan = Plan(
        task=task,
        width=None if settings.n_hidden == "auto" else int(settings.n_hidden),
        activations=None if settings.activation == "auto" else parse_activations(settings.activation),
        C=None if settings.C == "auto" else float(settings.C),
        scale=None if settings.weight_scale == "auto" else float(settings.weight_scale),
        effort=settings.effort,
        seed=settings.seed,
        validates=settings.always_validate or settings.variant is not None,
        solver=settings.solver,
        method=settings.variant,
        precision=settings.budget.precision if settings.budget else "float32",
        budget=settings.budget,
        learning=learnable,
        features=signals.features,
        false_alarm_rate=share,
        alarms_per_hour=per_hour,
        monitored=_monitored(signals, task, per_hour),
        monitor=checked_settings(task, signals.monitor) if isinstance(signals.monitor, Mapping) else {},
        recursive=signals.recursive,
        counts_per_unit=signals.counts_per_unit,
    )
    _require_combinable(plan)
    return _for_learning(plan, learnable) if learnable else plan


def _monitored(signals: SignalOptions, task: str, alarms_per_hour: float | None) -> bool | None:
    """Return whether the model is to have a monitor, or None if that depends on the data."""
    if signals.monitor == "off":
        if alarms_per_hour:
            raise UsageError("A --false-alarm-rate in time is kept by the monitor, so it cannot go with --monitor off.")
        return False
    if task not in ("classify", "anomaly"):
        if signals.monitor == "on":
            raise UsageError(f"Only classifiers and detectors have a monitor, and the task is {task}.")
        return False
    return True if signals.monitor or task == "anomaly" else None


def _false_alarm_rate(rate: float | str | None, task: str) -> tuple[float, float | None]:
    """Return the share of healthy rows that may be flagged, and the alarms an hour if the rate was given in time."""
    if rate is None:
        return FALSE_ALARM_RATE, None
    if task != "anomaly":
        raise UsageError(f"--false-alarm-rate is for --task anomaly, but the task is {task}.")
    in_time = re.fullmatch(rf"(\d*\.?\d+) ?/ ?({'|'.join(TIME_UNITS)})", str(rate).strip().lower())
    if in_time and 1e-9 < float(in_time[1]) < 1e9:
        return FALSE_ALARM_RATE, float(in_time[1]) * 3600 / TIME_UNITS[in_time[2]]
    if not (isinstance(rate, Real) and 1e-9 <= float(rate) <= 0.5):
        raise UsageError(
            f"The false-alarm rate must be above 0 and at most 0.5, not {rate!r}. For 1%, give 0.01. "
            f"Or give alarms in a time, as in 1/day; the units are {', '.join(TIME_UNITS)}."
        )
    return float(rate), None


def _require_combinable(plan: Plan) -> None:
    asked = {
        "learning": plan.learning is not None,
        "detector": plan.task == "anomaly",
        "solver": plan.solver != "auto",
        "C": plan.C is not None,
        "infinite C": inf == plan.C,
        "numbers": plan.task in ("regress", "forecast"),
    }
    ways = dict([plan.method.names]) if plan.method else {}
    for way, option in [("detector", "--task anomaly"), ("learning", "--learnable")]:
        if asked[way]:
            ways[way] = option
    for way, option in ways.items():
        for thing in REFUSED_BY[way]:
            if asked[thing]:
                raise UsageError(REFUSALS[thing].format(way=option))


def _for_learning(plan: Plan, learnable: Learnable) -> Plan:
    """Return the plan, narrowed to the models that can go on learning."""
    if learnable.spare_classes and plan.task != "classify":
        raise UsageError(f"Spare classes are for classifiers, but the task is {plan.task}.")
    if plan.width and plan.width > MAX_LEARNING_WIDTH:
        raise UsageError(f"A model that learns can have up to {MAX_LEARNING_WIDTH:,} neurons, not {plan.width:,}.")
    if plan.C and plan.C > MAX_LEARNING_C:
        raise UsageError(f"A model that learns needs some penalty: C can be up to {MAX_LEARNING_C:g}, not {plan.C:g}.")
    if learnable.spare_classes:
        # Neurons picked for today's classes are blind to whatever a new one does.
        plan = replace(plan, effort="fast", keeps_all=True)
    max_C = LEARNING_C if learnable.forgetting == 1 else FORGETTING_C
    return replace(plan, least_squares=True, max_width=LEARNING_WIDTH, max_C=max_C)
