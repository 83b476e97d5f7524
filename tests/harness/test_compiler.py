"""Compilers as other desks have them."""

import json
import shutil
import sys

import pytest

from edgeelm.harness.tools import split_words
from tests.support import need, random_model

MICROSECOND_CLOCK = """
#define _POSIX_C_SOURCE 200809L
#include <time.h>
static inline int coarse(clockid_t id, struct timespec *t)
{ clock_gettime(id, t); t->tv_nsec -= t->tv_nsec % 1000; return 0; }
#define clock_gettime coarse
"""


@pytest.fixture(autouse=True)
def saved(cli):
    need("gcc")
    random_model().save("model.elm")


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def test_a_cc_that_cannot_compile_counts_as_none(cli, monkeypatch, tmp_path):
    script(tmp_path / "bin" / "cc", "echo 'No developer tools were found' >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setitem(sys.modules, "ziglang", None)
    done = cli("export")
    assert "[toolchain]" in done.stderr and "not checked" in done.stdout and (tmp_path / "model.onnx").exists()


def test_a_cross_compiler_in_cc_is_named(cli, monkeypatch):
    need("arm-none-eabi-gcc")
    monkeypatch.setenv("CC", "arm-none-eabi-gcc --specs=nosys.specs")
    done = cli("export")
    assert 'CC is "arm-none-eabi-gcc' in done.stderr and "not checked" in done.stdout


@pytest.mark.parametrize("form", ["{}", "{} -Wall", '"{}" -Wall'])
def test_the_compilers_path_may_hold_spaces(cli, monkeypatch, tmp_path, form):
    monkeypatch.setenv("CC", form.format(script(tmp_path / "Program Files" / "my cc", 'exec gcc "$@"')))
    assert "not checked" not in cli("export", "--c-header").stdout


def test_on_windows_a_backslash_stays(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert split_words(r'-IC:\sdk -I"C:\My Files\inc"') == [r"-IC:\sdk", r"-IC:\My Files\inc"]


def test_bench_does_without_march_native(cli, monkeypatch, tmp_path):
    body = f'case "$*" in *=native*) exit 1;; esac; exec {shutil.which("gcc")} "$@"'
    monkeypatch.setenv("CC", script(tmp_path / "bin" / "apple-clang", body))
    cli("export", "--c-header")
    assert json.loads(cli("bench", "model.h", "--json").stdout)["runtime"] == "apple-clang -O3"


def test_a_call_shorter_than_the_clocks_step_is_timed_in_batches(cli, monkeypatch, tmp_path):
    cli("export", "--c-header")
    (tmp_path / "clock.h").write_text(MICROSECOND_CLOCK)
    monkeypatch.setenv("CFLAGS", f"-O2 -include {tmp_path / 'clock.h'}")
    assert json.loads(cli("bench", "model.h", "--json").stdout)["p50_us"] > 0
