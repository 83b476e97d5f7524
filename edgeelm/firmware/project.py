"""A folder of C that builds for a board, with `make` too, and running its images in the board's emulator."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.export.board_file import Board, load_board
from edgeelm.files import PathLike, shipped
from edgeelm.firmware.toolchains import ImageSize, image_size, toolchain_for
from edgeelm.harness.c_protocol import Reports
from edgeelm.harness.tools import TIME_LIMIT, ToolError, run_tool

SATURATED = 2**32 - 1
TOO_LARGE = r"region .* overflowed|will not fit in region|is not within region|is too large"
NOT_INSTALLED = r"cannot find -l|cannot read spec file|(simavr/.*|std\w+|string|math|avr/.*)\.h: No such file"


class DoesNotFitError(EdgeElmError):
    """An error for when the program needs more flash or RAM than the board has."""


@dataclass(frozen=True)
class CallCost:
    counts: list[int]  # instructions or cycles of each call; empty on a board without a counter
    stack: int  # the most bytes that any call took

    @property
    def mean_count(self) -> int | None:
        return round(float(np.mean(self.counts))) if self.counts else None


class Run(Reports):
    """What an image printed, and its size."""

    def __init__(self, output: str, board: Board, size: ImageSize) -> None:
        super().__init__(output)
        self.board, self.size = board, size

    def cost(self, key: str, counted: bool = True) -> CallCost:
        """Return the cost of the calls to `board_measure(key, ...)`. Unless `counted`, only their stack is given."""
        ticks, stack, idle_ticks, _ = self.array(key, np.uint32).T
        if stack.max() == SATURATED:
            raise DoesNotFitError(f"{key} overflowed the stack on {self.board.name}.")
        if not counted:
            return CallCost([], int(stack.max()))
        if ticks.max() == SATURATED:
            raise EdgeElmError(f"{key} runs too long to count on {self.board.name}. Try a smaller model.")
        busy, idle = (np.rint(t / self.board.ticks_per_count).astype(int) for t in (ticks, idle_ticks))
        return CallCost((busy - idle).tolist() if self.board.unit else [], int(stack.max()))


class Project:
    """A temporary folder of C that builds for one board, for use in a `with` block.

    Each of `tests` and `applications` names one of the `files` that has a `main`. Every other C file is linked into
    each. `flags` follow the board's. Unless `to_run`, the emulator need not be installed.
    """

    def __init__(
        self, board: Board, files: Mapping[str, str | bytes], tests: Sequence[str], flags: str = "", to_run: bool = True
    ) -> None:
        self.board, self.toolchain, self._flags = board, toolchain_for(board, to_run), flags
        self.tests, self.applications = list(tests), list[str]()
        self._scratch = tempfile.TemporaryDirectory(prefix="edgeelm-")
        self.folder, self.files = Path(self._scratch.name), dict[str, bytes]()
        common = shipped("firmware_stubs") / "common"
        shared = [common / name for name in ("board.h", "report.c", "measure.c")]
        family = sorted((common / board.shares).iterdir()) if board.shares else []
        self._of_the_board = ("board/", *(f"common/{path.name}" for path in family))
        own = [path for path in sorted(board.folder.rglob("*")) if path.is_file()]
        self.add(
            {"Makefile": (common / "Makefile").read_bytes()}
            | {f"common/{path.name}": path.read_bytes() for path in shared + family}
            | {f"board/{path.relative_to(board.folder).as_posix()}": path.read_bytes() for path in own}
            | dict(files)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def add(self, files: Mapping[str, str | bytes]) -> None:
        for name, given in files.items():
            path, content = self.folder / name, given.encode() if isinstance(given, str) else given
            if self.files.get(name) != content:  # or make would build it all again
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                self.files[name] = content

    def leave_out(self, test: str) -> None:
        self.tests.remove(test)
        del self.files[f"{test}.c"]

    def make(self, *targets: str) -> None:
        self.add({"config.mk": self._config()})
        linked = [name for name in self._linked() if not name.startswith(self._of_the_board)]
        try:
            self.toolchain.build(self.folder, targets, linked, self._flags)
        except ToolError as error:
            if found := re.search(rf"({TOO_LARGE}).*", error.output):
                raise DoesNotFitError(f"The program does not fit {self.board.name}: {found[0]}") from error
            if re.search(NOT_INSTALLED, error.output):
                raise EdgeElmError(f"{error}\nA library is missing: {self.board.install_command}") from error
            raise

    def size(self, image: str) -> ImageSize:
        return image_size(self.folder / image)

    def run(self, program: str, time_limit: float = TIME_LIMIT) -> Run:
        image = f"{program}.elf"
        self.make(image, "emulator")
        command = [*self.toolchain.emulator(), image]
        output = run_tool(command, self.folder, f"{image} failed on the emulated {self.board.name}", time_limit)
        return Run(output, self.toolchain.board, self.size(image))

    def _linked(self) -> list[str]:
        mains = {f"{name}.c" for name in (*self.tests, *self.applications)}
        sources = {name for name in self.files if name.endswith(".c") and not name.startswith("board/emulator/")}
        return sorted(sources - mains)

    def _config(self) -> str:
        board = self.board
        settings = {
            "CC": f"{board.tool_prefix}gcc",
            "BOARD_FLAGS": board.flags,
            "EXTRA_FLAGS": self._flags,
            "LINK_FLAGS": board.link_flags,
            "ALONE_FLAGS": board.alone_flags,
            "EMULATOR": board.emulator,
            "EMULATOR_BUILD": board.emulator_build,
            "TESTS": " ".join(self.tests),
            "APPLICATIONS": " ".join(self.applications),
            "SOURCES": " ".join(self._linked()),
        }
        return f"# {board.description}\n" + "".join(
            f"{key} = {value}".rstrip() + "\n" for key, value in settings.items()
        )


def run_program(
    board: Board | PathLike, files: Mapping[str, str | bytes], flags: str = "", time_limit: float = TIME_LIMIT
) -> Run:
    """Build a C program of your own, run it on an emulated board, and return what it reported.

    The program includes "board.h", and reports bytes with `board_report(key, data, size)` or a number with
    `board_report_int(key, value)`. The result's `array(key, dtype)` has one row for each report under that key.

    Parameters
    ----------
    board : str or path
        The name of a board that ships with edgeelm, such as "cortex-m0", or a board folder of your own.
    files : dict
        The text of each file by its name. One is "main.c", whose `main` must return 0.
    flags : str
        Further options for the compiler, which follow -O2.
    time_limit : float
        The seconds after which the emulator is stopped.

    Examples
    --------
    >>> program = '#include "board.h"\\nint main(void) { board_report_int("size", sizeof(long)); return 0; }\\n'
    >>> run_program("cortex-m0", {"main.c": program}).array("size", "int32").tolist()
    [[4]]
    """
    with Project(load_board(board), files, ["main"], flags=flags) as project:
        return project.run("main", time_limit)
