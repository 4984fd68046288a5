# An R formula as text for Python, without expanding it.
#
# R computes every call in the formula, so that it means what it means in R. Python gets the result as a
# column named by the call: `log(hp)`, in backticks.

formula_operators <- c("+", "-", "*", ":", "/", "%in%", "|", "^", "(")

# Python gives these their meaning, or says what to write in their place.
specials <- c("s", "strata", "cluster", "frailty", "tt", "pspline", "ridge")
takes_variables <- function(node) {
  (called(node) == "strata" || (called(node) %in% c("s", "cluster") && length(node) == 2)) && is.null(names(node))
}

# Stands for the dot until it is known which computed columns it must leave out.
dot_mark <- "\001"

one_line <- function(expression) {
  paste(trimws(deparse(expression, width.cutoff = 500L, backtick = TRUE)), collapse = " ")
}

quote_name <- function(name) {
  escaped <- gsub("([`\\\\])", "\\\\\\1", name)
  sprintf("`%s`", gsub("\t", "\\t", gsub("\n", "\\n", escaped, fixed = TRUE), fixed = TRUE))
}

column_name <- function(expression) {
  if (is.name(expression)) as.character(expression) else one_line(expression)
}

# The name of the function that an expression calls, without its package; "" for anything else.
called <- function(expression) {
  if (!is.call(expression)) {
    return("")
  }
  head <- expression[[1]]
  if (is.call(head) && identical(head[[1]], quote(`::`))) head <- head[[3]]
  if (is.name(head)) as.character(head) else ""
}

# Whether the expression would be read as one variable if it stood as a term.
is_variable <- function(expression) {
  is.name(expression) || (is.call(expression) && make.names(called(expression)) == called(expression))
}

# The x of I(x^2) or poly(x, 2). Python must see a square as such, since it is a child of x.
squared <- function(term) {
  is_two <- function(value) is.numeric(value) && value == 2
  base <- NULL
  if (called(term) == "I" && length(term) == 2 && called(term[[2]]) == "^" && is_two(term[[2]][[3]])) {
    base <- term[[2]][[2]]
  } else if (called(term) == "poly" && length(term) > 2) {
    rest <- as.list(term)[-(1:2)]
    rest$raw <- NULL
    if (length(rest) == 1 && is_two(rest[[1]])) base <- term[[2]]
  }
  if (is_variable(base)) base
}

# The text of a right-hand side, the columns that it names, and the calls that R must compute for it.
# It `is_open` if a dot or a range brings in columns that it does not name.
translate <- function(side) {
  names <- character()
  calls <- list()
  in_offsets <- character()
  is_open <- FALSE

  variable <- function(expression) {
    if (is.name(expression)) {
      names[length(names) + 1L] <<- as.character(expression)
    } else {
      calls[[one_line(expression)]] <<- expression
    }
    quote_name(column_name(expression))
  }

  text <- function(node) {
    if (is.name(node)) {
      is_open <<- is_open || as.character(node) %in% c(".", "...")
      return(switch(as.character(node), "." = dot_mark, "..." = "...", variable(node)))
    }
    if (!is.call(node)) {
      return(one_line(node))
    }
    sign <- called(node)
    if (takes_variables(node)) {
      paste0(sign, "(", toString(vapply(as.list(node)[-1], variable, "")), ")")
    } else if (sign %in% specials) {
      one_line(as.call(c(as.name(sign), as.list(node)[-1])))
    } else if (sign == "(") {
      paste0("(", text(node[[2]]), ")")
    } else if (sign %in% formula_operators && length(node) == 2) {
      paste(sign, text(node[[2]]))
    } else if (sign %in% c("+", "-")) {
      sum <- summands(node)
      paste(c(rbind(sum$signs, vapply(sum$parts, text, "")))[-1], collapse = " ")
    } else if (sign %in% formula_operators) {
      paste(text(node[[2]]), sign, text(node[[3]]))
    } else if (sign == "offset") {
      in_offsets <<- c(in_offsets, all.vars(node))
      paste0("offset(", variable(node[[2]]), ")")
    } else if (!is.null(base <- squared(node))) {
      sprintf(if (sign == "I") "I(%s^2)" else "poly(%s, 2)", variable(base))
    } else {
      variable(node)
    }
  }

  list(text = text(side), names = names, calls = calls, in_offsets = in_offsets, is_open = is_open)
}

# The dot, as the columns that Python gets less those that R's dot would not hold.
fill_dot <- function(text, left_out) {
  dot <- paste0("(", paste(c(".", quote_name(left_out)), collapse = " - "), ")")
  paste(strsplit(paste0(text, " "), dot_mark, fixed = TRUE)[[1]], collapse = dot)
}

as_formula <- function(formula, env) {
  if (is.character(formula)) {
    formula <- tryCatch(
      stats::as.formula(str2lang(paste(formula, collapse = " ")), env),
      error = function(condition) refuse("The formula could not be read: ", conditionMessage(condition))
    )
  }
  if (!inherits(formula, "formula")) refuse("The first argument must be a formula, such as y ~ .^2, or a matrix.")
  formula
}

# The right-hand side of terms given as ~ age + sex, "age + sex" or c("age", "sex").
as_terms <- function(terms) {
  if (is.character(terms) && !any(grepl("~", terms))) terms <- paste("~", paste(c(1, terms), collapse = " + "))
  terms <- as_formula(terms, baseenv())
  terms[[length(terms)]]
}

replace_names <- function(expression, replacements) {
  do.call(substitute, list(expression, replacements))
}

# From Python's names for the computed columns, and for the columns of a matrix, to those that lm() gives them.
spelling_of <- function(calls, frame = list()) {
  spelling <- stats::setNames(as.list(names(calls)), quote_name(as.character(names(calls))))
  for (name in names(frame)[lengths(unclass(frame)) > NROW(frame)]) {
    columns <- colnames(frame[[name]])
    label <- if (name %in% names(calls)) name else one_line(as.name(name))
    for (known in if (length(columns)) c(one_line(as.name(name)), quote_name(name))) {
      spelling[sprintf("%s[%d]", known, seq_along(columns))] <- paste0(label, columns)
    }
  }
  spelling
}

# The operands of a sum, with the sign of each. A sum of thousands of names nests too deeply for recursion.
summands <- function(node) {
  parts <- list()
  signs <- character()
  while (called(node) %in% c("+", "-") && length(node) == 3) {
    parts[[length(parts) + 1L]] <- node[[3]]
    signs[length(signs) + 1L] <- called(node)
    node <- node[[2]]
  }
  list(parts = c(list(node), rev(parts)), signs = c("+", rev(signs)))
}

# A right-hand side without any term that holds the variable; NULL if nothing is left.
without <- function(node, variable) {
  sign <- called(node)
  if (identical(node, quote(.))) {
    if (is.name(variable)) call("(", call("-", node, variable)) else node
  } else if (sign %in% c("+", "-") && length(node) == 3) {
    sum <- summands(node)
    if (any(vapply(sum$parts, identical, NA, quote(...)))) {
      return(call("(", call("-", node, variable)))
    }
    result <- NULL
    for (k in seq_along(sum$parts)) {
      part <- without(sum$parts[[k]], variable)
      if (is.null(part) || (is.null(result) && sum$signs[k] == "-")) next
      result <- if (is.null(result)) part else call(sum$signs[k], result, part)
    }
    result
  } else if (sign %in% formula_operators) {
    parts <- Filter(Negate(is.null), lapply(as.list(node)[-1], without, variable))
    if (length(parts) == length(node) - 1) {
      as.call(c(node[[1]], parts))
    } else if (sign %in% c("*", "/") && length(parts)) {
      parts[[1]]
    }
  } else if (!identical(if (sign == "s") node[[2]] else squared(node) %||% node, variable)) {
    node
  }
}
