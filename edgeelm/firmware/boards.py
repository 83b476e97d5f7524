"""A board is a folder with a `board.toml`, the C functions that `common/board.h` asks for, and any linker script."""

from edgeelm.errors import EdgeElmError
from edgeelm.export.board_file import BoardFile, read_board_file
from edgeelm.files import PathLike
from edgeelm.firmware.toolchains import TOOLCHAINS, Toolchain


class Board(BoardFile):
    """A board, with the tools that this machine has for it."""

    def toolchain(self, to_run: bool = True) -> Toolchain:
        """Return the first toolchain that is installed. Compiling alone needs no emulator."""
        for toolchain in (kind(self) for kind in TOOLCHAINS):
            if not toolchain.missing(to_run):
                return toolchain
        raise EdgeElmError(f"{self.name} needs {' and '.join(self.missing_tools(to_run))}. {self.install_advice}")

    @property
    def install_advice(self) -> str:
        ways = [kind(self).advice for kind in reversed(TOOLCHAINS)]  # the one for every system first
        return f"To get the tools: {'; or '.join(filter(None, ways))}"

    def missing_tools(self, to_run: bool = True) -> list[str]:
        """Return nothing if any toolchain is whole, and otherwise what the first one lacks."""
        missing = [kind(self).missing(to_run) for kind in TOOLCHAINS]
        return missing[0] if all(missing) else []

    def require_tools(self, to_run: bool = True) -> None:
        self.toolchain(to_run)


def load_board(board: BoardFile | PathLike) -> Board:
    """Return a board that ships with edgeelm, by name, or the one in a board folder of your own."""
    return board if isinstance(board, Board) else Board(**vars(read_board_file(board)))
