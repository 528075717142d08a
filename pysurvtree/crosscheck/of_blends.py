"""The audits of an additive Cox model, and of a blend with its members."""

import numpy as np

from pysurvtree.additive.estimator import AdditiveCox
from pysurvtree.additive.fitting import AUTO
from pysurvtree.additive.terms import FactorTerm
from pysurvtree.arrays import Integers
from pysurvtree.blend.estimator import CompetingRisksBlend
from pysurvtree.blend.held_out import HeldOut
from pysurvtree.crosscheck.inputs import ModelData, check_rows_of_fit
from pysurvtree.crosscheck.model_audit import N_PREDICTED_ROWS
from pysurvtree.crosscheck.of_forests import MOST_SCORED_ROWS, audit_forest, check_scores
from pysurvtree.crosscheck.script import Script
from pysurvtree.data.columns import label
from pysurvtree.engine.borrowing import MIN_AT_RISK
from pysurvtree.engine.training import Training
from pysurvtree.nonparametric.effective_clusters import effective_clusters
from pysurvtree.r.code import literal

_MOST_REFITTED_CELLS = 2 * 10**9  # rows x columns²


def audit_additive(script: Script, additive: AdditiveCox, data: ModelData) -> None:
    data.inputs.write_rows(script, data.dataset.rows, list(range(1, len(additive.causes_) + 1)))
    script.code("everyone <- d\nd <- attempt(d[!d$after, ])")
    check_rows_of_fit(script, additive.model_, data)
    script.code("d <- everyone")
    _check_additive(script, additive, data)


def _predicted_rows(script: Script, data: ModelData) -> tuple[Integers, Integers]:
    """A few, by their places in R's `d` and in the user's data."""
    kept = np.flatnonzero(data.dataset.rows.weight)
    chosen = np.random.default_rng(script.seed).permutation(len(kept))[:N_PREDICTED_ROWS]
    return chosen, kept[chosen]


def _curves(rows: str, linear: str, new: Integers) -> str:
    return f"own_additive_curves({rows}, {linear}, {literal(new + 1)}, at, {MIN_AT_RISK})"


def _check_additive(script: Script, additive: AdditiveCox, data: ModelData) -> None:
    model, n_rows = additive.model_, additive.model_.counts.n_rows
    script.sources.append("additive")
    script.section("Additive model")
    terms = [
        f"factor_columns(d${data.inputs.alias(name)}, first)"
        if isinstance(term, FactorTerm)
        else f"numeric_columns(d${data.inputs.alias(name)}, first, {', '.join(map(literal, (term.low, term.high, term.bend, term.rotation)))})"
        for name, term in zip(model.schema.encoding.names, model.terms.terms, strict=True)
    ]
    coef, penalties = additive.coef_.to_numpy(), additive.penalties_.to_numpy()
    script.code(f"first <- attempt(!d$after)\ncolumns <- linear <- NULL\nat <- {literal(data.spread_times)}")
    script.prepare("Making the columns", "columns <- cbind(\n  " + ",\n  ".join(terms) + "\n)")
    script.prepare(
        "The linear predictors", f"linear <- columns %*% matrix({literal(coef)}, ncol = {coef.shape[1]})"
    )
    for place, cause in enumerate(model.causes):
        is_fitted, name = np.isfinite(penalties[:, place]), f"Cause {label(cause)}"
        if not is_fitted.any():
            continue
        own, penalty = coef[is_fitted, place], penalties[is_fitted, place]
        script.code(f"penalty <- {literal(penalties[:, place])}")
        script.refit(f"scores_at(first, {place + 1}, linear[, {place + 1}])[is.finite(penalty)]")
        script.check(
            f"{name}: the score equals penalty × coefficient",
            own * penalty,
            "fit",
            "iterative",
            scale="sqrt(sum(d$given))",
        )
        if model.counts.has_entry and model.counts.is_weighted:
            script.leave_out(
                "A new fit of the coefficients",
                "R's penalised coxph misses the peak with entry times and weights, so R checks that they are at it.",
            )
        elif n_rows * len(own) ** 2 <= _MOST_REFITTED_CELLS:
            script.refit(f"ridge_coefficients(first, {place + 1}, penalty)")
            script.check(
                f"{name}: coefficients",
                own,
                "fit",
                "iterative",
                scale="0.1",
                shown=literal("coxph(y ~ ridge(columns, scale = FALSE))"),
            )
        else:
            script.leave_out(
                "A new fit of the coefficients",
                "R would be too slow, so it checks that they are at the peak.",
            )
    script.leave_out(
        "The penalties, the shape of the columns, and the effects' limits",
        "R has no counterpart. It is given the penalties, and each predictor's range and combination of splines.",
    )
    if n_rows > MOST_SCORED_ROWS:
        script.leave_out(
            "The additive model's curves", f"R would be too slow beyond {MOST_SCORED_ROWS:,} rows."
        )
        return
    places, rows = _predicted_rows(script, data)
    script.refit(_curves("first", "linear", places))
    script.check(
        "Incidence of sampled rows",
        additive.predict_cif(data.X.iloc[rows], data.spread_times),
        "fit",
        individual="TRUE",
    )


def audit_blend(script: Script, blend: CompetingRisksBlend, data: ModelData) -> None:
    model, given = blend.model_, data.dataset.with_positive_weight()
    audit_forest(script, blend.forest_, data)
    if len(given) != model.counts.n_rows:
        return
    _check_additive(script, blend.additive_, data)
    script.section("Blend")
    if len(given) > MOST_SCORED_ROWS:
        script.leave_out(
            "The blend's curves, weights and scores", f"R would be too slow beyond {MOST_SCORED_ROWS:,} rows."
        )
        return
    X, times, weights = data.X.iloc[_predicted_rows(script, data)[1]], data.spread_times, blend.weights_
    of_forest = literal(blend.forest_.predict_cif(X, times))
    script.code(f"of_forest <- {of_forest}")
    mean = f"{literal(weights['forest'])} * of_forest + {literal(weights['additive'])} * fit"
    script.check("Incidence of sampled rows", blend.predict_cif(X, times), mean, individual="TRUE")
    held, place = model.rows_from(blend.rows_), np.argsort(Training.of_fit(given, model.grown.digest).source)
    _check_folds(script, held, place, times)
    summaries = model.summaries(held)
    if summaries["blend"].scores is not None and model.settings["additive_weight"] == AUTO:
        _check_weight(script, blend, held, place)
    for name, weight in (("additive", 1.0), ("blend", model.additive_weight)):
        script.section(f"Held-out scores of the {'additive model' if name == 'additive' else name}")
        check_scores(script, summaries[name], HeldOut(held.forest, held.folds, weight), place)


def _check_folds(script: Script, held: HeldOut, place: Integers, times: np.ndarray) -> None:
    fold_of_row, fold = held.folds.fold_of_row[place], script.seed % len(held.folds.hazards)
    script.code(f"fold <- {literal(fold_of_row)}")
    script.check(
        "Clusters in more than one fold",
        0,
        "sum(tapply(fold, d$id, function(own) any(own != own[1])))",
        "count",
    )
    coef, new = held.folds.hazards[fold].coef, np.flatnonzero(fold_of_row == fold)[:N_PREDICTED_ROWS]
    script.code(f"of_fold <- matrix({literal(coef)}, ncol = {coef.shape[1]})")
    script.refit(_curves(f"first & fold != {fold}", "columns %*% of_fold", new))
    script.check(
        "Held-out incidence in one fold",
        held.folds.curves(times, False)[place][new],
        "fit",
        individual="TRUE",
    )
    script.leave_out(
        "The folds' coefficients", "They come from the code whose fit to all the rows is audited."
    )


def _check_weight(script: Script, blend: CompetingRisksBlend, held: HeldOut, place: Integers) -> None:
    if held.has_entry:
        script.leave_out("The blend's weights", "With entry times, the audit does not recompute them.")
        return
    is_scored, times, rows = held.is_scored[place], held.default_times[:-1], held.rows.take(held.is_scored)
    script.code(
        f"scored <- d[{literal(np.flatnonzero(is_scored) + 1)}, ]\nat <- sapply({literal(times)}, meant, x = d$time)"
    )
    for name, curves in (
        ("of_forest", held.forest.curves(times)),
        ("of_additive", held.folds.curves(times, False)),
    ):
        script.code(
            f"{name} <- array({literal(curves[place][is_scored])}, c(nrow(scored), {curves.shape[1]}, length(at)))"
        )
    size = effective_clusters(rows) if rows.needs_robust_errors else rows.weight.sum()
    arguments = ", ".join(map(literal, (blend.model_.cause_weights, size, rows.needs_robust_errors)))
    script.refit(f"own_blend_weight(scored, of_forest, of_additive, at, {arguments})")
    script.check("The additive model's weight", blend.weights_["additive"], "fit")
