test_that("each method selects the same terms as Python does from a file", {
  file <- tempfile(fileext = ".csv")
  write.csv(MASS::Boston, file, row.names = FALSE)
  hiersel(mpg ~ wt, mtcars)
  python <- reticulate::import("hiersel")
  data <- reticulate::import("pandas", convert = FALSE)$read_csv(file)
  for (method in c("forward", "lasso", "convex")) {
    fit <- hiersel(log(medv) ~ (lstat + rm + log(dis) + nox + factor(chas))^2, MASS::Boston, method, seed = 1, folds = 3)
    expected <- python[[method]]("log(medv) ~ (lstat + rm + log(dis) + nox + factor(chas))^2", data, seed = 1L, folds = 3L)
    expect_equal(fit$terms, expected$terms)
    expect_equal(logLik(fit)[1], expected$llf)
    design <- model.matrix(formula(fit), MASS::Boston)
    expect_equal(drop(design %*% coef(fit)), fitted(fit))
  }
})

test_that("every step equals lm on its formula, with factors and missing values", {
  data <- births(gaps = TRUE)
  for (hierarchy in c("strong", "weak")) {
    expect_warning(
      fit <- hiersel(bwt ~ (. - low)^2, data, hierarchy = hierarchy, criterion = "aic", missing = "drop"),
      "4 rows of 189",
      class = "hiersel_warning"
    )
    expect_gt(max(fit$path$products), 1)
    for (step in fit$path$step) {
      here <- at(fit, step)
      expect_like(here, lm(formula(here), na.omit(data)), data[1:35, ])
    }
  }
  expect_equal(coef(fit, step = 2), coef(at(fit, 2)))
  expect_equal(predict(fit, data, step = 2), predict(at(fit, 2), data))
  expect_equal(at(fit, criterion = "bic")$step, which.min(fit$path$bic) - 1)
})

test_that("factors keep their level order and their contrasts", {
  data <- births()
  fit <- hiersel(bwt ~ race * smoke, data, force = ~ race:smoke)
  expect_named(coef(fit)[2:4], c("raceblack", "racewhite", "smokeTRUE"))
  expect_match(summary(fit)$text, "racewhite:smoke")
  data$race <- as.ordered(data$race)
  fit <- update(fit)
  expect_like(fit, lm(bwt ~ race * smoke, data), data[5, ])
})

test_that("an empty cell has an NA coefficient, as in lm", {
  fit <- hiersel(Days ~ Age * Lrn, MASS::quine, force = "Age:Lrn")
  expect_equal(coef(fit), coef(lm(Days ~ Age * Lrn, MASS::quine)))
})

test_that("a penalised fit with more columns than rows has its own coefficients", {
  data <- simulate_quadratic(12, 6, c(x1 = 1, "x1:x2" = 1), seed = 1)$data
  data$g <- gl(2, 6)
  fit <- hiersel(y ~ .^2, data, "glmnet", alpha = 0, criterion = "aic")
  fit <- at(fit, -1)
  new <- transform(simulate_quadratic(12, 6, c(x1 = 1), seed = 2)$data, g = gl(2, 1))
  expect_gt(length(coef(fit)), 12)
  expect_equal(drop(model.matrix(formula(fit), new) %*% coef(fit)), predict(fit, new))
})

test_that("binomial, Poisson and Cox fits equal glm and coxph", {
  tight <- list(epsilon = 1e-12)
  data <- transform(births(), label = factor(low, 1:0, c("low", "fine")), text = c("a", "b")[low + 1], trials = 3)
  for (response in expression(low, label, text, low == 1, cbind(low, trials - low))) {
    fit <- hiersel(as.formula(bquote(.(response) ~ (lwt + race + smoke)^2)), data, family = binomial, criterion = "aic")
    reference <- glm(formula(fit), binomial, data, control = tight)
    expect_like(fit, reference, data[1:5, ])
    expect_equal(predict(fit, data, type = "response"), fitted(reference), tolerance = 1e-7)
    expect_equal(residuals(fit, "pearson"), residuals(reference, "pearson"), tolerance = 1e-6)
  }

  expect_warning(fit <- hiersel(incidents ~ . + offset(log(service)), MASS::ships, family = poisson()), "6 rows")
  sailed <- subset(MASS::ships, service > 0)
  expect_like(fit, glm(formula(fit), poisson, sailed, control = tight), sailed)

  gbsg <- survival::gbsg
  fit <- hiersel(survival::Surv(rfstime, status) ~ (log(nodes) + log1p(pgr) + hormon)^2, gbsg, family = "cox")
  reference <- survival::coxph(formula(fit), gbsg, model = TRUE)
  expect_equal(coef(fit), coef(reference), tolerance = 1e-6)
  expect_equal(logLik(fit), logLik(reference))
  expect_equal(residuals(fit), residuals(reference), tolerance = 1e-6)
  expected <- summary(survival::survfit(reference, gbsg[1:3, ]), times = c(500, 1000))$surv
  expect_equal(predict(fit, gbsg[1:3, ], "survival", c(500, 1000)), t(expected), tolerance = 1e-6, ignore_attr = TRUE)
  expect_no_match(summary(fit)$text, "`")
})

test_that("weights, subset and na.action mean what they mean in lm", {
  data <- transform(births(gaps = TRUE), w = rep(1:3, 63))
  offered <- bwt ~ (race + smoke + age)^2
  fit <- hiersel(offered, data, weights = w, subset = lwt > 100, na.action = na.exclude, force = ~ race + smoke + age)
  reference <- lm(formula(fit), data, weights = w, subset = lwt > 100, na.action = na.exclude)
  expect_like(fit, reference, data)
  expect_equal(predict(fit), predict(reference))
  expect_equal(coef(update(fit, weights = "w")), coef(fit))
  expect_equal(augment(fit, data)$.resid, unname(residuals(reference)[rownames(data)]))
  expect_error(hiersel(offered, data, na.action = na.fail), "missing values")
})

test_that("set.seed fixes the folds", {
  losses <- function(seed) {
    set.seed(seed)
    hiersel(mpg ~ wt * hp, mtcars, criterion = "cv", folds = 4)$path$cv
  }
  expect_identical(losses(1), losses(1))
  expect_false(identical(losses(1), losses(2)))
  by_label <- function() hiersel(mpg ~ wt * hp, mtcars, criterion = "cv", folds = rep(1:4, 8), subset = -1)$path$cv
  expect_identical(by_label(), by_label())
})

test_that("a fit survives saveRDS and a new R process", {
  data <- births()
  fit <- hiersel(log(bwt) ~ (race + smoke + splines::ns(lwt, 3))^2, data, weights = age, criterion = "aic")
  use <- function(fit, data) list(predict(fit, data), summary(fit)$text, coef(fit, step = 1), missed(fit)$table)
  files <- tempfile(c("fit", "results"))
  saveRDS(list(fit, data), files[1])
  in_new_r(bquote(saveRDS(do.call(.(use), readRDS(.(files[1]))), .(files[2]))))
  expect_equal(readRDS(files[2]), use(fit, data))
})

test_that("workers give the same result, and leave with R", {
  call <- quote(hiersel(mpg ~ wt * hp, mtcars, criterion = "cv", folds = 2, seed = 1, n_jobs = jobs)$path$cv)
  # A worker left running would hold the pipe open, and complain of its locks.
  output <- in_new_r(bquote(local({
    jobs <- 2
    cat(.(call))
  })))
  expect_identical(output, capture.output(cat(eval(call, list(jobs = 1)))))
})

test_that("update() changes the formula that was offered", {
  fit <- hiersel(mpg ~ (wt + qsec)^2, mtcars)
  changed <- update(fit, log(.) ~ . + hp, hierarchy = "weak")
  expect_equal(changed$path, hiersel(log(mpg) ~ (wt + qsec)^2 + hp, mtcars, hierarchy = "weak")$path)
})

test_that("tidy, glance and augment give data frames", {
  cars <- tibble::as_tibble(mtcars)
  fit <- hiersel(log(mpg) ~ .^2, cars)
  reference <- lm(formula(fit), cars)
  expect_equal(tidy(fit)[1:2], data.frame(term = names(coef(reference)), estimate = unname(coef(reference))))
  expect_equal(glance(fit)[c("r.squared", "sigma")], data.frame(summary(reference)[c("r.squared", "sigma")]))
  expect_equal(augment(fit)$.fitted, unname(fitted(reference)))
  expect_equal(augment(fit, newdata = cars[2, ])$.fitted, unname(fitted(reference)[2]))
  expect_output(print(fit), "(Intercept)", fixed = TRUE)
})

test_that("a fit with nothing selected predicts", {
  fit <- hiersel(mpg ~ 1, mtcars)
  expect_like(fit, lm(mpg ~ 1, mtcars), mtcars[1:2, ])
  expect_identical(fit$terms, character())
})

test_that("refusals arrive as plain conditions", {
  expect_refusal(hiersel(mpg ~ wtt, mtcars), "Did you mean 'wt'")
  expect_refusal(hiersel(mpg ~ wt - 1, mtcars), "removes the intercept")
  expect_refusal(hiersel(mpg ~ log(vs), mtcars), "log\\(vs\\)")
  expect_refusal(hiersel(mpg ~ nosuch(wt), mtcars), "nosuch\\(wt\\) could not be computed")
  expect_refusal(hiersel(mpg ~ wt, mtcars, hierachy = "weak"), "no option 'hierachy'")
  expect_refusal(hiersel(mpg ~ wt, mtcars, squares = NA), "squares holds NA")
  expect_refusal(hiersel(mpg ~ wt, mtcars, "ramp"), "Use one of")
  expect_refusal(hiersel(vs ~ wt, mtcars, family = binomial("probit")), "only the logit link")
  expect_refusal(hiersel(mpg ~ wt, mtcars, weights = 1:3), "one value for each of the 32 rows")
  expect_refusal(hiersel(mpg ~ ., transform(mtcars, day = "03/04/2021"), force = "day"), "day")
  expect_refusal(hiersel(mpg ~ ., transform(mtcars, wt = sub(".", ",", wt, fixed = TRUE))), "'wt'")
  expect_refusal(hiersel(mpg ~ wt + strata(am), mtcars), "strata")
  fit <- hiersel(mpg ~ factor(cyl) + log(wt), mtcars, force = ~ factor(cyl) + log(wt))
  wt <- 3
  expect_refusal(predict(fit, data.frame(cyl = 4)), "no column 'wt'")
  expect_refusal(predict(fit, data.frame(cyl = 5, wt = 3)), "factor\\(cyl\\) has the level '5'")
  expect_refusal(predict(fit, mtcars, interval = "confidence"), "see infer")
})

test_that("a fit that the first release saved opens whole", {
  fit <- readRDS(test_path("format1.rds"))
  expect_equal(coef(fit, step = fit$step), coef(fit))
  expect_equal(predict(fit, mtcars), fitted(fit))
  first <- at(fit, 1)
  expect_equal(coef(first), coef(lm(formula(first), mtcars)))
  expect_match(summary(fit)$text, "32 rows")
})
