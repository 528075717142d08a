# Reading the data file, for an audit that runs without Python.

read_text_table <- function(path, layout) {
  text <- iconv(list(readBin(path, "raw", file.size(path))), layout$encoding, "UTF-8")
  lines <- strsplit(sub("^\ufeff", "", text), "\r\n|\r|\n")[[1]]
  if (layout$header_lacks_row_names) lines[layout$header_line] <- paste0('""', layout$separator, lines[layout$header_line])
  cells <- read.table(
    text = lines[layout$header_line:length(lines)], sep = layout$separator, quote = "\"", comment.char = "",
    colClasses = "character", na.strings = character(), fill = TRUE, blank.lines.skip = FALSE, encoding = "UTF-8"
  )
  cells[] <- lapply(cells, function(x) trimws(gsub("[\u00a0\u202f]", " ", x), whitespace = "[\\h\\v]"))
  n_filled <- rowSums(cells != "")
  # Under the table and a blank line there may be notes: lines of several words in a single cell.
  is_note <- n_filled == 1 & grepl("\\s", do.call(paste0, unname(cells)))
  last <- max(which(n_filled > 0 & !is_note), which(n_filled > 0)[2], na.rm = TRUE)
  if (last < nrow(cells) && n_filled[last + 1] == 0) n_filled[-seq_len(last)] <- 0
  table <- cells[-1, ][n_filled[-1] > 0, ]
  table[] <- lapply(table, function(x) replace(x, x %in% layout$missing, NA))
  setNames(table, unlist(cells[1, ]))
}

read_data <- function(path, layout) {
  if (is.data.frame(path)) return(path)
  if (is.na(path)) stop("Name the data file: Rscript audit.R data.csv, and after it that of any test sample.")
  if (!grepl("[.]rd(s|a|ata)$", path, ignore.case = TRUE)) return(read_text_table(path, layout))
  if (grepl("[.]rds$", path, ignore.case = TRUE)) objects <- readRDS(path) else load(path, objects <- new.env())
  if (is.data.frame(objects)) objects else Filter(is.data.frame, as.list(objects, all.names = TRUE))[[1]]
}

# A file that lacks a column, or holds another kind of value in it, is not the one that was audited.
or_failed <- function(columns) {
  tryCatch(columns, error = function(error) {
    section("Data")
    record("Reading the columns", "failed", note = conditionMessage(error))
    conclude()
    stop(error)
  })
}

plain_number <- function(x, decimal) {
  chartr(",\u2212", ".-", gsub(if (decimal == ".") "[ ',]" else "[ '.]", "", x))
}

as_days <- function(x, format) {
  if (!is.character(x)) return(as.numeric(as.POSIXct(x, tz = "UTC")) / 86400)
  Sys.setlocale("LC_TIME", "C")
  if (!length(format)) {
    x <- paste0(sub("T", " ", x), ifelse(grepl(":", x), ":00", " 00:00:00"))
    format <- "%Y-%m-%d %H:%M:%OS"
  }
  as.numeric(as.POSIXct(x, tz = "UTC", format = format)) / 86400
}

# The column that is spelt alike, or else the only one that differs in case alone.
place_of <- function(name, header) {
  places <- which(header == name)
  if (!length(places)) places <- which(tolower(header) == tolower(name))
  if (length(places) != 1) stop("The data have ", if (length(places)) "more than one" else "no", " column ", name)
  places
}

# bit64 keeps each integer in the bits of a double. Its digits are found here in two halves, each of which is exact.
integer64_text <- function(x) {
  words <- matrix(readBin(writeBin(x, raw(), endian = "big"), "integer", 4 * length(x), 2, FALSE, "big"), 4)
  negative <- words[1, ] >= 2^15
  words[, negative] <- 65535 - words[, negative] + c(0, 0, 0, 1)
  high <- low <- 0
  for (word in 1:4) {
    low <- low * 2^16 + words[word, ]
    high <- high * 2^16 + low %/% 1e9
    low <- low %% 1e9
  }
  text <- paste0(ifelse(negative, "-", ""), ifelse(high > 0, sprintf("%.0f%09.0f", high, low), sprintf("%.0f", low)))
  replace(text, text == "-9223372036854775808", NA)
}

# A column's values without its class, whose package may not be installed. haven's missing values are NA.
bare_values <- function(x, labelled) {
  if (is.factor(x)) return(levels(x)[unclass(x)])
  values <- as.vector(unclass(x))
  if (inherits(x, "integer64")) return(integer64_text(values))
  range <- attr(x, "na_range")
  declared <- function(codes) codes %in% attr(x, "na_values") | if (length(range)) codes >= range[1] & codes <= range[2] else FALSE
  values[which(declared(values))] <- NA
  labels <- attr(x, "labels", exact = TRUE)
  if (!labelled || is.null(names(labels))) return(values)
  labels <- labels[!is.na(labels) & !declared(labels)]
  codes <- unique(c(labels, values[!is.na(values)]))
  shown <- c(trimws(names(labels)), as_label(codes[seq_along(codes) > length(labels)]))
  ifelse(shown %in% shown[duplicated(shown)], paste0(shown, " (", as_label(codes), ")"), shown)[match(values, codes)]
}

column <- function(table, name, kind, layout) {
  header <- trimws(names(table))
  place <- place_of(name, header)
  x <- .subset2(table, place)
  if (kind == "date") return(as_days(if (is.factor(x)) as.character(x) else x, layout$date_formats[layout$dated == header[place]]))
  if (kind == "duration" && inherits(x, "difftime")) return(as.numeric(x, units = "days"))
  x <- bare_values(x, labelled = kind == "text")
  if (kind == "text") return(as_label(x))
  value <- if (kind == "logical") as.logical(x) else as.numeric(if (is.numeric(x)) x else plain_number(x, layout$decimal))
  if (any(is.na(value) & !is.na(x))) stop("The column ", name, " does not hold values of the kind ", kind)
  value
}
