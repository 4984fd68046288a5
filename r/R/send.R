# The data's way to Python.

send_all <- function(model) {
  if (length(model$imputations)) lapply(c(list(model$frame), model$imputations), send) else send(model$frame, model$wide)
}

# Every column travels as doubles in one matrix. That is quick for thousands of columns, and keeps an
# integer or logical NA missing, which reticulate's own conversion does not. `kinds` says how to read
# the columns that are not plain numbers.
send <- function(frame, wide = NULL) {
  columns <- unclass(frame)
  is_plain <- vapply(columns, function(column) is.numeric(column) && is.null(attributes(column)), NA)
  encoded <- lapply(columns[!is_plain], encode)
  columns[!is_plain] <- lapply(encoded, `[[`, "values")
  numbers <- as.double(unlist(columns, use.names = FALSE))
  dim(numbers) <- c(nrow(frame), length(columns))
  kinds <- Map(function(each, j) c(each[names(each) != "values"], position = j - 1L), encoded, which(!is_plain))
  rows <- attr(frame, "row.names")
  list(
    numbers = numbers, names = as.list(names(frame)), rows = if (is.character(rows)) as_utf8(rows) else rows,
    kinds = unname(kinds), origins = as.list(attr(frame, "origins")), wide = if (!is.null(wide)) encode_wide(wide)
  )
}

# A sparse matrix stays sparse.
encode_wide <- function(x) {
  names <- as.list(colnames(x))
  if (inherits(x, "sparseMatrix")) {
    x <- methods::as(methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix"), "dMatrix")
    return(list(names = names, values = as.array(x@x), rows = as.array(x@i), starts = as.array(x@p)))
  }
  x <- as.matrix(x)
  if (!is.double(x)) storage.mode(x) <- "double"
  list(names = names, values = x)
}

encode <- function(column) {
  n <- NROW(column)
  if (NCOL(column) > 1 && (is.numeric(column) || is.logical(column))) {
    list(values = numeric(n), kind = "block", block = matrix(as.double(column), n))
  } else if (is.logical(column)) {
    list(values = as.double(column), kind = "logical")
  } else if (inherits(column, c("Date", "POSIXt"))) {
    list(values = as.double(as.POSIXct(column)), kind = "time")
  } else if (inherits(column, "difftime") && units(column) == "days") {
    list(values = as.double(column, units = "secs"), kind = "duration")
  } else if (is.numeric(column) || inherits(column, "difftime")) {
    list(values = as.double(column), kind = "number")
  } else {
    kind <- if (is.ordered(column)) "ordered" else if (is.factor(column)) "factor" else "text"
    if (!is.factor(column)) {
      text <- if (NCOL(column) > 1) as.character(seq_len(n)) else as.character(column)
      column <- factor(text, unique(text))
    }
    list(values = as.double(column), kind = kind, levels = as.list(level_labels(levels(column))))
  }
}

# What Python calls each level. addNA() makes a level of NA.
level_labels <- function(levels) as_utf8(replace(levels, is.na(levels), if ("NA" %in% levels) "<NA>" else "NA"))

# Text that is not valid in the session's encoding was most likely read from a Latin-1 file.
as_utf8 <- function(text) {
  is_invalid <- !validEnc(text)
  text[is_invalid] <- iconv(text[is_invalid], "latin1", "UTF-8")
  enc2utf8(text)
}
