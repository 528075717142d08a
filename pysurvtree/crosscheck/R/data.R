# From the user's columns to the rows of the analysis.

as_number <- function(x) as.numeric(if (is.factor(x)) as.character(x) else x)

# R finds its own knots. Its poly takes no missing values, so those are set aside.
ns <- splines::ns
bs <- splines::bs
rcs <- function(...) rms::rcs(...)
poly <- function(x, ...) stats::poly(x[!is.na(x)], ...)[match(seq_along(x), which(!is.na(x))), , drop = FALSE]
as_columns <- function(basis) I(matrix(unclass(basis), NROW(basis)))

# One line for each row. A column's numbers are rounded to `bits` binary places, so that a text file keeps them.
row_texts <- function(data, bits) {
  texts <- Map(function(x, bits) {
    if (is.logical(x) || is.numeric(x)) {
      step <- 2^(pmax(floor(log2(abs(x))), -1022) - bits)
      if (bits < 52) x <- ifelse(is.finite(x), sign(x) * floor(abs(x) / step + 0.5) * step, x)
      x <- ifelse(is.na(x), NA, sprintf("%.17g", x + 0))
    }
    replace(trimws(enc2utf8(as.character(x))), is.na(x), "")
  }, data, bits)
  do.call(paste, c(unname(texts), sep = "\x1f"))
}

# `hashes` are pysurvtree's, by the name of R's function. The first that this R has is compared.
check_digest <- function(name, hashes, data, bits) {
  method <- intersect(names(hashes), getNamespaceExports("tools"))[1]
  path <- tempfile()
  on.exit(unlink(path))
  text <- file(path, "wb")
  writeLines(sort(row_texts(data, bits), method = "radix"), text, useBytes = TRUE)
  close(text)
  found <- unname(getExportedValue("tools", method)(path))
  is_equal <- found == hashes[[method]]
  note <- if (is_equal) found else sprintf("These are not the data that were audited: %s in place of %s.", found, hashes[[method]])
  record(name, if (is_equal) "passed" else "failed", sprintf("tools::%s of the sorted rows as text", method), note, kind = "count")
}

# The audit names rows by their numbers, so a file's rows are put in the order that it had.
in_order <- function(data, bits, places) {
  if (nrow(data) == length(places)) data[order(row_texts(data, bits), method = "radix")[places], , drop = FALSE] else data
}

as_label <- function(x) {
  if (!is.numeric(x)) return(ifelse(trimws(x) == "", NA, as.character(x)))
  ifelse(is.na(x), NA, ifelse(x == round(x), sprintf("%.0f", x + 0), sprintf("%.15g", x)))
}

# Each value's place among the labels. 1, "1" and "1.0" are one label, and so are TRUE, "True" and failing those 1.
codes_of <- function(x, labels, unknown_as_missing = FALSE) {
  x <- as_label(x)
  codes <- match(x, labels)
  for (read in list(as.numeric, as.logical, function(x) ifelse(is.na(as.logical(x)), as.numeric(x), as.logical(x)))) {
    open <- is.na(codes)
    codes[open] <- suppressWarnings(match(read(x[open]), read(labels), incomparables = NA))
  }
  if (!unknown_as_missing && any(is.na(codes) & !is.na(x))) stop("The data hold a level that the fit does not have.")
  codes
}

categories <- function(x, labels, ordered = FALSE, ...) factor(labels[codes_of(x, labels, ...)], labels, ordered = ordered)

cause_codes <- function(x, censored, causes) codes_of(x, c(causes, censored)) %% (length(causes) + 1)

numbered <- function(x) match(x, unique(x))

crossed <- function(names, ...) do.call(paste, c(Map(paste0, names, ifelse(nzchar(names), "=", ""), lapply(list(...), as_label)), sep = ", "))

# Times that differ only by rounding are merged once, since cmprsk would not merge them.
merge_times <- function(d) {
  if (is.null(d[["entry"]])) {
    d$time <- aeqSurv(Surv(d$time, d$status > 0))[, 1]
  } else {
    y <- aeqSurv(Surv(d$entry, d$time, d$status > 0))
    d$entry <- y[, 1]
    d$time <- y[, 2]
  }
  d
}

# Whole weights as copies, for the functions that take no weights.
repeated <- function(d) {
  d <- d[rep(seq_len(nrow(d)), d$w), ]
  d$w <- 1
  d
}

# A value that exceeds a threshold only by rounding, as after a text file, stays on its side.
near <- function(threshold) threshold + 1e-13 * abs(threshold)

# The one of the values that differs from this number only by rounding, if there is one.
meant <- function(x, number) {
  closest <- x[which.min(abs(x - number))]
  if (closest <= near(number) && number <= near(closest)) closest else number
}

# For a tree, values that differ only by rounding are one value, the largest of them.
merge_close <- function(x) {
  values <- sort(unique(x))
  largest <- values[c(values[-1] > near(near(values[-length(values)])), TRUE)[seq_along(values)]]
  largest[findInterval(x, largest, left.open = TRUE) + 1]
}

# Sampling weights, on the scale at which the robust and the model's variance of a score agree.
rescaled <- function(d, event = d$event) {
  if (!any(event)) return(d$w)
  d$event <- event
  spread <- coxph(outcome_of(d) ~ 1, weights = d$w, ties = "breslow", robust = FALSE)$residuals^2 + 1e-12 * event
  d$w * sum(d$w * spread) / sum(d$w^2 * spread)
}

# Whether a row starts after an event of its subject in its stratum.
after_event <- function(d) ave(ifelse(d$status > 0, d$time, Inf), d$subject, d$s, FUN = min) <= d$entry

# A row that is censored exactly at a time of scoring is free of events then, as it would be if censored just later.
censored_later <- function(d, at) {
  transform(d, time = time + (status == 0 & time %in% at) * min(diff(sort(unique(c(time, at, 2 * max(time) + 1))))) / 2)
}
