# Methods for the forests, blends and additive models that Python exports, which carry the source code that predicts.

print.pysurvtree_export <- function(x, ...) {
  cat("Exported from pysurvtree:", deparse(x$call), sep = "\n")
  cat(strwrap(c(paste("Causes:", toString(x$causes)), paste("Fields:", toString(names(x)))), exdent = 2), sep = "\n")
  invisible(x)
}

predict.pysurvtree_export <- function(object, newdata, times = object$time.interest, ...) {
  from_source(object$predict.source)(object, newdata, times, ...)
}

predictRisk.pysurvtree_export <- function(object, newdata, times, cause = 1, ...) {
  index <- if (length(object$causes) > 1) cause_index(cause, object$causes) else 1
  matrix(predict(object, newdata, times)[, , index], ncol = length(times))
}
