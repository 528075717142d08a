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
