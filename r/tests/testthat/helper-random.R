# Random data frames with every type of column that lm() takes, and random formulas for them.

# For each type: a column made from a standard normal signal, and the calls that suit it.
number_calls <- c(
  "%s", "%s", "%s", "scale(%s)", "I(%1$s - mean(%1$s, na.rm = TRUE))", "log(abs(%s) + 1)", "splines::ns(%s, 3)",
  "I(scale(%s)^2)", "cut(%s, 3)", "I(%1$s > median(%1$s, na.rm = TRUE))"
)
thirds <- function(z, labels) labels[findInterval(z, c(-0.4, 0.4)) + 1]
column_types <- list(
  double = list(make = function(z) 10 * z + 50, calls = number_calls),
  integer = list(make = function(z) as.integer(round(4 * z)), calls = number_calls),
  coded = list(make = function(z) thirds(z, c(4, 6, 8)), calls = c("%s", "factor(%s)", "ordered(%s)")),
  logical = list(make = function(z) z > 0, calls = c("%s", "factor(%s)")),
  text = list(make = function(z) thirds(z, c("b \"x\"", "NA", "\u00e9t\u00e9")), calls = c("%s", "factor(%s)")),
  latin1 = list(make = function(z) thirds(z, c("caf\xe9", "th\xe9", "eau"))),
  factor = list(make = function(z) factor(thirds(z, c("u", "v", "w")), c("w", "unused", "u", "v")), calls = c("%s", "relevel(%s, \"u\")")),
  ordered = list(make = function(z) ordered(thirds(z, 1:3), labels = c("low", "mid", "high"))),
  contrasted = list(make = function(z) C(factor(thirds(z, c("p", "q", "r"))), contr.sum)),
  with_na = list(make = function(z) addNA(factor(thirds(z, c("yes", NA, "no"))))),
  date = list(make = function(z) as.Date("2020-01-01") + round(300 * z)),
  time = list(make = function(z) as.POSIXct("2020-01-01", "Europe/Paris") + round(3e7 * z)),
  duration = list(make = function(z) as.difftime(30 * z + 100, units = "hours")),
  labelled = list(make = function(z) haven::labelled(round(3 * z), c(none = 0))),
  series = list(make = function(z) ts(z)),
  as_is = list(make = function(z) I(z)),
  matrix = list(make = function(z) cbind(first = z, second = rnorm(length(z))))
)

random_problem <- function(seed, n = 120) {
  set.seed(seed)
  types <- sample(names(column_types), 3, replace = TRUE)
  signals <- matrix(rnorm(3 * n), n)
  data <- data.frame(row.names = sample(1000, n))
  names <- sample(c("a", "b", "c", "my col", "if", "x.1"), 3)
  variables <- character()
  for (j in 1:3) {
    type <- column_types[[types[j]]]
    column <- type$make(signals[, j])
    if (runif(1) < 0.3 && types[j] != "with_na") column[sample(n, 5)] <- NA
    data[[names[j]]] <- column
    variables[j] <- sprintf(sample(type$calls %||% "%s", 1), deparse(as.name(names[j]), backtick = TRUE))
  }
  link <- drop(signals %*% c(0.6, 0.5, 0.3)) + 0.7 * signals[, 1] * signals[, 2] + 0.3 * signals[, 3]^2
  family <- sample(names(random_responses), 1, prob = c(3, rep(1, length(random_responses) - 1)))
  data$y <- random_responses[[family]](link)
  shape <- sample(c("(%s + %s + %s)^2", "%s * %s + %s", "%s + %s * %s", "(%s + %s + %s)^3"), 1, prob = c(4, 2, 2, 1))
  options <- list(family = family, criterion = "aic", hierarchy = sample(c("strong", "weak", "none"), 1))
  if (runif(1) < 0.25) options$weights <- runif(n, 0.5, 2)
  if (runif(1) < 0.25) options$subset <- sort(sample(n, n - 15))
  formula <- as.formula(paste("y ~", do.call(sprintf, as.list(c(shape, variables)))), globalenv())
  list(formula = formula, data = data, options = options, types = types)
}

random_responses <- list(
  gaussian = function(link) link + rnorm(length(link), sd = 0.5),
  binomial = function(link) rbinom(length(link), 1, plogis(link / 1.5)),
  poisson = function(link) rpois(length(link), exp(link / 2)),
  cox = function(link) survival::Surv(rexp(length(link), exp(link)), rbinom(length(link), 1, 0.8)),
  gamma = function(link) rgamma(length(link), 4, 4 / exp(link / 2)),
  negbin = function(link) rnbinom(length(link), size = 2, mu = 3 * exp(link / 2)),
  ordinal = function(link) findInterval(link + rlogis(length(link)), c(-0.5, 1)),
  multinomial = function(link) c("b", "c", "a")[findInterval(link / 2 + rlogis(length(link)), c(-0.5, 1)) + 1]
)

# The same problem as a Python user would write it, without the R package's own conversions.
python_fit <- function(problem) {
  pandas <- reticulate::import("pandas", convert = FALSE)
  numpy <- reticulate::import("numpy", convert = FALSE)
  as_list <- function(values) lapply(values, function(value) if (!is.na(value)) value)
  convert <- function(column) {
    if (is.matrix(column)) {
      numpy$array(unname(column))
    } else if (is.factor(column)) {
      pandas$Categorical(as_list(paste0(levels(column))[column]), as.list(paste0(levels(column))))
    } else if (is.character(column)) {
      as_list(ifelse(validUTF8(column), column, iconv(column, "latin1", "UTF-8")))
    } else if (inherits(column, c("Date", "POSIXct"))) {
      pandas$to_datetime(as.double(as.POSIXct(column)), unit = "s")
    } else if (is.logical(column)) {
      pandas$array(as_list(column), dtype = "boolean")
    } else {
      numpy$array(as.double(unclass(column)))
    }
  }
  data <- as.list(problem$data)
  text <- gsub("splines::|, na.rm = TRUE", "", deparse1(problem$formula))
  if (inherits(data$y, "Surv")) {
    data <- c(data[names(data) != "y"], list(time = data$y[, 1], event = data$y[, 2]))
    text <- sub("^y", "Surv(time, event)", text)
  }
  quiet <- reticulate::import("warnings")$catch_warnings(action = "ignore")
  with(quiet, fit <- do.call(reticulate::import("hiersel", convert = FALSE)$forward, c(list(text, lapply(data, convert)), problem$options)))
  reticulate::py_to_r(fit$predict(type = "link")$to_numpy())
}

expect_consistent <- function(fit, data) {
  near <- function(a, b) expect_equal(c(unname(a)), c(unname(b)), tolerance = 1e-5)
  has_classes <- fit$family %in% c("ordinal", "multinomial")
  link <- as.matrix(predict(fit, type = "link"))
  known <- replace(coef(fit), is.na(coef(fit)), 0)
  rebuilt <- model.matrix(fit) %*% if (is.matrix(known)) t(known) else known
  if (fit$family == "cox") near(rebuilt - mean(rebuilt), link - mean(link)) else near(rebuilt, link)
  near(fitted(fit), if (has_classes) predict(fit, type = "probs") else if (fit$family == "cox") link else family(fit)$linkinv(link))

  # polr() and multinom() have no NA for an aliased column, and nothing in R is finite under separation.
  is_plain <- length(known) && !fit$inner$is_separated && !(has_classes && anyNA(coef(fit)))
  if (is_plain) {
    model <- suppressWarnings(as_lm(fit), "simpleWarning")
    expect_equal(coef(fit), coef(model), tolerance = 1e-5)
    near(fitted(fit), fitted(model))
    if (!has_classes) near(model.matrix(fit), model.matrix(model))
  }
  for (name in sample(rownames(link), 2)) {
    row <- data[name, ]
    near(predict(fit, row, type = "link"), link[name, ])
    near(model.matrix(fit, row), model.matrix(fit)[name, ])
    if (is_plain && has_classes) near(suppressWarnings(predict(model, row, type = "probs")), fitted(fit)[name, ])
    if (is_plain && !has_classes) near(suppressWarnings(predict(model, row)), link[name, ])
  }
}
