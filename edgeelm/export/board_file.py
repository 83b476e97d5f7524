"""The settings in a `board.toml`, and the boards that ship with edgeelm."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.files import PathLike, shipped


@dataclass(frozen=True)
class Board:
    """A board as its folder describes it. Apart from `folder`, the fields are the keys of `board.toml`."""

    folder: Path
    description: str
    flash: int  # bytes
    ram: int
    packages: str  # Debian's, for the compiler and the emulator
    tool_prefix: str  # of gcc and objdump
    flags: str
    library_stack: int  # the most stack that memcpy or an arithmetic helper of the compiler takes
    emulator: str  # the image's name is appended
    emulator_build: str = ""  # a command that makes ./emulator
    link_flags: str = ""
    alone_flags: str = ""  # for linking a function by itself, with no limit on its size
    shares: str = ""  # a folder in common/ whose files this board uses
    unit: str | None = None  # "instructions" or "cycles"; None without a counter
    ticks_per_count: float = 1.0
    loop_cost: int = 0  # of one turn of board_spin
    # For estimates of size, which guide a search: see edgeelm.firmware.cost.
    code_scale: float = 3.0  # code size against Thumb-2 with an FPU
    runtime_bytes: int = 8000  # flash for the compiler's floating-point routines
    lean_runtime_bytes: int = 8000  # the same for an integer model that only scales its inputs
    fpu: bool = False  # with one, the float kernel is unrolled
    lanes: int = 1  # floats in a vector, as export/kernels/float_lanes.h decides
    processors: Sequence[str] | None = field(default=None, hash=False)  # whose kernels `export --board` keeps
    # For the toolchain from pip: see firmware_stubs/unicorn.
    zig_flags: str = ""  # the target, for zig cc
    unicorn_cpu: str = ""  # the name of Unicorn's constant for the processor

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def install_command(self) -> str:
        return f"sudo apt install --no-install-recommends make {self.packages}"


def board_names() -> list[str]:
    """Return the names of the boards that ship with edgeelm."""
    return sorted(path.parent.name for path in shipped("firmware_stubs").glob("boards/*/board.toml"))


def load_board(board: Board | PathLike) -> Board:
    """Return the settings of a board that ships with edgeelm, by name, or of a board folder of your own."""
    if isinstance(board, Board):
        return board
    folder = shipped("firmware_stubs") / "boards" / board if board in board_names() else Path(board).resolve()
    settings = folder / "board.toml"
    if not settings.is_file():
        raise UsageError(f'There is no board "{board}". Choose {", ".join(board_names())}, or a board folder.')
    try:
        return Board(folder, **tomllib.loads(settings.read_text(encoding="utf-8-sig")))
    except (ValueError, TypeError) as error:
        raise EdgeElmError(f"{settings}: {error}. Compare it with a board that ships with edgeelm.") from error
