# The lists that rfsrc and predict return, and reading from them.

# As in the original, these are NULL unless they were asked for or apply. Without them, `$` would match a longer name.
optional_fields <- c(
  "xvar", "yvar", "proximity", "forest.wt", "case.depth", "distance", "membership", "inbag", "var.used", "imputed.indv", "imputed.data",
  "split.depth", "chf.oob", "predicted.oob", "survival", "survival.oob", "cif", "cif.oob", "err.rate", "err.block.rate", "importance", "ndead"
)

# The original fills these with its own workings.
unfilled_fields <- list(
  fit = c("ctime.internal", "ctime.external"),
  forest = c(
    "nativeArray", "nativeFactorArray", "nativeArrayTNDS", "xvar.factor", "yvar.factor", "gk.quantile", "optLoGrow", "experimental",
    "data.pass", "quantile.regr", "rfq", "seed", "seedVimp", "terminal.qualts", "terminal.quants", "vimp.threshold", "version"
  )
)

# The original's classes come first, so that other packages and users' own methods treat it as one of its.
forest_object <- function(fields, kind) {
  if (kind != "forest") fields[setdiff(optional_fields, names(fields))] <- list(NULL)
  structure(fields, class = c("rfsrc", kind, fields[["family"]], "pysurvtree_rfsrc"), model = NULL)
}

refuse_unfilled <- function(x, name) {
  if (is.character(name) && name[1] %in% setdiff(unfilled_fields[[if (inherits(x, "forest")) "forest" else "fit"]], names(x))) {
    stop("pysurvtree does not fill the field ", name[1], ", which holds randomForestSRC's own workings.", call. = FALSE)
  }
}

"$.pysurvtree_rfsrc" <- function(x, name) {
  refuse_unfilled(x, name)
  .subset2(x, name, exact = FALSE)
}

"[[.pysurvtree_rfsrc" <- function(x, i, ...) {
  refuse_unfilled(x, i)
  NextMethod()
}

forest_of <- function(object) {
  object <- current(object)
  forest <- if (inherits(object, "forest")) object else if (inherits(object, "subsample")) object$rf$forest else object[["forest"]]
  if (!is.raw(forest[["model"]])) stop("This needs a forest from pysurvtree's rfsrc.", call. = FALSE)
  forest
}

# A forest that the first release saved with saveRDS has its model at the top, and none of the original's classes.
current <- function(object) {
  if (!inherits(object, "pysurvtree_rfsrc")) stop("This needs a forest from pysurvtree's rfsrc.", call. = FALSE)
  if (inherits(object, "rfsrc")) return(object)
  fields <- unclass(object)
  if (!is.null(fields[["model"]])) {
    shared <- fields[c("model", "constants", "family", "time.interest", "xvar", "yvar", "yvar.names", "splitrule")]
    fields$forest <- forest_object(c(shared, use.uno = TRUE, perf.type = "default"), "forest")
    fields$forest$event.info <- fields$event.info <- on_forest("predict", fields$forest, list(perf.type = "none"))$event.info
  }
  forest_object(fields, if (is.null(fields[["model"]])) "predict" else "grow")
}

predictRisk.pysurvtree_rfsrc <- function(object, ...) riskRegression::predictRisk(current(object), ...)

# Out of bag, where the result has that.
best_field <- function(object, name, oob = TRUE) {
  held_out <- if (oob) object[[paste0(name, ".oob")]]
  if (is.null(held_out)) object[[name]] else held_out
}

by_outcome <- function(object, values) {
  if (is.null(values) || is.matrix(values)) values else matrix(values, dimnames = list(names(values), object$yvar.names[1]))
}

get.mv.predicted <- function(obj, oob = TRUE) {
  if (is_foreign(obj)) return(hand_over("get.mv.predicted", obj))
  by_outcome(obj, best_field(obj, "predicted", oob))
}

get.mv.vimp <- function(obj, standardize = FALSE, pretty = TRUE) {
  if (is_foreign(obj)) return(hand_over("get.mv.vimp", obj))
  found <- by_outcome(obj, obj$importance)
  if (pretty || is.null(found)) found else setNames(list(found), obj$yvar.names[1])
}

get.mv.error <- function(obj, standardize = FALSE, pretty = TRUE, block = FALSE) {
  if (is_foreign(obj)) return(hand_over("get.mv.error", obj))
  errors <- by_outcome(obj, if (block) obj$err.block.rate else obj$err.rate)
  if (is.null(errors)) return(NULL)
  if (!block) errors <- errors[max(1, which(rowSums(!is.na(errors)) > 0)), , drop = FALSE]
  if (pretty && !block) setNames(c(errors), colnames(errors)) else setNames(list(errors), obj$yvar.names[1])
}

print.rfsrc <- function(x, ...) {
  if (is_foreign(x)) return(hand_over("print.rfsrc", x))
  if (inherits(x, "subsample")) return(print.subsample(x, ...))
  if (inherits(x, c("partial", "plot.variable"))) {
    utils::str(unclass(x), max.level = 1, give.attr = FALSE)
    return(invisible(x))
  }
  fit <- current(x)
  events <- table(fit[["event.info"]]$event)
  facts <- list(
    "Sample size" = fit$n, "Was data imputed" = if (!is.null(fit[["imputed.indv"]])) "yes",
    "Number of events" = if (length(events) > 1) paste0(names(events), "=", events) else fit[["ndead"]],
    "Number of trees" = fit$ntree, "Forest terminal node size" = fit[["nodesize"]], "Average no. of terminal nodes" = mean(fit$leaf.count),
    "No. of variables tried at each split" = fit[["mtry"]], "Total no. of variables" = length(fit$xvar.names),
    "Sample of each tree" = fit[["sampling"]], "Family" = fit$family, "Splitting rule" = fit$splitrule,
    "Number of random split points" = fit[["nsplit"]]
  )
  if (!is.null(fit[["err.rate"]])) {
    scores <- list("Requested performance error" = get.mv.error(fit))
    if (has_brier_score(fit)) scores <- c(setNames(get.brier.survival(fit)[c("crps", "crps.std")], c("CRPS", "standardized CRPS")), scores)
    facts[paste0(if (!is.null(fit$predicted.oob)) "(OOB) ", names(scores))] <- lapply(scores, signif, 7)
  }
  facts <- Filter(length, facts)
  cat(paste0(format(names(facts), justify = "right"), ": ", sapply(facts, paste, collapse = ", "), "\n"), sep = "")
  invisible(x)
}

summary.pysurvtree_rfsrc <- function(object, ...) {
  print(object)
  if (!is.null(object[["importance"]])) {
    cat("\nImportance\n")
    print(object$importance, ...)
  }
  invisible(object)
}
