"""A board is a folder with a `board.toml`, the C functions that `common/board.h` asks for, and any linker script."""

import tomllib
from pathlib import Path

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.export.board_file import BoardFile
from edgeelm.files import PathLike, shipped
from edgeelm.firmware.toolchains import TOOLCHAINS, Toolchain


class Board(BoardFile):
    """A board, with the tools that this machine has for it."""

    def toolchain(self, to_run: bool = True) -> Toolchain:
        """The first that is installed. Compiling alone needs no emulator."""
        for toolchain in (kind(self) for kind in TOOLCHAINS):
            if not toolchain.missing(to_run):
                return toolchain
        raise EdgeElmError(f"{self.name} needs {' and '.join(self.missing_tools(to_run))}. {self.install_advice}")

    @property
    def install_advice(self) -> str:
        ways = [kind(self).advice for kind in reversed(TOOLCHAINS)]  # the one for every system first
        return f"To get the tools: {'; or '.join(filter(None, ways))}"

    def missing_tools(self, to_run: bool = True) -> list[str]:
        """Nothing if any toolchain is whole; otherwise what the first one lacks."""
        missing = [kind(self).missing(to_run) for kind in TOOLCHAINS]
        return missing[0] if all(missing) else []

    def require_tools(self, to_run: bool = True) -> None:
        self.toolchain(to_run)


def board_names() -> list[str]:
    return sorted(path.parent.name for path in shipped("firmware_stubs").glob("boards/*/board.toml"))


def load_board(board: Board | PathLike) -> Board:
    """A board that ships with edgeelm, by name, or the path of a board folder of your own."""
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
