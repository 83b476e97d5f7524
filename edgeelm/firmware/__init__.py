"""Building C for a board, running it in an emulator, and measuring or estimating what it costs."""

from edgeelm.firmware.emulation import build_firmware
from edgeelm.firmware.project import run_program
from edgeelm.firmware.sizing import footprint

__all__ = ["build_firmware", "footprint", "run_program"]
