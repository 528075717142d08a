# References for single events that R's packages lack, written from the definitions.

# Per event time: the weights that are at risk and that fail, as matrices of times x groups.
risk_table <- function(entry, time, event, w, group) {
  times <- sort(unique(time[event]))
  from <- function(x, weight) rev(cumsum(rev(c(weight[order(x)], 0))))[findInterval(times, sort(x), left.open = TRUE) + 1]
  by_group <- function(total) matrix(vapply(unique(group), function(g) total(w * (group == g)), times), length(times))
  list(
    times = times,
    at_risk = by_group(function(weight) from(time, weight) - from(entry, weight)),
    events = by_group(function(weight) rowsum(weight[event], match(time[event], times))[, 1])
  )
}

entry_of <- function(d, otherwise) if (is.null(d[["entry"]])) rep(otherwise, nrow(d)) else d$entry

# The sum of the formula's offsets.
shift_of <- function(d) if (is.null(d[["shift"]])) numeric(nrow(d)) else d$shift

# The model matrix of the terms that a tree adjusts for. An audit replaces it if there are any.
known_of <- function(d) matrix(0, nrow(d), 0)

# The log-rank scores and their covariance, with entry times and weights, in the fields of `survdiff`.
own_logrank <- function(d, group, strata = d$s, emphasis = function(times) 1) {
  groups <- sort(unique(group))
  score <- numeric(length(groups))
  covariance <- diag(0, length(groups))
  entry <- entry_of(d, -1)
  for (rows in split(seq_len(nrow(d)), strata, drop = TRUE)) {
    if (!any(d$event[rows])) next
    table <- risk_table(entry[rows], d$time[rows], d$event[rows], d$w[rows], group[rows])
    at_risk <- rowSums(table$at_risk)
    events <- rowSums(table$events)
    share <- table$at_risk / at_risk
    weight <- emphasis(table$times)
    spread <- weight^2 * ifelse(at_risk - events > 1e-9 * at_risk, events * (at_risk - events) / (at_risk - pmin(events, 1)), 0)
    k <- match(unique(group[rows]), groups)
    score[k] <- score[k] + colSums(weight * (table$events - events * share))
    covariance[k, k] <- covariance[k, k] + diag(colSums(spread * share), length(k)) - crossprod(share, spread * share)
  }
  list(obs = score, exp = 0 * score, var = covariance, chisq = quadratic_form(score, covariance))
}

quadratic_form <- function(score, covariance) {
  parts <- eigen(covariance, symmetric = TRUE)
  kept <- parts$values > max(1e-10 * parts$values[1], 1e-13)
  sum(drop(score %*% parts$vectors)[kept]^2 / parts$values[kept])
}

newton <- function(evaluate, start) {
  point <- evaluate(start)
  for (iteration in 1:200) {
    step <- if (length(start)) solve(point$information, point$score) else numeric()
    repeat {
      trial <- evaluate(point$coef + step)
      if (is.finite(trial$loglik) && trial$loglik >= point$loglik - 1e-11 * abs(point$loglik)) break
      step <- step / 2
    }
    if (sum(step * point$score) < 1e-13) return(trial)
    point <- trial
  }
  stop("The reference fit did not converge.")
}

# The likelihood of constant hazards with a gamma frailty of variance v, and its derivatives.
# `cross` and `curvature` are the information's terms for the shape 1 / v.
exp_frailty_at <- function(d, x, coef, v) {
  linear <- drop(x %*% coef) + shift_of(d)
  cluster <- numbered(d$id)
  row_hazard <- d$w * (d$time - entry_of(d, 0)) * exp(linear)
  totals <- rowsum(cbind(d$w * d$event, row_hazard, row_hazard * x), cluster)
  events <- totals[, 1]
  hazard <- totals[, 2]
  pull <- totals[, -(1:2), drop = FALSE]
  frailty <- (1 + v * events) / (1 + v * hazard)
  expected <- row_hazard * frailty[cluster]
  point <- list(
    coef = coef, variance = v, expected = expected / d$w, score = colSums((d$w * d$event - expected) * x),
    information = crossprod(x, expected * x) - crossprod(pull, frailty * v / (1 + v * hazard) * pull),
    loglik = sum(d$w * d$event * linear - row_hazard), slope = sum((events - hazard)^2 - events) / 2
  )
  if (v == 0) return(point)
  k <- 1 / v
  a <- k + events
  b <- k + hazard
  some <- events[events > 0]
  modifyList(point, list(
    loglik = sum(d$w * d$event * linear) + sum(lgamma(some) - lbeta(some, k) + some * log(v)) - sum(a * log1p(v * hazard)),
    slope = -k^2 * sum(digamma(a) - digamma(k) - log1p(v * hazard) + (hazard - events) / b),
    cross = colSums((hazard - events) / b^2 * pull),
    curvature = -sum(trigamma(a) - trigamma(k) + 1 / k - 2 / b + a / b^2)
  ))
}

# The covariance of the coefficients, allowing for the estimate of the frailty's variance if `full`.
exp_frailty_covariance <- function(point, full) {
  solve(point$information - if (full && point$variance > 0) outer(point$cross, point$cross) / point$curvature else 0)
}

stratum_indicators <- function(d) outer(d$s, sort(unique(d$s)), "==") * 1

# The coefficients are one intercept per stratum, and then those of `x`.
own_exp_frailty <- function(d, x = matrix(0, nrow(d), 0)) {
  # The fit is of standardised columns, and `back` turns its coefficients into those of `x`.
  x <- cbind(stratum_indicators(d), x)
  rates <- seq_along(unique(d$s))
  back <- diag(1 / replace(apply(x, 2, sd), rates, 1), ncol(x))
  back[rates, -rates] <- rep(-(colMeans(x) * diag(back))[-rates], each = length(rates))
  x <- x %*% back
  rate <- sum(d$w * d$event) / sum(d$w * (d$time - entry_of(d, 0)))
  last <- list(coef = log(rate) * (seq_len(ncol(x)) <= length(unique(d$s))))
  at <- function(v) last <<- newton(function(coef) exp_frailty_at(d, x, coef, v), last$coef)
  grid <- c(0, 2^(-10:12))
  slopes <- sapply(grid, function(v) tryCatch(at(v)$slope, error = function(error) NA))
  roots <- sapply(which(slopes[-length(grid)] > 0 & slopes[-1] <= 0), function(index) {
    uniroot(function(v) at(v)$slope, grid[index + 0:1], tol = 1e-13)$root
  })
  peaks <- lapply(c(if (slopes[1] <= 0) 0, unlist(roots)), at)
  best <- peaks[[which.max(sapply(peaks, `[[`, "loglik"))]]
  modifyList(best, list(coef = drop(back %*% best$coef), var = back %*% exp_frailty_covariance(best, TRUE) %*% t(back)))
}

has_events_in_stratum <- function(d) d$s %in% d$s[d$event]

own_exp_frailty_null <- function(d) {
  used <- has_events_in_stratum(d)
  null <- own_exp_frailty(d[used, ])
  null$expected <- replace(numeric(nrow(d)), used, null$expected)
  null
}

own_exp_frailty_score <- function(d, null, full) {
  d <- d[has_events_in_stratum(d), ]
  point <- exp_frailty_at(d, cbind(d$z, stratum_indicators(d)), c(0, null$coef), null$variance)
  max(point$score[1]^2 * exp_frailty_covariance(point, full)[1, 1], 0)
}
