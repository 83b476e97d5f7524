"""Edge Impulse's recordings in JSON or CBOR, which are loaded whole."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgeelm.data import limits
from edgeelm.data.formats.containers import array_table, library
from edgeelm.data.rates import stated_rate
from edgeelm.data.table import Table, column_names
from edgeelm.errors import EdgeElmError

# An empty list takes a byte or two in a file, and 60 in memory. A recording has few lists that hold no number.
SPARE_ITEMS = 10_000
# In CBOR (RFC 8949), the top three bits of an item's first byte give its type. The other five may say that 1 to 8
# bytes follow.
CBOR_STRINGS, CBOR_INTEGERS, CBOR_SIMPLE = (2, 3), (0, 1), 7
CBOR_FOLLOWING = {24: 1, 25: 2, 26: 4, 27: 8}
CBOR_OPEN_ENDED = 31


def read_document(path: Path) -> bytes:
    """Return the bytes of a JSON or CBOR file, unless loading them would take too much memory."""
    limits.refuse_above(limits.MAX_DOCUMENT_BYTES, path.stat().st_size, path, "bytes", "Split it.")
    data = path.read_bytes()
    if path.suffix.lower() == ".cbor":
        if b"Ref-BINARY-" in data:
            raise EdgeElmError(f"{path}: appended samples (Ref-BINARY) are not supported. Export it as WAV or JSON.")
        is_hollow = _is_hollow_cbor(data)
    else:
        n_filled = data.count(b":") + len(data) - len(data.translate(None, b"0123456789"))
        is_hollow = data.count(b"[") + data.count(b"{") > SPARE_ITEMS + n_filled
    if is_hollow:
        raise EdgeElmError(
            f"{path}: it has more lists or texts without numbers than the limit of {SPARE_ITEMS:,}, "
            "so it is no recording. Check that it was saved with its data."
        )
    return data


def _is_hollow_cbor(data: bytes) -> bool:
    """Count the items without building them, and stop as soon as the numbers are too few."""
    position, surplus = 0, 0
    while position < len(data) and surplus <= SPARE_ITEMS:
        kind, detail = data[position] >> 5, data[position] & 31
        start = position + 1
        position = start + CBOR_FOLLOWING.get(detail, 0)
        if kind in CBOR_INTEGERS or (kind == CBOR_SIMPLE and detail != CBOR_OPEN_ENDED):
            surplus = max(0, surplus - 1)
        elif kind != CBOR_SIMPLE:
            surplus += 1
        if kind in CBOR_STRINGS and detail != CBOR_OPEN_ENDED:
            position += int.from_bytes(data[start:position]) if detail in CBOR_FOLLOWING else detail
    return surplus > SPARE_ITEMS


def open_edge_impulse(path: Path) -> Table:
    loads = library("cbor2", "cbor2", path).loads if path.suffix.lower() == ".cbor" else json.loads
    document = loads(read_document(path))
    payload = document.get("payload") if isinstance(document, dict) else None
    if not isinstance(payload, dict) or not {"values", "sensors"} <= payload.keys():
        raise EdgeElmError(f"{path}: it has no payload with sensors and values, as Edge Impulse saves. Save it as CSV.")
    sensors = payload["sensors"]
    limits.refuse_above(limits.MAX_CHANNELS, len(sensors), path, "channels", "Save the ones that matter.")
    values = np.array(payload["values"], dtype=np.float64).reshape(len(payload["values"]), len(sensors))
    table = array_table(path, dict(zip(column_names([each["name"] for each in sensors], path), values.T, strict=True)))
    rate = stated_rate([("interval_ms", payload.get("interval_ms", 0), "")])
    return replace(table, rate=rate, slow=True, units=tuple(str(each.get("units", "")) for each in sensors))
