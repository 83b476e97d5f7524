"""A pump monitor that is commissioned on site: one firmware image, made with no data, learns each pump's own normal.

    python examples/pump/pump.py [RECORDINGS] [--rate HZ] [--channels N] [-o DIR]

RECORDINGS holds healthy/FILE to learn from, and later runs as service/LABEL/FILE, where one label is "healthy".
Without it, recordings are simulated.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

# Seconds, unbalance at the shaft's frequency, and the hiss of cavitation.
RUNS = {
    "healthy/day1": (120, 0.0, 0.0),
    "service/healthy/day9": (120, 0.0, 0.0),
    "service/unbalance/day40": (15, 0.8, 0.0),
    "service/cavitation/day55": (15, 0.0, 0.2),
}
SHAFT_HZ, VANES = 49, 6
COUNTS_PER_G = 2048  # the files hold the accelerometer's counts, as the firmware will get them


def simulate(folder: Path, rate: float, channels: int) -> Path:
    rng = np.random.default_rng(0)
    for name, (seconds, unbalance, hiss) in RUNS.items():
        turns = 2 * np.pi * SHAFT_HZ * np.arange(int(seconds * rate))[:, None] / rate + np.arange(channels)
        hum = (0.5 + unbalance) * np.sin(turns) + 0.4 * np.sin(VANES * turns)
        noise = rng.normal(0, 0.2, turns.shape) + np.diff(rng.normal(0, hiss, turns.shape), axis=0, prepend=0)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / f"{name}.csv", np.round(COUNTS_PER_G * (hum + noise)), "%d", ",")
    print(f"Wrote simulated recordings to {folder}.")
    return folder


def edgeelm(*words: object) -> None:
    print(f"\n$ edgeelm {shlex.join(map(str, words))}", flush=True)
    if status := subprocess.call([sys.executable, "-m", "edgeelm", *map(str, words)]):
        sys.exit(status)


def main(recordings: Path | None, rate: float, channels: int, output: Path) -> None:
    recordings = recordings or simulate(output / "simulated", rate, channels)
    blank, commissioned = output / "pump.elm", output / "commissioned.elm"
    edgeelm("blank", "--channels", channels, "--window", 512, "--sample-rate", rate, "-o", blank)
    edgeelm("export", blank, "--c-header", "-o", output)
    # What the device will do, rehearsed on files.
    edgeelm("update", blank, recordings / "healthy", "-o", commissioned)
    edgeelm("evaluate", commissioned, recordings / "service")
    print(f"\n{Path(__file__).with_name('main.c')} does the same on the device, with pump.h.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="?", type=Path)
    parser.add_argument("--rate", type=float, default=1600, help="samples a second (default: 1600)")
    parser.add_argument("--channels", type=int, default=1)
    parser.add_argument("-o", "--output", type=Path, default=Path("pump-out"))
    main(**vars(parser.parse_args()))
