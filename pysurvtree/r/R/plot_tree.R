# The tree with its leaves' curves: a colour for each cause, and a type of line for each stratum.
function(tree, type = tree$info$types[1], ...) {
  type <- match.arg(type, tree$info$types)
  causes <- if (type == "cif") tree$info$causes
  strata <- tree$info$strata
  curves_of <- function(node) partykit::info_node(node)$curves[[type]]
  all_curves <- unlist(partykit::nodeapply(tree, partykit::nodeids(tree, terminal = TRUE), curves_of), recursive = FALSE)
  end <- max(1e-9, unlist(lapply(all_curves, `[[`, "end")))
  top <- max(1, unlist(lapply(all_curves, `[[`, "estimate")))
  colour <- function(cause, stratum) if (length(causes)) cause else stratum
  panel <- function(node) {
    grid::grid.rect(gp = grid::gpar(fill = "white", col = NA))
    grid::pushViewport(grid::plotViewport(c(3, 2.5, 1.5, 0.5), xscale = c(0, end), yscale = c(0, top), gp = grid::gpar(cex = 0.8)))
    title <- sprintf("Node %d (n = %d)", partykit::id_node(node), partykit::info_node(node)$rows)
    grid::grid.text(title, y = grid::unit(1, "npc") + grid::unit(0.8, "lines"))
    for (stratum in seq_along(curves_of(node))) {
      if (is.null(curve <- curves_of(node)[[stratum]])) next
      for (cause in seq_len(ncol(curve$estimate))) {
        heights <- rep(c(as.numeric(type == "survival"), curve$estimate[, cause]), each = 2)
        style <- grid::gpar(col = colour(cause, stratum), lty = 1 + (stratum - 1) %% 6)
        grid::grid.lines(c(0, rep(curve$time, each = 2), curve$end), heights, default.units = "native", gp = style)
      }
    }
    grid::grid.rect(gp = grid::gpar(fill = NA))
    grid::grid.xaxis()
    grid::grid.yaxis()
    grid::popViewport()
  }
  defaults <- list(terminal_panel = panel, drop_terminal = TRUE, tnex = 2)
  # A lone leaf hangs from a root that is no split.
  shown <- if (partykit::width(tree) == 1) partykit::party(partykit::nodeapply(tree, partykit::nodeids(tree, terminal = TRUE))[[1]], tree$data[0, , drop = FALSE]) else tree
  do.call(partykit::plot.party, c(list(shown), utils::modifyList(defaults, list(...))))
  survival <- if ("mean.events" %in% tree$info$types) "Free of a first event" else "Survival"
  quantity <- c(survival = survival, mean.events = "Mean number of events", cif = "Cumulative incidence")[[type]]
  grid::grid.text(quantity, 0.99, grid::unit(1, "npc") - grid::unit(1, "lines"), just = "right")
  if (length(key <- c(sprintf("Cause %s", causes), strata))) {
    height <- grid::unit(1, "npc") - grid::unit(seq_along(key), "lines")
    style <- grid::gpar(col = c(seq_along(causes), rep_len(colour(1, seq_along(strata)), length(strata))), lty = c(rep(1, length(causes)), 1 + (seq_along(strata) - 1) %% 6))
    grid::grid.segments(0.01, height, 0.05, height, gp = style)
    grid::grid.text(key, 0.06, height, just = "left")
  }
  invisible(tree)
}
