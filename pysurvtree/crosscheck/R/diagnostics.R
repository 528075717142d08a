# References for a Cox model's diagnostics and for the errors of its predictions, where survival has none.

# The robust score statistic of each term's trend, and of all. `zph` is from `cox.zph`, and `assign` has each column's term.
own_robust_trends <- function(fit, zph, d, x, assign, ties) {
  times <- sort(unique(zph$time))
  steps <- which(outer(entry_of(d, -1), times, "<") & outer(d$time, times, ">="), arr.ind = TRUE)
  long <- transform(d[steps[, 1], c("s", "w", "id", "event", "time")], shift = shift_of(d)[steps[, 1]], step = steps[, 2])
  own <- scale(x, scale = FALSE)[steps[, 1], , drop = FALSE]
  trends <- own * c(scale(zph$x[match(times, zph$time)]))[long$step]
  at <- coxph(Surv(step - 1, step, event & time == times[step]) ~ own + trends + strata(s) + offset(shift), long,
              weights = w, ties = ties, init = c(coef(fit), 0 * coef(fit)), iter.max = 0, robust = FALSE, x = TRUE)
  sums <- rowsum(long$w * residuals(at, "score", weighted = FALSE), long$id)
  sapply(c(split(seq_along(assign), assign), list(seq_along(assign))), function(columns) {
    used <- c(seq_along(assign), length(assign) + columns)
    efficient <- (sums[, used] %*% solve(solve(at$var, tol = 0)[used, used], tol = 0))[, -seq_along(assign), drop = FALSE]
    robust_form(efficient)
  })
}

# A total's square over the sum of its parts' squares.
robust_form <- function(parts) sum(qr.fitted(qr(parts), rep(1, nrow(parts))))

# coxph leaves the offset out of its robust score test.
own_robust_score <- function(at_zero, d) robust_form(rowsum(d$w * residuals(at_zero, "score", weighted = FALSE), d$id))

# The jumps of one row's hazard of a first event at these times, and each cluster's influence on them.
own_hazard_jumps <- function(fit, d, x, row, times, ties, is_robust) {
  centred <- sweep(x, 2, x[row, ])
  risk <- exp(c(centred %*% as.numeric(coef(fit))) + shift_of(d) - shift_of(d)[row])
  dfbeta <- if (ncol(x)) as.matrix(residuals(fit, "dfbeta", weighted = TRUE)) else x
  columns <- vapply(times, function(t) {
    at_risk <- d$s == d$s[row] & !d$after & entry_of(d, -1) < t & d$time >= t
    fails <- at_risk & d$event & d$time == t
    n_parts <- if (ties == "efron") sum(fails) else min(sum(fails), 1)
    found <- numeric(nrow(d) + 1)
    for (part in seq_len(n_parts)) {
      share <- d$w * risk * (at_risk - fails * (part - 1) / n_parts)
      jump <- sum(d$w[fails]) / n_parts / sum(share)
      found <- found + c(jump, (d$w * fails / n_parts - jump * (share + dfbeta %*% colSums(share * centred))) / sum(share))
    }
    found
  }, numeric(nrow(d) + 1))
  list(jump = columns[1, ], influence = rowsum(columns[-1, , drop = FALSE] / if (is_robust) 1 else sqrt(d$w), d$id))
}

error_by <- function(influence, times, at) sqrt(colSums((influence %*% outer(times, at, "<="))^2))

own_hazard_error <- function(fit, d, x, row, at, ties) {
  times <- event_times(d)
  error_by(own_hazard_jumps(fit, d, x, row, times, ties, TRUE)$influence, times, at)
}

hazard_error <- function(fit, d, row, at) {
  curve <- predicted_curve(fit, d, row, TRUE)
  step_values(curve$time, curve$std.err, at)
}

# `causes` has each cause's `fit` and its rows `d`. The result has causes x times of incidence, and of its error.
own_cause_specific <- function(causes, x, row, at, ties, product_limit, is_robust) {
  times <- event_times(causes[[1]]$d)
  parts <- lapply(causes, function(cause) own_hazard_jumps(cause$fit, cause$d, x, row, times, ties, is_robust))
  total <- Reduce(`+`, lapply(parts, `[[`, "jump"))
  of_total <- Reduce(`+`, lapply(parts, `[[`, "influence"))
  staying <- if (product_limit) pmax(1 - total, 0) else exp(-total)
  before <- head(c(1, cumprod(staying)), -1)
  leaving <- ifelse(total > 0, if (product_limit) pmin(1, 1 / total) else -expm1(-total) / total, 1)
  change <- ifelse(total > 0 & !product_limit, (staying - leaving) / total, 0)
  earlier <- matrix(t(apply(of_total, 1, cumsum)), nrow(of_total)) - of_total
  scaled <- function(influence, factor) sweep(influence, 2, factor, "*")
  found <- lapply(parts, function(part) {
    jumps <- before * leaving * part$jump
    influence <- scaled(part$influence, before * if (product_limit) 1 else leaving) + scaled(of_total, before * change * part$jump) - scaled(earlier, jumps)
    cbind(step_values(times, cumsum(jumps), at), error_by(influence, times, at))
  })
  list(incidence = t(sapply(found, function(one) one[, 1])), error = t(sapply(found, function(one) one[, 2])))
}

wald_by_term <- function(coef, covariance, assign) {
  sapply(split(seq_along(assign), assign), function(own) sum(coef[own] * solve(covariance[own, own], coef[own], tol = 0)))
}

# Per column, the sum of the squares and the sum of the products with the ranks of time, which tie no figure to one row.
moments <- function(residuals, time) {
  residuals <- as.matrix(residuals)
  c(sqrt(colSums(residuals^2)), colSums(residuals * rank(time)) / length(time))
}

# The Fine-Gray model on the rows of `finegray`, in the fields of `crr`.
expanded_fine_gray <- function(long, d, x, is_robust) {
  # finegray has no weights across a time at which nobody was at risk.
  if (anyNA(long$fgwt)) long <- own_staying_rows(d)
  place <- match(long$row, d$row)
  long <- data.frame(long[c("fgstart", "fgstop", "fgstatus", "fgwt")], s = d$s[place], shift = shift_of(d)[place], design = I(x[place, , drop = FALSE]))
  formula <- Surv(fgstart, fgstop, fgstatus) ~ offset(shift)
  if (any(d$s != d$s[1])) formula <- update(formula, . ~ . + strata(s))
  if (ncol(x)) formula <- update(formula, . ~ . + design)
  fit <- coxph(formula, long, weights = fgwt, ties = "breslow", robust = FALSE, model = TRUE, control = tight)
  by_row <- function(values) rowsum(rbind(as.matrix(values), matrix(0, nrow(d), NCOL(values))), c(place, seq_len(nrow(d))))
  expected <- by_row(long$fgwt * (long$fgstatus - fit$residuals))[, 1] / d$w
  baseline <- baseline_of(fit, transform(long, time = fgstop, event = fgstatus == 1, w = fgwt))
  found <- list(cox = fit, long = long, loglik.null = fit$loglik[1], loglik = tail(fit$loglik, 1), expected = expected, baseline = baseline)
  if (!ncol(x)) return(found)
  influence <- rowsum(by_row(residuals(fit, "dfbeta", weighted = TRUE)) / if (is_robust) 1 else sqrt(d$w), d$id)
  c(found, list(coef = coef(fit), invinf = fit$var, influence = influence, var = crossprod(influence)))
}
