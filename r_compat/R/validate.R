# Auditing a fit against R's own packages. The engine audits the model beneath a result with an original's name, so
# each such result is also compared with what that model gives.

validate <- function(model, data = NULL, report = NULL, ...) {
  r <- list(program = file.path(R.home("bin"), "Rscript"), libraries = paste(.libPaths(), collapse = .Platform$path.sep))
  options <- list(r = r, report = if (!is.null(report)) path.expand(report), ...)
  found <- if (inherits(model, c("crr", "pysurvtree_mst"))) {
    if (!is.null(data) || "test" %in% ...names()) stop("A fit of crr or MST is audited on the arguments of its call, so leave out the data.", call. = FALSE)
    (if (inherits(model, "crr")) validate_crr else validate_mst)(model, parent.frame(), options)
  } else if (inherits(model, "cuminc")) {
    validate_cuminc(model, data, options)
  } else if (is_ours(model)) {
    validate_model(model, data, options)
  } else {
    stop("validate takes a tree, forest, blend or regression that was fitted in R, or the whole result of rfsrc, MST, crr or cuminc.", call. = FALSE)
  }
  structure(found, class = "pysurvtree_audit")
}

# The value of a call, with this function in the place of its own.
called_with <- function(f, call, caller) {
  call[[1]] <- f
  eval(call, caller)
}

# What the engine gets from a call of `original`. `reader` is the code that takes that from the call's frame.
arguments_of <- function(call, original, reader, caller) {
  tryCatch(called_with(as.function(c(formals(original), reader), topenv()), call, caller), error = function(error) {
    stop("validate evaluates the fit's call again, and that failed: ", conditionMessage(error), ". Call it where the ",
         "call's variables exist, or supply them as in with(list(d = rows), validate(fit)).", call. = FALSE)
  })
}

differing_fields <- function(result, again, ...) {
  fields <- setdiff(union(names(result), names(again)), "call")
  is_same <- mapply(function(a, b) isTRUE(all.equal(a, b, tolerance = 1e-9, ...)), unclass(result)[fields], unclass(again)[fields])
  toString(fields[!is_same])
}

validate_crr <- function(fit, caller, options) {
  if (!fit$converged) stop("This crr has not converged, as with maxiter = 0, so it has no estimates to audit.", call. = FALSE)
  given <- arguments_of(fit$call, crr, quote(crr_arguments(environment())), caller)
  differing <- differing_fields(fit, suppressWarnings(called_with(crr, fit$call, caller)))
  run("validate_crr", c(list(given = given, differing = differing), options))
}

validate_mst <- function(fit, caller, options) {
  call <- fit$call
  call[c("seed", "plot.Ga")] <- list(fit[["seed"]], FALSE)
  given <- arguments_of(call, MST, quote(mst_arguments(environment(), parent.frame())), caller)
  figures <- function(fit) {
    trees <- lapply(c(list(tree0 = fit$tree0), fit$best.tree.structure), function(tree) unclass(tree)[c("node", "data", "fitted")])
    list(pruning.info = fit$pruning.info, best.tree.size = unlist(fit$best.tree.size), tree0 = trees[[1]], best.tree.structure = trees[-1])
  }
  differing <- differing_fields(figures(fit), figures(suppressWarnings(called_with(MST, call, caller))))
  run("validate_mst", c(list(given = given, differing = differing), options))
}

validate_cuminc <- function(result, data, options) {
  if (!is.list(data) || is.data.frame(data) || !all(names(data) %in% c("", names(formals(cuminc))))) {
    stop("The result of cuminc has no call, so give its arguments as a list, as in list(ftime = time, fstatus = status, group = arm).", call. = FALSE)
  }
  again <- suppressWarnings(do.call(cuminc, data))
  given <- arguments_of(as.call(c(quote(cuminc), data)), cuminc, quote(cuminc_arguments(environment())), baseenv())
  run("validate_cuminc", c(list(tests = unname(again[["Tests"]]), given = given, differing = differing_fields(result, again)), options))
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
  curves <- c("time.interest", outer(c("predicted", "survival", "chf", "cif"), c("", ".oob"), paste0))
  differing <- if (!inherits(fit, "anonymous")) {
    differing_fields(unclass(fit)[curves], unclass(predict(fit, seed = 1, perf.type = "none"))[curves], check.attributes = FALSE)
  }
  fields <- list(
    event.info = fit$event.info[c("time", "cens", "event.type", "start.time")], predicted.oob = unname(fit$predicted.oob), use.uno = holder$use.uno,
    # The first release had another measure under that name.
    err.rate = if (inherits(model, "rfsrc") && !is.null(fit$predicted.oob)) unname(get.mv.error(fit))
  )
  run("validate_rfsrc", c(list(fields = fields, differing = differing, model = holder$model, data = rows_for(model, data)), options))
}
