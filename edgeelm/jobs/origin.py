"""What a model was made from, so that it can be made again: its data files, and the libraries' versions."""

import hashlib
import os
import platform
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import Any

from edgeelm import __version__
from edgeelm.data.layout.logs import listing_of, track_of
from edgeelm.data.names import Paths, expand
from edgeelm.data.sources import data_files
from edgeelm.errors import UsageError
from edgeelm.export.identity import model_id
from edgeelm.model import Model
from edgeelm.model.record import DataFile, DataSources

LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas")  # those that read the data or do the arithmetic
MAX_LISTED = 10_000  # files; one digest covers them all


def origin_of(paths: Paths) -> dict[str, Any]:
    """Return the data's files and the libraries' versions, as entries for `Model.training`."""
    versions = {"edgeelm": __version__, "python": platform.python_version()}
    return {"data": sources_of(paths), "versions": versions | {name: version(name) for name in LIBRARIES}}


def faulty_files(paths: Paths, learned: Iterable[Path]) -> list[str]:
    """Return the digests of the files under `paths` that a detector left out, so that it may be scored on them."""
    healthy = {file.absolute() for file in learned}
    return [_digest(file) for file in _files_under(paths) if file.absolute() not in healthy][:MAX_LISTED]


def sources_of(paths: Paths) -> DataSources:
    given = expand(paths)
    names = portable(given)
    files: list[DataFile] = []
    for path, name in zip(given, names, strict=True):
        for file in _files_read(path):
            shown = Path(os.path.normpath(Path(name, os.path.relpath(file, path))))
            files.append({"name": _as_text(shown), "bytes": file.stat().st_size, "sha256": _digest(file)})
    digests = [(place, file["sha256"]) for place, file in _by_place(files).items()]
    return {
        "paths": names[:MAX_LISTED],
        "files": files[:MAX_LISTED],
        "n_files": len(files),
        "bytes": sum(file["bytes"] for file in files),
        "sha256": hashlib.sha256(ascii(digests).encode()).hexdigest(),
    }


def portable(paths: Iterable[Path]) -> list[str]:
    """Return names that give nothing of this machine away: from the working folder, or else the paths' common one."""
    paths, here = list(paths), Path.cwd()
    if any(path.is_absolute() for path in paths):
        paths = [Path(os.path.normpath(here / path)) for path in paths]
        inside = all(path.is_relative_to(here) for path in paths)
        paths = [path.relative_to(here) for path in paths] if inside else _below_common_folder(paths)
    return [_as_text(path) for path in paths]


def recorded_paths(model: Model, model_file: Path) -> list[Path]:
    """Return where the model's training data is now: under the working folder, or else beside the model."""
    names = model.training.get("data", {}).get("paths", [])
    for folder in (Path(), model_file.parent):
        if 0 < len(names) < MAX_LISTED and all((folder / name).exists() for name in names):
            return [folder / name for name in names]
    missing = next((f", {name}," for name in names if not Path(name).exists()), "")
    raise UsageError(f"The data of {model_file}{missing} is not here. Name it: edgeelm train DATA --like {model_file}")


def differences(before: Model, after: Model) -> dict[str, Any]:
    """Return how the making of `after` differs from that of `before`."""
    old, new = (model.training.get("data", {}) for model in (before, after))
    was, now = (_by_place(data.get("files", [])) for data in (old, new))
    earlier, later = (model.training.get("versions", {}) for model in (before, after))
    return {
        "same_model": model_id(before) == model_id(after),
        "same_data": bool(now) and old.get("sha256") == new.get("sha256"),
        "changed": [file["name"] for place, file in now.items() if was.get(place, file)["sha256"] != file["sha256"]],
        "added": [file["name"] for place, file in now.items() if place not in was],
        "removed": [file["name"] for place, file in was.items() if place not in now],
        "versions": {name: [earlier[name], each] for name, each in later.items() if earlier.get(name, each) != each},
    }


def trained_on(model: Model, paths: Paths) -> list[Path]:
    """Return the files among `paths` that the model was trained on, under whatever name they have now."""
    given, left_out = model.training.get("data", {}).get("files", []), set(model.training.get("faulty_files", []))
    known = {(file["bytes"], file["sha256"]) for file in given if file["sha256"] not in left_out}
    sizes = {size for size, _ in known}
    alike = [file for file in _files_under(paths) if file.stat().st_size in sizes]  # which spares reading the others
    return [file for file in dict.fromkeys(alike) if (file.stat().st_size, _digest(file)) in known]


def _files_under(paths: Paths) -> list[Path]:
    return [file for path in expand(paths) for file in data_files(path) if file.is_file()]


def _files_read(path: Path) -> list[Path]:
    """Return the files that were read, with those beside them that hold their labels."""
    files = [file.absolute() for file in data_files(path) if file.is_file()]
    beside = (found for file in files for found in (track_of(file), listing_of(file)) if found)
    return list(dict.fromkeys([*files, *beside]))


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _as_text(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode(errors="replace")


def _by_place(files: Sequence[DataFile]) -> dict[str, DataFile]:
    """Return each file by the part of its name that can carry a label, so that moved data is still the same."""
    places = _below_common_folder([Path(file["name"]) for file in files]) if len(files) > 1 else [Path()] * len(files)
    return {place.as_posix(): file for place, file in zip(places, files, strict=True)}


def _below_common_folder(paths: Sequence[Path]) -> list[Path]:
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [Path(*path.parts[max(shared, path.is_absolute()) :]) for path in paths]
