"""`edgeelm train` with no flags on each table: test score, time, and the parity of both exports on the test rows.

    python benchmarks/accuracy.py [TABLE...]

Exits with 1 if a score is more than 1 point (0.02 σ) behind the tuned ELM, an export is off by 1e-4 σ, or the command
takes more than 6 s.
"""

import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
from public_data import NAMES, rows_of, table_head, table_row, test_score, trained, within

from edgeelm import Model
from edgeelm.harness import export_model
from edgeelm.model import Examples
from edgeelm.scoring.score import Score

# A plain ELM with its activation, weight scale, width (up to 512) and C tuned by leave-one-out.
TUNED_ELM = dict(zip(NAMES, (0.771, 0.951, 0.897, 0.945, 0.893, 0.9979, 0.517, 0.683, 0.337), strict=True))
MAX_SECONDS = 6


def largest_errors(name: str, model: Model) -> np.ndarray:
    """Export checks parity on the model's examples and raises on a mismatch, so every test row takes a turn as one."""
    x, y = rows_of(name, model)
    x, errors = x.astype(np.float32), []
    with tempfile.TemporaryDirectory() as folder:
        for rows in np.array_split(np.arange(len(x)), -(-len(x) // 1000)):
            examples = Examples(x[rows], y[rows], generated=np.ones(len(rows)))  # so that export takes them as they are
            export = export_model(replace(model, examples=examples), folder)
            errors.append([file.parity.max_error for file in export.files])
    return np.max(errors, axis=0)


def main(names: list[str]) -> int:
    missed = False
    table_head("Table", "Test score", "Tuned ELM", "Neurons", "Seconds", "ONNX error, σ", "C error, σ")
    for name in names:
        started = time.perf_counter()
        model = trained(name)
        seconds = time.perf_counter() - started
        achieved = test_score(name, model)
        tuned = Score(achieved.metric, TUNED_ELM[name])
        missed |= (miss := not within(achieved, tuned, 1, 0.02))
        missed |= seconds > MAX_SECONDS
        errors = (f"{error:.0e}" for error in largest_errors(name, model))
        table_row(
            name,
            achieved.figure + " MISSED" * miss,
            tuned.figure,
            model.activation.describe(),
            f"{seconds:.1f}" + " MISSED" * (seconds > MAX_SECONDS),
            *errors,
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(NAMES)))
