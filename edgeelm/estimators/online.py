"""The online sequential ELM: estimators that learn from any number of rows at a time."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.estimators.base import (
    ModelClassifier,
    ModelEstimator,
    ModelRegressor,
    as_labels,
    checked_labels,
    checked_weights,
    is_dask,
    is_plain,
    sorted_classes,
    target_names,
)
from edgeelm.model import Classify, Floats, Inputs, Label, Model, Regress
from edgeelm.model.model import learning_of
from edgeelm.model.part import FLOAT32_MAX
from edgeelm.runtime.commissioning import DetectorLearner, ScalingLearner
from edgeelm.runtime.learner import Learner, warn_of_left_out
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import is_count
from edgeelm.training.plan import plan_of
from edgeelm.training.warm_up import WarmingLearner, resume

MAX_WARM_UP = 1_000_000


@dataclass(eq=False, repr=False)
class BaseOnlineELM(ModelEstimator):
    _head: ClassVar[type[Classify] | type[Regress]]
    _learner: Learner | WarmingLearner | ScalingLearner | DetectorLearner = field(init=False)

    n_hidden: int = 64
    activation: str | Sequence[str] = "relu"
    C: float = 10.0
    _: KW_ONLY
    forgetting: float = 1.0
    warm_up: int = 1000
    weight_scale: float = 1.0
    random_state: Any = 0

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Return an estimator that goes on from a learnable model, as `to_model` or `train --learnable` makes one."""
        learning = learning_of(model)
        if not isinstance(model.head, cls._head):
            raise EdgeElmError(f"{cls.__name__} cannot go on from a model whose task is {model.task}.")
        activations = [name for name, _ in model.activation.runs]
        self = cls(model.n_hidden, ",".join(activations), model.training.get("C", 10.0), forgetting=learning.forgetting)
        self._learner, self.n_features_in_ = resume(model, every_row=True), model.n_inputs
        if (names := model.inputs.names()) != Inputs.numbered(model.n_inputs).names() and model.inputs.window == 1:
            self.feature_names_in_ = np.array(names, dtype=object)
        self._follow(model)
        return self

    @property
    def _model(self) -> Model:  # type: ignore[override]
        return self._learner.model()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh. The result is that of `partial_fit` on the same rows, however they are cut into chunks."""
        self.__dict__.pop("_learner", None)
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one row or many. If any is refused, none is learned."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learner")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def _follow(self, model: Model) -> None:
        """Set the attributes that describe the model's targets."""
        raise NotImplementedError

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._learner.outputs(self._rows(X))

    def _rows(self, X: Any) -> Floats:
        fitted = self.__sklearn_is_fitted__()
        # scikit-learn's validation takes longer than learning a row, so plain and valid arrays go around it.
        if fitted and is_plain(X, "f", ndim=2) and X.shape[1] == self.n_features_in_ and np.abs(X).max() <= FLOAT32_MAX:
            return np.asarray(X, dtype=np.float64)
        if is_dask(X):
            raise EdgeElmError("An online estimator learns rows in order. Give each partition to partial_fit in turn.")
        if fitted and isinstance(self._learner, Learner) and self._learner.start.stages[0].kind == "encode":
            return self._learner.start.checked_rows(X)
        x = validate_data(self, X, reset=not fitted, dtype=np.float64)
        if np.abs(x).max() > FLOAT32_MAX:
            raise EdgeElmError("X holds a value that is infinite in float32. Fix or drop its row.")
        return x

    def _learn(self, x: Floats, y: Floats, sample_weight: Any, targets: Any, labels: Sequence[Label] = ()) -> None:
        if len(x) != len(y):
            check_consistent_length(x, y)
        fitted, weight = self.__sklearn_is_fitted__(), None
        if sample_weight is not None:
            # A chunk of a stream may weigh nothing, though a whole fit may not.
            idle = fitted and np.shape(sample_weight) in ((), (len(x),)) and not np.any(sample_weight)
            weight = np.zeros(len(x)) if idle else checked_weights(sample_weight, len(x))
            assert weight is not None
            x, y, weight = x[weight > 0], y[weight > 0], weight[weight > 0]
        learner = self._learner if fitted else self._blank_learner(targets)
        self._learner = learner.learn(x, y, weight, labels)
        warn_of_left_out(self._learner.left_out)

    def _blank_learner(self, targets: tuple[str, ...]) -> WarmingLearner:
        if not is_count(self.warm_up, MAX_WARM_UP, least=2):
            raise UsageError(f"warm_up must be 2 to {MAX_WARM_UP:,} rows, not {self.warm_up!r}.")
        numbers = (self.n_hidden, self.C, self.weight_scale)
        if self.activation == "auto" or not all(isinstance(number, Real) for number in numbers):
            raise UsageError(
                "n_hidden, C and weight_scale must be numbers and the activation a name: a stream has no rows to "
                "choose them on. To have them chosen, use `edgeelm train --learnable` and from_model."
            )
        settings, learnable = self._settings(), Learnable(self.forgetting, getattr(self, "spare_classes", 0))
        plan = plan_of(settings, self._head.task, None, learnable)
        return WarmingLearner.blank(self._numeric_inputs(), targets, plan, int(self.warm_up))


@dataclass(eq=False, repr=False, kw_only=True)
class OnlineELMClassifier(BaseOnlineELM, ModelClassifier):
    """An ELM that learns as rows arrive, from the first row on. A class may first appear at any time.

    Give `partial_fit` one row or many at a time. `from_model` makes an estimator that goes on from a saved model.

    Parameters
    ----------
    n_hidden, activation, C, weight_scale, random_state
        As for `ELMClassifier`, without "auto".
    forgetting : float
        Each new row multiplies the weight of older ones by this: 0.999 remembers about 1,000 rows, and 1 all.
    warm_up : int
        The mean and deviation of this many first rows become the input scaling. Until then the rows are kept, and
        the model is the batch fit to all of them.
    spare_classes : int
        Slots in the C header's state, for classes that the device is taught later.

    Attributes
    ----------
    model_ : Model
        The model so far. It can be saved, exported, or given to `from_model`, and goes on learning from there.
    classes_ : ndarray
        The labels that it has seen so far.

    Examples
    --------
    >>> estimator = OnlineELMClassifier(n_hidden=8).partial_fit([[0.0, 1.0]], ["ok"])
    >>> estimator.partial_fit([[3.0, 4.0]], ["worn"]).predict([[3.0, 4.1]]).tolist()
    ['worn']
    """

    _head = Classify

    spare_classes: int = 0

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Learn from one row or many. If any is refused, none is learned. `classes` may name classes in advance."""
        self._require_targets(y)
        x = self._rows(X)
        y, targets = checked_labels(y)
        known = self.classes_ if self.__sklearn_is_fitted__() else y[:0]
        position = {label: i for i, label in enumerate(known.tolist())}
        announced = y[:0] if classes is None else column_or_1d(classes)
        if not position.keys() >= {*y.tolist(), *announced.tolist()}:
            known = _with_new_classes(known, sorted_classes(y)[0], announced)
            position = {label: i for i, label in enumerate(known.tolist())}
        indices = np.array([position[label] for label in y.tolist()], dtype=np.float64)
        self._learn(x, indices[:, None], sample_weight, targets, as_labels(known))
        self.classes_ = known
        return self

    def _follow(self, model: Model) -> None:
        assert isinstance(model.head, Classify)
        mixed = len({isinstance(label, str) for label in model.head.labels}) > 1
        self.classes_ = np.array(model.head.labels, dtype=object if mixed else None)
        self.spare_classes = learning_of(model).spare_classes


class OnlineELMRegressor(BaseOnlineELM, ModelRegressor):
    """An ELM that estimates one number or several, and learns as rows arrive, from the first row on.

    Parameters
    ----------
    n_hidden, activation, C, forgetting, warm_up, weight_scale, random_state
        As in `OnlineELMClassifier`.

    Examples
    --------
    >>> estimator = OnlineELMRegressor(n_hidden=8)
    >>> for x in range(20):
    ...     estimator = estimator.partial_fit([[x]], [2.0 * x])
    """

    _head = Regress
    n_outputs_: int

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one row or many. If any is refused, none is learned."""
        self._require_targets(y)
        x, given = self._rows(X), y
        if not (is_plain(y, "f", ndim=1) or is_plain(y, "f", ndim=2)):
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        values = np.array(y, dtype=np.float64).reshape(len(y), -1)
        if not np.abs(values).max() <= FLOAT32_MAX:
            raise EdgeElmError("y holds NaN, or infinity in float32. Fix or drop its row.")
        fitted = self.__sklearn_is_fitted__()
        if fitted and values.shape[1] != self.n_outputs_:
            raise EdgeElmError(f"y has {values.shape[1]} targets, but the model has {self.n_outputs_}.")
        self._learn(x, values, sample_weight, target_names(given, y))
        if not fitted:
            self._flat_target, self.n_outputs_ = y.ndim == 1, values.shape[1]
        return self

    def _follow(self, model: Model) -> None:
        self._flat_target, self.n_outputs_ = model.n_outputs == 1, model.n_outputs


def _with_new_classes(*groups: NDArray[Any]) -> NDArray[Any]:
    groups = tuple(group for group in groups if len(group))
    if len({isinstance(group[0], str) for group in groups}) > 1:
        raise EdgeElmError(f"The labels mix text and numbers: {groups[0][0]!r} and {groups[-1][0]!r}. Use one kind.")
    return sorted_classes(np.concatenate(groups))[0]
