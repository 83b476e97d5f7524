"""Libraries and weights files, from the command line."""

from pathlib import Path

import pytest

from edgeelm import load
from edgeelm.export.c import shape_id
from tests.support import need, random_model
from tests.training.test_same_shape import readings


@pytest.fixture
def models(cli):
    need("cc")
    for name, width, seed in [("pump", 6, 0), ("june", 6, 1), ("wider", 7, 0)]:
        random_model(3, (("tanh", width),), seed=seed).save(f"{name}.elm")


def test_check_runs_a_library_with_its_c_file(cli, models, monkeypatch):
    cli("export", "pump.elm", "--c-library", "--name", "my pump", "--precision", "int")
    monkeypatch.setenv("CFLAGS", "-DMY_PUMP_LENT_SCRATCH")
    cli("check", "my_pump.c")
    code = Path("my_pump.c")
    code.write_text(code.read_text().replace("y[k] > y[best]", "y[k] < y[best]"))
    cli("check", "my_pump.h", status=1)
    code.unlink()
    assert "my_pump.c" in cli("check", "my_pump.h", status=1).output


def test_check_gives_new_weights_to_the_old_firmware(cli, models):
    cli("export", "pump.elm", "--c-library", "--loadable", "-o", "firmware")
    written = {path.name for path in Path("firmware").iterdir()}
    assert written == {"pump.h", "pump.c", "pump.weights", "pump_slots.h", "pump.check.npz"}
    cli("export", "june.elm", "--weights", "june.bin")
    assert not Path("june.h").exists()
    cli("check", "firmware/pump.h", "--weights", "june.bin")

    cli("export", "wider.elm", "--weights", "wider.bin")
    assert "--fits" in cli("check", "firmware/pump.h", "--weights", "wider.bin", status=1).output
    Path("june.bin").write_bytes(Path("june.bin").read_bytes()[:-1])
    assert "damaged" in cli("check", "firmware/pump.h", "--weights", "june.bin", status=1).output
    assert "--weights" in cli("check", "wider.bin", status=2).output


def test_bench_times_firmware_that_opens_its_weights(cli, models):
    cli("export", "pump.elm", "--loadable")
    cli("bench", "pump.h")


def test_fits_repeats_the_options_that_leave_the_shape_alone(cli):
    for name, seed in [("old", 2), ("new", 1)]:
        readings(seed).assign(batch=range(400)).to_csv(f"{name}.csv", index=False)
    cli("train", "old.csv", "--target", "state", "--drop", "noise", "--hidden", 5, "--effort", "fast", "-o", "old.elm")
    assert "--weights new.weights" in cli("train", "new.csv", "--fits", "old.elm", "--seed", 4, "-o", "new.elm").stdout
    old, new = load("old.elm"), load("new.elm")
    assert shape_id(new) == shape_id(old)
    assert new.training["options"] == old.training["options"] | {"--seed": ["4"]}
    assert "--hidden" in cli("train", "new.csv", "--fits", "old.elm", "--hidden", 6, status=2).output
    assert "input too" in cli("train", "new.csv", "--fits", "old.elm", "-o", "old.elm", status=2).output


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--c-header --c-library", "Choose one"),
        ("--arduino --loadable", "beside the sketch"),
        ("--c-header --weights a.bin", "--loadable"),
        ("--weights june.elm", "binary file"),
        ("--weights notes.txt", "--force"),
        ("--c-library", "pump.c exists"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(cli, models, options, words):
    for name in ("notes.txt", "pump.c"):
        Path(name).write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in cli("export", "pump.elm", *options.split(), status=2).output
    assert before == {path: path.read_bytes() for path in Path().iterdir()}
