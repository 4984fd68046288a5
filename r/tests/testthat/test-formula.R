offered <- function(...) hiersel(..., squares = FALSE)$inner$live$handle$path$training$sample$specification$labels

test_that("R's functions and the user's own mean what they mean in R", {
  data <- births()
  cutoff <- 120
  log <- function(x) base::log(x, 2)
  capped <- function(x) pmin(x, 30)
  formula <- sqrt(bwt) ~ log(lwt) * I(lwt > cutoff) + poly(capped(age), 3) + scale(age) + relevel(race, "white") +
    cut(lwt, c(0, 110, 150, Inf)) + I(age %% 2)
  fit <- hiersel(formula, data, force = formula, squares = FALSE)
  expect_like(fit, lm(formula, data), data[c(4, 90), ])
  expect_setequal(fit$terms, labels(terms(formula)))
})

test_that("a square is a child of its variable", {
  expect_equal(hiersel(mpg ~ I(log(hp)^2), mtcars, force = ~ I(log(hp)^2))$terms, c("log(hp)", "I(log(hp)^2)"))
  expect_equal(hiersel(mpg ~ poly(disp, 2), mtcars, criterion = "aic")$terms, c("disp", "I(disp^2)"))
  expect_equal(hiersel(mpg ~ I((wt - 1)^2), mtcars)$terms, "I((wt - 1)^2)")
})

test_that("the dot holds the columns that R's holds, less those of weights and offsets", {
  data <- mtcars[c("mpg", "wt", "hp", "qsec")]
  expect_equal(offered(log(mpg) ~ ., data), c("wt", "hp", "qsec"))
  expect_equal(offered(mpg ~ . + offset(log(qsec)), data, weights = hp), "wt")
  expect_equal(term_graph(mpg ~ .^2 + log(hp), data, squares = FALSE)$size, 7)
  expect_setequal(term_graph(I(mpg - wt) ~ .^2 + wt, data, squares = FALSE)$terms(), c("hp", "qsec", "wt", "hp:qsec"))
})

test_that("ranges and very long sums work without being expanded", {
  simulated <- simulate_quadratic(120, 3000, c(x1 = 2, x2 = 2, "x1:x2" = 2), seed = 1)
  expect_equal(hiersel(y ~ (x1 + ... + x3000)^2, simulated$data)$terms, simulated$truth)
  long <- as.formula(paste("y ~ (", paste0("x", 1:3000, collapse = " + "), ")^2"))
  expect_equal(hiersel(long, simulated$data)$terms, simulated$truth)
})

test_that("awkward names and levels stay text", {
  data <- births()[c("bwt", "lwt", "race", "smoke")]
  names(data) <- c("birth weight", "a`b\\c", "stop('x')", "if")
  levels(data[[3]]) <- c("a \"b\"", "`c`", "</script>")
  for (hierarchy in c("strong", "weak")) {
    fit <- at(hiersel(`birth weight` ~ .^2, data, hierarchy = hierarchy, prune = FALSE), -1)
    expect_like(fit, lm(formula(fit), data), data[1:3, ])
  }
})

test_that("without data the variables come from the formula's environment", {
  y <- mtcars$mpg
  x <- mtcars$wt
  expect_equal(coef(hiersel(y ~ log(x))), coef(lm(y ~ log(x))))
  expect_refusal(hiersel(mpg ~ x, mtcars), "no column 'x'")
})
