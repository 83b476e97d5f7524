"""The example programs that go with a header, and the Arduino library that holds one.

The programs are in firmware_stubs, where they are written for a model named pump.
"""

import json
import re
from collections.abc import Collection

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.export.c import avr_obstacle, to_c_header
from edgeelm.export.c.queue import reduces_window
from edgeelm.export.c.source import with_branches_decided
from edgeelm.files import shipped
from edgeelm.model import Model
from edgeelm.quantize import takes_counts
from edgeelm.runtime.steady import is_monitored

# The examples call these by their names for floats. For counts, each gets its ending _i16.
TAKES_SAMPLES = re.compile(r"\bpump_(put|put_loss|take|predict|cause|monitor_step|learn|learn_normal)(_with)?\b")
# These get the context as a further argument, and a reduced window changes the type in those.
TAKES_CONTEXT = re.compile(r"\bpump_(predict|cause|monitor_step|learn|learn_normal)(_with)?\((&\w+, )*(x|values)\b")
WINDOW_TYPE = re.compile(r"\b[Rr]eading(?= \*const x| x\[\]| values\[\]\))")
# The sketch leaves the time between samples to its reader, unless the model knows it.
UNKNOWN_PERIOD = re.compile(r"PERIOD_US = \d+;  // HARDWARE:")

MAX_NAME_LENGTH = 63  # the limit of Arduino's library specification
# arduino-lint demands an address. A model has no page of its own, so this is the one that explains the folder.
LIBRARY_URL = "https://arduino.github.io/arduino-cli/latest/library-specification/"
# A library's src folder is searched before the system's, so these headers would be hidden from every file.
TAKEN_NAMES = {
    *("arduino", "assert", "binary", "client", "ctype", "errno", "float", "inttypes", "limits", "math", "print"),
    *("server", "signal", "stdarg", "stdbool", "stddef", "stdint", "stdio", "stdlib", "stream", "string", "time"),
}


def example_for(model: Model, file_name: str, prefix: str, in_counts: bool) -> str:
    """Return an example's text, without the branches that are for other kinds of model.

    `in_counts` says that the header computes its features from counts.
    """
    inputs, text = model.inputs, _stub(f"examples/{file_name}")
    defined = {
        "WINDOW": inputs.source != "table",
        "FULL_SCALE": inputs.full_scale is not None and not in_counts,
        "COUNTS_PER_UNIT": in_counts,
        "N_INT_OUTPUTS": in_counts and not model.learning,
        "GAIN_UNKNOWN": in_counts and inputs.counts is not None and inputs.counts.guessed,
        "TRIGGER": inputs.clips,
        "SENSOR_FAULT": is_monitored(model),
        "THRESHOLD": model.task == "anomaly",
        "NOT_READY": model.is_blank,
        "N_CONTEXT": bool(inputs.context),
        "N_ORDERS": bool(inputs.orders),
    }
    conditions = {f"#ifdef PUMP_{name}": holds for name, holds in defined.items()}
    text = with_branches_decided(text, conditions.get)
    if inputs.sample_rate:
        text = UNKNOWN_PERIOD.sub(f"PERIOD_US = {max(1, round(1e6 / inputs.sample_rate))};  //", text)
    if inputs.context:
        text = TAKES_CONTEXT.sub(r"\g<0>, context", text)
    if reduces_window(model, in_counts):
        text = WINDOW_TYPE.sub("pump_part", text)
    if in_counts:
        text = TAKES_SAMPLES.sub(r"\g<0>_i16", text)
    return _renamed(text, prefix)


def weight_slots(prefix: str) -> str:
    """Return the header that keeps the weights of loadable firmware in two slots of flash."""
    return _renamed(_stub("loading/weight_slots.h"), prefix)


def verify_header(prefix: str) -> str:
    """Return the header with which a board answers `edgeelm verify`."""
    return _renamed(_stub("examples/verify.h"), prefix)


def _stub(path: str) -> str:
    """Return a file of firmware_stubs with the parts that the applications share written in, so that it is whole."""
    text = (shipped("firmware_stubs") / path).read_text(encoding="utf-8")
    return re.sub(r'#include ".*(shared/.+)"\n', lambda found: _stub(f"examples/{found[1]}"), text)


def _renamed(text: str, prefix: str) -> str:
    names = {"pump": prefix, "PUMP": prefix.upper()}
    return re.sub(r"\b(pump|PUMP)(?=_|\.h)", lambda found: names[found[0]], text)


def arduino_library(
    model: Model, prefix: str, precision: str = "float32", processors: Collection[str] | None = None
) -> dict[str, str]:
    """Return each file of a library for the Arduino IDE (specification 1.5) and PlatformIO, by its path in it."""
    if prefix.lower() in TAKEN_NAMES or len(prefix) > MAX_NAME_LENGTH:
        raise UsageError(f'An Arduino library cannot be called "{prefix}". Choose another name with --name.')
    if obstacle := avr_obstacle(model, precision):
        raise EdgeElmError(
            f"{obstacle} For a 32-bit Arduino, export with --c-header and put the file beside the sketch."
        )
    summary = f"An Extreme Learning Machine ({model.task}): {model.n_inputs} inputs, {model.n_hidden} neurons."
    usage = model.inputs.scale_in_words or f"Call {prefix}_predict with raw sensor values."
    if in_counts := takes_counts(model, precision):
        usage = f"Call {prefix}_predict_i16 with the sensor's counts."
    properties = {
        "name": prefix,
        "version": "1.0.0",
        "author": "edgeelm",
        "maintainer": "edgeelm",
        "sentence": summary,
        "paragraph": f"Generated by edgeelm, in {precision} arithmetic. {usage}",
        "category": "Data Processing",
        "url": LIBRARY_URL,
        "architectures": "*",
        "includes": f"{prefix}.h",
    }
    manifest = {
        "name": prefix,
        "version": properties["version"],
        "description": summary,
        "keywords": "machine learning, edgeelm",
        "frameworks": "*",
        "platforms": "*",
        "headers": f"{prefix}.h",
    }
    return {
        "library.properties": "".join(f"{key}={value}\n" for key, value in properties.items()),
        "library.json": json.dumps(manifest, indent=2) + "\n",
        f"src/{prefix}.h": to_c_header(model, prefix, precision, processors=processors),
        f"src/{prefix}_verify.h": verify_header(prefix),
        "examples/Predict/Predict.ino": example_for(model, "Predict.ino", prefix, in_counts),
        "examples/Verify/Verify.ino": _renamed(_stub("examples/Verify.ino"), prefix),
    }
