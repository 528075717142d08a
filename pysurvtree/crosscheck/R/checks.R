# Recording checks. A check that cannot be computed is "not run", and never counts as passed.

audit <- new.env()
audit$checks <- list()
audit$warnings <- character()
audit$fits <- 0
fit <- NULL

section <- function(name) audit$section <- name

count_fit <- function() {
  audit$fits <- audit$fits + 1
  if (!is.null(audit$on_fit)) audit$on_fit()
}

as_text <- function(call) paste(trimws(deparse(call, width.cutoff = 500)), collapse = " ")

# The value, or the error. Warnings go into the record.
attempt <- function(value) {
  withCallingHandlers(tryCatch(value, error = identity), warning = function(warning) {
    audit$warnings <- c(audit$warnings, paste0(audit$section, ": ", trimws(conditionMessage(warning))))
    invokeRestart("muffleWarning")
  })
}

# Keeps a reference fit in `fit`, for the checks that follow.
refit <- function(value) {
  audit$fit_call <- substitute(value)
  count_fit()
  invisible(fit <<- attempt(value))
}

record <- function(name, status, call = "", note = "", ours = NA, reference = NA, difference = NA, kind = "",
                   source = if (grepl("\\bown_\\w+\\(", call)) "own R function" else "R") {
  audit$checks[[length(audit$checks) + 1]] <- list(
    section = audit$section, check = name, status = status, ours = as.numeric(ours),
    reference = as.numeric(reference), difference = as.numeric(difference),
    tolerance = unname(tolerances[kind]), kind = kind,
    source = source, call = call, note = note
  )
}

not_run <- function(name, reason) record(name, "not run", note = reason)

compared <- function(name, how, difference) {
  record(name, if (nzchar(difference)) "failed" else "passed", how, difference, kind = "count", source = "pysurvtree")
}

# A step that the later checks need.
prepare <- function(name, step) {
  result <- attempt(step)
  if (inherits(result, "error")) not_run(name, conditionMessage(result))
}

# The difference is relative to the reference, or to `scale` where that is larger.
# With `at_most`, the reference may be any amount below ours. With `individual`, the values belong to single rows or
# clusters, and only their difference is recorded.
check <- function(name, ours, reference, kind, scale = 1e-3, at_most = FALSE, shown = NULL, individual = FALSE) {
  call <- substitute(reference)
  uses_fit <- "fit" %in% all.vars(call)
  if (identical(call, quote(fit))) call <- audit$fit_call else if (uses_fit) shown <- c(shown, paste("fit <-", as_text(audit$fit_call)))
  call <- paste(c(shown, as_text(call)), collapse = "; ")
  found <- if (uses_fit && inherits(fit, "error")) fit else attempt(list(reference, scale))
  if (inherits(found, "error")) return(record(name, "not run", call, conditionMessage(found), kind = kind))
  note <- attr(found[[1]], "note")
  reference <- as.numeric(found[[1]])
  if (length(reference) != length(ours) || !length(ours)) {
    note <- sprintf("pysurvtree has %d values, and R has %d", length(ours), length(reference))
    return(record(name, "failed", call, note, kind = kind))
  }
  if (all(is.na(reference)) && !all(is.na(ours))) return(record(name, "not run", call, "R gave no value", kind = kind))
  gap <- if (at_most) pmax(reference - ours, 0) else abs(ours - reference)
  difference <- if (kind == "count") gap else gap / pmax(abs(reference), as.numeric(found[[2]]))
  difference[which(gap == 0 | ours == reference | (is.na(ours) & is.na(reference)))] <- 0
  difference[is.na(difference)] <- Inf
  worst <- order(-difference, is.na(ours), -seq_along(ours))[1]
  if (length(ours) > 1) note <- c(note, sprintf("the worst of %d values", length(ours)))
  status <- if (difference[worst] <= tolerances[[kind]]) "passed" else "failed"
  if (individual) ours <- reference <- NA * ours
  record(name, status, call, paste(note, collapse = "; "), ours[worst], reference[worst], difference[worst], kind)
}

all_checks <- function() {
  fields <- names(audit$checks[[1]])
  sapply(fields, function(field) unlist(lapply(audit$checks, `[[`, field)), simplify = FALSE)
}

# Prints the verdict, and ends a script with status 0 only if every check passed.
conclude <- function() {
  checks <- as.data.frame(all_checks())
  counts <- table(factor(checks$status, c("passed", "failed", "not run")))
  verdict <- if (counts[["failed"]]) "FAILED" else if (counts[["not run"]]) "INCOMPLETE" else "PASSED"
  cat(sprintf("%s: %d passed, %d failed, %d not run\n", verdict, counts[1], counts[2], counts[3]))
  for (index in which(checks$status != "passed")) {
    with(checks[index, ], {
      values <- if (is.na(ours) && is.na(reference)) "" else sprintf(" (pysurvtree %.10g, R %.10g)", ours, reference)
      cat(sprintf("%s: %s: %s%s%s\n", status, section, check, values, if (nzchar(note)) paste(":", note) else ""))
    })
  }
  for (text in unique(audit$warnings)) cat("R warned:", text, "\n")
  if (!interactive()) quit(status = as.integer(verdict != "PASSED"))
  checks
}
