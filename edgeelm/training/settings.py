"""What the user fixed about the model. Whatever is "auto" is chosen by validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from numbers import Integral, Real
from typing import Any, Literal, Protocol

from edgeelm import __version__, progress
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.ir import ACTIVATIONS, Model
from edgeelm.solvers.least_squares import SOLVERS
from edgeelm.training.problem import Problem

EFFORTS = ("fast", "balanced", "best")
MAX_HIDDEN = 20_000

Auto = Literal["auto"]


class Budget(Protocol):
    """A limit on the exported size. It judges a model by its shape, whatever the weights."""

    @property
    def precision(self) -> str: ...

    def flash(self, model: Model) -> int: ...

    def fits(self, model: Model) -> bool: ...

    def confirm(self, model: Model) -> dict[str, Any] | None:
        """The finished model's true sizes, for `Model.training`; None if it is too large after all."""

    def refusal(self, smallest: Model) -> Exception: ...


class Variant(Protocol):
    """Another way to train: growth, the hinge loss, chaos optimisation or an ensemble."""

    def fit(self, problem: Problem, settings: "Settings") -> Model: ...


@dataclass(frozen=True)
class Settings:
    n_hidden: int | Auto = "auto"
    activation: str | Sequence[str] = "auto"
    C: float | Auto = "auto"
    weight_scale: float | Auto = "auto"
    effort: str = "balanced"
    seed: int = 0
    always_validate: bool = False  # measure a validation score even when there is nothing to choose
    least_squares: bool = False  # keep a read-out that can go on learning
    roomy: bool = False  # keep every input and the widest layer, for classes that are yet to come
    max_hidden: int = 1024  # bounds on what "auto" may choose
    max_C: float = float("inf")
    budget: Budget | None = None
    solver: str = "auto"
    variant: Variant | None = None

    def __post_init__(self) -> None:
        if self.n_hidden != "auto" and not (
            isinstance(self.n_hidden, Integral) and 0 < int(self.n_hidden) <= MAX_HIDDEN
        ):
            raise UsageError(f'The number of neurons must be "auto" or 1 to {MAX_HIDDEN:,}, not {self.n_hidden!r}.')
        _require_positive("C", self.C, float("inf"))
        _require_positive("weight_scale", self.weight_scale, 1e6)
        if self.effort not in EFFORTS:
            raise UsageError(f"The effort must be one of {', '.join(EFFORTS)}, not {self.effort!r}.")
        if self.solver not in SOLVERS:
            raise UsageError(f"The solver must be one of {', '.join(SOLVERS)}, not {self.solver!r}.")
        if self.activation != "auto":
            parse_activations(self.activation)

    @property
    def activations(self) -> tuple[str, ...] | None:
        return None if self.activation == "auto" else parse_activations(self.activation)

    @property
    def is_fixed(self) -> bool:
        """With the width, activation and C given, a `fast` fit is one pass and one solve."""
        return self.effort == "fast" and "auto" not in (self.n_hidden, self.activation, self.C) and not self.budget

    def record(self, n_rows: int, steps: list[str], C: float, weight_scale: float | None) -> dict[str, Any]:
        """The entries of `Model.training` that every trainer writes."""
        return {
            "edgeelm": __version__,
            "rows": n_rows,
            "seed": self.seed,
            "effort": self.effort,
            "steps": steps,
            "C": C if isfinite(C) else None,
            "weight_scale": weight_scale,
        }

    def go_on_unvalidated(self) -> None:
        if self.budget:
            raise EdgeElmError("There is too little data to hold any out, so no size can be chosen. Add more.")
        progress.note("There is too little data to hold any out: the settings are defaults, and there is no score.")


def parse_activations(activation: str | Sequence[str]) -> tuple[str, ...]:
    """One name, or several for a mixture: "relu", "relu,sin" or ["relu", "sin"]."""
    typed = activation.split(",") if isinstance(activation, str) else activation
    spellings = {name.replace("_", ""): name for name in ACTIVATIONS}
    keys = ["".join(filter(str.isalnum, str(name).lower())) for name in typed] if isinstance(typed, Sequence) else []
    if not keys or not spellings.keys() >= set(keys):
        raise UsageError(f"Unknown activation {activation!r}. Choose auto, or any of {', '.join(ACTIVATIONS)}.")
    return tuple(spellings[key] for key in keys)


def _require_positive(name: str, value: Any, limit: float) -> None:
    if value != "auto" and not (isinstance(value, Real) and 1e-30 < float(value) <= limit):
        raise UsageError(f'{name} must be "auto" or a positive number up to {limit:g}, not {value!r}.')
