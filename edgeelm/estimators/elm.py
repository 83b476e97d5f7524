"""The Extreme Learning Machine as a scikit-learn classifier and regressor."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NoReturn, Self

from sklearn.utils import check_random_state

from edgeelm.errors import EdgeElmError
from edgeelm.estimators.base import ModelClassifier, ModelEstimator, ModelRegressor
from edgeelm.training import Settings, fit_model
from edgeelm.training.options import Auto

# ---- What the estimators that fit all their rows at once share.


@dataclass(eq=False, repr=False)
class BatchEstimator(ModelEstimator):
    n_hidden: int | Auto = "auto"
    activation: str | Sequence[str] = "auto"
    _: KW_ONLY
    weight_scale: float | Auto = "auto"
    random_state: Any = 0

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _describe(self, training: Any) -> None:
        """Set the attributes that belong to this way of training, from `Model.training`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Start afresh. Rows with the same value in `groups` are never on both sides of a validation split."""
        settings = self._settings()
        self._model = fit_model(self._dataset(X, y, sample_weight, groups), settings)
        self.n_hidden_, self.validation_ = self._model.n_hidden, self._model.training.get("validation")
        self._describe(self._model.training)
        return self


class PythonOnly:
    """A mixin that refuses every way to export, skl2onnx's included. `_why_not` says what a Model cannot express."""

    _why_not: str

    def to_model(self, keep_examples: bool = False) -> NoReturn:
        raise EdgeElmError(
            f"{type(self).__name__} runs in Python only and cannot be exported: {self._why_not}. "
            "For a model to deploy, use ELMClassifier."
        )

    def onnx_parser(self) -> NoReturn:
        self.to_model()

    onnx_shape_calculator = onnx_converter = onnx_parser


def seed_of(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


@dataclass(eq=False, repr=False)
class BaseELM(BatchEstimator):
    C: float | Auto = "auto"
    _: KW_ONLY
    effort: str = "balanced"
    solver: str = "auto"

    def _settings(self) -> Settings:
        chosen = self.n_hidden, self.activation, self.C, self.weight_scale, self.effort
        return Settings(*chosen, self._seed(), solver=self.solver)

    def _describe(self, training: Any) -> None:
        self.C_ = training["C"] or float("inf")


@dataclass(eq=False, repr=False, kw_only=True)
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

    Examples
    --------
    >>> rows, labels = [[0.0, 1.0], [0.2, 0.9], [3.0, 4.0], [3.1, 4.2]] * 5, ["ok", "ok", "worn", "worn"] * 5
    >>> ELMClassifier(n_hidden=8, effort="fast").fit(rows, labels).predict([[3.0, 4.1]]).tolist()
    ['worn']
    """

    class_weight: Any = None


class ELMRegressor(ModelRegressor, BaseELM):
    """An ELM that estimates one target or several.

    Its parameters and attributes are those of `ELMClassifier`, without `class_weight` and `classes_`.

    Examples
    --------
    >>> rows, values = [[x / 10] for x in range(40)], [x * x / 100 for x in range(40)]
    >>> estimates = ELMRegressor(n_hidden=8, effort="fast").fit(rows, values).predict([[2.05]])
    """
