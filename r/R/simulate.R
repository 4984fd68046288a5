# Data with a known answer.

simulated <- function(name, options, seed) {
  options$seed <- seed %||% sample.int(.Machine$integer.max, 1)
  found <- python("simulate", name = name, options = options)
  list(data = as_table(found$data), truth = as.character(found$truth))
}

simulate_turlach <- function(n = 1000, p = 10, c = 0.5, sigma = 0.1, seed = NULL) {
  simulated("turlach", list(n = n, p = p, c = c, sigma = sigma), seed)
}

simulate_quadratic <- function(n, p, effects = NULL, family = gaussian(), seed = NULL, ...) {
  options <- c(list(n = n, p = p, ...), read_family(family)$options)
  if (!is.null(effects)) options$effects <- stats::setNames(as.list(effects), names(effects) %||% character())
  simulated("quadratic", options, seed)
}
