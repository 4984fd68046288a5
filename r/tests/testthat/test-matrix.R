set.seed(1)
x <- matrix(rnorm(1200), 200, dimnames = list(NULL, c(letters[1:5], "y")))
response <- x[, "a"] + x[, "y"] + x[, "a"] * x[, "y"] + rnorm(200)
frame <- data.frame(x, response)

test_that("x and y give the fit of all pairs", {
  fit <- hiersel(x, response)
  expect_like(fit, lm(response ~ a * y, frame), frame[1:2, ])
  expect_equal(fit$path, hiersel(response ~ .^2, frame)$path)
  expect_equal(coef(as_lm(fit)), coef(fit))
  expect_equal(coef(hiersel(x = as.data.frame(x), y = cbind(response))), coef(fit))
  expect_named(coef(hiersel(unname(x), response)), c("(Intercept)", "V1", "V6", "V1:V6"))
  for (newx in list(x[1:2, ], unname(x[1:2, ]), x[1:2, 6:1])) expect_equal(predict(fit, newx = newx), fitted(fit)[1:2])
  expect_equal(predict(fit, x[1, ]), fitted(fit)[1])
  expect_equal(update(fit, ~ . - y)$terms, "a")
  expect_equal(hiersel(~ log(exp(a)) * y, x = x, y = response)$terms, c("log(exp(a))", "y", "log(exp(a)):y"))
  expect_refusal(predict(fit, unname(x[, 1:3])), "3 columns and no names")
  expect_refusal(hiersel(x, response[-1]), "one value for each of the 200 rows")
  expect_refusal(hiersel(x[, c(1, 1)], response), "more than one column named 'a'")
})

test_that("a sparse matrix gives the fit of the dense one, and survives saving", {
  dense <- x * (abs(x) > 0.6)
  fit <- hiersel(Matrix::Matrix(dense, sparse = TRUE), response)
  expect_equal(fit$path, hiersel(dense, response)$path)
  fit <- unserialize(serialize(fit, NULL))
  expect_equal(predict(fit, Matrix::Matrix(dense[1:9, ], sparse = TRUE)), fitted(fit)[1:9])
  expect_equal(coef(hiersel(Matrix::Matrix(x > 0.5, sparse = TRUE), response)), coef(hiersel(x > 0.5, response)))
})

test_that("weights, subsets, offsets and gaps go with the matrix", {
  gappy <- replace(x, cbind(3:4, c(1, 2)), NA)
  w <- rep(c(0.5, 1.5), 100)
  o <- x[, "c"] / 5
  counts <- rpois(200, exp(response / 3 + o))
  fit <- hiersel(gappy, counts, "poisson", weights = w, offset = o, subset = -1, na.action = na.exclude, force = ~ a:y + b, max_terms = 4)
  reference <- glm(counts ~ a * y + b, poisson, data.frame(gappy), w, -1, na.exclude, offset = o)
  expect_equal(fitted(fit), fitted(reference), tolerance = 1e-6)
  expect_equal(unname(predict(fit, x[5:6, ], newoffset = o[5:6])), unname(predict(reference)[c("5", "6")]), tolerance = 1e-6)
  expect_refusal(predict(fit, x), "newoffset")
  times <- cbind(time = exp(-response), status = 1)
  expect_equal(hiersel(x, times, family = "cox", max_terms = 3)$terms, c("a", "y", "a:y"))
})

test_that("s is lambda, as in glmnet", {
  folds <- rep(1:4, 50)
  reference <- glmnet::cv.glmnet(x, response, foldid = folds)
  fit <- hiersel(~., x = x, y = response, method = "glmnet", lambda = reference$lambda, foldid = folds)
  for (s in list(0.3, 0.0421, reference$lambda[7], 100, 0, "lambda.min", "lambda.1se")) {
    expected <- coef(reference, s = s)[, 1]
    found <- coef(fit, s = s)
    expect_equal(found[abs(found) > 1e-12], expected[expected != 0], tolerance = 1e-7)
  }
  expect_equal(predict(fit, x[1:3, ], s = c(0.3, 0.1)), predict(reference, x[1:3, ], s = c(0.3, 0.1)), ignore_attr = TRUE)
  expect_equal(coef(fit, s = c(9, 0.3))["a", ], c("s=9" = 0, "s=0.3" = coef(reference, s = 0.3)["a", 1]))
  expect_equal(deviance(at(fit, s = 0.3)), sum((response - predict(reference, x, s = 0.3))^2))

  refitted <- hiersel(x, response, "lasso", lambdas = c(5, 0.3))
  expect_equal(coef(refitted, s = 0.31), coef(refitted, step = 0))
  expect_refusal(coef(hiersel(x, response), s = 1), "has none. Use step")
  expect_refusal(coef(fit, s = -1), "zero or more")
})

test_that("a matrix in a formula keeps its column names", {
  m <- x[, c("a", "b")]
  fit <- hiersel(response ~ m * y, frame, force = ~ m:y)
  expect_equal(coef(fit), coef(lm(response ~ m * y, frame)))
  expect_match(summary(fit)$text, "mb:y")
})
