# The arguments that the fitting calls share, in the ways that users of lm, glm and glmnet write them.

per_row_arguments <- c("weights", "counts", "groups", "subset", "offset")

# glmnet's names for options of ours.
synonyms <- c(lambda = "lambdas", nfolds = "folds", foldid = "folds")

# The one link that each of R's families has here, and Python's name for the family.
links <- c(
  gaussian = "identity", binomial = "logit", quasibinomial = "logit", poisson = "log", quasipoisson = "log",
  Gamma = "log", Tweedie = "log"
)
python_families <- c(quasibinomial = "binomial", quasipoisson = "poisson", Gamma = "gamma", Tweedie = "tweedie")

# What prepare() makes of a call to one of the fitting functions. `own` is that function's frame, `env` is its
# caller's, and `options` go to Python. The result has the `call`, with each argument under its right name.
read_call <- function(own, env, call, options) {
  is_given <- function(name) exists(name, own, inherits = FALSE) && !eval(call("missing", as.name(name)), own)
  slots <- intersect(c("formula", "data", "method", "family", "x", "y"), names(own))
  given <- mget(Filter(is_given, slots), own)
  roles <- roles_of(given)
  names(call)[match(names(given), names(call))] <- roles
  names(given) <- roles

  if (any(names(options) == "")) refuse("Give the options by name, such as hierarchy = \"weak\".")
  is_synonym <- names(options) %in% names(synonyms)
  names(options)[is_synonym] <- synonyms[names(options)[is_synonym]]
  family <- read_family(given$family %||% "gaussian")
  options <- c(family$options, options)
  if (twice <- anyDuplicated(names(options))) refuse(names(options)[twice], " is given twice. Give it once.")
  if (length(lacking <- names(Filter(function(value) is.atomic(value) && anyNA(value), options)))) {
    refuse(lacking[1], " holds NA. Give it a value.")
  }

  extras <- sapply(Filter(is_given, per_row_arguments), simplify = FALSE, function(name) {
    eval(call("substitute", as.name(name)), own)
  })
  if (any(c("x", "y") %in% roles)) given <- from_matrix(given, env)
  model <- prepare(given$formula, given$data, extras, if (is_given("na.action")) own$na.action, options, env, given$wide)
  c(model, list(method = given$method %||% "forward", family = family$name, call = call))
}

# The first arguments are known by what they are, so glm(formula, family, data) and glmnet(x, y, family) carry over.
roles_of <- function(given) {
  is_family <- function(value) {
    is.function(value) || inherits(value, "family") ||
      (is.character(value) && length(value) == 1 && value %in% c(names(links), python_families, own_families))
  }
  roles <- stats::setNames(nm = names(given))
  is_table <- length(dim(given$formula)) == 2
  if (is_table && inherits(given$data, "formula")) {
    roles[c("formula", "data")] <- c("data", "formula")
  } else if (is_table) {
    roles[["formula"]] <- "x"
    if ("data" %in% roles) roles[["data"]] <- "y"
  } else if (is_family(given$data)) {
    roles[["data"]] <- "family"
  }
  if (is_family(given$method)) {
    roles[["method"]] <- "family"
  } else if (is.list(given$method) && !"data" %in% roles) {
    roles[["method"]] <- "data"
  }
  # A function without `method` has the family in third place.
  if (!"data" %in% roles && is.data.frame(given$family)) roles[["family"]] <- "data"
  if (twice <- anyDuplicated(roles)) refuse(roles[twice], " is given twice. Give the arguments by name.")
  unname(roles)
}

own_families <- c("cox", "negbin", "ordinal", "multinomial")

# The `name` of a family in R, and the `options` that ask Python for it.
read_family <- function(family) {
  if (is.function(family)) {
    family <- tryCatch(family(), error = function(condition) refuse("family must be a family, such as binomial()."))
  }
  options <- list()
  if (inherits(family, "family")) {
    if (startsWith(family$family, "Negative Binomial")) refuse("Write family = \"negbin\", which estimates theta.")
    # statmod's name for the log link is a power of zero.
    if (family$family %in% names(links) && !family$link %in% c(links[[family$family]], "mu^0")) {
      refuse(
        "The ", family$family, " family has only the ", links[[family$family]], " link here. Write family = \"",
        read_family(family$family)$options$family, "\"."
      )
    }
    if (family$family == "Tweedie") options$power <- log(family$variance(exp(1)))
    family <- family$family
  }
  if (!is.character(family) || length(family) != 1) {
    refuse("family must be a family, such as binomial(), or a name.")
  }
  list(
    name = family,
    options = c(list(family = if (family %in% names(python_families)) python_families[[family]] else family), options)
  )
}

# hiersel(x, y) as a formula and data. A matrix of numbers is kept whole, as `wide`.
from_matrix <- function(given, env) {
  x <- given[["x"]]
  y <- given[["y"]]
  if (length(dim(x)) != 2 || is.null(y) || !is.null(given$data)) {
    refuse("Give a formula and data, or else a matrix x and a response y.")
  }
  if (!identical(names <- column_names(x), colnames(x))) colnames(x) <- names
  response <- if ("y" %in% names) make.unique(c(names, "y"))[ncol(x) + 1] else "y"
  if (is.data.frame(y)) y <- if (ncol(y) == 1) y[[1]] else as.matrix(y)
  if (is.matrix(y) && !inherits(y, "Surv")) {
    y <- if (ncol(y) == 1) {
      y[, 1]
    } else if (setequal(colnames(y), c("time", "status"))) {
      survival::Surv(y[, "time"], y[, "status"])
    } else {
      y
    }
  }
  if (is_wide(x)) {
    given$wide <- x
    x <- data.frame(row.names = row_labels(x))
  }
  given$data <- as.data.frame(x)
  given$data[[response]] <- check_rows(y, "y", nrow(x))
  offered <- as_formula(given$formula %||% "~ .^2", env)
  given$formula <- stats::as.formula(call("~", as.name(response), offered[[length(offered)]]), environment(offered))
  given
}

is_wide <- function(x) inherits(x, "Matrix") || (is.matrix(x) && (is.numeric(x) || is.logical(x)))

# As glmnet names them.
column_names <- function(x) {
  names <- colnames(x) %||% character(ncol(x))
  names <- as_utf8(ifelse(is.na(names) | names == "", paste0("V", seq_along(names)), names))
  if (twice <- anyDuplicated(names)) {
    refuse("x has more than one column named ", sQuote(names[twice], FALSE), ". Rename them.")
  }
  names
}

row_labels <- function(x) if (is.null(rownames(x))) seq_len(nrow(x)) else make.unique(paste0(rownames(x)))

# The folds come from R's generator, so that set.seed() fixes them. A script gets no progress bar.
with_defaults <- function(options) {
  if (is.null(options[["seed"]])) options$seed <- sample.int(.Machine$integer.max, 1)
  if (!interactive()) options$progress <- options[["progress"]] %||% FALSE
  options
}

check_choice <- function(option, value, choices) {
  if (!is.character(value) || length(value) != 1 || is.na(place <- pmatch(value, choices))) {
    shown <- if (is.atomic(value) && length(value) == 1) one_line(value) else paste0("<", class(value)[1], ">")
    refuse(option, " = ", shown, " is not available. Use one of ", toString(dQuote(choices, FALSE)), ".")
  }
  choices[place]
}

# A method must take the dots of its generic, and would otherwise ignore them in silence.
check_no_dots <- function(...) {
  if (...length()) {
    name <- ...names()[1] %||% ""
    refuse(
      if (nzchar(name)) paste0("There is no argument ", sQuote(name, FALSE), " here") else "There are too many arguments",
      ". The arguments are ", toString(setdiff(names(formals(sys.function(sys.parent()))), "...")), "."
    )
  }
}
