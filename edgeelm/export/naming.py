"""The folder and the name that an export is given."""

import shlex
from pathlib import Path

from edgeelm.errors import UsageError
from edgeelm.progress import note

FILE_SUFFIXES = {".onnx", ".h", ".hpp", ".c", ".cpp", ".ino", ".npz", ".elm", ".elf", ".hex", ".bin", ".zip"}


def refuse_file_name(folder: Path) -> None:
    """Refuse an output that is named like a file, rather than make a folder called pump.onnx."""
    if folder.suffix.lower() in FILE_SUFFIXES and not folder.is_dir():
        way_out = shlex.join(["-o", str(folder.parent), "--name", folder.stem])
        raise UsageError(f"{folder} looks like a file, but -o takes a folder, as several files are written: {way_out}")


def noted_prefix(name: str) -> str:
    from edgeelm.export.c import c_prefix

    if (prefix := c_prefix(name)) != name:
        note(f'In C, "{name}" becomes {prefix}, as in {prefix}_predict. Choose another with --name.')
    return prefix
