"""Twelve sets of the UCR and UEA archives in 16 KB, as integers through the compiled header, beside MiniRocket.

    python benchmarks/archive.py [ours] [minirocket]

`minirocket` needs aeon. Exits with 1 if a target is missed.
"""

import resource
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from public_data import TABLES
from recordings import cpu_seconds, through_header
from targets import Result, run

from edgeelm import EdgeElmWarning, Model, Settings, chip_budget, train

ARCHIVE = TABLES.parent / "archive"
LEAST_MEAN, MOST_MEAN_SECONDS, MOST_MB = 85.5, 10, 1024


def trained(windows: np.ndarray, labels: np.ndarray) -> Model:
    """Return what `edgeelm train --precision int --board cortex-m4f --flash 16k` makes of one file a window."""
    with tempfile.TemporaryDirectory() as folder:
        for number, (window, label) in enumerate(zip(windows, labels, strict=True)):
            Path(folder, str(label)).mkdir(exist_ok=True)
            np.save(Path(folder, str(label), f"{number}.npy"), window)
        return train(
            folder, settings=Settings(budget=chip_budget(flash=16 * 1024, board="cortex-m4f", precision="int"))
        )


def ours() -> Iterator[Result]:
    scores, seconds = [], []
    for path in sorted(ARCHIVE.glob("*.npz")):
        data, start = np.load(path), cpu_seconds()
        model = trained(data["X_train"], data["y_train"])
        seconds.append(cpu_seconds() - start)
        decisions = through_header(model, data["X_test"].reshape(len(data["X_test"]), -1))[:, 0].astype(int)
        answers = np.array([str(label) for label in model.head.labels])[decisions]
        scores.append(100 * np.mean(answers == data["y_test"].astype(str)))
        spent = model.training["budget"]
        figures = f"{model.hidden.n_in:,}; {spent['flash_bytes']:,}; {spent['instructions']:,}; {seconds[-1]:.1f}"
        yield Result(
            f"{path.stem}: accuracy; features; flash; instructions; CPU seconds", f"{scores[-1]:.1f}; {figures}"
        )
    yield Result("Mean accuracy", f"{np.mean(scores):.2f}", f"≥ {LEAST_MEAN}", np.mean(scores) >= LEAST_MEAN)
    mean, peak = np.mean(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    yield Result("Mean CPU seconds to train", f"{mean:.1f}", f"≤ {MOST_MEAN_SECONDS}", mean <= MOST_MEAN_SECONDS)
    yield Result("Peak MB", f"{peak:,}", f"≤ {MOST_MB:,}", peak <= MOST_MB)


def minirocket() -> Iterator[Result]:
    """It has any size: about 10,000 features in floats. It chooses its ridge penalty by leaving one out."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    scores = []
    for path in sorted(ARCHIVE.glob("*.npz")):
        data = np.load(path)
        rocket = MiniRocketClassifier(random_state=0).fit(data["X_train"].transpose(0, 2, 1), data["y_train"])
        scores.append(100 * rocket.score(data["X_test"].transpose(0, 2, 1), data["y_test"]))
        yield Result(f"{path.stem}: MiniRocket", f"{scores[-1]:.1f}")
    yield Result("Mean of MiniRocket", f"{np.mean(scores):.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", EdgeElmWarning)
    sys.exit(run(ours, minirocket))
