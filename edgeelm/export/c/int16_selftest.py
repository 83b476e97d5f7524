"""`elm_selftest_i16`, and the `elm_selftest` of a header that has it: a window of noise, and a hash of all it gives."""

from typing import Any

import numpy as np

from edgeelm.export.c.code import Code, Constant
from edgeelm.export.c.int16_families import code, table
from edgeelm.export.c.selftest import INCREMENT, MAX_FLASH_WINDOW, MULTIPLIER, noise
from edgeelm.ir.counts import MOST_COUNT
from edgeelm.ir.generated import generated_examples
from edgeelm.ir.integer import IntegerModel


def int16_selftest(integer: IntegerModel) -> Code:
    assert integer.front
    model = integer.model
    samples = integer.front.scale.apply(generated_examples(model).x[:64]).reshape(-1, len(model.inputs.columns))
    # About the size of real windows, so that no feature saturates and hides an error.
    reach = np.clip(2 * samples.std(axis=0), 4, MOST_COUNT // 2).astype(np.int64)
    middle = np.clip(samples.mean(axis=0), reach - MOST_COUNT, MOST_COUNT - reach).astype(np.int64)
    window = (middle + (reach * noise(model.n_inputs).reshape(-1, len(middle)) >> 7)).reshape(1, -1)
    q, digest = integer.quantize_i16(window), 0
    for value in (*q[0].tolist(), *integer.predict_int(q)[0].tolist()):
        digest = (digest * MULTIPLIER + value) % 2**32
    tables = [
        table("test_middle", middle, "The self-test's window is noise that reaches this far about each middle."),
        table("test_reach", reach, ""),
    ]
    stored = Constant("window", window[0], "", "int16_t")
    numbers: dict[str, Any] = {"digest": digest, "multiplier": MULTIPLIER, "increment": INCREMENT}
    return code("selftest", tables, stored=stored if model.n_inputs <= MAX_FLASH_WINDOW else None, **numbers)
