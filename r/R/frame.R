# The columns that a formula needs, on the rows that `subset` and `na.action` keep, and their way to Python.

# What model.frame() does, without terms(), which cannot hold millions of terms. `extras` are the
# unevaluated `weights`, `subset` and `groups`. Returns the text and options for Python, the `frame` that
# they refer to, and the `calls` behind its computed columns.
prepare <- function(formula, data, extras, na.action, options, env) {
  if (inherits(data, "mids")) data <- unclass(mice::complete(data, "all"))
  if (length(data) && !is.data.frame(data) && is.list(data) && all(vapply(data, is.data.frame, NA))) {
    models <- lapply(data, function(each) prepare(formula, each, extras, na.action, options, env))
    return(c(models[[1]], list(imputations = unname(lapply(models[-1], `[[`, "frame")))))
  }
  formula <- as_formula(formula, env)
  if (length(formula) != 3) refuse("The formula has no response. Write it as y ~ ...")
  if (!is.null(data) && !is.list(data)) {
    refuse("The data must be a data frame, not ", class(data)[1], ". Convert it with as.data.frame().")
  }
  scope <- environment(formula) %||% env
  right <- translate(formula[[3]])
  forced <- translate(if (length(options$force)) as_terms(options$force) else 1)
  named <- unique(c(right$names, forced$names))
  calls <- c(right$calls, forced$calls)
  response <- formula[[2]]
  if (is.name(response)) named <- union(as.character(response), named) else calls[[one_line(response)]] <- response
  calls <- calls[!duplicated(names(calls))]

  if (is.null(data)) {
    if (right$is_open) refuse("The dot and ranges stand for columns of the data. Pass the data.")
    data <- lapply(sapply(named, as.name), compute, NULL, scope)
  }
  # Python offers the nearest column in place of an unknown name, so then it needs them all.
  sends_all <- right$is_open || forced$is_open || !all(named %in% names(data))
  columns <- unclass(data)[sends_all | names(data) %in% named]
  computed <- lapply(calls, compute, data, scope)
  columns[names(computed)] <- computed
  frame <- in_units(as_frame(columns, data))

  per_row <- lapply(extras, compute, data, env)
  per_row$folds <- if (length(options$folds) > 1 || is.character(options$folds)) options$folds
  not_in_dot <- c(names(calls), all.vars(response), right$in_offsets)
  for (option in setdiff(names(per_row), "subset")) {
    if (is.character(per_row[[option]]) && length(per_row[[option]]) == 1) {
      extras[[option]] <- as.name(per_row[[option]])
      per_row[[option]] <- compute(extras[[option]], data, emptyenv())
    }
    if (is.name(extras[[option]])) not_in_dot <- c(not_in_dot, as.character(extras[[option]]))
    if (!is.null(per_row[[option]])) {
      frame[[paste0("(", option, ")")]] <- check_rows(per_row[[option]], option, nrow(frame))
      options[[option]] <- paste0("(", option, ")")
      not_in_dot <- c(not_in_dot, options[[option]])
    }
  }
  if (!is.null(per_row$subset)) frame <- take_subset(frame, per_row$subset)
  row_names <- rownames(frame)
  # Left to itself, Python keeps every row that the selected model can use, and says which those are.
  if (!identical(getOption("na.action"), "na.omit")) na.action <- na.action %||% getOption("na.action")
  if (!is.null(na.action) && anyNA(frame)) frame <- match.fun(na.action)(frame)
  na_class <- oldClass(attr(frame, "na.action")) %||% "omit"

  left <- quote_name(column_name(response))
  spelling <- spelling_of(calls)
  if (inherits(frame[[column_name(response)]], "Surv")) {
    frame <- split_survival(frame, column_name(response))
    left <- "Surv(`(time)`, `(event)`)"
    spelling[[left]] <- one_line(response)
  }
  left_out <- setdiff(intersect(not_in_dot, names(frame)), column_name(response))
  text <- paste(left, "~", trimws(fill_dot(right$text, left_out)))
  spelling[[text]] <- one_line(formula)
  attr(frame, "origins") <- lapply(calls, columns_behind, data, scope, NROW(columns[[1]]))
  if (length(options$force)) options$force <- fill_dot(forced$text, left_out)
  list(
    text = text, frame = frame, options = options, spelling = spelling, offered = formula, calls = calls,
    scope = scope, data_names = names(data), row_names = row_names, na_class = na_class,
    # What poly(), bs(), scale() and their like have learnt, for new rows.
    predvars = Map(stats::makepredictcall, computed, calls)
  )
}

compute <- function(expression, data, scope) {
  value <- tryCatch(eval(expression, data, scope), error = function(condition) {
    refuse(one_line(expression), " could not be computed: ", conditionMessage(condition))
  })
  # Of a single row, m[, -1] is a vector.
  if (called(expression) == "[" && identical(nrow(data), 1L) && length(value) > 1) rbind(value) else value
}

# The columns that a call reads; none if one is a matrix or a table, whose own columns are different variables.
columns_behind <- function(call, data, scope, n) {
  values <- sapply(all.vars(call), function(name) data[[name]] %||% get0(name, scope), simplify = FALSE)
  values <- Filter(function(value) NROW(value) == n, values)
  if (all(vapply(values, NCOL, 0) == 1)) as.list(names(values)) else list()
}

check_rows <- function(values, name, n) {
  if (NROW(values) != n || is.function(values)) {
    refuse(name, " must have one value for each of the ", n, " rows, but it has ", NROW(values), ".")
  }
  values
}

as_frame <- function(columns, data) {
  n <- if (is.data.frame(data)) nrow(data) else NROW(columns[[1]])
  for (j in which(lengths(columns) != n)) check_rows(columns[[j]], names(columns)[j], n)
  rows <- if (is.data.frame(data)) attr(data, "row.names") else seq_len(n)
  structure(columns, row.names = rows, class = "data.frame")
}

# Durations in days, or in the units that they have in the frame that was fitted.
in_units <- function(frame, fitted = NULL) {
  for (name in names(frame)[vapply(frame, inherits, NA, "difftime")]) {
    units(frame[[name]]) <- attr(fitted[[name]], "units") %||% "days"
  }
  frame
}

take_subset <- function(frame, subset) {
  if (is.logical(subset)) subset <- which(check_rows(subset, "subset", nrow(frame)))
  frame[subset, , drop = FALSE]
}

split_survival <- function(frame, name) {
  response <- frame[[name]]
  if (attr(response, "type") != "right") {
    refuse("Only right-censored times are supported: write the response as Surv(time, event).")
  }
  frame[[name]] <- NULL
  frame[["(time)"]] <- unname(response[, "time"])
  frame[["(event)"]] <- unname(response[, "status"])
  frame
}

send_all <- function(model) {
  if (length(model$imputations)) lapply(c(list(model$frame), model$imputations), send) else send(model$frame)
}

# Every column travels as doubles in one matrix. That is quick for thousands of columns, and keeps an
# integer or logical NA missing, which reticulate's own conversion does not. `kinds` says how to read
# the columns that are not plain numbers.
send <- function(frame) {
  columns <- unclass(frame)
  plain <- vapply(columns, function(column) is.numeric(column) && is.null(attributes(column)), NA)
  encoded <- lapply(columns[!plain], encode)
  columns[!plain] <- lapply(encoded, `[[`, "values")
  numbers <- as.double(unlist(columns, use.names = FALSE))
  dim(numbers) <- c(nrow(frame), length(columns))
  kinds <- Map(function(each, j) c(each[names(each) != "values"], position = j - 1L), encoded, which(!plain))
  list(
    numbers = numbers, names = as.list(names(frame)), rows = attr(frame, "row.names"), kinds = unname(kinds),
    origins = as.list(attr(frame, "origins"))
  )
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
    kind <- if (is.factor(column)) "factor" else "text"
    if (!is.factor(column)) {
      text <- if (NCOL(column) > 1) as.character(seq_len(n)) else as.character(column)
      column <- factor(text, unique(text))
    }
    list(values = as.double(column), kind = kind, levels = as.list(enc2utf8(paste0(levels(column)))))
  }
}
