"""Running compilers and the programs that they make, and finding the C compiler of this machine."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from edgeelm.errors import EdgeElmError

TIME_LIMIT = 300  # seconds
LINES_SHOWN = 12
INSTALL_EXTRA = 'pip install ".[toolchain]" in edgeelm\'s folder'
SYSTEM_COMPILERS = {"win32": "install MSYS2's gcc", "darwin": "run xcode-select --install"}
PROBE = '#include <stdio.h>\nint main(void) { return puts("works") < 0; }\n'


class NoCompilerError(EdgeElmError):
    """An error for when nothing here builds a program that this machine can run."""


class ToolError(EdgeElmError):
    """A compiler, emulator or compiled program failed. `output` is all that it said."""

    def __init__(self, failure: str, output: str = "") -> None:
        super().__init__("\n".join([failure, *(line[:200] for line in output.strip().splitlines()[:LINES_SHOWN])]))
        self.output = output


def zig_cc() -> tuple[str, ...]:
    """Return the command of the C compiler in the ziglang package; empty without it."""
    package = find_spec("ziglang")
    found = package and package.origin and shutil.which("zig", path=Path(package.origin).parent)
    return (found, "cc") if found else ()


def run_tool(command: Sequence[object], folder: Path, failure: str, time_limit: float = TIME_LIMIT) -> str:
    """Run `command` in `folder` and return its stdout. `failure` opens the message if it fails."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            # Output that can be parsed, no outer make's settings, and no objects left in the user's cache.
            env=os.environ | {"LC_ALL": "C", "MAKEFLAGS": "", "ZIG_LOCAL_CACHE_DIR": "zig-cache"},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=time_limit,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise ToolError(f"{failure}: {Path(words[0]).name} was still running after {time_limit:g} s.") from error
    if done.returncode:
        last_words = "\n".join(done.stdout.splitlines()[-3:])
        raise ToolError(f"{failure} ({Path(words[0]).name}: status {done.returncode}).", done.stderr or last_words)
    return done.stdout


def host_compiler() -> tuple[str, ...]:
    """Return the command of a C compiler: the one in CC, or else the first that works.

    One that is installed but cannot compile, or that compiles for another machine, does not count.
    """
    chosen = os.environ.get("CC", "").strip()
    for command in [_located(chosen)] if chosen else _usual_compilers():
        if command and builds(command):
            return command
    cause = f' CC is "{chosen}", which builds no program that runs here: change or unset it.' * bool(chosen)
    system = SYSTEM_COMPILERS.get(sys.platform, "sudo apt install gcc")
    raise NoCompilerError(f"There is no C compiler for this machine.{cause} To get one: {INSTALL_EXTRA}, or {system}.")


@cache
def builds(command: tuple[str, ...]) -> bool:
    with tempfile.TemporaryDirectory(prefix="edgeelm-") as scratch:
        folder = Path(scratch)
        (folder / "probe.c").write_text(PROBE, encoding="ascii")
        try:
            run_tool([*command, "-O2", "probe.c", "-o", "probe.exe"], folder, "It does not compile")
            return run_tool([folder / "probe.exe"], folder, "It does not run").strip() == "works"
        except (ToolError, OSError):
            return False


def split_words(text: str) -> list[str]:
    """Split a command as a shell would. On Windows a backslash separates folders, and escapes nothing."""
    try:
        return shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text)
    except ValueError as error:
        raise EdgeElmError(f"CC or CFLAGS cannot be read ({error}): {text}") from error


def _usual_compilers() -> Iterator[tuple[str, ...]]:
    yield from map(_located, ("cc", "gcc", "clang"))
    yield zig_cc()


def _located(text: str) -> tuple[str, ...]:
    """Return a command with its program found, or nothing. The program's path may hold spaces without being quoted."""
    for end in [gap.start() for gap in re.finditer(r"\s+|$", text)]:
        if found := shutil.which(text[:end].strip("\"'")):
            return (str(Path(found).absolute()), *split_words(text[end:]))
    return ()
