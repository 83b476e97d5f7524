"""`edgeelm update` as a function: a learnable model goes on from new files, and the effect is measured."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.data import Rows, read_blocks, read_series
from edgeelm.data.options import flags_of, with_flags, with_reading
from edgeelm.data.recordings.labels import healthy_paths
from edgeelm.data.temperatures import require_scale_of
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.files import PathLike, exclusive, path_list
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

WORSE = 1.5  # times the error, from which a model is much worse
NOTABLE = {"accuracy": 0.1, "rmse_sigma": 0.05}  # and by at least this
DULLED = 4  # the rise of a threshold that drift alone seldom explains
TEST_FAULT = 8.0  # deviations by which one feature of a detector's example is moved
FAR = 5  # times the farthest that any earlier row lay out

Effect = dict[str, Any]  # what an update did to the model's scores, as `update --json` gives it under "effect"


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
    start = commissioning.afresh(model) if afresh else model
    updated, effect = _learned(start, path_list(paths), hop, normal, force)
    _judge(model, updated, effect)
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
) -> tuple[Model, Model, Effect | None]:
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
        _judge(stored, after, effect, only_copy=model_path if in_place and not force else None)
        after = for_saving(after, keep_examples)
        after.save(output)
    return before, after, effect


def _judge(stored: Model, after: Model, effect: Effect | None, only_copy: Path | None = None) -> None:
    """Warn if `after` is much worse than the stored model, or raise if it would replace the `only_copy` of that."""
    harm = _harm(stored, after) if effect and effect["much_worse"] else ""
    if learning_of(stored).ready and not learning_of(after).ready:  # it was started afresh
        harm = f"it detects nothing, and needs {rows_until_ready(after):,} more healthy examples to be ready again"
    if harm and only_copy:
        raise EdgeElmError(
            f"{only_copy} was not replaced, as the update makes it much worse: {harm}. If the machine has "
            "really changed, repeat with --force, or keep both models with -o."
        )
    if harm:
        warn(f"The updated model is much worse: {harm}. That is right only if the machine has changed.")


def _learned(
    model: Model, files: Sequence[PathLike], hop: int | None, normal: Sequence[str], force: bool
) -> tuple[Model, Effect | None]:
    from_counts = learns_from_counts(model, made_for(model.training, "precision"))
    learner = resume(on_counts(model) if from_counts else model)
    head, done, place = model.head, 0, ", ".join(map(str, files))
    beforehand, left_out = list[tuple[Score, int]](), list[LeftOut]()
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
        beforehand.append((_score_on(model, rows.x, y), len(rows.x)))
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
    if not learning_of(model).ready:  # a detector that had nothing to judge with
        return updated, None
    _warn_if_far(model, updated)
    _tell_of_threshold(model, updated)
    was, now = _example_scores(model, updated)
    return updated, {
        "metric": was.metric,
        "new_rows_before": _pooled(beforehand) if beforehand else None,
        "kept_examples_before": was.value,
        "kept_examples_after": now.value,
        "generated_examples": not model.keeps_real_rows,  # so that only the change in their score means anything
        "much_worse": bool(_harm(model, updated)),
    }


def _score_on(model: Model, x: Floats, y: Floats) -> Score:
    with np.errstate(all="ignore"):
        if isinstance(model.head, Forecast) and model.head.recursive:  # which is taught one step
            return score(model.head, model.network(model.features(x))[:, :1], y[:, :1])
        return score(model.head, model.outputs(x), y)


def _pooled(blocks: Sequence[tuple[Score, int]]) -> float:
    """Return the score of all rows, from each block's score and number of rows."""
    power = 2 if blocks[0][0].metric == "rmse_sigma" else 1
    total = sum(n_rows * each.value**power for each, n_rows in blocks)
    return (total / sum(n_rows for _, n_rows in blocks)) ** (1 / power)


def _example_scores(before: Model, after: Model) -> tuple[Score, Score]:
    """Return the score of each model on the examples of the earlier one."""
    examples = before.examples
    head = after.head if isinstance(after.head, Detect) else before.head
    was = score(before.head, before.example_outputs(), examples.y)
    return was, score(head, after.example_outputs(examples), examples.y)


def _harm(before: Model, after: Model) -> str:
    """Say how the model became much worse. The text is empty if it did not."""
    if isinstance(after.head, Detect):  # a new normal rightly alarms on the old one; the harm is to grow dull
        return _dullness(before, after)
    was, now = _example_scores(before, after)
    if now.behind(was) > max((WORSE - 1) * was.error, NOTABLE[was.metric]):
        return f"on {examples_in_words(not before.keeps_real_rows)}, {was} became {now.figure}"
    return ""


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


def _blocks(model: Model, files: Sequence[PathLike], hop: int | None) -> Iterator[Rows]:
    if not isinstance(model.head, Forecast):
        yield from read_blocks(files, model, targets=True, hop=hop)
        return
    # A recursive network is taught the next sample of every column, rather than the horizon of the first.
    series, lags, recursive = read_series(files, model), model.inputs.window, model.head.recursive
    for x, y, starts in series.windows(lags, 1 if recursive else model.head.horizon, hop or 1):
        yield Rows(np.array(x), series.values[starts + lags] if recursive else y)
        progress.advance("Learning", int(starts[-1]), len(series.values))
    progress.advance("Learning", 1, 1)
