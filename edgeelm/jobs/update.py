"""`edgeelm update` as a function: a learnable model goes on from new files, and the effect is measured."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgeelm import progress
from edgeelm.data import Rows, read_blocks, read_series
from edgeelm.data.options import flags_of, with_flags, with_reading
from edgeelm.data.recordings.labels import healthy_paths
from edgeelm.data.temperatures import require_scale_of
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.files import PathLike, exclusive
from edgeelm.model import Classify, Detect, Floats, Forecast, Model
from edgeelm.model.inputs import CountScale
from edgeelm.model.learning import scores_needed
from edgeelm.model.model import learning_of
from edgeelm.model.record import made_for
from edgeelm.outputs import check_output
from edgeelm.quantize import count_scale_of, learns_from_counts, on_counts
from edgeelm.runtime import commissioning
from edgeelm.runtime.learner import Learner, LeftOut, WildValueError, extended, warn_of_left_out
from edgeelm.runtime.learning_start import rows_until_ready
from edgeelm.runtime.loading import load
from edgeelm.scoring.figures import healthy_test
from edgeelm.scoring.score import Score, score
from edgeelm.training.prepare.recordings import FEW_FAINT, count_beyond, count_faint
from edgeelm.training.summary import for_saving
from edgeelm.training.warm_up import resume
from edgeelm.wording import counted, examples_in_words, names_of, percent

# ---- What an update did to a model: its score on the new rows beforehand, and on its examples of earlier data.


WORSE = 1.5  # times the error, from which a model is much worse
NOTABLE = {"accuracy": 0.1, "rmse_sigma": 0.05}  # and by at least this
DULLED = 4  # the rise of a threshold that drift alone seldom explains
TEST_FAULT = 8.0  # deviations by which one feature of a detector's example is moved


class RunningScore:
    """A model's score on rows as they pass."""

    def __init__(self, model: Model) -> None:
        self.model, self._sum, self._rows = model, 0.0, 0
        self._latest: Score | None = None

    def add(self, x: Floats, y: Floats) -> None:
        model, head = self.model, self.model.head
        with np.errstate(all="ignore"):
            if isinstance(head, Forecast) and head.recursive:  # which is taught one step
                self._latest = score(head, model.network(model.features(x))[:, :1], y[:, :1])
            else:
                self._latest = score(head, model.outputs(x), y)
        self._sum, self._rows = self._sum + len(x) * self._latest.value**self._power, self._rows + len(x)

    @property
    def total(self) -> Score | None:
        return self._latest and Score(self._latest.metric, (self._sum / self._rows) ** (1 / self._power))

    @property
    def _power(self) -> int:
        return 1 if isinstance(self.model.head, Classify | Detect) else 2


@dataclass(frozen=True)
class UpdateEffect:
    """What an update did to a model. `harm` says how the model became much worse, if it did."""

    on_new_rows: Score | None
    kept_before: Score
    kept_after: Score
    harm: str
    generated: bool  # whether the examples are, so that only the change in their score means anything

    @classmethod
    def of(cls, before: Model, after: Model, on_new_rows: Score | None) -> "UpdateEffect | None":
        """Return the effect, or None for a detector that had nothing to judge with."""
        if not learning_of(before).ready:
            return None
        examples, y = before.examples, before.examples.y
        head = after.head if isinstance(after.head, Detect) else before.head
        was, now = score(before.head, before.example_outputs(), y), score(head, after.example_outputs(examples), y)
        if isinstance(head, Detect):  # a new normal rightly alarms on the old one; the harm is to grow dull
            return cls(on_new_rows, was, now, _dullness(before, after), not before.keeps_real_rows)
        error, loss = 1 - was.value if was.metric == "accuracy" else was.value, now.behind(was)
        worse = loss > max((WORSE - 1) * error, NOTABLE[was.metric])
        harm = f"on {examples_in_words(not before.keeps_real_rows)}, {was} became {now.figure}" if worse else ""
        return cls(on_new_rows, was, now, harm, not before.keeps_real_rows)


def harm(stored: Model, after: Model, effect: UpdateEffect | None) -> str:
    """Return how `after` is much worse than the model that it replaces, which may have been started
    afresh; or empty.
    """
    if learning_of(stored).ready and not learning_of(after).ready:
        return f"it detects nothing, and needs {rows_until_ready(after):,} more healthy examples to be ready again"
    return effect.harm if effect else ""


def _dullness(before: Model, after: Model) -> str:
    assert isinstance(before.head, Detect) and isinstance(after.head, Detect)
    was, now = _caught(before), _caught(after)
    if was > 0.5 and now < was / 2:
        return f"it finds {percent(now)} of simulated faults of {TEST_FAULT:g} deviations, and found {percent(was)}"
    rise = after.head.threshold / before.head.threshold
    if rise > DULLED:
        return f"its threshold is {rise:.3g} times as high, so it will miss more. The rows may have held faults"
    return ""


def _caught(model: Model) -> float:
    assert isinstance(model.head, Detect)
    features = model.example_features().copy()
    features[np.arange(len(features)), np.arange(len(features)) % features.shape[1]] += TEST_FAULT
    return float(np.mean((model.network(features) - features) ** 2 @ model.head.weight > model.head.threshold))


FAR = 5  # times the farthest that any earlier row lay out


def update(
    model: Model,
    paths: PathLike | Sequence[PathLike],
    *,
    hop: int | None = None,
    normal: Sequence[str] = (),
    afresh: bool = False,
    keep_examples: bool = False,
    force: bool = False,
) -> Model:
    """Teach a learnable model new rows, in order and without the old ones. The files are read a block at a time.

    A new label becomes a new class, after the known ones. A detector takes unlabelled rows as healthy, and of labelled
    ones it learns only the healthy. A warning says if the model became much worse.

    Parameters
    ----------
    model : Model
        A model that was trained with `Learnable`, or that `blank` made.
    paths : path or list of paths
        Files, folders or patterns.
    hop : int, optional
        The samples from one window's start to the next one's. By default it is that of training.
    normal : list of str
        For a detector, the labels that mean healthy. By default they are those of training, and any that read like
        "normal" or "ok".
    afresh : bool
        Whether a detector first drops its scaling, its normal, its threshold and its monitor's limits.
    keep_examples : bool
        Whether the result may hold real rows. Otherwise it holds generated ones.
    force : bool
        Learns temperatures that seem to be on another scale than those of training, or windows of another gain.

    Returns
    -------
    Model
        A new model. The one that was given does not change.

    Examples
    --------
    >>> update(load("learner.elm"), "later.csv").learning.rows > 0
    True
    """
    updated, effect = _learned(commissioning.afresh(model) if afresh else model, paths, hop, normal, force)
    _warn_of_harm(harm(model, updated, effect))
    return for_saving(updated, keep_examples)


def update_file(
    model_path: Path,
    paths: Sequence[Path],
    output: Path | None = None,
    *,
    force: bool = False,
    hop: int | None = None,
    normal: Sequence[str] = (),
    afresh: bool = False,
    reading: Mapping[str, str | int | None] | None = None,
    keep_examples: bool = False,
) -> tuple[Model, Model, UpdateEffect | None]:
    """Run `update`, and save the result to `output` or in place.

    Return the model that it started from, the new one and the effect.

    Updates of one file take turns. Unless `force`, the only copy is not replaced by a much worse model.
    `reading` holds the changes of `with_reading`, which apply to these files and are not saved.
    """
    output = output or model_path
    in_place = output.exists() and model_path.exists() and output.samefile(model_path)
    check_output(output, "model", paths, force or in_place)
    with exclusive(output):
        stored = load(model_path)
        before = commissioning.afresh(stored) if afresh else stored
        after, effect = _learned(with_reading(before, **reading or {}), paths, hop, normal, force)
        after = with_flags(after, flags_of(stored))
        worse = harm(stored, after, effect)
        if worse and in_place and not force:
            raise EdgeElmError(
                f"{model_path} was not replaced, as the update makes it much worse: {worse}. If the machine has "
                "really changed, repeat with --force, or keep both models with -o."
            )
        _warn_of_harm(worse)
        after = for_saving(after, keep_examples)
        after.save(output)
    return before, after, effect


def _warn_of_harm(worse: str) -> None:
    if worse:
        warn(f"The updated model is much worse: {worse}. That is right only if the machine has changed.")


def _learned(
    model: Model, paths: PathLike | Sequence[PathLike], hop: int | None, normal: Sequence[str], force: bool
) -> tuple[Model, UpdateEffect | None]:
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    from_counts = learns_from_counts(model, made_for(model.training, "precision"))
    learner = resume(on_counts(model) if from_counts else model)
    head, done, place = model.head, 0, ", ".join(map(str, files))
    beforehand, left_out = RunningScore(model), list[LeftOut]()
    if normal and not isinstance(head, Detect):
        raise UsageError(f"--normal is for detectors, and this model's task is {model.task}.")
    blocks = _blocks(model, files, hop)
    if isinstance(head, Detect):
        blocks = _healthy(model, blocks, normal)
    for rows in _fit_for_counts(count_scale_of(model), blocks, place, force) if from_counts else blocks:
        if learning_of(model).ready and not force:
            require_scale_of(model, rows.x, place)
        y = rows.x[:, :0] if isinstance(head, Detect) or rows.y is None else rows.y
        labels = extended(head.labels, rows.labels[head.n_outputs :]) if isinstance(head, Classify) else ()
        try:
            learner = learner.learn(rows.x, y, None, labels)
        except WildValueError as error:
            raise EdgeElmError(f"{place}, example {done + error.row + 1:,}: {error.cause}") from error
        beforehand.add(rows.x, y)
        left_out += [each.after(done) for each in learner.left_out]
        done += len(rows.x)
    updated = learner.model()
    if from_counts:
        updated = replace(updated, stages=(model.stages[0], *updated.stages[1:]))
    warn_of_left_out(left_out, f"{place}: ")
    if isinstance(learner, Learner) and learner.n_surplus:
        progress.note(
            f"Passed over {counted(learner.n_surplus, 'example')} of classes that the model already knows well and "
            "has its share of, so that they do not outweigh the other classes."
        )
    if learning_of(model).ready:
        _warn_if_far(model, updated)
        _tell_of_threshold(model, updated)
    return updated, UpdateEffect.of(model, updated, beforehand.total)


def _fit_for_counts(scale: CountScale, blocks: Iterator[Rows], place: str, force: bool) -> Iterator[Rows]:
    """Yield the windows, and then refuse them if most vanish or overflow as counts, as at another gain."""
    n_windows = n_faint = n_beyond = 0
    for rows in blocks:
        n_windows, n_faint = n_windows + len(rows.x), n_faint + count_faint(scale, rows.x)
        n_beyond += count_beyond(scale, rows.x)
        yield rows
    for count, fault in ((n_faint, "vary by less than one count"), (n_beyond, "reach beyond int16")):
        gains = ",".join(dict.fromkeys(f"{gain:g}" for gain in scale.per_unit))
        finding = f"{place}: {count:,} of {counted(n_windows, 'window')} {fault} at --counts-per-unit {gains}"
        if 2 * count > n_windows and not force:
            raise EdgeElmError(
                f"{finding}, so nothing was learned. Give files in the model's units, or make the model again with "
                "your sensor's --counts-per-unit. If the sensor really reads so, use --force."
            )
        if count > FEW_FAINT * n_windows:
            warn(f"{finding}. They were learned as the device would see them.")


def _tell_of_threshold(before: Model, after: Model) -> None:
    head, scores = before.head, learning_of(after).scores
    if not (scores and isinstance(head, Detect) and isinstance(after.head, Detect)):
        return
    if scores.count < (scores.needed or scores_needed(head)):
        progress.note(
            f"The threshold stays as trained: a new one takes {scores_needed(head):,} scores of a running machine, "
            f"and so far there are {scores.count:,}."
        )


def _warn_if_far(before: Model, after: Model) -> None:
    """Warn if the new rows lie far from those of training.

    The scaling is fixed, so rows far from training need weights that cancel, and exports may not carry those.
    """
    known, now = (np.abs(model.example_features()).max(axis=0) for model in (before, after))
    if (now > FAR * np.maximum(known, 1)).any():
        worst = (now / np.maximum(known, 1)).argmax()
        warn(
            f'"{before.feature_names()[worst]}" reaches {now[worst]:,.0f} deviations from its training mean, so the '
            "updated model may be poor, or too ill-conditioned to export. Check it, and keep the earlier file; if "
            "the machine has changed this much, train again."
        )


def _healthy(model: Model, blocks: Iterator[Rows], normal: Sequence[str]) -> Iterator[Rows]:
    """Yield the rows that a detector learns. Folders are chosen as in training, so one alone may have any name."""
    is_healthy, n_learned, n_skipped = healthy_test(model, normal), 0, 0
    others: list[str] = []
    for rows in blocks:
        folders = healthy_paths(rows.path_labels, normal) if rows.path_labels else ()
        others = [label for label in rows.labels if not (is_healthy(label) or label in folders)]
        codes = [rows.labels.index(label) for label in others]
        x = rows.x if rows.y is None else rows.x[~np.isin(rows.y[:, 0], codes)]
        n_learned, n_skipped = n_learned + len(x), n_skipped + len(rows.x) - len(x)
        if len(x):
            yield Rows(x)
    if n_skipped and not n_learned:
        raise EdgeElmError(
            f"The data is labelled {names_of(others)}, and a detector learns only what is healthy. If one of these "
            "means healthy, name it with --normal."
        )
    if n_skipped:
        progress.note(f"Left out {n_skipped:,} labelled {names_of(others)}. If they are healthy, use --normal.")


def _blocks(model: Model, files: list[PathLike], hop: int | None) -> Iterator[Rows]:
    if not isinstance(model.head, Forecast):
        yield from read_blocks(files, model, targets=True, hop=hop)
        return
    # A recursive network is taught the next sample of every column, rather than the horizon of the first.
    series, lags, recursive = read_series(files, model), model.inputs.window, model.head.recursive
    for x, y, starts in series.windows(lags, 1 if recursive else model.head.horizon, hop or 1):
        yield Rows(np.array(x), series.values[starts + lags] if recursive else y)
        progress.advance("Learning", int(starts[-1]), len(series.values))
    progress.advance("Learning", 1, 1)
