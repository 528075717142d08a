# An additive model's columns and curves, and the weight of a blend.

# Natural splines as truncated cubes, combined as in the fit. The means are found here.
numeric_columns <- function(x, rows, low, high, bend, rotation) {
  if (is.factor(x)) x <- as.integer(x) - 1
  s <- (pmin(pmax(x, low), high) - low) / if (high > low) high - low else 1
  u <- if (abs(bend) > 1e-9) log(1 + bend * s) / log(1 + bend) else s
  columns <- cbind(s, u, pmax(outer(u, c(0, 0.25, 0.5, 0.75), "-"), 0)^3) %*% matrix(rotation, 6)
  known <- rows & !is.na(x)
  columns <- sweep(columns, 2, colSums(columns[known, , drop = FALSE] * d$given[known]) / sum(d$given[known]))
  columns[is.na(x), ] <- 0
  if (any(known) && anyNA(x[rows])) cbind(columns, is.na(x) - weighted.mean(is.na(x)[rows], d$given[rows])) else columns
}

factor_columns <- function(x, rows) {
  x <- addNA(x)
  seen <- levels(droplevels(x[rows]))
  if (length(seen) < 2) return(matrix(0, length(x), 0))
  columns <- outer(as.integer(x), match(seen, levels(x)), "==")
  sweep(columns, 2, colSums(columns[rows, , drop = FALSE] * d$given[rows]) / sum(d$given[rows])) * rowSums(columns)
}

for_hazard <- function(rows, cause) transform(d[rows, ], event = status == cause)

# A column is divided by the root of its penalty, so that one ridge serves all.
ridge_coefficients <- function(rows, cause, penalty) {
  scaled <- sweep(columns[rows, is.finite(penalty), drop = FALSE], 2, sqrt(penalty[is.finite(penalty)]), "/")
  outcome <- outcome_of(for_hazard(rows, cause))
  fit <- coxph(outcome ~ ridge(scaled, theta = 1, scale = FALSE), weights = d$given[rows], robust = FALSE, nocenter = NULL,
               control = coxph.control(eps = 1e-13, toler.chol = 1e-15, iter.max = 200, timefix = FALSE))
  coef(fit) / sqrt(penalty[is.finite(penalty)])
}

# At the peak of the penalised likelihood, each coefficient is its score over its penalty.
scores_at <- function(rows, cause, linear) {
  outcome <- outcome_of(for_hazard(rows, cause))
  fit <- coxph(outcome ~ offset(linear[rows]), weights = d$given[rows], robust = FALSE, timefix = FALSE)
  crossprod(columns[rows, , drop = FALSE], d$given[rows] * fit$residuals)
}

# Rows x causes x times of incidence for the rows `new`, from baselines of the `rows`.
own_additive_curves <- function(rows, linear, new, at, least) {
  own <- d[rows, ]
  risk <- own$given * exp(linear[rows, , drop = FALSE])
  entry <- entry_of(own, -1)
  times <- event_times(own)
  least <- least * if (sampling_weights) mean(own$given) else 1
  result <- array(0, c(length(new), ncol(linear), length(at)))
  incidence <- matrix(0, length(new), ncol(linear))
  survival <- 1
  for (time in times[times <= max(at)]) {
    at_risk <- entry < time & own$time >= time
    fails <- at_risk & own$time == time & own$status > 0
    # Efron's rule, with the events of all causes leaving the risk set.
    left <- colSums(risk[at_risk, , drop = FALSE]) - outer(colSums(risk[fails, , drop = FALSE]), (seq_len(sum(fails)) - 1) / sum(fails))
    events <- vapply(seq_len(ncol(linear)), function(cause) sum(own$given[fails & own$status == cause]), 0)
    size <- sum(own$given[at_risk])
    jumps <- events * rowMeans(1 / left) * size / max(size, min(least, sum(own$given[own$time >= time])))
    hazard <- sweep(exp(linear[new, , drop = FALSE]), 2, jumps, "*")
    incidence <- incidence + survival * -expm1(-rowSums(hazard)) * hazard / rowSums(hazard)
    survival <- survival * exp(-rowSums(hazard))
    result[, , at >= time] <- incidence
  }
  result
}

# `forest` and `additive` are rows x causes x times of held-out incidence.
own_blend_weight <- function(rows, forest, additive, at, cause_weights, n_effective, is_robust) {
  uncensored <- survfit(Surv(time - (status > 0) * min(diff(sort(unique(c(-1, time))))) / 2, status == 0) ~ 1, rows, weights = given, timefix = FALSE)
  before <- function(time) c(1, uncensored$surv)[findInterval(time, uncensored$time, left.open = TRUE) + 1]
  slope <- curvature <- 0
  for (place in seq_along(at)) for (cause in seq_along(cause_weights)) {
    counted <- cause_weights[cause] * ifelse(rows$time >= at[place], 1 / before(at[place]), (rows$status > 0) / before(rows$time))
    gap <- additive[, cause, place] - forest[, cause, place]
    slope <- slope + counted * gap * ((rows$status == cause & rows$time <= at[place]) - forest[, cause, place])
    curvature <- curvature + counted * gap^2
  }
  total <- sum(rows$given * curvature)
  if (total <= 1e-20 * sum(rows$given)) return(0.5)
  best <- sum(rows$given * slope) / total
  residuals <- slope - best * curvature
  squares <- if (is_robust) sum(rowsum(rows$given * residuals, rows$id)^2) else sum(rows$given * residuals^2)
  error <- sqrt(squares / total^2 * n_effective / (n_effective - 1) + 1e-12)
  grid <- (1:2000 - 0.5) / 2000
  chance <- dbeta(grid, 3, 3, log = TRUE) + dt((grid - best) / error, n_effective - 1, log = TRUE)
  weighted.mean(grid, exp(chance - max(chance)))
}
