"""From `capture` through `train` to `run`, with a simulated sensor on a pseudo-terminal. It needs Linux or macOS.

    python examples/live/live.py [-o DIR]

The sensor is an accelerometer on a fan, which prints its samples as Capture.ino does. With a real board, give the same
commands its port, such as /dev/ttyACM0.
"""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path

import numpy as np

RATE, FAN_HZ, AT_A_TIME = 800, 24, 8
STATES = {"normal": (100, 20), "unbalanced": (400, 20), "rattling": (100, 150)}  # counts of hum, and of noise
RECORDED_SECONDS, SHOWN_SECONDS = 4, 3


class Sensor:
    """A simulated board that prints samples in real time, for as long as this program runs."""

    def __init__(self) -> None:
        self.state = "normal"
        self._near, far = os.openpty()
        tty.setraw(far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(far)
        threading.Thread(target=self._print, daemon=True).start()

    def _print(self) -> None:
        rng, start, count = np.random.default_rng(0), time.monotonic(), 0
        while True:
            seconds = (count + np.arange(AT_A_TIME)) / RATE
            hum, noise = STATES[self.state]
            turns = 2 * np.pi * FAN_HZ * seconds
            samples = hum * np.column_stack([np.sin(turns), np.cos(turns)]) + rng.normal(0, noise, (AT_A_TIME, 2))
            lines = [
                f"micros:{1e6 * t:.0f} x:{x:.0f} y:{y:.0f}\r\n" for t, (x, y) in zip(seconds, samples, strict=True)
            ]
            with suppress(BlockingIOError):  # nobody listens, and a board prints all the same
                os.write(self._near, "".join(lines).encode())
            count += AT_A_TIME
            time.sleep(max(0, start + count / RATE - time.monotonic()))


def start(*words: object) -> subprocess.Popen:
    print(f"\n$ edgeelm {shlex.join(map(str, words))}", flush=True)
    return subprocess.Popen([sys.executable, "-m", "edgeelm", *map(str, words)])


def edgeelm(*words: object) -> None:
    if status := start(*words).wait():
        sys.exit(status)


def main(output: Path) -> None:
    sensor, recordings, model, state = Sensor(), output / "simulated", output / "fan.elm", output / "fan.state"
    for label in STATES:
        sensor.state = label
        edgeelm("capture", sensor.port, "--label", label, "--seconds", RECORDED_SECONDS, "-o", recordings)
    edgeelm("train", recordings, "--window", 128, "--hop", 64, "--features", "stats", "-o", model)

    sensor.state = "normal"
    state.unlink(missing_ok=True)  # it would be that of an earlier model
    running = start("run", model, sensor.port, "--state", state)
    while not state.exists() and running.poll() is None:  # it is first written once the port is open
        time.sleep(0.1)
    for label in STATES:
        sensor.state = label
        time.sleep(SHOWN_SECONDS)
    running.send_signal(signal.SIGINT)
    sys.exit(running.wait())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, default=Path("live-out"))
    main(**vars(parser.parse_args()))
