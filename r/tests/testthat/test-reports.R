turlach <- simulate_turlach(400, 6, sigma = 0.02, seed = 2)

test_that("compare runs glmnet in this session, without rpy2", {
  result <- compare(
    log(mpg) ~ (wt + log(hp))^2, mtcars,
    methods = c("forward", "glmnet"), folds = rep(1:4, 8), options = list(glmnet = list(folds = 4))
  )
  held <- split(mtcars, rep(1:4, 8))
  errors <- lapply(1:4, function(k) {
    log(held[[k]]$mpg) - predict(hiersel(log(mpg) ~ (wt + log(hp))^2, do.call(rbind, held[-k])), held[[k]])
  })
  expect_equal(result$table["forward", "loss"], mean(unlist(errors)^2))
  expect_equal(result$terms$term[result$terms$forward], result$fits$forward$terms)
  expect_equal(update(result$fits$glmnet)$path$lambda, result$fits$glmnet$path$lambda)
  expect_output(print(result), "\nlog\\(hp\\) +x +x")
  expect_false(reticulate::py_eval("'rpy2' in __import__('sys').modules"))
  expect_length(reticulate::import("hiersel.r.session")$`_workers`, 0)
})

test_that("method = 'glmnet' is cv.glmnet", {
  folds <- rep(1:4, 8)
  x <- as.matrix(mtcars[c("wt", "hp", "qsec")])
  reference <- glmnet::cv.glmnet(x, mtcars$mpg, foldid = folds)
  fit <- hiersel(mpg ~ wt + hp + qsec, mtcars, "glmnet", lambdas = reference$lambda, folds = folds)
  expect_equal(predict(fit, step = 20), drop(predict(reference, x, s = reference$lambda[21])), tolerance = 1e-8)
})

test_that("method = 'hierNet' is hierNet", {
  skip_if_not_installed("hierNet")
  x <- as.matrix(mtcars[c("wt", "hp", "qsec")])
  capture.output(reference <- hierNet::hierNet(x, mtcars$mpg, lam = 8))
  fit <- hiersel(mpg ~ (wt + hp + qsec)^2, mtcars, "hierNet", lambdas = 8 / 32, criterion = "bic")
  expect_equal(fitted(fit), drop(predict(reference, x)), tolerance = 1e-6, ignore_attr = TRUE)
})

test_that("the diagnostics read Turlach's model rightly", {
  fit <- hiersel(y ~ .^2, turlach$data)
  expect_equal(with(importance(fit)$table, variable[important]), paste0("x", 1:5))
  expect_equal(sapply(c(0, 0.5, 1), function(c) round(coef(recode_coef(fit, c(x1 = c)))[["x1"]])), -1:1)
  expect_true(heredity(fit)$strong)
  expect_false(heredity(fit, shift = c(x1 = 0.5))$strong)
  expect_equal(missed(update(fit, two_stage = TRUE), count = 3)$table$term[1], "I(x1^2)")
  checked <- check_two_stage(y ~ .^2, turlach$data)
  expect_false(checked$justified)
  expect_equal(checked$hidden, "x1")
})

test_that("a call is recoded by its own name", {
  fit <- hiersel(mpg ~ log(hp) * wt, mtcars, force = ~ log(hp):wt, squares = FALSE)
  expected <- coef(lm(mpg ~ I(log(hp) - 5) * wt, mtcars))
  expect_equal(coef(recode_coef(fit, c("log(hp)" = 5))), setNames(expected, names(coef(fit))))
  expect_no_match(importance(fit)$text, "`")
})

test_that("stability and infer take groups and follow set.seed", {
  data <- transform(turlach$data, id = rep(1:100, 4))
  run <- function(f, ...) {
    set.seed(1)
    f(y ~ .^2, data, groups = id, ...)
  }
  stable <- run(stability, resamples = 6)
  expect_equal(stable$table[turlach$truth, "frequency"], rep(1, 6))
  inferred <- run(infer)
  expect_identical(inferred$table, run(infer)$table)
  held <- data[inferred$held_out, ]
  expect_true(all(table(held$id) == 4))
  reference <- lm(reformulate(inferred$table$term, "y"), held)
  expect_equal(inferred$table["I(x1^2)", "estimate"], coef(reference)[["I(x1^2)"]])

  pdf(NULL)
  on.exit(dev.off())
  expect_identical(plot(stable), stable)
  page <- readLines(explore(hiersel(y ~ (. - id)^2, data), open = FALSE, stability = stable))
  expect_match(page, '"frequency":1', all = FALSE)
})

test_that("term_graph answers without fitting", {
  expect_equal(term_graph(y ~ (x1 + ... + x5000)^2)$size, 12507500)
  graph <- term_graph(~ log(a) * b, squares = FALSE)
  expect_equal(graph$parents("log(a):b"), c("log(a)", "b"))
  expect_equal(graph$children("b"), "log(a):b")
  expect_length(graph$submodels(), 5)
  expect_equal(graph$missing_parents(c("b", "b:log(a)")), "log(a)")
  expect_false(term_graph(y ~ a + a:b)$is_hierarchical())
  expect_equal(term_graph(~ .^2, mtcars[c("wt", "vs")])$terms(), c("wt", "vs", "wt:vs", "I(wt^2)"))
})

test_that("each plot draws the terms under R's names, and restores par()", {
  fit <- hiersel(bwt ~ (log(lwt) + race + smoke)^3, births(), force = ~ log(lwt):race:smoke)
  drawn <- function(fit, kind) {
    pdf(file <- tempfile(), compress = FALSE, useKerning = FALSE)
    before <- par("mai", "mfrow")
    plot(fit, kind)
    expect_equal(par("mai", "mfrow"), before)
    dev.off()
    readLines(file)
  }
  for (kind in c("path", "graph", "effect")) {
    expect_match(drawn(fit, kind), "(log\\(lwt\\))", fixed = TRUE, all = FALSE, useBytes = TRUE)
  }
  expect_match(drawn(fit, "criterion"), "EBIC", all = FALSE, useBytes = TRUE)
  for (kind in c("path", "graph", "criterion")) drawn(hiersel(mpg ~ 1, mtcars), kind)
})

test_that("explore() hands the viewer a page in R's names", {
  shown <- NULL
  old <- options(viewer = function(file) shown <<- file)
  on.exit(options(old))
  file <- explore(hiersel(log(mpg) ~ I(wt < 3) * log(hp), mtcars), open = TRUE)
  expect_identical(shown, file)
  page <- grep('id="payload"', readLines(file), value = TRUE)
  expect_match(page, '"label":"log(hp)"', fixed = TRUE)
  expect_no_match(readLines(file), "`log\\(hp\\)`|`I\\(wt")
})
