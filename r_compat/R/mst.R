# The engine's arguments, from those of MST in this frame.
mst_arguments <- function(frame, caller) {
  formula <- get("formula", frame)
  in_data <- function(name, data) eval(do.call(substitute, list(as.name(name), frame)), as.data.frame(data), caller)
  chosen <- function(name) match.arg(frame[[name]], eval(formals(MST)[[name]]))
  sides <- lapply(as.formula(formula), all.vars)
  rows_of <- function(data) {
    data <- with_variables(data, formula)
    with_checked_units(data, setdiff(names(data), setdiff(sides[[2]], sides[[length(sides)]])))
  }
  c(list(
    formula = formula_text(formula), data = rows_of(get("data", frame)), test = rows_of(frame$test),
    weights_data = in_data("weights_data", frame$data), weights_test = in_data("weights_test", frame$test),
    subset = in_data("subset", frame$data), method = chosen("method"), selection.method = chosen("selection.method"),
    seed = seed_or_drawn(frame$seed)
  ), eval(quote(list(...)), frame))
}

MST <- function(formula, data, test = NULL, weights_data = NULL, weights_test = NULL, subset = NULL,
                method = c("marginal", "gamma.frailty", "exp.frailty", "stratified", "independence"),
                ..., selection.method = c("test.sample", "bootstrap"), plot.Ga = TRUE, filename = NULL,
                horizontal = TRUE, seed = NULL) {
  given <- mst_arguments(environment(), parent.frame())
  fit <- run("MST", given)
  fit[c("call", "seed")] <- list(match.call(), given$seed)
  fit$best.tree.size <- as.list(fit$best.tree.size)
  if (plot.Ga) {
    if (!is.null(filename)) {
      if (grepl("[.]pdf$", filename, ignore.case = TRUE)) grDevices::pdf(filename) else grDevices::postscript(filename, horizontal = horizontal)
      on.exit(grDevices::dev.off())
    }
    plot(fit)
  }
  fit
}

getTree <- function(mstObj, Ga = c("0", "2", "3", "4", "log_n")) {
  Ga <- match.arg(as.character(Ga)[1], c("0", "2", "3", "4", "log_n"))
  if (Ga == "0") mstObj$tree0 else mstObj$best.tree.structure[[paste0("Ga.", Ga)]]
}

rmultime <- function(N = 100, K = 4, beta = c(-1, 2, 1, 0, 0), cutoff = c(0.5, 0.5, 0, 0), digits = 1, icensor = 1,
                     model = c("gamma.frailty", "log.normal.frailty", "marginal.multivariate.exponential",
                               "marginal.nonabsolutely.continuous", "nonPH.weibull"),
                     v = 1, rho = 0.65, a = 1.5, lambda = 0.1) {
  model <- match.arg(model)
  run("rmultime", c(as.list(environment()), seed = seed_or_drawn(NULL)))
}

print.pysurvtree_mst <- function(x, ...) {
  cat("Multivariate survival tree with", partykit::width(x$tree0), "leaves before pruning\n")
  cat("Best number of leaves for each penalty:\n")
  print(unlist(x$best.tree.size), ...)
  invisible(x)
}

summary.pysurvtree_mst <- function(object, ...) object$pruning.info

plot.pysurvtree_mst <- function(x, ...) {
  scores <- x$pruning.info[names(x$best.tree.size)]
  leaves <- x$pruning.info[[intersect(c("size.tmnl", "tmnl.size"), names(x$pruning.info))]]
  matplot(leaves, scores, type = "b", pch = 20, lty = 1, col = 1:4, xlab = "Leaves", ylab = "Penalised goodness of split", ...)
  legend("bottom", names(scores), col = 1:4, lty = 1, pch = 20, bty = "n")
  invisible(x)
}

predict.pysurvtree_mst <- function(object, newdata = NULL, Ga = "4", ...) predict(getTree(object, Ga), newdata, ...)

predictRisk.pysurvtree_mst <- function(object, newdata, times, Ga = "4", ...) {
  predictRisk.survival_party(getTree(object, Ga), newdata, times)
}
