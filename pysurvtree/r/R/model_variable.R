# One variable of a regression's model frame. `data` is the environment in which model.frame evaluates it: that of the
# new rows, or the formula's own if the rows of the fit are wanted.
function(data, number) {
  refuse <- function(...) stop(..., call. = FALSE)
  is_new <- !is.function(data[[".variable"]])
  fit <- (if (is_new) parent.env(data) else data)[[".fit"]]
  if (is.null(fit)) refuse("The new rows must be a data frame.")
  # Some generics would go on to give wrong numbers. A method's frame names its generic.
  for (frame in sys.frames()) {
    generic <- frame[[".Generic"]]
    if (!is.character(generic)) next
    if (length(fit$refusals[[generic]])) refuse(fit$refusals[[generic]])
    if (!is_new || generic != "predict") next
    if (fit$has.offset && isTRUE(frame[["type"]] %in% c("expected", "survival"))) refuse("R's expected events of new rows mistake the offset. Use survfit, or predict in Python.")
    if (fit$lacks.means && !identical(frame[["reference"]], "zero")) {
      refuse('The model was saved without the rows whose means centre its predictions. Pass reference = "zero", or save and export it with rows=True.')
    }
  }
  if (!is_new) return(if (is.null(fit$columns)) refuse(fit$without.rows) else fit$columns[[number]])
  if (length(fit$without.new.rows)) refuse(fit$without.new.rows)
  recipe <- fit$recipes[[number]]
  if (length(recipe$refusal)) refuse(recipe$refusal)
  parts <- unname(read_rows(as.list(data, all.names = TRUE), recipe))
  x <- parts[[1]]
  learnt <- recipe$learnt

  basis <- function(columns_of) {
    columns <- matrix(NA_real_, length(x), length(recipe$suffixes), dimnames = list(NULL, recipe$suffixes))
    if (any(known <- !is.na(x))) columns[known, ] <- columns_of(x[known])
    columns
  }
  restricted_cubic <- function(x, knots = learnt$parms, k = length(knots)) {
    cubes <- pmax(outer(x, knots, "-"), 0)^3 / (knots[k] - knots[1])^2
    to_last <- (knots[k - 1] - knots[1:(k - 2)]) / (knots[k] - knots[k - 1])
    cbind(x, cubes[, 1:(k - 2), drop = FALSE] - outer(cubes[, k - 1], 1 + to_last) + outer(cubes[, k], to_last))
  }
  strata <- function() {
    key <- function(columns) do.call(paste, unname(Map(match, lapply(columns, as.character), recipe$levels)))
    found <- match(key(parts), key(recipe$keys))
    if (any(is.na(found) & !Reduce(`|`, lapply(parts, is.na)))) refuse("Some rows are in a stratum that the fit did not have.")
    structure(found, levels = recipe$labels, class = "factor")
  }
  switch(recipe$kind,
    numeric = , factor = x,
    ordered = structure(x, class = c("ordered", "factor")),
    logical = x == "TRUE",
    ns = basis(function(x) splines::ns(x, knots = learnt$knots, Boundary.knots = learnt$Boundary.knots)),
    bs = basis(function(x) splines::bs(x, knots = learnt$knots, Boundary.knots = learnt$Boundary.knots, degree = learnt$degree)),
    poly = basis(function(x) if (is.null(learnt$alpha)) outer(x, seq_len(learnt$degree), "^") else stats::poly(x, degree = learnt$degree, coefs = learnt)),
    rcs = basis(restricted_cubic),
    strata = strata(),
    "any strata" = factor(do.call(paste, parts)),
    Surv = do.call(survival::Surv, c(parts[-length(parts)], list(parts[[length(parts)]] == recipe$event)))
  )
}
