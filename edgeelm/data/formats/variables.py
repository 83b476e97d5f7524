"""Recordings saved as named arrays: NumPy, MATLAB, HDF5 and TDMS.

A variable's name is its path, with slashes. It need only have a length or shape, a dtype, and slices.
"""

import math
import re
import weakref
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm.data import limits
from edgeelm.data.cells import as_text, cells_of
from edgeelm.data.formats.containers import load_arrays, release
from edgeelm.data.libraries import library
from edgeelm.data.names import match
from edgeelm.data.options import ReadFlags
from edgeelm.data.rates import Rate, stated_rate, words_of
from edgeelm.data.table import Table, TableBlock, column_names, row_slices
from edgeelm.data.timing import TIME_NAME
from edgeelm.errors import EdgeElmError, warn
from edgeelm.wording import names_of

SHORTEST = 32  # numbers in an array that is worth a word if it is left out
SPLIT = "Split the recording."
UNIT_KEYS = ("unit_string", "units", "unit")  # the attributes in which a variable's unit is stated
COMMON_WORDS = {"sample", "samples", "sampling", "time", "data", "rate", "x"}  # in a name, they point to no variable


@dataclass(frozen=True)
class _Field:
    """One field of an array of records, which is read a slice at a time."""

    records: Any
    name: str

    @property
    def dtype(self) -> Any:
        return self.records.dtype[self.name].base

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.records.shape, *self.records.dtype[self.name].shape)

    def __getitem__(self, index: Any) -> Any:
        indices = index if isinstance(index, tuple) else (index,)
        n_axes = len(self.records.shape)
        return self.records[indices[:n_axes]][self.name][(*[slice(None)] * n_axes, *indices[n_axes:])]


def _fields(name: str, variable: Any) -> dict[str, Any]:
    """Return a variable under its name, or each field of an array of records under its own."""
    fields: dict[str, Any] = {}
    for field in variable.dtype.names or ():
        fields |= _fields(f"{name}/{field}", _Field(variable, field))
    return fields or {name: variable}


def open_numpy(path: Path, flags: ReadFlags) -> Table:
    arrays = load_arrays(path)
    variables = {field: each for name in arrays for field, each in _fields(name, arrays[name]).items()}
    return _table(path, variables, {}, flags)


def open_matlab(path: Path, flags: ReadFlags) -> Table:
    from scipy.io import loadmat, whosmat

    try:
        size = sum(8 * math.prod(shape) for _, shape, _ in whosmat(str(path)))
    except NotImplementedError:  # -v7.3 is HDF5
        return open_hdf5(path, flags)
    limits.refuse_above(limits.MAX_ARRAY_BYTES, size, path, "bytes when unpacked", SPLIT)
    return _table(path, dict(_leaves(loadmat(str(path), simplify_cells=True))), {}, flags)


def _leaves(variables: Mapping[str, Any], parent: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the arrays in MATLAB's structs, struct arrays and cell arrays."""
    for name, value in variables.items():
        if isinstance(value, list):
            value = _struct_array(value)
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{parent}{name}/")
        elif not name.startswith("__"):
            array = np.asarray(value)
            holds_numbers = array.dtype.kind == "O" and all(isinstance(each, int | float) for each in array.flat)
            yield parent + name, array.astype(np.float64) if holds_numbers else array


def _struct_array(structs: list[Any]) -> Any:
    """Return samples as one array a field, and named channels by their names.

    Anything else could hold channels or separate runs, so it becomes an array that is left out by name.
    """
    if structs and all(isinstance(each, Mapping) for each in structs):
        if all(np.isscalar(value) for each in structs for value in each.values()):
            return {key: np.array([each[key] for each in structs]) for key in structs[0]}
        names = [next((each[key] for key in each if key.lower() == "name"), None) for each in structs]
        if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
            return dict(zip(names, structs, strict=True))
    return np.full(len(structs), None)


def open_hdf5(path: Path, flags: ReadFlags) -> Table:
    h5py = library("h5py", "h5py", path)
    file, variables, attributes, packed = h5py.File(path), {}, {}, [0]

    def visit(name: str, item: Any) -> None:
        attributes.update({f"{name}/{key}": value for key, value in item.attrs.items()})
        if not isinstance(item, h5py.Dataset) or name.startswith("#") or item.attrs.get("MATLAB_class") == b"char":
            return
        if item.external or item.is_virtual:
            raise EdgeElmError(f"{path}: {name} is kept in other files, which are not read. Save it in this one.")
        # A dataset is read a chunk at a time, and can declare any size while it stores nothing.
        unstored = item.nbytes if item.nbytes > 1000 * item.id.get_storage_size() else 0
        chunk = math.prod(item.chunks or ()) * item.dtype.itemsize
        limits.refuse_above(limits.MAX_ARRAY_BYTES, max(unstored, chunk), path, "bytes when unpacked", SPLIT)
        if item.compression:
            packed.append(item.chunks[item.shape.index(max(item.shape))])
        variables.update(_fields(name, item))

    visit("", file)
    file.visititems(visit)
    return _table(path, variables, attributes, flags, max(packed))


def open_tdms(path: Path, flags: ReadFlags) -> Table:
    nptdms = library("nptdms", "npTDMS", path)
    with ExitStack() as stack:
        file = nptdms.TdmsFile.open(stack.enter_context(path.open("rb")))
        groups = {group.name: group for group in file.groups()}
        channels = {f"{name}/{each.name}": each for name in groups for each in groups[name].channels() if len(each)}
        owners = {"": file, **groups, **channels}
        attributes = {f"{name}/{key}": value for name in owners for key, value in owners[name].properties.items()}
        chunk = max((len(next(each.data_chunks())) for each in channels.values()), default=0)
        table = _table(path, channels, attributes, flags, chunk)
        weakref.finalize(table.read, stack.pop_all().close)  # its channels are read from the open file
    return table


def _table(
    path: Path, variables: Mapping[str, Any], attributes: Mapping[str, Any], flags: ReadFlags, chunk: int = 0
) -> Table:
    """Return the longest variables as columns. An attribute or a single number called fs or the like gives their rate.

    The variables of other rates or lengths that the flags name as context follow as columns, in which each value lasts
    until the next. A `chunk` of samples is unpacked for any slice of it, so that many are read at a time.
    """
    shapes = {name: _shape(each) for name, each in variables.items()}
    singles = {name: variables[name][...] for name, shape in shapes.items() if math.prod(shape) == 1}
    facts = {name: np.ravel(value)[0] for name, value in {**attributes, **singles}.items() if np.size(value) == 1}
    arrays = {name: shape for name, shape in shapes.items() if math.prod(shape) > 1}
    numeric = [name for name in arrays if variables[name].dtype.kind in "biuf"]
    length = max((max(arrays[name]) for name in numeric), default=0)
    longest = [name for name in arrays if length in arrays[name] and (name in numeric or _is_text(variables[name]))]
    rates = {name: rate for name in longest if (rate := _rate_of(name, arrays, facts))}
    rate = max(rates.values(), key=lambda each: each.hz, default=None)
    slower = [name for name in rates if rate and not rates[name].matches(rate.hz)]
    signals = {name: arrays[name] for name in longest if name not in slower}
    held = _slow_variables(flags.slow_columns, {name: variables[name] for name in shapes if name not in signals})
    unread = [name for name in arrays if name not in signals and name not in held]
    # A few numbers with no rate of their own are settings, such as gains.
    settings = [name for name in unread if name in numeric and math.prod(arrays[name]) < SHORTEST]
    left_out = [name for name in unread if name not in settings or _rate_of(name, arrays, facts) not in (None, rate)]
    short = _short_names(signals)
    measured = [name for name in signals if name in numeric and not TIME_NAME.fullmatch(short[name])]
    if not measured or any(sum(size != 1 for size in shape) > 2 for shape in signals.values()):
        unusable = f" {names_of(unread)} cannot be read as channels." if unread else ""
        raise EdgeElmError(
            f"{path}: it holds no signal.{unusable} Save real numbers as [samples] or [samples, channels]."
        )
    if left_out:
        warn(
            f"{path}: read {names_of(signals)}, and left out {names_of(left_out)}, of another length, rate or kind. "
            "To use a slow reading beside the signal, name it with --context. Otherwise save it in a file of its own."
        )
    widths = {name: math.prod(shape) // length for name, shape in signals.items()}
    way_out = "Save one recording a file, as [samples, channels]."
    limits.refuse_above(limits.MAX_CHANNELS, sum(widths.values()), path, "channels", way_out)
    named = len(signals) + len(held) > 1 or isinstance(variables[measured[0]], _Field)
    titles = [short[name] + (f"{i + 1}" if n > 1 else "") for name, n in widths.items() for i in range(n)]
    names = column_names([*titles, *held.values()] if named else [""] * len(titles), path)
    units = {name: as_text(facts[f"{name}/{key}"]) for name in shapes for key in UNIT_KEYS if f"{name}/{key}" in facts}
    readings = {name: np.ravel(variables[name][...]) for name in held}
    # A reading with no rate of its own is taken to span the same time as the signal.
    paces = {name: len(values) / length for name, values in readings.items()}
    for name in held:
        own = _rate_of(name, arrays, facts)
        if own and rate and not own.matches(rate.hz):
            paces[name] = own.hz / rate.hz

    def read(keep_text: Collection[int]) -> Iterator[TableBlock]:
        step = max(1, limits.BLOCK_VALUES // len(names), min(chunk, limits.MAX_ARRAY_BYTES // 8 // len(names)))
        for start in range(0, length, step):
            span = slice(start, min(start + step, length))
            channels = [each for name, shape in signals.items() for each in _channels(variables[name], shape, span)]
            for name, values in readings.items():
                latest = (np.arange(span.start, span.stop) * paces[name] + 1e-6).astype(np.int64)
                channels.append(values[np.minimum(latest, len(values) - 1)])
            for part in row_slices(span.stop - start, len(names)):
                columns = [cells_of(array[part], i in keep_text) for i, array in enumerate(channels)]
                for name in signals:
                    release(variables[name])
                rows = start + np.arange(part.start, part.stop) + 1
                yield TableBlock(path, names, rows, columns, rows[-1] / length)

    column_units = tuple(units.get(name, "") for name, n in (widths | dict.fromkeys(held, 1)).items() for _ in range(n))
    return Table(path, names, named, read, rate=rate, units=column_units, is_array=True)


def _slow_variables(wanted: Sequence[str], variables: Mapping[str, Any]) -> dict[str, str]:
    """Return the wanted variables that are one number or one list of them, each with the name of its column."""
    shapes = {name: _shape(each) for name, each in variables.items() if each.dtype.kind in "biuf"}
    flat = [name for name, shape in shapes.items() if 0 not in shape and math.prod(shape) == max(shape, default=1)]
    short = _short_names(flat)
    paths, names = list(short), list(short.values())
    return {paths[i]: names[i] for i in match(wanted, names) if i is not None}


def _is_text(variable: Any) -> bool:
    """Return whether a variable holds labels or dates."""
    if variable.dtype.kind == "O":
        return isinstance(np.ravel(variable[:1])[0], str | bytes)
    return variable.dtype.kind in "SUM"


def _rate_of(variable: str, arrays: Collection[str], facts: Mapping[str, Any]) -> Rate | None:
    """Return the rate that is stated nearest to a variable: in its attributes, in its group, or under its name.

    A number whose path names another of the `arrays`, as temp/fs and fs_temp do, belongs to that one.
    """
    own = set(words_of(variable)) - COMMON_WORDS
    foreign = {word for name in arrays for word in words_of(name)} - own - COMMON_WORDS
    by_nearness: dict[int, list[tuple[str, float, str]]] = {}
    for name, value in facts.items():
        owner, _, key = name.rpartition("/")
        words = set(words_of(name))
        is_foreign = owner != variable and (owner in arrays or words & foreign)
        if isinstance(value, np.integer | np.floating) and not is_foreign:
            plain = " ".join(word for word in words_of(key) if word not in own)
            by_nearness.setdefault(len(words & own) + (owner == variable), []).append((plain, float(value), ""))
    rates = (stated_rate(by_nearness[nearness]) for nearness in sorted(by_nearness, reverse=True))
    return next(filter(None, rates), None)


def _shape(variable: Any) -> tuple[int, ...]:
    return tuple(variable.shape or ()) if hasattr(variable, "shape") else (len(variable),)


def _channels(variable: Any, shape: tuple[int, ...], samples: slice) -> Any:
    """Return a variable as [channels, samples], whichever way it is stored."""
    axis = shape.index(max(shape))
    part = np.asarray(variable[(*[slice(None)] * axis, samples) if axis else samples])
    return np.moveaxis(part, axis, -1).reshape(-1, part.shape[axis])


def _short_names(paths: Collection[str]) -> dict[str, str]:
    """Return each variable's name without the parents, or the file's number that some loggers put in front, unless two
    would then be alike.
    """
    short = {path: re.sub(r"^X\d+_", "", path.rpartition("/")[2]) for path in paths}
    counts = Counter(short.values())
    return {path: name if counts[name] == 1 else path.strip("/").replace("/", ".") for path, name in short.items()}
