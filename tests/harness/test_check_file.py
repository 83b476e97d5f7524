import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm.errors import EdgeElmError
from edgeelm.export import to_c_header
from edgeelm.harness import check, export_model
from edgeelm.harness.reference import Reference, read_check_file
from edgeelm.model import Examples
from edgeelm.model.file import pack
from tests.support import need, random_model

# Written by release 0.1.0, and never to be made again.
FIXTURE = Path(__file__).parent / "fixtures" / "format1.check.npz"
with np.load(FIXTURE) as stored:
    DOCUMENT = json.loads(stored["check.json"])
    ARRAYS = {name: stored[name] for name in stored.files if name != "check.json"}


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return Path(shutil.copy(FIXTURE.with_name("format1.onnx"), tmp_path_factory.mktemp("fuzz")))


def verdict_or_clear_error(graph, content):
    graph.with_suffix(".check.npz").write_bytes(content)
    try:
        assert check(graph).rows > 0
    except EdgeElmError as error:
        assert graph.stem in str(error)


def test_the_first_format_still_checks():
    assert check(FIXTURE.with_name("format1.onnx")).passed
    assert read_check_file(FIXTURE).int_y.shape == (8, 3)


def test_numpy_alone_reads_the_rows_and_the_models_outputs(tmp_path):
    model = random_model(task="regress")
    with np.load(export_model(model, tmp_path, onnx=True).check_file) as saved:
        np.testing.assert_array_equal(saved["outputs"], model.outputs(saved["x"]))


def test_its_size_is_bounded():
    model = random_model(4096, (("relu", 2),))
    model = replace(model, examples=Examples(np.tile(model.examples.x, (3, 1)), np.tile(model.examples.y, (3, 1))))
    assert len(Reference.of(model).for_check_file().to_bytes()) < 1.1e6


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "m.npz").write_bytes(pack(ARRAYS, {"check.json": DOCUMENT | {"format_version": 2}}))
    with pytest.raises(EdgeElmError, match="Upgrade edgeelm"):
        read_check_file(tmp_path / "m.npz")


@settings(max_examples=300)
@given(st.integers(0, FIXTURE.stat().st_size), st.binary(max_size=4), st.booleans())
def test_damaged_bytes(graph, position, noise, truncate):
    content = FIXTURE.read_bytes()
    verdict_or_clear_error(graph, content[:position] + noise + (b"" if truncate else content[position + len(noise) :]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("key", DOCUMENT)
def test_wrong_facts(graph, key):
    for value in (None, True, -1, 0.0, 1e-320, 1e308, "", "anomaly", [], [1, 2, 3], ["a", "a", "a"], {}):
        verdict_or_clear_error(graph, pack(ARRAYS, {"check.json": DOCUMENT | {key: value}}))


@pytest.mark.parametrize("name", ARRAYS)
def test_wrong_arrays(graph, name):
    array = ARRAYS[name]
    variants = [array[:0], array[1:], array[..., 1:], array[None], array.flat[0], array * 0, array.astype("U3")]
    with suppress(ValueError), np.errstate(invalid="ignore"):
        variants.append(np.full_like(array, np.nan))
    for variant in variants:
        verdict_or_clear_error(graph, pack(ARRAYS | {name: variant}, {"check.json": DOCUMENT}))


@pytest.mark.parametrize("name", ["x", "outputs", "q", "int_y"])
@pytest.mark.parametrize("columns", [[0, 1], [0, 1, 2] * 3], ids=["narrow", "wide"])
def test_an_integer_header_never_passes_on_rows_of_another_width(tmp_path, name, columns):
    need("cc")
    model, header = random_model(), tmp_path / "m.h"
    to_c_header(model, precision="int", path=header)
    reference = Reference.of(model, "int").thinned(8)
    damaged = replace(reference, **{name: getattr(reference, name)[:, columns]})
    header.with_suffix(".check.npz").write_bytes(damaged.to_bytes())
    with pytest.raises(EdgeElmError, match=r"m\.(h|check\.npz).*[Ee]xport"):
        check(header)
