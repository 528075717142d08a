# Methods for the trees that pysurvtree exports.

leaves_of <- function(tree, newdata) {
  predict(structure(tree, class = c("constparty", "party")), if (!is.null(newdata)) as.data.frame(newdata), type = "node")
}

node_info <- function(tree, id) nodeapply(tree, id, partykit::info_node)[[1]]

# Rows x times from one curve per leaf.
by_leaf <- function(tree, newdata, curve) {
  leaves <- leaves_of(tree, newdata)
  do.call(rbind, lapply(unique(leaves), curve))[match(leaves, unique(leaves)), , drop = FALSE]
}

predictRisk.survival_party <- function(object, newdata, times, ...) {
  by_leaf(object, newdata, function(leaf) {
    rows <- object$fitted[object$fitted[["(fitted)"]] == leaf & object$fitted[["(weights)"]] > 0, ]
    curve <- survfit(rows[["(response)"]] ~ 1, weights = rows[["(weights)"]], se.fit = FALSE)
    1 - step_values(curve$time, curve$surv, times, 1)
  })
}

predictRisk.competing_party <- function(object, newdata, times, cause = 1, ...) {
  by_leaf(object, newdata, function(leaf) {
    info <- node_info(object, leaf)
    curve <- info$incidence[[paste(1, info$causes[cause_index(cause, info$causes)])]]
    if (is.null(curve)) stop("This tree has a curve per stratum. Take them from each leaf's info.")
    step_values(curve$time, curve$est, times)
  })
}

# A cause by its label, or else by its place.
cause_index <- function(cause, causes) {
  index <- match(as.character(cause), causes)
  if (is.na(index) && is.numeric(cause) && anyNA(suppressWarnings(as.numeric(causes)))) index <- match(cause, seq_along(causes))
  if (is.na(index)) stop("cause must be one of ", paste(causes, collapse = ", "), call. = FALSE)
  index
}

predict.competing_party <- function(object, newdata = NULL, type = c("response", "node", "cif"), times, ...) {
  if (match.arg(type) != "cif") return(NextMethod())
  causes <- node_info(object, max(partykit::nodeids(object)))$causes
  simplify2array(sapply(causes, function(cause) predictRisk.competing_party(object, newdata, times, cause), simplify = FALSE), except = NULL)
}

print.competing_party <- function(x, ...) {
  leaf <- function(node) {
    info <- partykit::info_node(node)
    sprintf(": %d rows, %d events, O/E %.2f", info$n, info$events, info$risk)
  }
  partykit::print.party(x, terminal_panel = leaf, ...)
  invisible(x)
}

plot.competing_party <- function(x, ...) {
  infos <- nodeapply(x, partykit::nodeids(x, terminal = TRUE), partykit::info_node)
  causes <- infos[[1]]$causes
  end <- max(unlist(lapply(infos, function(info) lapply(unclass(info$incidence), `[[`, "time"))))
  panel <- function(node) {
    info <- partykit::info_node(node)
    curves <- unclass(info$incidence)
    n_strata <- length(curves) / length(causes)
    grid::pushViewport(grid::plotViewport(c(3, 2.5, 1.5, 0.5), xscale = c(0, end), yscale = c(0, 1), gp = grid::gpar(cex = 0.8)))
    grid::grid.text(sprintf("Node %d (n = %d)", partykit::id_node(node), info$n), y = grid::unit(1, "npc") + grid::unit(0.8, "lines"))
    for (k in seq_along(curves)) {
      style <- grid::gpar(col = 1 + (k - 1) %/% n_strata, lty = 1 + (k - 1) %% n_strata)
      grid::grid.lines(curves[[k]]$time, curves[[k]]$est, default.units = "native", gp = style)
    }
    grid::grid.rect(gp = grid::gpar(fill = NA))
    grid::grid.xaxis()
    grid::grid.yaxis()
    grid::popViewport()
  }
  partykit::plot.party(x, terminal_panel = panel, drop_terminal = TRUE, tnex = 2, ...)
  grid::grid.text(causes, 0.02, grid::unit(1, "npc") - grid::unit(seq_along(causes), "lines"), just = "left", gp = grid::gpar(col = seq_along(causes)))
  invisible(x)
}
