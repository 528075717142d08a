# The cuts that a node could have taken in place of its own.

# A family is the cuts of one predictor. `sums` totals values of rows over each cut's left side,
# `clusters` counts the clusters on both sides, and `left` gives one cut's rows.
nested_family <- function(place) {
  place <- match(place, sort(unique(place)))
  cuts <- seq_len(max(place) - 1)
  reached <- function(id, end) cumsum(tabulate(tapply(place, id, end), max(place)))[cuts]
  list(
    sums = function(values) cumsum(rowsum(values, place)[, 1])[cuts],
    clusters = function(id) cbind(reached(id, min), length(unique(id)) - reached(id, max)),
    left = function(cut) place <= cut
  )
}

subset_family <- function(group) {
  group <- numbered(group)
  is_left <- outer(seq_len(2^(max(group) - 1) - 1), 2^(seq_len(max(group)) - 1), bitwAnd) > 0
  list(
    sums = function(values) drop(is_left %*% rowsum(values, group)),
    clusters = function(id) cbind(rowSums(is_left %*% table(group, id) > 0), rowSums((!is_left) %*% table(group, id) > 0)),
    left = function(cut) is_left[cut, group]
  )
}

# Up to 10 categories are split in every way. More are first ordered by their mean residual.
families_of <- function(x, residual, w) {
  if (is.factor(x) && !is.ordered(x)) {
    x <- droplevels(x)
    if (nlevels(x) <= 10) return(list(subset_family(x)))
    x <- rank(round(tapply(w * residual, x, sum) / tapply(w, x, sum), 9), ties.method = "first")[x]
  }
  x <- as.numeric(x)
  lapply(c(Inf, if (anyNA(x)) -Inf), function(side) nested_family(replace(x, is.na(x), side)))
}

within_limits <- function(family, node, expected) {
  smaller <- function(values) pmin(family$sums(values), sum(values) - family$sums(values))
  within <- smaller(rep(1, nrow(node))) >= rules$min_samples_leaf & smaller(expected) >= rules$min_expected_events - 1e-9
  if (rules$min_clusters > 1 && any(within)) within & apply(family$clusters(node$id), 1, min) >= rules$min_clusters else within
}

children_within_limits <- function(number) {
  node <- rows_of(number, number + 1)
  within_limits(nested_family(node$z), node, null_fit_of(number)$expected)
}

# With a treatment, it is higher where the treatment does worse.
residual_of <- function(node, expected) {
  (node$event - expected) * if (is.null(node[["arm"]])) 1 else node$arm - weighted.mean(node$arm, node$w)
}

# A node's cuts within the limits, the most promising first by the log-rank's (O - E)^2 / E.
rivals_of <- function(number, predictors) {
  node <- rows_of(number)
  expected <- null_fit_of(number)$expected
  residual <- residual_of(node, expected)
  families <- unlist(lapply(as_searched(node[predictors]), families_of, residual, node$w), recursive = FALSE)
  cuts <- do.call(rbind, lapply(seq_along(families), function(index) {
    family <- families[[index]]
    share <- family$sums(node$w * expected) / sum(node$w * expected)
    promise <- family$sums(node$w * residual)^2 / (share * (1 - share))
    cbind(rep(index, length(promise)), seq_along(promise), promise)[within_limits(family, node, expected), , drop = FALSE]
  }))
  list(families = families, cuts = cuts[order(-cuts[, 3]), , drop = FALSE])
}

# Equal shares of the budget, with what small nodes do not need passed on to the others.
share_out <- function(needs, budget) {
  waiting <- length(needs)
  for (index in order(needs)) {
    needs[index] <- min(needs[index], max(budget %/% waiting, 2))
    budget <- budget - needs[index]
    waiting <- waiting - 1
  }
  needs
}

# Where a converged fit is slow, `rough_statistic` first rules out the cuts that are far behind.
rough_statistic <- function(node) Inf

rival_statistic <- function(node, null, to_beat) {
  rough <- rough_statistic(node)
  if (isTRUE(rough < 0.8 * to_beat)) rough else split_statistic(node, null)[1]
}

# The best statistic of the node's other cuts. If there are too many, half of the sample is the most
# promising ones, and half is drawn at random.
best_rival <- function(number, predictors, allowance, to_beat, chosen = rows_of(number, number + 1)$z) {
  node <- rows_of(number)
  rivals <- rivals_of(number, predictors)
  n_cuts <- nrow(rivals$cuts)
  # One more than the allowance, since the node's own cut is among them.
  n_first <- min(n_cuts, ceiling(allowance / 2) + 1)
  tried <- c(seq_len(n_first), n_first + sample.int(n_cuts - n_first, min(n_cuts - n_first, allowance %/% 2)))
  statistics <- unlist(lapply(tried, function(index) {
    node$z <- as.numeric(rivals$families[[rivals$cuts[index, 1]]]$left(rivals$cuts[index, 2]))
    if (all(node$z == chosen) || all(node$z != chosen)) return(NULL)
    count_fit()
    tryCatch(suppressWarnings(rival_statistic(node, null_fit_of(number), to_beat)), error = function(error) NA)
  }))
  note <- if (length(tried) == n_cuts) {
    sprintf("all %d other cuts", length(statistics))
  } else {
    sprintf("a sample of %d of %d cuts: half the most promising, half at random", length(statistics), n_cuts)
  }
  if (anyNA(statistics)) note <- sprintf("%s; %d have no statistic in R", note, sum(is.na(statistics)))
  structure(max(0, statistics, na.rm = TRUE), note = note)
}

best_rivals <- function(numbers, predictors, budget, statistics) {
  needs <- vapply(numbers, function(number) nrow(rivals_of(number, predictors)$cuts), 0)
  allowances <- share_out(needs, budget)
  best <- unlist(Map(best_rival, numbers, list(predictors), allowances, statistics[numbers]))
  structure(best, note = sprintf("%d of these nodes' %d cuts were tried", sum(allowances), sum(needs)))
}
