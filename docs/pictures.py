"""Draw the tutorials' pictures again, from the folders in which they were followed. It needs Chromium.

PYTHONPATH=. python docs/pictures.py TABLE_FOLDER VIBRATION_FOLDER GESTURES_FOLDER
"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from tests.report.page.test_in_chromium import chromium

DOCS = Path(__file__).resolve().parent
COLOURS = ("#0072b2", "#d55e00", "#009e73")  # which colour-blind readers can tell apart


def draw_table(folder: Path) -> None:
    table = pd.read_csv(folder / "pumps.csv")
    figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
    for state, colour, marker in zip(("clogged", "normal", "worn"), COLOURS, "^ox", strict=True):
        rows = table[table["state"] == state]
        axes.scatter(rows["flow"], rows["pressure"], s=12, color=colour, marker=marker, label=state)
    axes.set(xlabel="flow (m³/h)", ylabel="pressure (bar)", title="The 900 simulated rows of pumps.csv")
    axes.legend()
    figure.savefig(DOCS / "tutorial-table.png")


def photograph_report(folder: Path) -> None:
    picture = DOCS / "tutorial-vibration.png"
    chromium((folder / "pump.html").resolve(), f"--screenshot={picture}", "--window-size=860,760", "--hide-scrollbars")


def draw_gestures(folder: Path) -> None:
    figure, panels = plt.subplots(1, 3, figsize=(8, 2.8), sharey=True, layout="constrained")
    for axes, label in zip(panels, ("idle", "shake", "circle"), strict=True):
        text = (folder / "recordings" / label / "run1.txt").read_text()
        samples = np.array(re.findall(r"micros:(\d+) x:(\d+) y:(\d+) z:(\d+)", text), dtype=float)[:200]
        seconds = (samples[:, 0] - samples[0, 0]) / 1e6
        for name, counts, colour in zip("xyz", samples[:, 1:].T, COLOURS, strict=True):
            axes.plot(seconds, counts, color=colour, linewidth=1, label=name)
        axes.set(title=f"{label} (simulated)", xlabel="seconds")
    panels[0].set_ylabel("ADC counts")
    panels[0].legend(ncols=3, loc="lower center", columnspacing=1, handlelength=1)
    figure.savefig(DOCS / "tutorial-gestures.png")


if __name__ == "__main__":
    for draw, folder in zip((draw_table, photograph_report, draw_gestures), sys.argv[1:], strict=True):
        draw(Path(folder))
