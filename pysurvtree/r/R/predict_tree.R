# Rows x times of "survival" or "mean.events", or rows x times x causes of incidence ("cif"), each from the row's leaf
# and stratum. With std.err = TRUE, a list of the estimates and their standard errors. The types "group" and
# "hazard.ratio" take no times, and give each row's prognostic group, or the treatment's effect in its leaf.
function(tree, newdata, times, type = tree$info$types[1], std.err = FALSE, strata = NULL) {
  info <- tree$info
  type <- match.arg(type, c(info$types, info$values))
  if (type %in% info$values) {
    leaf <- partykit::predict.party(tree, as.data.frame(newdata), type = "node")
    values <- partykit::nodeapply(tree, unique(leaf), function(node) partykit::info_node(node)[[type]])
    if (any(lengths(values) == 0)) stop("A leaf that was pruned in R has no ", type, ". Prune the tree in Python, and export it again.")
    return(unname(unlist(values))[match(leaf, unique(leaf))])
  }
  if (!is.numeric(times) || anyNA(times)) stop("times must be numbers.")
  if (length(info$caution)) warning(info$caution, call. = FALSE)
  newdata <- as.data.frame(newdata)
  leaf <- unname(partykit::predict.party(tree, newdata, type = "node"))

  takes_strata <- length(info$strata) && is.null(info$strata.recipe)
  if (takes_strata && length(strata) != length(leaf)) stop("The tree was fitted with strata. Pass strata = with one for each row.")
  if (!takes_strata && !is.null(strata)) stop("Leave out strata =. The tree has none, or reads them from the data.")
  if (!is.null(info$strata.recipe)) {
    parts <- read_rows(newdata, info$strata.recipe)
    strata <- do.call(paste, c(unname(Map(paste0, names(parts), "=", parts)), sep = ", "))[seq_along(leaf)]
    if (anyNA(unlist(parts))) stop("The stratum is missing in some rows.")
  } else if (takes_strata) {
    strata <- read_rows(list(x = strata), list(names = "strata", variables = list(quote(x)), levels = list(info$strata), unknown.as.missing = FALSE))[[1]]
  }
  stratum <- if (is.null(strata)) rep(1, length(leaf)) else match(strata, info$strata)
  if (anyNA(stratum)) stop("The tree has no stratum ", strata[is.na(stratum)][1], ". Its strata are ", paste(info$strata, collapse = "; "), ".")

  causes <- if (type == "cif") info$causes
  estimate <- error <- array(NA_real_, c(length(leaf), length(times), max(length(causes), 1)))
  for (rows in split(seq_along(leaf), paste(leaf, stratum))) {
    curves <- partykit::nodeapply(tree, leaf[rows[1]], partykit::info_node)[[1]]$curves
    if (is.null(curves)) stop("A leaf that was pruned in R has no curve. Prune the tree in Python, and export it again.")
    curve <- curves[[type]][[stratum[rows[1]]]]
    if (is.null(curve)) {
      warning("No learning row is in node ", leaf[rows[1]], if (length(strata)) " with ", strata[rows[1]], ", so rows there get NA.", call. = FALSE)
      next
    }
    steps <- findInterval(times, curve$time) + 1
    estimate[rows, , ] <- rep(rbind(as.numeric(type == "survival"), curve$estimate)[steps, ], each = length(rows))
    error[rows, , ] <- rep(rbind(0, curve$std.err)[steps, ], each = length(rows))
  }
  shaped <- function(x) if (type == "cif") array(x, dim(x), list(NULL, NULL, causes)) else matrix(x, length(leaf), length(times))
  if (std.err) list(estimate = shaped(estimate), std.err = shaped(error)) else shaped(estimate)
}
