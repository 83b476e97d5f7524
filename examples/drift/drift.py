"""A simulated pump drifts, its classifier fails, and the classifier recovers by learning on an emulated board.

python examples/drift/drift.py [BOARD]
"""

import sys
from pathlib import Path

import numpy as np

from edgeelm import OnlineELMClassifier
from edgeelm.export import to_c_header
from edgeelm.firmware import run_program

LABELS = np.array(["bearing", "cavitation", "healthy"])
# Vibration in mm/s, pressure in bar, current in A and temperature in °C.
TYPICAL = np.array([[4.2, 5.0, 12.4, 66.0], [3.6, 4.2, 11.2, 58.0], [2.4, 5.0, 12.0, 57.0]])
SCATTER = np.array([0.35, 0.2, 0.3, 2.0])
WEAR = np.array([1.3, -0.5, 0.2, 7.0])  # a looser mount, a worn impeller and a hot summer
PHASES = [("As installed", 0, False), ("After drift", 1, False), ("While learning", 1, True), ("Afterwards", 1, False)]
ROWS_A_PHASE = 400


def readings(rng: np.random.Generator, count: int, wear: float) -> tuple[np.ndarray, np.ndarray]:
    classes = rng.integers(len(LABELS), size=count)
    return TYPICAL[classes] + wear * WEAR + SCATTER * rng.normal(size=(count, len(SCATTER))), classes


def rows_header(x: np.ndarray, labels: np.ndarray) -> str:
    cells = (", ".join(f"{value:.3f}f" for value in row) for row in x)
    lines = "".join(f"    {{{{{row}}}, {label}}},\n" for row, label in zip(cells, labels, strict=True))
    return f"static const struct row {{ float x[PUMP_N_INPUTS]; int label; }} rows[] BOARD_FLASH = {{\n{lines}}};\n"


def main(board: str = "cortex-m0") -> None:
    rng = np.random.default_rng(0)
    x, classes = readings(rng, 1000, wear=0)
    model = OnlineELMClassifier(n_hidden=16, forgetting=0.99).fit(x, LABELS[classes]).to_model()

    x, classes = map(np.concatenate, zip(*(readings(rng, ROWS_A_PHASE, wear) for _, wear, _ in PHASES), strict=True))
    labelled = np.repeat([teaches for _, _, teaches in PHASES], ROWS_A_PHASE)
    files = {
        "main.c": Path(__file__).with_name("main.c").read_text(encoding="utf-8"),
        "pump.h": to_c_header(model, "pump"),
        "rows.h": rows_header(x, np.where(labelled, classes, -1)),
    }
    run = run_program(board, files)

    print(f"Accuracy on simulated readings, on an emulated {board}:\n\n{'':16}{'Frozen':>8}{'Learning':>10}")
    right = [(run.array(key, np.int32)[:, 0] == classes).reshape(len(PHASES), -1) for key in ("frozen", "learning")]
    for (name, _, _), frozen, learning in zip(PHASES, *right, strict=True):
        print(f"{name:16}{frozen.mean():8.1%}{learning.mean():10.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
