"""Split statistics straight from their definitions. Each returns a node's null fit and its scorer."""

import numpy as np
from scipy import optimize, special


def _columns(rows):
    return (rows[name].to_numpy() for name in ("entry", "exit", "event", "weight", "cluster", "layer"))


def _event_times(rows):
    entry, time, event, _, _, stratum = _columns(rows)
    for layer, moment in sorted(set(zip(stratum[event], time[event], strict=True))):
        here = stratum == layer
        yield here & (entry < moment) & (moment <= time), here & event & (time == moment)


def _tie_parts(rows, efron):
    """Parts x rows: each row's share in the risk set, and in the event."""
    risk, jumps = [], []
    for at_risk, failing in _event_times(rows):
        parts = failing.sum() if efron else 1
        for part in range(parts):
            risk.append(at_risk - failing * part / parts)
            jumps.append(failing / parts)
    return np.array(risk), np.array(jumps)


def robust_logrank(rows, efron=True):
    _, _, _, weight, cluster, _ = _columns(rows)
    risk, jumps = _tie_parts(rows, efron)
    hazard = jumps @ weight / (risk @ weight)
    martingale = jumps - risk * hazard[:, None]

    def statistic(left):
        mean = risk @ (weight * left) / (risk @ weight)
        residual = weight * ((left - mean[:, None]) * martingale).sum(axis=0)
        variance = (np.bincount(cluster, residual) ** 2).sum()
        return residual.sum() ** 2 / variance if variance > 1e-18 else 0.0

    return hazard @ risk, statistic


def logrank(rows):
    weight = rows["weight"].to_numpy()
    risk, failing = (np.array(part) * weight for part in zip(*_event_times(rows), strict=True))
    at_risk, events = risk.sum(axis=1), failing.sum(axis=1)
    spread = events * (at_risk - events) / np.maximum(at_risk - np.minimum(events, 1), 1e-300)

    def statistic(left):
        share = risk @ left / at_risk
        variance = spread @ (share * (1 - share))
        return (failing @ left - events * share).sum() ** 2 / variance if variance > 1e-12 else 0.0

    return (events / at_risk) @ (risk > 0), statistic


def stratified_logrank(rows):
    return logrank(rows.assign(layer=rows["cluster"] * 2 + rows["layer"]))


def fine_gray(rows):
    """For the cause 1. An infinite coefficient's likelihood is reached, to rounding, at 60."""
    time, status, weight = (rows[name].to_numpy() for name in ("exit", "status", "weight"))
    censorings = np.unique(time[status == 0])
    staying = 1 - ((time == censorings[:, None]) & (status == 0)) @ weight / (
        (time >= censorings[:, None]) @ weight
    )
    uncensored = np.array([staying[censorings < moment].prod() for moment in time])
    fails = status == 1
    risk = np.where(time >= time[fails, None], 1.0, (status > 1) * uncensored[fails, None] / uncensored)
    risk /= (risk @ weight)[:, None]

    def statistic(left):
        on_left, on_right = risk @ (weight * left), risk @ (weight * ~left)

        def score(beta):
            odds = on_left * np.exp(beta)
            return weight[fails] @ (np.where(left[fails], on_right, -odds) / (odds + on_right))

        beta = (
            60 if score(60) >= 0 else -60 if score(-60) <= 0 else optimize.brentq(score, -60, 60, xtol=1e-12)
        )
        sums = on_left * np.exp(beta * ~left[fails]) + on_right * np.exp(-beta * left[fails])
        return -2 * weight[fails] @ np.log(sums)

    return weight[fails] @ risk, statistic


def exp_frailty(rows, full=False):
    """Without strata."""
    entry, time, event, weight, cluster, _ = _columns(rows)
    follow_up = time - np.maximum(entry, 0)
    events, exposure = np.bincount(cluster, weight * event), np.bincount(cluster, weight * follow_up)

    def rate_at(v):
        def score(log_rate):
            hazard = np.exp(log_rate) * exposure
            return events.sum() - hazard @ ((1 + v * events) / (1 + v * hazard))

        return np.exp(optimize.brentq(score, -30, 30, xtol=1e-14))

    def slope(k):
        a, b = k + events, k + rate_at(1 / k) * exposure
        return (special.digamma(a) - special.digamma(k) + np.log(k / b) + 1 - a / b).sum()

    at_zero = ((events - rate_at(0) * exposure) ** 2 - events).sum()
    v = 1 / optimize.brentq(slope, 0.3, 1e5, xtol=1e-13) if at_zero > 0 else 0.0
    rate = rate_at(v)
    hazard = rate * exposure
    frailty = (1 + v * events) / (1 + v * hazard)
    spread = v * frailty / (1 + v * hazard)

    def statistic(left):
        e = np.bincount(cluster, rate * weight * follow_up * left)
        cross, nuisance = [e @ (frailty - hazard * spread)], [[hazard @ (frailty - hazard * spread)]]
        if full and v > 0:
            k = 1 / v
            a, b = k + events, k + hazard
            pull = (b - a) / b**2
            own = -(special.polygamma(1, a) - special.polygamma(1, k) + 1 / k - 2 / b + a / b**2).sum()
            cross, nuisance = [*cross, e @ pull], [[nuisance[0][0], hazard @ pull], [hazard @ pull, own]]
        information = e @ frailty - e**2 @ spread - cross @ np.linalg.solve(nuisance, cross)
        return ((weight * event) @ left - e @ frailty) ** 2 / information if information > 1e-9 else 0.0

    return rate * follow_up * frailty[cluster], statistic


def frailty_score(rows, efron=True):
    """With whole matrices: Newton's method for the log frailties, and the root of the integrated likelihood's slope."""
    _, _, event, weight, cluster, _ = _columns(rows)
    risk, jumps = _tie_parts(rows, efron)
    member = cluster[:, None] == np.unique(cluster)
    events, failing = (weight * event) @ member, jumps @ weight

    def at(log_frailty):
        shares = risk * weight * np.exp(member @ log_frailty)
        shares /= shares.sum(axis=1, keepdims=True)
        expected = failing @ shares
        return expected, np.diag(expected) - (shares.T * failing) @ shares

    def fit(k):
        gamma = np.zeros(len(events))
        for _ in range(200):
            expected, information = at(gamma)
            score = events - expected @ member - k * np.expm1(gamma)
            step = np.linalg.solve(member.T @ information @ member + k * np.diag(np.exp(gamma)), score)
            gamma += step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-12:
                return gamma
        raise AssertionError("The naive fit did not converge.")

    def slope(k):
        gamma = fit(k)
        a, b = k + events, k + at(gamma)[0] @ member / np.exp(gamma)
        return (special.digamma(a) - special.digamma(k) + np.log(k / b) + 1 - a / b).sum()

    gamma = np.zeros(len(events))
    has_frailty = ((events - at(gamma)[0] @ member) ** 2 - events).sum() > 0
    if has_frailty:
        k = optimize.brentq(slope, 0.1, 1e4, xtol=1e-12)
        gamma = fit(k)
    expected, information = at(gamma)
    if has_frailty:
        cross = information @ member
        information = information - cross @ np.linalg.solve(
            member.T @ cross + k * np.diag(np.exp(gamma)), cross.T
        )

    def statistic(left):
        variance = left @ information @ left
        return ((weight * event - expected) @ left) ** 2 / variance if variance > 1e-9 else 0.0

    return expected / weight, statistic


def cause_logrank(
    rows, criterion, combine="chi2", cause_weights=(1, 1, 1), time_weights=None, censoring_time=None
):
    time, status, weight = (rows[name].to_numpy() for name in ("time", "status", "weight"))
    residual, parts = np.zeros(len(rows)), []
    for cause, cause_weight in enumerate(cause_weights, 1):
        stays = (status > 0) & (status != cause) & (criterion == "modified_gray")
        until = np.where(stays, rows[censoring_time] if censoring_time else np.inf, time)
        moments = np.unique(time[status == cause])
        emphasis = time_weights(moments)[cause - 1] if time_weights else np.ones(len(moments))
        risk, failing = until >= moments[:, None], (time == moments[:, None]) & (status == cause)
        risk = risk & (rows["entry"].to_numpy() < moments[:, None]) if "entry" in rows else risk
        at_risk, events = risk @ weight, failing @ weight
        own = emphasis @ (failing - risk * (events / at_risk)[:, None])
        spread = (
            emphasis**2 * events * (at_risk - events) / np.maximum(at_risk - np.minimum(events, 1), 1e-300)
        )
        residual += cause_weight * own
        parts.append((cause_weight, weight * own, risk * weight / at_risk[:, None], spread))

    def statistic(left):
        sums = [
            (w, score @ left, spread @ (share @ left * (share @ ~left))) for w, score, share, spread in parts
        ]
        sums = [(w, score, variance) for w, score, variance in sums if w * variance > 1e-12]
        if combine == "chi2" or not sums:
            return sum(w * score**2 / variance for w, score, variance in sums)
        return sum(w * score for w, score, _ in sums) ** 2 / sum(w**2 * variance for w, _, variance in sums)

    return (status > 0) - residual, statistic


def composite_gray(rows, rho=0.0, causes=(1, 2)):
    """Gray's scores, with their derivatives in the case weights by complex steps."""
    time, status, weight = (rows[name].to_numpy() for name in ("time", "status", "weight"))
    nudged = weight + 1e-20j * np.eye(len(rows))

    def score(left, cause):
        sides = np.array([left, ~left])
        total, pooled = np.zeros((2, len(rows)), complex)
        survival, incidence = np.ones((len(rows), 2), complex), np.zeros((len(rows), 2), complex)
        for moment in np.unique(time):
            if not (sides & (time >= moment)).any(axis=1).all():
                break
            at_risk, failing, own = (
                nudged @ (sides & counted).T
                for counted in (
                    time >= moment,
                    (time == moment) & (status > 0),
                    (time == moment) & (status == cause),
                )
            )
            size = at_risk / survival
            adjusted = size * (1 - incidence)
            total += (1 - pooled) ** rho * (
                own[:, 0] - own.sum(axis=1) * adjusted[:, 0] / adjusted.sum(axis=1)
            )
            pooled += own.sum(axis=1) / size.sum(axis=1)
            incidence, survival = incidence + own / size, survival * (1 - failing / at_risk)
        return total

    def statistic(left):
        scores = np.array([score(left, cause) for cause in causes])
        value, influence = scores[:, 0].real, scores.imag * 1e20
        return value @ np.linalg.pinv(influence * weight @ influence.T) @ value

    return np.zeros(len(rows)), statistic
