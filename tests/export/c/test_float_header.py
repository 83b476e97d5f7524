from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeelm.model import ACTIVATIONS, Activation, Dense, Examples, Inputs, Model, Regress, Standardize
from tests.export.c.compiled import SANITIZE, TASKS, model_for, run, table_model, with_front
from tests.support import float32, need, random_model

PORTABLE = "-DM_PORTABLE"


def assert_agrees(folder, model, **options):
    rows = model.examples.x
    results, y = run(folder, model, rows, **options)
    expected = model.outputs(rows)
    np.testing.assert_allclose(y, expected, rtol=0, atol=1e-4 * expected.std(axis=0).min())
    decisions = {"classify": expected.argmax(axis=1), "anomaly": model.predict(rows)}
    np.testing.assert_array_equal(results, decisions.get(model.task, 0))


@pytest.mark.parametrize("kernel", [[], [PORTABLE]], ids=["vector", "blocked"])
@pytest.mark.parametrize("task", TASKS)
def test_every_head_and_stage_agrees_with_float64(tmp_path, task, kernel):
    assert_agrees(tmp_path, model_for(task), flags=["-O1", *kernel])


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-O0"),
        ("gcc", f"-Os {PORTABLE}"),
        ("gcc", "-Ofast -march=native"),
        ("gcc", f"-Ofast {PORTABLE}"),
        ("g++", "-O2"),
        ("clang", "-Ofast -march=native"),
        ("clang++", f"-Oz {PORTABLE}"),
    ],
)
def test_large_offsets_cancel_and_dead_sensors_are_caught_under_any_flags(tmp_path, compiler, flags):
    rng = np.random.default_rng(0)
    mean, spread = float32([101325, 3e6, 2e-6, -7]), np.array([5, 1e6, 1e-6, 1])
    rows = float32(mean + spread * rng.normal(size=(50, 4)))
    model = random_model(4, (("relu", 20), ("tanh", 5)))
    model = with_front(model, model.inputs, [Standardize(mean, float32(1 / spread))], rows)
    broken = rows[:4].copy()
    np.fill_diagonal(broken, [np.nan, np.inf, -np.inf, -np.nan])
    results, y = run(tmp_path, model, np.vstack([broken, rows]), compiler=compiler, flags=flags.split())
    assert results[:4].tolist() == [-1] * 4
    np.testing.assert_allclose(y[4:], model.outputs(rows), rtol=0, atol=1e-5)


@settings(max_examples=6)
@given(
    n_inputs=st.integers(1, 40),
    runs=st.lists(st.tuples(st.sampled_from(sorted(ACTIVATIONS)), st.integers(1, 70)), min_size=1, max_size=3),
    n_outputs=st.integers(1, 40),
    kernel=st.sampled_from([PORTABLE, "-march=native", "-g"]),
)
def test_any_shape_is_clean_under_sanitizers(tmp_path_factory, n_inputs, runs, n_outputs, kernel):
    model = random_model(n_inputs, runs, n_outputs, "regress")
    rows = np.vstack([model.examples.x[:9], np.full((1, n_inputs), 3e38), np.full((1, n_inputs), -1e30)])
    _, y = run(tmp_path_factory.mktemp("c"), model, rows, flags=[*SANITIZE, kernel])
    np.testing.assert_allclose(y[:9], model.outputs(rows[:9]), rtol=0, atol=2e-5)


@pytest.mark.parametrize(("n_inputs", "n_hidden", "n_classes"), [(1, 1, 2), (300, 17, 2), (3, 500, 35)])
@pytest.mark.parametrize("kernel", ["-march=native", PORTABLE])
def test_there_is_no_hidden_size_limit(tmp_path, n_inputs, n_hidden, n_classes, kernel):
    assert_agrees(tmp_path, random_model(n_inputs, (("leaky_relu", n_hidden),), n_classes), flags=["-O2", kernel])


def test_the_neon_kernel_agrees(tmp_path):
    need("qemu-aarch64")
    options = {"compiler": "aarch64-linux-gnu-gcc", "flags": ["-O2", "-static"], "emulator": ["qemu-aarch64"]}
    assert_agrees(tmp_path, random_model(9, (("relu", 40), ("tanh", 5)), 6), **options)


@pytest.mark.parametrize("name", ["tanh", "sigmoid", "sin", "cos"])
def test_activations_match_numpy_without_a_maths_library(tmp_path, name):
    z = float32(np.r_[np.linspace(-30, 30, 6001), np.geomspace(1e-8, 1, 200)])[:, None]
    one = Dense([[1.0]], [0.0])
    stages = (one, Activation(((name, 1),)), one)
    model = Model(Inputs.numbered(1), stages, Regress(("y",), [1.0]), Examples(z, z))
    _, y = run(tmp_path, model, z)
    # Odd functions keep their relative precision near 0. A periodic one inherits the rounding of z.
    size = np.abs(model.outputs(z)) if name in ("tanh", "sin") else 1
    limit = 4e-7 * size + 2**-23 * np.abs(z) * (name in ("sin", "cos"))
    assert np.all(np.abs(y - model.outputs(z)) <= limit)


def test_gaps_are_filled_only_where_training_had_them(tmp_path):
    rows = np.ones((8, 4))
    np.fill_diagonal(rows[:4], np.nan)
    np.fill_diagonal(rows[4:], np.inf)
    results, _ = run(tmp_path, table_model(), rows, flags=["-Ofast"])
    assert (results < 0).tolist() == [False, False, True, True, True, True, True, True]


@pytest.mark.parametrize("kernel", ["-g", PORTABLE])
def test_an_overflow_is_an_error_and_not_an_answer(tmp_path, kernel):
    model = random_model(2, (("relu", 8),))
    model = replace(model, stages=(Standardize([0, 0], [1e6, 1e6]), *model.stages[1:]))
    results, _ = run(tmp_path, model, np.array([[3e38, 3e38], [3e38, -3e38]]), flags=["-O2", kernel])
    assert results.tolist() == [-1, -1]


def test_probabilities_match_even_when_scores_lie_far_apart(tmp_path):
    model = random_model(n_outputs=5)
    rows = float32(np.vstack([model.examples.x, model.examples.x[:9] * 1e4]))
    results, p = run(tmp_path, model, rows, function="predict_proba")
    np.testing.assert_allclose(p, model.predict_proba(rows), atol=2e-6)
    np.testing.assert_array_equal(results, p.argmax(axis=1))


def test_contributions_are_each_features_share_of_the_score(tmp_path):
    model = model_for("anomaly")
    rows = model.examples.x
    results, shares = run(tmp_path, model, rows, function="contributions", n_out=7)
    np.testing.assert_allclose(shares, model.head.contributions(model, rows), atol=1e-5)
    np.testing.assert_array_equal(results, model.predict(rows))
    assert 0 < results.mean() < 1
