# References for the corrections for few clusters and few events, written from the definitions.
# `kind` says whether the rows are `clustered`, have `sampled` weights, and are `subjects`' start-stop rows.

outcome_of <- function(d) if (is.null(d[["entry"]])) Surv(d$time, d$event) else Surv(d$entry, d$time, d$event)

# Numbers the runs of event times that share no row. A row that is never at risk gets NA.
blocks_of <- function(d) {
  by_stratum <- lapply(split(d, d$s, drop = TRUE), function(d) {
    times <- sort(unique(d$time[d$event]))
    first <- findInterval(entry_of(d, -1), times) + 1
    last <- findInterval(d$time, times)
    ever <- first <= last
    runs_on <- cumsum(tabulate(first[ever], length(times)) - tabulate(last[ever], length(times)))
    ifelse(ever, paste(d$s, c(0, cumsum(runs_on == 0))[first]), NA)
  })
  unsplit(lapply(by_stratum, as.character), d$s, drop = TRUE)
}

own_effective_clusters <- function(d, counted = !is.na(blocks_of(transform(d, event = status > 0)))) {
  d <- d[counted, ]
  sizes <- rowsum(d$w / ave(d$w, d$subject, FUN = length), d$id)
  round(sum(sizes)^2 / sum(sizes^2), 9)
}

# Pointwise limits of a survival curve, as for the mean of as many values as there are clusters.
own_limits <- function(fit, n_clusters, side) {
  if (n_clusters < 1.5) return(NA * fit$surv)
  margin <- side * qt((1 + fit$conf.int) / 2, n_clusters - 1) * sqrt(n_clusters / (n_clusters - 1))
  margin <- margin * summary(fit, censored = TRUE)$std.err
  s <- fit$surv
  pmin(pmax(switch(fit$conf.type, plain = s + margin, log = s * exp(margin / s), s^exp(margin / s / log(s))), 0), 1)
}

centred <- function(d, member, expected) {
  inside <- ave(d$w * expected * member, d$s, FUN = sum)
  member - ifelse(inside > 0, inside / ave(d$w * expected, d$s, FUN = sum), 0)
}

over_pairs <- function(d, values) sum(rowsum(d$w * values, d$id)^2) - sum((d$w * values)^2)

frailty_by_moments <- function(d, expected) {
  pairs <- over_pairs(d, expected)
  if (pairs > 1e-12 * sum(d$w * expected)^2) max(over_pairs(d, d$event - expected), 0) / pairs else 0
}

# What a competing-risks tree divides the statistic of the cut `z` by.
own_cut_design_effect <- function(d, expected) {
  share <- weighted.mean(d$z, d$w * expected)
  shared <- max(over_pairs(d, expected * (d$z - share)), 0)
  if (shared > 0) 1 + frailty_by_moments(d, expected) * shared / (sum(d$w * expected) * share * (1 - share)) else 1
}

# The groups, but the largest, that have few expected events, each as a binomial count.
small_groups <- function(d, g, expected, kind) {
  totals <- rowsum(d$w * expected, g)[, 1]
  groups <- lapply(head(order(totals), -1), function(k) {
    z <- centred(d, g == k, expected)
    own <- sum(d$w^(1 + (kind$clustered || kind$sampled)) * expected * z^2)
    variance <- own + frailty_by_moments(d, expected) * max(over_pairs(d, expected * z), 0)
    p <- totals[[k]] / sum(totals)
    n <- totals[[k]]^2 * (1 - p) / (p * variance)
    is_small <- totals[[k]] > 0 && variance > 1e-12 * totals[[k]] && (n * p < 5 || (1 - 2 * p)^2 * 30 > n * p * (1 - p))
    if (is_small) list(k = k, expected = totals[[k]], variance = variance, p = p, n = n)
  })
  Filter(Negate(is.null), groups)
}

# The chi-square that has the corrected p-value, from the scores of all the groups and their covariance.
with_few_events <- function(d, g, expected, score, covariance, robust, kind) {
  claims_evidence <- quadratic_form(score, covariance) > qchisq(0.9, qr(covariance, tol = 1e-9)$rank)
  groups <- if (claims_evidence) small_groups(d, g, expected, kind)
  shares <- proportions(rowsum(d$w * expected, g)[, 1])
  raised <- covariance
  for (group in groups[seq_len(robust * length(groups))]) {
    moves <- ((seq_along(score) == group$k) - shares) / (1 - group$p)
    lack <- group$variance - covariance[group$k, group$k]
    if (lack > group$variance / 4) raised <- raised + lack * outer(moves, moves)
  }
  statistic <- quadratic_form(score, raised)
  largest <- 0
  for (group in Filter(function(group) group$n * group$p < 2, groups)) {
    count <- group$n * group$p * (1 + score[group$k] / group$expected)
    p <- if (score[group$k] > 0) group$p else 1 - group$p
    count <- min(if (score[group$k] > 0) count else group$n - count, group$n)
    exact <- qchisq(min(sum(pbeta(p, count + 0:1, group$n - count + 1:0)), 1), 1, lower.tail = FALSE)
    own <- score[group$k]^2 / raised[group$k, group$k]
    if (isTRUE(exact < own)) {
      statistic <- statistic - own + exact
      largest <- max(largest, exact)
    }
  }
  structure(max(statistic, largest), df = qr(raised, tol = 1e-9)$rank)
}

# `compare` within clusters, if they are few and most of the comparison lies within them; otherwise NULL.
within_few_clusters <- function(d, g, kind, compare) {
  if (!kind$clustered || kind$subjects || own_effective_clusters(d) >= max(20, 5 * (max(g) - 1))) return(NULL)
  within <- transform(d, s = numbered(paste(id, s)), id = if (any(after)) subject else seq_along(id))
  spread <- function(d) sum(head(diag(own_logrank(transform(d, event = status > 0), g)$var), -1))
  if (spread(within) <= spread(d) / 2) return(NULL)
  found <- compare(within, modifyList(kind, list(clustered = any(d$after), subjects = any(d$after))))
  if (attr(found, "df") >= max(g) - 1) found
}

own_corrected_logrank <- function(d, g, ties, robust, kind) {
  if (!any(d$event)) return(structure(0, df = 0))
  g <- match(g, sort(unique(g)))
  found <- within_few_clusters(d, g, kind, function(d, kind) own_corrected_logrank(d, g, ties, kind$clustered || kind$sampled, kind))
  if (!is.null(found)) return(found)
  y <- outcome_of(d)
  if (robust) {
    x <- outer(g, seq_len(max(g) - 1), "==") * 1
    fit <- coxph(y ~ x + strata(d$s), weights = d$w, ties = ties, iter.max = 0, robust = FALSE, x = TRUE)
    sums <- rowsum(d$w * as.matrix(residuals(fit, "score", weighted = FALSE)), d$id)
    sums <- cbind(sums, -rowSums(sums))
    parts <- list(obs = colSums(sums), var = crossprod(sums))
  } else {
    parts <- own_logrank(d, g)
  }
  expected <- cox_null(coxph(y ~ strata(d$s), weights = d$w, ties = "breslow", robust = FALSE), d)$expected
  with_few_events(d, g, pmax(expected, 0), parts$obs, parts$var, robust, kind)
}

# Gray's score of the rows with z = 1.
gray_score <- function(d, cause, rho) {
  sum(vapply(split(d, d$s, drop = TRUE), function(d) {
    if (all(d$z == d$z[1]) || !any(d$status == cause)) return(0)
    table <- risk_table(rep(-1, nrow(d)), d$time, d$status > 0, d$w, d$z)
    own <- risk_table(rep(-1, nrow(d)), d$time, d$status > 0, d$w, 2 * d$z + (d$status == cause))$events
    own <- sapply(unique(d$z), function(z) rowSums(own[, unique(2 * d$z + (d$status == cause)) == 2 * z + 1, drop = FALSE]))
    both <- table$at_risk[, 1] > 1e-9 & table$at_risk[, 2] > 1e-9
    before <- function(x, running, start) apply(rbind(start, x), 2, running)[seq_len(nrow(x)), , drop = FALSE]
    own <- matrix(own, ncol = 2)[both, , drop = FALSE]
    size <- table$at_risk[both, , drop = FALSE]
    if (!nrow(size)) return(0)
    size <- size / before(1 - table$events[both, , drop = FALSE] / size, cumprod, 1)
    adjusted <- size * (1 - before(own / size, cumsum, 0))
    pooled <- before(cbind(rowSums(own) / rowSums(size)), cumsum, 0)
    side <- match(1, unique(d$z))
    sum((1 - pooled)^rho * (own[, side] - rowSums(own) * adjusted[, side] / rowSums(adjusted)))
  }, 0))
}

# For the two groups in `z`. `uncorrected` gives Gray's or the composite statistic of some rows and causes.
own_corrected_gray <- function(d, causes, rho, uncorrected, kind) {
  d$event <- d$status %in% causes
  if (!any(d$event)) return(structure(0, df = 0))
  if (kind$sampled) d$w <- rescaled(d, d$status > 0)
  g <- d$z + 1
  found <- within_few_clusters(d, g, kind, function(d, kind) own_corrected_gray(d, causes, rho, uncorrected, kind))
  if (!is.null(found)) return(found)
  expected <- own_fine_gray_null(d)$expected
  statistic <- uncorrected(d, causes)
  if (kind$clustered || kind$sampled) {
    residual <- (d$event - expected) * centred(d, d$z, expected)
    effect <- sum(rowsum(d$w * residual, d$id)^2) / sum(d$w * residual^2)
    if (isTRUE(effect > 1e-12)) statistic <- statistic / effect
  }
  has_small_group <- function(cause) {
    d$event <- d$status == cause
    length(small_groups(d, g, own_fine_gray_null(d)$expected, kind)) > 0
  }
  if (length(causes) > 1 && statistic > qchisq(0.9, length(causes)) && any(sapply(causes, has_small_group))) {
    best <- max(sapply(causes, function(cause) own_corrected_gray(d, cause, rho, uncorrected, kind)))
    p_value <- min(length(causes) * pchisq(best, 1, lower.tail = FALSE), 1)
    return(structure(qchisq(p_value, length(causes), lower.tail = FALSE), df = 1))
  }
  if (length(causes) > 1) return(structure(statistic, df = 1))
  if (statistic == 0) return(own_gray(d, d$z, causes, rho))
  score <- c(-1, 1) * gray_score(d, causes, rho)
  with_few_events(d, g, expected, score, outer(score, score) / statistic, FALSE, kind)
}

# The Wald statistic within the directions that a singular covariance has, measured in units of the model's.
own_singular_wald <- function(coef, covariance, naive) {
  whitener <- solve(t(chol(naive)), tol = 0)
  quadratic_form(drop(whitener %*% coef), whitener %*% covariance %*% t(whitener))
}

# The linear model of the fit's columns, centred in each block, whose rows are weighted by their expected events.
working_model <- function(d, x, expected, block) {
  weight <- d$w * pmax(expected, 0) * !is.na(block)
  block[is.na(block)] <- ""
  means <- rowsum(weight * x, block) / pmax(rowsum(weight, block)[, 1], 1e-300)
  design <- qr(sqrt(weight) * cbind(1, x - means[match(block, rownames(means)), , drop = FALSE]), tol = 1e-14)
  list(weight = weight, basis = qr.Q(design), contrasts = t(solve(qr.R(design), tol = 0)[-1, , drop = FALSE]))
}

# Bell and McCaffrey's errors and degrees of freedom. `influence` is clusters, in order of `id`, x coefficients.
own_adjusted_errors <- function(d, x, expected, influence, naive, block, columns = seq_len(ncol(x))) {
  model <- working_model(d, x, expected, block)
  basis <- model$basis
  pulls <- basis %*% model$contrasts
  sapply(seq_along(columns), function(k) {
    pull <- pulls[, columns[k]] / sqrt(sum(pulls[, columns[k]]^2))
    whole <- rowsum(pull^2, d$id)[, 1]
    absorbed <- rowsum(pull * basis, d$id)
    kept <- whole - rowSums(absorbed^2)
    judged <- kept > 1e-6 * whole
    inflation <- ifelse(whole < 1e-16, 1, ifelse(judged, whole / kept, 0))
    squares <- sum(whole[judged]^2) - sum((inflation * (whole - kept))^2) + sum(crossprod(absorbed, inflation * absorbed)^2)
    sizes <- rowsum(if (all(d$subject == d$id) && anyDuplicated(d$id)) 1 * (d$status > 0) else rep(1, nrow(d)), d$id)[, 1]
    if (sum(whole[!judged & sizes > 1]) > 0.01) return(c(error = NA, df = NA))
    c(error = sqrt(sum(inflation * influence[, k]^2) + naive[k, k] * sum(whole[!judged])), df = 1 / max(squares, 1 / nrow(d)))
  })
}

# The sandwich of a frailty model's penalised likelihood, whose parameters are the columns of `scores`: the
# coefficients, and last the log frailties unless `variance` is 0.
frailty_sandwich <- function(d, scores, inverse, frailty, variance) {
  scores <- d$w * as.matrix(scores)
  frailties <- diag(ncol(scores))[tail(seq_len(ncol(scores)), (variance > 0) * length(frailty)), , drop = FALSE]
  if (own_effective_clusters(d) >= 30) {
    middle <- crossprod(rowsum(scores, d$id) - if (variance > 0) (frailty - 1) / variance * frailties else 0)
  } else {
    draws <- if (recurs_within_clusters(d)) d$subject else seq_len(nrow(d))
    middle <- crossprod(rowsum(scores, draws)) + if (variance > 0) crossprod(sqrt(frailty / variance) * frailties) else 0
  }
  diag(inverse %*% middle %*% inverse)
}

recurs_within_clusters <- function(d) any(d$after) && any(d$subject != d$id)

# Errors and degrees of freedom that allow for a frailty variance estimated from few clusters.
with_few_frailties <- function(squares, d, model, variance, is_estimated) {
  if (!is_estimated || own_effective_clusters(d) >= 30) return(rbind(error = sqrt(squares), df = Inf))
  totals <- rowsum(model$weight, d$id)[, 1]
  means <- (rowsum(sqrt(model$weight) * model$basis, d$id) / totals)[totals > 0, , drop = FALSE]
  totals <- totals[totals > 0]
  precision <- 1 / (variance + 1 / totals)
  between <- crossprod(means, precision * means)
  covariance <- solve(diag(ncol(means)) - crossprod(means, totals * means) + between)
  of_each <- function(middle) diag(crossprod(model$contrasts, middle %*% model$contrasts))
  share <- of_each(covariance %*% between %*% covariance) / of_each(covariance)
  n <- sum(precision)^2 / sum(precision^2)
  left <- max(n - sum(diag(covariance %*% between)), 0.5)
  factor <- 1 - share + share * n / left
  rbind(error = sqrt(squares * factor), df = pmin(left * (factor * left / (share * n))^2, sum(totals)))
}

cluster_indicators <- function(d, variance) if (variance > 0) outer(d$id, sort(unique(d$id)), "==") * 1

# `fit` has the full frailty block.
own_gamma_frailty_errors <- function(fit, d, x, ties, is_estimated) {
  design <- cbind(x, cluster_indicators(d, fit$theta))
  frailty <- exp(log_frailties(fit, d))
  at_fit <- coxph(outcome_of(d) ~ design + strata(d$s) + offset(shift_of(d)), weights = d$w, ties = ties, init = as.numeric(coef(fit)), iter.max = 0, robust = FALSE, x = TRUE)
  squares <- diag(as.matrix(fit$var))
  if (sampling_weights || recurs_within_clusters(d)) {
    squares <- frailty_sandwich(d, residuals(at_fit, "score", weighted = FALSE), fit$var, frailty, fit$theta)
  }
  model <- working_model(d, x, (d$event - at_fit$residuals) / frailty[as.integer(factor(d$id))], blocks_of(d))
  with_few_frailties(squares[seq_len(ncol(x))], d, model, fit$theta, is_estimated)
}

own_exp_frailty_errors <- function(fit, d, x) {
  expected <- (d$time - entry_of(d, 0)) * exp(drop(cbind(stratum_indicators(d), x) %*% fit$coef) + shift_of(d))
  squares <- diag(fit$var)
  if (sampling_weights || recurs_within_clusters(d)) {
    design <- cbind(stratum_indicators(d), x, cluster_indicators(d, fit$variance))
    totals <- 1 + fit$variance * rowsum(d$w * cbind(d$event, expected), d$id)
    frailty <- totals[, 1] / totals[, 2]
    penalty <- c(0 * fit$coef, if (fit$variance > 0) frailty / fit$variance)
    inverse <- solve(crossprod(design, d$w * fit$expected * design) + diag(penalty, length(penalty)), tol = 0)
    squares <- frailty_sandwich(d, (d$event - fit$expected) * design, inverse, frailty, fit$variance)
  }
  with_few_frailties(squares[tail(seq_along(fit$coef), ncol(x))], d, working_model(d, x, expected, d$s), fit$variance, TRUE)
}
