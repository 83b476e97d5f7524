"""Building C for a board, running it in an emulator, and measuring it. Emulators give counts, never device time."""

from edgeelm.firmware.boards import Board, board_names, load_board
from edgeelm.firmware.project import Cost, DoesNotFitError, Run, run_program
from edgeelm.firmware.sizing import Footprint, footprint
from edgeelm.firmware.trial import Firmware, build_firmware, chosen_board

__all__ = [
    "Board",
    "Cost",
    "DoesNotFitError",
    "Firmware",
    "Footprint",
    "Run",
    "board_names",
    "build_firmware",
    "chosen_board",
    "footprint",
    "load_board",
    "run_program",
]
