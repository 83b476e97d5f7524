"""`export --loadable`: firmware that opens a weights file, and what it does with bytes that are not one."""

import re
import struct
import subprocess
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm import load
from edgeelm.export.c import shape_id, to_c_header, to_weights
from edgeelm.export.examples import weight_slots
from edgeelm.export.weights_file import HEAD
from edgeelm.harness.c_protocol import c_bytes
from edgeelm.model import Column, Dense
from tests.export.c.compiled import SANITIZE, compile_c
from tests.export.c.kinds import model_of
from tests.export.c.misra import findings
from tests.export.c.test_misra import DEVIATIONS
from tests.support import ROOT, need, random_model

pytestmark = pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")

HERE, KEPT = Path(__file__).parent, ROOT / "tests" / "released" / "weights"
DAMAGED, OTHER_VERSION, OTHER_MODEL = -3, -4, -5
# Made-up numbers may overflow, which gives wrong answers. They must not reach memory, a shift or a division.
NO_HARM = ["-fsanitize=address,bounds,shift-exponent,integer-divide-by-zero", "-fno-sanitize-recover=all"]
USED_AS_PLACES = [
    ("chosen features", "int"),
    ("every activation", "int"),
    ("every family", "int"),
    ("watched windows", "int"),
    ("orders", "int"),
    ("learning health", "float32"),
]


def opener(folder, model, precision, flags):
    """Return a function from files to what `pump_open` returns for each."""
    header = to_c_header(model, "pump", precision, loadable=True)
    program = compile_c(folder, {"pump.h": header, "main.c": (HERE / "any_bytes.c").read_text()}, flags)

    def results(files):
        stdin = b"".join(struct.pack("<I", len(file)) + file for file in files)
        done = subprocess.run([program], input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return [int(word) for word in done.stdout.split()]

    return results


def with_checksum(file):
    return bytes(file[:-4]) + struct.pack("<I", zlib.crc32(file[:-4]))


def changed(file, place, new):
    return file[:place] + new + file[place + len(new) :]


def test_every_corruption_and_truncation_is_refused_and_each_kind_of_stranger_is_named(tmp_path):
    model, rng = random_model(3, (("tanh", 5),)), np.random.default_rng(0)
    good, results = to_weights(model, "int"), opener(tmp_path, model, "int", SANITIZE)
    flipped = [changed(good, at, bytes([good[at] ^ 1 << bit])) for at in range(len(good)) for bit in range(8)]
    bursts = [changed(good, rng.integers(len(good) - 32), rng.bytes(rng.integers(4, 32))) for _ in range(1000)]
    cut = [good[:length] for length in range(len(good))]
    torn = [good[:length].ljust(len(good), b"\xff") for length in range(len(good) - 4)]
    assert set(results([*flipped, *bursts, *cut, *torn, bytes(len(good))])) == {DAMAGED}

    renamed = replace(model.inputs, columns=(Column("other"), *model.inputs.columns[1:]))
    others = [
        to_weights(random_model(3, (("tanh", 6),)), "int"),
        to_weights(model, "float32"),
        to_weights(replace(model, inputs=renamed), "int"),
    ]
    assert results(others) == [OTHER_MODEL] * 3
    assert results([with_checksum(changed(good, 4, b"\2"))]) == [OTHER_VERSION]
    assert results([good, good + b"\xff" * 99, to_weights(random_model(3, (("tanh", 5),), seed=1), "int")]) == [0] * 3


@pytest.mark.parametrize(("kind", "precision"), USED_AS_PLACES)
def test_no_bytes_behind_a_good_checksum_reach_out_of_bounds(tmp_path, kind, precision):
    model, rng = model_of(kind), np.random.default_rng(0)
    good, results = to_weights(model, precision), opener(tmp_path, model, precision, NO_HARM)
    words = [struct.pack("<i", value) for value in (0, -1, 2**31 - 1, -(2**31), 0x00400140)]
    places = range(HEAD.size, len(good) - 4, 4)
    # The single numbers and the short arrays come first, and each of their words is tried with every value.
    files = [changed(good, at, word) for at in places[:40] for word in words]
    files += [changed(good, at, rng.bytes(min(64, len(good) - at))) for at in rng.choice(places, 100)]
    assert set(results(map(with_checksum, files))) == {0, DAMAGED}


@given(seed=st.integers(0, 999), steepness=st.floats(0.1, 10), offset=st.sampled_from([0, 1, 300]))
def test_the_layout_follows_from_the_shape_whatever_types_and_tables_the_values_need(seed, steepness, offset):
    first, other = (random_model(3, (("relu", 2), ("tanh", 3)), seed=each) for each in (0, seed))
    hidden = Dense(steepness * other.hidden.weights, offset * other.hidden.bias)
    other = replace(other, stages=(*other.front, hidden, *other.stages[-2:]))
    assert to_weights(other, "int")[:20] == to_weights(first, "int")[:20]  # the length and the shape id


@pytest.mark.parametrize(("page", "erased"), [(8, 0xFF), (256, 0x00)])
def test_a_power_cut_during_an_update_leaves_the_old_weights_working(tmp_path, page, erased):
    models = [random_model(2, (("relu", 4),), 2, seed=seed) for seed in range(3)]
    files = ", ".join(c_bytes(to_weights(model, "int")) for model in models)
    sources = {
        "pump.h": to_c_header(models[0], "pump", "int", loadable=True),
        "pump_slots.h": weight_slots("pump"),
        "files.h": f'#include "pump.h"\nstatic const uint8_t files[3][PUMP_WEIGHTS_BYTES] = {{{files}}};\n',
        "main.c": (HERE / "weights_power_loss.c").read_text(),
    }
    program = compile_c(tmp_path, sources, ["-O1", "-Wno-clobbered", f"-DWEIGHTS_PAGE={page}", f"-DERASED={erased}"])
    done = subprocess.run([program], capture_output=True)
    assert done.returncode == 0, done.stdout


def test_loadable_firmware_has_no_finding_of_misra_but_the_deviations():
    need("cppcheck")
    found = findings(to_c_header(model_of("watched rows"), "m", "int", loadable=True))
    assert [(rule, line) for rule, _, line in found if not re.search(DEVIATIONS.get(rule, "$never"), line)] == []


@pytest.mark.parametrize("precision", ["float32", "int"])
def test_the_kept_weights_are_still_what_export_writes_for_the_kept_firmware(precision):
    """If this fails, firmware in the field cannot load new weights. See docs/file-formats.md before changing a file."""
    kept, model = (KEPT / f"{precision}.weights").read_bytes(), load(KEPT / "pump.elm")
    magic, version, length, shape, _ = struct.unpack_from("<4sII8s16s", kept)
    assert (magic, version, length, kept) == (b"ELMW", 1, len(kept), with_checksum(kept))
    assert shape.hex() == shape_id(model, precision)
    assert to_weights(model, precision)[:20] == kept[:20]


def test_old_firmware_opens_new_weights_and_new_firmware_opens_old_ones(tmp_path):
    model = load(KEPT / "pump.elm")
    main = """
    #include "pump.h"
    static const uint8_t file[] __attribute__((aligned(4))) = %s;
    int main(void) { pump_model model; return pump_open(&model, file, sizeof file) || pump_selftest(&model); }
    """
    pairs = [
        ((KEPT / "int.h").read_text("utf-8"), to_weights(model, "int")),
        *(
            (to_c_header(model, "pump", p, loadable=True), (KEPT / f"{p}.weights").read_bytes())
            for p in ("int", "float32")
        ),
    ]
    for header, weights in pairs:
        subprocess.run([compile_c(tmp_path, {"pump.h": header, "main.c": main % c_bytes(weights)}, [])], check=True)
