"""How weights/ was made: `python -m tests.released.record_weights`. It stands for devices in the field, so keep it."""

from dataclasses import replace
from pathlib import Path

from edgeelm.export.c import to_c_header, to_weights
from edgeelm.model import Examples
from edgeelm.training.summary import for_saving
from tests.service import case

if __name__ == "__main__":
    folder, model = Path(__file__).parent / "weights", case("windows classifier")[0]
    model = for_saving(replace(model, examples=Examples(model.examples.x[:24], model.examples.y[:24])))  # a small file
    model.save(folder / "pump.elm")
    (folder / "int.h").write_bytes(to_c_header(model, "pump", "int", processors=(), loadable=True).encode())
    for precision in ("float32", "int"):
        (folder / f"{precision}.weights").write_bytes(to_weights(model, precision))
