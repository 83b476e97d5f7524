import pytest

from edgeelm import progress
from edgeelm.data import limits


class Recorder:
    def __init__(self):
        self.text, self.steps = "", []

    def note(self, message):
        self.text += message + "\n"

    def advance(self, activity, done, total):
        self.steps.append((activity, done, total))


@pytest.fixture
def notes():
    recorder = Recorder()
    with progress.listening(recorder):
        yield recorder


@pytest.fixture
def write(tmp_path):
    def save(content, name="pumps.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Shrink what is held at a time, so that a few thousand rows are a large input."""
    sizes = {"BLOCK_CHARACTERS": 2000, "BLOCK_CHARACTERS_A_COLUMN": 1, "BLOCK_VALUES": 700, "SAMPLE_ROWS": 400}
    for name, value in sizes.items():
        monkeypatch.setattr(limits, name, value)
