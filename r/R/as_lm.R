# The selected model as one of R's own, and the tools that take a fit by way of it.

as_lm <- function(fit) {
  check_fit(fit)
  check_selected(fit, "formula to refit")
  fit <- up_to_date(fit)
  if (length(fit$inner$model$imputations)) {
    refuse("This fit pools imputations, and an lm has one data set. Fit formula(fit) to each, and use mice::pool().")
  }
  if (!is.null(why <- unlike_lm(fit))) caution(why, ", and as_lm() gives the plain fit of the same terms, which differs.")
  model <- refitted(fit, if (is.null(why)) replace(fit$coefficients, is.na(fit$coefficients), 0))
  # Starting values would not suit update().
  model$call[c("start", "Wts")] <- NULL
  model$terms <- with_predvars(model$terms, fit$inner$model)
  if (!is.null(model[["model"]])) attr(model$model, "terms") <- model$terms
  if (is.null(why)) check_refit(fit, model)
  model
}

unlike_lm <- function(fit) {
  if (!fit$inner$is_refitted) {
    "The coefficients of this fit are shrunk by its penalty"
  } else if (fit$inner$is_separated) {
    "The outcome is separated, so the coefficients of this fit are held back from infinity"
  }
}

# R's iterations stop early, so they `start` from the answer if it is known.
refitted <- function(fit, start) {
  run <- function(...) eval(refit_call(fit, ...))
  family <- family_call(fit)
  switch(fit$family,
    gaussian = {
      model <- run(quote(stats::lm))
      # lm() takes a product of dates for an alias of its parents.
      if (anyNA(model$coefficients[!is.na(fit$coefficients)])) run(quote(stats::lm), tol = 1e-12) else model
    },
    cox = run(
      quote(survival::coxph),
      ties = fit$inner$model$options$ties, cluster = if (length(group_column(fit))) quote(`(groups)`), model = TRUE
    ),
    negbin = run(quote(MASS::glm.nb), start = start, init.theta = fit$theta),
    ordinal = run(
      quote(MASS::polr),
      start = if (!is.null(start) && !anyNA(fit$coefficients)) c(start, fit$zeta),
      Hess = TRUE
    ),
    multinomial = {
      # nnet has a weight for each class and column, and one more for each class, which is held at zero.
      weights <- if (!is.null(start)) c(rbind(0, t(if (nrow(start) > 1) rbind(0, start) else start)))
      size <- (ncol(fit$coefficients) + 1) * length(fit$lev)
      run(
        quote(nnet::multinom),
        Wts = weights,
        Hess = TRUE,
        model = TRUE,
        trace = FALSE,
        maxit = 1000,
        MaxNWts = if (size > 1000) size
      )
    },
    run(quote(stats::glm), family = family, start = start)
  )
}

check_refit <- function(fit, model) {
  part <- if (fit$family %in% c("gaussian", class_families)) "fitted.values" else "linear.predictors"
  theirs <- as.matrix(model[[part]])
  own <- as.matrix(fit[[part]])[match(refit_rows(fit), fit$inner$rows), , drop = FALSE]
  # Of two classes, multinom() has the probability of the second.
  if (
    nrow(theirs) != nrow(own) ||
      diff(range(theirs - own[, ncol(own) - ncol(theirs) + seq_len(ncol(theirs))])) > 1e-4 * (1 + diff(range(own)))
  ) {
    caution(
      "R's own fit differs from hiersel's. A function or a variable that the formula uses may have changed since, ",
      "or R's iterations may not have converged."
    )
  }
}

# The rows of the frame. A count is a weight where that gives the same standard errors, and elsewhere repeats its row.
refit_rows <- function(fit, repeats = TRUE) {
  counts <- fit$inner$model$frame[["(counts)"]][fit$inner$rows]
  if (repeats && length(counts) && is_repeated(fit)) rep(fit$inner$rows, counts) else fit$inner$rows
}

group_column <- function(fit) c(intersect("(groups)", names(fit$inner$model$frame)), fit$inner$cluster)

is_repeated <- function(fit) !r_family(fit) %in% c("binomial", "poisson", "negbin", class_families)

# The call of one of R's fitting functions. Its data travels inside it, so that it can be evaluated anywhere.
refit_call <- function(fit, fitter, ..., repeats = TRUE) {
  model <- fit$inner$model
  formula <- formula.hiersel(fit)
  rows <- refit_rows(fit, repeats)
  frame <- without_unused(columns_of(model, union(names(model$frame), c(needed(fit), fit$inner$strata)))[
    rows,
    ,
    drop = FALSE
  ])
  if (length(group_column(fit))) {
    frame[["(groups)"]] <- columns_of(model, group_column(fit))[rows, ]
  }
  store <- new.env(parent = emptyenv())
  names <- intersect(c(needed(fit), fit$inner$strata, column_name(model$offered[[2]])), names(model$calls))
  subset <- NULL
  if (is.null(model$inputs)) {
    # The first release kept only the values of the calls.
    if (!all(all.vars(formula) %in% names(frame))) formula <- stats::as.formula(fit$inner$selected, environment(formula))
  } else if (all(vapply(names, is_plain_call, NA, model))) {
    inputs <- model$inputs[model$positions[rows], , drop = FALSE]
    dropped <- without_unused(inputs)
    is_kept <- function(name) is_same(plain(compute(model$calls[[name]], dropped, model$scope)), frame[[name]])
    is_harmless <- !identical(dropped, inputs) &&
      try(all(vapply(intersect(names, names(frame)), is_kept, NA)), TRUE) %in% TRUE
    frame[names(inputs)] <- if (is_harmless) dropped else inputs
  } else {
    # A basis is learnt from every row, and the rows are chosen afterwards.
    store$rows <- model$positions[rows]
    frame <- `rownames<-`(frame[match(seq_len(nrow(model$inputs)), store$rows), , drop = FALSE], rownames(model$inputs))
    frame[names(model$inputs)] <- model$inputs
    if (!identical(store$rows, seq_len(nrow(frame)))) subset <- call("$", store, quote(rows))
  }
  store$data <- frame[!names(frame) %in% setdiff(names(model$calls), all.vars(formula))]

  weights <- lapply(intersect(c("(weights)", if (!repeats || !is_repeated(fit)) "(counts)"), names(frame)), as.name)
  arguments <- list(
    formula = formula, ..., data = call("$", store, quote(data)), subset = subset,
    weights = Reduce(function(a, b) call("*", a, b), weights)
  )
  as.call(c(fitter, Filter(Negate(is.null), arguments)))
}

# lm() and glm() drop the levels that no row has, and the others would take them for aliases.
without_unused <- function(frame) {
  for (j in which(vapply(frame, function(column) is.factor(column) && !all(tabulate(column, nlevels(column))), NA))) {
    frame[[j]] <- frame[[j]][, drop = TRUE]
  }
  frame
}

# Whether a call learnt nothing, and gives some rows the same values without the others.
is_plain_call <- function(name, model) {
  identical(model$calls[[name]], model$predvars[[name]]) &&
    tryCatch(is.null(check_row_by_row(model, name)), hiersel_error = function(condition) FALSE)
}

r_family <- function(fit) if (grepl("^quasi", fit$inner$model$family %||% "")) fit$inner$model$family else fit$family

family_call <- function(fit) {
  switch(r_family(fit),
    gamma = quote(stats::Gamma(link = "log")),
    tweedie = bquote(statmod::tweedie(var.power = .(fit$inner$model$options$power %||% 1.5), link.power = 0)),
    negbin = bquote(MASS::negative.binomial(.(fit$theta))),
    cox = ,
    ordinal = ,
    multinomial = NULL,
    call("::", quote(stats), as.name(r_family(fit)))
  )
}

# For a tool that reports uncertainty.
for_tool <- function(fit, is_quiet = FALSE) {
  if (!inherits(fit, "hiersel")) {
    return(fit)
  }
  check_selected(fit, "standard errors")
  if (!is.null(why <- unlike_lm(up_to_date(fit)))) {
    refuse(why, ", so R's standard errors and tests do not apply. as_lm(fit) gives the plain fit of the same terms.")
  }
  if (!is_quiet) {
    groups <- if (length(group_column(fit)) && fit$family != "cox") " and the groups"
    caution(
      "These standard errors and tests ignore the selection",
      groups,
      ". infer() gives valid ones, and as_lm(fit) these in silence."
    )
  }
  as_lm(fit)
}

vcov.hiersel <- function(object, ...) stats::vcov(for_tool(object), ...)

confint.hiersel <- function(object, parm, level = 0.95, ...) {
  model <- for_tool(object)
  if (missing(parm)) stats::confint(model, level = level, ...) else stats::confint(model, parm, level, ...)
}

anova.hiersel <- function(object, ...) {
  do.call(stats::anova, c(list(for_tool(object)), lapply(list(...), for_tool, is_quiet = TRUE)))
}

survfit.hiersel <- function(formula, ...) {
  if (formula$family != "cox") refuse("survfit() needs a Cox model, and this one is ", formula$family, ".")
  model <- for_tool(formula)
  survival::survfit(model, ...)
}

recover_data.hiersel <- function(object, ...) emmeans::recover_data(for_tool(object, is_quiet = TRUE), ...)

emm_basis.hiersel <- function(object, ...) emmeans::emm_basis(for_tool(object), ...)
