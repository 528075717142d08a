# Plots of a forest's error, importance and curves.

# Divides the page until the calling function returns.
use_panels <- function(n_panels, frame = parent.frame()) {
  if (n_panels == 1) return(invisible())
  columns <- ceiling(sqrt(n_panels))
  old <- par(mfrow = c(ceiling(n_panels / columns), columns), mar = c(4.1, 4.1, 2.1, 1.1))
  do.call(on.exit, list(call("par", old), add = TRUE, after = FALSE), envir = frame)
}

# Widens the left margin for these labels until the calling function returns.
make_room_for <- function(labels, frame = parent.frame()) {
  needed <- min(max(strwidth(labels, "inches")) + 0.3, par("fin")[1] / 2)
  old <- par(mai = replace(par("mai"), 2, needed))
  do.call(on.exit, list(call("par", old), add = TRUE, after = FALSE), envir = frame)
}

# The user's graphical arguments win over ours.
draw <- function(f, ours, theirs) do.call(f, utils::modifyList(ours, theirs))

draw_importance <- function(importance, sorted = TRUE) {
  shown <- utils::head(if (sorted) order(-rowMeans(importance, na.rm = TRUE)) else seq_len(nrow(importance)), 25)
  colours <- seq_len(ncol(importance))
  make_room_for(rownames(importance)[shown])
  label <- if (nrow(importance) > 25) "Importance (25 predictors shown)" else "Importance"
  barplot(t(importance[rev(shown), , drop = FALSE]), beside = TRUE, space = c(0, 0.5), horiz = TRUE, las = 1, col = colours, border = NA, xlab = label)
  if (ncol(importance) > 1) legend("bottomright", colnames(importance), fill = colours, border = NA, bty = "n")
}

plot.rfsrc <- function(x, m.target = NULL, plots.one.page = TRUE, sorted = TRUE, verbose = TRUE, ...) {
  if (is_foreign(x)) return(hand_over("plot.rfsrc", x))
  if (inherits(x, "subsample")) return(plot.subsample(x, sorted = sorted, ...))
  if (inherits(x, "plot.variable")) return(plot.variable(x, ...))
  if (all(is.na(x[["err.rate"]]))) stop("This forest has no error rate to draw.", call. = FALSE)
  use_panels(1 + (plots.one.page && !is.null(x[["importance"]])))
  errors <- as.matrix(x$err.rate)
  known <- which(rowSums(!is.na(errors)) > 0)
  colours <- seq_len(ncol(errors))
  style <- list(type = if (length(known) > 1) "l" else "p", pch = 19, lty = 1, col = colours, xlab = "Number of trees", ylab = "Error rate")
  draw(matplot, c(list(x = known, y = errors[known, , drop = FALSE]), style), list(...))
  if (ncol(errors) > 1) legend("topright", colnames(errors), col = colours, lty = 1, bty = "n")
  if (!is.null(x[["importance"]])) {
    importance <- by_outcome(x, x$importance)
    draw_importance(importance, sorted)
    importance <- importance[if (sorted) order(-rowMeans(importance)) else TRUE, , drop = FALSE]
    if (ncol(importance) == 1) importance <- `colnames<-`(cbind(importance, importance / max(abs(importance))), c("Importance", "Relative Imp"))
    if (verbose) print(round(importance, 4))
  }
  invisible()
}

plot.competing.risk <- function(x, plots.one.page = FALSE, ...) {
  if (is_foreign(x)) return(hand_over("plot.competing.risk", x))
  x <- current(x)
  if (x$family != "surv-CR") stop("This forest has one kind of event. Use plot.survival.", call. = FALSE)
  incidence <- best_field(x, "cif")
  free_of_others <- 1 - c(rowSums(incidence, dims = 2)) + incidence
  curves <- list(
    "Cause-specific cumulative hazard" = colMeans(best_field(x, "chf"), na.rm = TRUE),
    "Cumulative incidence (%)" = 100 * colMeans(incidence, na.rm = TRUE),
    "Incidence if no other event (%)" = 100 * colMeans(incidence, na.rm = TRUE) / colMeans(free_of_others, na.rm = TRUE)
  )
  use_panels(if (plots.one.page) 1 else 3)
  causes <- seq_len(dim(incidence)[3])
  for (name in names(curves)) {
    draw(matplot, list(x = x$time.interest, y = curves[[name]], type = "s", lty = 1, lwd = 2, col = causes, xlab = "Time", ylab = name), list(...))
    legend("topleft", colnames(x$predicted), col = causes, lwd = 2, bty = "n")
  }
  invisible()
}

# The Brier score and its running mean, in the quarters of the predicted mortality and in all rows.
brier_by_quarter <- function(brier) {
  quarter <- findInterval(brier$mort, quantile(brier$mort, 1:3 / 4, na.rm = TRUE), left.open = TRUE)
  scores <- lapply(0:3, function(k) colMeans(brier$brier.matx[which(quarter == k), , drop = FALSE], na.rm = TRUE))
  scores <- setNames(c(scores, list(brier$brier.score$brier.score)), c(paste0("q", 1:4 * 25), "all"))
  means <- lapply(scores, function(score) replace(running_area(brier$time, score) / (brier$time - brier$time[1]), 1, NA))
  data.frame(time = brier$time, bs = scores, crps = means)
}

plot.survival <- function(x, show.plots = TRUE, subset, collapse = FALSE, cens.model = c("km", "rfsrc"), ...) {
  if (is_foreign(x)) return(hand_over("plot.survival", x))
  x <- current(x)
  if (x$family != "surv") stop("This forest has competing risks. Use plot.competing.risk.", call. = FALSE)
  rows <- chosen_rows(x$n, subset)
  brier <- if (has_brier_score(x)) get.brier.survival(x, rows, cens.model)
  scores <- if (!is.null(brier)) brier_by_quarter(brier)
  if (!show.plots) return(invisible(scores))
  use_panels(if (is.null(brier)) 1 else 4)
  curves <- best_field(x, "survival")[rows, , drop = FALSE]
  shown <- if (collapse) colMeans(curves, na.rm = TRUE) else t(curves)
  style <- list(type = "s", lty = 1, xlab = "Time", ylab = "Survival", ylim = c(0, 1), col = if (NCOL(shown) > 20) "grey75" else "grey30")
  draw(matplot, c(list(x = x$time.interest, y = shown), style), list(...))
  if (is.null(brier)) return(invisible())
  if (missing(subset)) {
    matlines(x$time.interest, cbind(colMeans(curves, na.rm = TRUE), brier$surv.aalen), type = "s", lty = 1, lwd = 2, col = 2:3)
    legend("topright", c("Forest's mean", "Nelson-Aalen"), col = 2:3, lwd = 2, bty = "n", cex = 0.8)
  }
  for (measure in c("bs", "crps")) {
    columns <- scores[startsWith(names(scores), measure)]
    matplot(scores$time, columns, type = "l", lty = c(2:5, 1), lwd = c(1, 1, 1, 1, 2), col = c(1, 1, 1, 1, 2), xlab = "Time",
            ylab = c(bs = "Brier score", crps = "CRPS")[[measure]], ylim = c(0, 1.35 * max(columns, 0.01, na.rm = TRUE)))
    legend("top", c(paste("Quarter", 1:4), "All"), lty = c(2:5, 1), col = c(1, 1, 1, 1, 2), bty = "n", cex = 0.7, ncol = 3)
  }
  failed <- x$event.info$cens[rows] > 0
  plot(x$event.info$time[rows], brier$mort, pch = ifelse(failed, 19, 1), col = ifelse(failed, 4, 1), cex = 0.6, xlab = "Time", ylab = "Mortality")
  legend("topright", c("Event", "Censored"), pch = c(19, 1), col = c(4, 1), bty = "n", cex = 0.8)
  invisible(scores)
}
