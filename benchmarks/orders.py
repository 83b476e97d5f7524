"""Naming faults by their orders, and what context adds to a detector.

    python benchmarks/orders.py [rigs] [run_to_failure] [sizes] [rough_speeds] [speeds] [load] [board]

Where `cause` is scored, it comes from a blank detector, which has seen no data.
"""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from datetime import datetime
from itertools import permutations
from pathlib import Path

import numpy as np
from machines import MACHINES, columns
from public_data import TABLES
from targets import Result, run

from edgeelm import DataOptions, Model, blank, train
from edgeelm.export import to_c_header
from edgeelm.firmware.project import run_program
from edgeelm.harness.c_protocol import HeaderText
from edgeelm.jobs.predict import predictions
from edgeelm.quantize import quantize
from edgeelm.runtime.causes import causes

sys.path.append(str(Path(__file__).parents[1]))
from tests.machines import FAULTS, ORDERS, RATE, WINDOW, rows_of, write_loaded_machine

RACES = "outer=3.585,inner=5.415"
RIG = {"window": 32768, "sample_rate": 51200, "rpm_from": r"(\d+)rpm", "orders": RACES}
RIG_GAIN = 16384  # counts a unit, at which the loudest file just fits
IMS_ONSET = "2004.02.16.03.12"
DMA_BLOCK = 64

# Puts one window through the queue in blocks, as DMA would, and takes a step of the monitor.
BOARD_PROGRAM = """#include "board.h"
#include "elm.h"
static const int16_t row[] = {ROW};
static ELM(queue) queue;
static ELM(monitor) monitor;

static int window(const void *in, void *why)
{
    const int16_t *const samples = in;
    for (int n = 0; n < ELM_MACRO(WINDOW); n += BLOCK) {
        ELM(put_i16)(&queue, &samples[n], BLOCK);
        if ((n + BLOCK) % TAKE_EVERY == 0 && ELM(take_i16)(&queue, queue.stream.x))
            ELM(monitor_step_i16)(&monitor, queue.stream.x, &samples[ELM_MACRO(WINDOW)]);
    }
    ELM(monitor_why)(&monitor, why);
    return 0;
}

int main(void)
{
    ELM(why) why;
    int16_t q[ELM_MACRO(N_FEATURES)];
    board_measure("window", window, row, &why);
    board_report_int("cause", why.cause);
    board_report_int("static", sizeof queue + sizeof monitor);
    ELM(quantize_i16)(queue.stream.x, &row[ELM_MACRO(WINDOW)], q);
    board_report("q", q, sizeof q);
    return 0;
}
"""


def named(model: Model, path: Path) -> np.ndarray:
    return columns(model, path)["cause"].astype(str)


def rigs() -> Iterator[Result]:
    folders = {name: MACHINES / "two_rigs" / name for name in ("rig_a", "rig_b")}
    for precision in ("float32", "int"):
        model = blank(1, **RIG, precision=precision, counts_per_unit=[RIG_GAIN] if precision == "int" else None)
        for name, folder in folders.items():
            right = [named(model, each) == each.name.replace("normal", "") for each in folder.iterdir()]
            share = np.concatenate(right).mean()
            yield Result(f"{name}, {precision}: `cause` is right", f"{share:.1%}", "90%", share >= 0.9)
    for source, other in permutations(folders):
        model = train(folders[source], DataOptions(**RIG, hop=8192))
        right = [columns(model, each)["prediction"].astype(str) == each.name for each in folders[other].iterdir()]
        share = np.concatenate(right).mean()
        yield Result(f"A classifier from {source}, on {other}", f"{share:.1%}", "85%", share >= 0.85)


def run_to_failure() -> Iterator[Result]:
    model = blank(1, window=4096, sample_rate=20480, rpm="2000", orders="outer=7.09,inner=8.91")
    files = sorted((MACHINES / "ims").glob("*/*.npy"), key=lambda path: path.name)
    found = np.concatenate([block["cause"] for block in predictions(model, files)]).astype(str)
    times = np.array([datetime.strptime(path.stem[:16], "%Y.%m.%d.%H.%M") for path in files])
    hours = (times[-1] - times[found == "outer"][0]).total_seconds() / 3600
    early = np.count_nonzero(found[[path.stem < IMS_ONSET for path in files]] != "")
    yield Result("IMS: hours from the first `outer` to the end", f"{hours:.1f}", "70", hours >= 70)
    yield Result("IMS: causes named before the onset", str(early), "0", early == 0)
    yield Result("IMS: snapshots that name the inner race", str(np.count_nonzero(found == "inner")))


def sizes() -> Iterator[Result]:
    for folder in sorted((TABLES.parent / "bearing" / "test").iterdir()):
        rpm = "1797" if folder.name == "Normal" else "1750"
        found = named(blank(1, window=8192, sample_rate=12000, rpm=rpm, orders=f"{RACES},ball=4.714"), folder)
        wanted = {"I": "inner", "O": "outer", "B": "ball", "N": ""}[folder.name[0]]
        share, wrong = np.mean(found == wanted), np.mean(~np.isin(found, ["", wanted]))
        target = "none" if folder.name.startswith(("B", "OR014")) else "90%"
        what = f"Bearings, {folder.name}: right; another fault named"
        yield Result(what, f"{share:.0%}; {wrong:.0%}", target, share >= 0.9)


def rough_speeds() -> Iterator[Result]:
    """This bearing's orders are not published, so they were read from its spectra. Its speeds are up to 7% off."""
    model = blank(1, window=8192, sample_rate=20000, rpm_from=r"_(\d+)_", orders="outer=3.05,inner=4.95")
    folders = sorted((TABLES.parent / "signals" / "speeds").glob("*/*"))
    for label in ("normal", "outer", "inner", "ball"):
        found = np.concatenate([named(model, folder) for folder in folders if folder.name == label])
        wanted = label if label in ("outer", "inner") else ""
        share, wrong = np.mean(found == wanted), np.mean(~np.isin(found, ["", wanted]))
        yield Result(f"A third rig, {label}: as expected; another fault named", f"{share:.0%}; {wrong:.0%}")


def speeds() -> Iterator[Result]:
    faults = np.array(FAULTS * 100)
    model = blank(1, window=WINDOW, sample_rate=RATE, rpm="rpm", orders=ORDERS, context=["load"])
    names = np.array([*(order.name for order in model.inputs.orders), ""])
    share = np.mean(names[causes(model, rows_of(faults, seed=1))] == faults)
    yield Result("Simulated, 1,200 to 2,400 rpm: `cause` is right", f"{share:.1%}", "95%", share >= 0.95)


def load() -> Iterator[Result]:
    for drifts in (False, True):
        shares = {}
        with tempfile.TemporaryDirectory() as folder:
            healthy, later, worn = (Path(folder, f"{name}.csv") for name in ("healthy", "later", "worn"))
            for seed, path in enumerate((healthy, later, worn)):
                write_loaded_machine(path, seed, is_worn=path == worn, drifts=drifts)
            for name, flags in {"with": {"context": ["load"]}, "without": {"drop": ["load"]}}.items():
                model = train(healthy, DataOptions(task="anomaly", window=256, hop=256, sample_rate=1000, **flags))
                shares[name] = [np.mean(columns(model, path)["decision"].astype(str) == "1") for path in (worn, later)]
        for name, (caught, false) in shares.items():
            what = f"Simulated load in {'a slow swing' if drifts else 'steps'}, {name} context: worn; healthy in alarm"
            target, met = ("80%; 2%", caught >= 0.8) if name == "with" else ("hidden", caught <= 0.2)
            yield Result(what, f"{caught:.1%}; {false:.1%}", target, met and false <= 0.02)


def board() -> Iterator[Result]:
    rig = MACHINES / "two_rigs" / "rig_a"
    model = train(rig, DataOptions(**RIG, hop=RIG["window"]))
    integer, row = quantize(model), np.r_[np.load(rig / "outer" / "OR5_1200rpm.npy")[: RIG["window"]], 1200][None]
    counts = integer.front.scale.apply(row)
    for block in (DMA_BLOCK, 1):
        program = BOARD_PROGRAM.replace("ROW", ",".join(map(str, counts[0])))
        files = HeaderText(to_c_header(model, "model", "int")).files() | {"main.c": program}
        done = run_program("cortex-m0", files, f"-DBLOCK={block} -DTAKE_EVERY={DMA_BLOCK}")
        cost = done.cost("window")
        each, ram = cost.counts[0] / RIG["window"], cost.stack + int(done.array("static", np.int32)[0, 0])
        if block == 1:
            yield Result("The same with one put a sample", f"{each:.1f}")
            continue
        exact = np.array_equal(done.array("q", np.int16), integer.quantize_i16(counts))
        exact &= done.array("cause", np.int32)[0, 0] == causes(integer, row)[0]
        yield Result("cortex-m0: features and cause are bit-exact", "yes" if exact else "no", "yes", exact)
        yield Result("cortex-m0: RAM of the queue, the monitor and the stack", f"{ram:,}", "8,192", ram <= 8192)
        yield Result("cortex-m0: instructions a sample, from put to the decision", f"{each:.1f}", "40", each <= 40)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.exit(run(rigs, run_to_failure, sizes, rough_speeds, speeds, load, board))
