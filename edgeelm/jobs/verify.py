"""`edgeelm verify` as a function: a model's trial on the user's own board, over a serial port.

The board's side, which also shows the protocol, is firmware_stubs/examples/verify.h.
"""

import math
import re
import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import serial
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.data.formats.serial_lines import LineBuffer, open_port, read_waiting
from edgeelm.errors import EdgeElmError
from edgeelm.export.identity import model_id
from edgeelm.firmware.cost import queue_time
from edgeelm.firmware.project import SATURATED
from edgeelm.firmware.trials import monitor_problem
from edgeelm.harness.parity import Answers, Parity, compare
from edgeelm.harness.reference import Reference
from edgeelm.model import Model
from edgeelm.model.record import PRECISIONS
from edgeelm.quantize import quantize
from edgeelm.runtime.steady import is_monitored
from edgeelm.wording import names_of

Words = NDArray[np.uint32]

PROTOCOL = 1
CHECKSUM_FACTOR = 16777619  # the prime of FNV, as in verify.h
REQUESTS = {"hello": b"?", "predict": b"P", "step": b"S"}  # by the key of the reply
MOST_ROWS, FEWEST_ROWS = 64, 4
SENDING_SECONDS = 20  # fewer rows are sent if they would take longer than this
BITS_A_BYTE = 10  # on the wire, with the start and the stop bit
START_SECONDS = 10.0  # for the first reply, since opening the port restarts many boards
GREETING_SECONDS = 0.5  # between two tries at it
REPLY_SECONDS = 30.0  # for any later reply, which is far longer than an Uno takes for the largest model that it holds


class Greeting(NamedTuple):
    """What the firmware says of itself. A model of tables has a hop and a queue of 0."""

    protocol: int
    cycles_per_second: int
    hop: int
    queue_samples: int
    learns: int


@dataclass(frozen=True)
class BoardCost:
    """What one of the model's functions took on the board. A figure that the board cannot measure is None."""

    median_cycles: int | None
    max_cycles: int | None
    stack: int | None


@dataclass(frozen=True)
class Pace:
    """Whether a board decides as fast as its readings come.

    `load` is the share of the processor's time that deciding and the queue take. It goes by the median decision, so
    that one which an interrupt held up does not count for all. `waiting_samples` arrive during the slowest decision.
    """

    load: float
    waiting_samples: int
    queue_samples: int
    keeps_up: bool


@dataclass(frozen=True)
class Verification:
    model_id: str
    precision: str
    parity: Parity
    calls: dict[str, BoardCost]  # by the function's name without the prefix; the last is the one that decides
    cycles_per_second: int
    pace: Pace | None  # None without a counter, or without a rate of readings
    learns: bool


def verify(model: Model, port: str, baud: int = 115200) -> Verification:
    """Send generated rows to a board that calls NAME_verify, and compare its answers with the model's.

    Parameters
    ----------
    model : Model
        The model that the board's header was exported from. The board's model id tells the precision.
    port : str
        The board's serial port, such as "/dev/ttyACM0" or "COM3".
    baud : int
        The port's speed.

    Returns
    -------
    Verification
        What `edgeelm verify --json` prints. Its `parity` says whether the board gave the model's answers.

    Examples
    --------
    >>> verify(load("pump.elm"), "/dev/ttyACM0").parity.passed  # doctest: +SKIP
    True
    """
    with open_port(port, baud) as device:
        link = Link(device)
        try:
            greeting = link.greet()
            model = model if greeting.learns else model.frozen()
            precision = _precision_of(model, link)
            reference = _reference(model, precision, baud)
            rows = reference.x if reference.counts is None else reference.counts
            # A blank detector's monitor decides nothing until it has learned.
            keys = ["predict", "step"] if is_monitored(model) and not model.is_blank else ["predict"]
            replies = link.run(rows, keys)
        except serial.SerialException as error:
            raise EdgeElmError(f"{port}: the connection was lost ({error}). Check the cable and the power.") from error

    parity = _parity(model, reference, replies["predict"])
    problems = parity.problems
    if "step" in replies:
        decisions, _, _, severities = replies["step"].view(np.int32).T
        if problem := monitor_problem(model, precision, reference, decisions, severities):
            problems = [*problems, f"its monitor {problem}"]
    if any(np.any(words[:, 2] == SATURATED) for words in replies.values()):
        problems = [*problems, "its stack reached stack_limit, so give it more"]
    suffix = "" if reference.counts is None else "_i16"
    names = {"predict": f"predict{suffix}", "step": f"monitor_step{suffix}"}
    calls = {names[key]: _cost(words) for key, words in replies.items()}
    return Verification(
        model_id=link.model_id,
        precision=precision,
        parity=replace(parity, problems=problems),
        calls=calls,
        cycles_per_second=greeting.cycles_per_second,
        pace=pace_of(model, precision, greeting, calls[names[keys[-1]]]),
        learns=bool(greeting.learns),
    )


class Link:
    """The requests to NAME_verify and its replies. Whatever else the board prints is passed over."""

    def __init__(self, device: serial.Serial) -> None:
        self._device, self._buffer = device, LineBuffer()
        self._messages: list[str] = []
        self.port, self.model_id = device.port, ""

    def greet(self) -> Greeting:
        """Wait until the board answers. That also starts its monitor afresh."""
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            words = self._request("hello", [], GREETING_SECONDS)
            if words is None:
                continue
            if words[0] != PROTOCOL or len(words) != len(Greeting._fields):
                raise EdgeElmError(f"{self.port}: the board has another release's verify header. Write it again.")
            return Greeting(*words.tolist())
        raise EdgeElmError(
            f"{self.port}: no answer came.{self._said()} Check that the firmware calls NAME_verify, and that --baud "
            f"{self._device.baudrate} is its speed. For the C, run: edgeelm verify MODEL --header"
        )

    def run(self, rows: NDArray[Any], keys: list[str]) -> dict[str, Words]:
        """Return, for each key, the board's reply to each row."""
        self.greet()  # its read may have given up while the answers were being worked out here
        replies: dict[str, list[Words]] = {key: [] for key in keys}
        for index, row in enumerate(rows):
            progress.advance("Verifying", index, len(rows))
            values = row.view(f"u{row.itemsize}").tolist()
            for key in keys:
                words = self._request(key, values, REPLY_SECONDS)
                if words is None:
                    raise EdgeElmError(
                        f"{self.port}: the board stopped answering at row {index + 1}.{self._said()} If it restarted, "
                        "give it more stack, or feed its watchdog in the function that reads."
                    )
                replies[key].append(words)
                values = []  # the board keeps the row
        progress.advance("Verifying", len(rows), len(rows))
        return {key: np.stack(words) for key, words in replies.items()}

    def _request(self, key: str, values: list[int], seconds: float) -> Words | None:
        """Return the numbers of the reply, or None if none comes within `seconds` of the request's last byte."""
        request = "".join(f"{value:x}," for value in values).encode() + REQUESTS[key]
        on_the_wire = len(request) * BITS_A_BYTE / self._device.baudrate  # minutes, for a long window on a slow port
        self._device.write_timeout = on_the_wire + REPLY_SECONDS  # or a board on USB that does not read would block
        self._device.write(request)
        deadline = time.monotonic() + on_the_wire + seconds
        while time.monotonic() < deadline:
            for line in self._buffer.add(read_waiting(self._device)):
                name, _, digits = (line or "").strip().partition(" ")
                if name == key and (words := _checked(digits, values)) is not None:
                    return words
                if name == key and key != "hello":  # a greeting is simply tried again
                    raise EdgeElmError(
                        f"{self.port}: bytes were lost or changed on the way, which says nothing about the model. "
                        "Let nothing else in the firmware use the port, or lower the baud rate at both ends."
                    )
                if name == "id":
                    self.model_id = digits
                elif line and name not in REQUESTS:
                    self._messages = [*self._messages[-2:], line]
        return None

    def _said(self) -> str:
        return f" The board said: {names_of(list(dict.fromkeys(self._messages)))}." if self._messages else ""


def _checked(digits: str, sent: list[int]) -> Words | None:
    """Return the numbers of a reply, or None unless its checksum covers them and the values that were sent."""
    if not re.fullmatch(r"([0-9a-f]{8}){2,}", digits):
        return None
    words = np.frombuffer(bytes.fromhex(digits), ">u4").astype(np.uint32)
    checksum = 0
    for word in [*sent, *words[:-1].tolist()]:
        checksum = (checksum + word + 1) * CHECKSUM_FACTOR % 2**32
    return words[:-1] if checksum == words[-1] else None


def _precision_of(model: Model, link: Link) -> str:
    ids = {model_id(model, precision): precision for precision in PRECISIONS}
    if link.model_id not in ids:
        known = " and ".join(f"{identity} as {precision}" for identity, precision in ids.items())
        raise EdgeElmError(
            f"{link.port}: the board holds the model {names_of([link.model_id])}, and this one is {known}. Export this "
            "model and flash it, or name the file that the board's header came from."
        )
    return ids[link.model_id]


def _reference(model: Model, precision: str, baud: int) -> Reference:
    reference = Reference.of(model, precision, MOST_ROWS)
    row = reference.x[0] if reference.counts is None else reference.counts[0]
    seconds_a_row = (2 * row.nbytes + row.size) * BITS_A_BYTE / baud  # two digits a byte, and a comma a value
    return reference.thinned(max(FEWEST_ROWS, int(SENDING_SECONDS / seconds_a_row)))


def _parity(model: Model, reference: Reference, words: Words) -> Parity:
    """Compare the replies to `predict`: the result, cycles, stack, outputs, and an integer network's own numbers."""
    whole = words.view(np.int32)
    results, y = whole[:, 0], whole[:, 3:]
    if reference.i16_answers is not None:
        return compare(reference, Answers(None, None, i16_answers=np.column_stack([results, y])))
    outputs = words.view(np.float32)[:, 3 : 3 + model.n_outputs]
    answers = Answers(results, None, outputs, learns_from_counts=reference.learner_outputs is not None)
    if reference.q is not None:
        # Float32 may round a feature to the neighbouring integer, so the network is held to the board's own features.
        q, int_y = np.split(y[:, model.n_outputs :], [reference.q.shape[1]], axis=1)
        reference = replace(reference, int_y=quantize(model).predict_int(q.astype(np.int64)).astype(np.int32))
        answers = replace(answers, q=q, int_y=int_y)
    return compare(reference, answers)


def _cost(words: Words) -> BoardCost:
    cycles, stack = words[:, 1], int(words[:, 2].max())
    known_stack = stack if 0 < stack < SATURATED else None
    if not cycles.any():
        return BoardCost(None, None, known_stack)
    return BoardCost(round(float(np.median(cycles))), int(cycles.max()), known_stack)


def pace_of(model: Model, precision: str, greeting: Greeting, deciding: BoardCost) -> Pace | None:
    """Return whether the board keeps up with the rate of training, at the hop that its firmware was built with."""
    inputs, clock = model.inputs, greeting.cycles_per_second
    if deciding.median_cycles is None or deciding.max_cycles is None or not clock:
        return None
    if inputs.source == "table":
        if not inputs.rows_per_hour:
            return None
        load = deciding.median_cycles / clock * inputs.rows_per_hour / 3600
        return Pace(load, 0, 0, load < 1)
    if not inputs.sample_rate:
        return None
    cycles = deciding.median_cycles + queue_time(model, precision, greeting.hop)
    load = cycles / clock * inputs.sample_rate / greeting.hop
    waiting = math.ceil(deciding.max_cycles / clock * inputs.sample_rate)
    return Pace(load, waiting, greeting.queue_samples, load < 1 and waiting <= greeting.queue_samples)
