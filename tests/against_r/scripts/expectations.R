# Each script runs all its checks, and fails at its end if any did.
options(rf.cores = 1, warn = 1)
pdf(NULL)
failures <- 0

report <- function(check, problem) {
  failures <<- failures + 1
  cat("FAILED:", deparse(check)[1], "\n ", problem, "\n")
}

attempt <- function(value) tryCatch(value, error = function(error) paste("error:", conditionMessage(error)))

expect <- function(holds) if (!isTRUE(found <- attempt(holds))) report(substitute(holds), format(found))

expect_same <- function(ours, theirs, tolerance = 1e-9, label = substitute(ours)) {
  found <- attempt(all.equal(theirs, ours, tolerance = tolerance))
  if (!isTRUE(found)) report(label, found)
}

expect_said <- function(code, pattern, kind = "error") {
  said <- tryCatch({ force(code); "nothing" }, condition = function(condition) if (inherits(condition, kind)) conditionMessage(condition) else class(condition)[2])
  if (!grepl(pattern, said)) report(substitute(code), said)
}

not_passed <- function(audit) with(audit$table[audit$table$status != "passed", ], paste(check, note, collapse = "; "))

finish <- function() quit(status = as.integer(failures > 0))
