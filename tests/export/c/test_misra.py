"""Between them, these headers hold every piece of portable C."""

import re
from dataclasses import replace

import numpy as np
import pytest

from edgeelm.export import to_c_header
from edgeelm.jobs.blank import blank
from edgeelm.model.intervals import Intervals
from tests import machines
from tests.export.c.compiled import model_for
from tests.export.c.misra import findings
from tests.export.models import warped
from tests.learning import World, made_learnable
from tests.service import case, fitted, wide_readings
from tests.signals import counting_model
from tests.support import ROOT, need, random_model

# The rule, and what a line must hold for the manual's reason to apply to it.
DEVIATIONS = {
    "2.2": r"\* (1|M_N_CHANNELS|M_COUNT_STEP(_I16)?|M_N_BANDS|M_PAIRS_AT_ONCE)\b|\+ 0\b|M_COUNT_STEP \*",
    "10.1": r">>",
    "21.15": r"memcpy.*&bits",
}


def learning(model):
    return made_learnable(model, model.examples.x, model.examples.y, forgetting=0.99)


def with_intervals(model):
    return replace(
        model, intervals=Intervals.of(np.linspace(-1, 1, 150 * model.n_outputs).reshape(150, -1), np.ones(150))
    )


KINDS = {
    "orders": (lambda: machines.model("classifier"), "float32 int"),
    "blank orders": (lambda: machines.model("blank"), "int"),
    "orders among others": (lambda: machines.model("broad detector"), "int"),
    "table": (lambda: model_for("table"), "float32 int"),
    "warped": (warped, "float32 int"),
    "every activation": (lambda: with_intervals(model_for("regress")), "float32 int"),
    "unrolled": (lambda: random_model(41, (("relu", 101),), 3), "int"),
    "recursive": (lambda: model_for("recursive"), "float32 int"),
    "every family": (lambda: counting_model(64, 2, share=0.15), "int"),
    "watched rows": (lambda: case("rows classifier")[0], "float32 int"),
    "chosen features": (lambda: fitted(wide_readings(200, 0)[:, -44:], np.arange(200) % 2), "float32 int"),
    "watched windows": (lambda: case("windows detector")[0], "float32 int"),
    "learning classes": (lambda: World("classify").model(forgetting=0.99), "float32"),
    "learning health": (lambda: World("anomaly").model(forgetting=0.99), "float32"),
    "blank": (lambda: blank(2, window=32), "float32 int"),
    "learning values": (lambda: learning(model_for("forecast")), "float32"),
}
CASES = [(kind, precision) for kind, (_, precisions) in KINDS.items() for precision in precisions.split()]


def header(kind, precision):
    return to_c_header(KINDS[kind][0](), "m", precision)


@pytest.mark.parametrize(("kind", "precision"), CASES)
def test_there_is_no_finding_but_the_deviations(kind, precision):
    need("cppcheck")
    found = findings(header(kind, precision))
    assert [(rule, line) for rule, _, line in found if not re.search(DEVIATIONS.get(rule, "$never"), line)] == []


def test_the_manual_lists_the_deviations():
    listed = re.findall(r"^\| Rule (\d+\.\d+)", (ROOT / "docs" / "c-header.md").read_text("utf-8"), re.MULTILINE)
    assert listed == list(DEVIATIONS)
