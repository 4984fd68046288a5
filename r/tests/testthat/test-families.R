housing <- transform(MASS::housing, Infl = as.ordered(Infl))

test_that("an ordinal fit is polr's", {
  fit <- hiersel(Sat ~ Infl * Cont + Type, housing, family = "ordinal", counts = Freq, force = ~ Infl:Cont)
  reference <- MASS::polr(formula(fit), housing, Freq, control = list(reltol = 1e-14))
  expect_equal(c(coef(fit), fit$zeta), c(coef(reference), reference$zeta), tolerance = 1e-5)
  expect_equal(predict(fit, housing, "probs"), fitted(reference), tolerance = 1e-5)
  expect_equal(unname(predict(fit, housing)), predict(reference, housing))
  expect_equal(c(AIC(fit), df.residual(fit)), c(AIC(reference), df.residual(reference)))
  expect_s3_class(as_lm(fit), "polr")
  expect_equal(tidy(fit)$term, c(names(coef(reference)), "Low|Medium", "Medium|High"))
  expect_refusal(hiersel(Type ~ Infl, housing, family = "ordinal"), "ordered\\(Type")
})

test_that("a multinomial fit is multinom's", {
  fit <- hiersel(Sat ~ Infl * Cont + Type, housing, family = "multinomial", counts = Freq, force = ~ Infl:Cont)
  reference <- nnet::multinom(formula(fit), housing, Freq, reltol = 1e-14, trace = FALSE)
  expect_equal(coef(fit), coef(reference), tolerance = 1e-5)
  expect_equal(fitted(fit), fitted(reference), tolerance = 1e-5)
  expect_equal(AIC(fit), AIC(reference))
  expect_equal(vcov(as_lm(fit)), vcov(reference), tolerance = 1e-4)
  expect_equal(with(tidy(fit), estimate[y.level == "High"]), unname(coef(fit)["High", ]))
  expect_match(summary(fit)$text, "High: Infl.L")
  two <- hiersel(am ~ qsec + drat, mtcars, family = "multinomial")
  expect_equal(coef(two)[1, ], coef(expect_no_warning(as_lm(two))), tolerance = 1e-6)
})

test_that("negative binomial, gamma and Tweedie fits are R's", {
  quine <- transform(MASS::quine, more = Days + 0.5)
  tight <- glm.control(1e-12, 100)
  fit <- hiersel(Days ~ Eth * Age, quine, family = "negbin", force = ~ Eth:Age)
  reference <- MASS::glm.nb(formula(fit), quine, control = tight)
  expect_like(fit, reference, quine[1:3, ])
  expect_equal(c(fit$theta, deviance(fit)), c(reference$theta, deviance(reference)), tolerance = 1e-6)
  expect_s3_class(as_lm(fit), "negbin")
  for (family in list(Gamma(link = "log"), statmod::tweedie(var.power = 1.3, link.power = 0))) {
    fit <- hiersel(more ~ Eth * Age, quine, family = family, force = ~ Eth:Age)
    reference <- glm(formula(fit), family, quine, control = tight)
    expect_like(fit, reference, quine[1:3, ])
    expect_equal(vcov(as_lm(fit)), vcov(reference), tolerance = 1e-5)
  }
  expect_refusal(hiersel(more ~ Eth, quine, family = Gamma), "only the log link")
  expect_refusal(hiersel(Days ~ Eth, quine, family = MASS::negative.binomial(2)), "negbin")
})

test_that("strata, entry times, ties and clusters are coxph's", {
  heart <- survival::heart
  offered <- survival::Surv(start, stop, event) ~ age * transplant + strata(surgery, year > 3) + cluster(id)
  fit <- hiersel(offered, heart, family = "cox", ties = "breslow", force = ~ age:transplant, squares = FALSE)
  reference <- survival::coxph(formula(fit), heart, ties = "breslow", cluster = id, model = TRUE)
  expect_equal(coef(fit), coef(reference), tolerance = 1e-6)
  expect_equal(vcov(as_lm(fit)), vcov(reference))
  for (centre in c("strata", "sample")) {
    expect_equal(predict(fit, heart[c(1, 170), ], reference = centre), predict(reference, heart[c(1, 170), ], reference = centre), tolerance = 1e-6)
  }
  expect_equal(glance(fit)$groups, 103)
})

test_that("groups are a column, a vector or cluster()", {
  fit <- hiersel(weight ~ .^2, ChickWeight, groups = Chick)
  expect_equal(glance(fit)$groups, 50)
  expect_equal(hiersel(weight ~ (Time + Diet)^2 + cluster(Chick), ChickWeight)$path, fit$path)
  expect_equal(hiersel(ChickWeight[c("Time", "Diet")], ChickWeight$weight, groups = ChickWeight$Chick)$path, fit$path)
  expect_warning(vcov(fit), "and the groups")
  expect_equal(sandwich::vcovCL(as_lm(fit), ~Chick), sandwich::vcovCL(lm(formula(fit), ChickWeight), ~Chick))
})

test_that("shrink predicts as Python does, with intervals, and after saving", {
  fit <- hiersel(log(mpg) ~ (wt + log(hp) + factor(cyl))^2, mtcars, "shrink", seed = 1)
  python <- reticulate::import("hiersel", convert = FALSE)
  expected <- python$shrink("log(mpg) ~ (wt + log(hp) + factor(cyl))^2", mtcars, seed = 1L)$predict(mtcars[1:3, ], interval = 0.8)
  limits <- predict(unserialize(serialize(fit, NULL)), mtcars[1:3, ], interval = "prediction", level = 0.8)
  expect_equal(unname(limits), reticulate::py_to_r(expected$to_numpy()))
  expect_equal(limits[, "fit"], fitted(fit)[1:3])
  expect_equal(augment(fit, newdata = mtcars[1:3, ], interval = 0.8)$.upper, unname(limits[, "upr"]))
  expect_setequal(importance(fit)$variable, c("wt", "log(hp)", "factor(cyl)"))
  expect_match(summary(fit)$text, "wt:log(hp)", fixed = TRUE)
  expect_output(print(fit), "Shares of the variation")
  for (method in c(coef, formula, as_lm, model.matrix, evidence, explore, logLik, vcov)) expect_refusal(method(fit), "no ordinary regression")
})

test_that("an unseen level is refused, or taken at the average", {
  fit <- hiersel(mpg ~ factor(cyl), mtcars)
  expect_refusal(predict(fit, data.frame(cyl = 5)), "unseen")
  expect_equal(unname(predict(fit, data.frame(cyl = 5), unseen = "average")), mean(mtcars$mpg))
})

test_that("a long job can show a bar", {
  output <- in_new_r(quote(invisible(hiersel(mpg ~ wt * hp, mtcars, criterion = "cv", progress = TRUE))))
  expect_match(output, "cross-validation: .*/10", all = FALSE)
})
