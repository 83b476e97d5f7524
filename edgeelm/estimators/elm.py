"""The Extreme Learning Machine as a scikit-learn classifier and regressor."""

from collections.abc import Sequence
from typing import Any, Self

from edgeelm.estimators.base import ModelClassifier, ModelEstimator, ModelRegressor
from edgeelm.training import Settings, fit_model
from edgeelm.training.settings import Auto


class BaseELM(ModelEstimator):
    def __init__(
        self,
        n_hidden: int | Auto = "auto",
        activation: str | Sequence[str] = "auto",
        C: float | Auto = "auto",
        *,
        weight_scale: float | Auto = "auto",
        effort: str = "balanced",
        solver: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.C = C
        self.weight_scale = weight_scale
        self.effort = effort
        self.solver = solver
        self.random_state = random_state

    def _settings(self) -> Settings:
        chosen = self.n_hidden, self.activation, self.C, self.weight_scale, self.effort
        return Settings(*chosen, self._seed(), solver=self.solver)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Start afresh. Rows with the same value in `groups` are never on both sides of a validation split."""
        settings = self._settings()
        self.model_ = fit_model(self._problem(X, y, sample_weight, groups), settings)
        self.n_hidden_ = self.model_.n_hidden
        self.C_ = self.model_.training["C"] or float("inf")
        self.validation_ = self.model_.training.get("validation")
        return self


class ELMClassifier(ModelClassifier, BaseELM):
    """A hidden layer and a linear read-out. It scales its own inputs, fills gaps, and encodes a frame's text columns.

    Parameters
    ----------
    n_hidden : int or "auto"
        Neurons. "auto" takes the smallest width past which validation stops improving.
    activation : str, list of str or "auto"
        relu, leaky_relu, tanh, sigmoid, sin, cos or linear. Several share the neurons equally.
    C : float or "auto"
        The inverse of the read-out's penalty: (HᵀH + I/C) β = HᵀY.
    weight_scale : float or "auto"
        The deviation of a random neuron's input. "auto" is 1 in a `fast` fit with everything else given.
    effort : "fast", "balanced" or "best"
        `fast` is a random layer and one solve. `balanced` also tries selected neurons and a logistic read-out.
        `best` also tries refining W and β together. Held-out rows decide.
    solver : "auto", "cholesky", "svd", "qr", "cg" or "dual"
        "auto" is SVD for C=inf (the minimum-norm solution), the dual form for a fixed fit with two or more neurons
        a row, and otherwise Cholesky.
    class_weight : dict, "balanced" or None
    random_state : int, RandomState or None

    Attributes
    ----------
    model_ : Model
    classes_ : ndarray
    n_hidden_, C_ : the settings that were used
    validation_ : dict or None
        The held-out score, a trivial baseline and the kind of split. None if there was nothing to choose.
    """

    def __init__(
        self,
        n_hidden: int | Auto = "auto",
        activation: str | Sequence[str] = "auto",
        C: float | Auto = "auto",
        *,
        weight_scale: float | Auto = "auto",
        effort: str = "balanced",
        solver: str = "auto",
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            n_hidden, activation, C, weight_scale=weight_scale, effort=effort, solver=solver, random_state=random_state
        )
        self.class_weight = class_weight


class ELMRegressor(ModelRegressor, BaseELM):
    """An ELM for one target or several. The parameters are those of `ELMClassifier`, without `class_weight`."""
