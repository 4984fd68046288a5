# The main call, and the R object that holds its result.

hiersel <- function(formula, data = NULL, method = "forward", family = gaussian(), weights = NULL, subset = NULL,
                    na.action = getOption("na.action"), counts = NULL, ...) {
  extras <- list(weights = substitute(weights), counts = substitute(counts), subset = substitute(subset))
  if ("offset" %in% ...names()) refuse("Write the offset in the formula: y ~ x + offset(log(exposure)).")
  method <- check_choice("method", method, c("forward", "lasso", "convex", "glmnet", "hierNet"))
  options <- with_defaults(list(family = family_name(family), ...))
  model <- prepare(formula, data, extras, if (!missing(na.action)) na.action, options, parent.frame())
  found <- python(
    "fit",
    method = method, formula = model$text, data = send_all(model), options = model$options,
    spelling = model$spelling
  )
  new_fit(found, model, match.call())
}

check_choice <- function(option, value, choices) {
  if (!is.character(value) || length(value) != 1 || !value %in% choices) {
    refuse(option, " = ", one_line(value), " is not available. Use one of ", toString(dQuote(choices, FALSE)), ".")
  }
  value
}

# The folds come from R's generator, so that set.seed() fixes them. A script gets no progress bar.
with_defaults <- function(options) {
  if (any(names(options) == "")) refuse("Give the options by name, such as hierarchy = \"weak\".")
  if (length(lacking <- names(Filter(function(value) is.atomic(value) && anyNA(value), options)))) {
    refuse(lacking[1], " holds NA. Give it a value.")
  }
  if (is.null(options$seed)) options$seed <- sample.int(.Machine$integer.max, 1)
  if (!interactive()) options$progress <- options$progress %||% FALSE
  options
}

family_name <- function(family) {
  if (is.function(family)) family <- family()
  if (!inherits(family, "family")) {
    return(family)
  }
  links <- c(gaussian = "identity", binomial = "logit", poisson = "log")
  if (family$family %in% names(links) && family$link != links[[family$family]]) {
    refuse("The ", family$family, " family has only the ", links[[family$family]], " link here. Leave the link out.")
  }
  family$family
}

# `found` is Python's description of a fit, and `model` is what prepare() made of the call.
new_fit <- function(found, model, call) {
  glance <- as_table(found$glance)
  rows <- as.vector(found$rows)
  row_names <- rownames(model$frame)[rows]
  by_row <- function(values) stats::setNames(as.vector(values), row_names)
  selected <- str2lang(found$formula)
  omitted <- which(!model$row_names %in% row_names)
  fit <- structure(class = "hiersel", list(
    terms = as.character(found$terms),
    fitted.values = by_row(found$fitted),
    linear.predictors = by_row(found$link),
    residuals = by_row(found$residuals),
    y = by_row(found$y),
    prior.weights = by_row(found$weights),
    deviance = glance$deviance,
    method = glance$method,
    family = glance$family,
    step = glance$step,
    path = as_table(found$path),
    na.action = if (length(omitted)) structure(omitted, names = model$row_names[omitted], class = model$na_class),
    call = call,
    inner = list(
      model = model, rows = rows, selected = selected, glance = glance, n = found$n, saved = found$saved,
      live = list2env(list(handle = found$handle), parent = emptyenv())
    )
  ))
  fit$coefficients <- in_r_coding(fit, found)
  fit
}

# The Python fit. After readRDS() its pointer is null, and it is loaded from the text that was saved with it.
handle <- function(fit) {
  live <- fit$inner$live
  if (reticulate::py_is_null_xptr(live$handle)) {
    live$handle <- python("restore", saved = fit$inner$saved, data = send(fit$inner$model$frame))
  }
  live$handle
}

ask_fit <- function(.fit, .name, ...) {
  python(.name, fit = handle(.fit), ..., spelling = .fit$inner$model$spelling)
}

# The columns, as Python knows them, that the selected terms and the offset read.
needed <- function(fit) all.vars(fit$inner$selected[[3]])

# Python multiplies the coefficients out under R's contrasts, and model.matrix() gives them lm()'s names.
in_r_coding <- function(fit, found) {
  model <- fit$inner$model
  right <- stats::as.formula(call("~", fit$inner$selected[[3]]), asNamespace("stats"))
  rows <- model$frame[needed(fit)][fit$inner$rows, , drop = FALSE]
  frame <- stats::model.frame(right, rows, na.action = stats::na.pass, drop.unused.levels = TRUE)
  design <- stats::model.matrix(attr(frame, "terms"), frame)
  factors <- frame[names(attr(design, "contrasts"))]
  parts <- ask_fit(fit, "coefficients", contrasts = lapply(factors, contrasts_of))
  # lm() puts the terms of one order together.
  coefficients <- unlist(parts[order(c(0, attr(stats::terms(right, keep.order = TRUE), "order")))])
  if (length(coefficients) != ncol(design)) {
    refuse("R codes the selected terms with other columns than were fitted. Give each factor full contrasts.")
  }
  names(coefficients) <- colnames(design)
  if (found$is_refitted && fit$inner$glance$df + 1 < ncol(design)) {
    coefficients <- qr.coef(qr(design, tol = 1e-10), drop(design %*% coefficients)) # NA where aliased
  }
  for (call in intersect(names(model$calls), needed(fit))) {
    names(coefficients) <- gsub(quote_name(call), call, names(coefficients), fixed = TRUE)
  }
  if (found$has_intercept) coefficients else coefficients[-1]
}

contrasts_of <- function(column) {
  if (is.character(column)) column <- factor(column)
  levels <- if (is.logical(column)) c("FALSE", "TRUE") else enc2utf8(paste0(levels(column)))
  contrasts <- stats::contrasts(column)
  if (ncol(contrasts) < length(levels) - 1) {
    refuse("A factor has fewer contrasts than its levels allow, and hiersel fits them all. Give it full contrasts.")
  }
  list(levels = as.list(levels), matrix = matrix(as.double(contrasts), length(levels)))
}

at <- function(fit, step = NULL, criterion = NULL) {
  check_fit(fit)
  options <- Filter(Negate(is.null), list(step = step, criterion = criterion))
  if (length(options) != 1) refuse("Give either a step or a criterion.")
  new_fit(ask_fit(fit, "at", options = options), fit$inner$model, fit$call)
}

check_fit <- function(fit) {
  if (!inherits(fit, "hiersel")) refuse("fit must be the result of hiersel(), not ", class(fit)[1], ".")
}
