test_that("as_lm() has the fit's rows, weights and bases, and can be updated anywhere", {
  data <- transform(airquality, w = Day / 10)
  fit <- hiersel(
    Temp ~ scale(Wind) * scale(Day) + Ozone, data,
    weights = w, subset = Month > 5, missing = "drop", force = ~ scale(Wind):scale(Day) + I(scale(Wind)^2), max_terms = 4
  ) |> suppressWarnings()
  model <- as_lm(fit)
  expect_s3_class(model, "lm")
  expect_like(fit, model, data[1:2, ])
  expect_equal(weights(fit), weights(model), ignore_attr = TRUE)
  expect_equal(df.residual(fit), df.residual(model))
  expect_equal(sigma(fit), sigma(model))
  expect_equal(model.matrix(fit), model.matrix(model))
  expect_equal(model.frame(fit), model.frame(model), ignore_attr = "terms")
  rm(data)
  expect_equal(nobs(update(model, . ~ . + Ozone)), nobs(fit))
})

test_that("as_lm() repeats counted rows where the errors depend on it", {
  data <- transform(mtcars, n = rep(1:4, 8))
  long <- data[rep(1:32, data$n), ]
  for (family in list(gaussian(), poisson(), quasipoisson())) {
    fit <- hiersel(carb ~ hp + wt, data, family = family, counts = n, force = ~hp)
    expect_equal(vcov(as_lm(fit)), vcov(glm(formula(fit), family, long)), tolerance = 1e-4)
    expect_equal(family(fit)$family, family$family)
  }
})

test_that("as_lm() says when it is another model", {
  shrunk <- hiersel(mpg ~ wt * hp, mtcars, "glmnet", criterion = "bic")
  expect_warning(as_lm(shrunk), "shrunk by its penalty", class = "hiersel_warning")
  expect_refusal(vcov(shrunk), "do not apply")
  f <- sqrt
  fit <- hiersel(mpg ~ f(hp), mtcars)
  f <- log
  expect_warning(as_lm(fit), "may have changed")
})

test_that("R's tools take a fit, and warn that they ignore the selection", {
  warned <- function(code) {
    expect_warning(value <- code, "ignore the selection", class = "hiersel_warning")
    value
  }
  fit <- hiersel(breaks ~ wool * tension, warpbreaks, force = ~ wool:tension)
  reference <- lm(breaks ~ wool * tension, warpbreaks)
  expect_equal(warned(vcov(fit)), vcov(reference))
  expect_equal(warned(confint(fit, "woolB", 0.9)), confint(reference, "woolB", 0.9))
  expect_equal(warned(anova(fit)), anova(reference))
  expect_equal(warned(anova(update(fit, . ~ wool, force = ~wool), fit))$F, anova(lm(breaks ~ wool, warpbreaks), reference)$F)
  means <- function(model) as.data.frame(emmeans::emmeans(model, ~ tension | wool))
  expect_equal(warned(means(fit)), means(reference))

  cox <- hiersel(survival::Surv(time, status) ~ age * factor(sex), survival::lung, family = "cox", force = ~ age:factor(sex))
  reference <- survival::coxph(formula(cox), survival::lung, model = TRUE)
  new <- survival::lung[c(1, 7), ]
  expect_equal(warned(survival::survfit(cox, new))$surv, survival::survfit(reference, new)$surv)
  for (type in c("lp", "risk")) expect_equal(predict(cox, new, type), predict(reference, new, type), tolerance = 1e-6)
  expect_equal(unname(fitted(cox)), fitted(reference), tolerance = 1e-6)
  expect_equal(c(nobs(cox), BIC(cox)), c(nobs(reference), BIC(reference)))
})

test_that("a call predicts one row with what it learnt from them all", {
  calls <- expression(
    I(hp - mean(hp)), I(scale(hp)^2), cut(hp, 3), as.numeric(factor(cyl)), factor(am, labels = c("auto", "manual")),
    I(hp > quantile(hp, 0.3)), poly(hp, qsec, degree = 2), relevel(factor(cyl), "8")
  )
  for (call in calls) {
    fit <- hiersel(eval(bquote(mpg ~ .(call) * wt)), mtcars, force = eval(bquote(~ .(call))))
    expect_equal(predict(fit, mtcars[5, ]), fitted(fit)[5])
    expect_equal(predict(as_lm(fit), mtcars[4:5, ]), fitted(fit)[4:5])
  }
  centred <- function(x) x - mean(x)
  fit <- hiersel(mpg ~ centred(wt), mtcars, subset = carb < 6)
  expect_refusal(predict(fit, mtcars[1, ]), "centred\\(wt\\) in one row depends on the other rows")
  expect_equal(coef(as_lm(fit)), coef(fit))
})

test_that("coef() is the model that was fitted, or there is a refusal", {
  data <- transform(mtcars, g = addNA(factor(c("NA", "b", NA)[cyl / 2 - 1])))
  fit <- hiersel(mpg ~ g:wt, data, hierarchy = "none", force = ~ g:wt)
  expect_equal(drop(model.matrix(formula(fit), data) %*% coef(fit)), fitted(fit))
  expect_refusal(hiersel(weight ~ C(ordered(feed), contr.poly, 1), chickwts), "Give it 5 independent contrasts")
  design <- model.matrix(fit)
  expect_refusal(check_same_model(design, cbind(coef(fit) * 1.0001), fitted(fit)), "another model")
})

test_that("a variable that update() removes takes its products with it", {
  for (formula in c(mpg ~ .^2, mpg ~ hp * wt + I(hp^2) + s(hp) + qsec:hp, mpg ~ (cyl + hp + wt)^2)) {
    fit <- update(hiersel(formula, mtcars, force = ~ hp + wt), . ~ . - hp)
    expect_no_match(fit$path$entered, "hp")
    expect_true("wt" %in% fit$terms)
  }
})

test_that("R's usual arguments work, and no other is ignored", {
  expected <- coef(glm(am ~ wt, binomial, mtcars))
  fits <- list(hiersel(am ~ wt, binomial, mtcars), hiersel(am ~ wt, mtcars, "binomial"), hiersel(mtcars, am ~ wt, family = quasibinomial))
  for (fit in fits) expect_equal(coef(update(fit, subset = NULL)), expected, tolerance = 1e-6)
  expect_like(hiersel(mpg ~ wt, mtcars, offset = log(hp)), lm(mpg ~ wt, mtcars, offset = log(hp)), mtcars[1:2, ])
  smooth <- function(method) {
    plot <- ggplot2::ggplot(mtcars, ggplot2::aes(wt, mpg))
    ggplot2::layer_data(plot + ggplot2::geom_smooth(method = method, formula = y ~ x, se = FALSE))$y
  }
  expect_equal(smooth(hiersel), smooth(lm))
  fit <- fits[[1]]
  for (method in c(coef, predict, summary, residuals, fitted, tidy, glance, augment, model.matrix)) {
    expect_refusal(method(fit, lambda = 3), "no argument 'lambda'")
  }
  expect_refusal(tidy(fit, conf.int = TRUE), "infer")
  expect_refusal(hiersel(am ~ wt, mtcars, mtcars), "method = <data.frame> is not available")
})

test_that("fits of every family that the first release saved open whole", {
  for (fit in readRDS(test_path("format1-families.rds"))) {
    model <- suppressWarnings(as_lm(fit), "simpleWarning")
    # The Cox model's data is gone, so as_lm() has only the values of its calls, under names in backticks.
    expect_equal(coef(model), coef(fit), tolerance = 1e-6, ignore_attr = fit$family == "cox")
    expect_equal(unname(fitted(fit)), unname(fitted(model)), tolerance = 1e-6)
    expect_equal(unname(predict(fit)), unname(predict(model)), tolerance = 1e-6)
    expect_equal(colnames(model.matrix(fit)), tidy(fit)$term)
    expect_equal(augment(fit)$.resid, unname(residuals(model)), tolerance = 1e-5)
    expect_match(summary(fit, step = 0)$text, "Forward selection")
  }
})
