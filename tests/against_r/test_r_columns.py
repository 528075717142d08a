"""Every kind of column that R can save is read with R's values, or refused by name when it is used."""

import json

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.predictors import column_named
from tests.against_r.fresh import rscript

pytestmark = pytest.mark.r

# Each expression has three values. R gives the reference: is.na, and as.character or as.numeric.
READ = {
    "double": "c(0.1 + 0.2, NA, -Inf)",
    "not_a_number": "c(NaN, 1, 2)",
    "integer": "c(-2147483647L, NA, 3L)",
    "logical": "c(TRUE, NA, FALSE)",
    "all_missing": "c(NA, NA, NA)",
    "text": r'c("NA", NA, "a \"b\"?\\ \u00e9\n")',
    "missing_text": "rep(NA_character_, 3)",
    "latin_1": r'iconv(c("\u00e9", NA, "\u00fc"), "UTF-8", "latin1")',
    "named": "c(a = 1, b = NA, c = 3)",
    "sequence": "1:3",
    "falling_sequence": "3:1",
    "double_sequence": "3e9:(3e9 + 2)",
    "wrapped": "sort(c(3, 1, 2))",
    "deferred_integers": "as.character(c(1L, NA, 100000L))",
    "deferred_sequence": "as.character(1:3)",
    "deferred_doubles": "as.character(c(0.1 + 0.2, NA, 1 / 3))",
    "deferred_exponents": "as.character(c(1e5, 1e-4, 123456789012))",
    "deferred_large": "as.character(c(1e15, 1234567890123456, -1.5e-300))",
    "deferred_specials": "as.character(c(NaN, -Inf, -0))",
    "deferred_scipen": "local({ old <- options(scipen = 9); on.exit(options(old)); as.character(c(1e5, 1e-4, 1e20)) })",
    "factor": 'factor(c("b", NA, "a"), c("c", "b", "a"))',
    "factor_of_numbers": "factor(c(10, NA, 2))",
    "ordered": 'ordered(c("b", NA, "a"), c("b", "a"))',
    "unused_na_level": 'factor(c("b", "a", "a"), c("b", NA, "a"), exclude = NULL)',
    "integer64": 'bit64::as.integer64(c("3000000001", NA, "-5"))',
    "long_integer64": 'bit64::as.integer64(c("9007199254740993", "9007199254740992", "0"))',
    "spss_values": "spss(c(1.5, 999, NA), na_values = c(998, 999))",
    "spss_range": "spss(c(1L, 97L, 99L), na_range = c(97, Inf))",
    "spss_text": 'spss(c("a", "?", NA), na_values = "?")',
    "spss_labelled_missing": "spss(c(1.5, 999, 7), na_values = 999, labels = c(unknown = 999))",
    "hmisc": 'Hmisc_label(c(1L, NA, 3L), "Age")',
    "hmisc_factor": 'Hmisc_label(factor(c("b", NA, "a")), "Arm")',
    "date": 'as.Date(c("2020-02-01", NA, "9999-12-31"))',
    "early_date": 'as.Date(c("0001-01-01", "1582-10-14", "1969-12-31"))',
    "integer_date": 'structure(c(18000L, NA, -1L), class = "Date")',
    "idate": 'data.table::as.IDate(c("2020-02-01", NA, "9999-12-31"))',
    "itime": 'data.table::as.ITime(c("12:00:01", NA, "00:00:00"))',
    "posixct": 'as.POSIXct(c("2020-02-01 12:00:00.25", NA, "9999-12-31 00:00:00"), tz = "Asia/Tokyo")',
    "days": 'as.difftime(c(1.5, NA, -3), units = "days")',
    "as_is": "I(c(1, NA, 3))",
    "as_is_text": 'I(c("a", NA, "c"))',
    "scaled": "scale(c(1, NA, 3))",
    "by_tapply": "tapply(c(1, NA, 3), 1:3, sum)",
    "odd_attribute": "structure(c(1, NA, 3), source = function(x) x, bytes = as.raw(1))",
}
REFUSED = {
    "na_level": ('addNA(factor(c("a", NA, "b")))', "NA as a level"),
    "repeated_level": ('structure(1:3, levels = c("a", "a", "b"), class = "factor")', "repeated"),
    "infinite_date": ('structure(c(1, Inf, NA), class = "Date")', "infinite date"),
    "posixlt": ('as.POSIXlt(c("2020-02-01", NA, "2020-02-02"))', "as.POSIXct"),
    **{
        unit: (f'as.difftime(c(1.5, NA, -3), units = "{unit}")', f"duration in {unit}")
        for unit in ("secs", "mins", "hours", "weeks")
    },
    "hms": ("hms::hms(c(1, NA, 3))", "duration in secs"),
    "matrix": ("matrix(1:6, 3)", "is a matrix"),
    "array": ("array(1:6, c(3, 1, 2))", "is a matrix"),
    "polynomial": ("poly(1:3, 2)", "is a matrix"),
    "list": ('list(1, NULL, c("a", "b"))', "a list"),
    "as_is_list": ("I(list(1, 2, sum))", "a list"),
    "nested": ("data.frame(a = 1:3, b = 1:3, c = 1:3)", "itself a data frame"),
    "complex": ("c(1i, NA, 3)", "complex"),
    "raw": ("as.raw(1:3)", "raw bytes"),
    "surv": ("survival::Surv(1:3)", "Surv object"),
    "unknown": ('structure(c(1, 2, 3), class = "money")', "class 'money'"),
    "bits": ("bit::as.bit(c(TRUE, FALSE, TRUE))", "class 'booltype', 'bit'"),
    "s4": ('methods::setClass("dose", contains = "numeric")(c(1, 2, 3))', "class 'dose'"),
    "version": ('numeric_version(c("1.1", "1.10", "2"))', "a list"),
    "expressions": ("expression(a, b + 1, 3)", "no data"),
    "invalid_text": (r'c("a", "\xe9", NA)', "--encoding"),
    "bytes": (r'`Encoding<-`(c("a", "\xe9", NA), "bytes")', "iconv"),
}
HELPERS = """
    spss <- function(x, ...) structure(x, ..., class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", typeof(x)))
    Hmisc_label <- function(x, label) structure(x, label = label, class = c("labelled", class(x)))
    frame <- function(columns, n = 3) structure(columns, class = "data.frame", row.names = c(NA, -n))
"""
SCRIPT = """
    # haven is not needed: this is the rule that its manual gives for is.na.
    missing <- function(x) {
      if (!inherits(x, "haven_labelled_spss")) return(is.na(x))
      value <- as.vector(unclass(x)); range <- attr(x, "na_range")
      is.na(value) | value %in% attr(x, "na_values") | (if (length(range)) value >= range[1] & value <= range[2] else FALSE)
    }
    reference <- function(x) {
      lacks <- as.vector(missing(x))
      if (inherits(x, "haven_labelled")) x <- as.vector(unclass(x))
      is_text <- is.character(x) || is.factor(x) || inherits(x, "integer64")
      value <- if (is_text) enc2utf8(as.character(x)) else sprintf("%.17g", as.numeric(x) * if (inherits(x, "Date")) 86400 else 1)
      list(missing = lacks, is_text = is_text, value = value, levels = I(setdiff(as.character(levels(x)), NA)), ordered = is.ordered(x))
    }
    d <- frame(c(list(time = c(3, 1, 2), status = c(1, 1, 0)), read, refused, list(twice = 1:3, twice = 4:6), setNames(list(1:3, 1:3), c("", NA))))
    # These come first, since looking at a deferred string expands it.
    saveRDS(d, "plain.rds"); saveRDS(d, "xz.rds", compress = "xz"); save(d, file = "bzip2.rda", compress = "bzip2")
    writeBin(serialize(d, NULL, xdr = FALSE), "native.rds")
    writeBin(serialize(d, NULL, ascii = NA), "ascii.rds"); saveRDS(d, "version_2.rds", version = 2)
    saveRDS(structure(d, class = c("tbl_df", "tbl", "data.frame"), row.names = c("a", "b", "c")), "named_rows.rds")
    jsonlite::write_json(lapply(read, reference), "reference.json", auto_unbox = TRUE)

    lung <- survival::lung
    saveRDS(tibble::as_tibble(lung), "tibble.rds")
    saveRDS(data.table::as.data.table(lung), "data_table.rds"); write.csv(lung, "lung.csv")
    cox <- survival::coxph(survival::Surv(time, status) ~ age + survival::pspline(wt.loss), lung, model = TRUE)
    logistic <- glm(status == 2 ~ age, binomial, lung)
    compiled <- compiler::cmpfun(function(x, ...) { f <- function(y = 2) switch(y, a = x[, 1], sum); for (i in x) f(i) })
    place <- new.env(); place$self <- place; place$other <- cars; delayedAssign("later", 1 + 1, assign.env = place)
    long <- as.formula(paste("y ~", paste0("x", 1:1500, collapse = "+")))
    others <- list(as.environment("package:stats"), .BaseNamespaceEnv, emptyenv(), `if`, 1:1e9, lm, rlang::new_weakref(place),
                   methods::setRefClass("account", fields = list(a = "numeric"))$new(a = 1), methods::getClass("numeric"))
    names <- c("cox", "logistic", "compiled", "place", "long", "others", "lung")
    suppressWarnings(save(list = names, file = "workspace.RData", compress = FALSE))
    save(logistic, compiled, lung, file = "ascii.RData", ascii = TRUE)
    saveRDS(logistic, "model.rds"); save(lung, cars, file = "two.rda")
    saveRDS(frame(list(sex = spss(c(2, 9, 1), labels = c(male = 1, female = 2, refused = 9), na_values = 9))), "labels.rds")
"""


def r_list(expressions):
    return "list({})".format(",\n".join(f"`{name}` = {code}" for name, code in expressions.items()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("columns")
    refused = {name: code for name, (code, _) in REFUSED.items()}
    (folder / "write.R").write_text(
        f"{HELPERS}\nread <- {r_list(READ)}\nrefused <- {r_list(refused)}\n{SCRIPT}"
    )
    result = rscript("write.R", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder


FILES = ["plain.rds", "xz.rds", "bzip2.rda", "native.rds", "ascii.rds", "version_2.rds", "named_rows.rds"]


@pytest.mark.parametrize("file", FILES)
def test_columns_have_rs_values(folder, file):
    table = pst.read_table(folder / file)
    references = json.loads((folder / "reference.json").read_text(encoding="utf-8"))
    assert references.keys() == READ.keys()
    if file == "ascii.rds":
        del references["integer64"]  # R itself writes a negative one as NaN
    for name, expected in references.items():
        column = column_named(table, name)
        assert column.isna().tolist() == expected["missing"], name
        values = [
            text for text, lacks in zip(expected["value"], expected["missing"], strict=True) if not lacks
        ]
        found = column.dropna()
        if expected["is_text"]:
            assert [str(value) for value in found] == values, name
        elif column.dtype.kind == "M":
            assert (found.to_numpy().astype("int64") / 1e6).tolist() == [float(text) for text in values], name
        else:
            assert found.tolist() == [float(text) for text in values], name
        if expected["levels"]:
            assert column.cat.categories.tolist() == expected["levels"], name
            assert column.cat.ordered == expected["ordered"], name


def test_other_columns_are_refused_by_name_and_only_when_used(folder):
    table = pst.read_table(folder / "plain.rds")[::-1]
    unnamed = dict.fromkeys(table.columns[-2:], "no name")
    for name, problem in ({name: why for name, (_, why) in REFUSED.items()} | unnamed).items():
        for terms, weights in (
            (name, None),
            (f"I(is.na({name}))", None),
            (f"days | {name}", None),
            ("days", name),
        ):
            with pytest.raises(pst.InputError, match=f"column '{name}' .*{problem}"):
                Dataset.from_formula(f"Surv(time, status) ~ {terms}", table, weights)
        with pytest.raises(pst.InputError, match=f"column '{name}' .*{problem}"):
            pst.CoxModel().fit(table[[name]], pst.Surv(table["time"], table["status"]))
        with pytest.raises(pst.InputError, match=f"column '{name}' .*{problem}"):
            pst.Surv(table[name], table["status"])
    with pytest.raises(pst.InputError, match="More than one column is named 'twice'"):
        Dataset.from_formula("Surv(time, status) ~ twice", table, None)
    some = table[["time", "status", "sequence", "raw", "twice", *unnamed]]
    with pytest.raises(pst.InputError, match="'raw'"):
        Dataset.from_formula("Surv(time, status) ~ .", some, None)
    formula = f"Surv(time, status) ~ . - raw - twice - {' - '.join(unnamed)}"
    assert Dataset.from_formula(formula, some, np.ones(3)).values.tolist() == [[3], [2], [1]]


def test_an_encoding_can_be_named(folder):
    table = pst.read_table(folder / "plain.rds", encoding="cp1252")
    assert table["invalid_text"][1] == "é"
    assert "é" in table["text"][2]


@pytest.mark.parametrize("file", ["tibble.rds", "data_table.rds", "workspace.RData", "ascii.RData"])
def test_the_data_frame_is_found(folder, file):
    expected = pd.read_csv(folder / "lung.csv", index_col=0).reset_index(drop=True)
    pd.testing.assert_frame_equal(pst.read_table(folder / file), expected, check_dtype=False)


def test_a_file_without_one_data_frame_is_refused(folder, tmp_path):
    (tmp_path / "short.RData").write_bytes((folder / "workspace.RData").read_bytes()[:-100])
    (tmp_path / "text.rds").write_text("a,b\n1,2\n")
    for path, message in (
        (folder / "model.rds", "holds none"),
        (folder / "two.rda", "'lung', 'cars'"),
        (tmp_path / "short.RData", "cannot be read as"),
        (tmp_path / "text.rds", "not written by R"),
    ):
        with pytest.raises(pst.InputError, match=message):
            pst.read_table(path)


def test_the_label_of_a_missing_value_is_no_level(folder):
    expected = pd.Categorical(["female", None, "male"], ["male", "female"])
    pd.testing.assert_extension_array_equal(pst.read_table(folder / "labels.rds")["sex"].array, expected)
