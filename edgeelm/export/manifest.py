"""What an ONNX file carries for `edgeelm run`: all of a model but its network, its examples and its history."""

import base64
import re
from dataclasses import replace

import numpy as np

from edgeelm.export.identity import network_id
from edgeelm.model import Activation, Classify, Dense, Detect, Examples, Model, Part
from edgeelm.model.file import packed
from edgeelm.model.ranges import training_range
from edgeelm.runtime.steady import has_monitor, monitor_of

MANIFEST_KEY = "manifest"  # in the metadata
MANIFEST_MEMBER = "manifest.json"
READING_FACTS = ("columns", "targets", "reader", "reading")  # by which a device's columns are matched to the inputs


class Manifest(Part, kind="manifest"):
    """A model whose network is all zeros, and the id of the network that the graph holds in its place.

    For a classifier or a detector, `tensors` names the features and the network's outputs inside the graph.
    """

    model: Model
    network_id: str
    tensors: tuple[str, ...]

    def check(self) -> None:
        n_needed = 2 if isinstance(self.model.head, Classify | Detect) else 0
        are_names = all(re.fullmatch(r"\w{1,40}", name, re.ASCII) for name in self.tensors)
        self.require(are_names and len(set(self.tensors)) == len(self.tensors) == n_needed, "it must name its tensors")
        self.require(self.model.learning is None, "a graph cannot learn")


def manifest_text(model: Model, tensors: tuple[str, ...]) -> str:
    """Return a model's manifest as text. It is an archive like a model file, and is read with the same checks."""
    n_features, n_out = model.hidden.n_in, model.readout.n_out
    zeros = (
        Dense(np.zeros((n_features, 1)), np.zeros(1)),
        Activation((("linear", 1),)),
        Dense(np.zeros((1, n_out)), np.zeros(n_out)),
    )
    low, high = training_range(model)
    record = {key: model.training[key] for key in READING_FACTS if key in model.training}
    shape = replace(
        model,
        stages=(*model.front, *zeros),
        examples=Examples(np.zeros((1, model.n_inputs)), np.zeros((1, 0))),
        training={**record, "ranges": {"low": low.tolist(), "high": high.tolist()}},
        learning=None,
        monitor=monitor_of(model) if has_monitor(model) else None,
    )
    return base64.b64encode(packed(Manifest(shape, network_id(model), tensors), MANIFEST_MEMBER)).decode()
