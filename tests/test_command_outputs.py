"""No output replaces an input or another output, and each is written whole or not at all."""

import os
from pathlib import Path

import pytest
from matplotlib.artist import Artist

import pysurvtree as pst
from pysurvtree.cli.main import pysurvtree, run
from pysurvtree.cli.outputs import write_picture

FORMULA = "Surv(futime, status) ~ trt"
SUFFIXES = {
    "--save": ".pst",
    "--save-groups": ".pst",
    "--output-groups": ".csv",
    "--report": ".html",
    "--json": ".json",
    "--script": ".R",
    "--output": ".csv",
}
# Each command with one of its inputs left open. No other input exists, so any work would end in another error.
INPUTS = [
    ("DATA", ["tree", "{}", FORMULA]),
    ("--test", ["tree", "absent.csv", FORMULA, "--test={}"]),
    ("DATA", ["forest", "{}", FORMULA]),
    ("DATA", ["fit", "{}", FORMULA]),
    ("MODEL", ["predict", "{}", "absent.csv"]),
    ("DATA", ["predict", "absent.pst", "{}"]),
    ("DATA", ["validate", "{}", FORMULA]),
    ("--test", ["validate", "absent.csv", FORMULA, "--test={}"]),
    ("DATA", ["validate", "{}", FORMULA, "--of=forest"]),
    ("DATA", ["validate", "{}", FORMULA, "--of=fit"]),
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def output_options(command):
    """Found by their help, so that a new option which escapes the guard fails here."""
    return {
        option.opts[0]: SUFFIXES.get(option.opts[0], ".png")
        for option in pysurvtree.commands[command].params
        if (getattr(option, "help", None) or "").startswith("Write ")
    }


def other_names(path):
    """Every way to name a file again."""
    Path("folder").mkdir(exist_ok=True)
    symbolic, hard = (Path(f"{name}{path.suffix}") for name in ("symbolic", "hard"))
    # Inside the folder the link would be a loop, which hangs R CMD check when it lists the temporary files.
    linked_folder = Path(f"../link-to-{Path.cwd().name}{path.suffix}")
    if not symbolic.exists():
        symbolic.symlink_to(path)
        hard.hardlink_to(path)
        linked_folder.symlink_to(Path.cwd())
    return [path, path.absolute(), f"folder/../{path}", symbolic, hard, linked_folder / path]


@pytest.mark.parametrize(("reader", "arguments"), INPUTS)
def test_no_output_replaces_an_input(reader, arguments, capsys):
    assert output_options(arguments[0])
    for option, suffix in output_options(arguments[0]).items():
        (path := Path(f"input{suffix}")).write_text("precious")
        for name in other_names(path):
            for read, written in ((path, name), (name, path)):
                assert run([*(word.format(read) for word in arguments), f"{option}={written}"]) == 2
                assert f"{option} would overwrite {reader}" in capsys.readouterr().err
        assert path.read_text() == "precious"


def test_an_export_does_not_replace_its_model(capsys):
    (path := Path("model.rds")).write_text("precious")
    for name in other_names(path):
        assert run(["export", str(path), str(name)]) == 2
        assert "OUTPUT would overwrite MODEL" in capsys.readouterr().err


def test_two_outputs_cannot_share_a_file(capsys):
    Path("old.png").touch()
    Path("link.json").symlink_to("new.html")
    for outputs in [
        *(["--plot=old.png", f"--plot-groups={name}"] for name in other_names(Path("old.png"))),
        *(
            ["--plot=new.png", f"--plot-groups={name}"]
            for name in ("new.png", "folder/../new.png", "NEW.png")
        ),
        ["--report=new.html", "--json=link.json"],
    ]:
        assert run(["tree", "absent.csv", FORMULA, *outputs]) == 2
        assert "would both write" in capsys.readouterr().err


@pytest.mark.parametrize(("suffix", "start"), [(".PNG", b"\x89PNG"), (".pdf", b"%PDF"), (".svg", b"<?xml")])
def test_a_picture_that_fails_halfway_leaves_the_old_one(retinopathy, suffix, start):
    class Broken(Artist):
        def draw(self, renderer):
            raise KeyboardInterrupt

    def broken_plot():
        ax = curve.plot()
        ax.figure.set_layout_engine(None)  # which would meet the fault before any file is opened
        return ax.add_artist(Broken())

    curve, path = pst.kaplan_meier(pst.Surv(retinopathy["futime"], retinopathy["status"])), Path(f"a{suffix}")
    write_picture(path, curve.plot)
    old = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write_picture(path, broken_plot)
    assert old.startswith(start)
    assert (path.read_bytes(), os.listdir()) == (old, [path.name])


def test_a_full_disk_leaves_every_old_output(monkeypatch, capsys):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    tree = ["tree", "retinopathy", FORMULA, "--n-resamples=2"]
    assert run([*tree, "--save=model.pst"]) == 0
    monkeypatch.setattr(os, "fsync", full)
    for *arguments, name in [
        *([*tree, option, f"old{SUFFIXES[option]}"] for option in ("--save", "--report", "--json")),
        [*tree, "--plot", "old.svg"],
        ["predict", "model.pst", "retinopathy", "--output", "old.csv"],
        ["export", "model.pst", "old.rds"],
    ]:
        Path(name).write_text("old")
        assert run([*arguments, name]) == 2
        assert "No space left" in capsys.readouterr().err
        assert Path(name).read_text() == "old"
        Path(name).unlink()
        assert os.listdir() == ["model.pst"]


def test_a_file_of_predictions_is_for_its_owner_alone():
    assert run(["fit", "retinopathy", FORMULA, "--save=model.pst"]) == 0
    assert run(["predict", "model.pst", "retinopathy", "--keep=id", "--output=risks.csv"]) == 0
    assert Path("risks.csv").stat().st_mode & 0o777 == 0o600
