"""The feature search on public recordings, and two rivals of any size. `signals.py` runs these."""

import resource
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from public_data import TABLES
from sklearn.ensemble import RandomForestClassifier
from targets import Result

from edgeelm import DataOptions, Model, Settings, SignalOptions, WindowTransformer, chip_budget, train
from edgeelm.data import read_blocks, read_training
from edgeelm.export import to_c_header

SIGNALS = TABLES.parent / "signals"
MOST_SECONDS, MOST_MB = 90, 2048
DRIVER = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static int16_t x[M_N_INPUTS];
    int32_t y[M_N_INT_OUTPUTS];
    while (fread(x, sizeof x, 1, stdin) == 1) {
        const int decision = m_predict_i16(x, y);
        printf("%d %.9g\\n", decision, (double)m_dequantize(y[0], 0));
    }
    return 0;
}
"""


@dataclass(frozen=True)
class Data:
    folder: Path
    target: float  # the least accuracy in %, or the most RMSE
    options: DataOptions
    regresses: bool = False

    def part(self, name: str) -> Path:
        return self.folder / (f"{name}.csv" if self.regresses else name)

    def test_rows(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        """For a regression, the last window of each unit."""
        blocks = list(read_blocks(self.part("test"), model, targets=True))
        x, y = np.vstack([rows.x for rows in blocks]), np.concatenate([rows.y[:, 0] for rows in blocks])
        if not self.regresses:
            return x, y
        width = len(model.inputs.columns)
        last = np.r_[(x[1:, :-width] != x[:-1, width:]).any(axis=1), True]  # the next window does not continue it
        return x[last], y[last]

    def score(self, answers: np.ndarray, y: np.ndarray) -> float:
        return float(np.sqrt(np.mean((answers - y) ** 2)) if self.regresses else 100 * np.mean(answers == y))


LIVES = DataOptions(target=("rul",), group="unit", window=30, hop=1)
SETS = {
    "activity": Data(SIGNALS / "activity", 96.5, DataOptions()),
    "digits": Data(SIGNALS / "digits", 98, DataOptions(clips=True)),
    "gestures": Data(SIGNALS / "gestures", 76, DataOptions()),
    "heartbeats": Data(SIGNALS / "heartbeats", 90, DataOptions()),
    "appliances": Data(SIGNALS / "appliances", 88, DataOptions()),
    "bearing": Data(TABLES.parent / "bearing", 99.5, DataOptions()),
    "speeds": Data(SIGNALS / "speeds", 99.5, DataOptions()),
    "turbofan": Data(SIGNALS / "turbofan", 13.5, LIVES, regresses=True),
}


def through_header(model: Model, x: np.ndarray) -> np.ndarray:
    """What the compiled m_predict_i16 gives for each window's counts: its decision, and its first output."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.h").write_text(to_c_header(model, "m", "int"), encoding="utf-8")
        Path(folder, "main.c").write_text(DRIVER, encoding="utf-8")
        subprocess.run(["cc", "-O2", "main.c", "-o", "main"], cwd=folder, check=True)
        counts = model.inputs.counts.apply(x).astype(np.int16).tobytes()
        return np.loadtxt(subprocess.check_output([Path(folder, "main")], input=counts).decode().splitlines())


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def search(names: Iterable[str] = SETS) -> Iterator[Result]:
    for name in names:
        data, start = SETS[name], cpu_seconds()
        budget = chip_budget(flash=16 * 1024, board="cortex-m4f", precision="int")
        model = train(data.part("train"), data.options, Settings(budget=budget))
        seconds, peak = cpu_seconds() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        x, y = data.test_rows(model)
        score, spent = data.score(through_header(model, x)[:, int(data.regresses)], y), model.training["budget"]
        met = score <= data.target if data.regresses else score >= data.target
        yield Result(f"{name}, in 16 KB", f"{score:.2f}", f"{'≤' if data.regresses else '≥'} {data.target}", met)
        families = ", ".join(family.kind for family in model.stages[0].families)
        kept = f"{model.hidden.n_in} ({families}); {spent['flash_bytes']:,}; {spent['instructions']:,}"
        yield Result("… features; flash; instructions", kept)
        most = f"≤ {MOST_SECONDS}; {MOST_MB:,}", seconds <= MOST_SECONDS and peak <= MOST_MB
        yield Result("… CPU seconds to train; peak MB so far", f"{seconds:.0f}; {peak:,}", *most)


def rivals(names: Iterable[str] = SETS) -> Iterator[Result]:
    """Score the rivals on the same windows. MiniRocket chooses its ridge penalty by leaving one out.

    The set for regression is left out: its windows are so many that the rivals need gigabytes and over ten minutes.
    """
    from aeon.classification.convolution_based import MiniRocketClassifier

    for name in names:
        if SETS[name].regresses:
            continue
        data, fixed = SETS[name], Settings(8, "relu", 1.0, effort="fast")
        reader = train(data.part("train"), data.options, fixed, signals=SignalOptions("stats"))
        rows, (test_x, test_y) = read_training([data.part("train")], data.options), data.test_rows(reader)
        x, later = (np.reshape(each, (len(each), reader.inputs.window, -1)) for each in (rows.x, test_x))
        y, features = rows.y[:, 0], WindowTransformer("stats,bands").fit(x)
        forest = RandomForestClassifier(100, random_state=0)
        by_forest = forest.fit(features.transform(x), y).predict(features.transform(later))
        rocket = MiniRocketClassifier(random_state=0).fit(x.transpose(0, 2, 1), y.astype(int))
        scores = [data.score(answers, test_y) for answers in (by_forest, rocket.predict(later.transpose(0, 2, 1)))]
        yield Result(f"{name}: forest on `stats,bands`; MiniRocket", "; ".join(f"{score:.2f}" for score in scores))
