"""Whatever a model file holds, loading it gives a working model or one clear error, in bounded memory."""

import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib import format as npy

from edgeelm import EdgeElmError, blank, load
from edgeelm.model import file as archive
from tests.support import random_model

FIXTURE = Path(__file__).parent / "fixtures" / "format1.elm"
ODD = [None, -1, 0, 2, 0.5, 1e308, 10**30, "", "relu", "\ud800", "model.examples.y", [], [[]], ["a"], {}, True, np.nan]
SHAPES = [(), (0,), (1,), (-1,), (3, 1), (1, 1, 1), (10**12,), (10**12, 0), (0, 5)]


def members_of(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def written(path, members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    paths = {task: tmp_path_factory.mktemp("models") / "m.elm" for task in ("regress", "anomaly", "forecast")}
    for task, path in paths.items():
        random_model(task=task).save(path)
    return [FIXTURE, *paths.values()]


def assert_works_or_is_refused(path):
    try:
        model = load(path)
    except EdgeElmError as error:
        assert path.name in str(error) and "\n" not in str(error) and len(str(error)) < 1000
    else:
        rows = np.nan_to_num(model.examples.x)
        assert len(model.predict(rows)) == len(rows) and not np.isnan(model.outputs(rows)).any()
        "".join(model.feature_names()).encode()
        model.save(path)


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from places(child)


@settings(max_examples=250)
@given(st.data())
def test_fields_that_are_changed_or_deleted(tmp_path, originals, data):
    members = members_of(data.draw(st.sampled_from(originals)))
    document = json.loads(members["model.json"])
    node, key = data.draw(st.sampled_from(list(places(document))))
    node[key] = data.draw(st.sampled_from(ODD))
    if data.draw(st.integers(0, 7)) == 7:
        del node[key]
    assert_works_or_is_refused(written(tmp_path / "m.elm", members | {"model.json": json.dumps(document)}))


def altered(array):
    """The same member with other values, another type or shape, or a header that claims another shape."""
    arrays = [np.full(array.shape, value) for value in (np.nan, np.inf, 0, -1, -7, 2**62)]
    arrays += [array.T, array[:0], array[1:], array[None], array.ravel(), array.astype(">f8"), array.astype(complex)]
    for each in [*arrays, array.astype("U3"), np.zeros(array.shape, "V0")]:
        np.save(stream := io.BytesIO(), each)
        yield stream.getvalue()
    for shape in SHAPES:
        npy.write_array_header_1_0(stream := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape})
        yield stream.getvalue() + bytes(8 * (0 not in shape))


@settings(max_examples=250)
@given(st.data())
def test_arrays_that_are_changed(tmp_path, originals, data):
    members = members_of(data.draw(st.sampled_from(originals)))
    name = data.draw(st.sampled_from([name for name in members if name.endswith(".npy")]))
    choices = list(altered(np.load(io.BytesIO(members[name]))))
    content = choices[data.draw(st.integers(0, len(choices) - 1))]
    assert_works_or_is_refused(written(tmp_path / "m.elm", members | {name: content}))


@pytest.mark.parametrize(
    "text", ["", "[]", "null", "[" * 100_000, '{"format_version": "1"}', '{"format_version": 1}'], ids=len
)
def test_documents_of_another_kind(tmp_path, text):
    with pytest.raises(EdgeElmError, match=r"m\.elm: this is not a model file"):
        load(written(tmp_path / "m.elm", {"model.json": text}))


def test_an_unknown_field_asks_for_an_upgrade(tmp_path):
    members = members_of(FIXTURE)
    document = json.loads(members["model.json"])
    document["model"]["head"]["novelty"] = 1
    with pytest.raises(EdgeElmError, match=r"novelty.*Upgrade"):
        load(written(tmp_path / "m.elm", members | {"model.json": json.dumps(document)}))


def test_a_document_past_its_limit_is_refused(monkeypatch):
    monkeypatch.setattr(archive, "MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(EdgeElmError, match=r"model\.json unpacks to .* the limit is 100\."):
        load(FIXTURE)


def test_an_array_counts_each_time_that_it_is_named(tmp_path, monkeypatch):
    members = members_of(FIXTURE)
    document = json.loads(members["model.json"])
    document["model"]["stages"] *= 100
    np.save(stream := io.BytesIO(), np.zeros((1000, 6)))
    members["model.stages.3.weights.npy"] = stream.getvalue()
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 400_000)
    with pytest.raises(EdgeElmError, match="its arrays unpack"):
        load(written(tmp_path / "m.elm", members | {"model.json": json.dumps(document)}))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_member_that_understates_its_size_is_not_unpacked(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "m.elm", "w", method) as file:
        file.writestr("model.json", bytes(20_000_000))
        file.getinfo("model.json").file_size = 10
    tracemalloc.start()
    with pytest.raises(EdgeElmError, match="damaged"):
        load(tmp_path / "m.elm")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


def test_an_integer_that_no_float_holds_is_refused(tmp_path):
    members = members_of(FIXTURE)
    document = json.loads(members["model.json"])
    document["model"]["inputs"]["sample_rate"] = 10**30
    with pytest.raises(EdgeElmError, match="damaged"):
        load(written(tmp_path / "m.elm", members | {"model.json": json.dumps(document)}))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"gate.watched": np.array([3])}, "its gate must fit"),
        ({"gate.middle": np.ones(1), "gate.target_limit": np.ones(1)}, "its gate must fit"),
        ({f"site.{name}": np.ones(2) for name in ("least", "mean", "squares", "low", "high", "previous")}, "scaling"),
        ({"site.mean": np.ones(2)}, "its mean has the length 2 where 3 is expected"),
        ({"unit": np.ones((3, 1))}, "its unit must have the axes"),
        ({"unit": np.zeros(3)}, "its unit must be positive"),
        ({"site.mean": np.full(3, np.nan)}, "its mean must be finite"),
    ],
)
def test_learning_that_does_not_fit_its_model_is_refused(tmp_path, arrays, cause):
    blank(3).save(tmp_path / "m.elm")
    members = members_of(tmp_path / "m.elm")
    for name, array in arrays.items():
        np.save(stream := io.BytesIO(), array)
        members[f"model.learning.{name}.npy"] = stream.getvalue()
    with pytest.raises(EdgeElmError, match=cause):
        load(written(tmp_path / "m.elm", members))
