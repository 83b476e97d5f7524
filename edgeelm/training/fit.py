"""The whole fit: make the plan, find the task that it calls for, and run the selection loop."""

from dataclasses import replace

from edgeelm.dataset import Dataset
from edgeelm.errors import UsageError
from edgeelm.model import Model
from edgeelm.solvers.cores import one_blas_thread
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import Settings, SignalOptions
from edgeelm.training.plan import Plan, plan_of
from edgeelm.training.prepare.recordings import DEFAULT_FEATURES, FeaturePlan, with_counts
from edgeelm.training.select import Task, chosen_model
from edgeelm.training.tasks.detector import BudgetedDetection, Detection
from edgeelm.training.tasks.forecast import Forecasting, regression_dataset
from edgeelm.training.tasks.other_readouts import OtherSolverTask, needs_other_solver
from edgeelm.training.tasks.supervised import Supervised


@one_blas_thread()
def fit_model(
    dataset: Dataset,
    settings: Settings,
    task: str | None = None,
    signals: SignalOptions | None = None,
    learnable: Learnable | None = None,
) -> Model:
    """Train a model.

    The same rows, options and seed give the same model. With no `task`, a dataset with labels is classified.
    """
    plan = plan_of(settings, task or ("classify" if dataset.labels else "regress"), signals, learnable)
    chooses_features = dataset.inputs.source == "recording" and not (dataset.window_stage or plan.named_features)
    return chosen_model(_task(with_features(dataset, plan), plan, chooses_features))


def with_features(dataset: Dataset, plan: Plan) -> Dataset:
    """Return the dataset with its sensor's gain and the features of its windows, if it holds recordings."""
    if plan.learning and plan.precision == "int" and dataset.inputs.source != "recording":
        raise UsageError(
            "In a model that learns, the weights are float32 and only the features of windows can be integer. A "
            f"{dataset.inputs.source} has no such features, so leave out --precision int, or leave out --learnable."
        )
    dataset = with_counts(dataset, plan.counts_per_unit, plan.precision)
    if dataset.inputs.source == "recording" and not dataset.window_stage:
        features = FeaturePlan(plan.named_features or DEFAULT_FEATURES)
        return (features.for_detector() if plan.task == "anomaly" else features).applied_to(dataset, plan.seed)
    if plan.features is not None:
        raise UsageError("--features are computed from windows, so they need --window.")
    return dataset


def _task(dataset: Dataset, plan: Plan, chooses_features: bool) -> Task:
    if plan.task == "anomaly":
        return (BudgetedDetection if chooses_features and plan.budget else Detection)(dataset, plan)
    if plan.task != "forecast":
        one_pass = plan.is_fixed and plan.features != "auto"
        searches = chooses_features and not (one_pass or plan.keeps_all)
        return _supervised(dataset, replace(plan, searches_features=searches))
    forecasting = Forecasting(dataset, plan)
    if not (plan.method or plan.names_solver):
        return forecasting
    regression = _supervised(regression_dataset(dataset, plan.recursive), plan)
    regression.wrap_head = forecasting.adopted
    return regression


def _supervised(dataset: Dataset, plan: Plan) -> Supervised:
    if plan.method:
        return plan.method.task(dataset, plan)
    if needs_other_solver(dataset, plan):
        return OtherSolverTask(dataset, plan)
    return Supervised(dataset, plan)
