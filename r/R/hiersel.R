# The main call, and the R object that holds its result.

class_families <- c("ordinal", "multinomial")

hiersel <- function(formula, data = NULL, method = "forward", family = gaussian(), weights = NULL, subset = NULL,
                    na.action = getOption("na.action"), counts = NULL, groups = NULL, offset = NULL, ..., x, y) {
  model <- read_call(environment(), parent.frame(), match.call(), with_defaults(list(...)))
  method <- check_choice("method", model$method, c("forward", "lasso", "convex", "shrink", "glmnet", "hierNet"))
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
  classes <- if (glance$family %in% class_families) as.character(found$classes)
  omitted <- which(!model$row_names %in% row_names)
  fit <- structure(
    class = "hiersel",
    list(
      terms = as.character(found$terms),
      fitted.values = by_row(found$fitted, row_names, classes),
      linear.predictors = by_row(found$link, row_names, classes),
      residuals = by_row(found$residuals, row_names, classes),
      y = by_row(found$y, row_names),
      prior.weights = by_row(found$weights, row_names),
      deviance = glance$deviance,
      method = glance$method,
      family = glance$family,
      step = glance[["step"]],
      path = if (!is.null(found$path)) as_table(found$path),
      na.action = if (length(omitted)) structure(omitted, names = model$row_names[omitted], class = model$na_class),
      call = call,
      inner = c(
        found[c("n", "saved", "is_refitted", "is_separated", "offset", "classes")],
        list(
          model = model,
          rows = rows,
          glance = glance,
          shift = 0,
          needed = as.character(found$needed),
          strata = as.character(found$strata),
          cluster = as.character(found$cluster),
          live = list2env(list(handle = found$handle), parent = emptyenv())
        )
      )
    )
  )
  if (length(classes)) {
    fit[c("lev", "y")] <- list(classes, factor(fit$y, seq_along(classes) - 1, classes))
  }
  if (fit$family == "ordinal") {
    fit$zeta <- stats::setNames(c(found$ancillary), paste0(classes[-length(classes)], "|", classes[-1]))
  }
  if (fit$family == "negbin") {
    fit$theta <- c(found$ancillary)
    fit$deviance <- sum(family.hiersel(fit)$dev.resids(fit$y, fit$fitted.values, fit$prior.weights))
  }
  if (is_shrink(fit)) fit$inner$tidy <- as_table(found$tidy) else fit <- with_coefficients(fit, found)
  if (fit$family == "cox") fit$fitted.values <- fit$linear.predictors
  fit
}

# A value for each row; or a matrix, whose columns are the last of the `columns`.
by_row <- function(values, rows, columns = NULL) {
  values[is.nan(values)] <- NA
  if (is.matrix(values)) {
    `dimnames<-`(values, list(rows, utils::tail(columns, ncol(values))))
  } else {
    stats::setNames(c(values), rows)
  }
}

with_coefficients <- function(fit, found) {
  fit$inner$selected <- with_r_levels(str2lang(found$formula), fit$inner$model$frame)
  frame <- predictor_frame(fit)
  design <- stats::model.matrix(attr(frame, "terms"), frame)
  parts <- in_r_coding(fit, found, frame, design)
  if (!has_intercept(fit)) {
    # polr() has no intercept. coxph() also centres each column at its mean, but for indicators and contrasts.
    is_centred <- fit$family == "cox" & apply(design, 2, function(column) !all(column %in% -1:1))
    centres <- replace(is_centred * drop(fit$prior.weights %*% design) / sum(fit$prior.weights), 1, 1)
    fit$inner$shift <- -sum(centres * parts$estimates, na.rm = TRUE)
    fit$linear.predictors <- fit$linear.predictors + fit$inner$shift
    if (fit$family == "ordinal") fit$zeta <- fit$zeta + fit$inner$shift
    parts <- lapply(parts, function(part) part[-1, , drop = FALSE])
  }
  fit$inner[c("at_means", "depends")] <- list(c(parts$at_means), c(parts$depends))
  fit$coefficients <- if (fit$family == "multinomial") {
    `rownames<-`(t(parts$estimates), fit$lev[-1])
  } else {
    stats::setNames(c(parts$estimates), rownames(parts$estimates))
  }
  fit
}

is_shrink <- function(fit) fit$method == "shrink"

check_selected <- function(fit, what) {
  if (is_shrink(fit)) {
    refuse(
      "A fit by method = \"shrink\" has no ", what, ", since it is no ordinary regression. ",
      "Read its summary(), tidy() or effects(), or select a model with method = \"forward\"."
    )
  }
}

ask_fit <- function(.fit, .name, ...) {
  python(.name, fit = handle(.fit), ..., spelling = .fit$inner$model$spelling)
}

at <- function(fit, step = NULL, criterion = NULL, s = NULL) {
  check_fit(fit)
  check_selected(fit, "steps")
  if (is.character(s)) {
    criterion <- c(
      criterion,
      c(lambda.min = "cv", lambda.1se = "cv1se")[[check_choice("s", s, c("lambda.min", "lambda.1se"))]]
    )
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
