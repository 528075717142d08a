# Predictions for pec and riskRegression. The forests from rfsrc need none, since those packages know their class.

predictRisk.pysurvtree_model <- function(object, newdata, times, cause = NULL, ...) {
  has_choice <- length(object$causes) > 1 && !is.null(cause)
  predict.pysurvtree_model(object, newdata, times, if (has_choice) object$causes[cause_index(cause, object$causes)])
}

risks_for_pec <- function(object, newdata, times, ...) riskRegression::predictRisk(object, newdata, times = times, ...)

survival_for_pec <- function(object, newdata, times, ...) 1 - risks_for_pec(object, newdata, times, ...)

incidence_for_pec <- function(object, newdata, times, cause = 1, ...) risks_for_pec(object, newdata, times, cause = cause, ...)
