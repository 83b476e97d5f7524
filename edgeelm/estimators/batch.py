"""What the estimators that fit all their rows at once share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NoReturn, Self

from sklearn.utils import check_random_state

from edgeelm.errors import EdgeElmError
from edgeelm.estimators.base import ModelEstimator
from edgeelm.training import Settings, fit_model
from edgeelm.training.settings import Auto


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
        self._model = fit_model(self._problem(X, y, sample_weight, groups), settings)
        self.n_hidden_, self.validation_ = self._model.n_hidden, self._model.training.get("validation")
        self._describe(self._model.training)
        return self


class PythonOnly:
    """Refuses every way to export, skl2onnx's included. `_why_not` says what a Model cannot express."""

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
