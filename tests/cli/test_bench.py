import json

import pytest

from edgeelm.harness.checking import cpu_name
from tests.support import need, random_model


@pytest.fixture(autouse=True)
def exported(cli):
    need("cc")
    random_model(30, (("tanh", 100),)).save("model.elm")
    cli("export")


@pytest.mark.parametrize(("file", "threads"), [("model.onnx", 2), ("model.h", 1)])
def test_it_reports_percentiles_throughput_and_the_machine(cli, file, threads):
    figures = json.loads(cli("bench", file, "--threads", threads, "--json").stdout)
    assert 0 < figures["p50_us"] <= figures["p90_us"] <= figures["p99_us"]
    assert figures["rows_per_second"] > 0 and figures["threads"] == threads and figures["cpu"]
    assert (figures["load_ms"] is None) == (file == "model.h")


def test_it_names_the_flags_that_it_timed(cli, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-Os")
    assert "-Os" in cli("bench", "model.h").stdout


def test_a_header_has_no_threads(cli):
    assert "one thread" in cli("bench", "model.h", "--threads", 4, status=2).stderr


def test_a_raspberry_pi_is_named_by_its_board(tmp_path):
    cpuinfo = tmp_path / "cpuinfo"
    cpuinfo.write_text("model name\t: ARMv7 Processor rev 3 (v7l)\n\nModel\t\t: Raspberry Pi 4 Model B Rev 1.4\n")
    assert cpu_name(cpuinfo) == "Raspberry Pi 4 Model B Rev 1.4"
