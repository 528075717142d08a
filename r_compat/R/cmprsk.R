# cmprsk's functions. The results have its classes and fields, so either package's methods give the same.

na_action_name <- function(na.action) {
  na.action <- match.fun(na.action)
  if (identical(na.action, na.omit) || identical(na.action, na.exclude)) return("na.omit")
  if (identical(na.action, na.fail)) "na.fail" else stop("na.action must be na.omit, na.exclude or na.fail.", call. = FALSE)
}

# Columns without a name are called after the argument's expression, as in cmprsk.
covariates <- function(x, expression) {
  if (is.null(x)) return(NULL)
  if (is.data.frame(x)) x <- do.call(data.frame, c(x, check.names = FALSE)) # spreads matrix columns out
  given <- colnames(x)
  names <- paste0(deparse(expression)[1], seq_len(NCOL(x)))
  names[nzchar(given)] <- given[nzchar(given)]
  setNames(as.data.frame(if (is.matrix(x)) unclass(x) else x), make.unique(names))
}

# The engine's arguments, from those of crr in this frame.
crr_arguments <- function(frame) {
  given <- mget(c("ftime", "fstatus", "cov1", "cov2", "tf", "cengroup", "failcode", "cencode", "subset", "na.action"), frame)
  if (!is.null(given$tf)) {
    rows <- with(given, complete.cases(ftime, fstatus, cov1, cov2, cengroup) & as.character(fstatus) == as.character(failcode))
    if (!is.null(given$subset)) rows <- rows & seq_along(rows) %in% seq_along(rows)[given$subset]
    time <- sort(unique(as.numeric(given$ftime[rows])))
    given$tf <- list(at = time, values = as.matrix(given$tf(time)))
  }
  given[c("cov1", "cov2", "na.action")] <- list(
    covariates(given$cov1, substitute(cov1, frame)), covariates(given$cov2, substitute(cov2, frame)), na_action_name(given$na.action)
  )
  given
}

crr <- function(ftime, fstatus, cov1 = NULL, cov2 = NULL, tf = NULL, cengroup = NULL, failcode = 1, cencode = 0,
                subset = NULL, na.action = na.omit, gtol = 1e-06, maxiter = 10, init = NULL, variance = TRUE) {
  given <- crr_arguments(environment())
  fit <- run("crr", c(given, list(maxiter = maxiter, init = init)))
  # As in cmprsk, a function of time goes by the name of its column if it has one.
  if (!is.null(labels <- colnames(given$tf$values))) {
    colnames(fit$tfs) <- labels
    named <- ncol(as.data.frame(given$cov1)) + which(nzchar(labels))
    names(fit$coef)[named] <- paste0(names(given$cov2), "*", labels)[nzchar(labels)]
  }
  fit$call <- match.call()
  fit
}

coef.crr <- function(object, ...) object$coef

vcov.crr <- function(object, ...) structure(object$var, dimnames = rep(list(names(object$coef)), 2))

summary.crr <- function(object, conf.int = 0.95, digits = max(options()$digits - 5, 2), ...) {
  estimate <- c(object$coef)
  error <- sqrt(diag(object$var))
  tails <- (1 + c(-1, 1) * conf.int) / 2
  limits <- exp(estimate + outer(error, setNames(qnorm(tails), paste0(100 * tails, "%"))))
  z <- estimate / error
  structure(c(object[c("call", "converged", "n", "n.missing", "loglik")], list(
    coef = cbind(coef = estimate, "exp(coef)" = exp(estimate), "se(coef)" = error, z = z, "p-value" = signif(2 * (1 - pnorm(abs(z))), digits)),
    conf.int = cbind("exp(coef)" = exp(estimate), "exp(-coef)" = exp(-estimate), limits),
    logtest = c(test = 2 * (object$loglik - object$loglik.null), df = length(estimate))
  )), class = "summary.crr")
}

print.summary.crr <- function(x, digits = max(options()$digits - 4, 3), ...) {
  cat("Competing Risks Regression\n\nCall:", deparse(x$call), "", sep = "\n")
  if (!x$converged) {
    cat("crr converged:", x$converged, "\n")
    return(invisible(x))
  }
  for (table in x[c("coef", "conf.int")]) {
    print(table, digits = digits)
    cat("\n")
  }
  cat("Num. cases = ", x$n, if (x$n.missing) sprintf(" (%d cases omitted due to missing values)", x$n.missing), "\n", sep = "")
  cat("Pseudo Log-likelihood =", format(x$loglik, digits = digits), "\n")
  cat("Pseudo likelihood ratio test = ", format(round(x$logtest[[1]], 2), digits = digits), "  on ", x$logtest[[2]], " df,\n", sep = "")
  invisible(x)
}

print.crr <- function(x, ...) {
  error <- sqrt(diag(x$var))
  cat("convergence: ", x$converged, "\n")
  parts <- list(coefficients = signif(x$coef, 4), "standard errors" = signif(error, 4), "two-sided p-values" = signif(2 * (1 - pnorm(abs(x$coef) / error)), 2))
  for (name in names(parts)) {
    cat(name, ":\n", sep = "")
    print(parts[[name]], ...)
  }
  invisible(x)
}

predict.crr <- function(object, cov1 = NULL, cov2 = NULL, ...) {
  run("predict.crr", list(object = unclass(object)[c("coef", "tfs", "uftime", "bfitj")], cov1 = cov1, cov2 = cov2, ...))
}

# As in cmprsk, the first value of a style stands for all if there are too few.
for_each <- function(style, n) if (length(style) < n) rep(style[1], n) else style[seq_len(n)]

draw_curves <- function(curves, type, lty, color, lwd, frame, others) {
  draw(plot, c(list(x = NA), frame), others)
  n <- length(curves)
  Map(function(curve, ...) lines(curve[[1]], curve[[2]], type = type, ...), curves, lty = for_each(lty, n), col = for_each(color, n), lwd = for_each(lwd, n))
}

plot.predict.crr <- function(x, lty = 1:(ncol(x) - 1), color = 1, ylim = c(0, max(x[, -1])), xmin = 0, xmax = max(x[, 1]), ...) {
  shown <- x[x[, 1] < xmax, , drop = FALSE]
  curves <- lapply(seq_len(ncol(x))[-1], function(k) list(c(xmin, shown[, 1], xmax), c(0, shown[, k], step_values(x[, 1], x[, k], xmax))))
  frame <- list(xlim = c(xmin, xmax), ylim = ylim, xlab = "Time", ylab = "Cumulative incidence")
  draw_curves(curves, "s", lty, color, if (is.null(list(...)$lwd)) 1 else list(...)$lwd, frame, list(...))
  invisible(x)
}

cuminc_arguments <- function(frame) {
  given <- mget(names(formals(cuminc)), frame)
  given$na.action <- na_action_name(given$na.action)
  # R's collation orders the curves, and scripts label them by their place.
  for (name in c("group", "fstatus")) if (is.character(given[[name]])) given[[name]] <- factor(given[[name]])
  given
}

cuminc <- function(ftime, fstatus, group = NULL, strata = NULL, rho = 0, cencode = 0, subset = NULL, na.action = na.omit) {
  run("cuminc", cuminc_arguments(environment()))
}

curves_of <- function(x) if (is.null(names(x))) unclass(x) else unclass(x)[names(x) != "Tests"]

last_time <- function(curves) max(unlist(lapply(curves, `[[`, 1)))

timepoints <- function(w, times) run("timepoints", list(w = curves_of(w), times = times))

"[.cuminc" <- function(x, i, ...) structure(unclass(x)[i], class = "cuminc")

print.cuminc <- function(x, ntp = 4, maxtime = last_time(curves_of(x)), ...) {
  if (!is.null(x$Tests)) {
    cat("Tests:\n")
    print(x$Tests)
  }
  times <- pretty(c(0, maxtime), ntp + 1)
  cat("Estimates and Variances:\n")
  print(timepoints(x, times[-c(1, length(times))]), ...)
  invisible(x)
}

plot.cuminc <- function(x, main = " ", curvlab, ylim = c(0, 1), xlim, wh = 2, xlab = "Years", ylab = "Probability",
                        lty = 1:length(x), color = 1, lwd = par("lwd"), ...) {
  curves <- curves_of(x)
  n <- length(curves)
  if (missing(curvlab)) curvlab <- if (is.null(names(curves))) seq_len(n) else names(curves)
  if (missing(xlim)) xlim <- c(0, last_time(curves))
  if (length(wh) != 2) wh <- c(xlim[1], ylim[2])
  if (!is.null(list(...)$col)) color <- list(...)$col
  draw_curves(curves, "l", lty, color, lwd, list(xlim = xlim, ylim = ylim, xlab = xlab, ylab = ylab, main = main), list(...))
  legend(wh[1], wh[2], curvlab, lty = for_each(lty, n), col = for_each(color, n), lwd = for_each(lwd, n), bty = "n")
  invisible(x)
}
