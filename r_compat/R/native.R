# pysurvtree's own estimators, under their Python names.

# The class has a prefix, since riskRegression has a CauseSpecificCox of its own.
fitted_model <- function(answer, name, call, constants) {
  own <- list(call = call, model = attr(answer, "model"), text = answer$text, causes = answer$causes, constants = constants)
  if (is.null(answer[["party"]])) return(structure(own, class = c(name, "pysurvtree_model")))
  structure(c(unclass(answer$party), own), class = c(name, "pysurvtree_tree", class(answer$party), "pysurvtree_model"))
}

# Python takes weights by label as a mapping, and R's users write them as a named vector.
as_setting <- function(value) if (is.atomic(value) && !is.null(names(value))) as.list(value) else value

# A column of the data goes by its name, so that assess and validate find it in other rows too.
column_or_values <- function(expression, data, caller) {
  if (is.name(expression) && as.character(expression) %in% names(data)) as.character(expression) else eval(expression, data, caller)
}

estimator <- function(name) {
  force(name)
  function(formula, data, ..., weights = NULL) {
    if (is.data.frame(formula)) stop("The formula comes first, and then the data.", call. = FALSE)
    if ("subset" %in% ...names()) stop("There is no subset argument. Give those rows as data.", call. = FALSE)
    rows_of <- function(rows) with_checked_units(with_variables(rows, formula))
    settings <- list(...)
    by_label <- grepl("^(cause|feature)[._]weights$", names(settings))
    settings[by_label] <- lapply(settings[by_label], as_setting)
    if (!is.null(settings[["test"]])) settings[["test"]] <- rows_of(settings[["test"]])
    answer <- run("fit", c(list(
      estimator = name, formula = formula_text(formula), data = rows_of(data), drawn_seed = seed_or_drawn(NULL), cores = n_threads(),
      weights = column_or_values(substitute(weights), as.data.frame(data), parent.frame())
    ), settings))
    fitted_model(answer, paste0("pysurvtree_", name), match.call(), constants_of(formula, data))
  }
}

ClusteredSurvivalTree <- estimator("ClusteredSurvivalTree")
CompetingRisksTree <- estimator("CompetingRisksTree")
TreatmentTree <- estimator("TreatmentTree")
CompetingRisksForest <- estimator("CompetingRisksForest")
CompetingRisksBlend <- estimator("CompetingRisksBlend")
AdditiveCox <- estimator("AdditiveCox")
CauseSpecificCox <- estimator("CauseSpecificCox")
FineGray <- estimator("FineGray")

is_ours <- function(object) inherits(object, c("pysurvtree_model", "pysurvtree_rfsrc"))

# What holds an object's saved model and the constants of its formula.
holder_of <- function(object) {
  if (!is_ours(object)) stop("This needs a fit from rfsrc, or from one of pysurvtree's own functions such as ClusteredSurvivalTree, and not a ", class(object)[1], ".", call. = FALSE)
  if (inherits(object, "pysurvtree_rfsrc")) forest_of(object) else object
}

on_model <- function(what, object, ...) run(what, list(model = holder_of(object)$model, ...))

rows_for <- function(object, data) {
  data <- with_constants(data, holder_of(object)$constants)
  if (inherits(object, "pysurvtree_model")) with_checked_units(data) else data
}

# It has no call, since Score's cross-validation would repeat only this step, on a tree that has seen all the rows.
changed_tree <- function(tree, ...) fitted_model(on_model("refit", tree, ...), class(tree)[1], NULL, tree$constants)

prune_tree <- function(tree, n_leaves) changed_tree(tree, name = "prune", n_leaves = n_leaves)

amalgamate <- function(tree, ...) changed_tree(tree, name = "amalgamate", ...)

treatment_effects <- function(tree, ...) on_model("table", tree, name = "effects", ...)

variable_importance <- function(model, ...) on_model("table", model, name = "importance", ...)

partial_dependence <- function(model, predictor, times = NULL, ...) {
  on_model("table", model, name = "partial_dependence", predictor = predictor, times = times, ...)
}

print_text <- function(x, ...) {
  cat(x$text, "\n", sep = "")
  invisible(x)
}

summary.pysurvtree_model <- function(object, ...) on_model("summary", object, ...)

coefficients_of <- function(object, level = 0.95) {
  found <- on_model("coefficients", object, conf_level = level)
  table <- found$table
  c(found, list(names = if (is.null(table[["cause"]])) table$term else paste0(table$term, ":", table$cause)))
}

coef.pysurvtree_model <- function(object, ...) with(coefficients_of(object), setNames(table$coef, names))

vcov.pysurvtree_model <- function(object, ...) {
  found <- coefficients_of(object)
  if (is.null(found[["covariance"]])) stop("With so few clusters or events, no covariance gives the right limits. Use confint or summary.", call. = FALSE)
  structure(found$covariance, dimnames = list(found$names, found$names))
}

confint.pysurvtree_model <- function(object, parm = TRUE, level = 0.95, ...) {
  found <- coefficients_of(object, level)
  labels <- list(found$names, paste(format(100 * (1 + c(-1, 1) * level) / 2, trim = TRUE), "%"))
  matrix(log(unlist(found$table[c("lower", "upper")])), ncol = 2, dimnames = labels)[parm, , drop = FALSE]
}

predict.pysurvtree_model <- function(object, newdata, times, cause = NULL, ...) {
  if (missing(newdata) || missing(times)) stop("predict needs newdata and times.", call. = FALSE)
  on_model("risk", object, newdata = rows_for(object, newdata), times = times, cause = cause, ...)
}

predict.pysurvtree_tree <- function(object, newdata = NULL, times, type = if (missing(times)) "node" else "risk", ...) {
  if (type == "risk") return(predict.pysurvtree_model(object, newdata, times, ...))
  if (is.null(newdata)) stop("predict needs newdata.", call. = FALSE)
  newdata <- with_constants(newdata, object$constants)
  if (type %in% object$info$values) return(carried_function(object, "predict.source")(object, newdata, type = type))
  class(object) <- class(object)[-(1:2)]
  if (missing(times)) predict(object, newdata, type = type, ...) else predict(object, newdata, type = type, times = times, ...)
}

plot.pysurvtree_model <- function(x, ...) {
  if (!inherits(x, c("pysurvtree_CompetingRisksForest", "pysurvtree_CompetingRisksBlend"))) stop("plot draws trees, forests and blends. Use summary or predict.", call. = FALSE)
  table <- variable_importance(x, ...)
  draw_importance(matrix(unlist(table[1 + seq_along(x$causes)]), nrow(table), dimnames = list(table[[1]], paste("Cause", x$causes))))
  invisible(table)
}
