# Living beside the original packages, whichever is loaded first.

original_packages <- c("randomForestSRC", "cmprsk", "MST")

# Our forests have the original's class, so one method serves both. Ours passes on what is not its own.
register_forest_methods <- function(...) {
  for (generic in c("predict", "print", "plot")) {
    registerS3method(generic, "rfsrc", get(paste0(generic, ".rfsrc")), topenv(environment(match.fun(generic))))
  }
}

# An original that is attached later would mask our functions, and be handed our fits.
return_to_front <- function(package, ...) {
  if (!"package:pysurvtree" %in% search()) return(invisible())
  suppressWarnings(detach("package:pysurvtree", force = TRUE))
  attachNamespace("pysurvtree")
  packageStartupMessage("pysurvtree stays in front of ", package, ". For the original's functions, write ", package, "::.")
}

.onLoad <- function(...) {
  setHook(packageEvent("randomForestSRC", "onLoad"), register_forest_methods)
  for (package in original_packages) setHook(packageEvent(package, "attach"), return_to_front)
}

is_foreign <- function(object) inherits(object, "rfsrc") && !inherits(object, "pysurvtree_rfsrc")

is_foreign_formula <- function(formula) missing(formula) || !has_survival_outcome(formula)

original <- function(name) {
  if (!requireNamespace("randomForestSRC", quietly = TRUE)) {
    stop("pysurvtree has forests only for outcomes written as Surv(time, status). This call needs the package randomForestSRC.", call. = FALSE)
  }
  getExportedValue("randomForestSRC", name)
}

# Repeats the caller's call with the original's function. A first argument that is a forest is not evaluated again.
hand_over <- function(name, object) {
  caller <- parent.frame(2)
  own <- match.call(sys.function(sys.parent()), sys.call(sys.parent()), envir = caller)
  own[[1]] <- call("::", quote(randomForestSRC), as.name(name))
  original(name)
  if (missing(object)) {
    message("The outcome is not Surv(time, status), so randomForestSRC runs this call.")
    return(eval(own, caller))
  }
  own[[2]] <- quote(.forest)
  names(own)[2] <- ""
  eval(own, list(.forest = object), caller)
}
