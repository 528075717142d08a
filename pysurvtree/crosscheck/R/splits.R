# Trees that are given as a table of splits. Nodes are in preorder, and `right` is NA for a leaf.

# Each node's rows, by their places in `rows`.
route <- function(splits, rows = d) {
  members <- list(seq_len(nrow(rows)))
  for (k in which(!is.na(splits$right))) {
    own <- members[[k]]
    x <- rows[[splits$predictor[k]]][own]
    left <- if (is.factor(x)) x %in% splits$levels[[k]] else x <= near(splits$threshold[k])
    left[is.na(x)] <- splits$missing_left[k]
    members[[k + 1]] <- own[left]
    members[[splits$right[k]]] <- own[!left]
  }
  members
}

# The last node of each node's branch.
branch_ends <- function(splits) {
  last <- seq_along(splits$right)
  for (k in rev(which(!is.na(splits$right)))) last[k] <- last[splits$right[k]]
  last
}

node_depths <- function(splits) {
  depth <- numeric(length(splits$right))
  for (k in which(!is.na(splits$right))) depth[c(k + 1, splits$right[k])] <- depth[k] + 1
  depth
}
