"""Every stage and head, through every back end: parity, or a refusal that is written down here."""

import pkgutil
from importlib import import_module

import pytest

import edgeelm.model
from edgeelm.errors import EdgeElmError
from edgeelm.harness import export_model
from edgeelm.model import Head, Part, Stage
from edgeelm.model.generated import generated_examples
from tests.export.models import HOLDING
from tests.support import need

for module in pkgutil.iter_modules(edgeelm.model.__path__):
    import_module(f"edgeelm.model.{module.name}")

KINDS = [
    kind for kind, cls in Part.kinds.items() if issubclass(cls, Stage | Head) and cls.__module__.startswith("edgeelm")
]
BACK_ENDS = {
    "onnx": {"onnx": True},
    "plain onnx": {"onnx": True, "plain": True},
    "float C": {"c_header": True},
    "integer C": {"c_header": True, "precision": "int"},
}
REFUSALS: dict[tuple[str, str], str] = {}  # (kind, back end): words of the message


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("kind", KINDS)
def test_parity_or_an_explicit_refusal(kind, back_end, tmp_path):
    need("cc")
    assert kind in HOLDING, f"add a model that holds a {kind} to tests/export/models.py"
    model = HOLDING[kind]()
    assert kind in [part.kind for part in (*model.stages, model.head)]
    if (kind, back_end) in REFUSALS:
        with pytest.raises(EdgeElmError, match=REFUSALS[kind, back_end]):
            export_model(model, tmp_path, **BACK_ENDS[back_end])
    else:
        (file,) = export_model(model, tmp_path, **BACK_ENDS[back_end]).files
        assert file.parity.passed and file.parity.rows == len(generated_examples(model).x) >= 32
