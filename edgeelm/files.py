"""Writing files without ever losing the old one, and finding the C sources that ship with the package."""

import glob
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from edgeelm import progress
from edgeelm.errors import EdgeElmError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_writer(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once the block has ended well and the bytes are on disk."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            # A pipe or /dev/null must not be replaced by a file; a folder fails here with its own error.
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        draft = target.with_name(f".edgeelm-{secrets.token_hex(6)}.part")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as stream:
                yield stream
                _sync(stream)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EdgeElmError(f"{path}: cannot write it: {error.strerror or error}. Nothing was replaced.") from error


def write_files(contents: Mapping[Path, bytes | str]) -> None:
    """Write files that belong together: none is replaced until all are on disk. Text is UTF-8 with LF line ends."""
    with ExitStack() as stack:
        for path, content in contents.items():
            stream = stack.enter_context(atomic_writer(path))
            stream.write(content.encode() if isinstance(content, str) else content)
            _sync(stream)


def _sync(stream: BinaryIO) -> None:
    stream.flush()
    if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
        os.fsync(stream.fileno())


def write_file(path: PathLike, content: bytes | str) -> None:
    write_files({Path(path): content})


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait until no other edgeelm is changing this file, and keep it so."""
    from filelock import FileLock, Timeout

    target = path.resolve()
    if target.exists() and not target.is_file():
        yield
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        progress.note(f"Waiting for another command to finish with {path}.")
        held = lock.acquire()
    with held:
        yield


def path_list(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    """Return a list of paths, whether one was given or several."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def matching(path: Path) -> list[Path]:
    """Return the file or folder of this name, or else those that it matches, as not every shell expands a pattern."""
    return [path] if path.exists() else [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207


def shipped(folder: Literal["export", "firmware_stubs"]) -> Path:
    """Return a folder of C sources and templates: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "_data" / folder
    return installed if installed.is_dir() else package.parent / folder
