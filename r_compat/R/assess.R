# Judging models' predictions.

kind_of <- function(model) sub("^pysurvtree_", "", class(model)[1])

named_models <- function(models, expression) {
  if (is.object(models) || !is.list(models)) return(setNames(list(models), if (is.name(expression)) deparse(expression) else kind_of(models)))
  given <- if (is.null(names(models))) character(length(models)) else names(models)
  setNames(models, make.unique(ifelse(nzchar(given), given, vapply(models, kind_of, ""))))
}

outcome_text <- function(y) {
  if (is.language(y) && length(y) == 3 && identical(y[[1]], quote(`~`))) y <- as.formula(formula_text(y))[[2]]
  if (is.language(y)) paste(deparse(y), collapse = " ") else y
}

rows_for_all <- function(models, data) Reduce(function(rows, model) rows_for(model, rows), Filter(is_ours, models), as.data.frame(data))

assess <- function(models, data = NULL, times = NULL, cause = NULL, y = NULL, ...) {
  models <- named_models(models, substitute(models))
  sent <- lapply(models, function(model) {
    if (is_ours(model)) return(holder_of(model)$model)
    if (!is.object(model)) return(if (is.numeric(model)) as.matrix(model) else model)
    if (is.null(data) || is.null(times)) stop("A model of another package needs data and times.", call. = FALSE)
    if (length(cause) > 1) stop("A model of another package is judged for one cause at a time.", call. = FALSE)
    warning("assess cannot tell whether a ", class(model)[1], " was fitted on these rows, which would flatter it.", call. = FALSE)
    as.matrix(do.call(riskRegression::predictRisk, c(list(model, data, times = times), cause = cause)))
  })
  if (is.null(y) && !any(vapply(models, is_ours, TRUE))) y <- Find(is.object, models)[["formula"]]
  rows <- if (!is.null(data)) rows_for_all(models, data)
  structure(run("assess", list(models = sent, data = rows, times = times, cause = cause, y = outcome_text(y), ...)), class = "pysurvtree_assessment")
}

cross_assess <- function(models, data, times, cause = NULL, y = NULL, ...) {
  models <- named_models(models, substitute(models))
  arguments <- list(
    models = lapply(models, function(model) holder_of(model)$model), formula = NULL, data = rows_for_all(models, data), times = times,
    cause = cause, y = outcome_text(y), ...
  )
  names(arguments) <- chartr(".", "_", names(arguments))
  structure(run("cross_assess", with_defaults(arguments, random_state = seed_or_drawn(NULL), n_jobs = n_threads())), class = "pysurvtree_assessment")
}

as.data.frame.pysurvtree_assessment <- function(x, ...) x$scores

plot.pysurvtree_assessment <- function(x, cause = x$scores$cause[1], time = max(x$scores$time), ...) {
  chosen <- function(table) table[table$cause == cause & table$time == time, ]
  if (!NROW(curves <- chosen(x[["calibration"]]))) stop("The assessment has no calibration for this cause and time.", call. = FALSE)
  use_panels(2)
  models <- unique(curves$model)
  colours <- seq_along(models) + 1
  top <- c(0, min(max(curves$predicted, curves$upper, na.rm = TRUE), 1))
  draw(plot, list(x = NA, xlim = top, ylim = top, xlab = paste("Predicted risk of cause", cause, "by", time), ylab = "Observed risk"), list(...))
  abline(0, 1, col = "grey60")
  for (k in seq_along(models)) {
    own <- curves[curves$model == models[k], ]
    matlines(own$predicted, own[c("observed", "lower", "upper")], col = colours[k], lty = c(1, 3, 3), lwd = c(2, 1, 1))
  }
  legend("topleft", models, col = colours, lwd = 2, bty = "n")
  benefit <- chosen(x$net_benefit)
  plot(NA, xlim = top, ylim = c(-0.1, 1.05) * max(benefit$estimate, na.rm = TRUE), xlab = "Threshold", ylab = "Net benefit")
  abline(h = 0, col = "grey60")
  for (name in unique(benefit$model)) {
    own <- benefit[benefit$model == name, ]
    lines(own$threshold, own$estimate, col = c(colours, 1)[match(name, models, length(models) + 1)], lwd = 1 + name %in% models)
  }
  legend("topright", "treat all", lwd = 1, bty = "n")
  invisible(x)
}
