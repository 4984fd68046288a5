drawn_text <- function(code) {
  pdf(file <- tempfile(), compress = FALSE, useKerning = FALSE)
  before <- par("mai", "mfrow", "oma", "cex")
  expect_no_warning(code)
  expect_equal(par("mai", "mfrow", "oma", "cex"), before)
  dev.off()
  iconv(readLines(file), "latin1", "UTF-8")
}

test_that("effects() equals emmeans, through calls that R computes", {
  double <- function(x) 2 * x
  terms <- ~ log(hp) * factor(cyl) + double(hp) + splines::ns(wt, 3)
  fit <- hiersel(mpg ~ 1, mtcars, force = terms)
  model <- as_lm(fit)
  at <- list(hp = c(100, 200))
  slopes <- emmeans::emtrends(model, ~ hp | cyl, "hp", at = at, delta.var = 1e-7)
  expect_equal(effects(fit, "hp", by = ~cyl, at = at)$estimate, summary(slopes)$hp.trend, tolerance = 1e-5)
  contrasts <- emmeans::contrast(emmeans::emmeans(model, ~ cyl | hp, at = at), "trt.vs.ctrl")
  expect_equal(effects(fit, "cyl", at = at)$estimate, summary(contrasts)$estimate)
  rows <- mtcars[1:5, ]
  change <- predict(model, transform(rows, wt = wt + 1e-6)) - predict(model, rows)
  expect_equal(effects(fit, "wt", newdata = rows)$estimate, mean(change) / 1e-6, tolerance = 1e-5)
  expect_refusal(effects(fit, "qsec"), "not a variable of this model")
})

test_that("effects() sets factors, logicals and dates that a call reads", {
  data <- transform(births(), day = as.Date("2020-01-01") + lwt)
  fit <- hiersel(bwt ~ 1, data, force = ~ relevel(race, "white") * I(!smoke) + as.numeric(day))
  expect_equal(effects(fit, "day")$estimate, coef(fit)[["as.numeric(day)"]], tolerance = 1e-6)
  expected <- diff(predict(fit, data.frame(race = "black", smoke = c(FALSE, TRUE), day = data$day[1])))
  found <- effects(fit, "smoke", at = list(race = "black"))
  expect_equal(found[c("contrast", "estimate")], data.frame(contrast = "TRUE - FALSE", estimate = unname(expected)))
})

test_that("an inference has broom's names, confint() and effects, also after saving", {
  inferred <- infer(Gas ~ Insul * log(Temp + 5), MASS::whiteside, force = ~ Insul:log(Temp + 5), squares = FALSE)
  expect_equal(coef(inferred), coef(lm(Gas ~ Insul * log(Temp + 5), MASS::whiteside))[-1])
  table <- tidy(inferred)
  expect_named(table, c("term", "estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"))
  expect_equal(unname(confint(inferred)), cbind(table$conf.low, table$conf.high))
  narrow <- infer(Gas ~ Insul * log(Temp + 5), MASS::whiteside, force = ~ Insul:log(Temp + 5), squares = FALSE, level = 0.8)
  expect_equal(tidy(inferred, conf.level = 0.8), tidy(narrow))
  expect_equal(dimnames(confint(inferred, "InsulAfter", 0.9)), list("InsulAfter", c("5 %", "95 %")))
  found <- effects(unserialize(serialize(inferred, NULL)), "Insul", at = list(Temp = -4))
  expect_equal(found[c("estimate", "conf.low")], table[1, c("estimate", "conf.low")])
  expect_match(drawn_text(plot(inferred)), "Bands are 95%", all = FALSE)
  expect_refusal(confint(infer(Gas ~ Insul * Temp, MASS::whiteside, splits = 3)), "splits = 1")
})

test_that("modifiers() finds the modifier, and draws the forest", {
  set.seed(1)
  data <- data.frame(arm = rep(0:1, 150), age = runif(300, 30, 80), sex = gl(2, 150, labels = c("f", "m")))
  data$y <- data$arm * (data$sex == "m") + rnorm(300)
  found <- modifiers(y ~ log(age) + sex, data, treatment = factor(arm), cuts = list("log(age)" = 4), seed = 1)
  expect_equal(with(tidy(found), covariate[adj.p.value < 0.01]), "sex")
  expected <- coef(lm(y ~ log(age) + sex + sex:arm, data))[c("sexf:arm", "sexm:arm")]
  expect_equal(subset(tidy(found, "subgroups"), covariate == "sex")$estimate, unname(expected))
  expect_match(found$text, "y ~ log(age) + sex", fixed = TRUE)
  name <- "arm"
  expect_equal(modifiers(y ~ ., data, name, seed = 1)$table, modifiers(y ~ age + sex, data, arm, seed = 1)$table)
  text <- drawn_text(plot(found))
  for (part in c("(Overall)", "<= 4", "<0.001")) expect_match(text, part, fixed = TRUE, all = FALSE)
  expect_refusal(plot(found, "height"), "no subgroups of 'height'")
})

test_that("the summary, tidy() and coef() have one table", {
  fits <- list(
    hiersel(mpg ~ wt:hp, mtcars, hierarchy = "weak", force = ~ wt + wt:hp),
    at(hiersel(mpg ~ (wt + hp + ordered(cyl))^2, mtcars, "glmnet", criterion = "bic"), 30),
    hiersel(mpg ~ wt * hp, mtcars, force = ~ wt:hp)
  )
  for (fit in fits) {
    rows <- summary(fit)$sections[[1]]$rows[-1]
    expect_equal(sort(as.double(sapply(rows, `[[`, 2))), sort(unname(coef(fit))), tolerance = 1e-4)
  }
  fit <- hiersel(mpg ~ wt * ordered(cyl), mtcars, force = ~ wt:ordered(cyl), squares = FALSE)
  at_mean <- coef(lm(mpg ~ I(wt - mean(wt)) * ordered(cyl), mtcars))
  expect_equal(tidy(fit)$at.means[3:6], unname(at_mean[3:6]))
  expect_equal(tidy(fit)$at.means[2], effects(fit, "wt")$estimate, tolerance = 1e-6)
  expect_equal(tidy(fit)$depends.on.coding, c(FALSE, TRUE, TRUE, TRUE, FALSE, FALSE))
})

test_that("knitr shows results as tables, and their names as text", {
  data <- transform(mtcars, g = c("a|b", "<i>*c*")[am + 1])
  fit <- hiersel(mpg ~ wt * g, data, force = ~ wt:g)
  for (result in list(summary(fit), evidence(fit), importance(fit), infer(mpg ~ g, data, force = ~g))) {
    text <- knitr::knit(text = c("```{r, echo = FALSE}", "result", "```"), quiet = TRUE)
    expect_match(text, "|:---", fixed = TRUE)
    expect_no_match(text, "a|b", fixed = TRUE)
  }
  expect_match(text, "ga\\|b", fixed = TRUE)
})
