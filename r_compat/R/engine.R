# Calling the Python package. Arguments and results cross serialised, so nothing holds a Python object.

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

never_tables <- c(
  "ftime", "fstatus", "group", "strata", "cengroup", "ntree", "mtry", "nodesize", "nodedepth", "nsplit", "sampsize", "splitrule",
  "minsplit", "minevents", "minbucket", "maxdepth"
)

# Only what the other side understands: columns, matrices, and lists of them.
plain <- function(x, name = "") {
  if (is.null(x)) return(NULL)
  if (is.function(x) || is.environment(x) || is.language(x)) stop("Only data can be passed as ", name, ".", call. = FALSE)
  # Indexing a tibble gives a table where a data frame gives a column or a number.
  if (is.data.frame(x) && ncol(x) == 1 && name %in% never_tables) x <- x[[1]]
  if (is.data.frame(x)) return(structure(lapply(unclass(x), plain_column), class = "data.frame", row.names = c(NA, -nrow(x))))
  if (is.list(x) && !inherits(x, "POSIXlt")) return(Map(plain, unclass(x), if (is.null(names(x))) rep(name, length(x)) else names(x)))
  plain_column(if (length(dim(x)) == 1) `dim<-`(x, NULL) else x)
}

# The value of one of the engine's functions. A model that goes with it is in the attribute "model", as saved bytes.
run <- function(name, arguments) {
  if (!all(nzchar(names(arguments)))) stop("Name the further arguments.", call. = FALSE)
  answer <- engine()$call(name, serialize(plain(arguments), NULL, version = 2))
  if (!is.null(answer$error)) stop(answer$error, call. = FALSE)
  for (text in answer$warnings) warning(text, call. = FALSE)
  structure(unserialize(answer$value), model = answer$model)
}

# The arguments that the calling function was given, so that the engine's defaults stand for the rest.
supplied <- function(except = NULL) {
  frame <- parent.frame()
  formal <- names(formals(sys.function(sys.parent())))
  own <- Filter(function(name) !eval(call("missing", as.name(name)), frame), setdiff(formal, c("...", except)))
  c(mget(own, frame), if ("..." %in% formal) eval(quote(list(...)), frame))
}

# A function as the engine takes it.
tabulated <- function(f, at) if (is.function(f)) list(at = at, values = vapply(at, f, 0)) else f

# So that set.seed makes a fit repeatable.
seed_or_drawn <- function(seed) if (is.null(seed)) sample.int(.Machine$integer.max, 1) else seed

n_threads <- function() getOption("rf.cores", -1)

# The formula as text. prodlim's Hist stands for Surv.
formula_text <- function(formula) {
  formula <- as.formula(formula)
  if (has_survival_outcome(formula)) formula[[2]][[1]] <- quote(Surv)
  paste(deparse(formula, width.cutoff = 500, control = c("keepNA", "digits17")), collapse = " ")
}

has_survival_outcome <- function(formula) {
  formula <- as.formula(formula)
  length(formula) == 3 && is.call(formula[[2]]) && deparse(formula[[2]][[1]]) %in% c("Surv", "survival::Surv", "Hist", "prodlim::Hist")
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

# What the formula found outside the data, such as a threshold, is needed again for new rows.
constants_of <- function(formula, data) {
  whole <- with_variables(data, formula)
  Filter(function(values) length(values) == 1, lapply(whole[setdiff(names(whole), names(as.data.frame(data)))], unique))
}

with_constants <- function(data, constants) {
  data <- as.data.frame(data)
  for (name in setdiff(names(constants), names(data))) data[[name]] <- rep(constants[[name]], nrow(data))
  data
}

# A tree predicts from durations in days, so these columns may have no other units.
with_checked_units <- function(data, columns = names(data)) {
  for (name in columns) if (inherits(data[[name]], "difftime")) attr(data[[name]], "check_units") <- TRUE
  data
}

step_values <- function(time, value, at, start = 0) c(start, value)[findInterval(at, time) + 1]
