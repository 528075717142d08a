# Rows x times x causes of incidence ("cif") or cumulative hazard ("chf"), or rows x causes of linear predictors ("lp").
function(model, newdata, times = model$time.interest, type = c("cif", "chf", "lp")) {
  type <- match.arg(type)
  if (!is.numeric(times) || anyNA(times)) stop("times must be numbers.")
  if (length(model$caution)) warning(model$caution, call. = FALSE)
  effect <- function(x, term) {
    if (is.factor(x)) x <- as.integer(x) - 1
    if (!is.null(term[["levels"]])) return(term$levels[replace(x + 1, is.na(x), nrow(term$levels)), , drop = FALSE])
    s <- (pmin(pmax(x, term$low), term$high) - term$low) / if (term$high > term$low) term$high - term$low else 1
    u <- if (abs(term$bend) > 1e-9) log1p(term$bend * s) / log1p(term$bend) else s
    found <- sweep(cbind(s, u, pmax(outer(u, 0:3 / 4, "-"), 0)^3) %*% term$slopes, 2, term$intercept, "+")
    found[is.na(x), ] <- rep(term$missing, each = sum(is.na(x)))
    found
  }
  linear <- Reduce(`+`, Map(effect, read_rows(newdata, model$recipe), model$terms))
  dimnames(linear) <- list(NULL, model$causes)
  if (type == "lp") return(linear)
  steps <- findInterval(times, model$baseline$time)
  result <- array(0, c(nrow(linear), length(times), ncol(linear)), list(NULL, NULL, model$causes))
  so_far <- 0 * linear
  survival <- 1
  for (step in seq_len(max(steps, 0))) {
    hazard <- exp(pmin(sweep(linear, 2, model$baseline$log.jumps[step, ], "+"), 600))
    total <- rowSums(hazard)
    so_far <- so_far + if (type == "chf") hazard else hazard * survival * ifelse(total > 0, -expm1(-total) / total, 0)
    survival <- survival * exp(-total)
    for (place in which(steps == step)) result[, place, ] <- so_far
  }
  result
}
