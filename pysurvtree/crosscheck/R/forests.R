# One tree of a forest, regrown from its in-bag counts and its table of splits.

in_bag <- function(number) {
  rows <- members[[number]]
  rows <- rep(rows, inbag[rows])
  data.frame(d[rows, ], z = as.numeric(rows %in% unlist(members[number + 1])), check.names = FALSE)
}

# The outcome of one cause. In the modified Gray rule, rows with another cause stay at risk.
for_cause <- function(node, cause, others_stay) {
  node$event <- node$status == cause
  stays <- others_stay & node$status > 0 & !node$event
  node$time[stays] <- if (is.null(node[["until"]])) 2 * max(node$time) + 1 else pmax(node$until, node$time)[stays]
  node
}

# `test` gives a cause's two-sample log-rank test in the fields of `survdiff`.
combine_causes <- function(node, weights, combine, test) {
  parts <- vapply(seq_along(weights), function(cause) {
    if (weights[cause] == 0 || !any(node$status == cause)) return(c(0, 0))
    count_fit()
    # survdiff stops when the variance is zero. Such a cause adds nothing.
    found <- tryCatch(test(cause), error = function(error) if (!grepl("singular", conditionMessage(error))) stop(error))
    if (is.null(found)) c(0, 0) else c(found$obs[1] - found$exp[1], found$var[1, 1])
  }, c(0, 0))
  used <- parts[2, ] > 1e-11
  if (combine == "chi2") return(sum((weights * parts[1, ]^2 / parts[2, ])[used]))
  sum((weights * parts[1, ])[used])^2 / sum((weights^2 * parts[2, ])[used])
}

time_lost <- function(leaf, n_causes, horizon) {
  times <- c(event_times(leaf), horizon)
  matrix(leaf_curves(leaf, n_causes, times), n_causes) %*% c(diff(times), 0)
}

# The rows of `d` that a tree drew into the leaf of a row, once for each draw.
leaf_of <- function(row, members, inbag) {
  rows <- members[[max(which(vapply(members, function(rows) row %in% rows, TRUE)))]]
  rep(rows, inbag[rows])
}

# Adds the tree's predictions for the rows that it has not seen to running totals.
add_out_of_bag <- function(totals, splits, n_causes, at) {
  for (leaf in which(is.na(splits$right))) {
    unseen <- members[[leaf]][inbag[members[[leaf]]] == 0]
    if (!length(unseen)) next
    curves <- leaf_curves(in_bag(leaf), n_causes, at)
    totals[unseen, ] <- sweep(totals[unseen, , drop = FALSE], 2, c(1, curves), "+")
  }
  totals
}

# randomForestSRC's version of Uno's weights. Every row without the first cause counts as censored, and the largest
# weights are dropped until the events that are left are effectively 20, and a fifth of all.
own_uno_weights <- function(rows, is_shifted) {
  is_first <- rows$status == 1
  # An event leaves the risk set before those who are censored at its time.
  place <- 2 * match(rows$time, sort(unique(rows$time)))
  curve <- survfit(Surv(place - is_first, !is_first) ~ 1, se.fit = FALSE)
  chance <- step_values(curve$time, curve$surv, place - 1.5, 1)
  if (is_shifted) chance <- ifelse(place > 2, rep_len(chance[place > 2], nrow(rows)), 1)
  of_events <- sort(chance[rows$status > 0], decreasing = TRUE)
  enough <- which(cumsum(of_events^-2)^2 / cumsum(of_events^-4) >= max(20, ceiling(length(of_events) / 5)))
  ifelse(chance >= of_events[if (length(enough)) max(enough) else length(of_events)], chance^-2, .Machine$double.eps)
}

# Its err.rate, pair by pair. Without the weights, the events of other causes are left out.
own_error_rate <- function(rows, risk, cause, use_uno) {
  rows$w <- if (isFALSE(use_uno)) 1 else own_uno_weights(rows, identical(use_uno, "shifted"))
  rows$risk <- risk
  rows <- rows[!is.na(risk) & (!isFALSE(use_uno) | rows$status %in% c(0, cause)), ]
  slack <- 1e-11 * max(abs(rows$risk))
  sums <- with(rows, vapply(which(status == cause), function(i) {
    is_equal <- abs(risk[i] - risk) <= slack
    outlasts <- time > time[i] | (time == time[i] & status == 0)
    competes <- time <= time[i] & !status %in% c(0, cause)
    at_once <- time == time[i] & status == cause & seq_along(time) != i
    weight <- w[i] * outlasts + sqrt(w[i] * w) * competes
    c(sum(weight * ifelse(is_equal, 0.5, risk[i] > risk), w[i] * at_once * (1 + is_equal) / 4), sum(weight, w[i] * at_once / 2))
  }, c(0, 0)))
  1 - sum(sums[1, ]) / sum(sums[2, ])
}
