"""A model's answers for the rows of files, as columns ready for CSV."""

from collections.abc import Iterator, Sequence
from typing import Any

from edgeelm.data import read_blocks
from edgeelm.errors import UsageError
from edgeelm.files import PathLike
from edgeelm.ir import Classify, Floats, Model, Regress

Columns = dict[str, Any]


def predictions(
    model: Model, paths: Sequence[PathLike], *, proba: bool = False, hop: int | None = None
) -> Iterator[Columns]:
    """One block of columns at a time, in input order. The first column is `prediction`."""
    if proba and not isinstance(model.head, Classify):
        raise UsageError(f"--proba is for classifiers, and this model's task is {model.task}.")
    for rows in read_blocks(paths, model, targets=False, hop=hop):
        yield {**_answers(model, model.outputs(rows.x), proba), **rows.where}


def _answers(model: Model, outputs: Floats, proba: bool) -> Columns:
    head = model.head
    if isinstance(head, Classify):
        chances = zip(head.texts, head.probabilities(outputs).T, strict=True) if proba else ()
        return {
            "prediction": [head.texts[i] for i in outputs.argmax(axis=1)],
            **{f"p({label})": p for label, p in chances},
        }
    assert isinstance(head, Regress)
    names = ["prediction", *(f"prediction({target})" for target in head.targets[1:])]
    return dict(zip(names, outputs.T, strict=True))
