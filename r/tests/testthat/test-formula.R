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
  expect_equal(hiersel(mpg ~ poly(disp, 2), mtcars, criterion = "aic", curves = FALSE)$terms, c("disp", "I(disp^2)"))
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
  expect_like(hiersel(mpg ~ x, mtcars), lm(mpg ~ x, mtcars), data.frame(x = 2))
  expect_equal(offered(mpg ~ .^2 + x, mtcars[c("mpg", "hp")]), c("hp", "x"))
  expect_refusal(predict(hiersel(mpg ~ log(x), mtcars), mtcars), "no column 'x'")
})

test_that("s() is passed on and not computed", {
  s <- function(x) stop("computed")
  graph <- term_graph(mpg ~ s(log(hp)) * wt, mtcars, squares = FALSE)
  expect_equal(graph$terms(), c("log(hp)", "wt", "log(hp):wt", "s(log(hp))"))
  expect_true(graph$is_hierarchical(graph$terms()))
  expect_refusal(hiersel(mpg ~ s(hp, k = 5), mtcars), "ns\\(x, df\\)")
  expect_refusal(hiersel(mpg ~ hp + (1 | cyl), mtcars), "groups")
})

test_that("a spline may leave out a column", {
  formula <- mpg ~ wt + splines::ns(wt, knots = c(2.5, 3.5), Boundary.knots = c(-1e-05, 9))[, -1]
  fit <- hiersel(formula, mtcars, force = formula)
  expect_like(fit, lm(formula, mtcars), mtcars[3:4, ])
  expect_equal(predict(fit, mtcars[3, ]), fitted(fit)[3])
})

test_that("a variable is not crossed with a function of itself", {
  shift <- 1
  graph <- term_graph(mpg ~ (hp + log(hp + shift) + wt)^3, mtcars, squares = FALSE)
  expect_equal(graph$terms(), c("hp", "log(hp + shift)", "wt", "hp:wt", "log(hp + shift):wt"))
  m <- as.matrix(mtcars)
  expect_equal(term_graph(mpg ~ m[, 4] * m[, 6] * mtcars$qsec * mtcars$am, mtcars, squares = FALSE)$size, 15)
})

test_that("dates, times and durations are days", {
  days <- data.frame(y = mtcars$mpg, day = mtcars$hp + 18000, at = mtcars$wt + 18000, stay = mtcars$qsec)
  data <- transform(days, day = as.Date(day), at = .POSIXct(at * 86400), stay = as.difftime(stay * 24, units = "hours"))
  terms <- ~ day * stay + I(stay^2) + at
  fit <- hiersel(y ~ 1, data, force = terms)
  expect_equal(unname(coef(fit)), unname(coef(hiersel(y ~ 1, days, force = terms))), tolerance = 1e-6)
  expect_like(fit, lm(formula(fit), data), within(data[2:3, ], units(stay) <- "days"))
})

test_that("the dot leaves out identifiers and empty columns", {
  data <- cbind(mtcars[c("mpg", "wt")], name = rownames(mtcars), none = NA, day = "03/04/2021")
  expect_equal(offered(mpg ~ ., data), "wt")
  expect_refusal(hiersel(mpg ~ day, data), "as.Date")
})
