import os
import threading

import pytest

from pysurvtree.data.writing import write_atomically
from pysurvtree.errors import InputError


def test_a_private_file_is_for_its_owner_alone_even_where_it_replaces_a_public_one(tmp_path):
    path = tmp_path / "rows"
    path.write_bytes(b"old")
    path.chmod(0o644)
    write_atomically(path, b"new", private=True)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "result"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(path, b"new")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("result", b"old")]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    path, received = tmp_path / "pipe", []
    os.mkfifo(path)
    reader = threading.Thread(target=lambda: received.append(path.read_bytes()), daemon=True)
    reader.start()
    write_atomically(path, b"result")
    reader.join(10)
    assert received == [b"result"]
    assert path.is_fifo()
