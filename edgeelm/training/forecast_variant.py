"""A forecast by growth, chaos optimisation, an ensemble or a named solver: a regression on the lags."""

from dataclasses import replace

from edgeelm.errors import UsageError
from edgeelm.ir import Model
from edgeelm.training.fit import fit_model
from edgeelm.training.forecast_problem import ForecastBudget, as_forecaster
from edgeelm.training.forecaster import fit_forecaster
from edgeelm.training.problem import Problem
from edgeelm.training.settings import Settings


def fit_variant_forecaster(problem: Problem, settings: Settings, recursive: bool = False) -> Model:
    """`problem` is a `regression_problem`. The whole horizon is forecast at once."""
    if recursive:
        raise UsageError("--method, --ensemble, --solver and --C inf forecast every step at once. Drop --recursive.")
    if budget := settings.budget:
        settings = replace(settings, budget=ForecastBudget(budget, problem, False, budget.precision))
    model = as_forecaster(fit_model(problem, settings), problem)
    # The usual forecaster's head holds the linear forecast that `evaluate` compares with.
    usual = fit_forecaster(problem, Settings(effort="fast", seed=settings.seed))
    return replace(model, head=replace(model.head, linear=usual.head.linear))  # type: ignore[attr-defined,call-arg]
