# Calling the Python package. Arguments and results cross serialised, so nothing holds a Python object.

engine <- function() {
  command <- Sys.which("pysurvtree")
  if (!reticulate::py_available() && !nzchar(Sys.getenv("RETICULATE_PYTHON")) && nzchar(command)) {
    beside <- Filter(file.exists, file.path(dirname(command), c("python", "python.exe", "../python.exe")))
    if (length(beside)) reticulate::use_python(beside[1], required = FALSE)
  }
  tryCatch(reticulate::import("pysurvtree.r.bridge"), error = function(error) {
    stop("The Python package pysurvtree was not found. Install it, and set RETICULATE_PYTHON to its Python. ",
         conditionMessage(error), call. = FALSE)
  })
}

# A column keeps the attributes that give its values their meaning. The other side refuses one that it cannot read,
# but only if it is used. Value labels stay behind, so that a formula compares the codes, as it does in R.
# So do a difftime's units, unless it is marked for checking, since the original packages take its numbers as they are.
plain_column <- function(x) {
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (!is.atomic(x)) return(list())
  if (is.character(x)) x <- `attributes<-`(enc2utf8(as.vector(unclass(x))), attributes(x))
  if (is.factor(x)) attr(x, "levels") <- enc2utf8(levels(x))
  kept <- attributes(x)[intersect(names(attributes(x)), c("class", "levels", "dim", "na_values", "na_range"))]
  if (isTRUE(attr(x, "check_units"))) kept$units <- attr(x, "units")
  `attributes<-`(x, kept)
}

# Only what the other side understands: columns, matrices, and lists of them.
plain <- function(x) {
  if (is.function(x) || is.environment(x) || is.language(x)) stop("Only data can be passed to this argument.", call. = FALSE)
  if (is.data.frame(x)) return(structure(lapply(unclass(x), plain_column), class = "data.frame", row.names = c(NA, -nrow(x))))
  if (is.list(x) && !inherits(x, "POSIXlt")) return(lapply(Filter(Negate(is.null), x), plain))
  plain_column(if (length(dim(x)) == 1) `dim<-`(x, NULL) else x)
}

run <- function(name, arguments, model = NULL) {
  if (!all(nzchar(names(arguments)))) stop("Name the further arguments of ", name, ".", call. = FALSE)
  answer <- engine()$call(name, serialize(plain(arguments), NULL, version = 2), model)
  if (!is.null(answer$error)) stop(answer$error, call. = FALSE)
  for (text in answer$warnings) warning(text, call. = FALSE)
  value <- unserialize(answer$value)
  if (name == "rfsrc") value$model <- answer$model
  if (name == "tune" && !is.null(answer$model)) value$rf$model <- answer$model
  value
}

# So that set.seed makes a fit repeatable.
seed_or_drawn <- function(seed) if (is.null(seed)) sample.int(.Machine$integer.max, 1) else seed

# The formula as text. prodlim's Hist stands for Surv.
formula_text <- function(formula) {
  formula <- as.formula(formula)
  if (length(formula) == 3 && is.call(formula[[2]]) && deparse(formula[[2]][[1]]) %in% c("Hist", "prodlim::Hist")) {
    formula[[2]][[1]] <- quote(Surv)
  }
  paste(deparse(formula, width.cutoff = 500, control = c("keepNA", "digits17")), collapse = " ")
}

# As in a model frame, what the data lack is looked up where the formula was written.
with_variables <- function(data, formula) {
  if (is.null(data)) return(NULL)
  data <- as.data.frame(data)
  formula <- as.formula(formula)
  for (name in setdiff(all.vars(formula), c(names(data), ".", "T", "F"))) {
    value <- get0(name, environment(formula))
    if (is.atomic(value) && length(value) %in% c(1, nrow(data))) data[[name]] <- value
  }
  data
}

step_values <- function(time, value, at, start = 0) c(start, value)[findInterval(at, time) + 1]
