"""One emulated image runs two weights files in turn."""

import numpy as np
import pytest

from tests.firmware.two_weights import compared
from tests.support import need, random_model


@pytest.mark.parametrize(("board", "precision"), [("cortex-m0", "int"), ("cortex-m4f", "float32")])
def test_each_file_gives_the_bits_of_its_fixed_header_in_at_most_5_percent_more_instructions(board, precision):
    need("arm-none-eabi-gcc", "qemu-system-arm")
    models = [random_model(16, (("relu", 24), ("sin", 12), ("tanh", 12)), seed=seed) for seed in (0, 1)]
    found = compared(models, precision, board, "predict")
    assert found.is_exact and found.ratio <= 1.05
    assert not np.array_equal(*found.answers)
