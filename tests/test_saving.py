import functools
import io
import json
import os
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pysurvtree as pst
from pysurvtree.cli.main import run
from tests.random_fits import random_fit, results
from tests.released_files import data_of
from tests.saved_examples import EXAMPLES, TIMES, example_data, fit_example, predictions, save_as_ever

FORMATS = sorted(Path(__file__).parent.glob("format_*"))
NEWER_THAN_FORMAT_1 = (
    "CauseSpecificCox",
    "PrognosticGroups",
    "TreatmentTree",
    "AdditiveCox",
    "CompetingRisksBlend",
)
fitted = functools.cache(fit_example)


@pytest.fixture
def saved(tmp_path):
    def save(kind, **options):
        save_as_ever(fitted(kind), tmp_path / "model.pst", **options)
        return tmp_path / "model.pst"

    return save


@pytest.mark.parametrize("kind", EXAMPLES)
@pytest.mark.parametrize("rows", [False, True])
def test_a_loaded_model_prints_and_predicts_bit_for_bit(saved, kind, rows):
    model, data, path = fitted(kind), example_data(), saved(kind, rows=rows)
    loaded = pst.load(path)
    assert str(loaded) == str(model)
    for name, values in predictions(model, data).items():
        assert_array_equal(predictions(loaded, data)[name], values)
    before = path.read_bytes()
    save_as_ever(loaded, path, rows=rows)
    assert path.read_bytes() == before


@pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
@pytest.mark.parametrize("kind", EXAMPLES)
@pytest.mark.parametrize("seed", range(12))
def test_random_settings_survive_saving(kind, seed, tmp_path):
    (model, data), path = random_fit(kind, seed), tmp_path / "model.pst"
    expected = results(model, data)
    for rows in (False, True):
        save_as_ever(model, path, rows=rows)
        loaded, content = pst.load(path), path.read_bytes()
        found = results(loaded, data, rows)
        assert found == {name: expected[name] for name in found}
        save_as_ever(loaded, path, rows=rows)
        assert path.read_bytes() == content


def field_names(path):
    """Every path of keys in a file's document."""

    def walk(value, at):
        if isinstance(value, dict):
            for name, item in value.items():
                yield from (f"{at}.{name}", *walk(item, f"{at}.{name}"))
        for item in value if isinstance(value, list) else ():
            yield from walk(item, at)

    with zipfile.ZipFile(path) as archive:
        return set(walk(json.loads(archive.read("model.json")), ""))


@pytest.mark.parametrize("kind", EXAMPLES)
def test_the_fields_are_those_of_the_newest_format(saved, kind):
    assert field_names(saved(kind, rows=True)) == field_names(FORMATS[-1] / f"{kind}-rows.pst")


@pytest.mark.parametrize("kind", EXAMPLES)
@pytest.mark.parametrize("suffix", ["", "-rows"])
@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_files_of_every_format_open(folder, kind, suffix):
    if folder.name == "format_1" and kind in NEWER_THAN_FORMAT_1:
        pytest.skip("The estimator is newer than the format.")
    found = predictions(pst.load(folder / f"{kind}{suffix}.pst"), example_data()[::40])
    for name, values in json.loads((folder / "predictions.json").read_text())[kind].items():
        assert_allclose(found[name], values, rtol=1e-12, atol=1e-15)


@pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
@pytest.mark.parametrize(
    "path",
    [path for folder in FORMATS for path in sorted(folder.glob("ordinary/*.pst"))],
    ids=lambda path: f"{path.parts[-3]}-{path.stem}",
)
def test_ordinary_files_of_every_format_open_and_can_be_saved_again(path, tmp_path):
    model, name = pst.load(path), path.stem
    model.save(tmp_path / "again.pst", rows=name.endswith("recurrent") or name.startswith("forest"))
    expected = json.loads((path.parent / "predictions.json").read_text())[name]
    for loaded in (model, pst.load(tmp_path / "again.pst")):
        found = predictions(loaded, data_of(name)[::70], [30, 200, 1000, 9999])
        for method, values in expected.items():
            assert_allclose(found[method], values, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("suffix", ["", "-rows"])
def test_a_forest_of_format_1_keeps_the_scores_that_it_printed(suffix):
    forest = pst.load(FORMATS[0] / f"CompetingRisksForest{suffix}.pst")
    assert forest.oob_scores()["concordance"].round(4).tolist() == [0.6785, 0.7260]


@pytest.mark.r
def test_a_forest_of_format_1_passes_its_audit():
    assert pst.validate(pst.load(FORMATS[0] / "CompetingRisksForest.pst"), example_data(), budget=20).passed


@pytest.mark.parametrize(
    "kind", [kind for kind in EXAMPLES if kind != "CompetingRisksBlend"]
)  # it needs its rows
def test_ids_and_predictor_rows_are_saved_only_if_asked(saved, kind):
    def content(rows):
        with zipfile.ZipFile(saved(kind, rows=rows)) as archive:
            return b"".join(map(archive.read, archive.namelist()))

    # A threshold is one value of the data, but never several of one row.
    rows = [row[:3].tobytes() for row in fitted(kind).model_.schema.values(example_data()) if row[0]]
    without, with_rows = content(False), content(True)
    assert b"ward-" not in without
    assert not any(row in without for row in rows if row[-16:] != bytes(16))
    assert all(row in with_rows for row in rows)
    if kind in ("ClusteredSurvivalTree", "CompetingRisksForest", "GammaFrailtyCox"):
        assert b"ward-" in with_rows


def test_a_forest_is_saved_only_with_its_rows(tmp_path):
    path = tmp_path / "forest.pst"
    for forest in (fitted("CompetingRisksForest"), pst.load(FORMATS[0] / "CompetingRisksForest.pst")):
        with pytest.raises(pst.InputError, match=r"patient data.*small leaves.*rows=True"):
            forest.save(path)
    assert not path.exists()


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_forest_that_has_lost_its_rows_is_saved_again_in_private(folder, tmp_path):
    forest, path = pst.load(folder / "CompetingRisksForest.pst"), tmp_path / "again.pst"
    with pytest.warns(pst.PysurvtreeWarning, match="lacks them too") as caught:
        forest.save(path, rows=True)
    assert (caught[0].filename, path.stat().st_mode & 0o777) == (__file__, 0o600)
    assert_array_equal(*(model.predict_cif(example_data(), TIMES) for model in (forest, pst.load(path))))


@pytest.mark.parametrize("kind", EXAMPLES)
def test_a_file_with_rows_is_for_its_owner_alone(saved, kind):
    saved(kind).chmod(0o644)
    assert saved(kind, rows=True).stat().st_mode & 0o777 == 0o600


def test_the_command_refuses_to_save_a_forest_before_it_reads_the_data(tmp_path, capsys):
    assert run(["forest", "absent.csv", "Surv(time, status) ~ age", f"--save={tmp_path / 'a.pst'}"]) == 2
    assert "patient data" in capsys.readouterr().err
    assert run(["tree", "absent.csv", "Surv(time, status) ~ age", "--with-rows"]) == 2
    assert "--with-rows goes with --save" in capsys.readouterr().err


@pytest.mark.parametrize("command", [["tree", "--n-resamples=2"], ["forest", "--trees=4"]])
def test_the_commands_save_rows_if_asked(command, tmp_path):
    path = tmp_path / "model.pst"
    assert run([*command, "pbc", "Surv(time, status == 2) ~ bili", f"--save={path}", "--with-rows"]) == 0
    assert path.stat().st_mode & 0o777 == 0o600
    assert len(pst.load(path).importance()) == 1


def test_results_that_need_rows_take_them_as_data(saved):
    data = example_data().sample(frac=1, random_state=0)
    forest, tree = (pst.load(saved(kind)) for kind in ("CompetingRisksForest", "ClusteredSurvivalTree"))
    for needs_rows in (forest.importance, tree.amalgamate, lambda: tree.prune(1)):
        with pytest.raises(pst.InputError, match="saved without its rows"):
            needs_rows()
    assert_array_equal(forest.oob_cif(TIMES, data), fitted("CompetingRisksForest").oob_cif(TIMES)[data.index])
    pd.testing.assert_frame_equal(forest.importance(data=data), fitted("CompetingRisksForest").importance())
    assert str(tree.prune(4, data)) == str(fitted("ClusteredSurvivalTree").prune(4))
    with pytest.raises(pst.InputError, match="rows differ"):
        forest.oob_cif(TIMES, data.assign(bili=data["bili"] + 1))


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        document, arrays = json.loads(archive.read("model.json")), bytearray(archive.read("arrays.bin"))
    change(document, arrays)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("model.json", json.dumps(document))
        archive.writestr("arrays.bin", arrays)
    return content


def test_damaged_and_newer_files_get_clear_errors(saved):
    path = saved("CoxModel")
    with pytest.raises(pst.InputError, match=r"format 99.*Upgrade"):
        pst.load(rewritten(path, lambda document, _: document.update(format=99)))
    with pytest.raises(pst.InputError, match=r"holds a LaterModel.*Upgrade"):
        pst.load(rewritten(path, lambda document, _: document.update(estimator="LaterModel")))
    with pytest.raises(pst.InputError, match="system is not supported"):
        pst.load(
            rewritten(
                path, lambda document, _: document["schema"]["formula"].update(terms=[["system('ls')"]])
            )
        )
    content = path.read_bytes()
    for damaged in (b"", b"time,status\n", content[:-100], content[:-500] + bytes(8) + content[-492:]):
        path.write_bytes(damaged)
        with pytest.raises(pst.InputError, match="is damaged"):
            pst.load(path)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    path = saved("CoxModel")
    before = path.read_bytes()

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(pst.InputError, match="No space"):
        saved("FineGray")
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.parametrize("kind", EXAMPLES)
def test_the_predict_command(saved, tmp_path, capsys, kind):
    data = example_data()[:20].assign(note="=1+1")
    data.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    assert run(["predict", str(saved(kind)), str(tmp_path / "new.csv"), "--times=1000", "--keep=note"]) == 0
    table, expected = pd.read_csv(io.StringIO(capsys.readouterr().out)), predictions(fitted(kind), data)
    assert set(table["note"]) == {"'=1+1"}
    if kind == "PrognosticGroups":
        assert_allclose(1 - table["survival_at_1000"], expected["predict_risk"][:, 1], atol=1e-12)
    elif kind == "TreatmentTree":
        own = table["risk_control_at_1000"].where(data["trt"] == 1, table["risk_treated_at_1000"])
        assert_allclose(own, expected["predict_risk"][:, 1])
    elif "predict_cif" in expected:
        assert_allclose(
            table["incidence_2_at_1000"], expected["predict_cif"].reshape(20, -1, len(TIMES))[:, -1, 1]
        )
    else:
        assert_allclose(table["survival_at_1000"], expected["predict_survival"][:, 1])
