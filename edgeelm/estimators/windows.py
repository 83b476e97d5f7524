"""Window features as a scikit-learn transformer."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.estimators.base import group_numbers, in_memory, seed_of
from edgeelm.features import WindowFeatures
from edgeelm.model import Classify, Column, Examples, Floats, Inputs, Model
from edgeelm.model.part import FLOAT32_MAX, float32
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings, is_count
from edgeelm.training.prepare.recordings import DEFAULT_FEATURES, FeaturePlan
from edgeelm.training.prepare.sampling import example_count
from edgeelm.training.summary import for_saving


@dataclass(eq=False, repr=False)
class WindowTransformer(TransformerMixin, BaseEstimator):
    """A transformer that turns windows of raw samples into the features that `edgeelm train --window` uses.

    Put it before an estimator in a `Pipeline`. X is [windows, samples], [windows, samples, channels], or
    [windows, samples × `n_channels`] sample by sample.

    Parameters
    ----------
    features : str or list of str
        Any of "stats", "ranges", "slices", "bands", "spectrogram", "envelope", "conv", "correlations" and "counts".
        "auto" chooses among them as `edgeelm train` does, by how well they predict `y`.
    n_channels : int
        The number of channels, if X has only two axes.
    n_bands, n_kernels : int
        The bands of the spectrum and the random kernels, for each channel. A short window gets fewer bands. "auto"
        chooses its own.
    sample_rate : float or None
        The samples in a second. It serves only to name the bands in Hz.
    random_state : int, RandomState or None
        The seed that draws the kernels.

    Examples
    --------
    >>> import numpy as np
    >>> windows = np.random.default_rng(0).normal(size=(10, 256))
    >>> WindowTransformer("stats").fit_transform(windows).shape
    (10, 6)
    """

    features: str | Sequence[str] = DEFAULT_FEATURES
    _: KW_ONLY
    n_channels: int = 1
    n_bands: int = 32
    n_kernels: int = 32
    sample_rate: float | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Measure each channel's level and unit. Some windows and their `y` are kept, to check exports with.

        `groups` names the recording of each window, so that "auto" is judged on recordings that it holds out.
        """
        chooses = isinstance(self.features, str) and self.features == "auto"
        plan = FeaturePlan(DEFAULT_FEATURES if chooses else self.features, self.n_bands, self.n_kernels)
        self.inputs_, x = window_rows(self, X, self.n_channels, self.sample_rate)
        seed = seed_of(self.random_state)
        self.stage_ = _chosen_stage(self.inputs_, x, y, groups, seed) if chooses else plan.stage(self.inputs_, x, seed)
        rows = np.random.default_rng(0).permutation(len(x))[: example_count(self.inputs_)]
        self._examples = float32(x[rows]), None if y is None else np.asarray(y)[rows]
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.stage_.apply(_finite(validate_data(self, flat_windows(X, self.inputs_), reset=False)))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to number of features ({self.n_features_in_}).")
        return np.array(self.stage_.names(self.inputs_.names()), dtype=object)

    def before(self, estimator: Any, keep_examples: bool = False) -> Model:
        """Return one Model that takes raw windows, from an estimator that was fitted to this transformer's output."""
        check_is_fitted(self)
        model, (x, y) = estimator.to_model(keep_examples=True), self._examples
        if model.n_inputs != self.stage_.n_out or model.inputs.window > 1 or model.gaps_allowed.any():
            raise EdgeElmError(f"The estimator must be fitted to the {self.stage_.n_out} features of this transformer.")
        if not model.examples.y.shape[1]:
            y = x[:, :0]
        elif y is None:
            raise EdgeElmError(
                "Exports are scored on labelled windows. Give y to the transformer's fit, as a Pipeline does."
            )
        elif isinstance(model.head, Classify):
            y = np.searchsorted(estimator.classes_, y)
        examples = Examples(x, y.reshape(len(x), model.examples.y.shape[1]).astype(np.float64))
        stages = self.stage_, *model.stages
        monitor = replace(model.monitor, working=None) if model.monitor else None  # it watched features, not sensors
        model = replace(model, inputs=self.inputs_, stages=stages, examples=examples, monitor=monitor)
        # The estimator saw a table, whose rows may have had no order. Windows follow each other in time.
        return for_saving(replace(model, monitored=monitor is not None), keep_examples)

    def onnx_shape_calculator(self) -> Callable[..., None]:
        def calculate(operator: Any) -> None:
            from skl2onnx.common.data_types import FloatTensorType

            operator.outputs[0].type = FloatTensorType([None, self.stage_.n_out])

        return calculate

    def onnx_converter(self) -> Callable[..., None]:
        from edgeelm.export.onnx.adapter import stage_converter

        return stage_converter(self.stage_)


def _chosen_stage(inputs: Inputs, x: NDArray[Any], y: Any, groups: Any, seed: int) -> WindowFeatures:
    """Return the features that the search chooses. A `y` of floats is numbers to predict, and any other classes."""
    if y is None:
        raise UsageError('features="auto" chooses by how well they predict y, so give y to fit.')
    check_consistent_length(x, y, groups)
    values, labels = np.reshape(y, (len(x), -1)), np.array([])
    if values.dtype.kind != "f":
        labels, codes = np.unique(column_or_1d(y), return_inverse=True)
        values = codes[:, None]
    targets = tuple(f"y{i + 1}" for i in range(values.shape[1]))
    numbered = group_numbers(groups)
    dataset = Dataset(inputs, x, values.astype(np.float64), targets, tuple(map(str, labels)), groups=numbered)
    stage = fit_model(dataset, Settings(seed=seed)).stages[0]
    assert isinstance(stage, WindowFeatures)
    return stage


def window_rows(estimator: Any, X: Any, n_channels: int, sample_rate: float | None) -> tuple[Inputs, NDArray[Any]]:
    """Check the windows that `estimator` is fitted to."""
    shape = _shape(X := in_memory(X))
    n_channels = shape[2] if len(shape) == 3 else n_channels
    x = _finite(validate_data(estimator, np.reshape(X, (shape[0], -1)) if len(shape) == 3 else X))
    if not is_count(n_channels) or x.shape[1] % n_channels:
        raise EdgeElmError(f"Rows of {x.shape[1]} values cannot be windows of {n_channels!r} channels.")
    columns, window = tuple(Column(f"channel {i + 1}") for i in range(n_channels)), x.shape[1] // int(n_channels)
    return Inputs(columns, "recording", window, window, sample_rate), x


def flat_windows(X: Any, inputs: Inputs) -> Any:
    if len(shape := _shape(X := in_memory(X))) != 3:
        return X
    if shape[1:] != (inputs.window, len(inputs.columns)):
        raise EdgeElmError(f"Windows must be [n, {inputs.window}, {len(inputs.columns)}] as in fit, not {list(shape)}.")
    return np.reshape(X, (shape[0], inputs.size))


def _shape(X: Any) -> tuple[int, ...]:
    return X.shape if hasattr(X, "shape") else np.asarray(X).shape


def _finite(x: NDArray[Any]) -> NDArray[Any]:
    if x.max() > FLOAT32_MAX or x.min() < -FLOAT32_MAX:
        raise EdgeElmError("A sample is infinite in float32. Fix or drop its window.")
    return x
