"""Generated rows and the model's answers to them, and the check file `NAME.check.npz` that carries them to a device."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.export.cancellation import ONE_HOT_SIGMA
from edgeelm.export.identity import model_id
from edgeelm.model import Classify, Detect, Floats, Model
from edgeelm.model.file import NewerFormatError, opened, pack
from edgeelm.model.generated import generated_examples
from edgeelm.model.part import FLOAT32_MAX
from edgeelm.quantize import count_scale_of, learns_from_counts, on_counts, quantize
from edgeelm.runtime.learning_start import NEVER

FORMAT_VERSION = 1
MAX_ROWS = 1000
MAX_VALUES = 1 << 18  # inputs and outputs in a check file: a megabyte or two

ARRAYS = {"x": np.float32, "outputs": np.float64, "sigma": np.float64}
INTEGER_ARRAYS = {"q": np.int16, "int_y": np.int32, "int_outputs": np.float64}
INT16_ARRAYS = {"counts": np.int16, "i16_answers": np.int32, "i16_outputs": np.float64}
LEARNER_ARRAYS = {"counts": np.int16, "learner_outputs": np.float64}
FACTS = {"model_id": str, "task": str, "labels": list, "temperature": float, "threshold": float}


@dataclass(frozen=True, eq=False)
class Reference:
    """The answers that an export must give.

    `outputs` are the float64 model's for the rows `x`, and `sigma` is the unit in which each one's error counts.

    For an integer header, `q` is what `quantize` should give, `int_y` what `predict_int` must make of it, and
    `int_outputs` the same in the user's units. Where it has `predict_i16`, `counts` are the rows as that takes them,
    and each row of `i16_answers` is what it must return and then write.

    A header that learns from counts has a float network. It must give `learner_outputs` for the `counts`.
    """

    model_id: str
    task: str
    labels: list[str]
    temperature: float
    threshold: float
    x: NDArray[np.float32]
    outputs: Floats
    sigma: Floats
    q: NDArray[np.int16] | None = None
    int_y: NDArray[np.int32] | None = None
    int_outputs: Floats | None = None
    counts: NDArray[np.int16] | None = None
    i16_answers: NDArray[np.int32] | None = None
    i16_outputs: Floats | None = None
    learner_outputs: Floats | None = None

    @classmethod
    def of(cls, model: Model, precision: str = "float32", most_rows: int | None = None) -> "Reference":
        """Return the model's answers for its generated rows, or for at most `most_rows` of them."""
        x, head = generated_examples(model).x.astype(np.float32), model.head
        if most_rows is not None:
            x = x[_evenly_spread(most_rows, len(x))]
        rows = x.astype(np.float64)
        outputs = model.outputs(rows)
        reference = cls(
            model_id(model),
            model.task,
            head.texts if isinstance(head, Classify) else [],
            float(head.temperature) if isinstance(head, Classify) else 1.0,
            float(head.threshold) if isinstance(head, Detect) else 0.0,
            x,
            outputs,
            np.full(model.n_outputs, _sigma(model, outputs)),
        )
        if precision != "int":
            return reference
        if learns_from_counts(model, precision):
            counts = count_scale_of(model).apply(rows).astype(np.int16)
            return replace(reference, counts=counts, learner_outputs=on_counts(model).outputs(rows))
        integer = quantize(model)
        q = integer.quantize(rows)
        int_y = integer.predict_int(q).astype(np.int32)
        reference = replace(reference, q=q.astype(np.int16), int_y=int_y, int_outputs=integer.outputs(rows))
        if integer.front is None:
            return reference
        counts = integer.front.scale.apply(rows).astype(np.int16)
        y = integer.predict_i16(counts)
        answers = np.column_stack([integer.decide(y), y]).astype(np.int32)
        return replace(reference, counts=counts, i16_answers=answers, i16_outputs=integer.in_units(y))

    def thinned(self, n_rows: int) -> "Reference":
        """Return the reference with at most `n_rows`, evenly spread."""
        keep = _evenly_spread(n_rows, len(self.x))
        by_row: dict[str, Any] = {name: array[keep] for name, array in self.arrays().items() if name != "sigma"}
        return replace(self, **by_row)

    def for_check_file(self) -> "Reference":
        return self.thinned(min(MAX_ROWS, MAX_VALUES // (self.x.shape[1] + self.outputs.shape[1])))

    def arrays(self) -> dict[str, NDArray[Any]]:
        names = ARRAYS | INTEGER_ARRAYS | INT16_ARRAYS | LEARNER_ARRAYS
        return {name: array for name in names if (array := getattr(self, name)) is not None}

    def to_bytes(self) -> bytes:
        facts = {name: getattr(self, name) for name in FACTS}
        document = {"format": "edgeelm check", "format_version": FORMAT_VERSION, "integer": self.q is not None, **facts}
        document |= {"int16": self.i16_answers is not None, "learner": self.learner_outputs is not None}
        return pack(self.arrays(), {"check.json": document})


def check_file_of(exported: Path) -> Path:
    return exported.with_name(f"{exported.stem}.check.npz")


def read_check_file(path: Path) -> Reference:
    with opened(path, "check file", "edgeelm export writes it beside the exported files; copy it too.") as archive:
        document = archive.document("check.json")
        if document["format_version"] > FORMAT_VERSION:
            raise NewerFormatError(f"format {document['format_version']}; this one reads up to {FORMAT_VERSION}")
        if wrong := [name for name, kind in FACTS.items() if not isinstance(document[name], kind)]:
            raise TypeError(f"{wrong[0]} has the wrong type")
        types: dict[str, Any] = ARRAYS | INTEGER_ARRAYS if document["integer"] else ARRAYS
        types = types | INT16_ARRAYS if document.get("int16") else types
        types = types | LEARNER_ARRAYS if document.get("learner") else types
        arrays: dict[str, Any] = {
            name: archive.array(name).astype(kind, casting="equiv") for name, kind in types.items()
        }
        reference = Reference(**({name: document[name] for name in FACTS} | arrays))
        if not _is_sound(reference):
            raise ValueError("its contents do not fit together")
        return reference


def _is_sound(reference: Reference) -> bool:
    arrays = reference.arrays()
    sigma = arrays.pop("sigma")
    if not all(array.ndim == 2 and array.size and len(array) == len(reference.x) for array in arrays.values()):
        return False
    outputs = [arrays[name] for name in ("outputs", "int_outputs", "i16_outputs", "learner_outputs") if name in arrays]
    scales = np.append(sigma, reference.temperature)
    return (
        all(array.shape[1:] == sigma.shape and np.isfinite(array).all() for array in outputs)
        and bool(np.all((scales >= 1 / FLOAT32_MAX) & (scales <= FLOAT32_MAX)))
        and arrays.get("counts", reference.x).shape == reference.x.shape
        and len(reference.labels) == (len(sigma) if reference.task == Classify.task else 0)
        and all(isinstance(label, str) for label in reference.labels)
    )


def _evenly_spread(count: int, n_rows: int) -> NDArray[np.int64]:
    return np.linspace(0, n_rows - 1, min(max(count, 1), n_rows)).round().astype(np.int64)


def _sigma(model: Model, outputs: Floats) -> Any:
    if isinstance(model.head, Classify):
        return max(float(outputs.std()), ONE_HOT_SIGMA)
    if isinstance(model.head, Detect) and model.head.threshold == NEVER:  # beside which any error would pass
        return float(outputs.max())
    return model.head.threshold if isinstance(model.head, Detect) else model.head.sigma  # type: ignore[attr-defined]
