# Rows x times x causes of incidence ("cif") or cumulative hazard ("chf"), exact at any times.
function(forest, newdata, times = forest$time.interest, type = c("cif", "chf")) {
  type <- match.arg(type)
  if (!is.numeric(times) || anyNA(times)) stop("times must be numbers.")
  if (length(forest$caution)) warning(forest$caution, call. = FALSE)
  x <- do.call(cbind, unname(lapply(read_rows(newdata, forest$recipe), function(x) if (is.factor(x)) as.integer(x) - 1 else x)))
  # With late entries, the leaves hold counts: a last "cause" is the rows at risk. They are pooled over the trees first.
  pooled <- forest[["pooled"]]
  grid <- if (is.null(pooled)) sort(unique(times)) else pooled$time
  k <- length(forest$causes)
  width <- k + !is.null(pooled)
  steps <- matrix(0, nrow(x), length(grid) * width)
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
    leaves <- unique(node)
    step <- findInterval(tree$jumps$time, grid, left.open = TRUE)
    used <- tree$jumps$node %in% leaves & step < length(grid)
    cell <- (match(tree$jumps$node, leaves) + length(leaves) * (step + length(grid) * (tree$jumps$cause - 1)))[used]
    of_leaves <- matrix(0, length(leaves), ncol(steps))
    of_leaves[sort(unique(cell))] <- rowsum(tree$jumps[[type]][used], cell)
    steps <- steps + of_leaves[match(node, leaves), , drop = FALSE]
  }
  total <- array(steps, c(nrow(x), length(grid), width))
  for (step in seq_along(grid)[-1]) total[, step, ] <- total[, step - 1, ] + total[, step, ]
  result <- array(0, c(nrow(x), length(times), k), list(NULL, NULL, forest$causes))
  if (is.null(pooled)) return(result + total[, match(times, grid), , drop = FALSE] / length(forest$forest))
  overall <- t(pooled[[type]])
  for (row in seq_len(nrow(x))) {
    events <- matrix(steps[row, ], length(grid))[, 1:k, drop = FALSE]
    one_row <- sums[row, 1]
    own <- sums[row, 1 + 2 * k * (type == "cif") + seq_len(2 * k)] + one_row / 2
    rates <- sweep(overall, 2, own[1:k] / own[-(1:k)], "*")
    borrowed <- rates / rowSums(rates) * (1 - pmax(1 - rowSums(overall), 0)^(rowSums(rates) / rowSums(overall)))
    hazard <- (events + one_row * replace(borrowed, is.na(borrowed), 0)) / (pmax(total[row, , k + 1], rowSums(events)) + one_row)
    if (type == "cif") hazard <- hazard * c(1, cumprod(pmax(1 - rowSums(hazard), 0)))[seq_along(grid)]
    result[row, , ] <- outer(times, grid, ">=") %*% hazard
  }
  result
}
