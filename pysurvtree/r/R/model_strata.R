# riskRegression evaluates the formula's strata() itself. This stands in for it, so that the labels are the fit's.
function(...) {
  written <- sys.call(sys.parent())
  data <- parent.frame(2)
  own <- parent.env(data)
  number <- Position(function(recipe) identical(recipe$written, written), own$.fit$recipes)
  if (is.na(number)) stop("An exported model can read only its own strata.", call. = FALSE)
  own$.variable(data, number)
}
