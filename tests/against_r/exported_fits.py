"""Cox and frailty fits of the kinds that studies have, each beside the call that makes R's own."""

import numpy as np
import pandas as pd

import pysurvtree as pst

Y, LATE = "Surv(futime, status)", "Surv(entry, futime, status)"
ODD = '`dose"); stop(1) #`'
# With a large heap, R spends much less time in collecting garbage among the many packages.
SESSION = {
    "LC_ALL": "C.UTF-8",
    "PATH": "/usr/bin:/bin",
    "R_NSIZE": "12M",
    "R_VSIZE": "300M",
    "OPENBLAS_NUM_THREADS": "1",
}


def study():
    eyes, rng = pst.datasets.load("retinopathy"), np.random.default_rng(1)
    n_rows = len(eyes)
    return eyes.assign(
        id="patient-" + eyes["id"].astype(str).str.zfill(4),
        entry=(eyes["futime"] * rng.random(n_rows) / 2).round(2),
        copies=rng.integers(1, 4, n_rows),
        share=rng.uniform(0.5, 9, n_rows),
        site=rng.choice(["east", "north", 'west"); stop(1) #'], n_rows),
        grade=pd.Categorical(
            rng.choice(["low", "mid", "high"], n_rows), ["low", "mid", "high"], ordered=True
        ),
        ward=rng.choice([2, 10], n_rows),
        gappy=np.where(rng.random(n_rows) < 0.05, np.nan, rng.normal(size=n_rows)),
        cause=eyes["status"] * rng.integers(1, 3, n_rows),
        outcome=np.where(eyes["status"], "blind", "censored"),
        **{ODD.strip("`"): rng.normal(size=n_rows)},
    ).rename(index="row-{}".format)


def fits(data, folder):
    """By name, each fit with the arguments of `coxph`."""

    def cox(formula, weights=None, in_r=None, **settings):
        more = f", weights = {weights}" * bool(weights) + f", ties = '{settings.get('ties', 'efron')}'"
        return pst.CoxModel(**settings).fit_formula(formula, data, weights), (in_r or formula) + more

    def frailty(formula, weights=None, **settings):
        model = pst.GammaFrailtyCox(**settings).fit_formula(f"{formula} + frailty(id)", data, weights)
        # R's methods mistake the columns of an interaction, because it comes after the frailty.
        in_r = formula.replace("trt:risk", "I(trt * risk)")
        return (
            model,
            f"{in_r} + frailty(id, theta = theta), ties = '{model.ties}'"
            + f", weights = {weights}" * bool(weights),
        )

    def saved(model, in_r):
        model.save(folder / "model.pst", rows=True)
        return pst.load(folder / "model.pst"), in_r

    y = pst.Surv(data["futime"], data["status"])
    causes = pst.CauseSpecificCox().fit_formula("Surv(futime, cause) ~ trt + age", data)
    return {
        "plain": cox(f"{Y} ~ trt + age + type"),
        "factors": cox(f"{Y} ~ site * trt + grade + I(risk > 9) + factor(ward) + {ODD}", ties="breslow"),
        "nested": cox(f"{Y} ~ site:grade + grade + laser / age + strata(type)"),
        "shapes": cox(f"{Y} ~ ns(age, 3) + scale(share) + poly(risk, 2):trt + log(copies * 100000)"),
        "more_shapes": cox(f"{Y} ~ bs(age, 4) + rcs(share, 4) + cut(risk, c(0, 9, 12))"),
        "strata": cox(f"{Y} ~ trt + age + strata(laser, ward)"),
        "two_strata": cox(f"{Y} ~ trt + age + strata(site) + strata(ward)"),
        "by_stratum": cox(f"{Y} ~ trt + age * strata(laser)"),
        "of_stratum": cox(f"{Y} ~ trt + site * strata(laser)"),
        "clusters": cox(f"{Y} ~ trt * type + cluster(id)"),
        "counts": cox(f"{Y} ~ trt + age + site + strata(laser) + offset(risk / 10)", "copies"),
        "sampled": cox(f"{Y} ~ trt + age + cluster(id)", "share"),
        "offset": cox(f"{Y} ~ trt + age + offset(log(risk))"),
        "entry": cox(f"{LATE} ~ trt + age + strata(type) + cluster(id)", "copies", ties="breslow"),
        "late": cox(f"{LATE} ~ trt + age"),
        "missing": cox(f"{Y} ~ trt + gappy"),
        "null": cox(f"{Y} ~ 1"),
        "null_strata": cox(f"{Y} ~ strata(laser) + offset(risk / 10)"),
        "worded": cox("Surv(futime, outcome) ~ trt", in_r="Surv(futime, outcome == 'blind') ~ trt"),
        "cause": (causes, "Surv(futime, cause == 2) ~ trt + age"),
        "saved": saved(*cox(f"{Y} ~ ns(age, 2) + site + strata(laser) + cluster(id)")),
        "arrays": (
            pst.CoxModel().fit(data[["trt", "age"]].to_numpy(), y, data["id"], data["laser"]),
            "Surv(time, status) ~ x0 + x1 + strata(stratum) + cluster(cluster)",
        ),
        "frailty": frailty(f"{Y} ~ trt + age + site"),
        "frailty_terms": frailty(f"{Y} ~ trt + ns(age, 2) + trt:risk", ties="breslow"),
        "frailty_strata": saved(*frailty(f"{LATE} ~ trt + age + strata(laser)", theta=0.7)),
        "frailty_offset": frailty(f"{Y} ~ trt + age + offset(risk / 10)"),
        "frailty_counts": frailty(f"{Y} ~ trt + age", "copies", theta=0.5),
        "frailty_alone": frailty(f"{Y} ~ 1"),
    }
