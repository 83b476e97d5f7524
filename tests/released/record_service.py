"""Have a released checkout store models with monitors, and what they answered on simulated streams.

Copy this folder into that checkout's tests/, and run there: python -m tests.released.record_service FOLDER
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import edgeelm
from edgeelm.quantize import quantize
from tests import service
from tests.learning import Device
from tests.signals import recording_inputs

FAMILIES = "stats,ranges,slices,spectrogram,envelope,counts,conv"


def monitored_models(scratch):
    """Yield each model's name, the model, and a stream of rows that goes from healthy to faulty and back."""
    for name in service.CASES[:4]:
        yield name.replace(" ", "_"), *service.case(name)
    drifting = service.fitted(service.warming(400, 0), clocked=True)
    yield "drifting_detector", drifting, np.vstack([service.warming(60, 1, 400), service.readings(30, 2, 2)])
    _, learned, _, stream = service.learned("anomaly", scratch)
    yield "learned_detector", learned, stream
    x, y = np.vstack([service.windows(150, 0), service.windows(150, 1, 1)]), np.arange(300) // 150
    facts = {"inputs": recording_inputs(service.WINDOW), "starts": np.arange(300) * service.WINDOW}
    stream = np.vstack([service.windows(20, 2), service.windows(20, 3, 1)])
    yield "every_family", service.fitted(x, y, signals=edgeelm.SignalOptions(FAMILIES), **facts), stream
    small = edgeelm.Settings(budget=edgeelm.chip_budget(flash=8192, board="cortex-m0", precision="int"))
    yield "searched", service.fitted(x, y, settings=small, **facts), stream


def record(folder, scratch):
    answers = {}
    for name, model, stream in monitored_models(scratch):
        model.save(folder / f"{name}.elm")
        integer = quantize(model.frozen())
        answers[f"{name}.rows"] = stream.astype(np.float32)
        answers[f"{name}.outputs"] = model.outputs(answers[f"{name}.rows"])
        answers[f"{name}.decisions"] = edgeelm.Steady(model).step(stream)
        answers[f"{name}.integer_decisions"] = edgeelm.Steady(integer).step(stream)
    blank = edgeelm.blank(channels=1, window=service.WINDOW)
    blank.save(folder / "blank.elm")
    device = Device(blank)
    device.learn(service.windows(300, 0))
    assert device.ready
    (folder / "blank.state").write_bytes(device.save())
    answers["blank.rows"] = np.vstack([service.windows(30, 1), 10 * service.windows(10, 2, 1)]).astype(np.float32)
    answers["blank.outputs"] = device.outputs(answers["blank.rows"])
    edgeelm.merge(blank, folder / "blank.state").save(folder / "commissioned.elm")
    np.savez_compressed(folder / "service.npz", **answers)


if __name__ == "__main__":
    assert Path(edgeelm.__file__).is_relative_to(Path.cwd()), "another edgeelm was imported"
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(sys.argv[1]).resolve(), Path(scratch))
