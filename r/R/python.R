# Starting the Python package that this one carries, calling it, and raising its conditions as R's own.

# The dependencies of pyproject.toml, less the notebook widget's. hiersel itself is never fetched by name.
requirements <- c(
  "formulaic>=1.1.1", "joblib>=1.4", "narwhals>=1.30", "numba>=0.60", "numpy>=1.26", "pandas>=2.2",
  "scipy>=1.13", "threadpoolctl>=3.5", "tqdm>=4.66"
)

session <- new.env()

.onLoad <- function(libname, pkgname) {
  reticulate::py_require(requirements, python_version = ">=3.11")
}

refuse <- function(...) {
  stop(errorCondition(paste0(...), class = "hiersel_error"))
}

backend <- function() {
  if (is.null(session$backend)) {
    session$backend <- tryCatch(import_backend(), error = function(condition) {
      refuse(
        "hiersel needs Python 3.11 or later with ", toString(requirements), ". Install them in the Python ",
        "that RETICULATE_PYTHON names, or unset it and they are set up for you. The cause: ",
        strsplit(conditionMessage(condition), "\nRun ", fixed = TRUE)[[1]][1]
      )
    })
  }
  session$backend
}

import_backend <- function() {
  # The path stays, so that the workers of n_jobs find the same copy.
  reticulate::import("sys", convert = FALSE)$path$insert(0L, system.file("python", package = "hiersel"))
  module <- reticulate::import("hiersel.rpackage.calls")
  module$connect(run_script)
  reg.finalizer(session, function(session) module$stop_workers(), onexit = TRUE)
  module
}

# Python's way back into this session, for the calls of glmnet and hierNet.
run_script <- function(script, name, arguments) {
  sys.source(script, functions <- new.env())
  do.call(functions[[name]], rapply(arguments, drop_single_dim, how = "replace"))
}

drop_single_dim <- function(value) {
  if (length(dim(value)) == 1) as.vector(value) else value
}

# Call a function of hiersel.rpackage.calls. `spelling` maps Python's text to what an R user should read.
python <- function(.name, ..., spelling = list()) {
  answer <- backend()$answer(.name, list(...), spelling)
  for (message in answer$warnings) {
    warning(warningCondition(message, class = "hiersel_warning"))
  }
  if (!is.null(answer$error)) refuse(answer$error)
  answer$value
}

# A table comes as a list of columns, in which Python's None stands for missing text.
as_table <- function(columns) {
  list2DF(lapply(columns, function(column) {
    if (is.list(column)) vapply(column, function(value) value %||% NA_character_, "") else drop_single_dim(column)
  }))
}
