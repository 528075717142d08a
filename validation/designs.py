"""Ordinary studies with a known truth, for the checks of the defaults."""

import numpy as np
import pandas as pd

WITHIN, BETWEEN = 1.6, 2.5
CENTRES = "Surv(time, status) ~ treated + arm + marker + score + size + region + cluster(id)"


def _observed(
    rate: np.ndarray, generator: np.random.Generator, mean_censoring: float = 2.2
) -> dict[str, np.ndarray]:
    """Weibull times of shape 1.5. By default about 30% are censored."""
    failure = (generator.exponential(size=len(rate)) / rate) ** (1 / 1.5)
    censoring = generator.exponential(mean_censoring, len(rate))
    return {"time": np.minimum(failure, censoring), "status": (failure <= censoring).astype(int)}


def centres(
    generator: np.random.Generator,
    n_centres: int,
    within: float = 1.0,
    between: float = 1.0,
    unequal: bool = False,
    n_rows: int = 600,
) -> pd.DataFrame:
    """Centres with a gamma frailty of variance 0.25.

    `treated` varies within them and has the hazard ratio `within`. `arm` is a centre's own, and has the ratio
    `between`. Of the noise, `marker` and `score` vary within centres, and `size` and `region` between them.
    """
    shares = generator.lognormal(0, 1, n_centres) if unequal else np.ones(n_centres)
    centre = np.searchsorted(np.cumsum(shares / shares.sum()), (np.arange(n_rows) + 0.5) / n_rows)
    data = pd.DataFrame(
        {
            "id": centre,
            "treated": generator.integers(2, size=n_rows),
            "arm": generator.permutation(np.arange(n_centres) % 2)[centre],
            "marker": generator.normal(size=n_rows),
            "score": generator.integers(10, size=n_rows),
            "size": generator.normal(size=n_centres)[centre],
            "region": generator.normal(size=n_centres)[centre],
        }
    )
    rate = generator.gamma(4, 0.25, n_centres)[centre] * within ** data["treated"] * between ** data["arm"]
    return data.assign(**_observed(rate.to_numpy(), generator))


def with_second_cause(data: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    """Half of the censoring becomes a competing event."""
    return data.assign(
        status=data["status"].mask((data["status"] == 0) & (generator.random(len(data)) < 0.5), 2)
    )


def small_group(
    generator: np.random.Generator, n_small: int, cluster_size: int, event_share: float, n_rows: int = 1000
) -> pd.DataFrame:
    """No effect. The group is made of whole clusters, whose frailty has the variance 1."""
    cluster = np.arange(n_rows) // cluster_size
    frailty = generator.exponential(size=n_rows)[cluster] if cluster_size > 1 else np.ones(n_rows)
    failure = generator.exponential(1 / frailty)
    end = np.quantile(failure, event_share)
    return pd.DataFrame(
        {
            "id": cluster,
            "group": np.arange(n_rows) < n_small,
            "time": np.minimum(failure, end),
            "status": 1 * (failure <= end),
        }
    )


def independent(
    generator: np.random.Generator, kind: str, ratio: float = 1.0, n_rows: int = 600
) -> pd.DataFrame:
    """Independent rows with one complication. `treated` has the hazard ratio `ratio`, and `w` is a weight."""
    n_drawn = 4 * n_rows
    data = pd.DataFrame(
        {
            "treated": generator.integers(2, size=n_drawn),
            "marker": generator.normal(size=n_drawn),
            "score": generator.integers(10, size=n_drawn),
            "start": 0.0,
            "w": 1.0,
        }
    )
    data = data.assign(
        **_observed(
            ratio ** data["treated"].to_numpy(),
            generator,
            0.22 if kind in ("rare events", "case-cohort") else 2.2,
        )
    )
    if kind == "heavy ties":
        # Visits are half a unit apart, and whoever leaves between two is seen at the next.
        data["time"] = np.ceil(2 * data["time"]) / 2
    if kind == "entry times":
        data["start"] = generator.uniform(0, 1, n_drawn) * (generator.random(n_drawn) < 0.8)
        data = data[data["start"] < data["time"]]
    if kind == "weights":
        data["w"] = 20 * generator.lognormal(0, 0.7, n_drawn)
    if kind == "outcome-dependent weights":
        is_thinned = data["status"] == 1
        data["w"] = np.where(is_thinned, 1 / 0.3, 1.0)
        data = data[~is_thinned | (generator.random(n_drawn) < 0.3)]
    if kind == "case-cohort":
        data["w"] = np.where(data["status"] == 0, 1 / 0.15, 1.0)
        data = data[(data["status"] == 1) | (generator.random(n_drawn) < 0.15)]
    return data[:n_rows].reset_index(drop=True)


def recurrences(generator: np.random.Generator, n_subjects: int = 150, variance: float = 1.4) -> pd.DataFrame:
    """Start-stop rows of Poisson events at the mean rate 1, with a gamma frailty and three noise predictors."""
    rows = []
    for subject in range(n_subjects):
        end, noise = generator.uniform(1, 3), generator.normal(size=3)
        n_events = generator.poisson(generator.gamma(1 / variance, variance) * end)
        ends = np.concatenate([[0.0], np.sort(generator.uniform(0, end, n_events)), [end]])
        rows += [(subject, ends[k], ends[k + 1], int(k < n_events), *noise) for k in range(n_events + 1)]
    return pd.DataFrame(rows, columns=["id", "start", "time", "status", "x1", "x2", "x3"])


def visits(generator: np.random.Generator, n_subjects: int = 400, can_die: bool = True) -> pd.DataFrame:
    """Start-stop rows with a marker that drifts upwards. `truth` is the survival along the path to each row's end."""
    rows = []
    for subject in range(n_subjects):
        start, marker, hazard, limit = 0.0, generator.normal(), 0.0, generator.exponential()
        limit = limit if can_die else np.inf
        while start < 6 and hazard < limit:
            rate = 0.04 * np.exp(marker)
            length = min(generator.uniform(0.5, 1.5), 6 - start, (limit - hazard) / rate)
            fails = length == (limit - hazard) / rate
            hazard = limit if fails else hazard + rate * length
            rows.append((subject, start, start + length, int(fails), marker, np.exp(-hazard)))
            start, marker = start + length, marker + generator.normal(0.3, 0.4)
    return pd.DataFrame(rows, columns=["id", "start", "time", "status", "marker", "truth"])
