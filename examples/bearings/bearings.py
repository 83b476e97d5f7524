"""From bearing recordings to firmware. It prints each command that it runs.

    python examples/bearings/bearings.py [RECORDINGS] [-o DIR]

RECORDINGS holds LABEL/FILE, or train/LABEL/FILE and test/LABEL/FILE. Without it, recordings are simulated.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.io import wavfile
from scipy.signal import lfilter

from edgeelm.export.board_file import load_board
from edgeelm.firmware.toolchains import missing_tools

BOARD = "cortex-m4f"
RATE = 12_000
# A defect is struck so many times a turn, and each blow rings a resonance of the housing, in Hz.
FAULTS = {"healthy": None, "outer race": (3.6, 3400), "inner race": (5.4, 2700), "ball": (4.7, 4300)}
SPEEDS = {"train": (1800, 1770, 1740), "test": (1710,)}  # rpm, falling with the load


def simulated_recording(fault: tuple[float, float] | None, rpm: float, rng: np.random.Generator) -> np.ndarray:
    turns = np.arange(3 * RATE) / RATE * rpm / 60
    signal = sum(np.sin(2 * np.pi * (k * turns + rng.random())) / k for k in (1, 2, 3)) + rng.normal(0, 0.3, len(turns))
    if fault:
        blows = np.diff(np.floor(fault[0] * turns), prepend=0) * rng.uniform(0.5, 1.5, len(turns))
        signal += lfilter([2.5], [1, -2 * 0.93 * np.cos(2 * np.pi * fault[1] / RATE), 0.93**2], blows)
    return (1500 * rng.uniform(0.8, 1.2) * signal).astype(np.int16)


def simulate(folder: Path) -> Path:
    rng = np.random.default_rng(0)
    for part, speeds in SPEEDS.items():
        for label, fault in FAULTS.items():
            (folder / part / label).mkdir(parents=True, exist_ok=True)
            for rpm in speeds:
                wavfile.write(folder / part / label / f"{rpm}rpm.wav", RATE, simulated_recording(fault, rpm, rng))
    print(f"Wrote simulated recordings to {folder}.")
    return folder


def edgeelm(*words: object) -> None:
    print(f"\n$ edgeelm {shlex.join(map(str, words))}", flush=True)
    if status := subprocess.call([sys.executable, "-m", "edgeelm", *map(str, words)]):
        sys.exit(status)


def main(recordings: Path | None, output: Path) -> None:
    recordings, model = recordings or simulate(output / "simulated"), output / "bearing.elm"
    has_test = (recordings / "train").is_dir() and (recordings / "test").is_dir()
    edgeelm("train", recordings / "train" if has_test else recordings, "--window", 1024, "-o", model)
    if has_test:
        edgeelm("evaluate", model, recordings / "test")
        edgeelm("report", model, "--data", recordings / "test", "--quick", "-o", output / "report.html")
    edgeelm("export", model, "-o", output)
    board = load_board(BOARD)
    if missing_tools(board):
        print(f"\nTo build and emulate the firmware too: {board.install_command}")
    else:
        edgeelm("firmware", model, "--board", BOARD, "-o", output / "firmware")
    print(f"\n{Path(__file__).with_name('monitor.c')} shows how to feed bearing.h one sample at a time.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="?", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("bearings-out"))
    main(**vars(parser.parse_args()))
