# Starting the Python package that this one carries, calling it, and raising its conditions as R's own.

# The dependencies of pyproject.toml, less the notebook widget's. hiersel itself is never fetched by name.
requirements <- c(
  "formulaic>=1.1.1", "joblib>=1.4", "narwhals>=1.30", "numba>=0.60", "numpy>=1.26", "onnxruntime>=1.18",
  "pandas>=2.2", "scipy>=1.13", "threadpoolctl>=3.5", "tqdm>=4.66"
)

session <- new.env()

.onLoad <- function(libname, pkgname) {
  reticulate::py_require(requirements, python_version = ">=3.11")
}

refuse <- function(...) {
  stop(errorCondition(paste0(...), class = "hiersel_error"))
}

caution <- function(...) {
  warning(warningCondition(paste0(...), class = "hiersel_warning"))
}

backend <- function() {
  session$backend <- session$backend %||% start_backend()
  session$backend
}

start_backend <- function() {
  source <- cached_source(system.file("python", package = "hiersel"))
  sys <- explained("Python could not start", reticulate::import("sys", convert = FALSE))
  python <- paste("The Python at", reticulate::py_exe())
  if (reticulate::py_version() < "3.11") explained(python, stop("its version is ", reticulate::py_version(), "."))
  # The path stays, so that the workers of n_jobs find the same copy.
  sys$path$insert(0L, source)
  module <- explained(paste(python, "could not load hiersel"), reticulate::import("hiersel.rpackage.calls"))
  module$connect(run_script)
  reg.finalizer(session, function(session) module$stop_workers(), onexit = TRUE)
  module
}

explained <- function(what, code) {
  tryCatch(code, error = function(condition) {
    refuse(
      what, ": ", trimws(strsplit(conditionMessage(condition), "\n.{0,12}Run ")[[1]][1]),
      "\nhiersel needs Python 3.11 or later with ", toString(requirements), ". ",
      if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) {
        "Install them in the Python that RETICULATE_PYTHON names, or unset it and they are set up for you."
      } else {
        "reticulate downloads them, unless it finds another Python first. To use your own, name it in RETICULATE_PYTHON."
      },
      " Then restart R."
    )
  })
}

# Python and numba write their caches beside the source, so it is run from a copy in the user's cache.
# A copy is named by its content, and goes when it has not been used for a month.
cached_source <- function(carried) {
  files <- list.files(carried, recursive = TRUE, full.names = TRUE)
  if (!any(endsWith(files, "rpackage/calls.py"))) {
    refuse("hiersel was installed without its Python source. Install it again with remotes, or from a built tarball.")
  }
  writeLines(tools::md5sum(files), sums <- tempfile())
  name <- paste0("python-", tools::md5sum(sums))
  for (cache in c(tools::R_user_dir("hiersel", "cache"), tempdir())) {
    copy <- file.path(cache, name)
    if (!dir.exists(copy) && dir.create(draft <- tempfile("python-", cache), FALSE, recursive = TRUE)) {
      # Another session sees the whole copy or none.
      if (file.copy(file.path(carried, "hiersel"), draft, recursive = TRUE, copy.mode = FALSE)) {
        suppressWarnings(file.rename(draft, copy))
      }
      unlink(draft, recursive = TRUE)
    }
    if (dir.exists(copy)) {
      Sys.setFileTime(copy, Sys.time())
      others <- list.files(cache, "^python-[0-9a-f]{32}$", full.names = TRUE)
      unlink(others[file.mtime(others) < Sys.time() - 30 * 86400], recursive = TRUE)
      return(copy)
    }
  }
  carried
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
  for (message in answer$warnings) caution(message)
  if (!is.null(answer$error)) refuse(answer$error)
  answer$value
}

# A table comes as a list of columns, in which Python's None stands for missing text.
as_table <- function(columns) {
  list2DF(lapply(columns, function(column) {
    if (is.list(column)) vapply(column, function(value) value %||% NA_character_, "") else drop_single_dim(column)
  }))
}
