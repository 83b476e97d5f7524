"""`edgeelm update` as a function: a learnable model goes on from new files, without the old ones."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from edgeelm import progress
from edgeelm.data import Rows, read_blocks, read_series
from edgeelm.data.flags import flags_of, with_flags, with_reading
from edgeelm.data.recordings.labels import healthy_paths
from edgeelm.data.temperatures import require_scale_of
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.files import PathLike, exclusive
from edgeelm.ir import Classify, Detect, Forecast, Model, load
from edgeelm.ir.learning_threshold import scores_needed
from edgeelm.ir.model import learning_of
from edgeelm.jobs.update_effect import Effect, RunningScore, harm
from edgeelm.outputs import check_output
from edgeelm.scoring.healthy import healthy_test
from edgeelm.training.online import commissioning
from edgeelm.training.online.learner import Learner, WildValueError, extended
from edgeelm.training.online.left_out import LeftOut, warn_of_left_out
from edgeelm.training.online.warm_up import resume
from edgeelm.training.summary import for_saving
from edgeelm.wording import counted, names_of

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
    """The model after it has learned every row, in order. The files are read a block at a time.

    A new label becomes a new class, after the known ones. A detector takes unlabelled rows as healthy; of labelled
    ones it learns those that are healthy by `normal`, or by default those that `train` would. With `afresh` it first
    drops its scaling, normal and threshold. A warning says if the model became much worse.
    The result holds real rows only with `keep_examples`. Temperatures on another scale than those of training are
    learned only with `force`.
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
) -> tuple[Model, Model, Effect | None]:
    """`update`, saved to `output` or in place. Returns the model that it started from, the new one and the effect.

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
) -> tuple[Model, Effect | None]:
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    learner, head, done, place = resume(model), model.head, 0, ", ".join(map(str, files))
    beforehand, left_out = RunningScore(model), list[LeftOut]()
    if normal and not isinstance(head, Detect):
        raise UsageError(f"--normal is for detectors, and this model's task is {model.task}.")
    blocks = _blocks(model, files, hop)
    for rows in _healthy(model, blocks, normal) if isinstance(head, Detect) else blocks:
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
    warn_of_left_out(left_out, f"{place}: ")
    if isinstance(learner, Learner) and learner.n_surplus:
        progress.note(
            f"Passed over {counted(learner.n_surplus, 'example')} of classes that the model already knows well and "
            "has its share of, so that they do not outweigh the other classes."
        )
    if learning_of(model).ready:
        _warn_if_far(model, updated)
        _tell_of_threshold(model, updated)
    return updated, Effect.of(model, updated, beforehand.total)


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
    """The scaling is fixed, so rows far from training need weights that cancel, and exports may not carry those."""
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
