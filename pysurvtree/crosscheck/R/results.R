# Taking values out of R's fits.

sampling_weights <- FALSE
tight <- coxph.control(eps = 1e-11, iter.max = 200, outer.max = 100)

step_values <- function(time, value, at, start = 0) c(start, value)[findInterval(at, time) + 1]

event_times <- function(d) sort(unique(d$time[d$status > 0]))

# A split whose coefficient runs off to infinity has no Wald statistic.
wald <- function(fit) if (abs(coef(fit)[1]) > 15) NA else coef(fit)[[1]]^2 / fit$var[1, 1]

# crr stops when its likelihood no longer rises in double precision. One more step uses its score.
converged_crr <- function(...) {
  fit <- crr(..., gtol = 1e-12, maxiter = 100)
  crr(..., init = fit$coef + drop(fit$invinf %*% fit$score), maxiter = 0)
}

likelihood_ratio <- function(fit) 2 * (fit$loglik - fit$loglik.null)

# The scale of a covariance: one that is near zero is compared with the product of the two errors.
error_products <- function(covariance) sqrt(outer(abs(diag(covariance)), abs(diag(covariance))))

# From `cuminc` without groups. Curves keep their last value.
incidence_of <- function(fit, cause, at, field = "est") {
  curve <- fit[[paste(1, cause)]]
  if (is.null(curve)) 0 * at else step_values(curve$time, curve[[field]], at)
}

# From a multi-state `survfit`.
state_of <- function(fit, cause, at, field = "pstate") step_values(fit$time, fit[[field]][, match(cause, fit$states)], at)

# Causes x times from `survfit`: the incidence in "pstate", or the hazard in "cumhaz".
leaf_curves <- function(leaf, n_causes, at, field = "pstate") {
  outcome <- function(status) if (is.null(leaf[["entry"]])) Surv(leaf$time, status) else Surv(leaf$entry, leaf$time, status)
  matrix(nrow = n_causes, byrow = TRUE, vapply(seq_len(n_causes), function(cause) {
    if (!any(leaf$status == cause)) return(0 * at)
    if (field == "cumhaz") {
      fit <- survfit(outcome(leaf$status == cause) ~ 1, weights = leaf$w, se.fit = FALSE, ctype = 1)
      return(step_values(fit$time, fit$cumhaz, at))
    }
    fit <- survfit(outcome(factor(leaf$status, 0:n_causes)) ~ 1, weights = leaf$w, id = seq_len(nrow(leaf)), se.fit = FALSE)
    state_of(fit, cause, at)
  }, at))
}

mean_offset <- function(fit) {
  if (is.null(attr(terms(fit), "offset"))) return(0)
  frame <- model.frame(fit)
  weighted.mean(model.offset(frame), if (is.null(model.weights(frame))) rep(1, nrow(frame)) else model.weights(frame))
}

# The baseline hazard at each stratum's event times.
baseline_of <- function(fit, d) {
  # It warns about curves at the predictors' means, which are not used here.
  hazard <- suppressWarnings(basehaz(fit, centered = FALSE))
  # Its offset is the mean, and not zero.
  hazard$hazard <- hazard$hazard / exp(mean_offset(fit))
  curves <- if (is.null(hazard$strata)) list(hazard) else split(hazard, hazard$strata)
  unlist(Map(function(curve, rows) step_values(curve$time, curve$hazard, unique(sort(rows$time[rows$event]))), curves, split(d, d$s)))
}

predicted_hazard <- function(fit, d, row, at) {
  curve <- predicted_curve(fit, d, row, FALSE)
  step_values(curve$time, curve$cumhaz, at)
}

predicted_curve <- function(fit, d, row, with_errors) {
  curve <- if (length(coef(fit))) survfit(fit, d[row, ], se.fit = with_errors) else survfit(fit, se.fit = with_errors)
  if (length(curve$strata) > 1) curve <- curve[match(d$s[row], sort(unique(d$s)))]
  # Without coefficients, the curve is that of the mean offset.
  factor <- if (length(coef(fit))) 1 else exp(shift_of(d)[row] - mean_offset(fit))
  list(time = curve$time, cumhaz = curve$cumhaz * factor, std.err = curve$std.err * factor)
}

# As `predict.crr` computes it. `factors` is event times x columns.
predicted_incidence <- function(fit, x, at, factors, shift) {
  linear <- shift + if (is.null(factors)) sum(x * fit$coef) else drop(factors %*% (x * fit$coef))
  step_values(fit$uftime, -expm1(-cumsum(exp(linear) * fit$bfitj)), at)
}

# A test of groups that are never at risk together has no variance, and says nothing against them.
or_zero <- function(statistic) {
  value <- tryCatch(statistic, error = function(error) if (grepl("singular", conditionMessage(error))) 0 else stop(error))
  if (is.na(value)) 0 else value
}

cox_null <- function(fit, d) list(expected = d$event - fit$residuals)

# cuminc has no test for a cause that does not occur, and marks a singular one with -1.
gray_statistic <- function(fit, cause) max(0, fit$Tests[rownames(fit$Tests) == cause, "stat"])

while_alive <- function(fit, values) replace(values, fit$surv < 1e-11, NA)

# Without the intercept and the first `n_strata` terms, whose main effects are the baseline hazards.
predictor_matrix <- function(formula, d, n_strata = 0) {
  x <- model.matrix(formula, d)
  term <- attr(x, "assign") - n_strata
  structure(x[, term > 0, drop = FALSE], assign = term[term > 0])
}

marginal_survival <- function(hazard, variance) exp(if (variance > 0) -log1p(variance * hazard) / variance else -hazard)

rough_frailty <- function(formula, d, ties) {
  environment(formula) <- environment()
  suppressWarnings(coxph(update(formula, . ~ . + frailty(id, eps = 1e-7)), d, weights = d$w, ties = ties, robust = FALSE, outer.max = 50))
}

# What the clusters' numbers of events add to the penalised likelihood when the frailties are integrated out.
events_term <- function(events, theta) {
  events <- events[events > 0]
  sum(events - (1 / theta + events) * log1p(theta * events) + lgamma(events) - lbeta(events, 1 / theta) + events * log(theta))
}

# coxph's sparse steps shrink so slowly that it stops early, and its search for theta inherits that error.
# Fits at fixed theta that are allowed far more steps let `optimize` find the peak of R's own likelihood.
converged_frailty <- function(formula, d, ties, theta = NULL, sparse = length(unique(d$id)) > 5) {
  patient <- coxph.control(eps = 2e-14, toler.chol = 1e-14, iter.max = 1000)
  at <- function(theta) {
    term <- if (theta > 0) bquote(. ~ . + frailty(id, theta = .(theta), sparse = .(sparse))) else . ~ .
    fit <- coxph(update(formula, term), d, weights = d$w, ties = ties, robust = FALSE, control = if (theta > 0) patient else tight)
    fit$theta <- theta
    fit$integrated <- if (theta > 0) fit$history[[1]]$c.loglik else fit$loglik[length(fit$loglik)]
    # R counts the clusters' events without their weights. With sampling weights, we count them with.
    if (sampling_weights && theta > 0) fit$integrated <- fit$integrated + events_term(rowsum(d$w * d$event, d$id), theta) - events_term(rowsum(1 * d$event, d$id), theta)
    fit
  }
  environment(formula) <- environment()
  if (!is.null(theta)) return(at(theta))
  start <- rough_frailty(formula, d, ties)$history[[1]]$theta
  range <- if (start < 0.01) c(0, 0.03) else c(0.5, 2) * start
  # R's own estimate can be far off, so a peak at an end of the range moves the range.
  for (widening in 1:8) {
    best <- optimize(function(theta) suppressWarnings(at(theta))$integrated, range, maximum = TRUE, tol = 1e-7)$maximum
    if (best > 0.999 * range[2]) range <- c(0.5, 4) * best else if (best < 1.001 * range[1]) range <- c(0, 2) * best else break
  }
  peak <- at(best)
  boundary <- at(0)
  if (peak$theta < 1e-5 || boundary$integrated >= peak$integrated) boundary else peak
}

log_frailties <- function(fit, d) {
  if (fit$theta == 0) return(rep(0, length(unique(d$id))))
  c(fit$frail, coef(fit)[grepl("^gamma:", names(coef(fit)))])
}

# The Cox model with its linear predictor held fixed, which gives a frailty model's baseline.
held_fixed <- function(fit, x, d, ties, kept = TRUE) {
  d$linear <- drop(x %*% as.numeric(coef(fit))[seq_len(ncol(x))]) + shift_of(d) + log_frailties(fit, d)[as.integer(factor(d$id))]
  formula <- if (is.null(d[["entry"]])) Surv(time, event) ~ linear else Surv(entry, time, event) ~ linear
  if (any(d$s != d$s[1])) formula <- update(formula, . ~ . + strata(s))
  d <- d[kept, ]
  coxph(formula, d, weights = d$w, ties = ties, init = 1, iter.max = 0, robust = FALSE, model = TRUE)
}

# The variance that remains when the frailties' block of a full fit's information is taken as diagonal.
own_sparse_variance <- function(fit, n_coef) {
  if (fit$theta == 0) return(fit$var)
  information <- solve(fit$var)
  frailties <- -seq_len(n_coef)
  if (nrow(information) - n_coef > 5) information[frailties, frailties] <- diag(diag(information)[frailties])
  solve(information)[-frailties, -frailties, drop = FALSE]
}

own_sparse_wald <- function(fit) wald(list(coefficients = coef(fit), var = own_sparse_variance(fit, 1)))

# The first time at which a risk reaches a share, or the middle of a stretch on it.
own_reached <- function(time, risk, shares, last) {
  sapply(shares, function(share) (time[which(risk > share - 1.5e-8)[1]] + c(time[which(risk > share + 1.5e-8)], last)[1]) / 2)
}

# The area under a cause's incidence up to `tau`, and its error from survival's influences.
own_time_lost <- function(d, cause, tau, is_robust) {
  if (!any(d$status == cause & d$time < tau)) return(c(0, 0))
  state <- factor(ifelse(d$status == cause, 1, 2 * (d$status > 0)), 0:2)
  y <- if (is.null(d[["entry"]])) quote(Surv(time, state)) else quote(Surv(entry, time, state))
  fit <- eval(bquote(survfit(.(y) ~ 1, .(data.frame(d, state)), weights = given, id = row, se.fit = FALSE)))
  influence <- matrix(residuals(fit, times = tau, type = "auc", weighted = FALSE, collapse = FALSE), nrow(d))[, 2]
  c(sum(diff(c(0, fit$pstate[, 2])) * pmax(tau - fit$time, 0)), sqrt(sum(rowsum(influence * if (is_robust) d$given else sqrt(d$given), d$id)^2)))
}
