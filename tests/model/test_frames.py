"""A model takes a data frame of any numeric type."""

import numpy as np
import pandas as pd
import pytest

from tests.export.models import with_text_and_gaps
from tests.support import random_model


@pytest.mark.parametrize("dtype", ["int64", "Int64", "float32"])
def test_a_frame_of_whole_numbers_gives_the_answers_of_an_array(dtype):
    model = random_model()
    rows = np.random.default_rng(0).integers(-3, 4, (20, model.n_inputs))
    frame = pd.DataFrame(rows, columns=model.inputs.names()).astype(dtype)
    np.testing.assert_array_equal(model.outputs(frame), model.outputs(rows))


def test_a_missing_integer_is_a_gap():
    model = with_text_and_gaps()
    frame = pd.DataFrame({"flow": pd.array([1, None], "Int64"), "pump": ["a", "b"], "id": [1, 2], "temp": [0, 1]})
    np.testing.assert_array_equal(model.outputs(frame), model.outputs([[1, 0, 1, 0], [np.nan, 1, 2, 1]]))
