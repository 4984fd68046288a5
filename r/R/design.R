# The selected model in R's terms: its formula, frame, columns and coefficients.
#
# `fit$inner$selected` is Python's formula for it, in which each computed column is one name.

# The columns, as Python knows them, that the selected terms and the offset read.
needed <- function(fit) fit$inner$needed %||% all.vars(fit$inner$selected[[3]])

# Python compares a factor with its own label for a level, which R's level need not equal.
with_r_levels <- function(node, frame) {
  if (called(node) == "==" && is.name(node[[2]]) && is.character(node[[3]])) {
    column <- frame[[as.character(node[[2]])]]
    levels <- levels(as.factor(column))
    node[[3]] <- c(levels[level_labels(levels) == node[[3]]], node[[3]])[1]
    if (is.factor(column) && anyNA(levels)) node[[1]] <- quote(`%in%`)
  } else if (is.call(node) && "==" %in% all.names(node)) {
    sum <- summands(node)
    if (length(sum$parts) > 1 && all(sum$signs == "+")) {
      return(Reduce(function(a, b) call("+", a, b), lapply(sum$parts, with_r_levels, frame)))
    }
    node[-1] <- lapply(as.list(node)[-1], with_r_levels, frame)
  }
  node
}

formula.hiersel <- function(x, ...) {
  check_selected(x, "formula to refit")
  model <- x$inner$model
  right <- replace_names(x$inner$selected[[3]], model$calls)
  left <- model$offered[[2]]
  # glm() reads a factor or a logical as it is, but not two labels as text or numbers such as 1 and 2.
  response <- model$frame[[column_name(left)]]
  is_coded <- x$family %in% class_families || (called(x$inner$selected[[2]]) == "I" && !is.logical(response))
  if (is_coded && !is.factor(response)) {
    left <- replace_names(x$inner$selected[[2]], model$calls)
  }
  stats::as.formula(call("~", left, right), with_survival(model$scope, x$family))
}

# coxph() finds strata() only under its bare name.
with_survival <- function(scope, family) {
  if (family != "cox" || exists("strata", scope, mode = "function")) {
    scope
  } else {
    list2env(list(strata = survival::strata), parent = scope)
  }
}

terms.hiersel <- function(x, ...) with_predvars(stats::terms(formula.hiersel(x), ...), x$inner$model)

# The terms, with what their calls learnt from the fitted rows, for model.frame() to use on any others.
with_predvars <- function(terms, model) {
  rewrite <- function(node) {
    if (!is.call(node)) {
      return(node)
    }
    model$predvars[[one_line(node)]] %||% as.call(c(node[[1]], lapply(as.list(node)[-1], rewrite)))
  }
  attr(terms, "predvars") <- rewrite(attr(terms, "variables"))
  terms
}

# The model frame of the predictors, from columns that are already computed. Its names are those of lm().
predictor_frame <- function(fit) {
  model <- fit$inner$model
  columns <- columns_of(model, needed(fit))[fit$inner$rows, , drop = FALSE]
  parts <- Filter(function(part) called(part) != "strata", summands(fit$inner$selected[[3]])$parts)
  right <- Reduce(function(a, b) call("+", a, b), parts, 1)
  terms_of <- function(side) stats::terms(stats::as.formula(call("~", side), asNamespace("hiersel")))
  terms <- terms_of(replace_names(right, model$calls))
  attr(terms, "predvars") <- attr(terms_of(right), "variables")
  attr(terms, "written") <- attr(stats::terms(stats::as.formula(call("~", right)), keep.order = TRUE), "order")
  stats::model.frame(terms, columns, na.action = stats::na.pass, drop.unused.levels = TRUE)
}

has_intercept <- function(fit) !fit$family %in% c("cox", "ordinal")

model.matrix.hiersel <- function(object, data = NULL, ...) {
  check_no_dots(...)
  check_selected(object, "model matrix")
  frame <- predictor_frame(object)
  design <- stats::model.matrix(attr(frame, "terms"), frame)
  if (!is.null(data)) {
    columns <- new_rows(object$inner$model, needed(object), data)
    levels <- stats::.getXlevels(attr(frame, "terms"), frame)
    frame <- stats::model.frame(attr(frame, "terms"), columns, na.action = stats::na.pass, xlev = levels)
    design <- stats::model.matrix(attr(frame, "terms"), frame, attr(design, "contrasts"))
  }
  if (has_intercept(object)) {
    return(design)
  }
  structure(design[, -1, drop = FALSE], assign = attr(design, "assign")[-1], contrasts = attr(design, "contrasts"))
}

model.frame.hiersel <- function(formula, ...) {
  check_no_dots(...)
  eval(refit_call(formula, quote(stats::model.frame), drop.unused.levels = TRUE, repeats = FALSE))
}

# The `estimates` for `design`, with the intercept first and a column for each linear predictor; those `at_means`
# of their partners; and whether each `depends` on the coding. Python multiplies them out under R's contrasts.
in_r_coding <- function(fit, found, frame, design) {
  sources <- vapply(as.list(attr(attr(frame, "terms"), "predvars"))[-1], column_name, "")
  is_factor <- names(frame) %in% names(attr(design, "contrasts"))
  contrasts <- stats::setNames(Map(contrasts_of, frame[is_factor], names(frame)[is_factor]), sources[is_factor])
  # lm() puts the terms of one order together.
  places <- order(c(0, attr(attr(frame, "terms"), "written")))
  parts <- ask_fit(fit, "coefficients", contrasts = contrasts)
  gather <- function(name) matrix(unlist(lapply(parts, function(part) part[[name]][places])), ncol = length(parts))
  estimates <- unaliased <- gather("estimates")
  if (nrow(estimates) == ncol(design) && found$is_refitted && fit$inner$glance$df / length(parts) + 1 < ncol(design)) {
    estimates <- qr.coef(qr(design, tol = 1e-10), design %*% estimates) # NA where aliased
  }
  check_same_model(design, estimates, found$link - (stats::model.offset(frame) %||% 0))
  rownames(estimates) <- colnames(design)
  at_means <- gather("at_means")
  is_curve <- grepl(curve_pattern, as_utf8(colnames(design)))
  depends <- abs(at_means - unaliased) > 1e-9 * abs(unaliased) & row(at_means) > 1 & !is_curve & !is.na(estimates)
  list(estimates = estimates, at_means = ifelse(depends, at_means, estimates), depends = depends)
}

curve_pattern <- "^splines::ns\\((.*), knots = .*\\)\\[, -1, drop = FALSE\\]([0-9]*)$"

# R builds the columns and Python the coefficients. Together they must give the linear predictor that was fitted.
check_same_model <- function(design, coefficients, link) {
  coefficients[is.na(coefficients)] <- 0
  is_same <- nrow(coefficients) == ncol(design) && isTRUE(all(
    abs(design %*% coefficients - c(link)) <= 1e-7 * diff(range(link)) + 1e-10 * (abs(design) %*% abs(coefficients) + 1e-3)
  ))
  if (!is_same) {
    refuse(
      "R's columns for the selected terms (", strtrim(toString(colnames(design)[-1]), 200), ") are not those that ",
      "were fitted, so its coefficients would describe another model. Convert these variables to plain numbers or factors."
    )
  }
}

contrasts_of <- function(column, name) {
  if (is.character(column)) column <- factor(column)
  levels <- if (is.logical(column)) c("FALSE", "TRUE") else level_labels(levels(column))
  contrasts <- matrix(as.double(stats::contrasts(column)), length(levels))
  if (ncol(contrasts) != length(levels) - 1 || qr(cbind(1, contrasts))$rank < length(levels)) {
    refuse(
      name, " has ", length(levels), " levels, and hiersel fits them all. Give it ", length(levels) - 1,
      " independent contrasts, or make a numeric column of each contrast that is wanted."
    )
  }
  list(levels = as.list(levels), matrix = contrasts)
}
