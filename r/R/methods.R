# The methods that R's own models have.

print.hiersel <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  call <- one_line(x$call)
  if (nchar(call) > 400) call <- paste(substr(call, 1, 400), "...")
  cat("\nCall:", strwrap(call, exdent = 4), sep = "\n")
  cat(sprintf("\nCoefficients at step %d of 0 to %d:\n", x$step, nrow(x$path) - 1L))
  if (length(x$coefficients)) {
    print(format(with_short_names(x$coefficients), digits = digits), print.gap = 2L, quote = FALSE, right = TRUE)
  } else {
    cat("none\n")
  }
  cat("\n")
  invisible(x)
}

# For reading: a curve is not spelt out with its knots, nor a mean with all its digits.
with_short_names <- function(coefficients) {
  shorten <- function(names) {
    names <- as_utf8(as.character(names))
    curves <- grepl("^splines::ns\\(.*, knots = .*\\)\\[, -1, drop = FALSE\\][0-9]*$", names)
    columns <- pmax(suppressWarnings(as.integer(sub(".*\\]", "", names[curves]))) - 1L, 1L, na.rm = TRUE)
    names[curves] <- paste0(sub("^splines::ns\\((.*), knots = .*", "s(\\1)", names[curves]), columns)
    means <- gregexpr("(?<= [-+] )[0-9]+\\.[0-9]{7,}(?=[)e])", names, perl = TRUE)
    regmatches(names, means) <- lapply(regmatches(names, means), function(each) as.character(signif(as.double(each), 5)))
    names
  }
  if (is.matrix(coefficients)) `colnames<-`(coefficients, shorten(colnames(coefficients))) else stats::setNames(coefficients, shorten(names(coefficients)))
}

summary.hiersel <- function(object, step = NULL, s = NULL, ...) {
  check_no_dots(...)
  object <- at_step(object, step, s)
  estimates <- list(names = as.list(as_utf8(as.character(names(object$coefficients)))), values = as.list(unname(object$coefficients)))
  summary <- c(ask_fit(object, "summary", estimates = estimates), list(coefficients = cbind(Estimate = object$coefficients)))
  structure(c(summary, glance.hiersel(object)), class = "summary.hiersel")
}

print.summary.hiersel <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

coef.hiersel <- function(object, step = NULL, s = NULL, complete = TRUE, ...) {
  check_no_dots(...)
  if (length(s) > 1) {
    each <- lapply(named_s(s), function(one) coef.hiersel(object, step, one))
    names <- unique(unlist(lapply(each, names)))
    return(do.call(cbind, lapply(each, function(own) replace(stats::setNames(numeric(length(names)), names), names(own), own))))
  }
  coefficients <- (if (is.null(c(step, s))) object else at(object, step, s = s))$coefficients
  if (complete || is.matrix(coefficients)) coefficients else coefficients[!is.na(coefficients)]
}

fitted.hiersel <- function(object, ...) {
  check_no_dots(...)
  stats::napredict(object$na.action, up_to_date(object)$fitted.values)
}

residuals.hiersel <- function(object, type = NULL, ...) {
  check_no_dots(...)
  types <- switch(object$family, cox = "martingale", c("deviance", "pearson", "response", "working"))
  type <- check_choice("type", type %||% if (object$family == "gaussian") "response" else types[1], types)
  values <- object$residuals
  if (type %in% c("deviance", "pearson", "working")) {
    family <- family.hiersel(object)
    mu <- object$fitted.values
    values <- switch(type,
      deviance = sign(values) * sqrt(pmax(family$dev.resids(object$y, mu, object$prior.weights), 0)),
      pearson = values * sqrt(object$prior.weights / family$variance(mu)),
      working = values / family$mu.eta(object$linear.predictors)
    )
  }
  stats::naresid(object$na.action, values)
}

weights.hiersel <- function(object, ...) {
  check_no_dots(...)
  is_weighted <- any(c("(weights)", "(counts)") %in% names(object$inner$model$frame))
  # glm() has weights of one where the others have none.
  if (is_weighted || !object$family %in% c("gaussian", "cox", class_families)) stats::naresid(object$na.action, object$prior.weights)
}

family.hiersel <- function(object, ...) {
  family <- eval(family_call(object) %||% refuse("R has no family object for ", object$family, " models."))
  if (is.function(family)) family() else family
}

labels.hiersel <- function(object, ...) object$terms

# A dot stands for a side of the formula that was offered. update.formula() would expand that in full.
update.hiersel <- function(object, formula., ..., evaluate = TRUE) {
  call <- object$call
  if (!missing(formula.)) {
    model <- object$inner$model
    new <- as_formula(formula., parent.frame())
    offered <- model$offered[[3]]
    sum <- summands(new[[length(new)]])
    # A variable takes its products with it, since they would bring it back as their parent.
    for (part in sum$parts[sum$signs == "-"]) {
      for (variable in Filter(is_variable, summands(if (called(part) == "(") part[[2]] else part)$parts)) {
        offered <- without(offered, variable) %||% 1
        if (!is.null(call$force)) {
          forced <- without(as_terms(eval(call$force, parent.frame())), variable)
          call$force <- if (!is.null(forced)) call("~", forced)
        }
      }
    }
    left <- if (length(new) == 3) replace_names(new[[2]], list(. = model$offered[[2]])) else model$offered[[2]]
    if (!is.null(call[["x"]]) && !identical(left, model$offered[[2]])) refuse("Give the new response as y.")
    right <- replace_names(new[[length(new)]], list(. = call("(", offered)))
    call$formula <- stats::as.formula(call("~", left, right), model$scope)
  }
  changes <- match.call(expand.dots = FALSE)$...
  if (length(changes) && !all(nzchar(names(changes) %||% ""))) refuse("Give the changes by name, such as data = other.")
  call <- as.call(utils::modifyList(as.list(call), as.list(changes)))
  if (evaluate) eval(call, parent.frame()) else call
}

# coxph() counts the events.
nobs.hiersel <- function(object, ...) as.integer(if (object$family == "cox") object$inner$n else object$inner$glance$nobs)

df.residual.hiersel <- function(object, ...) {
  check_no_dots(...)
  object$inner$glance$nobs - object$inner$glance$df - has_intercept(object)
}

sigma.hiersel <- function(object, ...) sqrt(object$deviance / df.residual.hiersel(object, ...))

logLik.hiersel <- function(object, ...) {
  glance <- object$inner$glance
  df <- glance$df + switch(object$family, gaussian = 2, cox = 0, 1)
  structure(glance$llf, df = df, nobs = nobs.hiersel(object), class = "logLik")
}
