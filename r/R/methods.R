# The methods that R's own models have.

at_step <- function(fit, step) if (is.null(step)) fit else at(fit, step)

print.hiersel <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  call <- one_line(x$call)
  if (nchar(call) > 400) call <- paste(substr(call, 1, 400), "...")
  cat("\nCall:", strwrap(call, exdent = 4), sep = "\n")
  cat(sprintf("\nCoefficients at step %d of 0 to %d:\n", x$step, nrow(x$path) - 1L))
  if (length(x$coefficients)) {
    print(format(x$coefficients, digits = digits), print.gap = 2L, quote = FALSE)
  } else {
    cat("none\n")
  }
  cat("\n")
  invisible(x)
}

summary.hiersel <- function(object, step = NULL, ...) {
  object <- at_step(object, step)
  summary <- list(text = ask_fit(object, "summary"), coefficients = cbind(Estimate = object$coefficients))
  structure(c(summary, glance.hiersel(object)), class = "summary.hiersel")
}

print.summary.hiersel <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

coef.hiersel <- function(object, step = NULL, ...) at_step(object, step)$coefficients

predict.hiersel <- function(object, newdata = NULL, type = c("link", "response", "survival"), times = NULL,
                            step = NULL, ...) {
  if (...length()) {
    refuse("predict() takes newdata, type, times and step. Selection invalidates intervals: see infer().")
  }
  object <- at_step(object, step)
  type <- match.arg(type)
  rows <- if (!is.null(newdata)) new_rows(object, newdata)
  options <- list(type = type, times = if (!is.null(times)) as.list(times))
  values <- ask_fit(object, "predict", data = if (!is.null(rows)) send(rows), options = options)
  values[is.nan(values)] <- NA
  names <- if (is.null(rows)) names(object$fitted.values) else rownames(rows)
  values <- if (is.matrix(values)) `dimnames<-`(values, list(names, times)) else stats::setNames(c(values), names)
  if (is.null(rows)) stats::napredict(object$na.action, values) else values
}

# The selected variables on new rows, computed with what their calls learnt from the training rows.
new_rows <- function(fit, newdata) {
  if (!is.list(newdata)) refuse("newdata must be a data frame, not ", class(newdata)[1], ".")
  if (!is.data.frame(newdata)) newdata <- list2DF(newdata)
  model <- fit$inner$model
  calls <- model$predvars[intersect(needed(fit), names(model$predvars))]
  # A column that the fit read from the data is never looked for in the workspace.
  inputs <- c(setdiff(needed(fit), names(calls)), intersect(unlist(lapply(calls, all.vars)), model$data_names))
  if (length(absent <- setdiff(inputs, names(newdata)))) {
    refuse("newdata has no column ", sQuote(absent[1], FALSE), ", which the model needs. Add it.")
  }
  columns <- unclass(newdata)[setdiff(needed(fit), names(calls))]
  in_units(as_frame(c(columns, lapply(calls, compute, newdata, model$scope)), newdata), model$frame)
}

residuals.hiersel <- function(object, type = c("deviance", "pearson", "response", "martingale"), ...) {
  is_cox <- object$family == "cox"
  if (missing(type)) type <- switch(object$family, gaussian = "response", cox = "martingale", "deviance")
  type <- check_choice("type", type, if (is_cox) "martingale" else c("deviance", "pearson", "response"))
  values <- object$residuals
  if (type %in% c("deviance", "pearson")) {
    family <- family.hiersel(object)
    mu <- object$fitted.values
    values <- switch(type,
      deviance = sign(values) * sqrt(pmax(family$dev.resids(object$y, mu, object$prior.weights), 0)),
      pearson = values * sqrt(object$prior.weights / family$variance(mu))
    )
  }
  stats::naresid(object$na.action, values)
}

family.hiersel <- function(object, ...) {
  if (object$family == "cox") refuse("A Cox model has no family object.")
  getExportedValue("stats", object$family)()
}

formula.hiersel <- function(x, ...) {
  model <- x$inner$model
  right <- replace_names(x$inner$selected[[3]], model$calls)
  left <- model$offered[[2]]
  # glm() reads a factor or a logical as it is, but not two labels as text or numbers such as 1 and 2.
  response <- model$frame[[column_name(left)]]
  if (called(x$inner$selected[[2]]) == "I" && !is.logical(response) && !is.factor(response)) {
    left <- replace_names(x$inner$selected[[2]], model$calls)
  }
  stats::as.formula(call("~", left, right), model$scope)
}

terms.hiersel <- function(x, ...) stats::terms(formula.hiersel(x), ...)

labels.hiersel <- function(object, ...) object$terms

# A dot stands for a side of the formula that was offered. update.formula() would expand that in full.
update.hiersel <- function(object, formula., ..., evaluate = TRUE) {
  call <- object$call
  if (!missing(formula.)) {
    old <- object$inner$model$offered
    new <- as_formula(formula., parent.frame())
    left <- if (length(new) == 3) replace_names(new[[2]], list(. = old[[2]])) else old[[2]]
    right <- replace_names(new[[length(new)]], list(. = call("(", old[[3]])))
    call$formula <- stats::as.formula(call("~", left, right), object$inner$model$scope)
  }
  changes <- match.call(expand.dots = FALSE)$...
  for (name in names(changes)) call[[name]] <- changes[[name]]
  if (evaluate) eval(call, parent.frame()) else call
}

nobs.hiersel <- function(object, ...) as.integer(object$inner$glance$nobs)

logLik.hiersel <- function(object, ...) {
  glance <- object$inner$glance
  df <- glance$df + switch(object$family, gaussian = 2, cox = 0, 1)
  nobs <- if (object$family == "cox") object$inner$n else glance$nobs
  structure(glance$llf, df = df, nobs = nobs, class = "logLik")
}

tidy.hiersel <- function(x, exponentiate = FALSE, step = NULL, ...) {
  estimates <- coef.hiersel(x, step)
  data.frame(term = as.character(names(estimates)), estimate = unname(if (exponentiate) exp(estimates) else estimates))
}

glance.hiersel <- function(x, ...) {
  glance <- x$inner$glance
  names(glance) <- chartr("_", ".", sub("^llf$", "logLik", names(glance)))
  # R counts the variance of a Gaussian model as a parameter, and statsmodels does not.
  cbind(glance[setdiff(names(glance), c("aic", "bic"))], AIC = stats::AIC(x), BIC = stats::BIC(x))
}

augment.hiersel <- function(x, data = NULL, newdata = NULL, type.predict = "link", ...) {
  if (!is.null(newdata)) {
    newdata$.fitted <- unname(predict.hiersel(x, newdata, type.predict))
    return(newdata)
  }
  model <- x$inner$model
  data <- data %||% model$frame[union(all.vars(x$inner$selected[[2]]), needed(x))][x$inner$rows, , drop = FALSE]
  x$na.action <- NULL
  place <- match(rownames(data), names(x$fitted.values))
  if (sum(!is.na(place)) != length(x$fitted.values)) refuse("data must be the data that was fitted. For other rows use newdata.")
  data$.fitted <- unname(predict.hiersel(x, type = type.predict))[place]
  data$.resid <- unname(residuals.hiersel(x))[place]
  data
}
