growing_arguments <- function(formula, data, seed, ..., sampsize = NULL, na.action = c("na.omit", "na.impute")) {
  data <- with_variables(data, formula)
  list(
    formula = formula_text(formula), data = data, seed = seed_or_drawn(seed), na.action = match.arg(na.action),
    # How many rows are usable is known only on the other side.
    sampsize = if (is.function(sampsize)) list(by_rows = vapply(seq_len(nrow(data)), sampsize, 0)) else sampsize,
    n_jobs = getOption("rf.cores", -1), ...
  )
}

rfsrc <- function(formula, data, ntree = 500, mtry = NULL, ..., seed = NULL) {
  arguments <- growing_arguments(formula, data, seed, ntree = ntree, mtry = mtry, ...)
  fit <- run("rfsrc", arguments)
  # What the formula found outside the data, such as a threshold, is needed again for new rows.
  outside <- arguments$data[setdiff(names(arguments$data), names(as.data.frame(data)))]
  fit$constants <- Filter(function(values) length(values) == 1, lapply(outside, unique))
  fit$call <- match.call()
  fit
}

on_forest <- function(name, object, ...) {
  if (!inherits(object, "pysurvtree_rfsrc") || is.null(object$model)) stop("This needs a forest from rfsrc.", call. = FALSE)
  run(name, list(object = list(time.interest = object$time.interest, classes = class(object)), ...), object$model)
}

predict.pysurvtree_rfsrc <- function(object, newdata = NULL, ...) {
  if (is.null(newdata) && !...length()) return(object)
  if (is.null(newdata)) stop("Without newdata, predict takes no further arguments. For importance, use vimp.")
  newdata <- as.data.frame(newdata)
  for (name in setdiff(names(object$constants), names(newdata))) newdata[[name]] <- rep(object$constants[[name]], nrow(newdata))
  on_forest("predict", object, newdata = newdata, ...)
}

predictRisk.pysurvtree_rfsrc <- function(object, newdata, times, cause = 1, ...) {
  found <- predict(object, newdata, na.action = "na.impute", times = times)
  if (object$family == "surv") {
    if (!identical(as.character(cause), "1")) stop("This forest has one kind of event, so cause must be 1.")
    return(1 - found$survival)
  }
  matrix(found$cif[, , cause_index(cause, sub("^CIF[.]", "", dimnames(found$cif)[[3]]))], ncol = length(times))
}

vimp <- function(object, xvar.names = NULL, importance = c("anti", "permute", "random"), ..., seed = NULL) {
  on_forest("vimp", object, xvar.names = xvar.names, importance = importance[1], seed = seed_or_drawn(seed), ...)
}

max.subtree <- function(object, ...) on_forest("max_subtree", object, ...)

var.select <- function(formula, data, object, ..., seed = NULL) {
  if (!missing(formula) && inherits(formula, "pysurvtree_rfsrc")) object <- formula
  if (missing(object)) run("var_select", growing_arguments(formula, data, seed, ...)) else on_forest("var_select", object, ...)
}

tune <- function(formula, data, ..., seed = NULL) run("tune", growing_arguments(formula, data, seed, ...))

print.pysurvtree_rfsrc <- function(x, ...) {
  is_new <- inherits(x, "pysurvtree_rfsrc_prediction")
  facts <- list(
    "Rows" = x$n, "Events" = x$ndead, "Family" = x$family, "Trees" = x$ntree, "Node size" = x$nodesize,
    "Mean number of leaves" = mean(x$leaf.count), "Predictors" = length(x$xvar.names), "Predictors per node" = x$mtry,
    "Samples" = x$sampling, "Splitting rule" = x$splitrule, "Random cuts" = x$nsplit
  )
  if (!is.null(x$err.rate)) {
    facts[[paste(if (is_new) "Test" else "Out-of-bag", "error (1 - concordance)")]] <- signif(as.matrix(x$err.rate)[x$ntree, ], 4)
  }
  facts <- Filter(length, facts)
  cat(paste0(format(names(facts), justify = "right"), ": ", sapply(facts, paste, collapse = ", "), "\n"), sep = "")
  invisible(x)
}

summary.pysurvtree_rfsrc <- function(object, ...) {
  print(object)
  if (!is.null(object$importance)) {
    cat("\nImportance\n")
    print(object$importance, ...)
  }
  invisible(object)
}

plot.pysurvtree_rfsrc <- function(x, ...) {
  if (all(is.na(x$err.rate))) stop("This forest has no error rate to draw.")
  old <- par(mfrow = c(1, 1 + !is.null(x$importance)))
  on.exit(par(old))
  errors <- as.matrix(x$err.rate)
  known <- which(rowSums(!is.na(errors)) > 0)
  colours <- seq_len(ncol(errors))
  matplot(known, errors[known, , drop = FALSE], type = "o", pch = 20, lty = 1, col = colours, xlab = "Trees", ylab = "1 - concordance", ...)
  if (ncol(errors) > 1) legend("topright", colnames(errors), col = colours, lty = 1, bty = "n")
  if (!is.null(x$importance)) {
    importance <- as.matrix(x$importance)
    top <- utils::tail(order(rowMeans(importance)), 25)
    par(mar = c(5.1, 7, 4.1, 1))
    on.exit(par(mar = c(5.1, 4.1, 4.1, 2.1)), add = TRUE)
    barplot(t(importance[top, , drop = FALSE]), beside = TRUE, horiz = TRUE, las = 1, col = colours, border = NA, xlab = "Importance")
  }
  invisible(x)
}
