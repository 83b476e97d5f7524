"""`edgeelm simulate` as functions: made-up machines, so that the tutorials need no hardware.

Every figure here is invented to look plausible. A score on this data says nothing about a real machine.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

import numpy as np

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.model import Floats

# A table of a pump's slow readings.
READINGS = "flow,pressure,current,temperature"
# What each state does to the readings: to the first three as factors, and to the temperature in degrees.
STATES = {"normal": (1, 1, 1, 0), "clogged": (0.88, 1.05, 0.95, 1), "worn": (0.97, 0.88, 1.04, 3)}
NOISE = (0.8, 0.08, 0.15, 2.0)  # of each sensor, in its own unit

# A pump's vibration, in snapshots over three weeks.
VIBRATION_HZ, SNAPSHOT_SAMPLES, HOURS_APART = 1600, 4096, 4
FIRST_DAY = datetime(2026, 3, 2)
TRAINING_DAYS, HEALTHY_DAYS, ALL_DAYS = 7, 14, 21
SHAFT_HZ, VANES, RINGING_HZ = 49, 6, 620
COUNTS_PER_G = 2048

# A board with an accelerometer, on serial ports.
GESTURE_HZ, LINES_AT_A_TIME = 100, 4
AT_REST = np.array([338, 338, 406])  # ADC counts of an analogue accelerometer that lies flat
# How many times a second the hand goes to and fro, and how far each of the three axes swings, in counts.
GESTURES = {"idle": (0.3, (2, 2, 1)), "shake": (4.0, (70, 10, 15)), "circle": (1.5, (35, 35, 5))}
MIXED, SECONDS_EACH = "mixed", 4  # the port that makes each gesture in turn
PHASES = np.array([0, np.pi / 2, 1])  # x and y are a quarter of a turn apart, as they are on a circle


def table_files() -> dict[str, str]:
    """Return the text of each file: labelled rows to train on and to test on, and a log in which the pump clogs."""
    rng = np.random.default_rng(0)

    def readings(state: str) -> str:
        speed = rng.uniform(0.8, 1)  # flow follows the speed, pressure its square, and current its cube
        flow, pressure, current, warming = STATES[state]
        true = [40 * speed * flow, 4 * speed**2 * pressure, 12 * speed**3 * current, 20 + 30 * speed + warming]
        return ",".join(f"{value:.2f}" for value in rng.normal(true, NOISE))

    def labelled(n_rows: int) -> str:
        rows = [f"{readings(state)},{state}\n" for state in rng.choice(list(STATES), n_rows)]
        return f"{READINGS},state\n" + "".join(rows)

    today = [f"{readings(state)}\n" for state in ["normal"] * 20 + ["clogged"] * 20]
    return {"pumps.csv": labelled(900), "test.csv": labelled(300), "today.csv": f"{READINGS}\n" + "".join(today)}


def vibration_files() -> dict[str, str]:
    """Return the text of each file: a healthy week to train on, another, and one in which a bearing wears."""
    rng, files = np.random.default_rng(0), {}
    for hour in range(0, 24 * ALL_DAYS, HOURS_APART):
        day = hour / 24
        folder = "healthy" if day < TRAINING_DAYS else "service/healthy" if day < HEALTHY_DAYS else "service/worn"
        wear = max(0, day - HEALTHY_DAYS) / (ALL_DAYS - HEALTHY_DAYS)
        counts = "".join(f"{value:.0f}\n" for value in COUNTS_PER_G * _vibration(wear, rng))
        name = f"{FIRST_DAY + timedelta(hours=hour):%Y-%m-%d_%H-%M}.csv"
        files[f"{folder}/{name}"] = f"vibration\n{counts}"
    return files


def _vibration(wear: float, rng: np.random.Generator) -> Floats:
    """Return one snapshot in g: the hum of the shaft and the vanes, noise, and the ringing of a worn bearing."""
    seconds = np.arange(SNAPSHOT_SAMPLES) / VIBRATION_HZ + rng.random()
    turns, load = 2 * np.pi * SHAFT_HZ * seconds, rng.uniform(0.9, 1.1)
    hum = load * (0.5 * np.sin(turns) + 0.4 * np.sin(VANES * turns))
    ringing = 0.7 * wear * np.sin(2 * np.pi * RINGING_HZ * seconds)
    return hum + ringing + rng.normal(0, 0.2, SNAPSHOT_SAMPLES)


@contextmanager
def serial_ports(folder: Path, force: bool) -> Iterator[dict[str, int]]:
    """Make a pseudo-terminal for each gesture, with a link to it in `folder`, and yield the ends to write to."""
    if not hasattr(os, "openpty"):
        raise EdgeElmError("Simulated serial ports need Linux or macOS. On Windows, run this under WSL.")
    import tty

    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        ports = {}
        for name in (*GESTURES, MIXED):
            link = folder / name
            if os.path.lexists(link) and not force:
                raise UsageError(f"{link} exists. Stop the other simulated board, or replace it with --force.")
            ports[name], far_end = os.openpty()
            stack.callback(os.close, ports[name])
            stack.callback(os.close, far_end)
            tty.setraw(far_end)
            os.set_blocking(ports[name], False)
            link.unlink(missing_ok=True)
            link.symlink_to(os.ttyname(far_end))
            stack.callback(link.unlink, missing_ok=True)
        yield ports


def print_gestures(ports: Mapping[str, int]) -> None:
    """Print samples to each port in real time, as Capture.ino does, until the program is interrupted."""
    rng, start = np.random.default_rng(0), time.monotonic()
    for first in count(0, LINES_AT_A_TIME):
        seconds = (first + np.arange(LINES_AT_A_TIME)) / GESTURE_HZ
        in_turn = list(GESTURES)[int(seconds[0] / SECONDS_EACH) % len(GESTURES)]
        for name, port in ports.items():
            lines = [_gesture_line(in_turn if name == MIXED else name, second, rng) for second in seconds]
            with suppress(BlockingIOError):  # nobody listens, and a board prints all the same
                os.write(port, "".join(lines).encode())
        time.sleep(max(0, start + seconds[-1] - time.monotonic()))


def _gesture_line(gesture: str, second: float, rng: np.random.Generator) -> str:
    pace, swing = GESTURES[gesture]
    # No hand is steady, so the pace and the force waver.
    angle = 2 * np.pi * pace * (second + 0.05 * np.sin(2 * second))
    force = 1 + 0.25 * np.sin(1.7 * second)
    x, y, z = rng.normal(AT_REST + force * np.array(swing) * np.sin(angle + PHASES), 2)
    return f"micros:{1e6 * second:.0f} x:{x:.0f} y:{y:.0f} z:{z:.0f}\r\n"
