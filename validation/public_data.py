"""Public data sets, each as a table of `time`, `status` and predictors, with its complete rows only.

All come with R's survival and randomForestSRC packages.
"""

import pandas as pd

import pysurvtree as pst
from pysurvtree.r.session import run_r

# For each: R code that makes `d` with the columns time and status, and the predictors.
_RECIPES = {
    "mgus2": (
        """transform(survival::mgus2, time = ifelse(pstat == 1, ptime, futime),
                     status = ifelse(pstat == 1, 1, 2 * death))""",
        "age sex hgb creat mspike",
    ),
    "pbc": (
        "survival::pbc",
        "trt age sex ascites hepato spiders edema bili chol albumin copper alk.phos ast trig platelet protime stage",
    ),
    "transplant": (
        "transform(survival::transplant, time = futime, status = as.integer(event) - 1)",
        "age sex abo year",
    ),
    "follic": ('theirs("follic")', "age hgb clinstg ch rt"),
    "hd": ('theirs("hd")', "age sex trtgiven medwidsi extranod clinstg"),
    "wihs": ('theirs("wihs")', "ageatfda idu black cd4nadir"),
    "rotterdam": (
        """transform(survival::rotterdam, time = ifelse(recur == 1, rtime, dtime),
                     status = ifelse(recur == 1, 1, 2 * death))""",
        "year age meno size grade nodes pgr er hormon chemo",
    ),
    "colon": (
        """transform(subset(survival::colon, etype == 1),
                     status = ifelse(status == 1, 1, 2 * subset(survival::colon, etype == 2)$status))""",
        "rx sex age obstruct perfor adhere nodes differ extent surg",
    ),
    "gbsg": ("transform(survival::gbsg, time = rfstime)", "age meno size grade nodes pgr er hormon"),
    "flchain": (
        """transform(survival::flchain, time = futime,
                     status = death * match(chapter, c("Circulatory", "Neoplasms"), nomatch = 3))""",
        "age sex sample.yr kappa lambda creatinine mgus",
    ),
    "nwtco": ("transform(survival::nwtco, time = edrel, status = rel)", "instit histol stage study age"),
}
_READ = """
    theirs <- function(name) get(data(list = name, package = "randomForestSRC", envir = environment()))
    saveRDS(eval(parse(text = recipe)), path <- tempfile(fileext = ".rds"))
    path
"""
NAMES = tuple(_RECIPES)


def read_public(name: str) -> pd.DataFrame:
    recipe, predictors = _RECIPES[name]
    table = pst.read_table(run_r(_READ, recipe=recipe)[0])[["time", "status", *predictors.split()]]
    # randomForestSRC leaves out rows with time 0.
    return table.dropna().query("time > 0").reset_index(drop=True)
