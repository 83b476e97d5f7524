"""Any subset of the counts features is the same in NumPy, in float C and in integer C."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm.export import to_c_header
from edgeelm.export.c.header import Header
from edgeelm.model import Standardize
from edgeelm.training.prepare.recordings import FeaturePlan
from tests.export.c.compiled import SANITIZE, compile_c
from tests.export.c.test_int16_path import assert_bit_exact
from tests.export.test_windows import c_features
from tests.signals import counting_model, families_for, hum, recording_inputs


def noise_and_stage(window, n_channels, **options):
    x = np.rint(1000 * np.array([hum(window * n_channels, seed=seed) for seed in range(8)]))
    return x, FeaturePlan("counts", **options).stage(recording_inputs(window, n_channels), x)


@settings(max_examples=3)
@given(st.integers(9, 1200), st.integers(1, 4), st.sampled_from([0.01, 0.1, 1]), st.sampled_from([3, 1000, 30000]))
def test_both_kinds_of_c_give_numpys_features(tmp_path_factory, window, n_channels, share, unit):
    folder, model = tmp_path_factory.mktemp("c"), counting_model(window, n_channels, "counts", share=share, unit=unit)
    assert_bit_exact(folder, model)
    np.testing.assert_allclose(c_features(folder, model, flags=SANITIZE), model.features(model.examples.x), atol=1e-3)


@given(st.integers(9, 300), st.integers(1, 4), st.integers(1, 100))
def test_a_subset_has_the_same_values_and_costs_what_the_whole_says_it_will(window, n_channels, count):
    x, stage = noise_and_stage(window, n_channels)
    kept = np.sort(np.random.default_rng(count).permutation(stage.n_out)[:count])
    subset = stage.keeping(kept)
    np.testing.assert_array_equal(subset.apply(x), stage.apply(x)[:, kept])
    np.testing.assert_allclose(np.sum([cost.of(kept) for cost in stage.costs], axis=0), [subset.flash, subset.work])


def test_a_smaller_pool_is_part_of_a_larger_one_whatever_its_step():
    small, large = noise_and_stage(200, 2, n_kernels=9, n_positions=50)[1], noise_and_stage(200, 2, n_kernels=40)[1]
    names = recording_inputs(200, 2).names()
    assert set(small.names(names)) < set(large.names(names))


def test_a_threshold_takes_two_bytes_even_for_a_signal_at_full_scale():
    model = counting_model(200, 1, "counts", unit=30000)
    (family,) = model.stages[0].families
    tables = {constant.name: constant.n_bytes for constant in Header(model, "int").constants}
    assert np.abs(family.thresholds).max() > 2**15
    assert tables["elm_count_thresholds_i16"] == 2 * len(family.thresholds)


def test_shares_that_are_scaled_alike_store_one_scaling_a_run(tmp_path):
    model = counting_model(100, 2, "stats,counts", share=0.3)
    stage, own = model.front
    alike = Standardize(np.where(stage.is_share, 0.5, own.mean), np.where(stage.is_share, 8, own.scale))
    folded = replace(model, stages=(stage, alike, *model.stages[2:]))
    saved = Header(model, "int").constant_bytes - Header(folded, "int").constant_bytes
    assert saved >= 4 * (stage.is_share.sum() - len(stage.families[-1].runs)) > 0
    assert_bit_exact(tmp_path, folded)


def test_wide_thresholds_of_a_stored_model_keep_every_bit(tmp_path):
    model = counting_model(200, 1, "counts", unit=30000)
    stage = model.stages[0]
    odd = replace(stage.families[0], thresholds=stage.families[0].thresholds | 1)
    assert_bit_exact(tmp_path, replace(model, stages=(replace(stage, families=(odd,)), *model.stages[1:])))


@pytest.mark.parametrize("level", ["-O2", "-O3"])
def test_gcc_for_arm_finds_no_undefined_behaviour_in_loops_over_several_channels(level, tmp_path):
    models = [counting_model(128, 3, "stats"), counting_model(65, 2, "stats")]
    models.append(counting_model(64, 3, families_for(64, 3), share=0.3))
    files = {f"m{i}.h": to_c_header(model, f"m{i}", "int") for i, model in enumerate(models)}
    calls = " + ".join(f"m{i}_predict_i16(x, y)" for i in range(len(models)))
    includes = "".join(f'#include "{name}"\n' for name in files)
    caller = "int f(const int16_t *x, int32_t *y)"
    files["all.c"] = f"{includes}{caller};\n{caller} {{ return {calls}; }}\n"
    compile_c(tmp_path, files, [level, "-c", "-mcpu=cortex-m4", "-Werror"], "arm-none-eabi-gcc")
