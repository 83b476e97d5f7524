"""`edgeelm update` as a function: a learnable model goes on from new files, without the old ones."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from edgeelm import progress
from edgeelm.data import Rows, read_blocks, read_series
from edgeelm.errors import EdgeElmError, warn
from edgeelm.files import PathLike
from edgeelm.ir import Classify, Detect, Forecast, Model
from edgeelm.ir.learning_threshold import scores_needed
from edgeelm.ir.model import learning_of
from edgeelm.training.learning.learner import WildValueError, extended
from edgeelm.training.learning.warm_up import resume
from edgeelm.wording import names_of


def update(model: Model, paths: PathLike | Sequence[PathLike], *, hop: int | None = None) -> Model:
    """The model after it has learned every row, in order. The files are read a block at a time.

    A new label becomes a new class, after the known ones. A detector takes every row as normal.
    """
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    learner, head, done = resume(model), model.head, 0
    for rows in _blocks(model, files, hop):
        if isinstance(head, Detect) and len(rows.labels) > 1:
            warn(f"The rows are labelled {names_of(rows.labels, 4)}, but a detector learns every row as normal.")
        y = rows.x[:, :0] if isinstance(head, Detect) or rows.y is None else rows.y
        labels = extended(head.labels, rows.labels[head.n_outputs :]) if isinstance(head, Classify) else ()
        try:
            learner = learner.learn(rows.x, y, None, labels)
        except WildValueError as error:
            place = ", ".join(map(str, files))
            raise EdgeElmError(f"{place}, example {done + error.row + 1:,}: {error.cause}") from error
        done += len(rows.x)
    updated = learner.model()
    scores = learning_of(updated).scores
    if scores and isinstance(head, Detect) and scores.count < scores_needed(head):
        progress.note(
            f"The threshold stays as trained: a new one takes {scores_needed(head):,} scores of a running machine, "
            f"and so far there are {scores.count:,}."
        )
    return updated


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
