# Results as data frames, with broom's column names.

broom_names <- function(table) {
  own <- c(
    llf = "logLik", adjusted_p_value = "adj.p.value", error_df = "df.error", std_error = "std.error",
    conf_low = "conf.low", conf_high = "conf.high", p_value = "p.value"
  )
  names(table) <- ifelse(names(table) %in% names(own), own[names(table)], names(table))
  `rownames<-`(table, NULL)
}

tidy.hiersel <- function(x, exponentiate = FALSE, step = NULL, s = NULL, conf.int = FALSE, ...) {
  check_no_dots(...)
  if (!isFALSE(conf.int)) {
    refuse("Selection invalidates a fit's intervals. Use tidy(infer(...)), or tidy(as_lm(fit)) to ignore that.")
  }
  x <- at_step(x, step, s)
  if (exponentiate) check_selected(x, "coefficients")
  if (is_shrink(x)) {
    return(x$inner$tidy)
  }
  estimates <- x$coefficients
  table <- data.frame(
    term = as.character(c(
      if (is.matrix(estimates)) rep(colnames(estimates), nrow(estimates)) else names(estimates),
      names(x$zeta)
    )),
    estimate = unname(c(t(estimates), x$zeta)),
    depends.on.coding = c(x$inner$depends, logical(length(x$zeta))),
    at.means = unname(c(x$inner$at_means, x$zeta))
  )
  if (exponentiate) table[c("estimate", "at.means")] <- exp(table[c("estimate", "at.means")])
  if (x$family == "ordinal") table$coef.type <- rep(c("coefficient", "scale"), c(length(estimates), length(x$zeta)))
  if (is.matrix(estimates)) cbind(y.level = rep(rownames(estimates), each = ncol(estimates)), table) else table
}

glance.hiersel <- function(x, ...) {
  check_no_dots(...)
  glance <- broom_names(x$inner$glance)
  names(glance) <- chartr("_", ".", names(glance))
  # R counts the variance of a Gaussian model as a parameter, and statsmodels does not.
  if (is_shrink(x)) {
    glance
  } else {
    cbind(glance[setdiff(names(glance), c("aic", "bic"))], AIC = stats::AIC(x), BIC = stats::BIC(x))
  }
}

augment.hiersel <- function(x, data = NULL, newdata = NULL, type.predict = NULL, interval = "none", conf.level = 0.95, ...) {
  check_no_dots(...)
  x <- up_to_date(x)
  x$na.action <- NULL
  predicted <- predict.hiersel(x, newdata, type.predict, interval = interval, level = conf.level)
  if (is.null(newdata)) {
    model <- x$inner$model
    response <- intersect(c(column_name(model$offered[[2]]), "(start)", "(time)", "(event)"), names(model$frame))
    data <- data %||% columns_of(model, union(response, needed(x)))[x$inner$rows, , drop = FALSE]
    place <- match(rownames(data), names(x$prior.weights))
    if (sum(!is.na(place)) != length(x$prior.weights)) {
      refuse("data must be the data that was fitted. For other rows use newdata.")
    }
    predicted <- rows_of(predicted, place)
  }
  table <- newdata %||% data
  if (is_wide(table)) table <- as.data.frame(as.matrix(table))
  if (identical(colnames(predicted), c("fit", "lwr", "upr"))) {
    table[c(".fitted", ".lower", ".upper")] <- as.data.frame(predicted)
  } else {
    table$.fitted <- if (is.matrix(predicted)) predicted else unname(predicted)
  }
  if (is.null(newdata) && !x$family %in% class_families) table$.resid <- unname(residuals.hiersel(x))[place]
  table
}

tidy.hiersel_report <- function(x, ...) {
  check_no_dots(...)
  broom_names(x$table)
}

tidy.hiersel_infer <- function(x, exponentiate = FALSE, conf.int = TRUE, conf.level = x$level, ...) {
  check_no_dots(...)
  # Many splits give tests of terms, and estimates only of those that are forced.
  if (is.null(x$held_out) || is.null(x$coefficients)) {
    table <- x$table
  } else {
    table <- x$coefficients
    table$term <- table$column
    table$statistic <- table$estimate / table$std_error
  }
  if (!identical(conf.level, x$level)) {
    limits <- confint.hiersel_infer(x, level = conf.level)
    table[c("conf_low", "conf_high")] <- limits[match(table$term, rownames(limits)), ]
  }
  columns <- c(
    "term",
    "estimate",
    "std_error",
    "statistic",
    "frequency",
    "df",
    "p_value",
    if (conf.int) c("conf_low", "conf_high")
  )
  exponentiated(broom_names(table[intersect(columns, names(table))]), exponentiate)
}

tidy.hiersel_modifiers <- function(x, what = c("tests", "overall", "subgroups"), exponentiate = FALSE, ...) {
  check_no_dots(...)
  table <- x[[switch(match.arg(what), tests = "table", match.arg(what))]]
  exponentiated(broom_names(table[!grepl("^ratio_|_ratio$", names(table))]), exponentiate)
}

exponentiated <- function(table, exponentiate) {
  columns <- intersect(c("estimate", "conf.low", "conf.high"), names(table))
  if (exponentiate && length(columns)) table[columns] <- exp(table[columns])
  table
}
