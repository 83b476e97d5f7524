"""What `train` says about data that is likely to disappoint."""

import numpy as np

from edgeelm import progress
from edgeelm.data import Dataset
from edgeelm.errors import warn
from edgeelm.ir import Detect, Model
from edgeelm.ir.record import Validation
from edgeelm.scoring.score import Score
from edgeelm.training.settings import Settings, parse_activations
from edgeelm.wording import percent

FEW_CHANNELS, LONG_RUN = 9, 1000
FEW_WINDOWS = 2000
MISSED = 3  # times the false-alarm rate that was asked for
NO_BETTER = 0.01  # the lead over the trivial baseline, as a fraction of its error, below which nothing was learned


def note_if_raw_signal(dataset: Dataset, model: Model) -> None:
    """A few columns, labels in long runs and a poor score: each row is probably one sample of a recording."""
    if dataset.task != "classify" or dataset.inputs.source != "table" or dataset.inputs.size > FEW_CHANNELS:
        return
    n_runs = 1 + np.count_nonzero(np.diff(dataset.y[:, 0]))
    if dataset.n_rows >= LONG_RUN * n_runs and model.training.get("validation", {}).get("score", 1) < 0.85:
        progress.note("If each row is one sample of a signal, cut it into windows, as in --window 1024.")


def note_if_windows_could_overlap(dataset: Dataset) -> None:
    """A regression's target differs from one sample to the next, so windows that overlap are new examples."""
    inputs = dataset.inputs
    apart = inputs.source == "recording" and dataset.starts is not None and inputs.hop >= inputs.window > 1
    if dataset.task == "regress" and apart and dataset.n_rows < FEW_WINDOWS:
        hop = max(1, inputs.window * dataset.n_rows // (10 * FEW_WINDOWS))
        progress.note(f"These windows do not overlap. More of them often give a better model: try --hop {hop}.")


def warn_of_poor_score(model: Model) -> None:
    validation = model.training.get("validation")
    if validation and validation["metric"] == "false_alarms":
        _warn_if_rate_missed(model, validation)
    elif validation:
        achieved, baseline = (Score(validation["metric"], validation[key]) for key in ("score", "baseline"))
        error = 1 - baseline.value if baseline.metric == "accuracy" else baseline.value
        if baseline.behind(achieved) <= NO_BETTER * error:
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


def note_unmet_settings(settings: Settings, model: Model) -> None:
    """Say so if the network is not the one that --hidden and --activation named."""
    named = set() if settings.activation == "auto" else set(parse_activations(settings.activation))
    other_neurons = named and named != {name for name, _ in model.activation.runs}
    if other_neurons or settings.n_hidden not in ("auto", model.n_hidden):
        steps = ", ".join(model.training.get("steps", ()))
        progress.note(
            f"The model has {model.activation.describe()} neurons, which is not quite what --hidden and --activation "
            f"name. That comes from how it was made: {steps}."
        )
