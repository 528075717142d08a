# Reading the data file, for an audit that runs without Python.

read_text_table <- function(path, layout) {
  text <- iconv(list(readBin(path, "raw", file.size(path))), layout$encoding, "UTF-8")
  lines <- strsplit(sub("^\ufeff", "", text), "\r\n|\r|\n")[[1]]
  if (layout$header_lacks_row_names) lines[layout$header_line] <- paste0('""', layout$separator, lines[layout$header_line])
  cells <- read.table(
    text = lines[layout$header_line:length(lines)], sep = layout$separator, quote = "\"", comment.char = "",
    colClasses = "character", na.strings = character(), fill = TRUE, encoding = "UTF-8"
  )
  cells[] <- lapply(cells, function(x) trimws(gsub("[\u00a0\u202f]", " ", x), whitespace = "[\\h\\v]"))
  table <- cells[-1, ][rowSums(cells[-1, ] != "") > 0, ]
  table[] <- lapply(table, function(x) replace(x, x %in% layout$missing, NA))
  setNames(table, unlist(cells[1, ]))
}

read_data <- function(path, layout) {
  if (is.data.frame(path)) return(path)
  if (is.na(path)) stop("Name the data file: Rscript audit.R data.csv, and after it that of any test sample.")
  if (grepl("[.]rds$", path, ignore.case = TRUE)) return(readRDS(path))
  if (!grepl("[.]rda(ta)?$", path, ignore.case = TRUE)) return(read_text_table(path, layout))
  objects <- new.env()
  load(path, objects)
  Filter(is.data.frame, as.list(objects))[[1]]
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

column <- function(table, name, kind, layout) {
  x <- table[[match(name, names(table))]]
  if (is.null(x)) stop("The data have no column ", name)
  if (kind == "text") return(as_label(x))
  if (kind == "date") return(as_days(x, layout$date_formats[layout$dated == name]))
  if (inherits(x, "difftime")) return(as.numeric(x, units = "days"))
  value <- if (kind == "logical") as.logical(x) else as.numeric(if (is.numeric(x)) x else plain_number(x, layout$decimal))
  if (any(is.na(value) & !is.na(x))) stop("The column ", name, " does not hold values of the kind ", kind)
  value
}
