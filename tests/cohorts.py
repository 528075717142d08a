"""Rows with competing risks and two models' predictions for them."""

import numpy as np
import pandas as pd


def predicted_cohort(seed, n_rows=250, tied=False, n_causes=2):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=n_rows),
            "z": rng.normal(size=n_rows),
            "id": rng.integers(n_rows // 4, size=n_rows),
        }
    )
    rates = np.column_stack([np.full(n_rows, 0.07), 0.1 * np.exp(0.8 * data["x"]), np.full(n_rows, 0.05)])
    waits = rng.exponential(1 / rates)[:, : n_causes + 1]
    data["time"], data["status"] = waits.min(axis=1), waits.argmin(axis=1)
    data["good"], data["poor"] = (
        1 - np.exp(-0.45 * np.exp(0.7 * score)) for score in (data["x"], data["x"] + data["z"])
    )
    data["whole"], data["fraction"] = rng.integers(1, 4, size=n_rows), rng.uniform(0.3, 2, n_rows)
    return (
        data.assign(time=np.ceil(data["time"]), good=data["good"].round(1).clip(0.1, 0.9)) if tied else data
    )
