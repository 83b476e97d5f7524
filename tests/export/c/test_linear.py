"""A linear model is stored as its one matrix."""

import numpy as np
import pytest

from edgeelm.export.c.header import Header
from edgeelm.quantize import quantize
from tests.export.c.compiled import SANITIZE, extreme_features, run
from tests.export.models import linear_model

SHAPES = [(37, 2, "classify"), (300, 7, "classify"), (5, 3, "regress"), (1, 1, "regress")]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_float_c_gives_the_models_outputs(shape, tmp_path):
    model = linear_model(*shape)
    outputs = run(tmp_path, model, model.examples.x)[1]
    np.testing.assert_allclose(outputs, model.outputs(model.examples.x), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_integer_c_is_bit_exact_close_to_floats_and_never_overflows(shape, tmp_path):
    model = linear_model(*shape)
    integer = quantize(model)
    np.testing.assert_allclose(integer.outputs(model.examples.x), model.outputs(model.examples.x), atol=5e-3)
    q = extreme_features(integer)
    outputs = run(tmp_path, model, q, "int", "predict_int", flags=SANITIZE)[1]
    np.testing.assert_array_equal(outputs, integer.predict_int(q))


@pytest.mark.parametrize(("n_classes", "n_rows"), [(2, 1), (5, 5), (52, 52)])
def test_an_integer_weight_takes_one_byte_and_an_output_at_most_ten_more(n_classes, n_rows):
    network = Header(linear_model(200, n_classes), "int").network
    assert sum(constant.n_bytes for constant in network.constants) <= 200 * n_rows + 10 * n_classes
