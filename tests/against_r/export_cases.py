"""Random rows and formulas for the property that R predicts whatever Python predicts, and the R code that answers."""

import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.data.formula import evaluate
from pysurvtree.nonparametric.steps import step_values

FUNCTIONS = sorted({*evaluate._NUMERIC, *evaluate._Evaluator(pd.DataFrame(), fitting=False).functions})
ODD = '`dose "é" \\\\ (mg)`'
# Uses of each function. The holes take a number, a positive number, a truth value or a category.
USES = {
    "(": ["({n} + {n}) * {p}", "({c})"],
    "I": ["I({n})", "I({c})"],
    "+": ["{n} + {n}", "+{n}", "{t} + {t}"],
    "-": ["treated - diagnosed", "seen - diagnosed", "-{n}", "{n} - {n}", "ifelse(count > 1, treated, seen) - diagnosed"],
    "*": ["{n} * {n}", "wait * 2"],
    "/": ["{n} / {p}", "(treated - diagnosed) / 365.25"],
    "^": ["{n}^2", "{p}^-0.3", "2^count"],
    "%%": ["{n} %% 0.1", "(1e6 * smooth) %% -0.7", "(treated - diagnosed) %% 7"],
    "%/%": ["{n} %/% 0.1", "smooth %/% -0.05", "(treated - diagnosed) %/% 7"],
    "log": ["log({p})", "log(count) - log(big)", "floor(log(big, 10))", "log({p}, base = 3)"],
    "log2": ["log2({p})"],
    "log10": ["log10({p})", "floor(log10(big))"],
    "log1p": ["log1p({p})"],
    "exp": ["exp(smooth)", "exp(-40 * count)"],
    "sqrt": ["sqrt({p})", "sqrt(abs(treated - diagnosed))"],
    "abs": ["abs({n})"],
    "floor": ["floor({n})"],
    "ceiling": ["ceiling({n})"],
    "pmin": ["pmin({n}, {n}, 3)"],
    "pmax": ["pmax({n}, wait)", "pmax({n}, 0)"],
    "as.numeric": ["as.numeric({t})", "as.numeric(digits)", "as.numeric(treated - diagnosed)"],
    "as.integer": ["as.integer({n})", "as.integer(smooth * 1e10)"],
    "!": ["!{t}", "!gappy"],
    "&": ["{t} & {t}", "{t} & T"],
    "|": ["{t} | {t}", "count - 1 | NA"],
    "is.na": ["is.na({n})", "is.na(colour)", "is.na(treated)"],
    "%in%": ["grade %in% c(NA)", "colour %in% c('a', 'b', NA)", "gappy %in% 2:4", "ok %in% 1", "big %in% c(1e5, -1)",
             "colour %in% 'a'", "gappy %in% (-1:3)"],
    "ifelse": [
        "ifelse(ok, grade, 'other')", "ifelse({t}, {c}, {c})", "ifelse({t}, {p}, NA)", "ifelse({t}, {n} + 0, gappy)", "ifelse({t}, {t}, FALSE)",
        "ifelse(no = 1e5, yes = colour, test = {t})", "ifelse({t}, ok, 0.5) + 1",
    ],
    "factor": [
        "factor(big)", "factor({t})", "factor(count, levels = 3:1, labels = c('x', 'y', 'z'))", "factor(count / 3)",
        "factor(colour, ordered = TRUE)", "factor(count, 3:1, ordered = T) > 2", "factor(visit)", "factor(wait)",
    ],
    "as.factor": ["as.factor({c})", "as.factor(gappy)"],
    "ordered": ["ordered(count)", "ordered(colour, c('D', 'c', 'b', 'a')) > 'c'"],
    "relevel": ["relevel(factor(colour), ref = 'b')", "relevel(site, 'north')"],
    "cut": [
        "cut(count, c(-Inf, 1, 2.5, Inf))", "cut({n}, 3)", "cut(smooth, c(-99, 0, 99), c('a', 'b'), right = FALSE, ordered_result = TRUE) > 'a'",
        "cut(gappy, quantile(gappy, 0:2/2, na.rm = TRUE), include.lowest = TRUE)", "scale({n})^2 - mean(count)",
    ],
    "==": ["{n} == 2", "colour == 'a'", "site == grade", "treated == diagnosed", "big == '100000'", "ok == 1", "wait == 1"],
    "!=": ["{n} != count", "grade != 'mid'", "digits != 2"],
    "<": ["{n} < {n}", "rank < 'high'"],
    ">": ["{n} > 1", "treated - diagnosed > 30", "wait > 1"],
    "<=": ["{n} <= 2", "'mid' <= rank"],
    ">=": ["{n} >= count", "rank >= 'mid'"],
}  # fmt: skip
PLAIN = ["smooth", "gappy", "count", "wait", "ok", "colour", "site", "grade", "Age", "letters", ODD]
_FILLERS = {
    "n": ["smooth", "gappy", "count", "wait", "Age", ODD, "(treated - diagnosed)", "log(big)"],
    "p": ["count", "big", "Age", "(abs(smooth) + 0.1)"],
    "t": ["ok", "(smooth > 0)", "(colour == 'b')", "(gappy > 3)"],
    "c": ["colour", "site", "grade", "factor(count)"],
}
TIMES = [0, 9, 2.5, 4, 1000]
GRADES = ["low", "mid", "high"]


def terms(rng):
    """Every use of every function, with its holes filled at random."""

    def filled(use):
        for hole, fillers in _FILLERS.items():
            while f"{{{hole}}}" in use:
                use = use.replace(f"{{{hole}}}", rng.choice(fillers), 1)
        return f"I({use})"

    return [*PLAIN, *(filled(use) for name in FUNCTIONS for use in USES[name])]


def rows(rng, n_rows):
    def gappy(values):
        return pd.Series(values).mask(rng.random(n_rows) < 0.12)

    diagnosed = pd.Timestamp("2019-12-20") + pd.to_timedelta(rng.integers(400, size=n_rows), "D")
    data = pd.DataFrame(
        {
            "id": rng.integers(n_rows // 3, size=n_rows),
            "smooth": rng.normal(size=n_rows).round(2),
            "gappy": gappy(rng.integers(8, size=n_rows)),
            "count": rng.integers(1, 4, size=n_rows),
            "big": rng.choice([1e-4, 2, 4, 1e3, 1e5], n_rows),
            "Age": rng.uniform(20, 90, n_rows),
            "letters": rng.choice(["u", "é", 'a "b"'], n_rows),
            'dose "é" \\ (mg)': gappy(rng.normal(size=n_rows)),
            "digits": rng.choice(["1", "2", "10"], n_rows),
            "ok": gappy(pd.array(rng.random(n_rows) < 0.5, "boolean")),
            "colour": gappy(rng.choice(["a", "b", "c", "D", " "], n_rows)),
            "site": gappy(pd.Categorical(rng.choice(["south", "north", "mid"], n_rows), ["south", "unused", "north", "mid"])),
            "grade": gappy(pd.Categorical(rng.choice(GRADES, n_rows), GRADES, True)),
            "rank": gappy(pd.Categorical(rng.choice(GRADES, n_rows), GRADES, True)),
            "diagnosed": diagnosed,
            "treated": gappy(diagnosed + pd.to_timedelta(rng.choice([0, 1, 7, 30, 31, 200], n_rows), "D")),
            "seen": diagnosed + pd.to_timedelta(rng.choice([0, 100, 3_600_300, 90_000_000], n_rows), "ms"),
            "visit": pd.Timestamp("2020-03-01") + pd.to_timedelta(rng.integers(3, size=n_rows), "D"),
            "wait": gappy(pd.to_timedelta(rng.choice([-5, 0, 7, 24, 49], n_rows), "h")),
            "arm": rng.choice(["one", "two"], n_rows),
            "whole": rng.integers(1, 4, size=n_rows),
            "fraction": rng.uniform(0.2, 2.5, n_rows),
            "time": np.ceil(rng.exponential(8, n_rows)),
            "status": rng.integers(3, size=n_rows),
        }
    )  # fmt: skip
    data["late"] = np.floor(rng.random(n_rows) * data["time"])
    data["stop"] = data.groupby("id")["time"].cumsum()
    return data.assign(start=data["stop"] - data["time"], person=np.arange(n_rows))


# Each way in which an R user may hold the rows: what it does to them in R, and what Python sees of that.
HOLDINGS = """
    each <- function(d, is_kind, f) { kind <- sapply(d, is_kind) & names(d) != "rank"; d[kind] <- lapply(d[kind], f); d }
    whole_days <- function(x) inherits(x, "POSIXct") && all(as.numeric(x) %% 86400 == 0, na.rm = TRUE)
    is_duration <- function(x) inherits(x, "difftime")
    holdings <- list(
      as_written = function(d) d,
      as_text = function(d) {
        d <- each(d, is.factor, as.character)
        d <- each(d, function(x) is.numeric(x) && all(x == round(x), na.rm = TRUE), as.integer)
        d <- each(each(d, whole_days, as.Date), is_duration, function(x) as.difftime(round(24 * as.numeric(x)), units = "hours"))
        setNames(d, toupper(names(d)))[rev(seq_along(d))]
      },
      as_factors = function(d) {
        d <- each(d, function(x) is.character(x) || is.factor(x), function(x) addNA(factor(x, c("spare", rev(setdiff(sort(unique(as.character(x))), " "))))))
        d$big <- factor(d$big)
        d$Age <- matrix(d$Age)
        d$seen <- as.POSIXlt(d$seen, "Asia/Tokyo")
        d
      },
      one_row = function(d) d[1, ],
      empty_columns = function(d) replace(d, c("smooth", "gappy", "ok", "site", "treated", "wait"), NA),
      unknown_levels = function(d) replace(d, c("site", "letters"), list("elsewhere", rep_len(c("u", "new"), nrow(d))))
    )
"""


def as_python_sees_it(holding, new):
    if holding == "one_row":
        return new[:1]
    if holding == "empty_columns":
        return new.assign(**{name: new[name].mask(np.ones(len(new), bool)) for name in ("smooth", "gappy", "ok", "site", "treated", "wait")})  # fmt: skip
    if holding == "unknown_levels":
        return new.assign(site="elsewhere", letters=np.resize(["u", "new"], len(new)))
    return new


PREDICTIONS = """
    suppressMessages({ library(partykit); library(cmprsk) })
    # What partykit's own curve gives for each row, in the row's stratum.
    from_partykit <- function(tree, d, at) {
      curves <- predict(tree, d, type = "prob")
      strata <- if (length(tree$info$strata)) paste0("arm=", d[[match("arm", tolower(names(d)))]])
      cells <- paste(predict(tree, d, type = "node"), strata)
      sapply(match(unique(cells), cells), function(row) {
        curve <- curves[[row]]
        if (inherits(curve, "cuminc")) {
          own <- unclass(curve)[intersect(paste(c(strata[row], 1)[1], tree$info$causes), names(curve))]
          if (!length(own)) return(rep(NA_real_, 4 * length(at)))
          found <- lapply(own, function(one) timepoints(list(one = one), at[at <= max(one$time)]))
          last <- function(one, x, field) c(x[[field]], rep(tail(one[[field]], 1), length(at)))[seq_along(at)]
          return(c(mapply(last, own, found, "est"), sqrt(mapply(last, own, found, "var"))))
        }
        if (!inherits(curve, "survfit") || length(strata) && !strata[row] %in% names(curve$strata)) return(rep(NA_real_, 2 * length(at)))
        if (length(strata)) curve <- curve[strata[row]]
        unname(unlist(summary(curve, at, extend = TRUE)[c("surv", "std.err")]))
      })[, match(cells, unique(cells)), drop = FALSE]
    }
    predictions <- function(fit, d, at) {
      if (!inherits(fit, "party")) {
        predict_forest <- eval(parse(text = fit$predict.source))
        return(list(cif = c(predict_forest(fit, d, at)), chf = c(predict_forest(fit, d, at, "chf"))))
      }
      predict_tree <- eval(parse(text = fit$info$predict.source))
      curves <- sapply(fit$info$types, function(type) unlist(predict_tree(fit, d, at, type, std.err = TRUE), use.names = FALSE), simplify = FALSE)
      c(curves, list(node = as.numeric(predict(fit, d, type = "node")), partykit = c(from_partykit(fit, d, sort(at)))))
    }
"""


def predictions(model, new):
    """Python's answer to the R function of that name."""

    def flat(*arrays):
        return np.concatenate([np.ravel(np.moveaxis(array, 1, -1), "F") for array in arrays])

    if isinstance(model, pst.CompetingRisksForest):
        return {
            "cif": flat(model.predict_cif(new, TIMES)),
            "chf": flat(model.predict_cumulative_hazard(new, TIMES)),
        }

    def error(curve, times):
        values = curve.std_error if hasattr(curve, "std_error") else np.sqrt(curve.variance)
        return step_values(curve.time, values, times, 0.0)

    fitted, found = model.model_, {"node": model.apply(new)}
    name, predict = (
        ("cif", model.predict_cif) if fitted.prognosis.causes else ("survival", model.predict_survival)
    )
    found[name] = flat(predict(new, TIMES), fitted.curves_at(new, TIMES, None, error))
    at = sorted(TIMES)
    both = predict(new, at), fitted.curves_at(new, at, None, error)
    found["partykit"] = np.hstack([np.reshape(part, (len(new), -1)) for part in both]).ravel()
    if fitted.mean_curves:
        errors = fitted.curves_at(new, TIMES, None, error, fitted.mean_curves)
        found["mean.events"] = flat(model.predict_mean_events(new, TIMES), errors)
    return found


ONE_EVENT = "status > 0"
# The estimator, the outcome, the rest of the formula, and the weights.
DESIGNS = [
    (pst.ClusteredSurvivalTree, f"time, {ONE_EVENT}", "+ cluster(id)", None),
    (pst.ClusteredSurvivalTree, f"time, {ONE_EVENT}", "+ strata(arm)", "fraction"),
    (pst.ClusteredSurvivalTree, f"late, time, {ONE_EVENT}", "+ cluster(person)", "whole"),
    (pst.ClusteredSurvivalTree, f"start, stop, {ONE_EVENT}", "+ strata(arm) + cluster(id)", None),
    (pst.CompetingRisksTree, "time, status", "+ cluster(id)", "fraction"),
    (pst.CompetingRisksTree, "time, status", "+ strata(arm)", None),
    (pst.CompetingRisksForest, "time, status", "+ cluster(id)", "whole"),
    (pst.CompetingRisksForest, f"time, {ONE_EVENT}", "", "fraction"),
    (pst.CompetingRisksForest, "late, time, status", "+ cluster(person)", None),
    (pst.CompetingRisksForest, f"start, stop, {ONE_EVENT}", "+ cluster(id)", None),
]


def exported_models(rng, data, folder):
    """A model of each design, which is also written to the folder. The terms are dealt out among them."""
    dealt = rng.permutation(terms(rng)).tolist()
    for number, (kind, outcome, rest, weights) in enumerate(DESIGNS):
        own, model = dealt[number :: len(DESIGNS)], _estimator(kind, int(rng.integers(1000)))
        with_rows = kind is pst.CompetingRisksForest or rng.random() < 0.5
        while True:
            model.fit_formula(f"Surv({outcome}) ~ {' + '.join(own)} {rest}", data, weights)
            try:
                pst.r.write_rds(model, folder / f"{number}.rds", rows=with_rows)
                break
            except pst.InputError as error:
                # The one refusal that is allowed here names a term with a logarithm or a power.
                names = model.model_.schema.encoding.names
                (place,) = (at for at, name in enumerate(names) if f"on {name} parts rows" in str(error))
                assert len(names) == len(own)
                assert is_inexact(own.pop(place))
        yield model


def is_inexact(term):
    return any(function in term for function in ("log", "exp", "^"))


def _estimator(kind, seed):
    settings = {"unknown_levels": "missing", "random_state": seed, "n_jobs": 1, "min_samples_leaf": 4}
    if kind is pst.CompetingRisksForest:
        return kind(4, criterion="logrank", max_features=1, **settings)
    settings |= (
        {"criterion": "gray", "cause": 2} if kind is pst.CompetingRisksTree else {"criterion": "logrank"}
    )
    return kind(selection="none", min_samples_split=8, min_events=1, max_depth=4, max_features=3, **settings)
