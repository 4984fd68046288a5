# The peers' calls, for harness.time_peer. Each function returns a list that has `seconds`.

# A quick call is repeated, and its best time kept, as hiersel's is.
timed <- function(call) {
  times <- c()
  while (length(times) < 5 && sum(times) < 2) {
    times <- c(times, sum(system.time(value <- call())[c("user.self", "sys.self")]))
  }
  list(seconds = min(times), value = value)
}

RAMP_path <- function(X, y, ...) {
  run <- timed(function() RAMP::RAMP(X, y, ...))
  mains <- paste0("x", run$value$mainInd)
  list(seconds = run$seconds, mains = I(mains), shares = run$value$lambda / max(run$value$lambda))
}

glmnet_mains <- function(X, y, ...) {
  if (NCOL(y) == 2) y <- survival::Surv(y[, 1], y[, 2])
  run <- timed(function() glmnet::glmnet(X, y, ...))
  lambdas <- run$value$lambda
  list(seconds = run$seconds, lambdas = lambdas, fitted = predict(run$value, X, s = min(lambdas))[, 1])
}

glmnet_family <- function(X, y, family, lambdas) {
  family <- switch(family, gamma = Gamma("log"), negbin = MASS::negative.binomial(2), family)
  run <- timed(function() glmnet::glmnet(X, y, family, lambda = lambdas, type.multinomial = "grouped"))
  list(seconds = run$seconds)
}

# The time leaves out building the matrix, which hiersel does not need.
glmnet_pairs <- function(X, y, ...) {
  Z <- scale(X)
  products <- lapply(seq_len(ncol(Z)), function(j) Z[, j] * Z[, j:ncol(Z), drop = FALSE])
  expanded <- do.call(cbind, c(list(Z), products))
  rm(products)
  glmnet_mains(expanded, y, ...)
}

glinternet_path <- function(X, y, ...) {
  run <- timed(function() glinternet::glinternet(X, y, rep(1, ncol(X)), ...))
  list(seconds = run$seconds, interactions = NROW(tail(run$value$activeSet, 1)[[1]]$contcont))
}

# The products in the model that the package chooses, as a row of two column numbers for each. Neither is timed.
RAMP_pairs <- function(X, y) {
  products <- as.character(RAMP::RAMP(X, y)$interInd)
  list(seconds = NA, pairs = lapply(regmatches(products, gregexpr("[0-9]+", products)), as.integer))
}

# The one-standard-error rule is the stricter of glinternet's two.
glinternet_pairs <- function(X, y) {
  set.seed(1)
  fit <- glinternet::glinternet.cv(X, y, rep(1, ncol(X)), nFolds = 5, nLambda = 20)
  pairs <- fit$glinternetFit$activeSet[[which.min(abs(fit$lambda - fit$lambdaHat1Std))]]$contcont
  list(seconds = NA, pairs = lapply(seq_len(NROW(pairs)), function(i) pairs[i, ]))
}

hierNet_path <- function(X, y, ...) {
  run <- timed(function() hierNet::hierNet.path(X, y, ...))
  fit <- run$value
  list(
    seconds = run$seconds, lambdas = fit$lamlist, objective = fit$obj,
    main = unname(fit$bp - fit$bn), product = unname(fit$th)
  )
}

folder <- commandArgs(trailingOnly = TRUE)
call <- jsonlite::read_json(file.path(folder, "call"), simplifyVector = TRUE)
invisible(loadNamespace(sub("_.*", "", call$f)))
source <- file.path(folder, "data")
data <- matrix(readBin(source, "double", file.size(source) / 8), call$n)
result <- do.call(call$f, c(list(data[, seq_len(call$p)], data[, -seq_len(call$p)]), call$options))
peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
result[["peak MB"]] <- as.numeric(gsub("\\D", "", peak)) / 1024
jsonlite::write_json(result, file.path(folder, "result"), auto_unbox = TRUE, digits = NA)
