# The variables of a formula on new rows, by pysurvtree's rules and not R's. So a factor counts by its labels, a
# difference of dates is in days, and blank text is missing. The result has numbers or a factor for each variable.
function(data, recipe) {
  if (is.matrix(data)) data <- as.data.frame(data)
  n_rows <- if (length(data)) NROW(data[[1]]) else 0
  refuse <- function(...) stop(..., call. = FALSE)
  some <- function(values) paste(encodeString(unique(values)[seq_len(min(5, length(unique(values))))], quote = '"'), collapse = ", ")
  is_plain_number <- function(x) is.numeric(x) || is.logical(x)

  column <- function(name) {
    header <- enc2native(names(data))
    place <- which(header == name)
    if (!length(place) && name %in% c("T", "F")) return(name == "T")
    if (!length(place) && sum(tolower(recipe$columns) == tolower(name)) < 2) place <- which(tolower(header) == tolower(name))
    if (length(place) != 1) refuse("The data need exactly one column ", some(name), ".")
    x <- data[[place]]
    if (inherits(x, c("Date", "POSIXlt"))) return(.POSIXct(as.numeric(as.POSIXct(x)), c(attr(x, "tzone"), "UTC")[1]))
    if (!is.atomic(x) || NCOL(x) != 1 || is.complex(x)) refuse("The column ", some(name), " must hold one number or text per row.")
    if (inherits(x, c("POSIXct", "difftime"))) return(x)
    if (is.factor(x)) return(factor(x, levels(x)[!is.na(levels(x))]))
    if (inherits(x, "integer64")) return(bit64::as.double.integer64(x))
    codes <- attributes(x)
    attributes(x) <- NULL
    # SPSS's codes for missing values, as haven keeps them.
    x[x %in% codes[["na_values"]]] <- NA
    if (length(codes[["na_range"]])) x[which(x >= codes$na_range[1] & x <= codes$na_range[2])] <- NA
    if (is.character(x)) x[!grepl("[^\\h\\v]", x, perl = TRUE)] <- NA
    x
  }

  # Times are rounded to microseconds, since seconds since 1970 are not exact in a double.
  days <- function(seconds) round(seconds * 1e6) / 86400e6
  numbers <- function(x) {
    if (is_plain_number(x)) return(as.numeric(x))
    if (inherits(x, "difftime")) return(if (units(x) == "days") as.numeric(x) else days(as.numeric(x, units = "secs")))
    if (!is.null(attr(x, "numbers"))) return(attr(x, "numbers")())
    if (inherits(x, "POSIXct")) refuse("It holds dates, and only the difference of two dates is a number.")
    values <- suppressWarnings(as.numeric(as.character(x)))
    if (any(words <- is.na(values) & !is.na(x))) refuse("It needs numbers or dates, but has the text ", some(as.character(x)[words]), ".")
    values
  }
  truth <- function(x) numbers(x) != 0

  number_labels <- function(x) ifelse(is.finite(x) & x == round(x), sprintf("%.0f", x + 0), tolower(sprintf("%.15g", x)))
  # R's factor() spells 100000 as 1e+05.
  respelt <- function(text) {
    scientific <- grep("^-?[1-9]([.][0-9]*[1-9])?e[-+][0-9]{2,}$", text)
    replace(text, scientific, number_labels(as.numeric(text[scientific])))
  }
  labels_of <- function(x) {
    text <- if (inherits(x, "POSIXct")) {
      format(x, "%Y-%m-%d %H:%M:%S")
    } else if (inherits(x, "difftime")) {
      seconds <- round(numbers(x) * 86400)
      sprintf("%.0f days %s%s", seconds %/% 86400, ifelse(seconds < 0, "+", ""), format(.POSIXct(seconds %% 86400, "UTC"), "%H:%M:%S"))
    } else if (is.numeric(x)) {
      number_labels(as.numeric(x))
    } else {
      respelt(as.character(x))
    }
    replace(as.character(text), is.na(x), NA)
  }
  # Each value's place among the labels of levels.
  places <- function(x, levels) {
    found <- match(labels_of(x), respelt(levels), incomparables = NA)
    or_else <- function(values, table) ifelse(is.na(found), match(values, table, incomparables = NA), found)
    if (inherits(x, "POSIXct")) {
      found <- or_else(labels_of(x), paste(levels, "00:00:00"))
      found <- or_else(as.numeric(x), as.numeric(as.POSIXct(sub(":(..)$", "\\1", levels), "UTC", format = "%Y-%m-%d %H:%M:%S%z")))
    }
    # read.csv turns the level "01" into 1.
    as_numbers <- suppressWarnings(as.numeric(levels))
    if (is.numeric(x)) {
      doubtful <- intersect(x, as_numbers[duplicated(as_numbers, incomparables = NA)])
      if (length(doubtful)) refuse("It holds a number that could be any of the levels ", some(levels[as_numbers %in% doubtful[1]]), ". Give the column as text.")
      found <- or_else(x, as_numbers)
    }
    found
  }
  known_places <- function(x, levels) {
    found <- places(x, levels)
    if (any(unknown <- is.na(found) & !is.na(x))) refuse("It has the level ", some(labels_of(x)[unknown]), ", but only ", some(levels), if (length(levels) > 5) " and others", " are known.")
    found
  }
  constant_labels <- function(constants) vapply(unique(as.list(constants)), labels_of, "")

  as_factor <- function(x, levels = NULL, labels = NULL, ordered = is.ordered(x)) {
    force(ordered)
    if (!is.null(levels)) {
      levels <- constant_labels(levels)
      codes <- known_places(x, levels)
      return(factor(codes, seq_along(levels), if (is.null(labels)) levels else constant_labels(labels), ordered = isTRUE(unlist(ordered) == 1)))
    }
    text <- labels_of(x)
    sorted <- if (is.character(x)) order(tolower(text), chartr("a-zA-Z", "A-Za-z", text), method = "radix") else order(x)
    structure(factor(text, unique(text[sorted]), ordered = isTRUE(unlist(ordered) == 1)), original = if (is.numeric(x) || inherits(x, "POSIXct")) x)
  }

  compare <- function(holds, needs_order) function(x, y) {
    if (is_plain_number(x) && is_plain_number(y)) return(holds(numbers(x), numbers(y)))
    if (!needs_order) {
      if (inherits(x, "POSIXct") && inherits(y, "POSIXct")) return(holds(as.numeric(x), as.numeric(y)))
      if (inherits(y, "POSIXct")) return(compare(holds, FALSE)(y, x))
      known <- unique(text <- labels_of(y))
      same <- (places(x, known) == match(text, known)) %in% TRUE
      return(holds(ifelse(is.na(x) | is.na(y), NA, same), TRUE))
    }
    order <- if (is.ordered(x)) levels(x) else if (is.ordered(y)) levels(y)
    if (!is.null(order)) return(holds(known_places(x, order), known_places(y, order)))
    tryCatch(holds(numbers(x), numbers(y)), error = function(error) refuse("Only numbers and ordered factors have an order. ", conditionMessage(error)))
  }

  if_else <- function(test, yes, no) {
    test <- rep_len(truth(test), n_rows)
    chosen <- function(read) ifelse(test, read(yes), read(no))
    used <- list(yes, no)[c(any(test & !is.na(yes), na.rm = TRUE), any(!test & !is.na(no), na.rm = TRUE))]
    of_used <- function(read) function(x) if (any(vapply(used, identical, TRUE, x))) read(x) else NA
    are <- function(kind) all(vapply(used, kind, TRUE))
    if (are(is.logical)) return(chosen(of_used(as.logical)))
    if (are(is.numeric)) return(chosen(of_used(as.numeric)))
    if (are(function(x) inherits(x, "POSIXct"))) return(.POSIXct(chosen(of_used(as.numeric)), attr(used[[1]], "tzone")))
    if (are(function(x) inherits(x, "difftime"))) return(.difftime(chosen(of_used(numbers)), "days"))
    # TRUE among numbers is a level of its own, but 1 in arithmetic.
    structure(chosen(labels_of), numbers = if (are(is_plain_number)) function() chosen(of_used(numbers)))
  }

  # R rounds the product in x - floor(x / y) * y. Each of these subtractions is exact.
  divide <- function(x, y) {
    size <- abs(y) + numeric(length(x))
    rest <- abs(x) + numeric(length(y))
    rest[is.infinite(rest) | is.na(size) | size == 0] <- NaN
    while (length(rows <- which(rest >= size))) {
      multiple <- size[rows] * 2^pmin(floor(log2(rest[rows]) - log2(size[rows])), 1000)
      rest[rows] <- rest[rows] - ifelse(multiple > rest[rows], multiple / 2, multiple)
    }
    rest <- sign(x) * rest
    crosses <- rest != 0 & (rest < 0) != (y < 0)
    quotient <- round((x - rest) / y) - crosses
    list(rest = ifelse(crosses, rest + y, rest), quotient = ifelse(size == 0, x / y, quotient))
  }
  numeric_function <- function(f) function(...) {
    arguments <- lapply(list(...), numbers)
    result <- suppressWarnings(do.call(f, arguments))
    if (any(is.na(result) & !Reduce(`|`, lapply(arguments, is.na)))) refuse("It is undefined in some rows.")
    result
  }
  functions <- c(
    lapply(list(
      "+" = function(x, y = 0) x + y, "*" = `*`, "/" = `/`, "^" = `^`,
      "%%" = function(x, y) divide(x, y)$rest, "%/%" = function(x, y) divide(x, y)$quotient,
      log = function(x, base = NULL) if (is.null(base)) log(x) else log(x) / log(base),
      log2 = log2, log10 = log10, log1p = log1p, exp = exp, sqrt = sqrt, abs = abs, floor = floor, ceiling = ceiling,
      pmin = pmin, pmax = pmax, as.numeric = identity, as.integer = trunc
    ), numeric_function),
    lapply(list("==" = `==`, "!=" = `!=`), compare, needs_order = FALSE),
    lapply(list("<" = `<`, ">" = `>`, "<=" = `<=`, ">=" = `>=`), compare, needs_order = TRUE),
    list(
      "-" = function(x, y) {
        if (missing(y)) return(-numbers(x))
        if (!inherits(x, "POSIXct") && !inherits(y, "POSIXct")) return(numeric_function(`-`)(x, y))
        # A column of dates that are all missing is often logical.
        if (!all(inherits(x, "POSIXct") | is.na(x), inherits(y, "POSIXct") | is.na(y))) refuse("Both sides must be dates. Convert text with as.Date.")
        days(as.numeric(x) - as.numeric(y))
      },
      "(" = identity, I = identity, is.na = is.na, ifelse = if_else,
      "!" = function(x) !truth(x), "&" = function(x, y) truth(x) & truth(y), "|" = function(x, y) truth(x) | truth(y),
      "%in%" = function(x, table) {
        if (is.logical(x)) table <- lapply(table, function(value) if (!is.character(value) && value %in% 0:1) value == 1 else value)
        wanted <- constant_labels(table)
        ifelse(is.na(x), anyNA(wanted), !is.na(places(x, wanted)))
      },
      factor = as_factor, as.factor = as_factor,
      ordered = function(x, levels = NULL, labels = NULL, ordered = TRUE) as_factor(x, levels, labels, ordered),
      relevel = function(x, ref) as_factor(x),
      cut = function(x, breaks, labels, ...) {
        found <- cut(x <- numbers(x), unlist(breaks), constant_labels(labels), ...)
        if (any(is.na(found) & !is.na(x))) refuse("It is outside the intervals in some rows.")
        found
      }
    )
  )
  evaluate <- function(part) {
    if (is.symbol(part)) return(column(as.character(part)))
    if (!is.call(part)) return(if (is.null(part)) NA else part)
    do.call(functions[[as.character(part[[1]])]], lapply(as.list(part)[-1], evaluate))
  }

  read <- function(name, variable, levels) {
    x <- evaluate(variable)
    if (is.null(levels)) {
      if (any(is.infinite(x <- numbers(x)))) refuse("It is infinite in some rows.")
      return(x)
    }
    if (!is.null(attr(x, "original"))) x <- attr(x, "original")
    if (isTRUE(recipe$as.text)) {
      found <- places(x, levels)
      return(ifelse(is.na(found), labels_of(x), levels[found]))
    }
    structure(as.integer(if (recipe$unknown.as.missing) places(x, levels) else known_places(x, levels)), levels = levels, class = "factor")
  }
  Map(function(name, variable, levels) {
    values <- tryCatch(read(name, variable, levels), error = function(error) refuse(name, " cannot be read. ", conditionMessage(error)))
    rep(values, length.out = n_rows)
  }, recipe$names, recipe$variables, recipe$levels)
}
