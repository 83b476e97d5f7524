"""The folder that `firmware` leaves, in which the user edits the examples."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from edgeelm.errors import EdgeElmError
from edgeelm.files import write_files
from edgeelm.outputs import check_replaceable
from edgeelm.progress import note
from edgeelm.targets.project import Project

AS_WRITTEN = "examples.sha256"  # tells an example that was edited from one of an earlier model


def refuse_foreign_project(folder: Path, prefix: str) -> None:
    """Raise if writing the project of the header `prefix` here could replace a file of the user."""
    check_replaceable(folder / "model" / f"{prefix}.h", "C export")
    if folder.is_dir() and not (folder / "elm.h").exists():
        sources = [path.name for path in folder.iterdir() if path.name == "Makefile" or path.suffix in (".c", ".mk")]
        if sources:
            raise EdgeElmError(
                f"{folder} holds another project ({min(sources)}). Choose a new folder with -o, or use --force."
            )


def keep_project(project: Project, folder: Path, examples: Iterable[str]) -> None:
    files = project.files | {image.name: image.read_bytes() for image in sorted(project.folder.glob("*.elf"))}
    record, fresh = folder / AS_WRITTEN, {name: _line(name, files[name]) for name in examples}
    unedited = [*fresh.values(), *(record.read_bytes().splitlines(keepends=True) if record.exists() else [])]
    for example in (folder / name for name in fresh):
        if example.exists() and _line(example.name, example.read_bytes()) not in unedited:
            del files[example.name]
            note(f"Kept your {example}; see that it includes this model's header, or delete it to get a fresh one.")
    files[AS_WRITTEN] = b"".join(fresh.values())
    write_files({folder / name: content for name, content in files.items()})


def _line(name: str, content: bytes) -> bytes:
    return f"{sha256(content).hexdigest()}  {name}\n".encode()
