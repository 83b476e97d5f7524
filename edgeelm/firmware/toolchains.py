"""The ways to build for a board and run the image: GCC with the board's emulator, or the `toolchain` extra."""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from edgeelm.errors import EdgeElmError
from edgeelm.export.board_file import Board
from edgeelm.files import shipped
from edgeelm.harness.tools import INSTALL_EXTRA, run_tool, zig_cc

BUILD_FAILED = "The build for {} failed"

# zig cc would otherwise keep frame pointers and unwind tables, and call memcpy for every four bytes.
ZIG_FLAGS = (
    "-std=gnu99 -O2 -g0 -ffunction-sections -fdata-sections -fomit-frame-pointer -fno-unwind-tables -fbuiltin "
    "-fno-sanitize=undefined -fstack-usage -I. -Icommon"
)
MEMORY = "MEMORY {{ FLASH (rx) : ORIGIN = 0x08000000, LENGTH = {}  RAM (rw) : ORIGIN = 0x20000000, LENGTH = {} }}\n"
OPERAND = r"(?m)^\t\S+\t([\w.]+)$"  # the only one, as of a call or a jump
UNLIMITED = 1 << 28
COUNT_LIBRARY = "count.dll" if sys.platform == "win32" else "count.so"
LIBRARY_STACK = 96  # bytes, for Clang's memcpy and arithmetic helpers


@dataclass(frozen=True)
class ImageSize:
    flash: int
    ram: int  # static data, without the stack


def image_size(path: Path) -> ImageSize:
    """Return an image's flash and RAM as `size` counts them: text and data, and data and bss."""
    with path.open("rb") as file:
        loaded = [part.header for part in ELFFile(file).iter_sections() if part["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    access = SH_FLAGS.SHF_WRITE | SH_FLAGS.SHF_EXECINSTR
    return ImageSize(
        flash=sum(part.sh_size for part in loaded if part.sh_type != "SHT_NOBITS"),
        ram=sum(part.sh_size for part in loaded if part.sh_flags & access == SH_FLAGS.SHF_WRITE),
    )


def _function_names(path: Path) -> set[str]:
    with path.open("rb") as file:
        tables = [part for part in ELFFile(file).iter_sections() if isinstance(part, SymbolTableSection)]
        return {each.name for table in tables for each in table.iter_symbols() if each["st_info"]["type"] == "STT_FUNC"}


class GnuToolchain:
    """GCC and make, with the emulator that board.toml names. Every toolchain has these methods."""

    def __init__(self, board: Board) -> None:
        self.board = board

    def advice(self) -> str:
        """Return how to install it, or nothing if it cannot serve this board."""
        return f"on Debian or Ubuntu, {self.board.install_command}"

    def missing(self, to_run: bool) -> list[str]:
        """Return what is not installed. Compiling alone needs no emulator."""
        tools = ["make", f"{self.board.tool_prefix}gcc"]
        if to_run:
            tools.append(shlex.split(self.board.emulator_build or self.board.emulator)[0])
        return [tool for tool in tools if not shutil.which(tool)]

    def compiler(self) -> str:
        """Return the compiler's name and version."""
        gcc = f"{self.board.tool_prefix}gcc"
        return "GCC " + run_tool([gcc, "-dumpversion"], self.board.folder, f"{gcc} does not start").strip()

    def build(self, folder: Path, targets: Sequence[str], linked: Sequence[str], flags: str) -> None:
        """Build targets of the Makefile: NAME.elf, NAME.alone or emulator. NAME.su is left beside them.

        `linked` are the C files that go into every image apart from the board's own, and `flags` follow the board's.
        The Makefile reads both from config.mk.
        """
        run_tool(["make", "-s", "-j4", *targets], folder, BUILD_FAILED.format(self.board.name))

    def callees(self, folder: Path, name: str) -> dict[str, set[str]]:
        """Return the functions that each function in NAME.alone names."""
        command = [f"{self.board.tool_prefix}objdump", "-d", f"{name}.alone"]
        listing = run_tool(command, folder, f"Cannot inspect {name}.alone")
        _, *parts = re.split(r"^\w+ <([\w.]+)>:$", listing, flags=re.MULTILINE)
        return {
            function: set(re.findall(r"<([\w.]+)>$", body, re.MULTILINE))
            for function, body in zip(parts[::2], parts[1::2], strict=True)
        }

    def emulator(self) -> list[str]:
        """Return the command that runs an image, whose name is appended."""
        return shlex.split(self.board.emulator)


class PipToolchain:
    """The `toolchain` extra: Clang inside the ziglang package, and the Unicorn emulator. See firmware_stubs/unicorn."""

    def __init__(self, board: Board) -> None:
        # These three keys of board.toml describe GCC and the board's own emulator.
        description = board.description.partition(", on ")[0] + ", on Unicorn"
        self.board = replace(board, description=description, ticks_per_count=1.0, library_stack=LIBRARY_STACK)
        self._stubs = shipped("firmware_stubs") / "unicorn"

    def advice(self) -> str:
        return INSTALL_EXTRA if self.board.zig_flags and self.board.unicorn_cpu else ""

    def missing(self, to_run: bool) -> list[str]:
        needed = {"ziglang": bool(self.board.zig_flags and zig_cc())}
        if to_run:
            needed["unicorn"] = bool(self.board.unicorn_cpu and find_spec("unicorn"))
        return [package for package, found in needed.items() if not found]

    def compiler(self) -> str:
        banner = run_tool([*zig_cc(), "--version"], self.board.folder, "ziglang does not start")
        return "Clang " + banner.partition("version")[2].split()[0]

    def build(self, folder: Path, targets: Sequence[str], linked: Sequence[str], flags: str) -> None:
        """Do what the Makefile does, without make."""
        for target in targets:
            if target == "emulator":
                self._zig(folder, COUNT_LIBRARY, "-O2", "-shared", self._stubs / "count.c")
                continue
            files = [Path(target).with_suffix(".c")]
            entry, memory = "call", MEMORY.format(UNLIMITED, UNLIMITED)
            if not target.endswith(".alone"):
                files += [*map(Path, linked), self._stubs / "board.c"]
                entry, memory = "reset", MEMORY.format(self.board.flash, self.board.ram)
            (folder / f"{entry}.ld").write_text(memory + (self._stubs / "sections.ld").read_text("utf-8"), "utf-8")
            linker = (f"-Wl,-e,{entry}", "-Wl,--gc-sections", f"-Wl,-T,{entry}.ld")
            assemblies = [self._assembly(folder, file, flags) for file in files]
            self._zig(folder, target, *shlex.split(self.board.zig_flags), "-O2", *linker, *assemblies)

    def callees(self, folder: Path, name: str) -> dict[str, set[str]]:
        linked = _function_names(folder / f"{name}.alone")
        assembly = (folder / f"{name}.s").read_text(errors="replace")
        bodies = dict(re.findall(r"^\t\.type\t([\w.]+),.function$(.*?)^\t\.size\t", assembly, re.MULTILINE | re.DOTALL))
        return {function: linked.intersection(re.findall(OPERAND, bodies.get(function, ""))) for function in linked}

    def emulator(self) -> list[str]:
        return [sys.executable, str(self._stubs / "emulate.py"), self.board.unicorn_cpu, COUNT_LIBRARY]

    def _assembly(self, folder: Path, file: Path, flags: str) -> str:
        stem = f"unicorn-{file.stem}" if file.is_absolute() else "-".join(file.with_suffix("").parts)
        words = [*shlex.split(f"{self.board.zig_flags} {ZIG_FLAGS}"), f"-I{self._stubs / 'include'}"]
        usage = ("-Xclang", "-stack-usage-file", "-Xclang", f"{stem}.su")
        self._zig(folder, f"{stem}.s", *words, *shlex.split(flags), *usage, "-S", file)
        return f"{stem}.s"

    def _zig(self, folder: Path, output: str, *arguments: object) -> None:
        if not (folder / output).exists():  # a project's files are only added to, so whatever exists is up to date
            run_tool([*zig_cc(), *arguments, "-o", output], folder, BUILD_FAILED.format(self.board.name))


TOOLCHAINS = (GnuToolchain, PipToolchain)  # the first that is installed is used


def toolchain_for(board: Board, to_run: bool = True) -> GnuToolchain | PipToolchain:
    """Return the first toolchain that is installed, or raise with the way to get one."""
    for kind in TOOLCHAINS:
        if not kind(board).missing(to_run):
            return kind(board)
    raise EdgeElmError(f"{board.name} needs {' and '.join(missing_tools(board, to_run))}. {install_advice(board)}")


def missing_tools(board: Board, to_run: bool = True) -> list[str]:
    """Return nothing if any toolchain is whole, and otherwise what the first one lacks."""
    missing = [kind(board).missing(to_run) for kind in TOOLCHAINS]
    return missing[0] if all(missing) else []


def install_advice(board: Board) -> str:
    ways = [kind(board).advice() for kind in reversed(TOOLCHAINS)]  # the one for every system first
    return f"To get the tools: {'; or '.join(filter(None, ways))}"
