# Methods for the trees that pysurvtree exports, which carry the source code that predicts from them and draws them.
# MST's trees are constparty objects, as in the original, and partykit estimates their curves from their rows.

from_source <- function(text) eval(parse(text = text, keep.source = FALSE), baseenv())

carried_function <- function(tree, name) {
  if (is.null(tree$info[[name]])) stop("An older pysurvtree exported this tree. Export it again.", call. = FALSE)
  from_source(tree$info[[name]])
}

predictRisk.survival_party <- function(object, newdata, times, strata = NULL, ...) {
  if (!inherits(object, "constparty")) return(1 - carried_function(object, "predict.source")(object, newdata, times, strata = strata))
  leaves <- predict(object, as.data.frame(newdata), type = "node")
  risks <- lapply(unique(leaves), function(leaf) {
    rows <- object$fitted[object$fitted[["(fitted)"]] == leaf & object$fitted[["(weights)"]] > 0, ]
    curve <- survfit(rows[["(response)"]] ~ 1, weights = rows[["(weights)"]], se.fit = FALSE)
    1 - step_values(curve$time, curve$surv, times, 1)
  })
  do.call(rbind, risks)[match(leaves, unique(leaves)), , drop = FALSE]
}

predictRisk.competing_party <- function(object, newdata, times, cause = 1, strata = NULL, ...) {
  incidence <- carried_function(object, "predict.source")(object, newdata, times, strata = strata)
  matrix(incidence[, , cause_index(cause, object$info$causes)], ncol = length(times))
}

# A cause by its label, or else by its place.
cause_index <- function(cause, causes) {
  index <- match(as.character(cause), causes)
  if (is.na(index) && is.numeric(cause) && anyNA(suppressWarnings(as.numeric(causes)))) index <- match(cause, seq_along(causes))
  if (is.na(index)) stop("cause must be one of ", paste(causes, collapse = ", "), call. = FALSE)
  index
}

at_times <- function(tree, newdata, type, times, ...) {
  if (is.null(newdata)) stop("Curves at given times need newdata.", call. = FALSE)
  carried_function(tree, "predict.source")(tree, newdata, times, type, ...)
}

predict.survival_party <- function(object, newdata = NULL, type = c("response", "prob", "node", "survival", "mean.events"), times, ...) {
  type <- match.arg(type)
  if (type %in% c("survival", "mean.events")) return(at_times(object, newdata, type, times, ...))
  if (!missing(times)) stop("times goes with type = \"survival\" or \"mean.events\".", call. = FALSE)
  if (type != "prob" || !inherits(object, "constparty") || ...length()) return(partykit::predict.party(object, newdata, type = type, ...))
  # The curves that partykit would estimate have errors that ignore the clusters.
  leaves <- partykit::predict.party(object, newdata, type = "node")
  curves <- nodeapply(object, unique(leaves), function(node) partykit::info_node(node)$distribution)
  if (!all(lengths(curves))) return(partykit::predict.party(object, newdata, type = type))
  setNames(curves[match(leaves, unique(leaves))], names(leaves))
}

predict.competing_party <- function(object, newdata = NULL, type = c("response", "prob", "node", "cif"), times, ...) {
  type <- match.arg(type)
  if (type != "cif" && !missing(times)) stop("times goes with type = \"cif\".", call. = FALSE)
  if (type == "cif") at_times(object, newdata, type, times, ...) else partykit::predict.party(object, newdata, type = type, ...)
}

print.competing_party <- function(x, ...) {
  leaf <- function(node) {
    info <- partykit::info_node(node)
    sprintf(": %d rows, %d events, O/E %.2f", info$n, info$events, info$risk)
  }
  partykit::print.party(x, terminal_panel = leaf, header_panel = function(tree) c(deparse(formula(tree$terms)), ""), ...)
  invisible(x)
}

plot.competing_party <- function(x, ...) carried_function(x, "plot.source")(x, ...)

plot.survival_party <- function(x, ...) {
  if (inherits(x, "constparty")) NextMethod() else carried_function(x, "plot.source")(x, ...)
}
