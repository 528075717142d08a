# Confidence limits for a forest's importance, from forests on subsamples (Ishwaran and Lu, 2019).

subsample <- function(obj, B = 100, block.size = 1, importance, subratio = NULL, stratify = TRUE, performance = FALSE,
                      performance.only = FALSE, joint = FALSE, xvar.names = NULL, bootstrap = FALSE, verbose = TRUE) {
  if (is_foreign(obj)) return(hand_over("subsample", obj))
  if (bootstrap) stop("subsample supports bootstrap only at FALSE.", call. = FALSE)
  obj <- current(obj)
  if (!inherits(obj, "grow")) stop("subsample needs the forest that rfsrc returned.", call. = FALSE)
  own <- obj$forest[["importance"]]
  has_own <- !is.null(own) && own != "none"
  importance <- if (!missing(importance)) importance else if (has_own) own else "anti"
  if (has_own) block.size <- obj$block.size
  if (!performance.only && !identical(importance, own)) obj <- vimp(obj, importance = importance, block.size = block.size)
  found <- on_forest("subsample", obj, list(
    B = B, block.size = block.size, importance = importance, subratio = subratio, stratify = stratify, performance = performance,
    performance.only = performance.only, joint = joint, xvar.names = xvar.names, seed = seed_or_drawn(NULL)
  ))
  # Random noise gives other figures each time, and the forest's own must stand.
  if (!performance.only) found$vmp[seq_along(obj$xvar.names), ] <- obj$importance
  labelled <- function(figures) {
    dimnames(figures) <- list(found$labels, colnames(by_outcome(obj, obj$predicted)))
    setNames(list(figures), obj$yvar.names[1])
  }
  subsamples <- lapply(found$vmpS, function(figures) lapply(labelled(figures), as.data.frame))
  fields <- list(rf = obj, vmp = labelled(found$vmp), vmpS = subsamples, subratio = found$subratio, performance.only = performance.only)
  structure(fields, class = append(class(obj), "subsample", 3))
}

# As in the original, target counts the causes from 0 here, and from 1 in the plot.
extract.subsample <- function(obj, alpha = 0.05, target = 0, m.target = NULL, standardize = TRUE, raw = FALSE) {
  if (is_foreign(obj)) return(hand_over("extract.subsample", obj))
  if (!target %in% (seq_len(ncol(obj$vmp[[1]])) - 1)) stop("Here target counts the causes from 0 to ", ncol(obj$vmp[[1]]) - 1, ".", call. = FALSE)
  estimate <- setNames(obj$vmp[[1]][, target + 1], rownames(obj$vmp[[1]]))
  found <- matrix(sapply(obj$vmpS, function(one) one[[1]][, target + 1]), length(estimate), dimnames = list(names(estimate), NULL))
  scale <- sqrt(obj$subratio)
  shares <- c(alpha / 2, 0.25, 0.5, 0.75, 1 - alpha / 2)
  errors <- list(Z = scale * apply(found, 1, sd, na.rm = TRUE), jk.Z = scale * sqrt(rowMeans((found - estimate)^2, na.rm = TRUE)))
  limits <- apply(estimate - scale * (found - estimate), 1, quantile, shares, na.rm = TRUE)
  normal <- lapply(errors, function(error) structure(t(estimate + outer(error, qnorm(shares))), dimnames = dimnames(limits)))
  selection <- function(limits, centre, pvalue) {
    setNames(data.frame(t(limits[c(1, 3, 5), , drop = FALSE]), pvalue, limits[1, ] > 0), c("lower", centre, "upper", "pvalue", "signif"))
  }
  result <- list(
    se.Z = errors$Z, se.jk.Z = errors$jk.Z, var.sel = selection(limits, "median", rowMeans(scale * found > estimate, na.rm = TRUE)),
    var.sel.Z = selection(normal$Z, "mean", pnorm(-estimate / errors$Z)), var.jk.sel.Z = selection(normal$jk.Z, "mean", pnorm(-estimate / errors$jk.Z))
  )
  spread <- data.frame(t(estimate + scale * (found - rowMeans(found, na.rm = TRUE))), check.names = FALSE)
  if (raw) c(list(boxplot.dta = spread, ci = limits, ci.Z = normal$Z, ci.jk.Z = normal$jk.Z, vmp = estimate, vmpS = found), result) else result
}

print.subsample <- function(x, alpha = 0.05, standardize = TRUE, ...) {
  if (is_foreign(x)) return(hand_over("print.subsample", x))
  kinds <- c(ci = "nonparametric", ci.Z = "parametric", ci.jk.Z = "parametric (jackknife)")
  for (column in seq_len(ncol(x$vmp[[1]]))) {
    cat("Confidence limits for", colnames(x$vmp[[1]])[column], "\n")
    found <- extract.subsample(x, alpha, column - 1, raw = TRUE)
    for (kind in names(kinds)) {
      cat(kinds[[kind]], ":\n", sep = "")
      print(round(found[[kind]], 3))
    }
  }
  invisible(x)
}

plot.subsample <- function(x, alpha = 0.01, xvar.names, standardize = TRUE, normal = TRUE, jknife = FALSE, target, m.target = NULL,
                           pmax = 75, main = "", sorted = TRUE, show.plots = TRUE, ...) {
  if (is_foreign(x)) return(hand_over("plot.subsample", x))
  found <- extract.subsample(x, alpha, target_cause(x$rf, target) - 1, raw = TRUE)
  names <- if (missing(xvar.names)) names(found$vmp) else xvar.names
  for (name in setdiff(names, names(found$vmp))) stop("The forest has no predictor ", name, ".", call. = FALSE)
  largest <- utils::head(names[order(-found$vmp[names])], pmax)
  names <- if (sorted) largest else intersect(names, largest)
  boxes <- boxplot(found$boxplot.dta[names], plot = FALSE)
  boxes$stats <- found[[if (!normal) "ci" else if (jknife) "ci.jk.Z" else "ci.Z"]][, names, drop = FALSE]
  if (show.plots) {
    make_room_for(names)
    style <- list(horizontal = TRUE, outline = FALSE, las = 1, main = main, at = rev(seq_along(names)), xlab = sprintf("Importance, with %g%% limits", 100 * (1 - alpha)))
    draw(bxp, c(list(z = boxes, boxfill = ifelse(boxes$stats[1, ] > 0, 2, "grey85")), style), list(...))
    abline(v = 0, lty = 2)
  }
  invisible(boxes)
}
