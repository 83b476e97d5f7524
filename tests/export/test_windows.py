"""Window features through onnxruntime and C compilers."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from edgeelm.export import to_c_header, to_onnx
from edgeelm.export.examples import arduino_library
from edgeelm.firmware import build_firmware
from edgeelm.model import Activation, Dense, Examples, Regress
from tests.export.c.compiled import SANITIZE, compile_c, run
from tests.firmware.installed import installed
from tests.signals import FIRST_FAMILIES, families_for, from_wav, window_model

CLOSE = 2e-3  # deviations of one feature; a neuron averages many


def showing_features(model):
    """The model with its scaled features as its outputs."""
    count = model.hidden.n_in
    same, head = Dense(np.eye(count), np.zeros(count)), Regress(tuple(model.feature_names()), np.ones(count))
    stages = (*model.front, same, Activation((("linear", count),)), same)
    return replace(
        model, stages=stages, head=head, examples=Examples(model.examples.x, model.features(model.examples.x))
    )


def through_onnx(model, x):
    return onnxruntime.InferenceSession(to_onnx(model).SerializeToString()).run(None, {"input": x.astype(np.float32)})


def c_features(folder, model, **options):
    return run(folder, model, model.examples.x, function="features", n_out=model.hidden.n_in, **options)[1]


@settings(max_examples=15)
@given(
    st.integers(1, 1500),
    st.integers(1, 3),
    st.sampled_from([(0, 1), (2048, 20), (101325, 5), (0, 1e-9), (0, 1e12)]),
    st.sampled_from([(True, 1), (False, 1), (False, 0.2), (False, 0.01)]),
)
def test_onnx_features_are_numpys(window, n_channels, scaling, choice):
    features = FIRST_FAMILIES if choice[0] else families_for(window, n_channels)
    model = window_model(window, n_channels, features, share=choice[1], offset=scaling[0], unit=scaling[1])
    model = showing_features(model)
    np.testing.assert_allclose(through_onnx(model, model.examples.x)[0], model.examples.y, rtol=1e-4, atol=CLOSE)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({"window": 1}, {"flags": SANITIZE}),
        ({"window": 8}, {"flags": SANITIZE}),
        ({"window": 77, "n_channels": 3, "unit": 1e-9}, {"flags": SANITIZE}),
        ({"window": 512, "offset": 2048, "unit": 20}, {"flags": ["-Os"], "compiler": "g++"}),
        ({"window": 1024, "offset": 101325, "unit": 5}, {"flags": ["-Ofast"]}),
        ({"window": 1000, "n_channels": 1, "unit": 1e12}, {"flags": ["-O2"], "compiler": "clang"}),
        ({"window": 20001, "n_channels": 1}, {"flags": ["-O0"]}),
        ({"window": 1, "features": families_for(1, 2)}, {"flags": SANITIZE}),
        ({"window": 77, "n_channels": 3, "features": families_for(77, 3), "share": 0.1}, {"flags": SANITIZE}),
        ({"window": 1000, "features": families_for(1000, 2), "offset": 101325, "unit": 5}, {"flags": ["-Ofast"]}),
        ({"window": 8000, "n_channels": 1, "features": families_for(8000, 1)}, {"flags": ["-Os"], "compiler": "g++"}),
        *(({"window": 100, "features": alone}, {"flags": ["-O1"]}) for alone in families_for(100, 2).split(",")[1:]),
    ],
    ids=str,
)
def test_c_features_are_numpys(shape, options, tmp_path):
    model = window_model(**shape)
    expected = model.features(model.examples.x)
    np.testing.assert_allclose(c_features(tmp_path, model, **options), expected, rtol=1e-4, atol=CLOSE)


@pytest.mark.parametrize(("features", "share"), [("bands", 1), ("counts", 0.001)])
def test_a_dead_sensor_is_refused_even_if_no_feature_reads_it(features, share, tmp_path):
    model = window_model(64, 2, features, share=share)
    x = model.examples.x[:3].copy()
    x[0, 0], x[1, 63] = np.nan, np.inf
    assert (run(tmp_path, model, x, flags=["-Ofast"])[0] < 0).tolist() == [True, True, False]
    assert np.isnan(through_onnx(model, x)[1]).all(axis=1).tolist() == [True, True, False]


PUSHING = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static m_stream stream;
    for (int n = 0; n < 100; n++) {
        const float sample[M_N_CHANNELS] = {(float)n, (float)-n};
        if (n == 50) m_stream_reset(&stream);
        if (m_push(&stream, sample)) fwrite(stream.x, sizeof stream.x, 1, stdout);
    }
    return 0;
}
"""


@pytest.mark.parametrize(("trained_hop", "hop"), [(3, 3), (16, 16), (16, 1), (16, 21)])
def test_pushing_samples_gives_the_windows_that_training_cuts(trained_hop, hop, tmp_path):
    header = to_c_header(window_model(16, 2, "stats", hop=trained_hop), "m")
    flags = [*SANITIZE, *[f"-DM_HOP={hop}"] * (hop != trained_hop)]
    output = subprocess.check_output([compile_c(tmp_path, {"m.h": header, "main.c": PUSHING}, flags)])
    times = np.vstack([sliding_window_view(np.arange(start, start + 50), 16)[::hop] for start in (0, 50)])
    np.testing.assert_array_equal(np.frombuffer(output, np.float32).reshape(-1, 16, 2), np.stack([times, -times], 2))


@pytest.mark.parametrize(("board", "window"), [("cortex-m4f", 1024), ("atmega328p", 32)])
def test_it_runs_on_a_chip_within_its_stated_scratch(board, window):
    installed(board)
    model = window_model(window, 1, "stats,bands")
    firmware = build_firmware(model, board, brief=True)
    stated = int(re.search(r"M_SCRATCH_BYTES (\d+)", to_c_header(model, "m"))[1])
    assert firmware.parity.passed and stated <= firmware.calls["predict"].stack <= stated + 600


def test_every_export_of_a_wav_model_says_what_to_divide_counts_by():
    plain = window_model(16, 1, "stats")
    for model, says in ((from_wav(plain), True), (plain, False)):
        header, graph = to_c_header(model, "m"), to_onnx(model)
        opening, metadata = header[: header.index("*/")], {entry.key: entry.value for entry in graph.metadata_props}
        assert ("32768" in opening) == ("#define M_FULL_SCALE 32768.0f" in header) == says != ("raw values" in opening)
        assert (metadata.get("full_scale") == "32768.0") == ("32768" in graph.doc_string) == says
        assert ("/ M_FULL_SCALE" in arduino_library(model, "m")["examples/Predict/Predict.ino"]) == says
