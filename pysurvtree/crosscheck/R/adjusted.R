# Splits that are tested in a Cox model of known predictors. The audit defines `known_of`, their model matrix.

# A cluster that a sample drew twice is still one stratum, which `centre` names.
adjusted_null <- function(d, ties, within_clusters = FALSE) {
  x <- cbind(d[["arm"]], known_of(d))
  block <- if (within_clusters) paste(d$s, if (is.null(d[["centre"]])) d$id else d$centre) else d$s
  null <- list(x = x, block = block, ties = ties, linear = shift_of(d))
  if (ncol(x)) {
    fitted <- coef(cox_beside(d, null, x, tight))
    # At that tolerance a coefficient that drifts to infinity can end as NA, like one that is aliased.
    if (anyNA(fitted)) fitted <- coef(cox_beside(d, null, x, coxph.control(iter.max = 200)))
    null$linear <- null$linear + drop(x %*% replace(fitted, is.na(fitted), 0))
  }
  null$linear <- null$linear - mean(range(null$linear))
  c(null, list(expected = risk_parts(replace(d, "s", list(block)), exp(null$linear), ties)$expected))
}

# A Cox model with the null model's linear predictor as its offset. By default it is not iterated.
cox_beside <- function(d, null, x, control = coxph.control(iter.max = 0), block = null$block) {
  y <- outcome_of(d)
  linear <- null$linear
  suppressWarnings(coxph(y ~ x + offset(linear) + strata(block), weights = d$w, ties = null$ties, robust = FALSE, control = control, x = TRUE))
}

adjusted_score <- function(d, null) {
  with_split <- cox_beside(d, null, cbind(null$x, d$z))
  if (tail(diag(with_split$var), 1) > 0) with_split$score else 0
}

# coxph's `rscore`, which ignores an offset, from the same residuals. Columns without any variance are passed over.
own_adjusted_robust_score <- function(d, null) {
  totals <- rowsum(d$w * residuals(cox_beside(d, null, cbind(null$x, d$z)), "score"), d$id)
  least <- 1e-10 * sum(d$w * d$event)
  known <- svd(cbind(0, totals[, -ncol(totals), drop = FALSE]), nv = 0)
  own <- totals[, ncol(totals)]
  rest <- own - known$u %*% (crossprod(known$u, own) * (known$d^2 > least))
  if (sum(rest^2) > max(least, 1e-6 * sum(own^2))) sum(own)^2 / sum(rest^2) else 0
}

# Newton's step for the treatment on the left of a cut, against that on the right. Each side is a stratum.
interaction_score <- function(d, null, robust) {
  fit <- cox_beside(d, null, d$arm * cbind(d$z, 1 - d$z), block = paste(null$block, d$z))
  variances <- diag(fit$var)
  if (!isTRUE(all(variances > 0 & 1 / variances >= 2.5))) return(0)
  influence <- (d$w * residuals(fit, "score")) %*% (variances * c(1, -1))
  sum(influence)^2 / if (robust) sum(rowsum(influence, d$id)^2) else sum(variances)
}

# The treatment's coefficient and its standard error.
treatment_effect <- function(d, ties, within_clusters, kind) {
  y <- outcome_of(d)
  x <- cbind(d$arm, known_of(d))
  block <- if (within_clusters) paste(d$s, d$id) else d$s
  is_robust <- kind$sampled || (kind$clustered && !within_clusters)
  unit <- if (within_clusters) d$row else d$id
  fit <- coxph(y ~ x + offset(shift_of(d)) + strata(block), weights = d$w, ties = ties, cluster = unit, control = tight)
  c(coef(fit)[[1]], sqrt((if (is_robust) fit$var else fit$naive.var)[1, 1]))
}
