import errno
import os

import pytest

from edgeelm import EdgeElmError
from edgeelm.files import atomic_writer, write_file, write_files


def test_an_interrupt_leaves_the_earlier_file_and_no_litter(tmp_path):
    write_file(tmp_path / "m", "old")
    with pytest.raises(KeyboardInterrupt), atomic_writer(tmp_path / "m") as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("m", "old")]


@pytest.mark.parametrize("failing_write", [1, 2])
def test_a_full_disk_replaces_none_of_a_set_of_files(tmp_path, monkeypatch, failing_write):
    paths, calls = [tmp_path / "a", tmp_path / "b"], []
    write_files(dict.fromkeys(paths, "old"))

    def fsync(descriptor):
        calls.append(descriptor)
        if len(calls) == failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(EdgeElmError, match="No space left"):
        write_files(dict.fromkeys(paths, "new"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_a_link_stays_a_link_and_the_mode_is_kept(tmp_path):
    write_file(tmp_path / "real", "old")
    (tmp_path / "real").chmod(0o600)
    (tmp_path / "link").symlink_to("real")
    write_file(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
