# What a forest has learnt: partial effects, and single trees.

partial <- function(object, oob = TRUE, partial.type = NULL, partial.xvar = NULL, partial.values = NULL, partial.xvar2 = NULL,
                    partial.values2 = NULL, partial.time = NULL, get.tree = NULL, seed = NULL, do.trace = FALSE) {
  if (is_foreign(object)) return(hand_over("partial", object))
  forest <- forest_of(object)
  if (is.null(partial.xvar) || is.null(partial.values)) stop("partial needs partial.xvar and partial.values.", call. = FALSE)
  values <- sort(unique(unname(partial.values)))
  if (length(partial.xvar2) != length(partial.values2)) stop("partial.values2 needs one value for each of partial.xvar2.", call. = FALSE)
  held <- Map(function(name, value) as_labels(forest, name, value), partial.xvar2, partial.values2)
  if (is.null(partial.type)) partial.type <- prediction_types(forest)[1]
  if (is.null(partial.time)) partial.time <- forest$time.interest
  forest_seed(seed) # only to move R's generator on
  output <- on_forest("partial", forest, Filter(Negate(is.null), list(
    partial.type = partial.type, partial.xvar = partial.xvar, partial.values = as_labels(forest, partial.xvar, values),
    oob = oob, held = if (length(held)) held, partial.time = partial.time, get.tree = get.tree
  )))
  fields <- list(
    call = match.call(), family = forest$family, partial.time = partial.time, survOutput = output, partial.values = values,
    yvar.names = forest$yvar.names, event.info = forest$event.info
  )
  structure(fields, class = c("rfsrc", "partial", forest$family, "pysurvtree_rfsrc"))
}

# The original takes a factor's levels by their numbers, and the engine by their labels.
as_labels <- function(forest, name, values) {
  own <- forest[["xvar"]][[name]]
  if (is.logical(own)) return(as.logical(values))
  if (is.numeric(own) || is.null(own) || !is.numeric(values)) return(if (is.factor(values)) as.character(values) else values)
  levels <- levels(as.factor(own))
  if (!all(values %in% seq_along(levels))) stop("The levels of ", name, " are numbered from 1 to ", length(levels), ".", call. = FALSE)
  levels[values]
}

target_cause <- function(object, target) {
  n_causes <- length(object$event.info$event.type)
  if (missing(target) || is.null(target)) return(1)
  if (length(target) != 1 || !target %in% seq_len(n_causes)) stop("target must be from 1 to ", n_causes, ".", call. = FALSE)
  target
}

get.partial.plot.data <- function(o, target, m.target = NULL, granule = FALSE) {
  if (is_foreign(o)) return(hand_over("get.partial.plot.data", o))
  output <- o$survOutput
  if (o$family == "surv-CR") output <- asplit(output, length(dim(output)) - 1)[[target_cause(o, target)]]
  has_times <- length(dim(output)) == 3
  if (has_times) output <- aperm(output, c(1, 3, 2))
  if (!granule) return(list(x = o$partial.values, yhat = colMeans(output, na.rm = TRUE), partial.time = o$partial.time))
  yhat <- if (has_times) matrix(output, ncol = dim(output)[3]) else c(output)
  list(x = rep(o$partial.values, each = nrow(output)), yhat = yhat, partial.time = o$partial.time)
}

prediction_types <- function(object) if (object$family == "surv") c("mort", "rel.freq", "surv") else c("years.lost", "cif", "chf")

# Which prediction is drawn: its type, cause, time and label.
prediction_kind <- function(object, surv.type, target, time) {
  type <- if (missing(surv.type)) prediction_types(object)[1] else match.arg(surv.type, prediction_types(object))
  cause <- target_cause(object, target)
  if (missing(time)) time <- median(object$time.interest)
  if (!is.numeric(time) || length(time) != 1 || is.na(time)) stop("time must be one number.", call. = FALSE)
  at <- paste0("(time=", round(time, 2), ")")
  label <- switch(type,
    mort = "mortality", rel.freq = "standardized mortality", surv = paste("predicted survival", at),
    years.lost = paste("Years lost for event", cause), paste(toupper(type), "for event", cause, at)
  )
  list(type = type, cause = cause, time = time, label = label)
}

# As in the original, survival is here a percentage.
row_predictions <- function(object, kind, oob) {
  if (kind$type %in% c("mort", "rel.freq", "years.lost")) {
    found <- as.matrix(best_field(object, "predicted", oob))[, kind$cause]
    return(if (kind$type == "rel.freq") found / max(object$n, found, na.rm = TRUE) else found)
  }
  curves <- best_field(object, if (kind$type == "surv") "survival" else kind$type, oob)
  step <- findInterval(kind$time, object$time.interest)
  if (kind$type == "surv") return(100 * cbind(1, curves)[, step + 1])
  if (step) curves[, step, kind$cause] else numeric(object$n)
}

is_discrete <- function(x, granule) !is.numeric(x) || length(unique(na.omit(x))) <= granule

partial_of <- function(object, name, kind, rows, oob, npts, granule) {
  x <- object$xvar[[name]][rows]
  values <- sort(unique(x))
  if (!is_discrete(x, granule)) values <- values[unique(as.integer(seq(1, length(values), length.out = min(npts, length(values)))))]
  found <- partial(object, oob, sub("rel.freq", "mort", kind$type), name, values, partial.time = kind$time)
  yhat <- matrix(get.partial.plot.data(found, kind$cause, granule = TRUE)$yhat, ncol = length(values))[rows, , drop = FALSE]
  if (kind$type == "rel.freq") yhat <- yhat / object$n
  means <- colMeans(yhat, na.rm = TRUE)
  result <- list(xvar.names = name, yhat = means, yhat.se = apply(yhat, 2, sd, na.rm = TRUE) / sqrt(length(rows)), n.x = length(values), x.uniq = values, x = x)
  if (is_discrete(x, granule)) {
    # The rows are shrunk towards their mean, so that a box is as wide as the mean's error.
    centres <- rep(means, each = length(rows))
    result[c("yhat", "yhat.se")] <- list(centres + (c(yhat) - centres) / sqrt(length(rows)), NULL)
  }
  result
}

plot.variable <- function(x, xvar.names, target, m.target = NULL, time, surv.type, partial = FALSE, oob = TRUE, show.plots = TRUE,
                          plots.per.page = 4, granule = 5, sorted = TRUE, nvar, npts = 25, smooth.lines = FALSE, subset, ...) {
  if (is_foreign(x)) return(hand_over("plot.variable", x))
  result <- x <- current(x)
  if (!inherits(x, "plot.variable")) {
    if (is.null(x$xvar)) stop("This needs the rows of the fit, which an anonymous forest does not keep.", call. = FALSE)
    if (partial && !identical(x$xvar, x$forest$xvar)) stop("A partial plot needs the forest, and not its predictions for new rows.", call. = FALSE)
    x$event.info <- x$forest$event.info
    kind <- prediction_kind(x, surv.type, target, time)
    rows <- chosen_rows(x$n, subset)
    names <- if (missing(xvar.names)) x$xvar.names else xvar.names
    for (name in setdiff(names, x$xvar.names)) stop("The forest has no predictor ", name, ".", call. = FALSE)
    if (sorted && !is.null(x$importance)) names <- names[order(-by_outcome(x, x$importance)[, kind$cause][names])]
    if (!missing(nvar)) names <- utils::head(names, max(round(nvar), 1))
    result <- list(
      family = x$family, partial = partial, event.info = x$event.info, target = kind$cause, ylabel = kind$label, n = length(rows),
      xvar.names = names, nvar = length(names), plots.per.page = min(plots.per.page, length(names)), granule = granule, smooth.lines = smooth.lines
    )
    if (partial) {
      result$pData <- sapply(names, function(name) partial_of(x, name, kind, rows, oob, npts, granule), simplify = FALSE)
      result$plotthis <- lapply(result$pData, function(one) data.frame(x = rep(one$x.uniq, each = length(one$yhat) / one$n.x), yhat = one$yhat))
    } else {
      result[c("yhat", "xvar")] <- list(row_predictions(x, kind, oob)[rows], x$xvar[rows, , drop = FALSE])
    }
    class(result) <- c("rfsrc", "plot.variable", x$family, "pysurvtree_rfsrc")
  }
  if (show.plots) draw_variables(result, list(...))
  invisible(result)
}

draw_variables <- function(x, style) {
  columns <- min(x$plots.per.page, x$nvar)
  if (x$nvar > 1) {
    old <- par(mfrow = c(min(columns, ceiling(x$nvar / columns)), columns), mar = c(4.1, 4.1, 1.1, 1.1))
    on.exit(par(old))
  }
  for (name in x$xvar.names) {
    points <- na.omit(if (x$partial) x$plotthis[[name]] else data.frame(x = x$xvar[[name]], yhat = x$yhat))
    labels <- list(xlab = name, ylab = x$ylabel)
    if (if (x$partial) is.null(x$pData[[name]]$yhat.se) else is_discrete(points$x, x$granule)) {
      draw(boxplot, c(list(x = split(points$yhat, points$x, drop = TRUE), outline = !x$partial, col = "lightblue"), labels), style)
    } else if (x$partial) {
      band <- points$yhat + outer(x$pData[[name]]$yhat.se, c(0, -2, 2))
      if (x$smooth.lines) band <- apply(band, 2, function(y) lowess(points$x, y)$y)
      draw(plot, c(list(x = points$x, y = points$yhat, ylim = range(band, points$yhat), pch = 20, col = 2), labels), style)
      matlines(points$x, band, lty = c(1, 3, 3), col = c(1, 2, 2))
      rug(x$pData[[name]]$x, quiet = TRUE)
    } else {
      draw(plot, c(list(x = points$x, y = points$yhat, pch = 20, col = "grey55"), labels), style)
      lines(lowess(points$x, points$yhat), col = 2, lwd = 2)
    }
  }
}

get.tree <- function(object, tree.id, target, m.target = NULL, time, surv.type, ensemble = FALSE, oob = TRUE, show.plots = TRUE, do.trace = FALSE) {
  if (is_foreign(object)) return(hand_over("get.tree", object))
  forest <- forest_of(object)
  nodes <- on_forest("get.tree", forest, list(tree.id = tree.id))
  own <- predict(forest, get.tree = tree.id, membership = TRUE, perf.type = "none")
  kind <- prediction_kind(own, surv.type, target, time)
  values <- if (ensemble) row_predictions(predict(forest, perf.type = "none"), kind, oob) else row_predictions(own, kind, FALSE)
  nodes$n <- tapply(if (ensemble) rep(1, own$n) else own$inbag, own$membership, sum)[nodes$leaf]
  nodes$predicted <- tapply(values, own$membership, mean, na.rm = TRUE)[nodes$leaf]
  invisible(structure(lapply(nodes, as.vector), row.names = seq_len(nrow(nodes)), label = kind$label, class = c("pysurvtree_forest_tree", "data.frame")))
}

node_texts <- function(x) ifelse(is.na(x$leaf), x$condition, sprintf("%s: n = %d, %s", x$condition, x$n, signif(x$predicted, 3)))

print.pysurvtree_forest_tree <- function(x, ...) {
  cat(paste0(strrep("| ", x$depth), node_texts(x)), paste0("Each leaf has its size and its ", attr(x, "label"), "."), sep = "\n")
  invisible(x)
}

# A line for each node, since a forest's trees are too large for boxes side by side.
plot.pysurvtree_forest_tree <- function(x, ...) {
  old <- par(mar = c(0.5, 0.5, 2, 0.5))
  on.exit(par(old))
  line <- seq_len(nrow(x))
  texts <- node_texts(x)
  cex <- min(1, par("pin")[2] / (nrow(x) * par("cin")[2]))
  indent <- min(0.3, par("pin")[1] / 2 / max(x$depth, 1))
  left <- x$depth * indent
  most <- pmax(floor((par("pin")[1] - left) / (cex * strwidth("n", "inches"))), 12)
  x$condition <- ifelse(nchar(texts) > most, paste0(substr(x$condition, 1, most - 22), "..."), x$condition)
  frame <- list(x = NA, xlim = c(0, par("pin")[1]), ylim = c(nrow(x) + 0.5, 0.5), xaxs = "i", yaxs = "i", axes = FALSE, xlab = "", ylab = "")
  draw(plot, c(frame, main = paste("Leaves: size and", attr(x, "label")), cex.main = 1), list(...))
  stem <- left[x$parent] + indent / 4
  segments(stem, x$parent + 0.4, stem, line, col = "grey60")
  segments(stem, line, left - indent / 8, line, col = "grey60")
  text(left, line, node_texts(x), adj = 0, cex = cex, col = ifelse(is.na(x$leaf), "black", "blue3"))
  invisible()
}
