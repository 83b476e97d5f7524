import numpy as np
import pytest
from jinja2 import ChoiceLoader, DictLoader

from edgeelm import EdgeElmError
from edgeelm.export.c import header, to_c_header
from edgeelm.export.c.code import Code, _environment
from edgeelm.export.c.front import stage_code
from edgeelm.model import Column, Inputs, Stage, Standardize
from tests.export.c.compiled import run, with_front
from tests.support import float32, random_model


class Unknown(Stage):
    kind = "ends"
    n_in, n_out = 1024, 2

    def apply(self, x):
        return x[:, [0, -1]]


class Ends(Unknown):
    pass


TEMPLATES = {
    "templates/ends.j2": """
ELM_FUNCTION void {{ function }}(const float in[], float out[]) { out[0] = in[0]; out[1] = in[1023]; }""",
    "templates/neurons.j2": """
ELM_FUNCTION int elm_neurons(const float x[], float out[])
{
    float f[ELM_N_FEATURES], h[ELM_PADDED(ELM_N_HIDDEN)];
    if (elm_features(x, f) < 0) return ELM_BAD_INPUT;
    elm_hidden(f, h);
    memcpy(out, h, ELM_N_HIDDEN * sizeof(float));
    return 0;
}""",
}


@pytest.fixture(autouse=True)
def more_templates(monkeypatch):
    monkeypatch.setattr(_environment(), "loader", ChoiceLoader([DictLoader(TEMPLATES), _environment().loader]))


@stage_code.register
def _(stage: Ends, number) -> Code:
    return Code("ends.j2", notes=["The first and the last sample."])


def window_model(stage):
    rows = float32(np.random.default_rng(0).normal(3, 2, (20, 1024)))
    inputs = Inputs((Column("left"), Column("right")), "recording", 512)
    front = [Standardize(np.full(1024, 3), np.ones(1024)), stage, Standardize([0, 1], [0.5, 0.25])]
    return with_front(random_model(2), inputs, front, rows)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("int", 1e-2)])
def test_a_registered_stage_may_change_the_width_and_the_header_stays_small(tmp_path, precision, tolerance):
    model = window_model(Ends())
    _, y = run(tmp_path, model, model.examples.x, precision)
    np.testing.assert_allclose(y, model.outputs(model.examples.x), atol=tolerance)
    text = (tmp_path / "m.h").read_text()
    opening = text[: text.index("*/")]
    assert "The first and the last sample." in opening and opening.count("\n") < 30
    selftest = text[text.rindex("int m_selftest_in") :]
    assert selftest.index("\n}\n") < 2000


def test_an_unknown_stage_is_refused():
    with pytest.raises(EdgeElmError, match="no code for the Unknown stage"):
        to_c_header(window_model(Unknown()))


@pytest.mark.parametrize("kernel", ["-g", "-DM_PORTABLE"])
def test_a_section_can_reach_the_hidden_layer(tmp_path, monkeypatch, kernel):
    monkeypatch.setattr(header, "queue_code", lambda build: Code("neurons.j2"))
    model = random_model(4, (("relu", 30), ("cos", 5)))
    _, h = run(tmp_path, model, model.examples.x, function="neurons", n_out=35, flags=["-O1", kernel])
    np.testing.assert_allclose(h, model.neurons(model.features(model.examples.x)), atol=1e-5)
