import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm import EdgeElmError, load
from edgeelm.model import file as archive
from tests.support import random_model

FIXTURE = Path(__file__).parent / "fixtures" / "format1.elm"


def rewritten(tmp_path, **replacements):
    with zipfile.ZipFile(FIXTURE) as old, zipfile.ZipFile(tmp_path / "m.elm", "w") as new:
        for name in old.namelist():
            new.writestr(name, replacements.get(name, old.read(name)))
    return tmp_path / "m.elm"


def document():
    return json.loads(zipfile.ZipFile(FIXTURE).read("model.json"))


def test_format_1_opens_whole():
    model, expected = load(FIXTURE), json.loads(FIXTURE.with_suffix(".json").read_text())
    assert [stage.kind for stage in model.front] == ["encode", "standardize", "compress"]
    assert model.head.labels == ("ok", "外圈故障") and model.training["validation"]["rows"] == 60
    np.testing.assert_allclose(model.predict_proba(expected["rows"]), expected["probabilities"], rtol=1e-12)


@given(st.sampled_from(["classify", "regress", "anomaly", "forecast"]), st.integers(1, 9), st.integers(2, 5))
def test_a_saved_model_gives_identical_outputs(tmp_path, task, n_inputs, n_outputs):
    model = random_model(n_inputs, (("relu", 3), ("sin", 2)), n_outputs, task)
    model.save(tmp_path / "m.elm")
    assert (load(tmp_path / "m.elm").outputs(model.examples.x) == model.outputs(model.examples.x)).all()


def test_a_model_cannot_be_changed():
    model = random_model()
    with pytest.raises(ValueError, match="read-only"):
        model.readout.weights[0, 0] = 1
    with pytest.raises(AttributeError):
        model.head = None


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    path = rewritten(tmp_path, **{"model.json": json.dumps({**document(), "format_version": 99})})
    with pytest.raises(EdgeElmError, match=r"format 99.*Upgrade"):
        load(path)


def test_a_pickled_array_is_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    stream = io.BytesIO()
    np.save(stream, np.array([Trap()], dtype=object), allow_pickle=True)
    with pytest.raises(EdgeElmError, match="damaged"):
        load(rewritten(tmp_path, **{"model.examples.x.npy": stream.getvalue()}))
    assert not (tmp_path / "ran").exists()


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(EdgeElmError, match="the limit is 1,000"):
        load(FIXTURE)


@settings(max_examples=300)
@given(st.data())
def test_damaged_bytes_give_the_same_model_or_a_clear_error(tmp_path, data):
    content = bytearray(FIXTURE.read_bytes())
    position = data.draw(st.integers(0, len(content) - 1))
    content[position : data.draw(st.sampled_from([position + 1, len(content)]))] = data.draw(st.binary(max_size=1))
    (tmp_path / "m.elm").write_bytes(content)
    try:
        model = load(tmp_path / "m.elm")
    except EdgeElmError as error:
        assert "m.elm" in str(error)
    else:
        assert (model.outputs(model.examples.x) == load(FIXTURE).outputs(model.examples.x)).all()


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from places(child)


ODD_VALUES = [None, -1, 0, 1e308, 10**30, "", "dense", "model.examples.y", [], [[]], {}, {"kind": "column"}, True]


@settings(max_examples=300)
@given(st.data())
def test_any_edited_field_gives_a_working_model_or_a_clear_error(cli, tmp_path, data):
    edited = document()
    node, key = data.draw(st.sampled_from(list(places(edited))))
    node[key] = data.draw(st.sampled_from(ODD_VALUES))
    path = rewritten(tmp_path, **{"model.json": json.dumps(edited)})
    try:
        model = load(path)
    except EdgeElmError as error:
        assert "m.elm" in str(error)
    else:
        assert np.isfinite(model.outputs(model.examples.x)).all()
        assert "neurons" in cli("info", path).stdout
