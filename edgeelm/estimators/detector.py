"""The anomaly detector as a scikit-learn outlier detector."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import validate_data

from edgeelm.dataset import Dataset
from edgeelm.errors import UsageError
from edgeelm.estimators.base import ModelEstimator, group_numbers, in_memory, is_dask, lazy_for_dask
from edgeelm.estimators.windows import flat_windows, window_rows
from edgeelm.model import Detect, Floats
from edgeelm.scoring.device import contributions, contributor_names
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Auto, SignalOptions, is_count
from edgeelm.training.plan import FALSE_ALARM_RATE
from edgeelm.training.prepare.recordings import DEFAULT_FEATURES, FeaturePlan


@dataclass(eq=False, repr=False)
class ELMAnomalyDetector(OutlierMixin, ModelEstimator):
    """A detector that learns from healthy rows alone, and flags rows that are unlike them.

    Its network learns to rebuild a healthy row from itself. The score of a new row is how badly it is rebuilt.

    As in scikit-learn, `predict` gives -1 for an anomaly and 1 otherwise, and `score_samples` is lower for stranger
    rows. `anomaly_score`, the Model and its exports count the other way: a higher score, and 1, mean an anomaly.

    Parameters
    ----------
    n_hidden, activation, C, weight_scale, effort, random_state
        As in `ELMClassifier`.
    false_alarm_rate : float
        The share of held-out healthy rows that score above the threshold.
    features : str, list of str or None
        With any of "stats", "bands" and "conv", X holds raw windows in order of time: [windows, samples] or
        [windows, samples, channels].
    hop : int or None
        Samples from one window's start to the next one's, if they overlap.

    Attributes
    ----------
    threshold_ : float
        The `anomaly_score` above which a row is flagged.
    contribution_names_ : ndarray
        The name of each column of `contributions`.
    model_, n_hidden_, C_, validation_
        As in `ELMClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> healthy = np.random.default_rng(0).normal(size=(400, 3))
    >>> ELMAnomalyDetector(effort="fast").fit(healthy).predict([[0, 0, 0], [9, 0, 0]]).tolist()
    [1, -1]
    """

    n_hidden: int | Auto = "auto"
    activation: str | Sequence[str] = "auto"
    C: float | Auto = "auto"
    _: KW_ONLY
    false_alarm_rate: float = FALSE_ALARM_RATE
    features: str | Sequence[str] | None = None
    hop: int | None = None
    weight_scale: float | Auto = "auto"
    effort: str = "balanced"
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Fit the detector to healthy rows, ignoring `y`. Rows of one of `groups` are held out together."""
        settings, signals = self._settings(), SignalOptions(false_alarm_rate=self.false_alarm_rate)
        model = fit_model(self._healthy(X, groups, settings.seed), settings, "anomaly", signals)
        assert isinstance(model.head, Detect)
        self._keep(model)
        self.threshold_, self.offset_ = model.head.threshold, -model.head.threshold
        self.contribution_names_ = np.array(contributor_names(model), dtype=object)
        return self

    @lazy_for_dask
    def anomaly_score(self, X: Any) -> Floats:
        """Return each row's score. Higher is stranger. Healthy rows average under 1."""
        return self._outputs(flat_windows(X, self._fitted_model().inputs))[:, 0]

    @lazy_for_dask
    def contributions(self, X: Any) -> Floats:
        """Return each feature's part of `anomaly_score`, in the order of `contribution_names_`."""
        model = self._fitted_model()
        rows = validate_data(self, flat_windows(X, model.inputs), reset=False, skip_check_array=True)
        return contributions(model, rows)

    @lazy_for_dask
    def score_samples(self, X: Any) -> Floats:
        return -self.anomaly_score(X)

    @lazy_for_dask
    def decision_function(self, X: Any) -> Floats:
        """Return each row's margin from the threshold, which is negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    @lazy_for_dask
    def predict(self, X: Any) -> NDArray[np.int64]:
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.features is None
        return tags

    def _dataset(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
        inputs, x = self._training_rows(X) if self.features is None else window_rows(self, X, 1, None)
        check_consistent_length(x, groups)
        return Dataset(inputs, x, np.empty((len(x), 0)), (), weight=sample_weight, groups=group_numbers(groups))

    def _healthy(self, X: Any, groups: Any, seed: int) -> Dataset:
        if self.hop is not None and not (self.features and is_count(self.hop)):
            raise UsageError("hop is the step between windows: a whole number from 1, given along with features.")
        if self.features is None and is_dask(X):
            return self._partitioned(X, X[[]] if hasattr(X, "columns") else X[:, :0], None, groups)
        # Windows are held out by their order in time, which a sample of partitions would lose.
        dataset = self._dataset(in_memory(X), None, None, groups)
        if self.features is None:
            return dataset
        hop = int(self.hop or dataset.inputs.window)
        dataset = replace(dataset, inputs=replace(dataset.inputs, hop=hop), starts=hop * np.arange(len(dataset.x)))
        return FeaturePlan(DEFAULT_FEATURES if self.features == "auto" else self.features).applied_to(dataset, seed)
