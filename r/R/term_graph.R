# The terms that a formula offers, without fitting or listing them.

term_graph <- function(formula, data = NULL, squares = TRUE) {
  formula <- as_formula(formula, parent.frame())
  if (is.null(data)) {
    model <- without_data(formula[[length(formula)]])
  } else {
    # prepare() wants a response, and any will do.
    two_sided <- if (length(formula) == 2) call("~", call("numeric", nrow(data)), formula[[2]]) else formula
    model <- prepare(stats::as.formula(two_sided, environment(formula)), data, list(), NULL, list(), parent.frame())
  }
  model$spelling[[model$text]] <- one_line(formula)

  ask <- function(ask, term = NULL, terms = NULL, ...) {
    given <- lapply(Filter(Negate(is.null), list(term = term, terms = terms)), function(each) without_data(as_terms(each)))
    python(
      "term_graph",
      formula = model$text, data = if (!is.null(data)) send(model$frame), squares = squares, ask = ask,
      options = c(lapply(given, `[[`, "text"), list(...)),
      spelling = utils::modifyList(model$spelling, c(given$term$spelling, given[["terms"]]$spelling, list()))
    )
  }
  structure(class = "hiersel_term_graph", list(
    size = ask("size"),
    variables = as.character(ask("variables")),
    text = ask("__repr__"),
    terms = function() as.character(ask("terms")),
    parents = function(term) as.character(ask("parents", term = term)),
    children = function(term) as.character(ask("children", term = term)),
    missing_parents = function(terms = NULL, hierarchy = "strong") {
      as.character(ask("missing_parents", terms = terms, hierarchy = hierarchy))
    },
    is_hierarchical = function(terms = NULL, hierarchy = "strong") {
      ask("is_hierarchical", terms = terms, hierarchy = hierarchy)
    },
    submodels = function(hierarchy = "strong") lapply(ask("submodels", hierarchy = hierarchy), as.character)
  ))
}

without_data <- function(side) {
  right <- translate(side)
  list(text = trimws(fill_dot(right$text, character())), spelling = spelling_of(right$calls))
}

print.hiersel_term_graph <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}
