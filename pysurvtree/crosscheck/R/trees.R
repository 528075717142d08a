# A tree's nodes, and what follows from them. `members` holds each node's rows of `d`.

members <- list()
null_fits <- list()
node <- null <- NULL

# The rows of the parent that meet a printed condition.
select <- function(child, parent, condition) {
  rows <- members[[parent]]
  members[[child]] <<- rows[which(eval(substitute(condition), d[rows, ], parent.frame()))]
}

# The rows of some nodes, with z = 1 for those of the nodes in `left`.
rows_of <- function(nodes, left = integer()) {
  rows <- unlist(members[nodes])
  data.frame(d[rows, ], z = as.numeric(rows %in% unlist(members[left])), check.names = FALSE)
}

leaf_of <- function(place) max(which(vapply(members, function(rows) place %in% rows, TRUE)))

# The rows that share a leaf and a stratum with a row of the data.
leaf_mates <- function(row) {
  place <- match(row, d$row)
  leaf <- rows_of(leaf_of(place))
  leaf[leaf$s == d$s[place] & !leaf$after, ]
}

null_fit_of <- function(number) {
  key <- as.character(number)
  if (is.null(null_fits[[key]])) {
    count_fit()
    null_fits[[key]] <<- null_model(rows_of(number))
  }
  null_fits[[key]]
}

# Sets `node` and `null` for the checks of one split. The left child follows its parent.
enter <- function(number) {
  node <<- null <<- NULL
  node <<- rows_of(number, number + 1)
  null <<- null_fit_of(number)
}

observed_over_expected <- function(rows, expected) {
  total <- sum((d$w * expected)[rows])
  if (total > 1e-12) sum((d$w * d$event)[rows]) / total else 1
}

# Merges the two closest groups of leaves until all differ, or `n_groups` are left if that is not 0.
# Returns each leaf's group, by first appearance.
own_amalgamation <- function(leaves, compare, df, level, n_groups) {
  groups <- as.list(leaves)
  known <- list()
  statistic <- function(pair) {
    key <- paste(groups[pair], collapse = " ")
    if (is.null(known[[key]])) {
      count_fit()
      known[[key]] <<- compare(rows_of(unlist(groups[pair]), groups[[pair[1]]]))
    }
    known[[key]]
  }
  while (length(groups) > max(n_groups, 1)) {
    pairs <- combn(length(groups), 2, simplify = FALSE)
    statistics <- vapply(pairs, statistic, 0)
    if (!n_groups && min(statistics) > qchisq(level / length(pairs), df, lower.tail = FALSE)) break
    closest <- pairs[[which(statistics <= min(statistics) + 1e-9)[1]]]
    groups <- c(groups[-closest], list(sort(unlist(groups[closest]))))
  }
  numbered(rep(seq_along(groups), lengths(groups))[match(leaves, unlist(groups))])
}
