"""The ways to build for a board and run the image: GCC with the board's emulator, or the `toolchain` extra."""

import re
import shlex
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from edgeelm.export.board_file import BoardFile
from edgeelm.files import shipped
from edgeelm.harness.tools import INSTALL_EXTRA, run_tool, zig_cc

# ---- What a linked image holds, whichever toolchain made it.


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


def function_names(path: Path) -> set[str]:
    with path.open("rb") as file:
        tables = [part for part in ELFFile(file).iter_sections() if isinstance(part, SymbolTableSection)]
        return {each.name for table in tables for each in table.iter_symbols() if each["st_info"]["type"] == "STT_FUNC"}


# ---- What a project asks of a compiler and an emulator.


@dataclass(frozen=True)
class Sources:
    """The C of a project, beside its Makefile."""

    folder: Path
    linked: Sequence[str]  # the C files that go into every image, apart from the board's own
    flags: str  # after the board's


@dataclass(frozen=True)
class Toolchain(ABC):
    board: BoardFile

    @property
    @abstractmethod
    def advice(self) -> str:
        """The command that installs it; empty if it cannot serve this board."""

    @abstractmethod
    def missing(self, to_run: bool) -> list[str]:
        """Return what is not installed. Compiling alone needs no emulator."""

    @abstractmethod
    def compiler(self) -> str:
        """Return the compiler's name and version."""

    @property
    @abstractmethod
    def description(self) -> str:
        """The processor, and what emulates it."""

    @property
    @abstractmethod
    def ticks_per_count(self) -> float: ...

    @property
    @abstractmethod
    def library_stack(self) -> int:
        """The most stack that memcpy or an arithmetic helper takes."""

    @abstractmethod
    def build(self, sources: Sources, targets: Sequence[str], failure: str) -> None:
        """Build some targets.

        The targets are those of the Makefile: NAME.elf, NAME.alone and emulator. NAME.su is left beside them.
        """

    @abstractmethod
    def callees(self, folder: Path, name: str) -> dict[str, set[str]]:
        """Return the functions that each function in NAME.alone names."""

    @abstractmethod
    def emulator(self) -> list[str]:
        """Return the command that runs an image, whose name is appended."""


# ---- GCC and make, with the emulator that board.toml names.


class GnuToolchain(Toolchain):
    @property
    def advice(self) -> str:
        return f"on Debian or Ubuntu, {self.board.install_command}"

    def missing(self, to_run: bool) -> list[str]:
        tools = ["make", f"{self.board.tool_prefix}gcc"]
        if to_run:
            tools.append(shlex.split(self.board.emulator_build or self.board.emulator)[0])
        return [tool for tool in tools if not shutil.which(tool)]

    def compiler(self) -> str:
        gcc = f"{self.board.tool_prefix}gcc"
        return "GCC " + run_tool([gcc, "-dumpversion"], self.board.folder, f"{gcc} does not start").strip()

    @property
    def description(self) -> str:
        return self.board.description

    @property
    def ticks_per_count(self) -> float:
        return self.board.ticks_per_count

    @property
    def library_stack(self) -> int:
        return self.board.library_stack

    def build(self, sources: Sources, targets: Sequence[str], failure: str) -> None:
        run_tool(["make", "-s", "-j4", *targets], sources.folder, failure)

    def callees(self, folder: Path, name: str) -> dict[str, set[str]]:
        command = [f"{self.board.tool_prefix}objdump", "-d", f"{name}.alone"]
        listing = run_tool(command, folder, f"Cannot inspect {name}.alone")
        _, *parts = re.split(r"^\w+ <([\w.]+)>:$", listing, flags=re.MULTILINE)
        return {
            function: set(re.findall(r"<([\w.]+)>$", body, re.MULTILINE))
            for function, body in zip(parts[::2], parts[1::2], strict=True)
        }

    def emulator(self) -> list[str]:
        return shlex.split(self.board.emulator)


# ---- The `toolchain` extra: Clang inside the ziglang package, and the Unicorn emulator. See firmware_stubs/unicorn.


# zig cc would otherwise keep frame pointers and unwind tables, and call memcpy for every four bytes.
FLAGS = (
    "-std=gnu99 -O2 -g0 -ffunction-sections -fdata-sections -fomit-frame-pointer -fno-unwind-tables -fbuiltin "
    "-fno-sanitize=undefined -fstack-usage -I. -Icommon"
)
MEMORY = "MEMORY {{ FLASH (rx) : ORIGIN = 0x08000000, LENGTH = {}  RAM (rw) : ORIGIN = 0x20000000, LENGTH = {} }}\n"
OPERAND = r"(?m)^\t\S+\t([\w.]+)$"  # the only one, as of a call or a jump
UNLIMITED = 1 << 28
COUNT_LIBRARY = "count.dll" if sys.platform == "win32" else "count.so"
LIBRARY_STACK = 96


class PipToolchain(Toolchain):
    @property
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

    @property
    def description(self) -> str:
        return self.board.description.partition(", on ")[0] + ", on Unicorn"

    @property
    def ticks_per_count(self) -> float:
        return 1.0

    @property
    def library_stack(self) -> int:
        return LIBRARY_STACK

    def build(self, sources: Sources, targets: Sequence[str], failure: str) -> None:
        _Build(sources, shlex.split(self.board.zig_flags), failure).make(targets, self.board.flash, self.board.ram)

    def callees(self, folder: Path, name: str) -> dict[str, set[str]]:
        linked = function_names(folder / f"{name}.alone")
        assembly = (folder / f"{name}.s").read_text(errors="replace")
        bodies = dict(re.findall(r"^\t\.type\t([\w.]+),.function$(.*?)^\t\.size\t", assembly, re.MULTILINE | re.DOTALL))
        return {function: linked.intersection(re.findall(OPERAND, bodies.get(function, ""))) for function in linked}

    def emulator(self) -> list[str]:
        return [sys.executable, str(_stubs() / "emulate.py"), self.board.unicorn_cpu, COUNT_LIBRARY]


class _Build:
    """What the Makefile does, without make. A project's files are only added to, so whatever exists is up to date."""

    def __init__(self, sources: Sources, target_flags: list[str], failure: str) -> None:
        self.sources, self.target_flags, self.failure = sources, target_flags, failure

    def make(self, targets: Sequence[str], flash: int, ram: int) -> None:
        for target in targets:
            main = Path(target).with_suffix(".c")
            if target == "emulator":
                self._zig(COUNT_LIBRARY, "-O2", "-shared", _stubs() / "count.c")
            elif target.endswith(".alone"):
                self._link(target, "call", [main], UNLIMITED, UNLIMITED)
            else:
                self._link(target, "reset", [main, *map(Path, self.sources.linked), _stubs() / "board.c"], flash, ram)

    def _link(self, image: str, entry: str, files: list[Path], flash: int, ram: int) -> None:
        script = MEMORY.format(flash, ram) + (_stubs() / "sections.ld").read_text("utf-8")
        (self.sources.folder / f"{entry}.ld").write_text(script, encoding="utf-8")
        linker = (f"-Wl,-e,{entry}", "-Wl,--gc-sections", f"-Wl,-T,{entry}.ld")
        self._zig(image, *self.target_flags, "-O2", *linker, *map(self._assembly, files))

    def _assembly(self, file: Path) -> str:
        stem = f"unicorn-{file.stem}" if file.is_absolute() else "-".join(file.with_suffix("").parts)
        flags = [*self.target_flags, *FLAGS.split(), f"-I{_stubs() / 'include'}", *shlex.split(self.sources.flags)]
        self._zig(f"{stem}.s", *flags, "-Xclang", "-stack-usage-file", "-Xclang", f"{stem}.su", "-S", file)
        return f"{stem}.s"

    def _zig(self, output: str, *arguments: object) -> None:
        if not (self.sources.folder / output).exists():
            run_tool([*zig_cc(), *arguments, "-o", output], self.sources.folder, self.failure)


def _stubs() -> Path:
    return shipped("firmware_stubs") / "unicorn"


__all__ = ["TOOLCHAINS", "Sources", "Toolchain"]

TOOLCHAINS: tuple[type[Toolchain], ...] = (GnuToolchain, PipToolchain)  # the first that is installed is used
