# MASS's birth weights with a factor in an order of its own, a logical, an integer, and a gap in each.
births <- function(gaps = FALSE) {
  data <- with(MASS::birthwt, data.frame(
    bwt, low, age, lwt,
    race = factor(race, 3:1, c("other", "black", "white")), smoke = smoke == 1, visits = c("none", "some")[(ftv > 0) + 1]
  ))
  if (gaps) {
    data$race[3] <- NA
    data$smoke[10] <- NA
    data$age[20] <- NA
    data$visits[30] <- NA
  }
  data
}

expect_like <- function(fit, reference, newdata) {
  expect_equal(coef(fit), coef(reference), tolerance = 1e-7)
  expect_equal(fitted(fit), fitted(reference), tolerance = 1e-7)
  expect_equal(residuals(fit), residuals(reference), tolerance = 1e-6)
  expect_equal(predict(fit, newdata), predict(reference, newdata), tolerance = 1e-7)
  expect_equal(AIC(fit), AIC(reference))
  expect_equal(nobs(fit), nobs(reference))
}

expect_refusal <- function(code, message) {
  condition <- expect_error(code, message, class = "hiersel_error")
  expect_no_match(conditionMessage(condition), "Traceback|py_last_error|HierselError")
}

in_new_r <- function(code, env = NULL) {
  script <- tempfile(fileext = ".R")
  writeLines(c(sprintf(".libPaths(%s)", deparse1(.libPaths())), "library(hiersel)", deparse(code)), script)
  system2(file.path(R.home("bin"), "Rscript"), shQuote(script), stdout = TRUE, stderr = TRUE, timeout = 120, env = c("R_TESTS=", env))
}
