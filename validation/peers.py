"""Other packages' predictions of incidence at their defaults, as rows x causes x times."""

import numpy as np
import pandas as pd

from pysurvtree.r.session import run_r

_RFSRC = """
    options(rf.cores = 1); set.seed(1)
    fit <- randomForestSRC::rfsrc(Surv(time, status) ~ ., d, ntree = trees, perf.type = "none")
    found <- predict(fit, new, perf.type = "none")
    cif <- if (is.null(found$cif)) array(1 - found$survival, c(dim(found$survival), 1)) else found$cif
    step <- findInterval(times, fit$time.interest)
    aperm(sweep(cif[, pmax(step, 1), , drop = FALSE], 2, step > 0, "*"), c(1, 3, 2))
"""
_OUTCOME = ["time", "status"]


def random_forest_src(
    learning: pd.DataFrame, new: pd.DataFrame, times: np.ndarray, n_trees: int
) -> np.ndarray:
    return run_r(_RFSRC, d=learning, new=new.drop(columns=_OUTCOME), times=times, trees=n_trees)


def survival_boost(learning: pd.DataFrame, new: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    from hazardous import SurvivalBoost

    X = pd.get_dummies(pd.concat([learning, new]).drop(columns=_OUTCOME)).to_numpy(float)
    y = pd.DataFrame({"event": learning["status"].astype(int), "duration": learning["time"].astype(float)})
    model = SurvivalBoost(show_progressbar=False, random_state=1).fit(X[: len(learning)], y)
    return model.predict_cumulative_incidence(X[len(learning) :], times)[:, 1:]
