"""Learning as rows arrive: speed beside pyoselm, and the C header's precision, idling, merging and cost.

python benchmarks/online.py [speed] [precision] [idle] [merging] [boards] [commissioning]

Exits with 1 if a target is missed.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from public_data import TABLES, rows_of, trained
from targets import Result, run
from threadpoolctl import threadpool_limits

from edgeelm import DataOptions, OnlineELMClassifier, OnlineELMRegressor, blank, merge, train
from edgeelm.data import read_blocks
from edgeelm.export import to_c_header
from edgeelm.export.board_file import load_board
from edgeelm.export.state import parse_state, state_bytes
from edgeelm.firmware import build_firmware
from edgeelm.firmware.project import run_program
from edgeelm.scoring.score import score

sys.path.append(str(Path(__file__).parents[1]))
from tests.learning import Device, batch_outputs
from tests.support import float32

SETS = ("segment", "satimage", "shuttle", "housing", "abalone", "airfoil")
# A tenth above what an update took before it had guards.
MOST_INSTRUCTIONS = {("cortex-m4f", 1): 20_535, ("cortex-m4f", 0.999): 21_387}
ON_SITE = r"""
#include "board.h"
#include "m.h"
__asm__(".pushsection .rodata\n.balign 4\nrows: .incbin \"x.bin\"\nstored: .incbin \"s.bin\"\n.zero 8192\n.popsection");
extern const float rows[N_ROWS][M_N_INPUTS];
extern const uint8_t stored[8192];
int main(void)
{
    static m_state state;
    static uint8_t saved[M_SAVED_BYTES];
    float y;
    if (m_restore(&state, stored, sizeof stored) != 0) m_init(&state);
    for (int i = 0; i < N_ROWS; i++)
        board_report_int("result", LEARNING ? m_learn_normal(&state, rows[i]) : m_predict_with(&state, rows[i], &y));
    m_save(&state, saved, sizeof saved);
    board_report("saved", saved, sizeof saved);
    return 0;
}
"""


def learnable(name, *options):
    model = trained(name, "--hidden", 32, "--learnable", *options)
    x, y = rows_of(name, model, "train")
    return model, float32(x), float32(y), *rows_of(name, model)


def microseconds_a_row(estimator, x, y, count):
    estimator.fit(x[:2000], y[:2000])
    rounds = []
    for first in range(2000, 2000 + 5 * count, count):
        start = time.process_time()
        for i in range(first, first + count):
            estimator.partial_fit(x[i : i + 1], y[i : i + 1])
        rounds.append((time.process_time() - start) / count * 1e6)
    return np.median(rounds)


def speed():
    from pyoselm import OSELMClassifier, OSELMRegressor

    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 36))
    tasks = (
        ("6 classes", OnlineELMClassifier, OSELMClassifier, x[:, :6].argmax(axis=1)),
        ("regression", OnlineELMRegressor, OSELMRegressor, np.sin(x[:, :6].sum(axis=1))),
    )
    for name, ours, theirs, y in tasks:
        own = microseconds_a_row(ours(128, "sigmoid"), x, y, 1100)
        peers = [microseconds_a_row(theirs(128, use_woodbury=flag), x, y, 60) for flag in (False, True)]
        measured = f"{min(peers) / own:.1f}× ({own:,.0f} µs; pyoselm {peers[0]:,.0f}, with Woodbury {peers[1]:,.0f})"
        yield Result(f"Single-row partial_fit, 36 → 128, {name}", measured, "≥ 3×", min(peers) >= 3 * own)


def precision():
    for name in SETS:
        model, x, y, test, _ = learnable(name)
        drawn = np.random.default_rng(0).integers(len(x), size=100_000)
        device = Device(model)
        device.learn(x[drawn], y[drawn])
        expected = batch_outputs(model, np.vstack([x, x[drawn]]), np.vstack([y, y[drawn]]), float32(test))
        distance = np.abs(device.outputs(test) - expected).max() / expected.std()
        yield Result(
            f"{name}: σ from the batch model after 100,000 updates", f"{distance:.1e}", "≤ 2e-3", distance <= 2e-3
        )


def idle():
    for name in SETS:
        yield from idle_figures(name, *learnable(name, "--forgetting", 0.999))


def idle_figures(name, model, x, y, test, answers):
    rng, device = np.random.default_rng(0), Device(model)
    jitter = 1e-3 * np.nanstd(x, axis=0) * [not column.categories for column in model.inputs.columns]

    def error():
        found = score(model.head, device.outputs(test), answers)
        return 1 - found.value if found.metric == "accuracy" else found.value

    def after_idling(count):
        at, device.state[:] = rng.integers(len(x)), busy
        device.learn(x[at] + jitter * rng.normal(size=(count, len(jitter))), np.tile(y[at], (count, 1)))
        assert np.isfinite(device.state["u"]).all() and np.isfinite(device.state["change"]).all()
        return error()

    for drawn in rng.integers(len(x), size=(8, 100_000)):
        device.learn(x[drawn], y[drawn])
    before, busy = error(), device.state.copy()
    long = after_idling(200_000)
    ratios = np.array([after_idling(5000) for _ in range(100)]) / before
    what = f"{name}: error after 200,000 idle rows, from {before:.4f}"
    yield Result(what, f"{long / before - 1:+.1%}", "≤ +10%", long <= 1.1 * before)
    yield Result("… 100 idle points: mean; over 10%", f"{ratios.mean() - 1:+.1%}; {np.sum(ratios > 1.1)}")


def merging():
    for name in ("segment", "satimage", "shuttle", "letter"):
        model, x, y, test, _ = learnable(name)
        device, rng = Device(model), np.random.default_rng(0)
        drawn = np.argsort(y[:, 0], kind="stable")[np.linspace(0, len(x) - 1, 100_000).astype(int)]
        expected = batch_outputs(model, np.vstack([x, x[drawn]]), np.vstack([y, y[drawn]]), test)
        # If each device meets other classes, it passes over the surplus rows of those, which the one fit learns.
        for classes, rows in (("all classes", rng.permutation(drawn)), ("a few classes", drawn)):
            with tempfile.TemporaryDirectory() as folder:
                paths = [Path(folder, f"{i}.state") for i in range(4)]
                for path, share in zip(paths, map(rng.permutation, np.split(rows, 4)), strict=True):
                    device.init().learn(x[share], y[share])
                    path.write_bytes(device.save())
                outputs = merge(model, paths).outputs(test)
            agreed = np.mean(outputs.argmax(axis=1) == expected.argmax(axis=1))
            what = f"{name}: four devices with {classes} each, merged, against one fit"
            yield Result(what, f"{agreed:.2%}", "≥ 99.8%", agreed >= 0.998)


def boards():
    for forgetting in (1, 0.999):
        model = trained("satimage", "--hidden", 32, "--forgetting", forgetting)
        for board in ("cortex-m4f", "cortex-m0", "rv32imc"):
            firmware = build_firmware(model, board)
            learning, call = firmware.learning, firmware.calls["learn"]
            what, size = f"36 → 32 → 6 on {board}, forgetting {forgetting}: state bytes", learning.state_bytes
            yield Result(what, f"{size:,}", "≤ 4,096, and parity", size <= 4096 and learning.passed)
            yield Result("… flash; RAM", f"{call.flash:,}; {call.ram:,}")
            count, most = learning.max_count, MOST_INSTRUCTIONS.get((board, forgetting))
            yield Result("… instructions an update", f"{count:,}", *((f"≤ {most:,}", count <= most) if most else ()))


def on_the_board(model, x, saved, learning):
    """The results of learning or judging each row, from a saved state or none, and the state that it ends with."""
    files = {"main.c": ON_SITE, "m.h": to_c_header(model, "m"), "x.bin": x.astype("<f4").tobytes(), "s.bin": saved}
    found = run_program("cortex-m4f", files, f"-DN_ROWS={len(x)} -DLEARNING={learning:d}")
    return found.array("result", np.int32)[:, 0], found.array("saved", np.uint8).tobytes()


def commissioning():
    folder, window = TABLES.parent / "signals" / "speeds", 2048
    offline = train(folder / "train" / "normal", DataOptions(task="anomaly", window=window))
    model = blank(1, window=window)
    share = (load_board("cortex-m4f").flash - 100_000) // (4 * window)

    def windows(*paths):
        return np.vstack([rows.x for rows in read_blocks(paths, offline, targets=False)])

    def through(x, saved, learning):
        results = []
        for start in range(0, len(x), share):
            found, saved = on_the_board(model, x[start : start + share], saved, learning)
            results += found.tolist()
        return np.array(results), saved

    saved = through(windows(folder / "train" / "normal"), b"", True)[1]
    ready = parse_state(saved, model).ready
    yield Result(
        "speeds, blank: state bytes", f"{state_bytes(model):,}", "≤ 4,096, ready", ready and state_bytes(model) <= 4096
    )
    for what, labels in (("false alarms", ["normal"]), ("faults flagged", ["ball", "inner", "outer"])):
        x = windows(*(folder / "test" / label for label in labels))
        ours, theirs = np.mean(through(x, saved, False)[0] == 1), offline.predict(x).mean()
        yield Result(
            f"… {what} on cortex-m4f", f"{ours:.2%}", f"{theirs:.2%} (offline) ± 2", abs(ours - theirs) <= 0.02
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(run(speed, precision, idle, merging, boards, commissioning))
