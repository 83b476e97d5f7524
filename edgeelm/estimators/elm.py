"""The Extreme Learning Machine as a scikit-learn classifier and regressor."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from edgeelm.estimators.base import ModelClassifier, ModelEstimator, ModelRegressor, is_dask
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Auto, Method


@dataclass(eq=False, repr=False)
class BatchEstimator(ModelEstimator):
    """A classifier or a regressor that is fitted to all of its rows at once."""

    n_hidden: int | Auto = "auto"
    activation: str | Sequence[str] = "auto"
    _: KW_ONLY
    weight_scale: float | Auto = "auto"
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Start afresh. Rows with the same value in `groups` are never on both sides of a validation split."""
        settings = self._settings(variant=self._variant())
        self._require_targets(y)
        read = self._partitioned if is_dask(X) else self._dataset
        self._keep(fit_model(read(X, y, sample_weight, groups), settings))
        return self

    def _variant(self) -> Method | None:
        return None


@dataclass(eq=False, repr=False)
class BaseELM(BatchEstimator):
    C: float | Auto = "auto"
    _: KW_ONLY
    effort: str = "balanced"
    solver: str = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class ELMClassifier(ModelClassifier, BaseELM):
    """An Extreme Learning Machine that tells which class a row of readings belongs to.

    It is a hidden layer of neurons, followed by a linear *read-out* that weighs them into one score for each class. It
    scales its own inputs, fills gaps, and encodes a frame's text columns. Whatever is left at "auto" is chosen by
    *validation*: by the score on rows that were held out of the fit.

    Parameters
    ----------
    n_hidden : int or "auto"
        The number of neurons. "auto" takes the smallest number past which validation stops improving.
    activation : str, list of str or "auto"
        The neurons' function: relu, leaky_relu, tanh, sigmoid, sin, cos or linear. Several share the neurons equally.
    C : float or "auto"
        How closely the read-out follows the training rows. It is the inverse of the penalty in (HᵀH + I/C) β = HᵀY.
    weight_scale : float or "auto"
        How steep the random neurons are, as the deviation of their input. "auto" is 1 in a `fast` fit with
        everything else given.
    effort : "fast", "balanced" or "best"
        `fast` is a random layer and one solve. `balanced` also tries selected neurons and a logistic read-out.
        `best` also tries refining the hidden weights and the read-out together. Held-out rows decide.
    solver : "auto", "cholesky", "svd", "qr", "cg" or "dual"
        How the read-out is solved. "auto" is SVD for C=inf (the minimum-norm solution), the dual form for a fixed fit
        with two or more neurons a row, and otherwise Cholesky.
    class_weight : dict, "balanced" or None
        How much a row of each class counts. With "balanced", rare classes count as much as common ones.
    random_state : int, RandomState or None
        The seed. The same data, parameters and number give the same model, and None gives another each time.

    Attributes
    ----------
    model_ : Model
        The fitted model, to save or to export.
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    n_hidden_, C_
        The number of neurons and the C that were used.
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
    """An ELM that estimates a number, such as a flow, from a row of readings. It can estimate several at once.

    Parameters
    ----------
    n_hidden, activation, C, weight_scale, effort, solver, random_state
        As in `ELMClassifier`.

    Attributes
    ----------
    model_, n_hidden_, C_, validation_
        As in `ELMClassifier`.

    Examples
    --------
    >>> rows, values = [[x / 10] for x in range(40)], [x * x / 100 for x in range(40)]
    >>> ELMRegressor(n_hidden=8, effort="fast").fit(rows, values).predict([[2.0]]).round().tolist()
    [4.0]
    """
