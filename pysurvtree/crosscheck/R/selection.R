# Pruning, and the choice of a subtree.

# Cuts the weakest branch until the root is left. A node is a split in the subtrees from 1 to its `kept`.
own_pruning <- function(splits, method) {
  last <- branch_ends(splits)
  kept <- ifelse(is.na(splits$right), 0, Inf)
  strength_of <- function(k) (if (method == "segal") max else mean)(splits$statistic[k:last[k]][kept[k:last[k]] == Inf])
  strength <- rep(Inf, length(last))
  changed <- which(kept == Inf)
  alpha <- 0
  while (kept[1] == Inf) {
    strength[changed] <- vapply(changed, strength_of, 0)
    weakest <- which(strength <= min(strength) * (1 + 1e-9))[1]
    branch <- weakest:last[weakest]
    kept[branch] <- pmin(kept[branch], length(alpha))
    alpha <- c(alpha, max(strength[weakest], alpha))
    strength[branch] <- Inf
    changed <- which(last[seq_len(weakest - 1)] >= weakest)
  }
  totals <- function(values) vapply(seq_along(alpha), function(m) sum(values[kept >= m]), 0)
  list(alpha = alpha, kept = kept, totals = totals, n_leaves = totals(kept > 0) + 1, G = totals(splits$statistic))
}

# The nodes of the subtree with so many leaves.
nodes_of_subtree <- function(splits, path, n_leaves) {
  at <- which(path$kept >= match(n_leaves, path$n_leaves))
  sort(c(1, at + 1, splits$right[at]))
}

# The rows of a sample. Where clusters are drawn, each copy of one is a cluster of its own.
sample_rows <- function(counts) {
  rows <- d[rep(seq_len(nrow(d)), counts), ]
  rows$centre <- rows$id
  if (rules$by_cluster || !kind$clustered) rows$id <- numbered(paste(rows$id, sequence(counts)))
  rows
}

# How often each cluster or row was drawn; NA for a cluster whose rows were not drawn together.
draws_of <- function(counts, rows) {
  c(tapply(counts, if (rules$by_cluster) rows$id else rows$row, function(own) if (all(own == own[1])) own[1] else NA))
}

is_bootstrap_sample <- function(draws) isTRUE(sum(draws) == length(draws))

holds_out_a_third <- function(draws) isTRUE(all(draws %in% 0:1) && abs(sum(draws == 0) - length(draws) / 3) < 1)

# What splits earn on rows that they were not grown on.
earned_on <- function(splits, learning, judged, numbers) {
  if (settings$reversed_splits == "count") return(statistics_on(splits, judged, numbers))
  pmax(statistics_on(splits, judged, numbers, TRUE) * sign(statistics_on(splits, learning, numbers, TRUE)), 0)
}

# For each subtree of `path`, the total of a value over its counterpart among the subtrees of `other`.
of_counterparts <- function(path, other, values) {
  other$totals(values)[findInterval(c(sqrt(head(path$alpha, -1) * path$alpha[-1]), Inf), other$alpha)]
}

by_strength <- function(path) order(-path$kept)[seq_len(path$n_leaves[1] - 1)]

count_cuts <- function(x) {
  n_values <- if (is.factor(x)) nlevels(x) else length(unique(x[!is.na(x)]))
  if (is.factor(x) && !is.ordered(x)) 2^(min(n_values + anyNA(x), 1000) - 1) - 1 else (n_values - 1) * (1 + anyNA(x)) + anyNA(x)
}

# Each resampled tree has the `statistic` of its splits on its own sample, and what they `earned` on the data.
own_optimism <- function(large, path, resampled, predictors) {
  strongest <- by_strength(path)
  optimism <- rowMeans(do.call(cbind, lapply(resampled, function(tree) {
    own <- own_pruning(tree, settings$pruning)
    excess <- tree$statistic - tree$earned
    if (settings$optimism == "alpha") return(of_counterparts(path, own, excess))
    found <- head(excess[by_strength(own)], length(strongest))
    replace(large$statistic[strongest], seq_along(found), found)
  })))
  if (settings$optimism == "alpha") return(optimism)
  if (rules$caps_optimism) {
    n_tests <- length(predictors) * vapply(as_searched(d[predictors]), count_cuts, 0)[large$predictor[strongest]]
    optimism <- pmin(optimism, qchisq(0.05 / n_tests, 1, lower.tail = FALSE) - qchisq(0.95, 1))
  }
  c(0, cumsum(optimism))[path$n_leaves]
}

own_cross_validation <- function(path, resampled) {
  paths <- lapply(resampled, own_pruning, settings$pruning)
  mean_of <- function(values) rowMeans(do.call(cbind, Map(of_counterparts, list(path), paths, values)))
  list(G = mean_of(lapply(resampled, `[[`, "earned")), n_splits = mean_of(lapply(paths, function(own) own$kept > 0)))
}

own_penalty <- function(penalty, df, n_rows) {
  if (is.null(penalty)) return(if (df == 1) 4 else qchisq(0.95, df))
  if (identical(penalty, "log_n")) df * log(n_rows) else penalty
}

# The spread of a chi-square on `df` degrees of freedom whose mean is `validated`, or of the mean of several.
own_std_error <- function(validated, df, n_samples) sqrt((2 * df + 4 * pmax(validated - df, 0)) / n_samples)

allowed_sizes <- function(path) path$n_leaves <= c(settings$max_leaves, Inf)[1]

# The smallest size whose score is within the settings' number of errors of the highest.
own_choice <- function(path, scores, errors) {
  scores[!allowed_sizes(path)] <- -Inf
  peak <- max(which(scores >= max(scores) - 1e-9))
  min(path$n_leaves[scores >= scores[peak] - settings$standard_errors * errors[peak]])
}
