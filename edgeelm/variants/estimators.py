"""Chaos optimisation, growth, the hinge loss and ensembles as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from edgeelm.estimators.base import ModelClassifier, ModelRegressor
from edgeelm.estimators.elm import BatchEstimator
from edgeelm.model import Model
from edgeelm.training.options import Auto
from edgeelm.variants.chaos import Chaos
from edgeelm.variants.ensemble import Ensemble
from edgeelm.variants.growth import Incremental
from edgeelm.variants.hinge import Hinge


@dataclass(eq=False, repr=False)
class BaseChaosELM(BatchEstimator):
    C: float | Auto = "auto"
    _: KW_ONLY
    n_trials: int = 200
    exploration: float = 0.2
    sequence: str = "chaos"

    def _variant(self) -> Chaos:
        return Chaos(self.n_trials, self.exploration, self.sequence)

    def _keep(self, model: Model) -> None:
        super()._keep(model)
        self.loss_curve_ = np.array(model.training["search"]["loss"])


@dataclass(eq=False, repr=False, kw_only=True)
class ChaosELMClassifier(ModelClassifier, BaseChaosELM):
    """An ELM that tries many hidden layers, and keeps the one that does best on held-out rows.

    Each weight follows a chaotic sequence, in a range that shrinks around the best layer so far.

    Parameters
    ----------
    n_trials : int
        The number of layers to try. Each costs one solve for each fold of validation.
    exploration : float
        The share of the trials that roam the whole range first.
    sequence : "chaos" or "uniform"
        Where the trial points come from. "uniform" with an exploration of 1 is random search at the same cost.
    n_hidden, activation, C, weight_scale, class_weight, random_state
        As in `ELMClassifier`.

    Attributes
    ----------
    loss_curve_ : ndarray
        The least held-out loss after each trial.
    model_, classes_, n_hidden_, C_, validation_
        As in `ELMClassifier`. The validation score comes from rows that the search never saw.

    Examples
    --------
    >>> rows, labels = [[0.0, 1.0], [0.2, 0.9], [3.0, 4.0], [3.1, 4.2]] * 5, ["ok", "ok", "worn", "worn"] * 5
    >>> ChaosELMClassifier(n_hidden=8, n_trials=5).fit(rows, labels).predict([[3.0, 4.1]]).tolist()
    ['worn']
    """

    class_weight: Any = None


class ChaosELMRegressor(ModelRegressor, BaseChaosELM):
    """An ELM that estimates one number or several, with the best of many hidden layers that it tries.

    Parameters
    ----------
    n_hidden, activation, C, weight_scale, n_trials, exploration, sequence, random_state
        As in `ChaosELMClassifier`.

    Attributes
    ----------
    loss_curve_, model_, n_hidden_, C_, validation_
        As in `ChaosELMClassifier`.

    Examples
    --------
    >>> rows, values = [[x / 10] for x in range(40)], [x * x / 100 for x in range(40)]
    >>> estimates = ChaosELMRegressor(n_hidden=8, n_trials=5).fit(rows, values).predict([[2.05]])
    """


@dataclass(eq=False, repr=False)
class BaseIncrementalELM(BatchEstimator):
    activation: str | Sequence[str] = "sigmoid"
    _: KW_ONLY
    rule: str = "ei-elm"
    n_candidates: int = 10
    target_error: float | None = None
    patience: int | None = None

    def _variant(self) -> Incremental:
        return Incremental(self.rule, self.n_candidates, self.target_error, self.patience)

    def _keep(self, model: Model) -> None:
        super()._keep(model)
        growth = model.training["growth"]
        self.stop_reason_, self.error_curve_ = growth["stop"], np.array(growth["training_error"])
        self.validation_curve_ = np.array(growth["validation_error"])


@dataclass(eq=False, repr=False, kw_only=True)
class IncrementalELMClassifier(ModelClassifier, BaseIncrementalELM):
    """An ELM that grows one neuron at a time, and fits only the new neuron's output weight.

    It has no system of equations to solve, but needs more neurons than `ELMClassifier`.

    Parameters
    ----------
    n_hidden : int or "auto"
        The most neurons to grow. "auto" is 1,024, and stops at a plateau unless there is a target.
    activation : str, list of str or "auto"
        The neurons' function. The papers use sigmoid. "auto" tries relu, tanh and sin, and often does better.
    rule : "i-elm", "ci-elm" or "ei-elm"
        "i-elm" fits the new weight to the error that remains. "ci-elm" also rescales the earlier weights.
        "ei-elm" is "i-elm" with the best of several random neurons at each step.
    n_candidates : int
        The number of neurons that "ei-elm" chooses from at each step.
    target_error : float or None
        Stop at this training RMSE: of the one-hot scores here, and in deviations of the target for a regressor.
    patience : int or None
        Stop, and go back to the best width, once this many neurons have brought nothing on held-out rows.
        None is 50 if neither a width nor a target is given, and otherwise never.
    weight_scale, class_weight, random_state
        As in `ELMClassifier`.

    Attributes
    ----------
    error_curve_, validation_curve_ : ndarray
        The training and held-out RMSE after each neuron, with those tried past a plateau.
    stop_reason_ : "target", "width" or "plateau"
        Whether growth ended at `target_error`, at `n_hidden`, or because `patience` ran out.
    model_, classes_, n_hidden_, validation_
        As in `ELMClassifier`.

    Examples
    --------
    >>> rows, labels = [[0.0, 1.0], [0.2, 0.9], [3.0, 4.0], [3.1, 4.2]] * 5, ["ok", "ok", "worn", "worn"] * 5
    >>> IncrementalELMClassifier(n_hidden=8).fit(rows, labels).predict([[3.0, 4.1]]).tolist()
    ['worn']
    """

    class_weight: Any = None


class IncrementalELMRegressor(ModelRegressor, BaseIncrementalELM):
    """An ELM that estimates one number or several, and is grown one neuron at a time.

    Parameters
    ----------
    n_hidden, activation, weight_scale, rule, n_candidates, target_error, patience, random_state
        As in `IncrementalELMClassifier`.

    Attributes
    ----------
    error_curve_, validation_curve_, stop_reason_, model_, n_hidden_, validation_
        As in `IncrementalELMClassifier`.

    Examples
    --------
    >>> rows, values = [[x / 10] for x in range(40)], [x * x / 100 for x in range(40)]
    >>> estimates = IncrementalELMRegressor(n_hidden=8).fit(rows, values).predict([[2.05]])
    """


@dataclass(eq=False, repr=False)
class HingeELMClassifier(ModelClassifier, BatchEstimator):
    """An ELM whose read-out seeks the widest gap, or margin, between the classes.

    It is known as the optimisation-based ELM: a support vector machine with no bias, on a random layer.

    Parameters
    ----------
    C : float or "auto"
        The price of a row inside the margin: the loss is |β|²/2 + C · Σ hinge.
    multi_class : "ovr" or "ovo"
        One margin for each class against the rest, or one for each pair. The pairs do not vote: a fitted linear
        map joins them into one score a class, so that the model exports like any other.
    n_hidden, activation, weight_scale, class_weight, random_state
        As in `ELMClassifier`.

    Attributes
    ----------
    model_, classes_, n_hidden_, C_, validation_
        As in `ELMClassifier`.

    Examples
    --------
    >>> rows, labels = [[0.0, 1.0], [0.2, 0.9], [3.0, 4.0], [3.1, 4.2]] * 5, ["ok", "ok", "worn", "worn"] * 5
    >>> HingeELMClassifier(n_hidden=8).fit(rows, labels).predict([[3.0, 4.1]]).tolist()
    ['worn']
    """

    C: float | Auto = "auto"
    _: KW_ONLY
    multi_class: str = "ovr"
    class_weight: Any = None

    def _variant(self) -> Hinge:
        return Hinge(self.multi_class)


@dataclass(eq=False, repr=False)
class BaseEnsembleELM(BatchEstimator):
    C: float | Auto = "auto"
    _: KW_ONLY
    n_estimators: int = 10
    combine: str = "average"
    effort: str = "balanced"

    def _variant(self) -> Ensemble:
        return Ensemble(self.n_estimators, self.combine)

    def _keep(self, model: Model) -> None:
        super()._keep(model)
        members = model.training["ensemble"]
        self.member_scores_, self.spread_ = np.array(members["scores"]), members.get("output_deviation")


@dataclass(eq=False, repr=False, kw_only=True)
class EnsembleELMClassifier(ModelClassifier, BaseEnsembleELM):
    """Several ELMs that differ only in their seeds, combined so that the luck of one random layer matters less.

    Parameters
    ----------
    n_estimators : int
        The number of members.
    combine : "average" or "best"
        "average" takes the mean of the members' scores, which is one ELM `n_estimators` times as wide. "best" keeps
        the member that does best on held-out rows, and compares plain random layers whatever the `effort`.
    n_hidden, activation, C, weight_scale, effort, class_weight
        As in `ELMClassifier`, for each member.
    random_state : int, RandomState or None
        The seed that draws the members. What is left at "auto" is chosen once, and does not depend on it.

    Attributes
    ----------
    member_scores_ : ndarray
        Each member's held-out accuracy, or for a regressor its RMSE in deviations of the target.
    spread_ : float or None
        The deviation between the members' outputs on held-out rows; for a regressor, in deviations of the target.
    model_, classes_, n_hidden_, C_, validation_
        As in `ELMClassifier`, of the combined model.

    Examples
    --------
    >>> rows, labels = [[0.0, 1.0], [0.2, 0.9], [3.0, 4.0], [3.1, 4.2]] * 5, ["ok", "ok", "worn", "worn"] * 5
    >>> EnsembleELMClassifier(8, n_estimators=3, effort="fast").fit(rows, labels).predict([[3.0, 4.1]]).tolist()
    ['worn']
    """

    class_weight: Any = None


class EnsembleELMRegressor(ModelRegressor, BaseEnsembleELM):
    """Several ELMs that differ only in their seeds, combined to estimate one number or several.

    Parameters
    ----------
    n_hidden, activation, C, weight_scale, effort, n_estimators, combine, random_state
        As in `EnsembleELMClassifier`.

    Attributes
    ----------
    member_scores_, spread_, model_, n_hidden_, C_, validation_
        As in `EnsembleELMClassifier`.

    Examples
    --------
    >>> rows, values = [[x / 10] for x in range(40)], [x * x / 100 for x in range(40)]
    >>> estimates = EnsembleELMRegressor(n_hidden=8, n_estimators=3, effort="fast").fit(rows, values).predict([[2.05]])
    """
