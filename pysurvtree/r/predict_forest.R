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
  total <- array(0, c(nrow(x), length(times), length(forest$causes)), list(NULL, NULL, forest$causes))
  for (tree in forest$forest) {
    node <- rep(1, nrow(x))
    while (length(rows <- which(!is.na(tree$variable[node])))) {
      at <- node[rows]
      value <- x[cbind(rows, tree$variable[at])]
      left <- ifelse(is.na(tree$level.start[at]), value <= tree$threshold[at], tree$level.left[tree$level.start[at] + value + 1])
      left[is.na(value)] <- tree$missing.left[at][is.na(value)]
      node[rows] <- ifelse(left, at + 1, tree$right[at])
    }
    for (cause in seq_along(forest$causes)) {
      jumps <- lapply(tree$jumps, `[`, tree$jumps$cause == cause)
      curves <- matrix(0, length(tree$variable), length(times))
      curves[sort(unique(jumps$node)), ] <- rowsum(outer(jumps$time, times, "<=") * jumps[[type]], jumps$node)
      total[, , cause] <- total[, , cause] + curves[node, ]
    }
  }
  total / length(forest$forest)
}
