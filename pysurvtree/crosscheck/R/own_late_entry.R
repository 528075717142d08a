# References for curves that borrow hazard or pool risk sets, on matrices of rows x event times.

in_rows <- function(d, sampled) transform(d, w = if (sampled) w / mean(w) else given)

at_risk_of <- function(d, times) outer(entry_of(d, -1), times, "<") & outer(d$time, times, ">=")

# Event times x causes, with the weight at risk in a last column.
counts_of <- function(d, times, n_causes) {
  events <- vapply(seq_len(n_causes), function(cause) colSums(d$w * (d$status == cause) * outer(d$time, times, "==")), times)
  cbind(matrix(events, length(times)), colSums(d$w * at_risk_of(d, times)))
}

# The hazard of all the rows. Those yet to enter fill up a thin risk set.
overall_hazard <- function(d, times, n_causes, least) {
  counts <- counts_of(d, times, n_causes)
  size <- pmax(counts[, n_causes + 1], pmin(least, colSums(d$w * outer(d$time, times, ">="))))
  counts[, seq_len(n_causes), drop = FALSE] / pmax(size, 1e-300)
}

# `path` lists the nodes from the root down to a leaf.
own_borrowed <- function(path, stratum, first_events, least, sampled) {
  rows <- in_rows(d[d$s == stratum & !(first_events & d$after), ], sampled)
  times <- event_times(rows)
  hazard <- overall_hazard(rows, times, 1, least)[, 1]
  for (node in path[-1]) {
    rows <- rows[rows$row %in% d$row[members[[node]]], ]
    counts <- counts_of(rows, times, 1)
    ratio <- (sum(counts[, 1]) + 0.5) / (sum(counts[, 2] * hazard) + 0.5)
    size <- pmax(counts[, 2], least)
    hazard <- pmin((counts[, 1] + (size - counts[, 2]) * (1 - (1 - hazard)^ratio)) / size, 1)
  }
  at <- sort(unique(c(times, rows$time)))
  list(time = at, surv = step_values(times, cumprod(1 - hazard), at, 1), cumhaz = cumsum(hazard))
}

# Causes x times for a row whose leaves hold these rows of `d`: the incidence of a first event, or the hazard of any.
own_pooled <- function(leaves, n_causes, at, first_events, sampled) {
  rows <- in_rows(d, sampled)
  counted <- function(rows) rows[!(first_events & rows$after), ]
  times <- event_times(d)
  causes <- seq_len(n_causes)
  overall <- overall_hazard(counted(rows), times, n_causes, 10)
  shares <- vapply(leaves, function(leaf) 1 / sum(rows$w[leaf]), 0)
  counts <- Reduce(`+`, Map(function(leaf, share) share * counts_of(counted(rows[leaf, ]), times, n_causes), leaves, shares))
  events <- counts[, causes, drop = FALSE]
  ratios <- (colSums(events) + sum(shares) / 2) / (colSums(counts[, n_causes + 1] * overall) + sum(shares) / 2)
  rates <- sweep(overall, 2, ratios, "*")
  borrowed <- rates / rowSums(rates) * (1 - pmax(1 - rowSums(overall), 0)^(rowSums(rates) / rowSums(overall)))
  hazard <- (events + sum(shares) * replace(borrowed, is.na(borrowed), 0)) / (counts[, n_causes + 1] + sum(shares))
  if (first_events) hazard <- hazard * head(c(1, cumprod(1 - rowSums(hazard))), -1)
  t(outer(at, times, ">=") %*% hazard)
}
