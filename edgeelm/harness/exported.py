"""What the harness needs of an exported file, whatever its format."""

from dataclasses import dataclass
from pathlib import Path

from edgeelm.errors import EdgeElmError
from edgeelm.harness.parity import Answers
from edgeelm.harness.reference import Reference
from edgeelm.ir import Floats

WARM_UP_SECONDS = 0.1
ROW_SECONDS = 0.5
BATCH_SECONDS = 0.3
MAX_TIMED_CALLS = 200_000


@dataclass(frozen=True, eq=False)
class Timing:
    row_seconds: Floats  # of each warm call with one row
    batch_rows: int
    rows_per_second: float
    load_seconds: float | None


class Exported:
    """`path` names the file in messages; `content` need not be on disk yet."""

    model_id: str | None
    runtime: str

    def __init__(self, path: Path, content: bytes, threads: int = 1) -> None:
        self.path, self.threads = path, threads
        self.load(content)

    def load(self, content: bytes) -> None:
        raise NotImplementedError

    def answer(self, reference: Reference) -> Answers:
        raise NotImplementedError

    def time(self, reference: Reference) -> Timing:
        raise NotImplementedError

    def foreign(self, sign: str) -> EdgeElmError:
        return EdgeElmError(f"{self.path}: edgeelm did not export this file ({sign}). Make one with: edgeelm export")
