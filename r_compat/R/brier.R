# A survival forest's Brier score, as randomForestSRC defines it.

has_brier_score <- function(fit) {
  fit$family == "surv" && !is.null(fit[["event.info"]]) && is.null(fit$event.info[["start.time"]]) && !is.null(fit[["forest"]])
}

# Of a Nelson-Aalen hazard.
aalen_survival <- function(time, happened, at) {
  curve <- survival::survfit(survival::Surv(time, happened) ~ 1, se.fit = FALSE, timefix = FALSE)
  exp(-step_values(curve$time, curve$cumhaz, at))
}

# Times x rows of the chance to be uncensored, from random splits, which cannot fit the learning rows' own censoring.
censoring_by_forest <- function(forest, xvar, times) {
  if (is.null(forest[["xvar"]])) stop("An anonymous forest has no rows for cens.model = \"rfsrc\".", call. = FALSE)
  numbered <- function(x) setNames(x, paste0("x", seq_along(x)))
  rows <- data.frame(time = forest$event.info$time, censored = forest$event.info$cens == 0, numbered(forest$xvar))
  if (!any(rows$censored)) return(matrix(1, length(times), nrow(xvar)))
  model <- rfsrc(Surv(time, censored) ~ ., rows, 100, splitrule = "random", ntime = 1, na.action = "na.impute", perf.type = "none")
  t(exp(-predict(model, numbered(xvar), na.action = "na.impute", times = times)$chf))
}

chosen_rows <- function(n, subset) {
  rows <- if (missing(subset) || is.null(subset)) seq_len(n) else seq_len(n)[subset]
  if (!length(rows) || anyNA(rows)) stop("subset must choose some of the forest's ", n, " rows.", call. = FALSE)
  rows
}

# The area from the first time up to each.
running_area <- function(time, value) c(0, cumsum(diff(time) * (value[-1] + value[-length(value)]) / 2))

get.brier.survival <- function(o, subset, cens.model = c("km", "rfsrc"), papply = lapply) {
  if (is_foreign(o)) return(hand_over("get.brier.survival", o))
  o <- current(o)
  if (!has_brier_score(o)) {
    stop("The Brier score needs rows with their outcome, one kind of event and no entry times. For competing risks, use assess.", call. = FALSE)
  }
  rows <- chosen_rows(o$n, subset)
  times <- o$time.interest
  learning <- o$forest$event.info
  time <- o$event.info$time[rows]
  failed <- o$event.info$cens[rows] > 0
  uncensored <- switch(match.arg(cens.model),
    km = aalen_survival(learning$time, learning$cens == 0, times),
    rfsrc = censoring_by_forest(o$forest, o$xvar[rows, , drop = FALSE], times)
  )
  by_row <- t(matrix(uncensored, length(times), length(rows)))
  at_own_time <- cbind(1, by_row)[cbind(seq_along(rows), findInterval(time, times) + 1)]
  survival <- best_field(o, "survival")[rows, , drop = FALSE]
  losses <- ifelse(outer(time, times, ">"), (1 - survival)^2 / by_row, failed * survival^2 / at_own_time)
  score <- colMeans(losses, na.rm = TRUE)
  crps <- running_area(times, score)[length(times)]
  list(
    brier.matx = losses, brier.score = data.frame(time = times, brier.score = score), cens.dist = uncensored, crps = crps,
    crps.std = crps / max(times), time = times, event.info = learning, subset = rows, mort = best_field(o, "predicted")[rows],
    surv.aalen = aalen_survival(time, failed, times), surv.ensb = t(survival)
  )
}
