"""What every estimator shares: scikit-learn's conventions in, a Model out."""

from collections.abc import Callable
from functools import wraps
from numbers import Integral
from typing import Any, NoReturn, TypeVar, cast
from warnings import catch_warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from edgeelm.dataset import Dataset, balanced_weights
from edgeelm.errors import EdgeElmError
from edgeelm.model import Column, Floats, Inputs, Label, Model
from edgeelm.training.options import Settings
from edgeelm.training.summary import for_saving

Method = TypeVar("Method", bound=Callable[..., Any])


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__")


def in_memory(data: Any) -> Any:
    """Return Dask data computed, and other data as it is. scikit-learn would lose a Dask frame's column names."""
    return data.compute() if is_dask(data) else data


def lazy_for_dask(method: Method) -> Method:
    """Wrap a method so that, given a Dask array or frame, it returns a Dask array and computes nothing yet."""

    @wraps(method)
    def either(self: "ModelEstimator", X: Any) -> Any:
        if not is_dask(X):
            return method(self, X)
        from edgeelm.estimators.partitioned import over_partitions

        check_is_fitted(self)
        with catch_warnings(action="ignore"):  # that the example has no column names
            example = method(self, self._example_row())
        return over_partitions(getattr(self, method.__name__), X, example)

    return cast(Method, either)


class ModelEstimator(BaseEstimator):
    """An estimator whose fitted state is a Model. Its real rows are taken out only when the model is asked for."""

    _model: Model
    random_state: Any

    @property
    def model_(self) -> Model:
        """The fitted model, which holds none of the training rows."""
        return for_saving(self._model)

    def to_model(self, keep_examples: bool = False) -> Model:
        """Return the fitted model, to save or to export. With `keep_examples` it holds up to 1,000 training rows."""
        return for_saving(self._fitted_model(), keep_examples)

    # With these three methods, skl2onnx converts an estimator, alone or inside a Pipeline. Only they load it.
    def onnx_parser(self) -> Callable[..., Any]:
        from edgeelm.export.onnx import adapter

        adapter.register(type(self))
        return lambda scope, inputs: adapter.declare_outputs(scope, self, inputs)

    def onnx_shape_calculator(self) -> Callable[..., None]:
        from edgeelm.export.onnx import adapter

        return adapter.keep_shapes

    def onnx_converter(self) -> Callable[..., None]:
        from edgeelm.export.onnx import adapter

        return adapter.convert

    def _fitted_model(self) -> Model:
        check_is_fitted(self)
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _settings(self, **others: Any) -> Settings:
        """Return the settings that the estimator has parameters for, and these others."""
        names = "n_hidden", "activation", "C", "weight_scale", "effort", "solver"
        own = {name: getattr(self, name) for name in names if hasattr(self, name)}
        return Settings(**own, **others, seed=seed_of(self.random_state))

    def _keep(self, model: Model) -> None:
        """Keep a newly fitted model, and set the attributes that describe it."""
        self._model, self.n_hidden_, self.validation_ = model, model.n_hidden, model.training.get("validation")
        if hasattr(self, "C"):
            self.C_ = model.training["C"] or float("inf")

    def _dataset(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
        """Check the arguments of `fit`, which are in memory, and set the attributes that describe them."""
        raise NotImplementedError

    def _partitioned(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Dataset:
        from edgeelm.estimators.partitioned import partitioned_dataset

        return partitioned_dataset(self, seed_of(self.random_state), X, y, sample_weight, groups)

    def _example_row(self) -> Floats:
        return self._model.examples.x[:1]

    def _training_rows(self, X: Any) -> tuple[Inputs, NDArray[Any]]:
        """Return the description of the inputs, and their rows.

        A frame's text columns become categories. An array of numbers is neither copied nor scanned here.
        """
        if is_plain(X, "biuf", ndim=2):
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        elif categories := _text_columns(X):
            validate_data(self, X, skip_check_array=True)
            inputs = Inputs(tuple(Column(str(name), categories.get(name, ())) for name in X.columns))
            return inputs, inputs.to_rows(X.set_axis(inputs.names(), axis="columns"))
        else:
            X = validate_data(self, X, ensure_all_finite=False)
        return self._numeric_inputs(), X

    def _numeric_inputs(self) -> Inputs:
        names = getattr(self, "feature_names_in_", None)
        return Inputs.numbered(self.n_features_in_) if names is None else Inputs(tuple(map(Column, names)))

    def _outputs(self, X: Any) -> Floats:
        model = self._fitted_model()
        rows = validate_data(self, X, reset=False, skip_check_array=model.inputs.has_text, ensure_all_finite=False)
        return model.outputs(rows)

    def _require_targets(self, y: Any) -> None:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")


class ModelClassifier(ClassifierMixin, ModelEstimator):
    classes_: NDArray[Any]

    def _dataset(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
        inputs, x = self._training_rows(X)
        y, targets = checked_labels(y)
        if len(y) != len(x) or groups is not None:
            check_consistent_length(x, y, groups)
        self.classes_, indices = sorted_classes(y)
        index_column, weight = indices[:, None].astype(np.float64), checked_weights(sample_weight, len(x))
        class_weight = getattr(self, "class_weight", None)
        if isinstance(class_weight, str) and class_weight == "balanced":
            class_weight = balanced_weights(index_column, len(self.classes_), weight)
        elif class_weight is not None:
            class_weight = compute_class_weight(class_weight, classes=self.classes_, y=y)
            class_weight = checked_weights(class_weight, len(self.classes_))
        labels = as_labels(self.classes_)
        return Dataset(inputs, x, index_column, targets, labels, weight, class_weight, groups=group_numbers(groups))

    @lazy_for_dask
    def decision_function(self, X: Any) -> Floats:
        """Return one score for each class, or for two classes the second one's lead."""
        scores = self._outputs(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @lazy_for_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row."""
        winners = self._outputs(X).argmax(axis=1)
        return self.classes_[winners]

    @lazy_for_dask
    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities, calibrated on rows that the read-out had not seen."""
        scores = self._outputs(X)
        return self._model.head.probabilities(scores)  # type: ignore[attr-defined]


class ModelRegressor(MultiOutputMixin, RegressorMixin, ModelEstimator):
    def _dataset(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
        inputs, x = self._training_rows(X)
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        check_consistent_length(x, values, groups)
        self._flat_target, weight = values.ndim == 1, checked_weights(sample_weight, len(x))
        targets = target_names(y, values)
        return Dataset(inputs, x, values.reshape(len(x), -1), targets, weight=weight, groups=group_numbers(groups))

    @lazy_for_dask
    def predict(self, X: Any) -> Floats:
        """Return the estimate of each target, for each row."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self._flat_target else outputs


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
    """Return a whole number as it is, and otherwise draw a seed from the generator."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def checked_labels(y: Any) -> tuple[NDArray[Any], tuple[str]]:
    """Return a classifier's labels as a vector, and the name of its one target."""
    name = getattr(y, "name", None)
    if not is_plain(y, "biuU", ndim=1):
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    return y, ("class" if name is None else str(name),)


def target_names(y: Any, values: Floats) -> tuple[str, ...]:
    """Return the names of a regressor's targets. `values` is `y` as an array."""
    names, count = getattr(y, "columns", [getattr(y, "name", None)]), values[0].size
    if len(names) == count and names[0] is not None:
        return tuple(map(str, names))
    return ("y",) if values.ndim == 1 else tuple(f"y{i + 1}" for i in range(count))


def sorted_classes(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the distinct labels in order, and each row's position among them."""
    if y.dtype.kind in "OU" and set(map(type, labels := y.tolist())) <= {str, np.str_}:
        # Hashing text is many times faster than sorting it.
        position = {label: i for i, label in enumerate(sorted(set(labels)))}
        return np.array(list(position), dtype=y.dtype), np.fromiter(map(position.__getitem__, labels), np.intp, len(y))
    if y.dtype.kind == "i" and y.min() >= 0 and y.max() < len(y):
        present = np.bincount(y) > 0
        return np.flatnonzero(present).astype(y.dtype), (present.cumsum() - 1)[y]
    if y.dtype.kind not in "biu":
        check_classification_targets(y)
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def as_labels(classes: NDArray[Any]) -> tuple[Label, ...]:
    return tuple(label if type(label) in (bool, int, float) else str(label) for label in classes.tolist())


def checked_weights(sample_weight: Any, count: int) -> Floats | None:
    if sample_weight is None:
        return None
    weight = np.asarray(sample_weight, dtype=np.float64)
    weight = np.full(count, weight) if weight.ndim == 0 else weight
    if weight.shape != (count,):
        raise EdgeElmError(f"sample_weight has shape {weight.shape}, but there are {count} rows.")
    if not (np.isfinite(weight) & (weight >= 0)).all() or not weight.any():
        raise EdgeElmError("Weights must be finite and not negative, and not every weight may be zero.")
    return weight


def group_numbers(groups: Any) -> NDArray[np.int64] | None:
    return None if groups is None else np.unique(column_or_1d(groups), return_inverse=True)[1]


def is_plain(values: Any, kinds: str, ndim: int) -> bool:
    """Return whether scikit-learn's checks, which take a tenth of a small fit's time, would have nothing to say."""
    is_array = type(values) in (np.ndarray, np.memmap)
    return is_array and values.dtype.kind in kinds and values.ndim == ndim and values.size > 0


def _text_columns(X: Any) -> dict[Any, tuple[str, ...]]:
    if not hasattr(X, "select_dtypes"):
        return {}
    candidates = X.select_dtypes(exclude=["number", "bool"])
    distinct = {name: candidates[name].dropna().unique() for name in candidates.columns}
    return {
        name: tuple(sorted(set(map(str, values)) - {""}))
        for name, values in distinct.items()
        if any(isinstance(value, str) for value in values)
    }
