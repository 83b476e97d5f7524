"""What a model adds to a linked image, found by compiling alone."""

import re
from dataclasses import dataclass
from functools import cache

from edgeelm.errors import UsageError
from edgeelm.export.c import to_c_header
from edgeelm.files import PathLike, shipped
from edgeelm.harness.c_protocol import Header
from edgeelm.ir import Model
from edgeelm.ir.steady import is_monitored
from edgeelm.quantize import has_int16_path
from edgeelm.targets.boards import Board, load_board
from edgeelm.targets.project import Project, scratch_project

MONITOR_CALLS = {"predict": "monitor_step", "predict_i16": "monitor_step_i16"}  # by `main_call`


@dataclass(frozen=True)
class Footprint:
    """Bytes that one of the model's functions adds to an image. The caller's input and output arrays are not in it."""

    flash: int  # code, constants and the library functions that they need
    ram: int  # static data and stack
    stack: int  # an upper bound, where `build_firmware` measures


def footprint(model: Model, board: Board | PathLike, precision: str = "float32", call: str | None = None) -> Footprint:
    """The cost of NAME_`call` at -O2. It needs the board's compiler but no emulator, and may exceed the board.

    By default that is `main_call`. For a model that learns it is learn, which counts the state and all its functions.
    """
    board, call = load_board(board), call or ("learn" if model.learning else main_call(model, precision))
    header = header_of(model, "model", precision)
    if call not in calls_of(header):
        raise UsageError(f'This header has no "{call}" to measure, only {", ".join(calls_of(header))}.')
    with scratch_project(board, [call], to_run=False) as project:
        project.add(call_files(model, header, [call]))
        return footprints(project, [call])[call]


def main_call(model: Model, precision: str) -> str:
    """The function that firmware predicts with."""
    return "predict_i16" if precision == "int" and has_int16_path(model) else "predict"


def deciding_call(model: Model, precision: str) -> str:
    """Return the function that the example applications decide with."""
    call = main_call(model, precision)
    return MONITOR_CALLS[call] if is_monitored(model) else call


def input_bytes(model: Model, call: str) -> int:
    """Of the array that the caller of this function holds."""
    if call == "predict_int":
        return 2 * model.hidden.n_in
    return model.n_inputs * (2 if call.endswith("_i16") else 4)


def header_of(model: Model, prefix: str, precision: str) -> Header:
    header = Header.parse(to_c_header(model, prefix, precision))
    assert header is not None
    return header


def calls_of(header: Header) -> list[str]:
    """The header's functions that have a test image in firmware_stubs/calls."""
    return sorted(path.stem for path in shipped("firmware_stubs").glob("calls/*.c") if header.offers(path.stem))


def call_files(model: Model, header: Header, calls: list[str]) -> dict[str, str]:
    folder = shipped("firmware_stubs") / "calls"
    names = ["calls.h", *(f"{call}.c" for call in calls)]
    files = header.files() | {name: (folder / name).read_text(encoding="utf-8") for name in names}
    files["elm.h"] += f"#define ELM_IS_MONITORED {int(is_monitored(model))}\n"
    return files


def footprints(project: Project, calls: list[str]) -> dict[str, Footprint]:
    project.make(*(f"{call}.alone" for call in calls))
    found = {}
    for call in calls:
        size, stack = project.size(f"{call}.alone"), _stack_bound(project, call)
        static = size.ram // 4 * 4  # odd bytes are the linker script's padding
        found[call] = Footprint(size.flash, static + stack, stack)
    return found


def _stack_bound(project: Project, call: str) -> int:
    """The deepest path of calls, with the compiler's own figure for each frame and the board's for library code."""
    frames: dict[str, int] = {}
    usage = (project.folder / f"{call}.su").read_text(errors="replace")
    for name, size in re.findall(r":(\w+)[\w.]*\t(\d+)\t", usage):  # a clone of f is called f.constprop.0 or the like
        frames[name] = max(int(size), frames.get(name, 0))
    callees = {name: named - {name} for name, named in project.toolchain.callees(project.folder, call).items()}
    own = {name for name in callees if name.split(".")[0] in frames}
    functions = callees.keys() | {"memcpy", "memmove", "memset"}  # a board may leave these out of the link

    @cache
    def depth(name: str) -> int:
        if name not in own:
            return project.toolchain.library_stack
        return frames[name.split(".")[0]] + max(map(depth, callees[name] & functions), default=0)

    # A function that nothing names is called through a pointer, perhaps from the deepest point.
    indirect = own.difference({"call"}, *callees.values())
    return depth("call") + max(map(depth, indirect), default=0)
