"""The queue that carries samples from an interrupt to the main loop, and collects them into windows."""

import math

import numpy as np

from edgeelm.errors import warn
from edgeelm.export.c.code import Build, Code
from edgeelm.export.c.constants import Macro
from edgeelm.features import WindowFeatures
from edgeelm.features.orders import N_PARTS
from edgeelm.model import Inputs, Model
from edgeelm.model.ranges import clip_peak
from edgeelm.quantize import takes_counts

WAITING_SECONDS = 0.25  # that the ring covers by default, which is longer than a decision takes on most chips
FEWEST_WAITING = 32  # samples: the FIFO of many motion sensors, which is read in one go
MOST_WAITING_BYTES = 4096  # 170 ms of one channel's counts at 12 kHz, and a quarter of the RAM of a small Cortex-M0
MOST_WAITING_BYTES_ON_AVR = 64  # as much as an Uno gives its serial port
LARGE_WINDOW_BYTES_ON_AVR = 1024  # half of an Uno's RAM; beside a larger window, the ring gets half as much
TRIGGER_SHARE = 0.25  # of the peak of a quiet clip


def waiting_samples(inputs: Inputs, value_bytes: int, on_avr: bool, reduced: bool = False) -> int:
    """Return the default of NAME_QUEUE_SAMPLES, for counts of 2 bytes or floats of 4.

    Beside a `reduced` window the ring gets half as much, or it would take most of the RAM.
    """
    samples = inputs.window  # as in double buffering
    if inputs.sample_rate:
        # A power of two suits DMA blocks, and stays the same when the rate is measured a little differently.
        in_time = 2 ** math.ceil(math.log2(max(FEWEST_WAITING, WAITING_SECONDS * inputs.sample_rate)))
        samples = min(samples, in_time)
    sample_bytes = value_bytes * len(inputs.columns)
    most_bytes = MOST_WAITING_BYTES_ON_AVR if on_avr else MOST_WAITING_BYTES // 2 if reduced else MOST_WAITING_BYTES
    if on_avr and inputs.window * sample_bytes > LARGE_WINDOW_BYTES_ON_AVR:
        most_bytes //= 2
    return max(1, min(samples, most_bytes // sample_bytes))


def reduces_window(model: Model, in_counts: bool) -> bool:
    """Return whether the queue holds only what the orders need of a window, in place of its samples."""
    return in_counts and isinstance(model.stages[0], WindowFeatures) and model.stages[0].is_reduced


def _hop(inputs: Inputs, reduced: bool) -> int:
    """Return the default of NAME_HOP. A reduced window can only move on by whole parts."""
    if inputs.hop >= inputs.window or not reduced:
        return inputs.hop
    part = inputs.window // N_PARTS
    return part * max(1, round(inputs.hop / part))


def warn_of_another_hop(model: Model, precision: str) -> None:
    """Warn if the device would cut other windows from a signal than `predict` and `run` do."""
    hop = _hop(model.inputs, reduces_window(model, takes_counts(model, precision)))
    if hop != model.inputs.hop:
        warn(
            f"The device will judge a window every {hop:,} samples, where this model's hop is {model.inputs.hop:,}, "
            f"because it keeps the window in {N_PARTS} parts. For the same windows as in predict, use --hop {hop}."
        )


def queue_code(build: Build) -> Code | None:
    """Return `elm_put` and `elm_take`, unless the model reads rows of a table."""
    inputs = build.model.inputs
    if inputs.source == "table":
        return None
    # Each kind has a suffix for its functions, a type of value and a type of queue. The plain name is the usual one's.
    if build.counts:
        kinds, value_bytes = [("_i16", "int16_t", "elm_queue"), ("", "float", "elm_queue_float")], 2
    else:
        kinds, value_bytes = [("", "float", "elm_queue")], 4
    note = "To collect windows from an interrupt or from DMA, see elm_put and elm_take."
    sizes = [("WINDOW", inputs.window, "samples in x"), ("N_CHANNELS", len(inputs.columns), "values in a sample")]
    return Code("queue.j2", notes=[note], defines=sizes, macros=_triggers(build) if inputs.clips else []).given(
        hop=_hop(inputs, build.reduced),
        kinds=kinds,
        waiting=waiting_samples(inputs, value_bytes, on_avr=False, reduced=build.reduced),
        waiting_on_avr=waiting_samples(inputs, value_bytes, on_avr=True),
    )


def _triggers(build: Build) -> list[Macro]:
    """Return the levels that start a clip. The quietest clips of training cross them early on."""
    levels = TRIGGER_SHARE * clip_peak(build.model)
    macros = [Macro("TRIGGER", levels, "how far from rest a channel is as a clip starts", public=True)]
    if build.counts:
        counts = np.clip(levels * build.counts.scale.per_unit, 1, 2**16).astype(np.int64)
        macros.append(Macro("TRIGGER_I16", counts, "the same in counts", "int", public=True))
    return macros
