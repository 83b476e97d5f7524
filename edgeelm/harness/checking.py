"""Checking an exported file against the check file beside it."""

from pathlib import Path

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.export.identity import integer_id
from edgeelm.files import PathLike
from edgeelm.harness.exported import Exported
from edgeelm.harness.header_file import HeaderFile
from edgeelm.harness.onnx_file import OnnxFile
from edgeelm.harness.parity import Parity, compare
from edgeelm.harness.reference import Reference, check_file_of, read_check_file

FORMATS: dict[str, type[Exported]] = {".onnx": OnnxFile, ".h": HeaderFile}


def check(path: PathLike) -> Parity:
    """Run NAME.onnx or NAME.h on the rows in NAME.check.npz, and compare its answers with the model's."""
    exported, reference = open_pair(Path(path))
    return compare(reference, exported.answer(reference))


def open_pair(path: Path, threads: int = 1) -> tuple[Exported, Reference]:
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"{path}: expected a file that edgeelm export wrote, ending in {' or '.join(FORMATS)}.")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise EdgeElmError(f"{path}: cannot read it: {error.strerror}. Make it with: edgeelm export") from error
    exported = FORMATS[path.suffix.lower()](path, content, threads)
    reference = read_check_file(check_file_of(path))
    if exported.model_id not in (None, reference.model_id, integer_id(reference.model_id)):
        raise EdgeElmError(
            f"{path} and {check_file_of(path)} come from different models. Export again, and copy both files."
        )
    return exported, reference
