# Runs the survival examples of the installed help pages of randomForestSRC and cmprsk, and compares the results.
#
#     Rscript help_pages.R extract FOLDER
#     Rscript help_pages.R run FOLDER EXAMPLE ARM SEEDS
#     Rscript help_pages.R compare FOLDER

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[2]
packages <- c("randomForestSRC", "cmprsk")
growers <- c("rfsrc", "rfsrc.fast", "rfsrc.cart", "rfsrc.anonymous", "holdout.vimp", "tune", "tune.nodesize", "impute", "impute.learn")
drawing <- c("plot", "lines", "matplot", "matlines", "legend", "par", "rug", "boxplot", "cat", "data", "library", "set.seed", "unlink", "plot.competing.risk")

called <- function(statement) if (is.call(statement)) deparse(statement[[1]])[1] else ""

assigned <- function(statement) if (called(statement) %in% c("<-", "=")) all.vars(statement[[2]])[1] else character()

# An example that needs a package stands inside `if (library(...))`.
flattened <- function(statement) {
  if (called(statement) != "if" || !"library" %in% all.names(statement[[2]])) return(list(statement))
  c(statement[[2]], do.call(c, lapply(as.list(statement[[3]])[-1], flattened)))
}

grows_other_family <- function(statement) {
  if (!is.call(statement)) return(FALSE)
  formulas <- Filter(function(part) called(part) == "~", as.list(statement)[-1])
  is_other <- called(statement) %in% growers && length(formulas) && !"Surv" %in% all.names(formulas[[1]])
  is_other || any(vapply(Filter(is.call, as.list(statement)), grows_other_family, TRUE))
}

# Without the forests for regression and classification, and all that uses them.
survival_part <- function(statements) {
  others <- character()
  Filter(function(statement) {
    used <- all.vars(if (length(assigned(statement))) statement[[3]] else statement)
    is_other <- grows_other_family(statement) || any(used %in% others)
    others <<- if (is_other) c(others, assigned(statement)) else setdiff(others, assigned(statement))
    !is_other
  }, statements)
}

# A page's examples are parted by headings between two rules of dashes.
examples_of <- function(page, name, package) {
  code <- capture.output(tools::Rd2ex(page, commentDonttest = FALSE, commentDontrun = FALSE))
  sections <- split(code, cumsum(grepl("^\\s*#+\\s*-{10,}", code)))
  found <- list()
  loading <- list()
  for (section in sections) {
    statements <- do.call(c, lapply(parse(text = section, keep.source = FALSE), flattened))
    own <- survival_part(statements)
    if (length(own) && (package == "cmprsk" || "Surv" %in% unlist(lapply(own, all.names)))) {
      loads <- any(vapply(own, called, "") == "data")
      found <- c(found, list(list(package = package, statements = c(if (!loads) loading, own))))
    }
    loading <- c(loading, Filter(function(statement) called(statement) == "data", statements))
  }
  setNames(found, if (length(found) > 1) paste(name, seq_along(found)) else rep(name, length(found)))
}

extract <- function() {
  examples <- do.call(c, lapply(packages, function(package) {
    pages <- tools::Rd_db(package)
    do.call(c, unname(Map(examples_of, pages, sub("([.]rfsrc)?[.]Rd$", "", names(pages)), package)))
  }))
  saveRDS(examples, file.path(folder, "examples.rds"))
  cat(names(examples), sep = "\n")
}

# An object's parts by their paths, each with its class, shape, labels and numbers.
parts_of <- function(x, path) {
  kind <- setdiff(if (is.numeric(x) && !is.object(x)) "numeric" else class(x), "pysurvtree_rfsrc")
  if (is.null(x) || is.function(x) || is.language(x) || is.environment(x)) return(if (!is.null(x)) setNames(list(list(class = kind[1])), path))
  if (!is.list(x)) {
    labels <- if (is.null(dim(x))) names(x) else Filter(length, dimnames(x))
    own <- list(class = kind, shape = if (is.null(dim(x))) length(x) else dim(x), labels = if (length(labels)) unname(labels))
    return(setNames(list(c(own, if (is.numeric(x) || is.logical(x)) list(values = as.numeric(x)))), path))
  }
  fields <- unclass(x)[setdiff(seq_along(x), which(names(x) %in% c("call", "forest", "ctime.internal", "ctime.external")))]
  names <- if (is.null(names(fields))) seq_along(fields) else names(fields)
  c(setNames(list(list(class = kind)), path), do.call(c, unname(Map(parts_of, fields, paste0(path, "$", names)))))
}

run <- function(name, arm, n_seeds) {
  example <- readRDS(file.path(folder, "examples.rds"))[[name]]
  options(rf.cores = 1, mc.cores = 1, viewer = function(...) NULL, pysurvtree.use.uno = if (arm == "shifted") "shifted" else TRUE)
  library(if (arm == "original") example$package else "pysurvtree", character.only = TRUE)
  pdf(NULL)
  is_random <- function(statement) any(all.names(statement) %in% c(growers, "predict", "vimp", "subsample", "get.brier.survival", "plot.survival", "pec"))
  refuse_hand_over <- function(message) if (grepl("randomForestSRC runs", conditionMessage(message))) stop(conditionMessage(message))
  once <- function(seed) {
    rm(list = ls(globalenv()), envir = globalenv())
    do.call(c, lapply(seq_along(example$statements), function(place) {
      statement <- example$statements[[place]]
      # The data and their splits stay the same, so that only the forests' own random numbers vary.
      set.seed(place + 1000 * seed * is_random(statement))
      value <- withCallingHandlers(withVisible(eval(statement, globalenv())), message = refuse_hand_over)
      if (value$visible) print(value$value)
      # Printing a variable, or setting one of its fields, gives nothing new.
      is_repeat <- is.name(statement) || (called(statement) == "print" && is.name(statement[[2]]))
      is_made_elsewhere <- inherits(value$value, c("coxph", "pec", "table"))
      if (!is_repeat && !is_made_elsewhere && !called(statement) %in% drawing) parts_of(value$value, paste0(place, ":", assigned(statement)))
    }))
  }
  seconds <- system.time(runs <- tryCatch(lapply(seq_len(n_seeds) + 100 * (arm != "original"), once), error = conditionMessage))[[3]]
  saveRDS(list(runs = runs, seconds = seconds / n_seeds), file.path(folder, paste(name, arm, "rds", sep = ".")), compress = FALSE)
}

# How far the mean of our runs is from that of the original's, over the distance between its two most distant runs.
spread_ratio <- function(theirs, ours) {
  distance <- function(a, b) sqrt(mean((a - b)^2, na.rm = TRUE))
  centre <- function(runs) rowMeans(do.call(cbind, runs), na.rm = TRUE)
  spread <- max(0, combn(theirs, 2, function(pair) distance(pair[[1]], pair[[2]])), na.rm = TRUE)
  # cmprsk stops its iterations when the score is small, and its printed p-values have two digits.
  floor <- 1e-4 * max(distance(centre(theirs), 0), 1, na.rm = TRUE)
  max(0, distance(centre(theirs), centre(ours)) / max(spread, floor), na.rm = TRUE)
}

compared <- function(theirs, ours) {
  paths <- Reduce(intersect, lapply(theirs, names))
  # Below a list that is a vector on our side, there is nothing more to compare.
  paths <- paths[paths %in% names(ours[[1]]) | !grepl("[$][0-9]+$", paths) | !sub("[$][0-9]+$", "", paths) %in% names(ours[[1]])]
  rows <- lapply(paths, function(path) {
    of <- function(runs, what) lapply(runs, function(run) run[[path]][[what]])
    is_fixed <- function(what) length(unique(of(theirs, what))) == 1
    differs <- function(what) is_fixed(what) && !all(vapply(of(ours, what), function(x) isTRUE(all.equal(x, of(theirs, what)[[1]])), TRUE))
    problem <- if (!all(vapply(ours, function(run) path %in% names(run), TRUE))) "name" else c(Filter(differs, c("class", "shape", "labels")), "")[1]
    has_values <- problem %in% c("", "labels") && is_fixed("shape") && length(of(theirs, "values")[[1]]) && length(unique(of(ours, "shape"))) == 1
    data.frame(path, problem, is_random = !is_fixed("values"), ratio = if (has_values) spread_ratio(of(theirs, "values"), of(ours, "values")) else NA)
  })
  do.call(rbind, rows)
}

compare <- function() {
  read <- function(name, arm) {
    file <- file.path(folder, paste(name, arm, "rds", sep = "."))
    if (file.exists(file)) readRDS(file) else list(runs = "R crashed.", seconds = NA)
  }
  outcomes <- parts <- list()
  for (name in names(readRDS(file.path(folder, "examples.rds")))) {
    theirs <- read(name, "original")
    for (arm in c("original", "default", "shifted")) {
      own <- read(name, arm)
      outcomes <- c(outcomes, list(data.frame(example = name, arm, error = if (is.character(own$runs)) own$runs else "", seconds = own$seconds)))
      if (arm != "original" && is.list(own$runs) && is.list(theirs$runs) && length(theirs$runs[[1]])) {
        parts <- c(parts, list(cbind(example = name, arm, compared(theirs$runs, own$runs))))
      }
    }
  }
  write.csv(do.call(rbind, outcomes), file.path(folder, "outcomes.csv"), row.names = FALSE)
  write.csv(do.call(rbind, parts), file.path(folder, "parts.csv"), row.names = FALSE)
}

# The examples get the global environment to themselves.
program <- list2env(as.list(globalenv()))
for (name in ls(program)) if (is.function(program[[name]])) environment(program[[name]]) <- program
with(program, switch(arguments[1], extract = extract(), run = run(arguments[3], arguments[4], as.integer(arguments[5])), compare = compare()))
