# References for competing risks that R's packages lack, written from the definitions.

# G(t-), as crr takes it: those censored at time zero count before it, and it is zero past follow-up.
censoring_before <- function(d) {
  curve <- survfit(Surv(time, status == 0) ~ 1, d, weights = d$w, se.fit = FALSE, timefix = FALSE)
  values <- c(if (curve$time[1] == 0) curve$surv[1] else 1, head(curve$surv, -1), 0)
  function(times) values[findInterval(times, curve$time, left.open = TRUE) + 1]
}

# Each row's expected events under Fine and Gray's model without predictors.
own_fine_gray_null <- function(d) {
  by_stratum <- lapply(split(d, d$s, drop = TRUE), function(d) {
    if (!any(d$event)) return(numeric(nrow(d)))
    uncensored <- censoring_before(d)
    table <- risk_table(rep(-1, nrow(d)), d$time, d$event, d$w, rep(1, nrow(d)))
    staying <- ifelse(d$status > 0 & !d$event, 1 / uncensored(d$time), 0)
    joined <- c(0, cumsum((d$w * staying)[order(d$time)]))[findInterval(table$times, sort(d$time), left.open = TRUE) + 1]
    jump <- table$events / (table$at_risk + uncensored(table$times) * joined)
    reached <- findInterval(d$time, table$times) + 1
    c(0, cumsum(jump))[reached] + staying * rev(cumsum(rev(c(jump * uncensored(table$times), 0))))[reached]
  })
  list(expected = unsplit(by_stratum, d$s, drop = TRUE))
}

# `crr` with case weights and clusters, on matrices of rows x event times. `factors` is times x columns.
own_fine_gray <- function(d, x, factors = NULL, is_robust = TRUE) {
  times <- sort(unique(d$time[d$event]))
  if (nrow(d) * length(times) * (ncol(x) + 4) > 2e8) stop("The data are too large for the reference function.")
  if (is.null(factors)) factors <- matrix(1, length(times), ncol(x))
  groups <- split(seq_len(nrow(d)), if (is.null(d[["g"]])) 1 else d$g, drop = TRUE)
  stays <- d$status > 0 & !d$event
  risk <- outer(d$time, times, ">=") * 1
  for (rows in groups) {
    uncensored <- censoring_before(d[rows, ])
    kept <- rows[stays[rows]]
    risk[kept, ] <- ifelse(risk[kept, ] > 0, 1, outer(1 / uncensored(d$time[kept]), uncensored(times)))
  }
  fails <- outer(d$time, times, "==") * d$event
  events <- colSums(d$w * fails)
  columns <- seq_len(ncol(x))
  evaluate <- function(coef) {
    linear <- x %*% (coef * t(factors)) + shift_of(d)
    at_risk <- colSums(d$w * risk * exp(linear))
    expected <- sweep(risk * exp(linear), 2, events / at_risk, "*")
    centred <- lapply(columns, function(k) {
      sweep(outer(x[, k], factors[, k]), 2, factors[, k] * colSums(d$w * x[, k] * expected) / events)
    })
    products <- function(j, k) sum(d$w * expected * centred[[j]] * centred[[k]])
    list(
      coef = coef, expected = expected, centred = centred, bfitj = events / at_risk, uftime = times,
      loglik = sum(d$w * fails * linear) - sum(events * log(at_risk)),
      score = vapply(centred, function(z) sum(d$w * fails * z), 0), information = outer(columns, columns, Vectorize(products))
    )
  }
  if (all(x == 0)) return(evaluate(0))
  peak <- newton(evaluate, numeric(ncol(x)))
  influence <- sapply(peak$centred, function(z) {
    total <- rowSums(z * (fails - peak$expected))
    for (rows in groups) total[rows] <- total[rows] + censoring_influence(d[rows, ], (z * peak$expected)[rows, , drop = FALSE], times, events)
    total
  })
  invinf <- solve(peak$information)
  # Whole weights without clusters count rows, each with its own influence.
  influence <- rowsum((if (is_robust) d$w else sqrt(d$w)) * influence, d$id) %*% invinf
  c(peak[c("coef", "loglik", "bfitj", "uftime")], list(
    loglik.null = evaluate(0 * peak$coef)$loglik, invinf = invinf, var = crossprod(influence), influence = influence,
    expected = rowSums(peak$expected), res = cbind(sapply(peak$centred, function(z) colSums(d$w * fails * z)))
  ))
}

# What each row of a censoring group adds to the score by moving the group's censoring curve.
censoring_influence <- function(d, compensator, times, all_events) {
  own_share <- vapply(times, function(t) sum(d$w[d$event & d$time == t]), 0) / all_events
  stays <- d$status > 0 & !d$event
  total <- numeric(nrow(d))
  for (u in unique(d$time[d$status == 0])) {
    earlier <- stays & d$time < u
    q <- sum(d$w[earlier] * compensator[earlier, times >= u, drop = FALSE] %*% own_share[times >= u])
    at_risk <- d$time >= u
    censored <- d$time == u & d$status == 0
    total <- total + q / sum(d$w[at_risk]) * (censored - at_risk * sum(d$w[censored]) / sum(d$w[at_risk]))
  }
  total
}

# Gray's test with fractional weights, which `cuminc` does not take. Matrices are times x groups.
own_gray <- function(d, group, cause, rho) {
  groups <- sort(unique(group))
  score <- numeric(length(groups))
  covariance <- diag(0, length(groups))
  by_column <- function(x, f) matrix(apply(x, 2, f), nrow(x))
  before <- function(x, start) rbind(start, x)[seq_len(nrow(x)), , drop = FALSE]
  over <- function(a, b) ifelse(a / b == Inf | is.na(a / b), 0, a / b)
  for (rows in split(seq_len(nrow(d)), d$s, drop = TRUE)) {
    total <- function(counted) rowsum((d$w * counted * outer(group, groups, "=="))[rows, , drop = FALSE], rank(d$time[rows]))
    at_risk <- by_column(total(TRUE), function(leaving) rev(cumsum(rev(leaving))))
    own <- total(d$status == cause)
    others <- total(d$status > 0 & d$status != cause)
    survival <- by_column(1 - over(own + others, at_risk), function(kept) cumprod(kept * (kept > 1e-11)))
    size <- over(at_risk, before(survival, 1))
    events <- rowSums(own)
    jump <- events / rowSums(size)
    compared <- rowSums(at_risk > 0) > 1
    free <- ifelse(compared, 1 - cumsum(jump) + jump, 1)
    adjusted <- size * (1 - before(by_column(over(own, size), cumsum), 0))
    score <- score + colSums(compared * free^rho * (own - events * over(adjusted, rowSums(adjusted))))
    for (g in seq_along(groups)) {
      direct <- compared * free^rho * size[, g] * (rep(groups == groups[g], each = nrow(size)) - size / rowSums(size))
      later <- by_column(direct * jump / free, function(step) sum(step) - cumsum(step))
      ratio <- ifelse(survival[, g] > 0, (1 - cumsum(jump)) / survival[, g], 0)
      ties <- 1 - over(pmax(events - 1, 0), pmax(rowSums(size) * before(survival, 1)[, g] - 1, 0))
      ties <- ifelse(abs(events - round(events)) > 1e-9, pmax(ties, 0), ties)
      left <- at_risk[, g] - others[, g]
      spread <- ifelse(left > 1e-11 * at_risk[, g], others[, g] * left / (at_risk[, g] - pmin(others[, g], 1)), 0)
      influence <- direct + (1 - ratio) * later
      covariance <- covariance + crossprod(influence, ties * over(jump, size[, g]) * influence) +
        crossprod(later, ratio^2 * over(spread, size[, g]^2) * later)
    }
  }
  structure(quadratic_form(score, covariance), df = sum(eigen(covariance, symmetric = TRUE)$values > 1e-13))
}

# Gray's scores of several causes against their infinitesimal-jackknife covariance. The derivatives in the
# case weights come from complex steps, one for each set of rows that are alike.
own_composite_gray <- function(d, causes, rho) {
  score <- numeric(length(causes))
  covariance <- diag(0, length(causes))
  for (rows in split(d, d$s, drop = TRUE)) {
    kind <- numbered(paste(match(rows$time, rows$time), rows$status, rows$z))
    cells <- rows[!duplicated(kind), c("time", "status", "z")]
    weight <- rowsum(rows$w, kind)[, 1]
    total <- function(counted) sum(weight[counted]) + 1e-20i * counted
    survival <- list(1, 1)
    scores <- pooled <- matrix(0i, nrow(cells), length(causes))
    incidence <- list(pooled, pooled)
    for (t in event_times(rows)) {
      sides <- list(cells$z == 1 & cells$time >= t, cells$z == 0 & cells$time >= t)
      if (!all(sapply(sides, any))) break
      at_risk <- lapply(sides, total)
      size <- Map(`/`, at_risk, survival)
      own <- lapply(sides, function(side) sapply(causes, function(cause) total(side & cells$time == t & cells$status == cause)))
      adjusted <- Map(function(size, incidence) size * (1 - incidence), size, incidence)
      events <- own[[1]] + own[[2]]
      scores <- scores + (1 - pooled)^rho * (own[[1]] - events * adjusted[[1]] / (adjusted[[1]] + adjusted[[2]]))
      pooled <- pooled + events / (size[[1]] + size[[2]])
      for (g in 1:2) {
        incidence[[g]] <- incidence[[g]] + own[[g]] / size[[g]]
        survival[[g]] <- survival[[g]] * (1 - total(sides[[g]] & cells$time == t & cells$status > 0) / at_risk[[g]])
      }
    }
    score <- score + Re(scores[1, ])
    covariance <- covariance + crossprod(1e20 * Im(scores), weight * 1e20 * Im(scores))
  }
  quadratic_form(score, covariance)
}

# The censoring curve of the prediction errors, in which events leave first at a tied time.
reverse_kaplan_meier <- function(d) {
  times <- sort(unique(d$time))
  totals <- rowsum(cbind(d$w, d$w * (d$status == 0)), match(d$time, times))
  exposed <- rev(cumsum(rev(totals[, 1]))) - totals[, 1] + totals[, 2]
  curve <- cumprod(ifelse(totals[, 2] > 0, 1 - totals[, 2] / exposed, 1))
  function(at, before = FALSE) c(1, curve)[findInterval(at, times, left.open = before) + 1]
}

# Wolbers' concordance with case weights, pair by pair. A pair of `twins` is a tie.
own_concordance <- function(d, risk, cause, tau, group = numeric(nrow(d)), twins = seq_len(nrow(d))) {
  uncensored <- reverse_kaplan_meier(d)
  before <- uncensored(d$time, TRUE)
  at <- uncensored(d$time)
  sums <- vapply(which(d$status == cause & d$time <= tau), function(i) {
    longer <- d$time > d$time[i] | (d$time == d$time[i] & d$status == 0)
    competing <- d$time <= d$time[i] & d$status > 0 & d$status != cause
    weight <- (group == group[i]) * d$w[i] * d$w / before[i] * (longer * (if (at[i] > 1e-12) 1 / at[i] else 0) + competing / before)
    c(sum(weight * ifelse(twins == twins[i], 0.5, (risk[i] > risk) + (risk[i] == risk) / 2)), sum(weight))
  }, c(0, 0))
  sum(sums[1, ]) / sum(sums[2, ])
}

# Harrell's, pair by pair, for rows with entry times.
own_harrell <- function(d, risk, cause, group, twins) {
  sums <- vapply(which(d$status == cause), function(i) {
    weight <- (group == group[i]) * d$w[i] * d$w * (d$entry < d$time[i] & (d$time > d$time[i] | (d$time == d$time[i] & d$status != cause)))
    c(sum(weight * ifelse(twins == twins[i], 0.5, (risk[i] > risk) + (risk[i] == risk) / 2)), sum(weight))
  }, c(0, 0))
  sum(sums[1, ]) / sum(sums[2, ])
}

# The median follow-up, within the 90th percentile of the times, and not before half of the events.
own_horizon <- function(d) {
  times <- sort(unique(d$time))
  reached <- function(w, share) times[cumsum(rowsum(w, match(d$time, times))) >= share * sum(w) * (1 - 1e-12)][1]
  median_follow_up <- c(times[reverse_kaplan_meier(d)(times) <= 0.5 * (1 + 1e-12)], Inf)[1]
  max(min(median_follow_up, reached(d$w, 0.9)), reached(d$w * (d$status > 0), 0.5))
}

# The Brier score with case weights, averaged as a step function of time. `risk` is rows x times.
own_integrated_brier <- function(d, risk, times, cause) {
  uncensored <- reverse_kaplan_meier(d)
  errors <- sapply(seq_along(times), function(k) {
    weight <- ifelse(d$time > times[k], 1 / uncensored(times[k]), (d$status > 0) / uncensored(d$time, TRUE))
    weighted.mean(weight * ((d$time <= times[k] & d$status == cause) - risk[, k])^2, d$w)
  })
  sum(head(errors, -1) * diff(times)) / diff(range(times))
}

# The rows that `finegray` makes. It takes no account of weights in its curves, and updates a censoring group's weights
# only at that group's own events.
own_staying_rows <- function(d) {
  d$fgstart <- if (is.null(d[["entry"]])) -1 else d$entry
  cell <- paste(d$s, if (!is.null(d[["g"]])) d$g)
  long <- lapply(split(d, cell), function(rows) {
    curve <- survfit(Surv(fgstart, time, status > 0) ~ 1, rows, weights = w, se.fit = FALSE)
    observed <- function(times) {
      at_risk <- vapply(times, function(t) sum(rows$w[rows$fgstart < t & rows$time >= t]), 0)
      ifelse(at_risk > 0, at_risk / c(1, curve$surv)[findInterval(times, curve$time, left.open = TRUE) + 1], 0)
    }
    times <- sort(unique(d$time[d$event & d$s == rows$s[1]]))
    stays <- which(rows$status > 0 & !rows$event)
    pairs <- which(outer(rows$time[stays], times, "<"), arr.ind = TRUE)
    all <- rows[c(seq_len(nrow(rows)), stays[pairs[, 1]]), ]
    all$fgstart <- c(rows$fgstart, pmax(rows$time[stays][pairs[, 1]], c(-1, times)[pairs[, 2]]))
    all$fgstop <- c(rows$time, times[pairs[, 2]])
    all$fgstatus <- all$event
    all$fgwt <- all$w * c(rep(1, nrow(rows)), observed(times)[pairs[, 2]] / observed(rows$time[stays])[pairs[, 1]])
    all[all$fgwt > 0, ]
  })
  do.call(rbind, unname(long))
}
