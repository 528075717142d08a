import unicodedata
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.data.dataset import Dataset

CLEAN = "time,status,dose,site\n1.5,1,10,Zürich\n2.25,0,,None\n3,1,30,Genève\n"
EXPECTED = {
    "time": [1.5, 2.25, 3.0],
    "status": [1, 0, 1],
    "dose": [10.0, None, 30.0],
    "site": ["Zürich", "None", "Genève"],
}


def read(tmp_path, content, **arguments):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return pst.read_table(path, **arguments)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",,", ",NA,").replace(",", " , "),
        "Study export,,,\n\n" + CLEAN + ",,,\n\n",
        CLEAN.replace("\n", ",\n"),
        "Study export\nCreated:,2026-01-05\n" + CLEAN,
        unicodedata.normalize("NFD", CLEAN),
        '"time" "status" "dose" "site"\n"1" 1.5 1 10 "Zürich"\n"2" 2.25 0 NA "None"\n"3" 3 1 30 "Genève"\n',
        "\n".join(f'"{index or ""}",{line}' for index, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    pd.testing.assert_frame_equal(read(tmp_path, content), pd.DataFrame(EXPECTED), check_dtype=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "No table"),
        ("a,b\n", "no rows"),
        (CLEAN + "4,1\n", "Line 5 has 2 cells"),
        (CLEAN + "4,1,2,x,y\n", "Line 5 has 5 cells"),
        (CLEAN.replace("Zürich", '"Zürich'), "quotation mark in line 2"),
        (CLEAN.replace("None", '"').replace("Genève", '"'), "quotation mark in line 3"),
        (b"PK\x03\x04", "proper ending"),
        ("a,b\n1,2,3\n2,3,4\n", "Line 2 has 3 cells"),
    ],
)
def test_unclear_files_are_refused(tmp_path, content, message):
    with pytest.raises(pst.InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("t,e,x\n2,1,東京、\n3,0,大阪、\n".encode("shift_jis"), "'x' holds text in an unknown encoding"),
        ("t,e,x,x\n2,1,1,2\n3,0,1,2\n", "More than one column is named 'x'"),
        ("t;e;x\n2;1;1,250\n3;0;2\n", "'x' has ',', which may mark decimals or thousands"),
        ("t;e;x\n2,0;1;1.5\n3;0;2\n", "'x' is in doubt, as some columns have decimal points"),
        ('t,e,x\n2.0,1,"1,5"\n3,0,2\n', "'x' is in doubt, as some columns have decimal points"),
    ],
)
def test_an_unclear_column_is_refused_only_when_used(tmp_path, content, message):
    data = read(tmp_path, content)
    assert Dataset.from_formula("Surv(t, e) ~ . - x", data, None).rows.y.time.tolist() == [2, 3]
    for terms in ("x", "."):
        with pytest.raises(pst.InputError, match=message):
            Dataset.from_formula(f"Surv(t, e) ~ {terms}", data, None)


def test_a_column_without_a_name_is_not_read(tmp_path):
    with pytest.warns(pst.PysurvtreeWarning, match="Column 3 has values but no name, first in line 3"):
        data = read(tmp_path, "t,e,,x\n2,1,,5\n3,0,check,6\n")
    assert Dataset.from_formula("Surv(t, e) ~ . - unnamed_3", data, None).values.tolist() == [[5], [6]]
    with pytest.raises(pst.InputError, match="'unnamed_3' has no name"):
        Dataset.from_formula("Surv(t, e) ~ .", data, None)


def test_options_settle_what_is_unclear(tmp_path):
    assert read(tmp_path, "a;b\n1,250;1\n", decimal=",")["a"][0] == 1.25
    assert read(tmp_path, "a;b\n1,250;1\n900;2\n", decimal=".")["a"].tolist() == [1250, 900]
    assert read(tmp_path, "a,b\n01.02.2019,1\n", day_first=False)["a"][0] == pd.Timestamp("2019-01-02")
    assert read(tmp_path, "a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["a"][0] == "Łódź"


def test_long_identifiers_stay_distinct(tmp_path):
    assert read(tmp_path, "id,x\n90000000000000000001,1\n90000000000000000002,2\n")["id"].is_unique


def test_follow_up_from_dates(tmp_path):
    data = read(tmp_path, "seen,left,e,x\n2020-02-01,2020-03-01,1,0\n2020-01-01,2020-01-03,0,1\n")
    assert Dataset.from_formula("Surv(left - seen, e == T) ~ x", data, None).rows.y.time.tolist() == [29, 2]


@pytest.mark.parametrize("word", ["é", "µg", "≥5", "ÄÖÜ", "“a”", "東京", "naïve – ok"])
def test_valid_utf_8_is_never_taken_for_another_encoding(tmp_path, word):
    assert read(tmp_path, "a,b\n" + "x,1\n" * 300 + f"{word},−2\n").iloc[-1].tolist() == [word, -2]


def follow_up(data):
    return Dataset.from_formula("Surv(left - seen, e) ~ 1", data, None).rows.y.time.tolist()


@pytest.mark.parametrize(
    "form",
    ["%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d%b%Y", "%d-%b-%Y", "%B %d, %Y", "%m/%d/%Y %H:%M"],
)
def test_dates_as_people_write_them(tmp_path, form):
    dates = pd.DataFrame(
        {
            "seen": pd.to_datetime(["2020-02-01", "2020-01-02"]),
            "left": pd.to_datetime(["2020-03-01", "2020-01-13"]),
            "e": 1,
        }
    )
    assert follow_up(read(tmp_path, dates.to_csv(index=False, date_format=form))) == [29, 11]
    assert follow_up(dates.assign(seen=dates["seen"].dt.date, left=dates["left"].dt.date)) == [29, 11]


def test_unclear_dates_are_never_guessed(tmp_path):
    text = "seen,left,e\n01/02/2020,01/03/2020,1\n01/01/2020,02/02/2020,1\n01/01/2020,01/02/2020,0\n"
    with pytest.raises(pst.InputError, match="order of day and month"):
        follow_up(read(tmp_path, text))
    assert [follow_up(read(tmp_path, text, day_first=order))[0] for order in (True, False)] == [29, 1]
    with pytest.raises(pst.InputError, match="left holds dates, but also 'ongoing' in row 1"):
        follow_up(read(tmp_path, text.replace("02/02/2020", "ongoing"), day_first=True))
    with pytest.raises(pst.InputError, match=r"Surv\(end - start, status\)"):
        Dataset.from_formula("Surv(seen, left, e) ~ 1", read(tmp_path, text, day_first=True), None)


TYPED = pd.DataFrame(
    {
        "seen": pd.to_datetime(["2020-02-01", "2020-01-02", "2020-01-02"]),
        "dose": [0.1 + 0.2, np.nan, 1250.0],
        "grade": pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True),
    }
)
CODED, LABELS = TYPED.assign(grade=[1, np.nan, 3]), {"grade": {1: "low", 2: "mid", 3: "high"}}


def write_typed(path):
    match path.suffix:
        case ".parquet":
            pytest.importorskip("pyarrow")
            TYPED.assign(seen=TYPED["seen"].dt.date).to_parquet(path)
        case ".sav":
            pytest.importorskip("pyreadstat").write_sav(
                CODED.fillna({"dose": 999}),
                path,
                variable_value_labels=LABELS,
                variable_measure={"grade": "ordinal"},
                missing_ranges={"dose": [999]},
            )
        case ".dta":
            pytest.importorskip("pyreadstat")
            TYPED.to_stata(path, write_index=False, convert_dates={"seen": "td"})
        case ".xpt":
            pytest.importorskip("pyreadstat").write_xport(TYPED.astype({"grade": object}), path)
        case ".xlsx":
            with pd.ExcelWriter(path, pytest.importorskip("openpyxl").__name__) as book:
                pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About", index=False)
                TYPED.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1, na_rep="NA")
                book.sheets["Data"]["A1"] = "Export of the study"
                book.sheets["Data"].merge_cells("B6:B7")


@pytest.mark.parametrize("ending", ["parquet", "sav", "dta", "xpt", "xlsx"])
def test_other_programs_files_keep_dates_levels_and_labels(tmp_path, ending):
    write_typed(path := tmp_path / f"table.{ending}")
    found = pst.read_table(path)
    assert found["seen"].tolist() == TYPED["seen"].tolist()
    np.testing.assert_allclose(found["dose"], TYPED["dose"], rtol=1e-15)
    assert found["grade"][::2].tolist() == ["low", "high"]
    if ending in ("parquet", "sav", "dta"):
        assert list(found["grade"].cat.categories) == ["low", "mid", "high"]
        assert found["grade"].cat.ordered == (ending != "dta")  # Stata has no ordinal type
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(pst.InputError, match="cannot be read as"):
        pst.read_table(path)


def test_a_workbook_with_two_tables_needs_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "two.xlsx", pytest.importorskip("openpyxl").__name__) as book:
        TYPED.to_excel(book, sheet_name="A", index=False)
        TYPED[:1].to_excel(book, sheet_name="B", index=False)
    with pytest.raises(pst.InputError, match="'A', 'B' all hold tables"):
        pst.read_table(path)
    assert len(pst.read_table(path, sheet="B")) == 1


def fit_on(data, terms):
    return Dataset.from_formula(f"Surv(futime, status) ~ {terms}", data, None).schema.encoding.names


def test_a_labelled_code_among_numbers_is_no_category(retinopathy, tmp_path):
    data = retinopathy[["futime", "status"]].assign(age=retinopathy["age"].mask(retinopathy.index == 4, 99))
    pytest.importorskip("pyreadstat").write_sav(
        data, tmp_path / "a.sav", variable_value_labels={"age": {99: "unknown"}}
    )
    with pytest.raises(pst.InputError, match="numbers, but also 'unknown' in row 4"):
        fit_on(pst.read_table(tmp_path / "a.sav"), "age")


@pytest.mark.parametrize("form", ["{} kg", "{}%", "1,0{:02}"])
def test_numbers_with_units_are_no_categories(retinopathy, form):
    with pytest.raises(pst.InputError, match="numbers stored as text"):
        fit_on(retinopathy.assign(age=retinopathy["age"].map(form.format)), "age")


@pytest.mark.parametrize("terms", ["eye", "I(eye == 'left')", "age + strata(eye)", "age | eye"])
@pytest.mark.parametrize("spelling", ["Left", "left.", "ｌｅｆｔ", "left "])
def test_one_level_in_two_spellings_is_refused(retinopathy, terms, spelling):
    data = retinopathy.astype({"eye": object})
    data.loc[7, "eye"] = spelling
    with pytest.raises(pst.InputError, match="the rarer in row 7"):
        fit_on(data, terms)
    assert fit_on(data, "factor(eye)") == ["factor(eye)"]


@pytest.mark.parametrize(
    "name", ["id", "PatientID", "Patient No.", "Patient #", "NHS number", "eid", "SUBJID", "X", "Unnamed: 0"]
)
def test_an_identifier_is_a_predictor_only_by_name(retinopathy, name):
    values = retinopathy["id"] if len(name) > 1 and ":" not in name else retinopathy.index + 1
    data = retinopathy[["futime", "status", "age"]].assign(**{name: values})
    with pytest.raises(pst.InputError, match="looks like an identifier"):
        fit_on(data, ".")
    assert [fit_on(data, f". {use}`{name}`") for use in ("-", "|", "+")] == [["age"], ["age"], ["age", name]]
    with pytest.warns(pst.PysurvtreeWarning, match="looks like an identifier"):
        pst.CoxModel().fit(data[["age", name]], pst.Surv(data["futime"], data["status"]))


@pytest.mark.parametrize(
    "cells", [("1,234.5", "12"), ("1.234,5", "12"), ("1\u00a0234,5", "12,0"), ("1'234.5", "12")]
)
def test_separators_of_thousands(tmp_path, cells):
    assert read(tmp_path, "a;b\n{};1\n{};2\n".format(*cells))["a"].tolist() == [1234.5, 12]


def test_an_empty_predictor_is_named(retinopathy):
    with pytest.warns(pst.PysurvtreeWarning, match="no values of 'age'"):
        pst.ClusteredSurvivalTree(selection="none").fit_formula(
            "Surv(futime, status) ~ trt + age", retinopathy.assign(age=np.nan)
        )


def test_notes_under_the_table_are_no_rows(tmp_path):
    with pytest.warns(pst.PysurvtreeWarning, match="from line 6"):
        assert len(read(tmp_path, CLEAN + "\nNote: dose in mg,,,\nSource: the registry\n")) == 3
    assert read(tmp_path, CLEAN.replace("None", '"two,\nlines"'))["site"][1] == "two,\nlines"


def test_a_scale_with_labelled_ends_stays_numeric(tmp_path):
    table = pd.DataFrame({"pain": np.arange(10.0), "visits": [*range(9), -1.0]})
    labels = {"pain": {0: "none", 9: "worst"}, "visits": {0: "none", -1: "refused"}}
    pytest.importorskip("pyreadstat").write_sav(table, tmp_path / "a.sav", variable_value_labels=labels)
    found = pst.read_table(tmp_path / "a.sav")
    assert found["pain"].equals(table["pain"])
    assert found["visits"].tolist() == [*range(9), "refused"]


def test_an_ordered_factor_of_numbers_keeps_its_order(tmp_path):
    pytest.importorskip("pyarrow")
    levels = [*map(str, range(14)), "14+"]
    pd.DataFrame({"k": pd.Categorical(levels, levels, ordered=True)}).to_parquet(tmp_path / "a.parquet")
    assert pst.read_table(tmp_path / "a.parquet")["k"].dtype == pd.CategoricalDtype(levels, ordered=True)


FAR = pd.DataFrame(
    {
        "seen": [date(2020, 1, 13)] * 3,
        "left": [date(9999, 12, 31), date(2020, 1, 15), date(2300, 1, 1)],
        "e": 1,
    }
)
FAR_DAYS = [(left - seen).days for seen, left in zip(FAR["seen"], FAR["left"], strict=True)]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y", "%m/%d/%Y", "%d%b%Y"])
def test_far_dates_in_text(tmp_path, form):
    texts = FAR.assign(**{name: [day.strftime(form) for day in FAR[name]] for name in ("seen", "left")})
    assert follow_up(read(tmp_path, texts.to_csv(index=False))) == FAR_DAYS


@pytest.mark.parametrize("kind", [date, datetime])
@pytest.mark.parametrize("ending", ["parquet", "spark.parquet", "xlsx", "sav", "dta", "xpt", None])
def test_far_dates_in_other_files(tmp_path, ending, kind):
    path, data = tmp_path / f"table.{ending}", FAR.copy()
    data["left"] = pd.Series([kind(day.year, day.month, day.day) for day in FAR["left"]], dtype=object)
    if ending == "xlsx":
        data.to_excel(path, index=False, engine=pytest.importorskip("openpyxl").__name__)
    elif ending in ("parquet", "spark.parquet"):
        pytest.importorskip("pyarrow")
        data.to_parquet(path, use_deprecated_int96_timestamps=ending != "parquet")
    elif ending:
        getattr(pytest.importorskip("pyreadstat"), f"write_{ending.replace('xpt', 'xport')}")(data, path)
    assert follow_up(pst.read_table(path) if ending else data) == FAR_DAYS


@pytest.mark.parametrize(("ending", "form"), [("sav", "DATE11"), ("dta", "%td"), ("xpt", "DATE9")])
@pytest.mark.parametrize("number", [9e14, -1e11])
def test_an_impossible_date_is_refused_only_when_used(tmp_path, ending, form, number):
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{ending.replace('xpt', 'xport')}")
    write(FAR.assign(x=number), path := tmp_path / f"table.{ending}", variable_format={"x": form})
    data = pst.read_table(path)
    assert follow_up(data) == FAR_DAYS
    with pytest.raises(pst.InputError, match="'x' holds a date outside"):
        Dataset.from_formula("Surv(x - seen, e) ~ 1", data, None)


def test_parquet_columns(tmp_path):
    pytest.importorskip("pyarrow")
    data = pd.DataFrame(
        {
            "t": [1, 2, 3],
            "stage": pd.Categorical([10, None, 2], [2, 10], ordered=True),
            "dose": pd.Categorical([2.5, 0.5, 10]),
            "long": pd.array([2**53 + 1, None, 2**53]),
            "visits": [[1], [], [2, 3]],
            "record": [{"a": 1}] * 3,
            "month": pd.period_range("2020-01", periods=3, freq="M"),
        }
    )
    for index in (pd.RangeIndex(5, 8, name="key"), pd.Index([7, 5, 9], name="key"), pd.Index([7, 5, 9])):
        data.set_axis(index).to_parquet(tmp_path / "a.parquet")
        found = pst.read_table(tmp_path / "a.parquet")
        assert set(found) == {*data, *filter(None, [index.name])}
        assert index.name is None or found["key"].tolist() == index.tolist()
    assert found["long"].equals(data["long"])
    stage, dose = Dataset.from_formula("Surv(t) ~ stage + dose", found, None).schema.encoding.predictors
    assert (stage.levels, stage.ordered) == (("2", "10"), True)
    assert (dose.levels, dose.ordered) == (("0.5", "2.5", "10"), False)
    for name in ("visits", "record", "month"):
        with pytest.raises(pst.InputError, match=f"column '{name}' holds"):
            Dataset.from_formula(f"Surv(t) ~ {name}", found, None)


def test_a_long_file_with_short_rows_and_rounded_zeros(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "long": rng.normal(size=700),
            "rounded": rng.normal(size=700).round(1),
            "gappy": rng.normal(size=700),
        }
    )
    table.loc[300, "gappy"], table.loc[600, "long"] = np.nan, table.loc[0, "long"]
    header, *lines = table.to_csv(index=False).splitlines()
    assert any(",-0.0," in line for line in lines)
    # Only some blocks of rows have the closing separator that the header has.
    (tmp_path / "long.csv").write_text(
        "\n".join([f"{header},", *(line + "," * (row == 5) for row, line in enumerate(lines))])
    )
    pd.testing.assert_frame_equal(pst.read_table(tmp_path / "long.csv"), table, check_exact=True)


def test_thousands_points_beside_decimal_commas_are_not_taken_for_decimals(tmp_path):
    (tmp_path / "rows.csv").write_text("time;status;age\n400;1;58,7\n4.500;1;56,4\n1.012;1;70,1\n")
    with pytest.raises(pst.InputError, match="may mark decimals or thousands"):
        pst.AdditiveCox().fit_formula("Surv(time, status) ~ age", pst.read_table(tmp_path / "rows.csv"))
    assert pst.read_table(tmp_path / "rows.csv", decimal=",")["time"].tolist() == [400, 4500, 1012]
