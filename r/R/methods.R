# The methods that R's own models have.

print.hiersel <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  call <- one_line(x$call)
  if (nchar(call) > 400) call <- paste(substr(call, 1, 400), "...")
  cat("\nCall:", strwrap(call, exdent = 4), sep = "\n")
  show <- function(title, values) {
    cat("\n", title, ":\n", sep = "")
    if (length(values)) {
      print(format(values, digits = digits), print.gap = 2L, quote = FALSE, right = TRUE)
    } else {
      cat("none\n")
    }
  }
  if (is_shrink(x)) {
    show(
      paste("Shares of the variation, in", length(x$terms), "shrunken terms"),
      unlist(x$inner$glance[c("linear", "curved", "interaction")])
    )
  } else {
    values <- x$coefficients
    if (is.matrix(values)) colnames(values) <- short_names(colnames(values)) else names(values) <- short_names(names(values))
    show(sprintf("Coefficients at step %d of 0 to %d", x$step, nrow(x$path) - 1L), values)
  }
  if (!is.null(x[["zeta"]])) show("Thresholds", x$zeta)
  if (!is.null(x[["theta"]])) cat("\nTheta:", format(x$theta, digits = digits), "\n")
  cat("\n")
  invisible(x)
}

# For reading: a curve is not spelt out with its knots, nor a mean with all its digits.
short_names <- function(names) {
  names <- as_utf8(as.character(names))
  curves <- grepl(curve_pattern, names)
  columns <- pmax(as.integer(sub(curve_pattern, "0\\2", names[curves])) - 1L, 1L)
  names[curves] <- paste0(sub(curve_pattern, "s(\\1)", names[curves]), columns)
  means <- gregexpr("(?<= [-+] )[0-9]+\\.[0-9]{7,}(?=[)e])", names, perl = TRUE)
  regmatches(names, means) <- lapply(regmatches(names, means), function(each) as.character(signif(as.double(each), 5)))
  names
}

summary.hiersel <- function(object, step = NULL, s = NULL, ...) {
  check_no_dots(...)
  object <- at_step(object, step, s)
  estimates <- coefficients <- NULL
  if (!is_shrink(object)) {
    table <- tidy.hiersel(object)
    term <- trimws(paste(if (!is.null(table$y.level)) paste0(table$y.level, ":"), short_names(table$term)))
    estimates <- list(
      term = as.list(c(term, rep("theta", length(object$theta)))),
      estimate = as.array(c(table$estimate, object$theta, numeric())),
      at_means = as.list(c(table$at.means, object$theta)),
      depends = as.list(c(table$depends.on.coding, logical(length(object$theta))))
    )
    coefficients <- if (is.matrix(object$coefficients)) object$coefficients else cbind(Estimate = object$coefficients)
  }
  summary <- c(ask_fit(object, "summary", estimates = estimates), list(coefficients = coefficients))
  structure(c(summary, glance.hiersel(object)), class = "summary.hiersel")
}

print.summary.hiersel <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

coef.hiersel <- function(object, step = NULL, s = NULL, complete = TRUE, ...) {
  check_no_dots(...)
  check_selected(object, "coefficients")
  if (length(s) > 1) {
    each <- lapply(named_s(s), function(one) coef.hiersel(object, step, one))
    if (object$family == "multinomial") {
      return(each)
    }
    names <- unique(unlist(lapply(each, names)))
    return(do.call(
      cbind,
      lapply(each, function(own) replace(stats::setNames(numeric(length(names)), names), names(own), own))
    ))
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
  types <- switch(
    object$family,
    cox = "martingale",
    ordinal = ,
    multinomial = "response",
    c("deviance", "pearson", "response", "working")
  )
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
  if (is_weighted || !object$family %in% c("gaussian", "cox", class_families)) {
    stats::naresid(object$na.action, object$prior.weights)
  }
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
  object$inner$glance$nobs - object$inner$glance$df - intercepts(object)
}

intercepts <- function(fit) if (fit$family %in% class_families) length(fit$lev) - 1 else has_intercept(fit)

sigma.hiersel <- function(object, ...) sqrt(object$deviance / df.residual.hiersel(object, ...))

logLik.hiersel <- function(object, ...) {
  check_selected(object, "likelihood to compare")
  glance <- object$inner$glance
  df <- glance$df + intercepts(object) + object$family %in% c("gaussian", "gamma", "negbin")
  # As in glm(), these families have no likelihood.
  structure(
    if (grepl("^quasi|^tweedie", r_family(object))) NA_real_ else glance$llf,
    df = df,
    nobs = nobs.hiersel(object),
    class = "logLik"
  )
}
