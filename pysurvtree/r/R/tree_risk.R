# A method for riskRegression's predictRisk, which Score calls: rows x times of the risk of an event, or of a cause.
function(object, newdata, times, cause = 1, strata = NULL, ...) {
  if (is.null(object$info$predict.source)) stop("This tree was not exported by pysurvtree.", call. = FALSE)
  curves <- eval(parse(text = object$info$predict.source, keep.source = FALSE))(object, newdata, times, strata = strata)
  causes <- object$info$causes
  if (is.null(causes)) return(1 - curves)
  # A cause is given by its label, or by its place if the labels are words.
  index <- match(as.character(cause), causes)
  if (is.na(index) && is.numeric(cause) && anyNA(suppressWarnings(as.numeric(causes)))) index <- match(cause, seq_along(causes))
  if (is.na(index)) stop("cause must be one of ", paste(causes, collapse = ", "), call. = FALSE)
  matrix(curves[, , index], ncol = length(times))
}
