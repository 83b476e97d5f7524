"""NAME_predict_i16 against its NumPy reference, and that against the float model."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm import EdgeElmError
from edgeelm.export import to_c_header
from edgeelm.features.fixed_point import OCTAVE, exp2, log2, power_spectrum
from edgeelm.model import Compress
from edgeelm.model.inputs import CountScale
from edgeelm.quantize import has_int16_path, quantize
from tests.export.c.compiled import SANITIZE, compile_c
from tests.signals import counting_model, hostile_counts
from tests.support import random_model

DRIVER = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static int16_t x[M_N_INPUTS], q[M_N_FEATURES];
    static int32_t y[M_N_INT_OUTPUTS];
    if (m_selftest() || m_selftest_i16(x)) return 3;
    while (fread(x, sizeof x, 1, stdin)) {
        m_quantize_i16(x, q);
        printf("%d ", m_predict_i16(x, y));
        for (int i = 0; i < M_N_FEATURES; i++) printf("%d ", q[i]);
        for (int k = 0; k < M_N_INT_OUTPUTS; k++) printf("%ld ", (long)y[k]);
    }
    return 0;
}
"""


def assert_bit_exact(folder, model, flags=SANITIZE, compiler="gcc"):
    integer = quantize(model)
    counts = np.vstack([integer.front.scale.apply(model.examples.x), hostile_counts(model.inputs)])
    program = compile_c(folder, {"m.h": to_c_header(model, "m", "int"), "main.c": DRIVER}, flags, compiler)
    output = subprocess.check_output([program], input=counts.astype(np.int16).tobytes())
    q = integer.quantize_i16(counts)
    y = integer.predict_int(q)
    expected = np.column_stack([integer.decide(y), q, y])
    np.testing.assert_array_equal(np.array(output.split(), dtype=np.int64).reshape(expected.shape), expected)


def feature_errors(model, counts):
    """In deviations, against float64 on the same counts."""
    integer = quantize(model)
    limit = 32767 / integer.input_scale
    exact = np.clip(model.features(integer.front.scale.values(counts)), -limit, limit)
    return np.abs(integer.quantize_i16(counts) / integer.input_scale - exact)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({"window": 1, "n_channels": 1}, {}),
        ({"window": 77, "n_channels": 3, "share": 0.3, "task": "regress"}, {}),
        ({"window": 1024, "n_channels": 1, "task": "anomaly"}, {"flags": [*SANITIZE, "-DM_PORTABLE"]}),
        ({"window": 256, "n_channels": 2}, {"flags": ["-O2"], "compiler": "clang++"}),
        ({"window": 40, "n_channels": 2, "features": "correlations,counts"}, {"flags": ["-O0"]}),
        ({"window": 65536, "n_channels": 1, "features": "stats,ranges,slices,spectrogram,envelope"}, {}),
    ],
    ids=str,
)
def test_c_is_bit_exact_and_overflows_on_no_input(shape, options, tmp_path):
    assert_bit_exact(tmp_path, counting_model(**shape), **options)


def test_heavy_tails_are_drawn_in_as_the_float_model_does(tmp_path):
    model = counting_model(64, 1, "stats,bands")
    model = replace(model, stages=(*model.front, Compress(np.arange(model.hidden.n_in) % 3 / 4), *model.stages[-3:]))
    assert feature_errors(model, model.examples.x).max() < 0.05
    assert_bit_exact(tmp_path, model)


@settings(max_examples=12)
@given(st.integers(2, 1500), st.integers(1, 2), st.sampled_from([(0, 2000), (30000, 20), (-32000, 3)]))
def test_features_match_floats_even_for_a_quiet_signal_on_a_large_offset(window, n_channels, scaling):
    model = counting_model(window, n_channels, offset=scaling[0], unit=scaling[1])
    assert feature_errors(model, model.examples.x).max() < 0.05


@pytest.mark.parametrize("window", [100, 1024])
def test_silence_clicks_and_full_scale_waves_keep_their_features(window):
    model = counting_model(window, 2)
    integer, counts = quantize(model).front.stage, hostile_counts(model.inputs)
    features = integer.apply_to_counts(counts) * integer.meaning[0] + integer.meaning[1]
    resolution = integer.resolution
    np.testing.assert_allclose(features / resolution, model.stages[0].apply(counts) / resolution, rtol=1e-3, atol=0.6)


@given(st.integers(1, 2**63 - 1))
def test_logarithms_are_right_to_four_places(value):
    assert log2(value) / OCTAVE == pytest.approx(np.log2(float(value)), abs=2e-4)
    assert exp2(log2(value >> 32 | 1)) == pytest.approx(value >> 32 | 1, rel=2e-4, abs=1)


@pytest.mark.parametrize("n_fft", [8, 16, 512, 16384])
def test_the_spectrum_is_numpys(n_fft):
    samples = np.random.default_rng(0).integers(-(2**29), 2**29, (2, n_fft))
    exact = np.abs(np.fft.rfft(samples) / n_fft) ** 2 * np.r_[0.5, np.ones(n_fft // 2 - 1), 0.5]
    np.testing.assert_allclose(np.sqrt(power_spectrum(samples)), np.sqrt(exact), atol=5e-4 * np.sqrt(exact.mean()))


def test_only_windows_up_to_the_limit_have_the_path():
    long = counting_model(65537, 1, "stats")
    assert not has_int16_path(long) and not has_int16_path(random_model(4))
    assert "predict_i16(" not in to_c_header(long, "m", "int") + to_c_header(counting_model(16, 1, "stats"), "m")
    with pytest.raises(EdgeElmError, match="no int16 path"):
        quantize(long).predict_i16(long.examples.x)
    with pytest.raises(EdgeElmError, match="whole numbers"):
        quantize(counting_model(16, 1, "stats")).predict_i16(np.full((1, 16), 0.5))


def test_the_header_states_the_counts_that_it_takes():
    model = counting_model(16, 2, "stats")
    assert "training files, as they are" in to_c_header(model, "m", "int")
    model = replace(model, inputs=replace(model.inputs, counts=CountScale([0.5, 8], [0, -100])))
    header = to_c_header(model, "m", "int")
    assert "c0 * 0.5\n" in header and "(c1 + 100) * 8\n" in header and "M_COUNTS_PER_UNIT {0.5f, 8.0f}" in header
