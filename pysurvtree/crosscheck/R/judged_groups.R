# Prognostic groups on rows that did not form them. `member` has a column for each repeat.

# The mean of the repeats, and its standard error. Each is a matrix of the estimates and their errors.
over_repeats <- function(found) {
  estimates <- do.call(cbind, lapply(found, function(one) one[, 1]))
  variances <- do.call(cbind, lapply(found, function(one) one[, 2]^2))
  between <- if (length(found) > 1) apply(estimates, 1, var) / length(found) else 0
  cbind(rowMeans(estimates), sqrt(inflation * rowMeans(variances) + between))
}

group_risk <- function(g, member, cause, at, level) {
  if (!is.null(g[["entry"]])) g$after <- after_event(transform(g, s = 1))
  at <- vapply(at, meant, 0, x = g$time)
  found <- over_repeats(apply(member, 2, simplify = FALSE, function(inside) {
    own <- g[inside & !g$after, ]
    own$event <- if (kind$n_causes > 1) factor(own$status, 0:kind$n_causes) else own$status > 0
    y <- outcome_of(own)
    if (kind$n_causes == 1) {
      fit <- if (kind$robust) survfit(y ~ 1, weights = own$given, cluster = own$id) else survfit(y ~ 1, weights = own$given, robust = FALSE)
      errors <- while_alive(fit, summary(fit, censored = TRUE)$std.err)
      return(cbind(1 - step_values(fit$time, fit$surv, at, 1), step_values(fit$time, errors, at)))
    }
    if (!any(own$status == cause)) return(cbind(0 * at, 0))
    if (kind$robust || !is.null(own[["entry"]])) {
      fit <- survfit(y ~ 1, weights = own$given, id = own$row, cluster = own$id)
      return(cbind(state_of(fit, cause, at), state_of(fit, cause, at, "std.err")))
    }
    fit <- with(repeated(own), cuminc(time, status))
    cbind(incidence_of(fit, cause, pmin(at, max(own$time))), sqrt(incidence_of(fit, cause, pmin(at, max(own$time)), "var")))
  }))
  survival <- ifelse(found[, 1] > 0 & found[, 1] < 1 - 1e-12, 1 - found[, 1], NA)
  margin <- qnorm((1 + level) / 2) * found[, 2] / (survival * -log(survival))
  cbind(found[, 1], 1 - survival^exp(-margin), 1 - survival^exp(margin))
}

# Of the groups in `levels` against the first of them, or without `levels`, from one group to the next.
group_ratios <- function(g, member, levels, cause, level) {
  g$event <- g$status == cause
  found <- over_repeats(apply(member, 2, simplify = FALSE, function(group) {
    used <- is.null(levels) | group %in% levels
    own <- g[used, ]
    x <- cbind(if (is.null(levels)) group else 1 * outer(group, levels[-1], "=="))[used, , drop = FALSE]
    columns <- seq_len(ncol(x))
    x <- cbind(x, known[used, , drop = FALSE])
    if (kind$n_causes > 1) {
      fit <- own_fine_gray(own, x, is_robust = kind$robust)
      return(cbind(fit$coef, sqrt(diag(fit$var)))[columns, , drop = FALSE])
    }
    y <- outcome_of(own)
    fit <- coxph(y ~ x + offset(shift) + strata(s), own, weights = w, cluster = id, control = tight)
    cbind(coef(fit), sqrt(diag(if (kind$robust) fit$var else fit$naive.var)))[columns, , drop = FALSE]
  }))
  exp(found[, 1] + outer(found[, 2], c(0, -1, 1) * qnorm((1 + level) / 2)))
}
