# The rules by which a tree grows, as the manual states them for the `settings` of the fit.

# The defaults that depend on the data. `criterion` holds the manual's facts about the split statistic.
own_rules <- function(d, settings, criterion, kind) {
  share <- if (kind$subjects) any(d$after) || max(rowsum(1 * (d$status > 0), d$id)) > 1 else anyDuplicated(d$id) > 0
  n_clusters <- if (share) own_effective_clusters(d) else Inf
  given <- function(...) c(...)[1]
  draws_rows <- criterion$allows_for_clusters && !kind$chained && n_clusters < 10
  automatic <- if (!criterion$of_treatment) {
    if (n_clusters < 50) "frailty_score" else "robust_logrank"
  } else if (!kind$sampled && !share) {
    "interaction"
  } else if (!kind$sampled && n_clusters < 50 && var(d$arm - ave(d$arm, d$id)) > var(d$arm) / 2) {
    "stratified_interaction"
  } else {
    "robust_interaction"
  }
  list(
    criterion = if (settings$criterion != "auto") settings$criterion else automatic,
    max_depth = given(settings$max_depth, Inf), min_samples_split = settings$min_samples_split,
    min_events = settings$min_events, min_samples_leaf = settings$min_samples_leaf,
    min_expected_events = given(settings$min_expected_events, criterion$min_expected_events),
    min_clusters = given(settings$min_clusters, criterion$min_clusters, if (n_clusters < 50) max(round(n_clusters / 5), 1), 1),
    by_cluster = if (settings$resample == "auto") !draws_rows else settings$resample == "cluster",
    caps_optimism = criterion$caps_optimism || (criterion$n_causes == 1 && n_clusters < 50)
  )
}

# For each numeric predictor that the settings restrict, the thresholds at which it may be cut.
own_thresholds <- function(d, predictors, cuts, digits) {
  round_ones <- function(x) {
    x <- unique(x[!is.na(x)])
    for (k in digits:12) {
      unit <- 10^(floor(log10(abs(x))) - k + 1)
      found <- sort(unique(c(0, as.numeric(sprintf("%.*e", k - 1L, (c(floor(x / unit), ceiling(x / unit)) * unit)[x != 0])))))
      if (length(x) < 2 || any(min(x) <= near(found) & near(found) < max(x))) return(found)
    }
    sort(x)
  }
  free <- setdiff(names(Filter(is.numeric, d[predictors])), names(cuts))
  c(cuts, if (!is.null(digits)) lapply(d[free], round_ones))
}

# Predictors as the search sees them: each value is the least allowed threshold that it does not exceed.
as_searched <- function(columns) {
  for (name in intersect(names(columns), names(thresholds))) {
    allowed <- thresholds[[name]]
    columns[[name]] <- c(allowed, .Machine$double.xmax)[findInterval(columns[[name]], near(allowed), left.open = TRUE) + 1]
  }
  columns
}

# Nodes x limits: whether a limit forbids any split of the node.
stopped_by <- function(splits, members) {
  cbind(
    max_depth = node_depths(splits) >= rules$max_depth, min_samples_split = lengths(members) < rules$min_samples_split,
    min_events = vapply(members, function(rows) sum(d$event[rows]), 0) < rules$min_events
  )
}

# For each limit that needs no model, how many of a tree's splits break it.
broken_limits <- function(splits, members) {
  at <- which(!is.na(splits$right))
  smaller <- function(size) pmin(vapply(members[at + 1], size, 0), vapply(members[splits$right[at]], size, 0))
  c(
    colSums(stopped_by(splits, members)[at, , drop = FALSE]), min_samples_leaf = sum(smaller(length) < rules$min_samples_leaf),
    min_clusters = sum(smaller(function(rows) length(unique(d$id[rows]))) < rules$min_clusters)
  )
}

# The best statistic that each leaf could have had. A cut within the limits is tried even so, as it may have none.
best_in_leaves <- function(splits, predictors) {
  leaves <- which(is.na(splits$right))
  is_closed <- rowSums(stopped_by(splits, members)) > 0 | lengths(members) < 2 * rules$min_samples_leaf
  open <- Filter(function(k) any(d$event[members[[k]]]), leaves[!is_closed[leaves]])
  best <- vapply(open, function(k) c(best_rival(k, predictors, 6, 0, chosen = 0)), 0)
  note <- sprintf("%d stopped by their depth, rows or events, and %d were searched", length(leaves) - length(open), length(open))
  if (any(best > 1e-9)) note <- paste0(note, "; a split was allowed in the large tree's node ", toString(open[best > 1e-9], 60))
  structure(max(0, best), note = note)
}

# The statistics of some of a tree's splits on these rows. One that cannot be computed counts as 0.
# With `signed`, a statistic is negative if the left child has fewer events than expected.
statistics_on <- function(splits, rows, numbers, signed = FALSE) {
  members <- route(splits, rows)
  statistics <- vapply(numbers, function(k) {
    node <- rows[members[[k]], ]
    node$z <- as.numeric(members[[k]] %in% members[[k + 1]])
    if (!any(node$event) || all(node$z == node$z[1])) return(0)
    count_fit()
    tryCatch(error = function(error) NA, suppressWarnings({
      # The model without a split is fitted only if the statistic or the sign asks for it.
      delayedAssign("null", null_model(node))
      split_statistic(node, null)[1] * if (signed) sign(sum(node$w * node$z * residual_of(node, null$expected))) else 1
    }))
  }, 0)
  structure(replace(statistics, is.na(statistics), 0), note = if (anyNA(statistics)) sprintf("%d have no statistic in R", sum(is.na(statistics))))
}
