test_that("a model has the rows and the coefficients that lm gives its formula", {
  for (formula in c(Ozone ~ .^2, log(Ozone) ~ (splines::ns(Solar.R, 3) + Wind + scale(Temp))^2, Temp ~ .^2)) {
    fit <- hiersel(formula, airquality)
    reference <- lm(formula(fit), airquality)
    expect_equal(fitted(fit), fitted(reference))
    expect_equal(coef(fit), coef(reference))
  }
})

test_that("gaps in columns that are not selected cost no rows", {
  fit <- hiersel(survival::Surv(time, status == 2) ~ (. - id)^2, survival::pbc, family = "cox")
  reference <- survival::coxph(formula(fit), survival::pbc)
  expect_gt(length(fitted(fit)), 400)
  expect_equal(nobs(fit), nobs(reference))
  expect_equal(coef(fit), coef(reference), tolerance = 1e-6)
})

test_that("imputations are pooled as mice pools them", {
  skip_if_not_installed("mice")
  imputed <- mice::mice(transform(airquality, Month = factor(Month)), m = 4, seed = 1, printFlag = FALSE)
  fit <- hiersel(Ozone ~ (Solar.R + Wind + Temp + Month)^2, imputed, force = ~ Month + Solar.R)
  pooled <- mice::pool(lapply(mice::complete(imputed, "all"), function(data) lm(formula(fit), data)))$pooled
  expect_equal(unname(coef(fit)), pooled$estimate)
  expect_match(infer(Ozone ~ Solar.R + Wind + Temp, imputed)$text, "Rubin")
})

test_that("numpy does not warn of R's NA", {
  data <- transform(mtcars, qsec = replace(qsec, 3, NA), carb = replace(carb, 5, NA))
  expect_no_warning(hiersel(mpg ~ (wt + qsec + carb)^2, data))
})
