"""A device's saved state, as the header's NAME_save writes it. docs/file-formats.md gives the bytes."""

import hashlib
import struct
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.export.identity import network_id
from edgeelm.files import PathLike
from edgeelm.model import Classify, Detect, Floats, Model, Standardize
from edgeelm.model.learning import MAX_SLACK, N_BINS
from edgeelm.model.model import learning_of
from edgeelm.model.monitor import HealthyRange, Monitor
from edgeelm.model.sensors import RowSensors, WindowSensors
from edgeelm.runtime.learning_start import scores_needed_on_site
from edgeelm.runtime.monitor_learning import opened, unlearned
from edgeelm.runtime.steady import has_monitor, monitor_of

MAGIC, VERSION = b"ELMS", 3
HEAD = struct.Struct("<4sII8s")  # the magic, the version, the length of the whole, and the state id
FLOAT, INT, COUNT = "<f4", "<i4", "<u4"  # the types of its members
WORD = 4
MAX_BYTES = 1 << 26
FINGERPRINT_ROWS = (1, 16, 256)  # a state holds a hash of this many first rows, so that young ones can be compared too
AGAIN = "Read it from the device again, or use the device's other slot."


@dataclass(frozen=True)
class DeviceState:
    """What a device has learned.

    `change` is added to the model's [intercept; β], and has a column for each target or class slot.
    """

    rows: int
    slack: float
    d: Floats
    u: Floats
    change: Floats
    threshold: float | None  # of a detector
    left_out: int = 0  # outliers, and rows of a stuck sensor
    ready: bool = True
    scaling: Standardize | None = None  # of the model's features, where the device started afresh
    fingerprint: tuple[int, ...] = ()  # a hash for each of FINGERPRINT_ROWS that the device has reached
    monitor: Monitor | None = None  # a detector's, as the device has learned it


def state_id(model: Model) -> bytes:
    """Return eight bytes that change with the predictions, and with anything that learning starts from."""
    learning = learning_of(model)
    numbers = learning.noise, learning.forgetting, learning.slack, learning.spare_classes, learning.penalty
    values = np.concatenate([learning.root.ravel(), learning.unit, learning.floor, numbers, [learning.turn]]) + 0.0
    return hashlib.sha256(network_id(model).encode() + values.astype("<f8").tobytes()).digest()[:8]


def n_targets(model: Model) -> int:
    return model.readout.n_out + learning_of(model).spare_classes


def state_layout(model: Model, version: int = VERSION) -> np.dtype:
    """Return the members of NAME_state, in order. A version only ever adds to the end."""
    terms, features, targets = model.n_hidden + 1, (model.hidden.n_in,), (n_targets(model),)
    detects, classifies = isinstance(model.head, Detect), isinstance(model.head, Classify)
    forgets = learning_of(model).forgets
    balance = [("class_share", FLOAT, targets), ("class_misses", FLOAT, targets)]
    # Each group of members has the version that added it, and whether this model has it.
    groups: list[tuple[int, bool, list[Any]]] = [
        (1, True, [("rows", COUNT), ("slack", FLOAT), ("d", FLOAT, (terms,))]),
        (1, True, [("u", FLOAT, (terms * (terms - 1) // 2,)), ("change", FLOAT, (terms, *targets))]),
        (1, forgets, [("still_features", FLOAT, features), ("still_targets", FLOAT, targets), ("repeats", FLOAT)]),
        (1, detects, [("threshold", FLOAT), ("shares", FLOAT, (N_BINS,)), ("scored", COUNT), ("turn", COUNT)]),
        (2, True, [("left_out", COUNT), ("watched", COUNT), ("run", COUNT)]),
        (2, detects, [("site_rows", COUNT)]),
        (2, True, [("reach", FLOAT), ("last_size", FLOAT), ("held", FLOAT)]),
        (2, classifies and forgets, balance),
        (2, detects and not forgets, [("still_features", FLOAT, features), ("repeats", FLOAT)]),
        (2, detects, [("centre", FLOAT, features), ("gain", FLOAT, features)]),
        (3, not forgets, [("fingerprinted", COUNT), ("fingerprint", COUNT, (len(FINGERPRINT_ROWS),))]),
        (3, classifies and not forgets, balance),
        (3, True, [(member.name, member.dtype, member.shape) for member in monitor_members(model)]),
    ]
    return np.dtype([member for since, present, group in groups if present and since <= version for member in group])


class Member(NamedTuple):
    """A member of NAME_state."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    meaning: str

    @property
    def declaration(self) -> str:
        c_type = {FLOAT: "float", INT: "int32_t", COUNT: "uint32_t"}[self.dtype]
        return f"{c_type} {self.name}{''.join(f'[{size}]' for size in self.shape)};"


def monitor_members(model: Model) -> list[Member]:
    """Return the members in which a detector's monitor keeps what it has learned. Other models have none."""
    if not (isinstance(model.head, Detect) and has_monitor(model)):
        return []
    working, row = monitor_of(model).working, (model.hidden.n_in,)
    members = [
        Member("healthy_rows", INT, (), "those that the members below rest on"),
        Member("low", FLOAT, row, "the least of each averaged feature"),
        Member("high", FLOAT, row, "and the most"),
        Member("recent", FLOAT, row, "its average now"),
    ]
    if isinstance(working, WindowSensors):
        channels = (len(working),)
        members += [
            Member("louder", INT, (), "the latest windows that were far louder than all before"),
            Member("quiet", FLOAT, channels, "the range below which a channel is quiet"),
            Member("loud", FLOAT, channels, "the range above which it may be clipped"),
            Member("loudest", FLOAT, channels, "its largest RMS"),
            Member("pile", INT, channels, "the samples that may sit at one end of its range"),
        ]
    elif working and working.stuck.any():
        watched = (int(np.count_nonzero(working.stuck)),)
        members += [
            Member("last", COUNT, watched, "the bits of each watched input"),
            Member("same", INT, watched, "for how many rows it has had them"),
            Member("stuck", INT, watched, "after how many it is stuck"),
        ]
    return members


def whole_words(model: Model) -> list[tuple[int, int]]:
    """Return where each run of whole numbers begins and ends, in words of the state. All other words are floats."""
    layout = state_layout(model)
    is_whole = []
    for name in layout.names or ():
        is_whole += [layout[name].base.kind != "f"] * (layout[name].itemsize // WORD)
    edges = np.flatnonzero(np.diff([False, *is_whole, False])).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def state_bytes(model: Model, version: int = VERSION) -> int:
    return state_layout(model, version).itemsize


def saved_bytes(model: Model, version: int = VERSION) -> int:
    return HEAD.size + state_bytes(model, version) + WORD


def packed(u: Floats) -> Floats:
    """Return what lies above the diagonal, column by column."""
    return u.T[np.tril_indices(len(u), -1)]


def read_state(path: PathLike, model: Model) -> DeviceState:
    """Read what a device has learned, from a file that holds the bytes of `NAME_save`.

    Parameters
    ----------
    path : path
        The file. Bytes past the end of the state are ignored, so a dump of a whole flash slot will do.
    model : Model
        The very model that the device's header was exported from.

    Examples
    --------
    >>> read_state("north.state", load("learner.elm")).rows > 0
    True
    """
    learning_of(model)
    try:
        with Path(path).open("rb") as stream:
            return parse_state(stream.read(MAX_BYTES), model)
    except OSError as error:
        raise EdgeElmError(f"{path}: cannot read it: {error.strerror or error}.") from error
    except EdgeElmError as error:
        raise EdgeElmError(f"{path}: {error}") from error


def parse_state(data: bytes, model: Model) -> DeviceState:
    """Read a saved device state. Bytes past the end are ignored, so a dump of a whole flash slot will do."""
    version, length, owner = _checked_head(data)
    if owner != state_id(model) or length != saved_bytes(model, version):
        raise EdgeElmError(
            "it is another model's state. Give the very model file that the device's header was exported from."
        )
    layout = state_layout(model, version)
    stored = np.frombuffer(data, layout, 1, HEAD.size)[0]
    finite = all(np.isfinite(stored[name]).all() for name in layout.names or ())
    threshold = float(stored["threshold"]) if finite and isinstance(model.head, Detect) else None
    if not (finite and (stored["d"] > 0).all() and stored["slack"] >= 1 and (threshold is None or threshold > 0)):
        raise EdgeElmError(
            "its numbers are impossible: the device's RAM was overwritten before it saved. Leave it out."
        )
    u = np.eye(model.n_hidden + 1)
    u.T[np.tril_indices(len(u), -1)] = stored["u"]
    d, change = stored["d"].astype(np.float64), stored["change"].astype(np.float64)
    state = DeviceState(int(stored["rows"]), min(float(stored["slack"]), MAX_SLACK), d, u, change, threshold)
    if monitor_members(model):
        state = replace(state, monitor=_learned_monitor(stored, monitor_of(model)))
    if version == 1:
        return state
    if threshold is not None and stored["site_rows"]:
        ready = bool(stored["scored"] >= scores_needed_on_site(model))
        state = replace(state, ready=ready, scaling=Standardize(stored["centre"], stored["gain"]))
    if "fingerprint" in (layout.names or ()):
        complete = stored["fingerprinted"] >= np.array(FINGERPRINT_ROWS)
        state = replace(state, fingerprint=tuple(stored["fingerprint"][complete].tolist()))
    return replace(state, left_out=int(stored["left_out"]))


def _learned_monitor(stored: np.void, monitor: Monitor) -> Monitor:
    """Return the model's monitor with what a state has learned, as NAME_restore would leave it."""
    names = stored.dtype.names or ()
    if "healthy_rows" not in names:
        if "site_rows" in names and stored["site_rows"]:
            return unlearned(monitor)
        return opened(monitor) if stored["rows"] else monitor
    working = monitor.working
    if isinstance(working, WindowSensors):
        limits = {name: stored[name] for name in ("quiet", "loud", "loudest")}
        working = replace(working, pile=np.maximum(stored["pile"], 1), **limits)
    elif working and "stuck" in names:
        stuck = working.stuck.copy()
        stuck[stuck > 0] = stored["stuck"]
        working = RowSensors(stuck)
    healthy = HealthyRange(stored["low"], stored["high"], stored["recent"])
    return replace(monitor, working=working, healthy=healthy, rows=int(stored["healthy_rows"]))


def _checked_head(data: bytes) -> tuple[int, int, bytes]:
    """Return the version, the length and the state id."""
    if not data.startswith(MAGIC):
        raise EdgeElmError(f"it is not a saved state, which starts with {MAGIC.decode()}. Give NAME_save's raw bytes.")
    if len(data) < HEAD.size + WORD:
        raise EdgeElmError(f"it is cut short, at {len(data)} bytes. {AGAIN}")
    _, version, length, owner = HEAD.unpack_from(data)
    if not HEAD.size + WORD <= length <= len(data):
        raise EdgeElmError(f"it is cut short or damaged: it has {len(data):,} bytes and claims {length:,}. {AGAIN}")
    if zlib.crc32(data[: length - WORD]).to_bytes(WORD, "little") != data[length - WORD : length]:
        raise EdgeElmError(f"it is damaged: the checksum is wrong, as after a power loss while saving. {AGAIN}")
    if not 1 <= version <= VERSION:
        raise EdgeElmError(
            f"it is a state of format {version}, and this edgeelm reads up to {VERSION}. Upgrade edgeelm."
        )
    return version, length, owner
