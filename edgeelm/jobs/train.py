"""`edgeelm train` as a function: files in, a validated Model out."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from edgeelm import progress
from edgeelm.data import DataOptions, Dataset, read_training
from edgeelm.data.temperatures import require_one_scale
from edgeelm.errors import UsageError
from edgeelm.files import PathLike
from edgeelm.ir import Model
from edgeelm.ir.part import float32
from edgeelm.ir.ranges import blurred_between
from edgeelm.jobs import advice
from edgeelm.jobs.origin import faulty_files, origin_of
from edgeelm.training import Problem, Settings
from edgeelm.training.fit import fit_model
from edgeelm.training.learnable import Learnable
from edgeelm.training.problem import balanced_weights
from edgeelm.training.settings import SignalOptions
from edgeelm.training.summary import for_saving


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
) -> Model:
    """Read the files, and fit a model with a validation score and a record of its data and of the libraries' versions.

    `balanced` gives each class the same weight. `scheduler` is the address of a Dask cluster whose workers see the
    files under the same paths; they then make the passes over every row. The model holds none of the
    rows, unless `keep_examples` is set.
    """
    from edgeelm.training.passes.cluster import connected

    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    options = options or DataOptions()
    settings = replace(settings or Settings(), always_validate=True)
    with connected(scheduler) if scheduler else nullcontext():
        dataset = read_training(paths, options)
        require_one_scale(dataset, options.keep)
        origin = origin_of(paths)
        if dataset.task == "anomaly" and (left_out := faulty_files(paths, dataset.paths)):
            origin["faulty_files"] = left_out
        progress.note(dataset.description)
        problem = problem_of(dataset, balanced)
        if scheduler:
            problem = replace(problem, partitions=dataset.pieces)
            if not dataset.pieces:
                progress.note("The data is small enough to fit here, so the cluster is not used.")
        model = fit_model(problem, settings, dataset.task, signals, learnable)
    model = for_saving(model, keep_examples)
    advice.warn_of_poor_score(model)
    advice.note_unmet_settings(settings, model)
    advice.note_if_raw_signal(dataset, model)
    advice.note_if_windows_could_overlap(dataset)
    return replace(model, training={**model.training, **dataset.provenance, **_class_rows(dataset), **origin})


def _class_rows(dataset: Dataset) -> dict[str, dict[str, int]]:
    if dataset.task != "classify":
        return {}
    counts = np.bincount(dataset.y[:, 0].astype(int), dataset.weight, len(dataset.labels))
    return {"class_rows": dict(zip(map(str, dataset.labels), map(round, counts.tolist()), strict=True))}


def problem_of(dataset: Dataset, balanced: bool = False) -> Problem:
    classifies = dataset.task == "classify"
    if balanced and not classifies:
        raise UsageError(f"--balanced weighs classes, but the task is {dataset.task}.")
    # A device holds its inputs in float32, and must not be validated on digits that it will not have.
    blurred = blurred_between(dataset.low, dataset.high)
    return Problem(
        dataset.inputs,
        np.where(blurred, float32(dataset.x), dataset.x) if blurred.any() else dataset.x,
        dataset.y,
        dataset.targets,
        dataset.labels if classifies else (),
        dataset.weight,
        balanced_weights(dataset.y, len(dataset.labels), dataset.weight) if balanced else None,
        groups=dataset.groups,
        grouped_by=dataset.grouped_by,
        starts=dataset.starts,
        files=dataset.files,
        clocked=dataset.clocked,
        stream=dataset.blocks,
    )
