# A fit as data frames, with broom's column names.

tidy.hiersel <- function(x, exponentiate = FALSE, step = NULL, s = NULL, conf.int = FALSE, ...) {
  check_no_dots(...)
  if (!isFALSE(conf.int)) refuse("Selection invalidates a fit's intervals. Use tidy(infer(...)), or tidy(as_lm(fit)) to ignore that.")
  estimates <- at_step(x, step, s)$coefficients
  data.frame(term = as.character(names(estimates)), estimate = unname(if (exponentiate) exp(estimates) else estimates))
}

glance.hiersel <- function(x, ...) {
  check_no_dots(...)
  glance <- x$inner$glance
  names(glance) <- chartr("_", ".", sub("^llf$", "logLik", names(glance)))
  # R counts the variance of a Gaussian model as a parameter, and statsmodels does not.
  cbind(glance[setdiff(names(glance), c("aic", "bic"))], AIC = stats::AIC(x), BIC = stats::BIC(x))
}

augment.hiersel <- function(x, data = NULL, newdata = NULL, type.predict = "link", ...) {
  check_no_dots(...)
  if (!is.null(newdata)) {
    newdata$.fitted <- unname(predict.hiersel(x, newdata, type.predict))
    return(newdata)
  }
  model <- x$inner$model
  data <- data %||% columns_of(model, union(all.vars(x$inner$selected[[2]]), needed(x)))[x$inner$rows, , drop = FALSE]
  x <- up_to_date(x)
  x$na.action <- NULL
  place <- match(rownames(data), names(x$fitted.values))
  if (sum(!is.na(place)) != length(x$fitted.values)) refuse("data must be the data that was fitted. For other rows use newdata.")
  data$.fitted <- unname(predict.hiersel(x, type = type.predict))[place]
  data$.resid <- unname(residuals.hiersel(x))[place]
  data
}
