import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

from edgeelm import load
from edgeelm.errors import UsageError
from edgeelm.training.prepare.recordings import FeaturePlan
from tests.signals import EVERY_FAMILY, awkward_windows, families_for, hum, recording_inputs

FIXTURES = Path(__file__).parent / "fixtures"


def named_features(x, features, n_channels=1, rate=None):
    inputs = recording_inputs(x.shape[1] // n_channels, n_channels, rate=rate)
    stage = FeaturePlan(features).stage(inputs, x)
    return stage, dict(zip(stage.names(inputs.names()), stage.apply(x).T, strict=True))


def test_statistics_are_scipys():
    x = np.random.default_rng(0).gamma(2, 3, (9, 300))
    stage, found = named_features(x, "stats")
    peak = np.abs(x - x.mean(axis=1, keepdims=True)).max(axis=1)
    expected = {
        "mean": (x.mean(axis=1) - stage.level) / stage.unit,
        "log RMS": np.log(x.std(axis=1) / stage.unit),
        "log peak": np.log(peak / stage.unit),
        "crest factor": peak / x.std(axis=1),
        "skew": stats.skew(x, axis=1),
        "kurtosis": stats.kurtosis(x, axis=1, fisher=False),
    }
    np.testing.assert_allclose(list(found.values()), [expected[name] for name in found], atol=1e-4)


def test_bands_share_out_welchs_spectrum():
    x = hum(4096, 0.11).reshape(4, 1024)
    stage, found = named_features(x, "bands")
    bands, centred = stage.families[0], (x - x.mean(axis=1, keepdims=True)) / stage.unit
    taper = signal.windows.hann(1025)[1::2]
    power = signal.welch(centred, window=taper, noverlap=256, detrend=False)[1] / 512
    hats = np.array([np.interp(np.arange(257), bands.centres, peak) for peak in np.eye(32)])
    total = found.pop("all bands")
    np.testing.assert_allclose(np.exp(total), power.sum(axis=1), rtol=1e-6)
    np.testing.assert_allclose(np.exp(list(found.values())) - 1e-6, hats @ power.T / power.sum(axis=1), rtol=1e-6)


def test_a_tone_is_loudest_in_the_band_of_its_name():
    _, found = named_features(hum(1024, 1500 / 12000)[None], "bands", rate=12000)
    del found["all bands"]
    assert float(max(found, key=found.get).split()[1]) == pytest.approx(1500, rel=0.08)


def test_kernels_are_dilated_correlations():
    x = hum(512)[None]
    stage, found = named_features(x, "conv")
    conv, centred = stage.families[0], (x[0] - x.mean()) / stage.unit
    responses = [
        np.correlate(centred, signal.upfirdn([1], kernel, dilation)[: 8 * dilation + 1])
        for kernels, dilation in zip(conv.kernels, conv.dilations, strict=True)
        for kernel in kernels
    ]
    for i, response in enumerate(responses, 1):
        log_rms = np.log(np.mean(response**2)) / 2
        assert found[f"kernel {i} RMS"] + found["all kernels"] == pytest.approx(log_rms, abs=0.01)
        assert found[f"kernel {i} crest"] == pytest.approx(np.log(np.abs(response).max()) - log_rms, abs=0.01)


def test_ranges_and_slices_are_numpys():
    x = hum(4 * 64).reshape(4, 64) + np.linspace(0, 3, 64)
    stage, found = named_features(x, "ranges,slices")
    z = (x - stage.level) / stage.unit
    deviation = np.abs(z - z.mean(axis=1, keepdims=True)).mean(axis=1)
    expected = {
        "minimum": z.min(axis=1),
        "maximum": z.max(axis=1),
        "log mean deviation": np.log(deviation),
        "roughness": np.log(np.abs(np.diff(z)).sum(axis=1) / 64 / deviation),
        "part 2/8 mean": z[:, 8:16].mean(axis=1),
        "part 8/8 log deviation": np.log(z[:, 56:].std(axis=1)),
        "slope": 64 * np.polyfit(np.arange(64), z.T, 1)[0],
        "last value": z[:, -1],
    }
    np.testing.assert_allclose([found[name] for name in expected], list(expected.values()), atol=5e-3)


def test_correlations_are_pearsons():
    x = np.random.default_rng(0).normal(size=(50, 3)) @ np.triu(np.ones((3, 3)))
    found = named_features(x.reshape(1, -1), "correlations", 3)[1]
    assert found["c0 correlation with c2"] == pytest.approx(np.corrcoef(x.T)[0, 2])


@pytest.mark.parametrize("window", [9, 100, 1200])
def test_counts_are_what_their_names_say(window):
    x = np.rint(100 * np.column_stack([hum(window, seed=seed) for seed in range(4)]))
    stage, found = named_features(x.reshape(1, -1), "counts", n_channels=4)
    for name, value in found.items():
        summed, pattern, length, padded, pool = re.fullmatch(
            r"(.+) pattern (\S+) across (\d+) samples( \(padded\))? (.+)", name
        ).groups()
        kernel = np.zeros(int(length) + 1)
        kernel[:: int(length) // 8] = [2 if tap == "+" else -1 for tap in pattern]
        line = sum(x[:, int(channel[1:])] for channel in summed.split(" + ")) // 2 ** summed.count("+")
        line = np.pad(line, int(length) // 2 if padded else 0, mode="edge")
        responses = np.correlate(line, kernel)[:: stage.families[0].step]
        if pool.startswith("above"):
            assert value == np.mean(responses > int(pool.split()[1]))
        else:
            assert value == {"largest": responses.max(), "smallest": responses.min()}[pool]


def test_the_envelope_peaks_at_the_rate_of_the_strikes():
    n = np.arange(4096)
    ringing = np.sin(2 * np.pi * 3000 / 12000 * n + 1) * (1 + np.sin(2 * np.pi * 160 / 12000 * n))
    found = named_features(ringing[None], "envelope", rate=12000)[1]
    del found["modulation"]
    assert float(max(found, key=found.get).split()[1]) == pytest.approx(160, rel=0.15)


def test_a_spectrogram_follows_an_event_wherever_it_lies():
    sweep = signal.chirp(np.arange(3000), 0.02, 3000, 0.4)
    x = np.array([np.pad(sweep, (start, 5000 - start)) for start in (300, 4100)])
    found = named_features(x, "spectrogram", rate=8000)[1]
    for window in range(2):
        stretches = [{name: v[window] for name, v in found.items() if f"stretch {i}/" in name} for i in (2, 5)]
        loudest = [float(max(bands, key=bands.get).split()[0]) for bands in stretches]
        assert loudest == pytest.approx([920, 2440], rel=0.2)


@settings(max_examples=25)
@given(st.randoms(use_true_random=False), st.sampled_from([1, 5, 60]))
def test_keeping_features_changes_none_of_them(random, count):
    x = awkward_windows(40, 3)
    stage, found = named_features(x, families_for(40, 3), 3)
    for size in (3 * count, count):
        outputs = np.sort(random.sample(range(stage.n_out), size))
        names, stage = np.take(list(found), outputs).tolist(), stage.keeping(outputs)
        found = {name: found[name] for name in names}
        assert stage.names(recording_inputs(40, 3).names()) == names
        np.testing.assert_allclose(stage.apply(x).T, list(found.values()), atol=1e-9)


def test_a_louder_signal_moves_only_the_levels():
    x = hum(256) * np.array([[1.0], [2.0]])
    stage, found = named_features(x, "stats,bands,spectrogram,envelope,conv")
    moved = {name for name, (a, b) in found.items() if abs(a - b) > 1e-3}
    assert moved - {"mean"} == set(np.array(list(found))[stage.is_loudness])
    assert moved - {"mean"} == {"log RMS", "log peak", "all bands", "all kernels"}


@given(st.integers(1, 700), st.integers(1, 3), st.sampled_from([1e-9, 1.0, 1e9]))
def test_any_window_gives_finite_features_with_distinct_names(window, n_channels, unit):
    stage, found = named_features(
        awkward_windows(window, n_channels, unit=unit), families_for(window, n_channels), n_channels
    )
    assert len(found) == stage.n_out and np.isfinite(list(found.values())).all()


@pytest.mark.parametrize("value", [0.0, 0.1, 101325.0])
def test_training_on_constant_windows_alone_gives_finite_features(value):
    assert np.isfinite(list(named_features(np.full((3, 64), value), EVERY_FAMILY)[1].values())).all()


def test_channels_do_not_mix():
    x = awkward_windows(90, 2)
    both, second = named_features(x, EVERY_FAMILY, 2)[1], named_features(x[:, 1::2], EVERY_FAMILY)[1]
    np.testing.assert_allclose([both[f"c1 {name}"] for name in second], list(second.values()), atol=1e-9)


def test_unknown_features_are_named():
    with pytest.raises(UsageError, match=r"'stats,mfcc'.*stats, .*bands, .*conv"):
        FeaturePlan("stats,mfcc")


def test_a_stored_window_model_keeps_its_answers():
    model = load(FIXTURES / "windows1.elm")
    np.testing.assert_allclose(model.outputs(model.examples.x), model.examples.y, atol=1e-9)
