# R's own fits of the families beyond lm, for test_families.py.

refit <- function(formula, file, family, weighted, ties, times) {
  data <- read.csv(file)
  Surv <- survival::Surv
  strata <- survival::strata
  formula <- as.formula(formula, environment())
  if (!weighted) data$w <- 1
  model <- suppressWarnings(switch(family,
    gamma = glm(formula, Gamma("log"), data, weights = w, epsilon = 1e-15, maxit = 200),
    negbin = MASS::glm.nb(formula, data, weights = w, control = glm.control(1e-12, 200)),
    ordinal = MASS::polr(formula, data, weights = w, control = list(reltol = 1e-16, maxit = 5000)),
    multinomial = nnet::multinom(formula, data, weights = w, reltol = 1e-16, maxit = 5000, trace = FALSE),
    cox = survival::coxph(formula, data, weights = w, ties = ties, eps = 1e-11, toler.chol = 1e-13, robust = TRUE,
      cluster = seq_along(w), model = TRUE)
  ))
  answer <- list(
    coefficients = as.numeric(coef(model)), log_likelihood = as.numeric(logLik(model)),
    ancillary = as.numeric(c(model$theta, model$zeta))
  )
  if (family != "cox") {
    return(c(answer, list(fitted = unname(fitted(model)), dispersion = if (family == "gamma") summary(model)$dispersion else 1)))
  }
  curves <- survival::survfit(model, data[1:3, ], se.fit = FALSE)
  c(answer, list(
    residuals = unname(residuals(model)), scores = unname(residuals(model, "score") * data$w),
    survival = as.numeric(summary(curves, times, extend = TRUE)$surv)
  ))
}
