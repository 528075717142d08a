import os
import threading

import pytest

import pysurvtree as pst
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


@pytest.mark.parametrize("name", ["study.rds", "study.CSV"])
def test_no_model_or_page_replaces_a_data_file(retinopathy, tmp_path, name):
    path = tmp_path / name
    pst.r.write_rds(retinopathy, path) if name.endswith("rds") else retinopathy.to_csv(path)
    content = path.read_bytes()
    tree = pst.ClusteredSurvivalTree(n_resamples=2).fit_formula(
        "Surv(futime, status) ~ trt | id", retinopathy
    )
    report = tree.report()
    for write in (tree.save, report.to_html, report.to_json, lambda path: pst.r.write_rds(tree, path)):
        with pytest.raises(InputError, match="is a data file"):
            write(path)
        write(tmp_path / "model.rds")  # which the write before it made
    assert path.read_bytes() == content


def test_only_a_table_replaces_a_saved_data_frame(retinopathy, tmp_path):
    saved, text = tmp_path / "study.rds", tmp_path / "study.csv"
    pst.r.write_rds(retinopathy, saved)
    retinopathy.to_csv(text)
    contents = saved.read_bytes(), text.read_bytes()
    fit = pst.r.crr(retinopathy["futime"], retinopathy["status"], retinopathy[["trt"]])
    with pytest.raises(InputError, match="is a data file"):
        pst.r.write_rds(fit, saved, rows=True)
    with pytest.raises(InputError, match="is a data file"):
        pst.r.write_rds(retinopathy, text)
    assert (saved.read_bytes(), text.read_bytes()) == contents
    pst.r.write_rds(retinopathy[:10], saved)
    assert len(pst.read_table(saved)) == 10
