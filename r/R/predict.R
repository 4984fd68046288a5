# Predictions, under the names and conventions of R's own models.

predict.hiersel <- function(object, newdata = NULL, type = NULL, times = NULL, step = NULL, s = NULL,
                            interval = "none", level = 0.95, unseen = NULL, se.fit = FALSE, newx = NULL,
                            newoffset = NULL, ...) {
  check_no_dots(...)
  if (length(s) > 1) {
    call <- match.call()
    call[[1]] <- quote(stats::predict)
    env <- parent.frame()
    return(simplify2array(lapply(named_s(s), function(each) eval(`[[<-`(call, "s", each), env)), except = NULL))
  }
  interval <- check_choice("interval", interval, c("none", "prediction", "confidence"))
  if (!isFALSE(se.fit) || interval == "confidence") {
    refuse("Selection invalidates standard errors and confidence intervals: see infer(). In geom_smooth(), give se = FALSE.")
  }
  object <- at_step(object, step, s)
  types <- prediction_types(object$family)
  type <- check_choice("type", type %||% names(types)[1], names(types))
  if (!is.null(newdata) && !is.null(newx)) refuse("Give newdata or newx, and not both.")
  rows <- rows_to_predict(object, newdata %||% newx, newoffset)

  options <- list(type = types[[type]], times = if (!is.null(times)) as.list(times), unseen = unseen)
  values <- ask_fit(object, "predict", data = if (!is.null(rows)) send(rows), options = Filter(Negate(is.null), options))
  values[is.nan(values)] <- NA
  names <- if (is.null(rows)) names(object$residuals) else rownames(rows)
  values <- if (is.matrix(values)) `dimnames<-`(values, list(names, times)) else stats::setNames(c(values), names)
  if (types[[type]] == "link") values <- values + object$inner$shift
  if (object$family == "cox" && type %in% c("risk", "response")) values <- exp(values)
  if (is.null(rows)) stats::napredict(object$na.action, values) else values
}

# R's names for the kinds of prediction, the default first, with what Python is asked for.
prediction_types <- function(family) {
  switch(family,
    cox = c(lp = "link", link = "link", risk = "link", response = "link", survival = "survival"),
    c(link = "link", lp = "link", response = "response")
  )
}

rows_to_predict <- function(fit, newdata, newoffset) {
  model <- fit$inner$model
  if (!is.null(newoffset) && (is.null(newdata) || !"(offset)" %in% needed(fit))) {
    refuse("newoffset goes with new rows, for a fit whose offset was given as a vector. Leave it out.")
  }
  if (is.null(newdata)) {
    return(NULL)
  }
  rows <- new_rows(model, setdiff(needed(fit), if (!is.null(newoffset)) "(offset)"), newdata)
  if (!is.null(newoffset)) rows[["(offset)"]] <- check_rows(newoffset, "newoffset", nrow(rows))
  rows
}

named_s <- function(s) stats::setNames(s, if (is.numeric(s)) paste0("s=", signif(s, 7)) else s)
