# A result that readRDS() has read.

# The Python object. After readRDS() its pointer is null: a fit is then loaded from the text that was saved with
# it, and an inference is run again with its seed.
handle <- function(fit) {
  model <- fit$inner$model %||% refuse("An earlier release made this result, and kept only its tables. Run infer() again.")
  live <- fit$inner$live
  if (reticulate::py_is_null_xptr(live$handle) && inherits(fit, "hiersel")) {
    live$handle <- python("restore", saved = fit$inner$saved, data = send(model$frame, model$wide))
  } else if (reticulate::py_is_null_xptr(live$handle)) {
    again <- suppressWarnings(analyse("infer", model), "hiersel_warning")
    if (!isTRUE(all.equal(again$table, fit$table, tolerance = 1e-6))) {
      refuse("This release gives another result than was saved. Run infer() again.")
    }
    live$handle <- again$handle
  }
  live$handle
}

# One that the first release saved is described anew.
up_to_date <- function(fit) if (is.null(fit$inner$shift)) at(fit, fit$step) else fit

# The first release kept the values of a formula's calls, and not the columns behind them. Those are taken
# from the data, if it is still there and gives the same values.
with_inputs <- function(model, call) {
  if (!is.null(model$inputs)) {
    return(model)
  }
  recovered <- function(data) {
    positions <- match(rownames(model$frame), rownames(data))
    values <- lapply(model$calls, compute, data, model$scope)
    for (name in intersect(names(values), names(model$frame))) {
      stopifnot(is_same(rows_of(values[[name]], positions), model$frame[[name]]))
    }
    model$predvars <- Map(learnt, model$calls, values, MoreArgs = list(data = data, scope = model$scope, n = nrow(data)))
    read <- c(all.vars(model$offered[[2]]), unlist(lapply(model$calls, all.vars)))
    stopifnot(!anyNA(positions), intersect(read, model$data_names) %in% names(data))
    c(model, list(inputs = data[intersect(read, names(data))], positions = positions))
  }
  data <- if (is.name(call$data)) get0(as.character(call$data), model$scope)
  tryCatch(recovered(data), error = function(condition) tryCatch(recovered(model$frame), error = function(condition) model))
}
