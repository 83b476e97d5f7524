"""The ELM of random 2-D convolutions: filter, rectify, average over a grid of cells, and take the root."""

from dataclasses import KW_ONLY, dataclass, replace
from math import isqrt, prod
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from edgeelm.arrays import BLOCK_VALUES
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.estimators.base import ModelClassifier, PythonOnly, in_memory, seed_of
from edgeelm.model import Floats, Inputs
from edgeelm.solvers.cores import one_blas_thread
from edgeelm.training.options import MAX_HIDDEN, Auto, require_count
from edgeelm.training.plan import plan_of
from edgeelm.training.select import Candidate, Trial, WidthLimit, chosen_model
from edgeelm.training.tasks.effort_search import RIDGE_CS
from edgeelm.training.tasks.supervised import Supervised

NO_2D_STAGE = "neither the ONNX graph nor the C header has a 2-D convolution stage"
PRECISIONS = [np.float64, np.float32]


def random_filters(shape: tuple[int, int, int], n_filters: int, seed: int) -> Floats:
    """Return [filters, channels, height, width] of unit length. Every other one sums to zero, to see only contrast."""
    filters = np.random.default_rng(seed).standard_normal((n_filters, int(np.prod(shape))))
    if filters.shape[1] > 1:
        filters[1::2] -= filters[1::2].mean(axis=1, keepdims=True)
    return (filters / np.linalg.norm(filters, axis=1, keepdims=True)).reshape(n_filters, *shape)


def pooling(length: int, n_cells: int) -> Floats:
    """Return averages over runs that cover one axis and are about as long, as [cells, positions]."""
    runs = np.array_split(np.arange(length), min(n_cells, length))
    return np.array([np.isin(np.arange(length), run) / len(run) for run in runs])


def convolution_features(images: NDArray[np.floating], filters: Floats, grid: int) -> NDArray[np.floating]:
    """Return [images, cells × filters], in the images' own precision, from [images, height, width, channels].

    The root evens out the few strong responses and the many faint ones.
    """
    patches = sliding_window_view(images, filters.shape[2:], axis=(1, 2))
    pool = np.kron(pooling(patches.shape[1], grid), pooling(patches.shape[2], grid)).astype(images.dtype)
    weights = filters.reshape(len(filters), -1).T.astype(images.dtype)
    features = np.empty((len(images), len(pool), len(filters)), images.dtype)
    size = max(1, BLOCK_VALUES // (pool.shape[1] * len(filters)))
    for start in range(0, len(images), size):
        maps = patches[start : start + size].reshape(-1, pool.shape[1], len(weights)) @ weights
        features[start : start + size] = pool @ np.maximum(maps, 0, out=maps)
    return np.sqrt(features, out=features).reshape(len(images), -1)


class _Linear(Supervised):
    """A read-out alone, for features that are a hidden layer already. Each has a direct link."""

    def given(self) -> Candidate:
        return replace(super().given(), links=self.dataset.inputs.size)

    def finalists(self, width_limit: WidthLimit) -> list[Trial]:
        assert self.trials
        return self.trials.path(self.given(), [self.given().width], [C * self.whole.unit_C for C in RIDGE_CS[:-2]])


@dataclass(eq=False, repr=False)
class RandomConvFeatures(PythonOnly, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer that turns images into features with random filters. It runs in Python only.

    Each filter slides over the image, and its positive responses are averaged over each cell of a grid.

    Parameters
    ----------
    n_filters, kernel_size, grid : int
        The number of filters, the side of each in pixels, and the cells along each side of the grid. That gives
        `n_filters` × `grid`² features. The filters and the grid shrink to fit a small image.
    image_shape : (height, width), (height, width, channels) or None
        For images flattened into rows. None takes them for squares if they can be, and otherwise for one line.
        Arrays of [images, height, width] or [images, height, width, channels] need none.
    random_state : int, RandomState or None
        The seed that draws the filters.

    Examples
    --------
    >>> import numpy as np
    >>> RandomConvFeatures(n_filters=4, kernel_size=3, grid=2).fit_transform(np.ones((5, 8, 8))).shape
    (5, 16)
    """

    _why_not = NO_2D_STAGE

    n_filters: int = 64
    kernel_size: int = 5
    grid: int = 4
    _: KW_ONLY
    image_shape: tuple[int, ...] | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the filters. Only the shape of `X` counts."""
        for name in ("n_filters", "kernel_size", "grid"):
            require_count(name, getattr(self, name), MAX_HIDDEN)
        rows, own_shape = _flattened(X)
        size = validate_data(self, rows, dtype=PRECISIONS).shape[1]
        square = (isqrt(size),) * 2 if isqrt(size) ** 2 == size else (1, size)
        shape = tuple(np.ravel(self.image_shape).tolist()) if self.image_shape is not None else own_shape or square
        if len(shape) not in (2, 3) or not all(type(n) is int and n > 0 for n in shape) or prod(shape) != size:
            raise UsageError(f"Images of {size} values cannot have the shape {shape}: height, width and any channels.")
        height, width, channels = self.image_shape_ = (*shape, 1)[:3]
        kernel = channels, min(self.kernel_size, height), min(self.kernel_size, width)
        self.filters_ = random_filters(kernel, self.n_filters, seed_of(check_random_state(self.random_state)))
        cells = min(self.grid, height - kernel[1] + 1) * min(self.grid, width - kernel[2] + 1)
        self._n_features_out = cells * self.n_filters
        return self

    def transform(self, X: Any) -> NDArray[np.floating]:
        check_is_fitted(self)
        rows, shape = _flattened(X)
        if shape and (*shape, 1)[:3] != self.image_shape_:
            raise EdgeElmError(f"The images have the shape {shape}, but those in training had {self.image_shape_}.")
        rows = validate_data(self, rows, dtype=PRECISIONS, reset=False)
        return convolution_features(rows.reshape(-1, *self.image_shape_), self.filters_, self.grid)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(eq=False, repr=False)
class ConvELMClassifier(PythonOnly, ModelClassifier):
    """An ELM that classifies images, and whose hidden layer is `RandomConvFeatures`. It runs in Python only.

    Parameters
    ----------
    n_filters, kernel_size, grid, image_shape, random_state
        As in `RandomConvFeatures`.
    C, class_weight
        As in `ELMClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> images, labels = np.random.default_rng(0).normal(size=(20, 8, 8)), [0, 1] * 10
    >>> estimator = ConvELMClassifier(n_filters=4, kernel_size=3, grid=2).fit(images, labels)
    """

    _why_not = NO_2D_STAGE

    n_filters: int = 64
    kernel_size: int = 5
    grid: int = 4
    _: KW_ONLY
    C: float | Auto = "auto"
    class_weight: Any = None
    image_shape: tuple[int, ...] | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        settings = self._settings(effort="fast")
        self._require_targets(y)
        shape = self.n_filters, self.kernel_size, self.grid
        self.features_ = RandomConvFeatures(*shape, image_shape=self.image_shape, random_state=settings.seed).fit(X)
        dataset = self._dataset(_flattened(X)[0], y, sample_weight, groups)
        require_count("n_filters × grid²", self.features_._n_features_out, MAX_HIDDEN)
        h = np.asarray(self.features_.transform(X))
        plan = replace(plan_of(settings, "classify"), width=h.shape[1], activations=("linear",))
        with one_blas_thread():
            self._keep(chosen_model(_Linear(replace(dataset, inputs=Inputs.numbered(h.shape[1]), x=h), plan)))
        return self

    def _example_row(self) -> Floats:
        return np.zeros((1, self.n_features_in_))

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._model.outputs(np.asarray(self.features_.transform(X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags


def _flattened(X: Any) -> tuple[Any, tuple[int, ...]]:
    """Return one image a row, and the shape of an image if `X` tells it."""
    X = np.asarray(X) if isinstance(X, list | tuple) else in_memory(X)
    return (X.reshape(len(X), -1), X.shape[1:]) if getattr(X, "ndim", 0) > 2 else (X, ())
