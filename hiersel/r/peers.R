# The calls of glmnet and hierNet, for the rpy2 bridge and for the R package alike.
# Each takes plain values and returns a named list, which may hold an `error` and `warnings`.

quietly <- function(package, code) {
  warnings <- character()
  note <- function(condition) {
    warnings <<- union(warnings, paste0(package, " warned: ", trimws(conditionMessage(condition))))
    invokeRestart("muffleWarning")
  }
  utils::capture.output(
    answer <- tryCatch(
      withCallingHandlers(suppressMessages(code), warning = note),
      error = function(condition) {
        list(error = paste0(package, " failed in R: ", trimws(conditionMessage(condition))))
      }
    )
  )
  c(answer, list(warnings = warnings))
}

load_peer <- function(package) {
  if (requireNamespace(package, quietly = TRUE)) {
    return(list(version = unname(getNamespaceVersion(package))))
  }
  list(error = sprintf('The R package %s is not installed. In R, run install.packages("%s").', package, package))
}

# The values are passed by name, so that R's messages and stored calls never hold a deparsed matrix.
call_with <- function(fun, arguments, takes = fun) {
  unknown <- setdiff(names(arguments), c(names(formals(fun)), names(formals(takes))))
  if (length(unknown)) stop("it has no argument '", unknown[1], "'. See its help page in R.")
  do.call(fun, sapply(names(arguments), as.name), envir = list2env(arguments))
}

# `parameter` is the negative binomial's theta, or Tweedie's power.
glmnet_model <- function(y, family, strata, ties, parameter) {
  switch(family,
    binomial = list(y = y, family = family),
    multinomial = list(y = y, family = family, type.multinomial = "grouped"),
    cox = {
      y <- do.call(survival::Surv, unname(split(y, col(y))))
      list(y = if (is.null(strata)) y else glmnet::stratifySurv(y, as.vector(strata)), family = family, cox.ties = ties)
    },
    list(y = as.vector(y), family = switch(family,
      gamma = stats::Gamma(link = "log"),
      negbin = MASS::negative.binomial(parameter),
      tweedie = statmod::tweedie(var.power = parameter, link.power = 0),
      family
    ))
  )
}

run_glmnet <- function(x, folds, options, ...) {
  quietly("glmnet", {
    arguments <- c(list(x = x, standardize = FALSE), glmnet_model(...), options)
    if (is.null(folds)) {
      tuning <- NULL
      path <- call_with(glmnet::glmnet, arguments)
    } else {
      tuning <- call_with(glmnet::cv.glmnet, c(arguments, list(foldid = as.integer(folds))), glmnet::glmnet)
      path <- tuning$glmnet.fit
    }
    scored <- match(path$lambda, tuning$lambda)
    # The coefficients are a compressed sparse matrix with a column for each lambda, one class below another.
    beta <- if (is.list(path$beta)) do.call(rbind, unname(path$beta)) else path$beta
    beta <- methods::as(methods::as(beta, "CsparseMatrix"), "generalMatrix")
    list(
      lambdas = path$lambda, intercepts = as.numeric(path$a0),
      starts = beta@p, columns = beta@i, values = beta@x,
      loss = as.numeric(tuning$cvm[scored]), error_of_loss = as.numeric(tuning$cvsd[scored])
    )
  })
}

run_hiernet <- function(x, y, family, folds, options) {
  quietly("hierNet", {
    y <- as.vector(y)
    fit_path <- if (family == "binomial") hierNet::hierNet.logistic.path else hierNet::hierNet.path
    path <- call_with(fit_path, c(list(x = x, y = y), options))
    tuning <- if (!is.null(folds)) hierNet::hierNet.cv(path, x, y, folds = unname(split(seq_along(y), folds)))
    list(
      lams = path$lamlist, intercepts = as.numeric(path$b0), main = path$bp - path$bn, product = path$th,
      loss = as.numeric(tuning$cv.err), error_of_loss = as.numeric(tuning$cv.se)
    )
  })
}
