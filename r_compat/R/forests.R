# Growing forests and predicting from them, with randomForestSRC's arguments.

# The original takes one number from R's generator for each forest and each prediction. So do we, and a script's later
# samples, such as its folds, are then those that it drew before.
forest_seed <- function(seed = NULL) if (is.null(seed)) ceiling(runif(1) * .Machine$integer.max) else seed

growing_arguments <- function(arguments) {
  if (is.null(arguments[["data"]])) stop("data is missing.", call. = FALSE)
  arguments[["data"]] <- with_variables(arguments[["data"]], arguments[["formula"]])
  arguments[["formula"]] <- formula_text(arguments[["formula"]])
  arguments[["seed"]] <- forest_seed(arguments[["seed"]])
  if (identical(arguments[["na.action"]], na.omit)) arguments[["na.action"]] <- "na.omit"
  # How many rows are usable is known only on the other side.
  if (!is.null(arguments[["sampsize"]])) arguments[["sampsize"]] <- tabulated(arguments[["sampsize"]], seq_len(nrow(arguments[["data"]])))
  for (name in c("ytry", "yvar.wt", "split.wt")) if (is.null(arguments[[name]])) arguments[[name]] <- NULL
  c(arguments, n_jobs = n_threads())
}

scoring_arguments <- function(arguments) {
  if (is.null(arguments[["use.uno"]])) arguments[["use.uno"]] <- getOption("pysurvtree.use.uno", TRUE)
  growing_arguments(with_block_size(arguments))
}

# A block.size of NULL means all the trees.
with_block_size <- function(arguments) {
  if ("block.size" %in% names(arguments) && is.null(arguments[["block.size"]])) arguments[["block.size"]] <- .Machine$integer.max
  arguments
}

with_row_names <- function(fields, names) {
  for (part in c("xvar", "yvar")) if (!is.null(fields[[part]])) rownames(fields[[part]]) <- names
  fields
}

grown_forest <- function(fields, model, call, formula, data) {
  kept <- attr(as.data.frame(data), "row.names")[fields$rows]
  # The engine returns all numbers as doubles.
  for (name in intersect(names(fields$xvar), names(Filter(is.integer, data)))) {
    if (all(fields$xvar[[name]] %% 1 == 0, na.rm = TRUE)) fields$forest$xvar[[name]] <- fields$xvar[[name]] <- as.integer(fields$xvar[[name]])
  }
  forest <- with_row_names(unclass(fields$forest), kept)
  forest[c("model", "constants", "typical")] <- list(model, constants_of(formula, data), fields[["typical"]])
  forest$sampsize <- as.function(c(alist(x = ), call("*", quote(x), fields$sample.share)), baseenv())
  fields[c("rows", "typical", "sample.share")] <- NULL
  fields[c("call", "forest")] <- list(call, forest_object(forest, "forest"))
  forest_object(with_row_names(fields, kept), "grow")
}

session <- new.env()

# The original's weights are right only if the rows of the earliest time come last.
note_other_error_rate <- function(fields) {
  is_earliest <- fields$event.info$time == min(fields$event.info$time)
  is_weighted <- isTRUE(fields$forest$use.uno) && !is.null(fields$forest[["uno.weights"]]) && !is.null(fields[["err.rate"]])
  if (!is_weighted || !is.unsorted(is_earliest) || isTRUE(session$has_noted_weights)) return(invisible())
  session$has_noted_weights <- TRUE
  message("err.rate and importance can differ from those of randomForestSRC 3.6, which gives rows each other's censoring weights. See ?rfsrc.")
}

grow <- function(arguments, call) {
  fields <- run("rfsrc", scoring_arguments(arguments))
  note_other_error_rate(fields)
  grown_forest(fields, attr(fields, "model"), call, arguments[["formula"]], arguments[["data"]])
}

rfsrc <- function(formula, data, ntree = 500, mtry = NULL, ytry = NULL, nodesize = NULL, nodedepth = NULL, splitrule = NULL,
                  nsplit = NULL, importance = FALSE, block.size, bootstrap = "by.root", samptype = "swor", samp = NULL,
                  membership = FALSE, sampsize, na.action = "na.omit", nimpute = 1, ntime = 150, cause, perf.type = NULL,
                  proximity = FALSE, distance = FALSE, forest.wt = FALSE, xvar.wt = NULL, yvar.wt = NULL, split.wt = NULL,
                  case.wt = NULL, case.depth = FALSE, forest = TRUE, use.uno = getOption("pysurvtree.use.uno", TRUE),
                  save.memory = FALSE, var.used = FALSE, split.depth = FALSE, seed = NULL, do.trace = FALSE, ...) {
  if (is_foreign_formula(formula)) return(hand_over("rfsrc"))
  grow(supplied(), match.call())
}

with_defaults <- function(arguments, ...) c(arguments, list(...)[setdiff(...names(), names(arguments))])

rfsrc.fast <- function(formula, data, ntree = 500, nsplit = 10, bootstrap = "by.root",
                       sampsize = function(x) min(x * 0.632, max(150, x^(3 / 4))), samptype = "swor", samp = NULL, ntime = 50, ...) {
  if (is_foreign_formula(formula)) return(hand_over("rfsrc.fast"))
  grow(with_defaults(supplied(), ntime = ntime, sampsize = if (bootstrap == "by.root") sampsize), match.call())
}

rfsrc.cart <- function(formula, data, ntree = 1, mtry = ncol(data), bootstrap = "none", nsplit = 0, ...) {
  if (is_foreign_formula(formula)) return(hand_over("rfsrc.cart"))
  grow(with_defaults(supplied(), ntree = ntree, mtry = mtry, bootstrap = bootstrap, nsplit = nsplit), match.call())
}

rfsrc.anonymous <- function(formula, data, forest = TRUE, ...) {
  if (is_foreign_formula(formula)) return(hand_over("rfsrc.anonymous"))
  arguments <- supplied()
  if (identical(arguments[["na.action"]], "na.impute")) warning("An anonymous forest imputes no rows of its own, so it uses na.omit.", call. = FALSE)
  arguments[c("na.action", "anonymous")] <- list("na.omit", TRUE)
  anonymous <- function(x) {
    x["xvar"] <- list(NULL)
    rownames(x$yvar) <- NULL
    structure(x, class = append(class(x), "anonymous", 3))
  }
  # A call that do.call has built holds the data.
  call <- as.call(lapply(match.call(), function(part) if (is.list(part)) quote(data) else if (inherits(part, "formula")) as.call(as.list(part)) else part))
  fit <- anonymous(grow(arguments, call))
  fit$forest <- anonymous(fit$forest)
  fit
}

# The engine reads only these of a forest's fields.
on_forest <- function(name, object, arguments = list()) {
  forest <- unclass(forest_of(object))
  sent <- forest[intersect(c("model", "time.interest", "use.uno", "perf.type", "typical", "yvar.names", "splitrule"), names(forest))]
  if (!is.null(forest[["uno.weights"]])) sent$uno.weights <- forest[["uno.weights"]]["fit"]
  if (name == "predict" && is.null(arguments[["newdata"]]) && anyNA(forest[["xvar"]])) sent[c("xvar", "yvar")] <- forest[c("xvar", "yvar")]
  run(name, c(list(object = list(forest = sent)), arguments))
}

predicted <- function(object, arguments, call) {
  forest <- forest_of(object)
  newdata <- arguments[["newdata"]]
  if (!is.null(newdata)) arguments[["newdata"]] <- newdata <- with_constants(newdata, forest$constants)
  is_random <- any(c(as.character(arguments[["importance"]]), arguments[["na.action"]]) %in% c("permute", "random", "na.random"))
  seed <- forest_seed(arguments[["seed"]])
  if (is_random) arguments[["seed"]] <- seed
  fields <- on_forest("predict", forest, with_block_size(arguments))
  if (is.null(newdata)) fields[c("xvar", "yvar")] <- unclass(forest)[c("xvar", "yvar")]
  if (!is.null(newdata)) fields <- with_row_names(fields, attr(newdata, "row.names")[fields$rows])
  fields[c("call", "forest")] <- list(call, forest)
  fields$rows <- NULL
  forest_object(fields, "predict")
}

predict.rfsrc <- function(object, newdata, importance = FALSE, get.tree = NULL, block.size, na.action = "na.omit", outcome = "train",
                          perf.type = NULL, proximity = FALSE, forest.wt = FALSE, ptn.count = 0, distance = FALSE, var.used = FALSE,
                          split.depth = FALSE, case.depth = FALSE, seed = NULL, do.trace = FALSE, membership = FALSE, ...) {
  if (is_foreign(object)) return(hand_over("predict.rfsrc", object))
  predicted(object, supplied("object"), match.call())
}

vimp <- function(object, xvar.names, importance = c("anti", "permute", "random"), block.size = 10, joint = FALSE, seed = NULL,
                 do.trace = FALSE, ...) {
  if (is_foreign(object)) return(hand_over("vimp", object))
  method <- if (toupper(importance[1]) == "TRUE") "anti" else match.arg(importance)
  predicted(object, c(supplied(c("object", "importance")), importance = method), match.call())
}

max.subtree <- function(object, max.order = 2, sub.order = FALSE, conservative = FALSE) {
  if (is_foreign(object)) return(hand_over("max.subtree", object))
  invisible(on_forest("max.subtree", object, supplied("object")))
}

var.select <- function(formula, data, object, ...) {
  if (!missing(formula) && inherits(formula, c("rfsrc", "pysurvtree_rfsrc"))) object <- formula
  if (missing(object)) run("var.select", scoring_arguments(supplied("object"))) else on_forest("var.select", object, list(...))
}

tune <- function(formula, data, ...) {
  if (is_foreign_formula(formula)) return(hand_over("tune"))
  found <- run("tune", scoring_arguments(supplied()))
  result <- found[c("results", "optimal")]
  if (!is.null(found$rf)) {
    # With this call, pec and Score refit the chosen forest.
    own <- as.list(match.call())[-1]
    own <- own[intersect(names(own), names(formals(rfsrc)))]
    chosen <- do.call(with_defaults, c(list(own), as.list(found$optimal), nsplit = found$rf$nsplit))
    result$rf <- grown_forest(found$rf, attr(found, "model"), as.call(c(quote(rfsrc.fast), chosen)), formula, data)
  }
  result
}

tune.nodesize <- function(formula, data, ..., trace = TRUE) {
  if (is_foreign_formula(formula)) return(hand_over("tune.nodesize"))
  found <- run("tune.nodesize", scoring_arguments(supplied("trace")))
  if (trace) cat(sprintf("nodesize = %d  error = %.2f%%\n", found$err$nodesize, 100 * found$err$err), "optimal nodesize: ", found$nsize.opt, "\n", sep = "")
  found
}

holdout.vimp <- function(formula, data, ntree = NULL, ...) {
  if (is_foreign_formula(formula)) return(hand_over("holdout.vimp"))
  arguments <- supplied()
  if (is.function(ntree)) arguments[["ntree"]] <- tabulated(function(p) ntree(p, 1), seq_len(ncol(data) + length(all.names(formula))))
  invisible(run("holdout.vimp", scoring_arguments(arguments)))
}

impute <- function(formula, data, ntree = 100, nodesize = 1, nsplit = 10, nimpute = 2, ...) {
  if (!missing(formula) && !has_survival_outcome(formula)) return(hand_over("impute"))
  data <- as.data.frame(data)
  arguments <- supplied()
  arguments <- if (missing(formula)) with_defaults(arguments, seed = seed_or_drawn(NULL), n_jobs = n_threads()) else growing_arguments(arguments)
  filled <- run("impute", arguments)
  for (name in names(filled)) {
    gaps <- is.na(data[[name]])
    values <- filled[[name]][gaps]
    data[[name]][gaps] <- if (is.factor(values)) as.character(values) else values
  }
  invisible(data)
}

get.cindex <- function(time, censoring, predicted, weight = NULL, fast, do.trace = FALSE) {
  run("get.cindex", list(time = time, censoring = censoring, predicted = as.matrix(predicted), weight = weight))
}
