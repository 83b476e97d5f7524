"""`--flash`, `--ram` and `--instructions`: the limits on a board, and how a model is held to them."""

from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import cast

from edgeelm import progress
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.export.board_file import load_board
from edgeelm.files import PathLike
from edgeelm.firmware.cost import Estimate
from edgeelm.firmware.emulation import most_counted
from edgeelm.firmware.project import DoesNotFitError
from edgeelm.firmware.sizing import deciding_call, footprint, learning_call, queue_footprint
from edgeelm.firmware.toolchains import install_advice, missing_tools, toolchain_for
from edgeelm.model import Model
from edgeelm.model.record import Precision, Spent, precision_named
from edgeelm.runtime.steady import has_monitor, is_monitored
from edgeelm.training.options import Allowance, Costs
from edgeelm.training.summary import without_rows

DEFAULT_BOARD = "cortex-m4f"
MODEL_SHARE = 0.75  # of a board's memory, where the user names no limit
SPARE_RAM = 256  # bytes beside the model and its queue: an Arduino's Serial, an interrupt and the self-test
# The option that limits each cost. The limit is recorded under that name too, as in "flash_limit".
OPTIONS = {"flash_bytes": "flash", "ram_bytes": "ram", "instructions": "instructions"}


def chip_budget(
    flash: int | None = None,
    ram: int | None = None,
    board: PathLike | None = None,
    precision: str | None = None,
    instructions: int | None = None,
) -> "ChipBudget | None":
    """Return the limits that a model must keep on a chip, for `Settings(budget=...)`; or None if nothing is given.

    Parameters
    ----------
    flash, ram : int, optional
        Bytes. A limit that is left out is three quarters of the board's memory.
    board : str or path, optional
        The name of a board that ships with edgeelm, such as "cortex-m0", or a board folder of your own. The default
        is "cortex-m4f".
    precision : "float32" or "int", optional
        The arithmetic that will ship. The default is "float32".
    instructions : int, optional
        The most that one decision may take, with its features and its monitor. On AVR these are cycles.

    Examples
    --------
    >>> settings = Settings(budget=chip_budget(flash=8192, board="cortex-m0", precision="int"))
    """
    if flash is ram is board is precision is instructions is None:
        return None
    if board is None:
        progress.note(f"Sizing for {DEFAULT_BOARD}. For another chip, use --board.")
    return ChipBudget(board or DEFAULT_BOARD, precision_named(precision or "float32"), flash, ram, instructions)


class ChipBudget:
    """The limits on all that the application's decision adds to an image at -O2: code, constants, helpers and stack.

    The decision is the monitor's step if the model is monitored, and otherwise the prediction; from counts, where the
    model has that path. Instructions are the most that it takes on some of the model's rows in the emulator. For a
    model that learns, the code for that, the factors that it starts from and its state are counted too. For a model
    of windows, so are the flash and RAM of the queue, which holds the window.
    """

    def __init__(
        self, board: PathLike, precision: Precision, flash: int | None, ram: int | None, instructions: int | None
    ) -> None:
        self.board, self.precision, self._names_ram = load_board(board), precision, bool(ram)
        self._limits = {
            "flash_bytes": flash or int(MODEL_SHARE * self.board.flash),
            "ram_bytes": ram or int(MODEL_SHARE * self.board.ram),
        }
        if (flash or 0) > self.board.flash or (ram or 0) > self.board.ram:
            warn(
                f"{self.board.name} has only {self.board.flash:,} bytes of flash and {self.board.ram:,} of RAM. "
                "Lower --flash and --ram, or choose another --board."
            )
        if instructions:
            if not self.board.unit:
                raise UsageError(f"--instructions needs a board that can count them, and {self.board.name} cannot.")
            toolchain_for(self.board)  # raises if there is no emulator to count them
            self._limits["instructions"] = instructions
        self.compiles = not missing_tools(self.board, to_run=False)
        if not self.compiles:
            progress.note(
                f"There is no compiler for {self.board.name}, so sizes are safe estimates and some of the budget "
                f"stays unused. {install_advice(self.board)}"
            )

    def left_for_features(self, shape: Model) -> Allowance:
        estimate = self._estimate(shape)
        own_flash, own_instructions = estimate.of_features()
        flash = self._limits["flash_bytes"] - (estimate.flash + estimate.of_queue()[0] - own_flash)
        instructions = self._limits.get("instructions", inf) - (estimate.instructions - own_instructions)
        return Allowance(max(flash, 1), max(instructions, 1) / estimate.instructions_for_work)

    def limits(self, shape: Model) -> Costs:
        """Return the limits. Unless the user named the RAM, the queue may use what the model's share leaves free."""
        queue_bytes = self._queue_bytes(shape)
        if self._names_ram or not queue_bytes:
            return self._limits
        return self._limits | {"ram_bytes": min(self._limits["ram_bytes"] + queue_bytes, self.board.ram - SPARE_RAM)}

    def cost(self, shape: Model) -> Costs:
        estimate = self._estimate(shape)
        queue_flash, queue_ram = estimate.of_queue()
        costs = {"flash_bytes": estimate.flash + queue_flash, "ram_bytes": estimate.ram + queue_ram}
        return costs | {"instructions": estimate.instructions} if "instructions" in self._limits else costs

    def measure(self, model: Model) -> Spent:
        board, limits = self.board, self.limits(model)
        shipped = without_rows(model)  # the rows that it keeps can change its integers
        costs = self.cost(model) | self._size(shipped)
        spent: dict[str, object] = {"board": board.name, "precision": self.precision, "compiled": self.compiles}
        if self.compiles:
            spent["compiler"] = toolchain_for(board, to_run=False).compiler()
        if ("instructions" in limits or model.inputs.source == "recording") and board.unit and not missing_tools(board):
            with suppress(DoesNotFitError):  # too large for the board, so that the estimate has to stand
                costs["instructions"] = most_counted(shipped, board, self.precision, self._call(model))
        if "instructions" in costs:
            spent["unit"] = board.unit
        if queue_bytes := self._queue_bytes(model):
            spent["queue_bytes"] = queue_bytes
        if is_monitored(model):
            spent["monitor_fits"] = True
        elif has_monitor(model):
            spent |= self._monitor_on_request(shipped, costs)
        return cast(Spent, spent | costs | {f"{OPTIONS[key]}_limit": limit for key, limit in limits.items()})

    def refusal(self, smallest: Model, costs: Costs) -> Exception:
        limits = self.limits(smallest)
        units = {"flash_bytes": "bytes of flash", "ram_bytes": "bytes of RAM", "instructions": self.board.unit}
        asked = " and ".join(f"{limit:,} {units[key]}" for key, limit in limits.items())
        taken = " and ".join(f"{costs[key]:,}" for key in limits)
        needed = " ".join(f"--{OPTIONS[key]} {costs[key]}" for key in limits if costs[key] > limits[key])
        sentences = [
            f"No model fits {asked} on {self.board.name} with --precision {self.precision}.",
            f"The smallest ({smallest.activation.describe()}) takes {taken}, so it needs {needed}.",
        ]
        if self.precision != "int" and smallest.inputs.orders:
            sentences.append("With --precision int the orders need no whole window in RAM, so try that first.")
        elif self.precision != "int" and not smallest.learning:
            sentences.append("--precision int makes the weights smaller.")
        elif self.precision != "int" and smallest.inputs.source == "recording" and not self.board.fpu:
            sentences.append("--precision int makes the features faster.")
        queue_bytes = self._queue_bytes(smallest)
        if queue_bytes and costs["ram_bytes"] > limits["ram_bytes"]:
            shorter = "--window" if smallest.inputs.source == "recording" else "--lags"
            sentences.append(
                f"The queue of samples takes {queue_bytes:,} of that RAM, and less with a smaller {shorter}."
            )
            if smallest.inputs.source == "recording" and not smallest.inputs.sample_rate:
                sentences.append("For a slow sensor, --sample-rate shrinks it too.")
        if is_monitored(smallest):
            sentences.append("That includes the monitor. To do without its steady decisions, add --monitor off.")
        return EdgeElmError(" ".join(sentences))

    def _call(self, model: Model) -> str:
        return learning_call(model, self.precision) or deciding_call(model, self.precision)

    def _estimate(self, shape: Model) -> Estimate:
        return Estimate(shape, self.board, self.precision, safe=not self.compiles)

    def _queue_bytes(self, shape: Model) -> int:
        return self._estimate(shape).of_queue()[1]

    def _size(self, model: Model) -> Costs:
        """Return the model's flash and RAM as compiled, or with no compiler their upper bounds."""
        if not self.compiles:
            return {key: size for key, size in self.cost(model).items() if key != "instructions"}
        deciding = footprint(model, self.board, self.precision, self._call(model))
        queue = queue_footprint(model, self.board, self.precision)
        return {"flash_bytes": deciding.flash + queue.flash, "ram_bytes": deciding.ram + queue.ram}

    def _monitor_on_request(self, model: Model, costs: Costs) -> dict[str, object]:
        """Return what a program would add by calling a monitor that the header offers and the budget does not count."""
        calling = replace(model, monitored=True)
        adds = {key: max(0, size - costs[key]) for key, size in self._size(calling).items()}
        if "instructions" in self._limits:
            adds["instructions"] = self.cost(calling)["instructions"] - self.cost(model)["instructions"]
        fits = all(costs[key] + adds[key] <= limit for key, limit in self.limits(model).items())
        return {"monitor_fits": fits, "monitor_adds": adds}
