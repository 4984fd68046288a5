# Predictions, under the names and conventions of R's own models.

predict.hiersel <- function(object, newdata = NULL, type = NULL, times = NULL, step = NULL, s = NULL,
                            interval = "none", level = 0.95, unseen = NULL, se.fit = FALSE, newx = NULL,
                            newoffset = NULL, reference = NULL, na.action = stats::na.pass, ...) {
  check_no_dots(...)
  if (!identical(match.fun(na.action), stats::na.pass)) {
    refuse("A row with a gap gets NA. Leave out na.action, and drop those rows.")
  }
  if (length(s) > 1) {
    call <- match.call()
    call[[1]] <- quote(stats::predict)
    env <- parent.frame()
    each <- lapply(named_s(s), function(one) eval(`[[<-`(call, "s", one), env))
    return(if (is.factor(each[[1]])) as.data.frame(each, optional = TRUE) else simplify2array(each, except = NULL))
  }
  if (is.numeric(interval)) {
    level <- interval
  }
  interval <- if (is.numeric(interval)) {
    "prediction"
  } else {
    check_choice("interval", interval, c("none", "prediction", "confidence"))
  }
  if (!isFALSE(se.fit) || interval == "confidence") {
    refuse("Selection invalidates standard errors and confidence intervals: see infer(). In geom_smooth(), give se = FALSE.")
  }
  object <- at_step(object, step, s)
  types <- prediction_types(object$family)
  type <- check_choice("type", type %||% if (interval == "none") names(types)[1] else "response", names(types))
  if (!is.null(reference) && object$family != "cox") refuse("reference is for a Cox model. Leave it out.")
  is_by_stratum <- check_choice("reference", reference %||% "strata", c("strata", "sample")) == "strata" &&
    length(object$inner$strata) && type != "survival"
  if (!is.null(newdata) && !is.null(newx)) refuse("Give newdata or newx, and not both.")
  columns <- c(needed(object), if (is_by_stratum || type == "survival") object$inner$strata)
  rows <- rows_to_predict(object, unique(columns), newdata %||% newx, newoffset)

  options <- list(type = types[[type]], times = if (!is.null(times)) as.list(times), unseen = unseen)
  if (interval != "none") {
    options[c("interval", "type")] <- list(
      level,
      if (object$family == "cox" || object$family == "gaussian") "response" else options$type
    )
  }
  values <- ask_fit(
    object,
    "predict",
    data = if (!is.null(rows)) send(rows),
    options = Filter(Negate(is.null), options)
  )
  names <- if (is.null(rows)) names(object$prior.weights) else rownames(rows)
  values <- by_row(values, names, if (interval != "none") c("fit", "lwr", "upr") else times %||% object$lev)
  if (options$type == "link") values <- values + object$inner$shift
  if (is_by_stratum) values <- values - stratum_centres(object, rows)
  if (object$family == "cox" && type %in% c("risk", "response")) values <- exp(values)
  if (type == "class") values <- likeliest(object, values)
  if (is.null(rows)) stats::napredict(object$na.action, values) else values
}

# R's names for the kinds of prediction, the default first, with what Python is asked for.
prediction_types <- function(family) {
  switch(family,
    cox = c(lp = "link", link = "link", risk = "link", response = "link", survival = "survival"),
    ordinal = ,
    multinomial = c(class = "response", probs = "response", response = "response", link = "link", lp = "link"),
    c(link = "link", lp = "link", response = "response", if (family == "binomial") c(class = "response"))
  )
}

likeliest <- function(fit, chances) {
  classes <- if (length(fit$inner$classes)) as.character(fit$inner$classes) else c("0", "1")
  if (!is.matrix(chances)) chances <- cbind(1 - chances, chances)
  stats::setNames(factor(classes[max.col(chances, "first")], classes), rownames(chances))
}

# predict.coxph() compares each row with the average of its own stratum.
stratum_centres <- function(fit, rows) {
  key <- function(frame) do.call(paste, c(unname(frame[fit$inner$strata]), sep = "\r"))
  strata <- key(columns_of(fit$inner$model, fit$inner$strata)[fit$inner$rows, , drop = FALSE])
  offset <- c(fit$inner$offset %||% 0)
  sums <- rowsum(fit$prior.weights * cbind(fit$linear.predictors - offset, 1), strata)
  unname(sums[, 1] / sums[, 2])[match(if (is.null(rows)) strata else key(rows), rownames(sums))] + mean(offset)
}

rows_to_predict <- function(fit, columns, newdata, newoffset) {
  model <- fit$inner$model
  if (!is.null(newoffset) && (is.null(newdata) || !"(offset)" %in% columns)) {
    refuse("newoffset goes with new rows, for a fit whose offset was given as a vector. Leave it out.")
  }
  if (is.null(newdata)) {
    return(NULL)
  }
  rows <- new_rows(model, setdiff(columns, if (!is.null(newoffset)) "(offset)"), newdata)
  if (!is.null(newoffset)) rows[["(offset)"]] <- check_rows(newoffset, "newoffset", nrow(rows))
  rows
}

named_s <- function(s) stats::setNames(s, if (is.numeric(s)) paste0("s=", signif(s, 7)) else s)
