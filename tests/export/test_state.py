import json
import re
import struct
import subprocess
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm import EdgeElmError, OnlineELMRegressor, blank, load, merge
from edgeelm.export import to_c_header
from edgeelm.export.state import VERSION, parse_state, read_state, saved_bytes
from tests.export.c.compiled import compile_c
from tests.learning import Device, World
from tests.support import ROOT

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "learning1.json").read_text())
DAMAGED, OTHER_VERSION, OTHER_MODEL = -3, -4, -5
NAMES = ["classifier", "detector"]


@cache
def stored(name):
    model = load(FIXTURES / f"{name}1.elm")
    return model, (FIXTURES / f"{name}1.state").read_bytes(), Device(model)


def sealed(data):
    return data[:-4] + struct.pack("<I", zlib.crc32(data[:-4]))


@pytest.mark.parametrize("name", NAMES)
def test_format_1_is_read_by_c_and_by_python(name):
    (model, data, device), expected = stored(name), EXPECTED[name]
    assert device.restore(data + b"\xff" * 9) == 0
    migrated = device.save()
    assert migrated[4] == VERSION and migrated[12 : len(data) - 4] == data[12:-4]
    np.testing.assert_allclose(device.outputs(expected["rows"]), expected["outputs"], atol=1e-5)
    merged = merge(model, FIXTURES / f"{name}1.state")
    np.testing.assert_allclose(merged.outputs(expected["rows"]), expected["outputs"], atol=1e-5)
    assert merged.learning.rows - model.learning.rows == 250


@pytest.mark.parametrize("name", NAMES)
def test_a_migrated_state_goes_on_learning_behind_its_guards(name):
    model, data, device = stored(name)
    x, y = model.examples.x[:20].copy(), model.examples.y[:20]
    x[5, 0] = -9999
    device.state.view(np.uint8)[:] = 0xFF
    assert device.restore(data) == 0
    assert np.flatnonzero(device.learn(x, y if y.size else None)).tolist() == [5]
    state = parse_state(device.save(), model)
    assert (state.rows, state.left_out) == (269, 1)


@pytest.mark.parametrize("name", ["classifier", "blank"])
def test_format_2_is_read_by_c_and_by_python(name):
    model, path = load(FIXTURES / f"{name}2.elm"), FIXTURES / f"{name}2.state"
    device, expected = Device(model, ["-O0"]), json.loads((FIXTURES / "learning2.json").read_text())[name]
    assert device.restore(path.read_bytes()) == 0
    assert device.save()[12:].startswith(path.read_bytes()[12:-4])
    assert read_state(path, model).left_out == 1
    for outputs in (device.outputs(expected["rows"]), merge(model, path).outputs(expected["rows"])):
        np.testing.assert_allclose(outputs[:, : model.n_outputs], expected["outputs"], rtol=1e-4, atol=1e-5)


def as_version_2(data, model):
    length = saved_bytes(model, 2)
    return sealed(data[:4] + struct.pack("<II", 2, length) + data[12:length])


@pytest.mark.parametrize(
    ("version", "n_earlier", "n_more"), [(3, 1, 5), (3, 20, 5000), (3, 3000, 3000), (2, 1000, 0), (2, 1000, 100)]
)
@pytest.mark.parametrize("task", ["classify", "regress", "anomaly"])
def test_two_states_of_one_device_are_refused_and_those_of_two_are_merged(tmp_path, task, version, n_earlier, n_more):
    world, model, device = fleet(task)

    def saved(name, n_rows):
        device.learn(*world.rows(n_rows))
        (tmp_path / name).write_bytes(device.save() if version == 3 else as_version_2(device.save(), model))
        return tmp_path / name

    device.init()
    earlier = saved("earlier", n_earlier)
    assert device.init().restore(earlier.read_bytes()) == 0
    later = saved("later", n_more)
    device.init()
    other = saved("other", n_earlier + n_more)
    with pytest.raises(EdgeElmError, match=r"one device.*Leave out .*earlier"):
        merge(model, [other, earlier, later])
    assert merge(model, [earlier, other]).learning.rows == 2 * n_earlier + n_more
    assert merge(model, [earlier, later], force=True).learning.rows == 2 * n_earlier + n_more


@cache
def fleet(task):
    world = World(task)
    model = world.model()
    return world, model, Device(model, ["-O1"])


def test_new_firmware_finds_the_format_1_state_that_the_old_left_in_its_slots(tmp_path):
    model, data, _ = stored("detector")
    slot = data.ljust(-(-len(data) // 32) * 32, b"\xff") + struct.pack("<Ii", 7, ~7)
    main = f"""
#define SLOT_PAGE 32u
#include "two_slots.h"
static uint8_t flash[2][SLOT_BYTES] = {{{{0}}, {{{", ".join(map(str, slot))}}}}};
const uint8_t *slot_read(int slot) {{ return flash[slot]; }}
int slot_erase(int slot) {{ return !memset(flash[slot], 0xff, SLOT_BYTES); }}
int slot_write(int i, size_t at, const uint8_t page[SLOT_PAGE]) {{ return !memcpy(flash[i] + at, page, SLOT_PAGE); }}
int main(void)
{{
    static pump_state s;
    return slots_load(&s) != 0 || s.rows != 250 || slots_save(&s) != 0 || slot_sequence(0) != 8;
}}
"""
    slots = (ROOT / "firmware_stubs/learning/two_slots.h").read_text()
    sources = {"pump.h": to_c_header(model, "pump"), "two_slots.h": slots, "main.c": main}
    subprocess.run([compile_c(tmp_path, sources)], check=True)


def test_a_format_1_model_that_was_saved_during_its_warm_up_goes_on():
    estimator, expected = OnlineELMRegressor.from_model(load(FIXTURES / "warming1.elm")), EXPECTED["warming"]
    estimator.partial_fit(expected["rows"], expected["targets"])
    np.testing.assert_allclose(estimator.predict(expected["rows"]), expected["outputs"], atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_every_cut_and_every_changed_byte_is_refused_and_changes_nothing(name):
    model, data, device = stored(name)
    before = device.init().state.tobytes()
    for at in range(len(data)):
        for broken in (data[:at], data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]):
            assert device.restore(broken) == DAMAGED
            with pytest.raises(EdgeElmError, match=r"cut short|damaged|not a saved state"):
                parse_state(broken, model)
    assert device.state.tobytes() == before


def test_a_newer_format_is_named_as_such():
    model, data, device = stored("classifier")
    newer = sealed(data[:4] + struct.pack("<I", VERSION + 1) + data[8:])
    assert device.restore(newer) == OTHER_VERSION
    with pytest.raises(EdgeElmError, match=f"format {VERSION + 1}.*Upgrade"):
        parse_state(newer, model)


def test_another_models_state_is_refused_even_if_only_its_certainty_differs():
    model, data, _ = stored("classifier")
    for other in (
        stored("detector")[0],
        replace(model, learning=replace(model.learning, root=2 * model.learning.root)),
    ):
        assert Device(other).restore(data) == OTHER_MODEL
        with pytest.raises(EdgeElmError, match=r"classifier1\.state: it is another model's"):
            read_state(FIXTURES / "classifier1.state", other)


@pytest.mark.parametrize(("member", "value"), [("u", np.nan), ("change", np.inf), ("d", 0), ("d", -1), ("slack", -1)])
def test_a_state_that_was_overwritten_in_ram_is_refused(member, value):
    model, _, device = stored("detector")
    device.init().state[member].flat[-1] = value
    data = device.save()
    assert device.restore(data) == DAMAGED
    with pytest.raises(EdgeElmError, match="impossible"):
        parse_state(data, model)


WORDS = st.one_of(st.binary(max_size=6), st.floats(width=32).map(lambda value: struct.pack("<f", value)))


@settings(max_examples=300)
@given(st.sampled_from(NAMES), st.lists(st.tuples(st.integers(0, 60), WORDS), max_size=4), st.booleans())
@pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning", "error::RuntimeWarning")
def test_any_bytes_give_a_model_or_a_clear_error(tmp_path, name, edits, reseal):
    model, data, device = stored(name)
    for word, content in edits:
        data = data[: 4 * word] + content + data[4 * word + 4 :]
    data = sealed(data) if reseal else data
    (tmp_path / "s").write_bytes(data)
    verdict = device.restore(data)
    assert verdict in (0, DAMAGED, OTHER_VERSION, OTHER_MODEL)
    try:
        merged = merge(model, tmp_path / "s")
    except EdgeElmError as error:
        assert str(error).startswith(f"{tmp_path / 's'}: ")
    else:
        assert verdict == 0 and np.isfinite(merged.outputs(model.examples.x)).all()
    with suppress(EdgeElmError):
        merge(model, [tmp_path / "s", FIXTURES / f"{name}1.state"])


def test_the_manuals_example_runs_and_the_header_has_every_symbol_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "learning.md").read_text("utf-8")
    exec(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)[0], {})
    headers = "".join(to_c_header(model, "pump") for model in (load("iris.elm"), stored("detector")[0]))
    headers += to_c_header(blank(1, window=64, precision="int"), "pump", "int")
    headers += to_c_header(load("iris.elm").frozen(), "pump", "int")
    assert set(re.findall(r"\b(?:pump|PUMP)_\w+", page)) <= set(re.findall(r"\w+", headers))
