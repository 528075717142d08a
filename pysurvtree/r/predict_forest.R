# Rows x times x causes of incidence ("cif") or cumulative hazard ("chf"), exact at any times.
function(forest, newdata, times = forest$time.interest, type = c("cif", "chf")) {
  type <- match.arg(type)
  x <- do.call(cbind, Map(function(variable, levels, name) {
    value <- eval(variable, newdata, baseenv())
    if (is.null(levels)) return(value)
    codes <- match(value, levels)
    if (any(is.na(codes) & !is.na(value))) stop("The predictor ", name, " has a level that the forest has not seen.")
    codes - 1
  }, forest$variables, forest$xvar.levels, forest$xvar.names))
  # With late entries, the leaves hold counts: a last "cause" is the rows at risk. They are pooled over the trees first.
  pooled <- forest[["pooled"]]
  grid <- if (is.null(pooled)) times else pooled$time
  k <- length(forest$causes)
  total <- array(0, c(nrow(x), length(grid), k + !is.null(pooled)))
  sums <- 0
  for (tree in forest$forest) {
    node <- rep(1, nrow(x))
    while (length(rows <- which(!is.na(tree$variable[node])))) {
      at <- node[rows]
      value <- x[cbind(rows, tree$variable[at])]
      left <- ifelse(is.na(tree$level.start[at]), value <= tree$threshold[at], tree$level.left[tree$level.start[at] + value + 1])
      left[is.na(value)] <- tree$missing.left[at][is.na(value)]
      node[rows] <- ifelse(left, at + 1, tree$right[at])
    }
    if (!is.null(pooled)) sums <- sums + tree$totals[node, , drop = FALSE]
    for (cause in seq_len(dim(total)[3])) {
      jumps <- lapply(tree$jumps, `[`, tree$jumps$cause == cause)
      curves <- matrix(0, length(tree$variable), length(grid))
      curves[sort(unique(jumps$node)), ] <- rowsum(outer(jumps$time, grid, "<=") * jumps[[type]], jumps$node)
      total[, , cause] <- total[, , cause] + curves[node, ]
    }
  }
  result <- array(0, c(nrow(x), length(times), k), list(NULL, NULL, forest$causes))
  if (is.null(pooled)) return(result + total / length(forest$forest))
  overall <- t(pooled[[type]])
  for (row in seq_len(nrow(x))) {
    counts <- matrix(total[row, , ], length(grid))
    events <- diff(rbind(0, counts[, 1:k, drop = FALSE]))
    one_row <- sums[row, 1]
    own <- sums[row, 1 + 2 * k * (type == "cif") + seq_len(2 * k)] + one_row / 2
    rates <- sweep(overall, 2, own[1:k] / own[-(1:k)], "*")
    borrowed <- rates / rowSums(rates) * (1 - pmax(1 - rowSums(overall), 0)^(rowSums(rates) / rowSums(overall)))
    hazard <- (events + one_row * replace(borrowed, is.na(borrowed), 0)) / (counts[, k + 1] + one_row)
    if (type == "cif") hazard <- hazard * head(c(1, cumprod(1 - rowSums(hazard))), -1)
    result[row, , ] <- outer(times, grid, ">=") %*% hazard
  }
  result
}
