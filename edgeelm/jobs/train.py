"""`edgeelm train` as a function: files in, a validated Model out."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.data import DataOptions, Dataset, read_training
from edgeelm.data.temperatures import require_one_scale
from edgeelm.dataset import balanced_weights
from edgeelm.errors import UsageError, warn
from edgeelm.files import PathLike, path_list
from edgeelm.jobs.origin import faulty_files, origin_of
from edgeelm.model import Detect, Model
from edgeelm.model.part import float32
from edgeelm.model.ranges import blurred_between
from edgeelm.model.record import Validation
from edgeelm.scoring.score import Score
from edgeelm.training import same_shape
from edgeelm.training.fit import fit_model
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import Settings, SignalOptions, parse_activations
from edgeelm.training.summary import for_saving
from edgeelm.wording import percent

FEW_CHANNELS, LONG_RUN = 9, 1000
FEW_WINDOWS = 2000
MISSED = 3  # times the false-alarm rate that was asked for
NO_BETTER = 0.01  # the lead over the trivial baseline, as a fraction of its error, below which nothing was learned


def train(
    paths: PathLike | Sequence[PathLike],
    options: DataOptions | None = None,
    settings: Settings | None = None,
    *,
    balanced: bool = False,
    signals: SignalOptions | None = None,
    learnable: Learnable | None = None,
    scheduler: str | None = None,
    keep_examples: bool = False,
    fits: Model | None = None,
) -> Model:
    """Read the data, choose and fit a model, and score it on rows that it was not fitted to.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders or patterns.
    options : DataOptions, optional
        What the data means: the target, the task, the window and so on.
    settings : Settings, optional
        The network, the effort and the budget. Whatever is left open is chosen by validation.
    balanced : bool
        Whether rare classes count as much as common ones.
    signals : SignalOptions, optional
        The features, the monitor and the sensor's gain.
    learnable : Learnable, optional
        Makes a model that can go on learning.
    scheduler : str, optional
        The address of a Dask cluster whose workers see the files under the same paths. They make the passes over
        the rows.
    keep_examples : bool
        Whether the result may hold real rows. Otherwise it holds generated ones.
    fits : Model, optional
        An old model whose features and shape are kept, so that its loadable firmware can open the new weights.

    Returns
    -------
    Model
        Its `training` holds the validation score, and a record of the data and of the libraries' versions.

    Examples
    --------
    >>> model = train("pumps.csv", settings=Settings(effort="fast"))
    >>> model.training["validation"]["score"] > 0.9
    True
    """
    from edgeelm.training.passes import connected

    paths, options = path_list(paths), options or DataOptions()
    settings = replace(settings or Settings(), always_validate=True)
    signals = signals or SignalOptions()
    if fits:
        same_shape.refuse_other_shapes(fits, settings, signals, learnable)
    with connected(scheduler) if scheduler else nullcontext():
        dataset = same_shape.read_like(paths, options, fits) if fits else read_training(paths, options)
        require_one_scale(dataset, options.keep)
        origin = origin_of(paths)
        if dataset.task == "anomaly" and (left_out := faulty_files(paths, dataset.paths)):
            origin["faulty_files"] = left_out
        progress.note(dataset.description)
        if scheduler and not dataset.pieces:
            progress.note("The data is small enough to fit here, so the cluster is not used.")
        rows = for_training(dataset, balanced, on_cluster=bool(scheduler))
        if fits:
            model = same_shape.fit_in_shape(rows, settings, signals, fits)
        else:
            model = fit_model(rows, settings, dataset.task, signals, learnable)
    model = for_saving(model, keep_examples)
    if fits:
        same_shape.require_same_shape(model, fits)
    _warn_of_poor_score(model)
    _note_unmet_settings(settings, model)
    _note_if_raw_signal(dataset, model)
    _note_if_windows_could_overlap(dataset)
    record: dict[str, Any] = {**model.training, **dataset.provenance}
    if dataset.task == "classify":
        counts = np.bincount(dataset.y[:, 0].astype(int), dataset.weight, len(dataset.labels))
        record["class_rows"] = dict(zip(map(str, dataset.labels), map(round, counts.tolist()), strict=True))
    return replace(model, training=record | origin)


def for_training(dataset: Dataset, balanced: bool = False, on_cluster: bool = False) -> Dataset:
    """Return what the readers gave as training takes it: with the classes' weights, and the digits a device holds."""
    classifies = dataset.task == "classify"
    if balanced and not classifies:
        raise UsageError(f"--balanced weighs classes, but the task is {dataset.task}.")
    # A device holds its inputs in float32, and must not be validated on digits that it will not have.
    blurred = blurred_between(dataset.low, dataset.high)
    return replace(
        dataset,
        x=np.where(blurred, float32(dataset.x), dataset.x) if blurred.any() else dataset.x,
        labels=dataset.labels if classifies else (),
        class_weight=balanced_weights(dataset.y, len(dataset.labels), dataset.weight) if balanced else None,
        pieces=dataset.pieces if on_cluster else (),
    )


def _note_if_raw_signal(dataset: Dataset, model: Model) -> None:
    """Suggest --window after a few columns, labels in long runs and a poor score.

    Each row is then probably one sample of a recording.
    """
    if dataset.task != "classify" or dataset.inputs.source != "table" or dataset.inputs.size > FEW_CHANNELS:
        return
    n_runs = 1 + np.count_nonzero(np.diff(dataset.y[:, 0]))
    if dataset.n_rows >= LONG_RUN * n_runs and model.training.get("validation", {}).get("score", 1) < 0.85:
        progress.note("If each row is one sample of a signal, cut it into windows, as in --window 1024.")


def _note_if_windows_could_overlap(dataset: Dataset) -> None:
    """Suggest --hop where it would help.

    A regression's target differs from one sample to the next, so windows that overlap are new examples.
    """
    inputs = dataset.inputs
    apart = inputs.source == "recording" and dataset.starts is not None and inputs.hop >= inputs.window > 1
    if dataset.task == "regress" and apart and dataset.n_rows < FEW_WINDOWS:
        hop = max(1, inputs.window * dataset.n_rows // (10 * FEW_WINDOWS))
        progress.note(f"These windows do not overlap. More of them often give a better model: try --hop {hop}.")


def _warn_of_poor_score(model: Model) -> None:
    validation = model.training.get("validation")
    if validation and validation["metric"] == "false_alarms":
        _warn_if_rate_missed(model, validation)
    elif validation:
        achieved, baseline = (Score(validation["metric"], validation[key]) for key in ("score", "baseline"))
        if baseline.behind(achieved) <= NO_BETTER * baseline.error:
            warn("The model is no better than the trivial baseline. Check the target, or add inputs that explain it.")


def _warn_if_rate_missed(model: Model, validation: Validation) -> None:
    assert isinstance(model.head, Detect)
    asked, found = model.head.false_alarm_rate, validation["score"]
    alarms, due = found * validation["rows"], asked * validation["rows"]
    if found > MISSED * asked and alarms > due + 3 * due**0.5 + 1:
        warn(
            f"Held-out healthy data raised {percent(found)} false alarms, where {percent(asked)} were asked for. "
            "Expect as many from single answers in service; the monitor's decisions are steadier. Train on more "
            "healthy data, from every state of the machine."
        )


def _note_unmet_settings(settings: Settings, model: Model) -> None:
    """Say so if the network is not the one that --hidden and --activation named."""
    named = set() if settings.activation == "auto" else set(parse_activations(settings.activation))
    other_neurons = named and named != {name for name, _ in model.activation.runs}
    if other_neurons or settings.n_hidden not in ("auto", model.n_hidden):
        steps = ", ".join(model.training.get("steps", ()))
        progress.note(
            f"The model has {model.activation.describe()} neurons, which is not quite what --hidden and --activation "
            f"name. That comes from how it was made: {steps}."
        )
