# The main call, and the R object that holds its result.

class_families <- c("ordinal", "multinomial")

hiersel <- function(formula, data = NULL, method = "forward", family = gaussian(), weights = NULL, subset = NULL,
                    na.action = getOption("na.action"), counts = NULL, groups = NULL, offset = NULL, ..., x, y) {
  model <- read_call(environment(), parent.frame(), match.call(), with_defaults(list(...)))
  method <- check_choice("method", model$method, c("forward", "lasso", "convex", "glmnet", "hierNet"))
  new_fit(ask_model(model, "fit", method = method), model, model$call)
}

ask_model <- function(.model, .name, ...) {
  python(.name, ..., formula = .model$text, data = send_all(.model), options = .model$options, spelling = .model$spelling)
}

# `found` is Python's description of a fit, and `model` is what read_call() made of the call.
new_fit <- function(found, model, call) {
  glance <- as_table(found$glance)
  rows <- as.vector(found$rows)
  row_names <- rownames(model$frame)[rows]
  by_row <- function(values) stats::setNames(as.vector(values), row_names)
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
      model = model, rows = rows, selected = with_r_levels(str2lang(found$formula), model$frame), glance = glance,
      n = found$n, saved = found$saved, is_refitted = found$is_refitted, is_separated = found$is_separated,
      live = list2env(list(handle = found$handle), parent = emptyenv())
    )
  ))
  with_coefficients(fit, found)
}

with_coefficients <- function(fit, found) {
  frame <- predictor_frame(fit)
  design <- stats::model.matrix(attr(frame, "terms"), frame)
  coefficients <- in_r_coding(fit, found, frame, design)
  fit$coefficients <- stats::setNames(c(coefficients), rownames(coefficients))
  fit$inner$shift <- 0
  if (fit$family == "cox") {
    # coxph() centres each column at its mean, but for those of indicators and contrasts.
    is_centred <- apply(design, 2, function(column) !all(column %in% -1:1))
    centres <- replace(is_centred * drop(fit$prior.weights %*% design) / sum(fit$prior.weights), 1, 1)
    fit$inner$shift <- -sum(centres * fit$coefficients, na.rm = TRUE)
    fit$fitted.values <- fit$linear.predictors <- fit$linear.predictors + fit$inner$shift
  }
  if (!has_intercept(fit)) fit$coefficients <- fit$coefficients[-1]
  fit
}

ask_fit <- function(.fit, .name, ...) {
  python(.name, fit = handle(.fit), ..., spelling = .fit$inner$model$spelling)
}

at <- function(fit, step = NULL, criterion = NULL, s = NULL) {
  check_fit(fit)
  if (is.character(s)) {
    criterion <- c(criterion, c(lambda.min = "cv", lambda.1se = "cv1se")[[check_choice("s", s, c("lambda.min", "lambda.1se"))]])
    s <- NULL
  }
  if (length(c(step, criterion, s)) != 1) refuse("Give one step, one criterion or one value of s.")
  options <- Filter(Negate(is.null), list(step = step, criterion = criterion, s = s))
  new_fit(ask_fit(fit, "at", options = options), with_inputs(fit$inner$model, fit$call), fit$call)
}

at_step <- function(fit, step = NULL, s = NULL) if (is.null(c(step, s))) up_to_date(fit) else at(fit, step, s = s)

check_fit <- function(fit) {
  if (!inherits(fit, "hiersel")) refuse("fit must be the result of hiersel(), not ", class(fit)[1], ".")
}
