# Auditing a fit against R's own packages.

validate <- function(model, data = NULL, report = NULL, ...) {
  r <- list(program = file.path(R.home("bin"), "Rscript"), libraries = paste(.libPaths(), collapse = .Platform$path.sep))
  options <- list(r = r, report = if (!is.null(report)) path.expand(report), ...)
  found <- if (inherits(model, c("crr", "pysurvtree_mst"))) {
    if (!is.null(data) || "test" %in% ...names()) stop("A fit of crr or MST is audited on the arguments of its call, so leave out the data.", call. = FALSE)
    (if (inherits(model, "crr")) validate_crr else validate_mst)(model, parent.frame(), options)
  } else if (inherits(model, "cuminc")) {
    validate_cuminc(model, data, options)
  } else if (inherits(model, "constparty") && !is_ours(model)) {
    stop("Give validate the result of MST, and choose its tree with Ga.", call. = FALSE)
  } else {
    validate_model(model, data, options)
  }
  structure(found, class = "pysurvtree_audit")
}

# What the engine would get if this call of `original` were made now.
arguments_again <- function(call, original, reader, caller) {
  call[[1]] <- as.function(c(formals(original), reader), topenv())
  eval(call, caller)
}

validate_crr <- function(fit, caller, options) {
  given <- arguments_again(fit$call, crr, quote(crr_arguments(environment())), caller)
  run("validate_crr", c(list(fit = unclass(fit)[c("coef", "var")], given = given), options))
}

validate_mst <- function(fit, caller, options) {
  fit$call$seed <- fit[["seed"]]
  given <- arguments_again(fit$call, MST, quote(mst_arguments(environment(), parent.frame())), caller)
  run("validate_mst", c(list(scores = fit$pruning.info$Ga.4, given = given), options))
}

validate_cuminc <- function(result, data, options) {
  if (!is.list(data) || is.data.frame(data)) stop("The result of cuminc has no call, so give its arguments as a list, as in list(time, status, group).", call. = FALSE)
  given <- arguments_again(as.call(c(quote(cuminc), data)), cuminc, quote(cuminc_arguments(environment())), baseenv())
  run("validate_cuminc", c(list(curves = unlist(curves_of(result), use.names = FALSE), tests = unname(result[["Tests"]]), given = given), options))
}

validate_model <- function(model, data, options) {
  holder <- holder_of(model)
  if (is.null(data)) stop("validate needs the data of the fit.", call. = FALSE)
  if (!is.null(options[["test"]])) options[["test"]] <- rows_for(model, options[["test"]])
  if (!inherits(model, "pysurvtree_rfsrc")) return(run("validate", c(list(model = holder$model, data = rows_for(model, data)), options)))
  fit <- current(model)
  if (!inherits(fit, "grow")) stop("validate needs the forest that rfsrc returned.", call. = FALSE)
  # rfsrc has left out the rows with missing values.
  if (nrow(data) > nrow(holder$yvar) && all(rownames(holder$yvar) %in% rownames(data))) data <- as.data.frame(data)[rownames(holder$yvar), ]
  fields <- list(
    event.info = fit$event.info[c("time", "cens", "event.type", "start.time")], predicted.oob = unname(fit$predicted.oob), use.uno = holder$use.uno,
    # The first release had another measure under that name.
    err.rate = if (inherits(model, "rfsrc") && !is.null(fit$predicted.oob)) unname(get.mv.error(fit))
  )
  run("validate_rfsrc", c(list(fields = fields, model = holder$model, data = rows_for(model, data)), options))
}
