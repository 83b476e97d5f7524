from edgeelm.export.board_file import load_board
from edgeelm.firmware.toolchains import GnuToolchain
from tests.support import need


def installed(name):
    board = load_board(name)
    need(*GnuToolchain(board).missing(to_run=True))
    return board
