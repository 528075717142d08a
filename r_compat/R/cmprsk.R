na_action_name <- function(na.action) {
  na.action <- match.fun(na.action)
  if (identical(na.action, na.omit)) return("na.omit")
  if (identical(na.action, na.fail)) "na.fail" else stop("na.action must be na.omit or na.fail.", call. = FALSE)
}

# Columns without a name are called after the argument's expression, as in cmprsk.
covariates <- function(x, expression) {
  if (is.null(x)) return(NULL)
  if (is.data.frame(x)) x <- do.call(data.frame, c(x, check.names = FALSE)) # spreads matrix columns out
  given <- colnames(x)
  names <- paste0(deparse(expression)[1], seq_len(NCOL(x)))
  names[nzchar(given)] <- given[nzchar(given)]
  setNames(as.data.frame(x), make.unique(names))
}

crr <- function(ftime, fstatus, cov1 = NULL, cov2 = NULL, tf = NULL, cengroup = NULL, failcode = 1, cencode = 0,
                subset = NULL, na.action = na.omit, ...) {
  if (!is.null(tf)) {
    rows <- complete.cases(ftime, fstatus, cov1, cov2, cengroup) & as.character(fstatus) == as.character(failcode)
    if (!is.null(subset)) rows <- rows & seq_along(rows) %in% seq_along(rows)[subset]
    time <- sort(unique(as.numeric(ftime[rows])))
    tf <- list(time = time, values = as.matrix(tf(time)))
  }
  fit <- run("crr", list(
    ftime = ftime, fstatus = fstatus, cov1 = covariates(cov1, substitute(cov1)), cov2 = covariates(cov2, substitute(cov2)),
    tf = tf, cengroup = cengroup, failcode = failcode, cencode = cencode, subset = subset,
    na.action = na_action_name(na.action), ...
  ))
  fit$call <- match.call()
  fit
}

coef.pysurvtree_crr <- function(object, ...) object$coef

vcov.pysurvtree_crr <- function(object, ...) structure(object$var, dimnames = rep(list(names(object$coef)), 2))

summary.pysurvtree_crr <- function(object, conf.int = 0.95, digits = 3, ...) {
  estimate <- object$coef
  error <- sqrt(diag(object$var))
  tails <- (1 + c(-1, 1) * conf.int) / 2
  limits <- exp(estimate + outer(error, setNames(qnorm(tails), paste0(100 * tails, "%"))))
  z <- estimate / error
  structure(c(object[c("call", "converged", "n", "n.missing", "loglik")], list(
    coef = cbind(coef = estimate, "exp(coef)" = exp(estimate), "se(coef)" = error, z = z, "p-value" = 2 * pnorm(-abs(z))),
    conf.int = cbind("exp(coef)" = exp(estimate), "exp(-coef)" = exp(-estimate), limits),
    logtest = c(test = 2 * (object$loglik - object$loglik.null), df = length(estimate))
  )), digits = digits, class = "summary.pysurvtree_crr")
}

print.summary.pysurvtree_crr <- function(x, digits = attr(x, "digits"), ...) {
  cat("Fine-Gray regression on", x$n, "rows", if (x$n.missing) sprintf("(%d left out for missing values)", x$n.missing), "\n\n")
  print(x$coef, digits = digits, ...)
  cat("\n")
  print(x$conf.int, digits = digits, ...)
  cat(sprintf("\nPseudo-log-likelihood %.2f; pseudo-likelihood ratio %.3g on %d df\n", x$loglik, x$logtest[1], x$logtest[2]))
  invisible(x)
}

print.pysurvtree_crr <- function(x, digits = 4, ...) {
  print(summary(x)$coef, digits = digits, ...)
  invisible(x)
}

predict.pysurvtree_crr <- function(object, cov1 = NULL, cov2 = NULL, ...) {
  fit <- c(unclass(object)[c("coef", "tfs", "uftime", "bfitj")], classes = "crr")
  structure(run("predict", list(object = fit, cov1 = cov1, cov2 = cov2, ...)), class = c("pysurvtree_crr_prediction", "predict.crr"))
}

draw_curves <- function(curves, lty, color, lwd, ...) {
  plot(NA, ...)
  Map(function(curve, ...) lines(curve$time, curve$est, type = "s", ...), curves,
      lty = rep_len(lty, length(curves)), col = rep_len(color, length(curves)), lwd = rep_len(lwd, length(curves)))
}

plot.pysurvtree_crr_prediction <- function(x, lty = seq_len(ncol(x) - 1), color = 1, ylim = c(0, max(x[, -1])), xmin = 0,
                                           xmax = max(x[, 1]), xlab = "Time", ylab = "Cumulative incidence", lwd = 1, ...) {
  curves <- lapply(seq_len(ncol(x))[-1], function(k) list(time = c(xmin, x[, 1], xmax), est = c(0, x[, k], x[nrow(x), k])))
  draw_curves(curves, lty, color, lwd, xlim = c(xmin, xmax), ylim = ylim, xlab = xlab, ylab = ylab, ...)
  invisible(x)
}

cuminc <- function(ftime, fstatus, group = NULL, strata = NULL, rho = 0, cencode = 0, subset = NULL, na.action = na.omit) {
  na.action <- na_action_name(na.action)
  run("cuminc", as.list(environment()))
}

curves_of <- function(x) unclass(x)[names(x) != "Tests"]

timepoints <- function(w, times) run("timepoints", list(w = curves_of(w), times = times))

"[.pysurvtree_cuminc" <- function(x, i) structure(unclass(x)[i], class = class(x))

print.pysurvtree_cuminc <- function(x, ntp = 4, maxtime = max(unlist(lapply(curves_of(x), `[[`, "time"))), ...) {
  if (!is.null(x$Tests)) {
    cat("Gray's tests:\n")
    print(x$Tests, ...)
  }
  times <- pretty(c(0, maxtime), ntp + 1)
  print(timepoints(x, times[times > 0 & times <= maxtime]), ...)
  invisible(x)
}

plot.pysurvtree_cuminc <- function(x, main = "", curvlab = names(curves), ylim = c(0, 1), xlim = c(0, end), wh = c(xlim[1], ylim[2]),
                                   xlab = "Time", ylab = "Cumulative incidence", lty = seq_along(curves), color = 1, lwd = 1, col = color, ...) {
  curves <- curves_of(x)
  end <- max(unlist(lapply(curves, `[[`, "time")))
  draw_curves(curves, lty, col, lwd, xlim = xlim, ylim = ylim, xlab = xlab, ylab = ylab, main = main, ...)
  legend(wh[1], wh[length(wh)], curvlab, lty = lty, col = col, lwd = lwd, bty = "n")
  invisible(x)
}
