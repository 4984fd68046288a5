# The calls whose result is a printed report with a table: resampling, and the diagnostics of a fit.

new_report <- function(found, kind) {
  found <- lapply(found, function(each) if (is.list(each) && !length(each)) character() else each)
  tables <- lapply(found$tables, function(columns) {
    table <- as_table(columns)
    if (is.character(table[[1]]) && !anyDuplicated(table[[1]])) rownames(table) <- table[[1]]
    table
  })
  parts <- c(tables, found[names(found) != "tables"])
  structure(parts, class = c(paste0("hiersel_", kind), "hiersel_report"))
}

print.hiersel_report <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

as.data.frame.hiersel_report <- function(x, ...) x$table

compare <- function(formula, data = NULL, methods = NULL, folds = 5, family = gaussian(), weights = NULL,
                    subset = NULL, na.action = getOption("na.action"), counts = NULL, groups = NULL, offset = NULL,
                    ..., x, y) {
  options <- with_defaults(list(methods = methods, folds = folds, ...))
  model <- read_call(environment(), parent.frame(), match.call(), options)
  found <- ask_model(model, "compare")
  # Each fit gets the call that would make it, for print() and update().
  call <- model$call
  call[[1]] <- quote(hiersel)
  call <- call[!names(call) %in% c("methods", "folds", "options")]
  found$fits <- Map(found$fits, names(found$fits), f = function(each, method) {
    own <- c(list(method = method), options$options[[method]], if (method == "glmnet") list(hierarchy = NULL))
    new_fit(each, model, as.call(utils::modifyList(as.list(call), own)))
  })
  found$unavailable <- unlist(found$unavailable) %||% character()
  new_report(found, "comparison")
}

analyse <- function(name, model, ...) {
  model$options <- c(model$options, list(...))
  new_report(ask_model(model, "analyse", name = name), name)
}

stability <- function(formula, data = NULL, method = "forward", family = gaussian(), weights = NULL, groups = NULL,
                      subset = NULL, na.action = getOption("na.action"), counts = NULL, offset = NULL, ..., x, y) {
  model <- read_call(environment(), parent.frame(), match.call(), with_defaults(list(...)))
  analyse("stability", model, method = model$method)
}

infer <- function(formula, data = NULL, method = "forward", family = gaussian(), weights = NULL, groups = NULL,
                  subset = NULL, na.action = getOption("na.action"), counts = NULL, offset = NULL, ..., x, y) {
  model <- read_call(environment(), parent.frame(), match.call(), with_defaults(list(...)))
  model$options$method <- model$method
  report <- analyse("infer", model)
  report$inner <- list(model = model, live = list2env(list(handle = report$handle), parent = emptyenv()))
  report$handle <- NULL
  report
}

coef.hiersel_infer <- function(object, ...) {
  check_no_dots(...)
  stats::setNames(estimates_of(object)$estimate, estimates_of(object)$column)
}

confint.hiersel_infer <- function(object, parm, level = object$level, ...) {
  check_no_dots(...)
  level <- level %||% 0.95
  if (!is.numeric(level) || length(level) != 1 || !isTRUE(level > 0 && level < 1)) {
    refuse("level must be a number between 0 and 1.")
  }
  table <- estimates_of(object)
  ends <- c(1 - level, 1 + level) / 2
  limits <- table$estimate + outer(table$std_error * stats::qt(ends[2], table$error_df), c(-1, 1))
  dimnames(limits) <- list(table$column, paste(format(100 * ends, trim = TRUE, scientific = FALSE, digits = 3), "%"))
  if (missing(parm)) {
    return(limits)
  }
  if (is.character(parm) && length(unknown <- setdiff(parm, table$column))) {
    refuse(sQuote(unknown[1], FALSE), " was not estimated. The coefficients are ", toString(table$column, 200), ".")
  }
  limits[parm, , drop = FALSE]
}

estimates_of <- function(inference) {
  inference$coefficients %||%
    refuse("There are no estimates: nothing was selected, or many splits were pooled. Use splits = 1, or force.")
}

modifiers <- function(formula, data = NULL, treatment, family = gaussian(), weights = NULL, groups = NULL,
                      subset = NULL, na.action = getOption("na.action"), counts = NULL, offset = NULL, ...) {
  if (missing(treatment)) refuse("Name the treatment, as in treatment = arm.")
  treatment <- substitute(treatment)
  # A column's bare name, a call, or else its name as text or in a formula.
  if (!is.name(treatment) || !as.character(treatment) %in% names(data)) {
    value <- tryCatch(eval(treatment, parent.frame()), error = function(condition) NULL)
    if (is.character(value) && length(value) == 1) treatment <- as.name(value)
    if (inherits(value, "formula")) treatment <- value[[length(value)]]
  }
  if (!is_variable(treatment)) refuse("treatment must be one variable, such as arm or factor(arm).")
  options <- with_defaults(list(treatment = treatment, ...))
  options$progress <- NULL
  if (!is.null(options$cuts)) options$cuts <- lapply(as.list(options$cuts), as_values)
  if (is.factor(options$versus)) options$versus <- as.character(options$versus)
  analyse("modifiers", read_call(environment(), parent.frame(), match.call(), options))
}

check_two_stage <- function(formula, data = NULL, family = gaussian(), weights = NULL, subset = NULL,
                            na.action = getOption("na.action"), counts = NULL, groups = NULL, offset = NULL, ..., x, y) {
  analyse("check_two_stage", read_call(environment(), parent.frame(), match.call(), list(...)))
}

diagnose <- function(fit, name, options) {
  check_fit(fit)
  check_selected(fit, paste0(name, "()"))
  new_report(ask_fit(fit, "diagnose", name = name, options = options), name)
}

importance <- function(fit) {
  check_fit(fit)
  if (is_shrink(fit)) as_table(ask_fit(fit, "shares")) else diagnose(fit, "importance", list())
}

# Not recode(), which would mask dplyr's.
recode_coef <- function(fit, shift = NULL, scale = NULL) {
  diagnose(fit, "recode", list(shift = by_name(shift), scale = by_name(scale)))
}

heredity <- function(fit, shift = NULL, ...) diagnose(fit, "heredity", list(shift = by_name(shift), ...))

evidence <- function(fit) diagnose(fit, "evidence", list())

missed <- function(fit, ...) diagnose(fit, "missed", list(...))

# reticulate drops a vector's names, and keeps a list's.
by_name <- function(values) if (is.null(names(values))) values else as.list(values)

coef.hiersel_recode <- function(object, ...) {
  stats::setNames(object$table$recoded, sub("^Intercept$", "(Intercept)", object$table$term))
}

plot.hiersel_stability <- function(x, top = 20, ...) {
  shown <- x$table[rev(utils::head(order(-x$table$frequency), top)), ]
  if (!nrow(shown)) refuse("No term was ever selected, so there is nothing to plot.")
  labels <- strtrim(shown$term, 36)
  old <- graphics::par(mai = replace(graphics::par("mai"), 2, max(graphics::strwidth(labels, "inches")) + 0.4))
  on.exit(graphics::par(old))
  graphics::barplot(
    shown$frequency,
    names.arg = labels, horiz = TRUE, las = 1, xlim = 0:1, border = NA, xlab = "Share of resamples",
    col = ifelse(shown$order > 1, inks[["positive"]], inks[["main"]]), ...
  )
  invisible(x)
}
