# R's own answers, for the tests to compare with. Data travels as CSV files.

read <- function(file) read.csv(file, check.names = FALSE, encoding = "UTF-8")

export <- function(package, name, file) {
  write.csv(getExportedValue(package, name), file, row.names = FALSE)
  list(file = file)
}

refit <- function(formula, file, family, weights, epsilon = 1e-13) {
  data <- read(file)
  Surv <- survival::Surv
  bs <- splines::bs
  ns <- splines::ns
  formula <- as.formula(formula, environment())
  .weights <- weights
  model <- switch(family,
    gaussian = lm(formula, data, weights = .weights),
    cox = survival::coxph(formula, data, weights = .weights, eps = 1e-11, toler.chol = 1e-13, robust = FALSE),
    glm(formula, family, data, weights = .weights, epsilon = epsilon, maxit = 100)
  )
  list(
    link = unname(if (family == "gaussian") fitted(model) else model$linear.predictors),
    coefficients = as.numeric(coef(model)), log_likelihood = as.numeric(logLik(model)),
    deviance = as.numeric(deviance(model))
  )
}

# glmnet on all pairs and squares, standardised here and not by hiersel.
pairs_glmnet <- function(x, y, family, weights, offset, lambda, folds, thresh, free) {
  share <- weights / sum(weights)
  standardise <- function(m) apply(m, 2, function(v) (v - sum(share * v)) / sqrt(sum(share * (v - sum(share * v))^2)))
  z <- standardise(x)
  pairs <- cbind(combn(ncol(z), 2), rbind(seq_len(ncol(z)), seq_len(ncol(z))))
  columns <- cbind(z, standardise(z[, pairs[1, ]] * z[, pairs[2, ]]))
  if (family == "cox") y <- survival::Surv(y[, 1], y[, 2])
  penalised <- as.numeric(seq_len(ncol(columns)) > free)
  arguments <- list(
    columns, y,
    family = family, weights = weights, offset = offset, standardize = FALSE, cox.ties = "efron",
    lambda = if (!is.null(lambda)) lambda * mean(penalised), penalty.factor = penalised,
    control = list(thresh = thresh, maxit = 1e7)
  )
  tuned <- if (!is.null(folds)) do.call(glmnet::cv.glmnet, c(arguments, list(foldid = folds)))
  path <- tuned$glmnet.fit %||% do.call(glmnet::glmnet, arguments)
  list(
    links = unname(predict(path, columns, newoffset = offset)), lambdas = path$lambda / mean(penalised),
    best = as.numeric(tuned$index) - 1, loss = as.numeric(tuned$cvm)
  )
}

raw_hiernet <- function(x, newx, y, family, strong, folds) {
  fit_path <- if (family == "binomial") hierNet::hierNet.logistic.path else hierNet::hierNet.path
  path <- fit_path(x, y, strong = strong, nlam = 5)
  tuned <- hierNet::hierNet.cv(path, x, y, folds = unname(split(seq_along(y), folds)))
  predictions <- predict(path, newx)
  list(
    predictions = unname(if (family == "binomial") predictions$prob else predictions),
    lams = path$lamlist, best = tuned$lamhat, loss = tuned$cv.err
  )
}

echo <- function(value) list(value = value)

fail <- function() stop("a fault in R")

chatter <- function() {
  cat("printed\n")
  message("said")
  list(done = TRUE)
}

leave <- function() quit(status = 3)

nap <- function() Sys.sleep(30)

# glmnet as its users call it, on model.matrix() with its own standardisation.
plain_glmnet <- function(formula, file, lambda, upper) {
  frame <- model.frame(as.formula(formula), read(file))
  x <- model.matrix(attr(frame, "terms"), frame)[, -1]
  path <- glmnet::glmnet(x, frame[[1]], lambda = lambda, upper.limits = upper, control = list(thresh = 1e-14))
  list(coefficients = as.vector(coef(path)))
}

# glmnet with its own standardisation, for the families that it takes in a way of their own.
family_glmnet <- function(x, y, family, strata, lambda) {
  x <- scale(x, scale = FALSE) # with strata, glmnet 5.0 stops short of the optimum for a column far from zero
  if (family == "cox") y <- glmnet::stratifySurv(survival::Surv(y[, 1], y[, 2], y[, 3]), as.vector(strata))
  path <- glmnet::glmnet(
    x, if (family == "cox") y else as.vector(y),
    family = switch(family, gamma = Gamma("log"), negbin = MASS::negative.binomial(2), tweedie = statmod::tweedie(1.3, 0), family),
    lambda = lambda, type.multinomial = "grouped", cox.ties = "breslow", control = list(thresh = 1e-12)
  )
  list(means = unname(drop(predict(path, x, s = lambda[2], type = "response"))))
}
