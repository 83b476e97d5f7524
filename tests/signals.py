"""Simulated recordings and series, and a model that holds window features."""

from dataclasses import replace
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgeelm.dataset import Dataset
from edgeelm.model import Column, Examples, Inputs, Standardize
from edgeelm.training.prepare.recordings import FeaturePlan
from tests.support import float32, random_model

FIRST_FAMILIES = "stats,bands,conv"
EVERY_FAMILY = "stats,ranges,slices,bands,spectrogram,envelope,conv"  # of one channel


def families_for(window, n_channels):
    return EVERY_FAMILY + ",correlations" * (n_channels > 1) + ",counts" * (window >= 9)


def hum(n_samples, frequency=0.05, seed=0, noise=0.3):
    """A tone, in cycles a sample, in white noise."""
    rng = np.random.default_rng(seed)
    return np.sin(2 * np.pi * frequency * np.arange(n_samples) + seed) + noise * rng.normal(size=n_samples)


def recording_inputs(window, n_channels=1, hop=None, rate=None):
    return Inputs(tuple(Column(f"c{i}") for i in range(n_channels)), "recording", window, hop or window, rate)


def awkward_windows(window, n_channels=1, offset=0.0, unit=1.0):
    """Noisy tones, and then silence, a constant, a click at each end, a pure tone, a step and a loud window."""
    n = np.arange(window)
    odd = [0 * n, 0 * n + 0.1, 30.0 * (n == 0), 30.0 * (n == window - 1), np.sin(0.7 * n), 1.0 * (n > window / 3)]
    lines = np.array([*(hum(window, 0.02 * k, k) for k in range(1, 21)), *odd, 1e3 * hum(window)])
    windows = np.stack([np.roll(lines, channel, axis=0) * 3.0**channel for channel in range(n_channels)], axis=2)
    return float32(offset + unit * windows.reshape(len(lines), -1))


def window_model(window=100, n_channels=2, features=FIRST_FAMILIES, task="classify", hop=None, share=1, **signal):
    """`share` of the features are kept, at random."""
    x, inputs = awkward_windows(window, n_channels, **signal), recording_inputs(window, n_channels, hop)
    return _model_of(x, inputs, features, task, share)


def counting_model(window=100, n_channels=2, features=None, task="classify", share=1, offset=0, unit=1000):
    """A model whose windows are int16 counts, by default of every family."""
    x = np.clip(np.rint(awkward_windows(window, n_channels, offset, unit)[:20]), -32768, 32767)
    return _model_of(x, recording_inputs(window, n_channels), features or families_for(window, n_channels), task, share)


def hostile_counts(inputs):
    """Full-scale square waves, steps and noise; silence, either rail, and single clicks of every size."""
    n, rng = np.arange(inputs.window), np.random.default_rng(0)
    high = [n // half % 2 == 0 for half in (1, 2, 5, -(-inputs.window // 2))]
    high += [n >= 0, n < 0, n == 0, n != len(n) // 2, n == n[-1], rng.random(len(n)) < 0.5]
    lines = [*np.where(high, 32767, -32768), 0 * n, 1 * (n == len(n) // 3), -32768 + n % 2, 32767 - (n == 0)]
    channels = [np.roll(lines, channel // 2, axis=0) for channel in range(len(inputs.columns))]
    return np.stack(channels, axis=2).reshape(len(lines), -1)


def _model_of(x, inputs, features, task, share):
    window = inputs.window
    stage = FeaturePlan(features).stage(inputs, x)
    stage = stage.keeping(np.sort(np.random.default_rng(window).permutation(stage.n_out)[: ceil(share * stage.n_out)]))
    usual = stage.apply(x)[:20]
    scaling = Standardize(float32(usual.mean(axis=0)), float32(1 / np.maximum(usual.std(axis=0), stage.resolution)))
    base = random_model(stage.n_out, (("tanh", 12),), task=task)
    examples = Examples(x, base.examples.y[: len(x)])
    return replace(base, inputs=inputs, stages=(stage, scaling, *base.stages[-3:]), examples=examples)


def from_wav(model):
    return replace(model, inputs=replace(model.inputs, full_scale=32768.0))


def predator_and_prey(n_times, seed=0):
    """[times, 2]: a noisy cycle that no linear model follows well."""
    rng, values = np.random.default_rng(seed), np.full((n_times + 50, 2), 0.4)
    for t in range(1, len(values)):
        prey, predator = values[t - 1]
        values[t] = np.clip(rng.normal([3.7 * prey * (1 - prey) - 0.1 * predator, 0.6 * prey], 0.005), 0.02, 0.98)
    return values[50:]


def series_problem(values, lags, horizon):
    values = values.reshape(len(values), -1)
    both = sliding_window_view(values, lags + horizon, axis=0).transpose(0, 2, 1)
    inputs = Inputs(tuple(Column(f"c{i}") for i in range(values.shape[1])), "series", lags)
    x, y = both[:, :lags].reshape(len(both), -1), both[:, lags:, 0]
    return Dataset(inputs, x, y, ("c0",), starts=np.arange(len(x)))
