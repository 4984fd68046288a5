# The calls of a formula on new rows, with what they learnt from the rows that were fitted.

# A call whose `value` on the data is known, rewritten so that each row's value needs only that row. This is
# makepredictcall() at every depth, and a part such as mean(x) is replaced by its value.
learnt <- function(call, value, data, scope, n) {
  value_of <- function(node) suppressWarnings(tryCatch(eval(node, data, scope), error = function(condition) NULL))
  part <- function(node) {
    own <- if (is.language(node)) value_of(node)
    if (is.null(own) || !is.atomic(own)) {
      node
    } else if (NROW(own) != n) {
      own
    } else if (is.call(node)) {
      whole(node, own, TRUE)
    } else {
      node
    }
  }
  whole <- function(node, value, is_inner) {
    name <- called(node)
    if (name %in% c("$", "@", "[[") || length(node) < 2) {
      return(node)
    }
    for (k in seq_along(node)[-1]) if (!identical(node[[k]], quote(expr = ))) node[k] <- list(part(node[[k]]))
    if (name == "cut") {
      node <- with_breaks(match.call(cut.default, node), value_of)
    } else if (name %in% c("factor", "as.factor", "ordered", "as.ordered") && (is_inner || length(node) > 2)) {
      # Alone, factor(x) is left as it is, so that a new level can be named.
      node <- match.call(factor, node)
      node[[1]] <- if (is.ordered(value)) quote(ordered) else quote(factor)
      node$levels <- node$levels %||% levels(factor(value_of(node$x), exclude = if (!anyNA(levels(value))) NA))
    }
    stats::makepredictcall(value, node)
  }
  if (inherits(value, "Surv")) {
    return(call)
  }
  rewritten <- tryCatch(whole(call, value, FALSE), error = function(condition) call)
  if (identical(rewritten, call) || is_same(value_of(rewritten), value)) rewritten else call
}

# cut(x, 3) with the breaks that it chose: of equal width, and a thousandth of the range beyond each end.
with_breaks <- function(call, value_of) {
  if (is.numeric(call$breaks) && length(call$breaks) == 1 && is.numeric(x <- value_of(call$x))) {
    ends <- range(x, na.rm = TRUE)
    breaks <- seq.int(ends[1], ends[2], length.out = call$breaks + 1)
    call$breaks <- replace(breaks, c(1, length(breaks)), ends + c(-1, 1) * diff(ends) / 1000)
  }
  call
}

is_same <- function(a, b) {
  bare <- function(value) if (is.factor(value)) as.character(value) else as.vector(unclass(value))
  isTRUE(all.equal(bare(a), bare(b), tolerance = 1e-9))
}

rows_of <- function(values, rows) if (length(dim(values)) == 2) values[rows, , drop = FALSE] else values[rows]

# One row is computed as two, since m[, -1] and poly(a, b) read a single row in another way.
replay <- function(call, rows, scope) {
  if (nrow(rows) == 1) rows_of(compute(call, rows[c(1, 1), , drop = FALSE], scope), 1) else compute(call, rows, scope)
}

# Refuse a call such as rank(x), by trying it on a few fitted rows, each alone.
check_row_by_row <- function(model, name) {
  fitted <- model$frame[[name]]
  inputs <- model$inputs[intersect(all.vars(model$predvars[[name]]), names(model$inputs))]
  first <- if (is.matrix(fitted)) fitted[, 1] else fitted
  for (row in utils::head(which(!duplicated(first) & !is.na(first)), if (length(inputs)) 4 else 0)) {
    alone <- replay(model$predvars[[name]], inputs[model$positions[row], , drop = FALSE], model$scope)
    if (!is_same(plain(alone), rows_of(fitted, row))) {
      refuse(
        "The value of ", name, " in one row depends on the other rows, so predictions for new rows would be wrong. ",
        "Add it to the data as a column."
      )
    }
  }
}

# The columns that Python needs of new rows.
new_rows <- function(model, needed, newdata) {
  if (is.numeric(newdata) && is.null(dim(newdata)) && !is.null(model$wide)) newdata <- t(newdata)
  if (is_wide(newdata)) newdata <- from_new_matrix(model, needed, newdata)
  newdata <- as_data(newdata, "newdata")
  if (!is.data.frame(newdata)) newdata <- as_frame(newdata, NULL, NROW(newdata[[1]]))
  calls <- model$predvars[intersect(needed, names(model$predvars))]
  # A column that was fitted is never looked for in the workspace.
  read <- intersect(unlist(lapply(calls, all.vars)), c(model$data_names, names(model$inputs)))
  if (length(absent <- setdiff(c(setdiff(needed, names(calls)), read), names(newdata)))) {
    if (absent[1] == "(offset)") refuse("The fit has an offset. Give that of the new rows as newoffset.")
    refuse("newdata has no column ", sQuote(absent[1], FALSE), ", which the model needs. Add it.")
  }
  for (name in names(calls)) check_row_by_row(model, name)
  inputs <- as_frame(unclass(newdata)[read], newdata)
  for (name in read[vapply(inputs, inherits, NA, "difftime")]) {
    inputs[[name]] <- plain(inputs[[name]], attr(model$inputs[[name]], "units") %||% units(inputs[[name]]))
  }
  computed <- lapply(calls, replay, with_levels(inputs, model$inputs), model$scope)
  columns <- as_frame(c(unclass(newdata)[setdiff(needed, names(calls))], computed), newdata)
  as_plain(with_levels(columns, model$frame), model$frame)
}

# Where a factor was `fitted`, text or a factor gets its levels, and then any new ones.
with_levels <- function(frame, fitted) {
  for (name in names(frame)) {
    if (is.factor(fitted[[name]]) && (is.factor(frame[[name]]) || is.character(frame[[name]]))) {
      values <- as.character(frame[[name]])
      levels <- union(levels(fitted[[name]]), values[!is.na(values)])
      frame[[name]] <- factor(values, levels, exclude = NULL, ordered = is.ordered(fitted[[name]]))
    }
  }
  frame
}

# The columns of newx are matched by name if it has names, and otherwise by position.
from_new_matrix <- function(model, needed, x) {
  if (is.null(colnames(x)) && !is.null(model$wide) && ncol(x) != ncol(model$wide)) {
    refuse("newx has ", ncol(x), " columns and no names, and x had ", ncol(model$wide), ". Give it the same columns.")
  }
  colnames(x) <- (if (is.null(colnames(x))) colnames(model$wide)) %||% column_names(x)
  rownames(x) <- row_labels(x)
  as.data.frame(as.matrix(x[, intersect(c(needed, names(model$inputs)), colnames(x)), drop = FALSE]))
}
