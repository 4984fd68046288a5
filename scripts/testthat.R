# Run the installed R package's tests. With HIERSEL_REQUIRE_ALL set, only those needing hierNet may be skipped.
results <- testthat::test_dir("r/tests/testthat", package = "hiersel", load_package = "installed", reporter = "check")
outcomes <- unlist(lapply(results, `[[`, "results"), recursive = FALSE)
reasons <- vapply(Filter(function(x) inherits(x, "expectation_skip"), outcomes), conditionMessage, "")
unexpected <- grep("hierNet", reasons, value = TRUE, invert = TRUE)
if (nzchar(Sys.getenv("HIERSEL_REQUIRE_ALL")) && length(unexpected)) {
  stop("HIERSEL_REQUIRE_ALL is set, and tests were skipped: ", toString(unique(unexpected)))
}
