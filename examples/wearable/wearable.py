"""A wearable: from an accelerometer's counts to a steady activity on a Cortex-M0, with no floating point.

    python examples/wearable/wearable.py [RECORDINGS] [--rate HZ] [-o DIR]

RECORDINGS holds train/LABEL/FILE and test/LABEL/FILE, of different people, with a name such as user3 in each file's.
Without it, recordings are simulated.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

COUNTS_A_G = 4096
# Steps a second, and their force in g. A classifier must choose, so doing nothing needs a class too.
ACTIVITIES = {"idle": (0.3, 0.01), "walking": (1.8, 0.3), "running": (2.8, 0.9)}
PEOPLE = {"train": range(1, 7), "test": range(7, 9)}


def simulate(folder: Path, rate: float) -> Path:
    rng, seconds = np.random.default_rng(0), np.arange(3000)[:, None] / rate
    for part, people in PEOPLE.items():
        for label, (pace, force) in ACTIVITIES.items():
            (folder / part / label).mkdir(parents=True, exist_ok=True)
            for person in people:
                phase = 2 * np.pi * pace * rng.uniform(0.9, 1.1) * seconds * [0.5, 1, 1] + rng.uniform(0, 6, 3)
                motion = (np.sin(phase) + 0.3 * np.sin(2 * phase)) * [0.4, 0.6, 1] * force * rng.uniform(0.8, 1.2)
                g = rng.normal([0, 0, 1], 0.1) + motion + rng.normal(0, 0.02 + 0.1 * force, motion.shape)
                path = folder / part / label / f"user{person}.csv"
                np.savetxt(path, COUNTS_A_G * g, "%d", ",", header="ax,ay,az", comments="")
    print(f"Wrote simulated recordings to {folder}.")
    return folder


def edgeelm(*words: object) -> None:
    print(f"\n$ edgeelm {shlex.join(map(str, words))}", flush=True)
    if status := subprocess.call([sys.executable, "-m", "edgeelm", *map(str, words)]):
        sys.exit(status)


def main(recordings: Path | None, rate: float, output: Path) -> None:
    recordings, model = recordings or simulate(output / "simulated", rate), output / "activity.elm"
    reading = ["--window", 128, "--sample-rate", rate, "--group-from", r"user\d+"]
    chip = ["--board", "cortex-m0", "--precision", "int", "--flash", "8k", "--ram", "2k"]
    edgeelm("train", recordings / "train", *reading, *chip, "-o", model)
    edgeelm("evaluate", model, recordings / "test", "--steady", "--require", "steady.accuracy>=0.9")
    edgeelm("export", model, "--c-header", "-o", output)
    print(f"\n{Path(__file__).with_name('main.c')} feeds activity.h one sample at a time.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="?", type=Path)
    parser.add_argument("--rate", type=float, default=50, help="samples a second (default: 50)")
    parser.add_argument("-o", "--output", type=Path, default=Path("wearable-out"))
    main(**vars(parser.parse_args()))
