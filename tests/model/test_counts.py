import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm.dataset import Dataset
from edgeelm.errors import UsageError
from edgeelm.model import Inputs
from edgeelm.model.inputs import fitted_scale
from edgeelm.runtime.loading import load
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings, SignalOptions
from edgeelm.training.prepare.recordings import with_counts
from tests.signals import recording_inputs

NOISE = np.random.default_rng(0).normal(size=(40, 32))


def for_training(x, inputs=None):
    y = np.arange(len(x))[:, None] % 2.0
    return Dataset(inputs or recording_inputs(16, 2), x, y, ("label",), ("a", "b"))


@pytest.mark.parametrize(("full_scale", "gain"), [(None, 1), (128.0, 128), (32768.0, 32768)])
def test_samples_that_are_counts_stay_as_they_are(full_scale, gain):
    counts = np.rint(20 * NOISE)
    np.testing.assert_array_equal(fitted_scale(counts / gain, 2, full_scale).apply(counts / gain), counts)


@given(st.sampled_from([0, -9.81, 2388.06, 101325]), st.sampled_from([0.05, 1, 300, 1e6]))
def test_physical_units_keep_their_detail_and_have_headroom(offset, spread):
    x = offset + spread * NOISE
    scale = fitted_scale(x, 2, None)
    counts = scale.apply(x)
    assert np.abs(counts).max() <= 2**14 and counts.std(axis=1).min() > 16
    np.testing.assert_allclose(scale.values(counts), x, rtol=2e-7, atol=spread / 32)


def test_a_stated_gain_is_kept_in_the_model_file(tmp_path):
    signals = SignalOptions("stats", counts_per_unit=[938.5, 4096])
    fit_model(for_training(NOISE), Settings(4, "relu", 1.0, effort="fast"), signals=signals).save(tmp_path / "m.elm")
    assert load(tmp_path / "m.elm").inputs.counts.per_unit.tolist() == [938.5, 4096]


@pytest.mark.parametrize(
    ("inputs", "gains", "message"),
    [
        (None, [1, 2, 3], "3 values for 2 channels"),
        (None, [1, 20000], 'Channel "c1" reaches .* beyond int16'),
        (Inputs.numbered(32), [1], "add --window"),
    ],
)
def test_a_gain_that_cannot_be_is_refused(inputs, gains, message):
    with pytest.raises(UsageError, match=message):
        with_counts(for_training(NOISE, inputs), gains)
