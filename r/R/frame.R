# The columns that a formula needs, on the rows that `subset` and `na.action` keep.

# What model.frame() does, without terms(), which cannot hold millions of terms. `extras` are the unevaluated
# `per_row_arguments`, and `wide` is a matrix with more columns of the data. Returns the text and options for
# Python; the `frame` and the `wide` that they refer to; the `calls` behind the computed columns, with the
# `inputs` that these read on every row; and the `positions` of the frame's rows among those.
prepare <- function(formula, data, extras, na.action, options, env, wide = NULL) {
  if (inherits(data, "mids")) data <- unclass(mice::complete(data, "all"))
  if (length(data) && !is.data.frame(data) && is.list(data) && all(vapply(data, is.data.frame, NA))) {
    models <- lapply(data, function(each) prepare(formula, each, extras, na.action, options, env))
    return(c(models[[1]], list(imputations = unname(lapply(models[-1], `[[`, "frame")))))
  }
  formula <- offered <- as_formula(formula, env)
  if (length(formula) != 3) refuse("The formula has no response. Write it as y ~ ...")
  scope <- environment(formula) %||% env
  data <- as_data(data, "The data")
  if (!is.null(offset <- compute(extras$offset, data, env))) {
    # One that is made of columns is made again of new rows. Any other must be given for them.
    is_of_columns <- any(all.vars(extras$offset) %in% names(data)) || is.null(data)
    if (!is_of_columns) data[["(offset)"]] <- check_rows(offset, "offset", NROW(data[[1]]))
    formula[[3]] <- call("+", formula[[3]], call("offset", if (is_of_columns) extras$offset else quote(`(offset)`)))
  }
  extras$offset <- NULL
  right <- translate(formula[[3]])
  forced <- translate(if (length(options$force)) as_terms(options$force) else 1)
  treated <- translate(options$treatment %||% 1)
  is_open <- right$is_open || forced$is_open
  if (is.null(data) && is_open) refuse("The dot and ranges stand for columns of the data. Pass the data.")
  named <- setdiff(c(right$names, forced$names, treated$names), colnames(wide))
  calls <- c(right$calls, forced$calls, treated$calls)
  response <- formula[[2]]
  if (is.name(response)) named <- union(as.character(response), named) else calls[[one_line(response)]] <- response
  calls <- calls[!duplicated(names(calls))]

  read <- unique(unlist(lapply(c(response, calls, Filter(is.name, extras["groups"])), all.vars)))
  for (name in intersect(read, colnames(wide))) data[[name]] <- as.vector(wide[, name])
  computed <- lapply(calls, compute, data, scope)
  n <- if (is.data.frame(data)) nrow(data) else NROW(compute(response, data, scope))
  if (is.null(data)) data <- lapply(sapply(named, as.name), compute, NULL, scope)
  outside <- from_workspace(setdiff(c(named, read), names(data)), scope, n)
  everything <- c(unclass(data), outside)
  # Python offers the nearest column in place of an unknown name, so then it needs them all.
  sends_all <- is_open || !all(named %in% names(everything))
  columns <- everything[
    (sends_all & !names(everything) %in% c(colnames(wide), names(outside))) | names(everything) %in% named
  ]
  columns[names(computed)] <- computed
  frame <- as_plain(as_frame(columns, data, n))
  inputs <- as_frame(everything[intersect(read, names(everything)[vapply(everything, NROW, 0) == n])], data, n)

  per_row <- lapply(extras, compute, data, env)
  per_row$folds <- if (length(options$folds) > 1 || is.character(options$folds)) options$folds
  not_in_dot <- c(names(calls), all.vars(response), right$in_offsets, names(outside), all.vars(options$treatment))
  if (!is.null(options$treatment)) options$treatment <- column_name(options$treatment)
  for (option in setdiff(names(per_row), "subset")) {
    if (is.character(per_row[[option]]) && length(per_row[[option]]) == 1) {
      extras[[option]] <- as.name(per_row[[option]])
      per_row[[option]] <- compute(extras[[option]], data, emptyenv())
    }
    if (is.name(extras[[option]])) not_in_dot <- c(not_in_dot, as.character(extras[[option]]))
    if (!is.null(per_row[[option]])) {
      frame[[paste0("(", option, ")")]] <- check_rows(plain(per_row[[option]]), option, n)
      options[[option]] <- paste0("(", option, ")")
      not_in_dot <- c(not_in_dot, options[[option]])
    }
  }
  kept <- keep_rows(frame, wide, per_row$subset, na.action)
  frame <- kept$frame

  left <- quote_name(column_name(response))
  spelling <- spelling_of(calls, frame)
  if (inherits(frame[[column_name(response)]], "Surv")) {
    times <- survival_columns(frame[[column_name(response)]])
    frame[[column_name(response)]] <- NULL
    frame[names(times)] <- times
    left <- paste0("Surv(", toString(quote_name(names(times))), ")")
    spelling[[left]] <- one_line(response)
  }
  left_out <- setdiff(intersect(not_in_dot, names(frame)), column_name(response))
  text <- paste(left, "~", trimws(fill_dot(right$text, left_out)))
  spelling[[text]] <- one_line(formula)
  attr(frame, "origins") <- lapply(calls, columns_behind, inputs)
  if (length(options$force)) options$force <- fill_dot(forced$text, left_out)
  c(kept[names(kept) != "frame"], list(
    text = text, frame = frame, options = options, spelling = spelling, offered = offered, calls = calls,
    scope = scope, data_names = c(names(data), colnames(wide)), inputs = inputs,
    predvars = Map(learnt, calls, computed, MoreArgs = list(data = everything, scope = scope, n = n))
  ))
}

as_data <- function(data, what) {
  if (is.matrix(data) || is.table(data)) data <- as.data.frame(data)
  if (is.environment(data)) data <- as.list(data, sorted = TRUE)
  if (!is.null(data) && !is.list(data)) {
    refuse(what, " must be a data frame, not ", class(data)[1], ". Convert it with as.data.frame().")
  }
  if (!all(validEnc(as.character(names(data))))) names(data) <- as_utf8(names(data))
  data
}

# The variables of the workspace that have a value for each row.
from_workspace <- function(names, scope, n) {
  values <- sapply(names, get0, scope, simplify = FALSE)
  Filter(function(value) !is.function(value) && NROW(value) == n, values)
}

compute <- function(expression, data, scope) {
  tryCatch(eval(expression, data, scope), error = function(condition) {
    refuse(strtrim(one_line(expression), 200), " could not be computed: ", conditionMessage(condition))
  })
}

# The columns that a call reads; none if one is a matrix or a table, whose own columns are different variables.
columns_behind <- function(call, inputs) {
  values <- unclass(inputs)[intersect(all.vars(call), names(inputs))]
  if (all(vapply(values, NCOL, 0) == 1)) as.list(names(values)) else list()
}

check_rows <- function(values, name, n) {
  if (NROW(values) != n || is.function(values)) {
    refuse(name, " must have one value for each of the ", n, " rows, but it has ", NROW(values), ".")
  }
  values
}

as_frame <- function(columns, data, n = nrow(data)) {
  for (j in which(lengths(columns) != n)) check_rows(columns[[j]], names(columns)[j], n)
  rows <- if (is.data.frame(data)) attr(data, "row.names") else seq_len(n)
  structure(columns, names = as.character(names(columns)), row.names = rows, class = "data.frame")
}

# Durations are put in days, or in the `units` that were fitted. Numbers of any other class lose it.
plain <- function(column, units = NULL) {
  if (inherits(column, "difftime")) {
    units <- units %||% "days"
    .difftime(as.double(.difftime(as.vector(unclass(column)), attr(column, "units")), units = units), units)
  } else if (inherits(column, "POSIXlt")) {
    as.POSIXct(column)
  } else if (inherits(column, "haven_labelled")) {
    as.vector(unclass(column))
  } else if (is.numeric(column) && is.null(dim(column))) {
    as.double(column)
  } else {
    column
  }
}

as_plain <- function(frame, fitted = NULL) {
  for (j in which(vapply(frame, is.object, NA))) {
    frame[[j]] <- plain(frame[[j]], attr(fitted[[names(frame)[j]]], "units"))
  }
  frame
}

# The `frame` and `wide` on the rows that are kept, their `positions`, and the `row_names` before any is omitted.
keep_rows <- function(frame, wide, subset, na.action) {
  rows <- every <- structure(
    list(position = seq_len(nrow(frame))),
    row.names = attr(frame, "row.names"),
    class = "data.frame"
  )
  if (is.logical(subset)) {
    subset <- which(check_rows(subset, "subset", nrow(frame)))
  }
  if (!is.null(subset)) {
    rows <- rows[subset, , drop = FALSE]
  }
  if (anyNA(rows)) {
    refuse("subset names rows that the data does not have. Correct it.")
  }
  row_names <- rownames(rows)
  # Left to itself, Python keeps every row that the selected model can use, and says which those are.
  if (!identical(getOption("na.action"), "na.omit")) na.action <- na.action %||% getOption("na.action")
  na_class <- "omit"
  if (!identical(rows, every)) frame <- frame[rows$position, , drop = FALSE]
  frame[["(position)"]] <- rows$position
  if (!is.null(na.action)) {
    if (anyNA(wide)) frame[["(position)"]][is.na(as.vector(wide %*% numeric(ncol(wide))))[rows$position]] <- NA
    frame <- match.fun(na.action)(frame)
    na_class <- oldClass(attr(frame, "na.action")) %||% "omit"
  }
  positions <- rows$position[match(rownames(frame), row_names)]
  frame[["(position)"]] <- NULL
  if (!is.null(wide) && !identical(positions, every$position)) wide <- wide[positions, , drop = FALSE]
  list(frame = frame, wide = wide, positions = positions, row_names = row_names, na_class = na_class)
}

survival_columns <- function(response) {
  names <- switch(attr(response, "type"),
    right = c("(time)", "(event)"),
    counting = c("(start)", "(time)", "(event)"),
    refuse("Write the response as Surv(time, event) or Surv(start, stop, event), with one kind of event.")
  )
  stats::setNames(lapply(seq_along(names), function(j) unname(unclass(response)[, j])), names)
}

# Some of the columns that Python was given, from the frame or from the matrix.
columns_of <- function(model, names) {
  frame <- model$frame[intersect(names, names(model$frame))]
  for (name in setdiff(names, names(frame))) frame[[name]] <- as.double(model$wide[, name])
  frame
}
