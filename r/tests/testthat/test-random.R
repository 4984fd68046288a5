test_that("on random data and formulas, every view of a fit is the same model, and is Python's", {
  seeds <- seq_len(as.integer(Sys.getenv("HIERSEL_RANDOM_PROBLEMS", "40")))
  compared <- 0
  for (seed in seeds) {
    problem <- random_problem(seed)
    test_that(paste("problem", seed, deparse1(problem$formula), toString(problem$types), problem$options$family), {
      withCallingHandlers(hiersel_warning = function(condition) {
        if (!grepl("differs", conditionMessage(condition))) invokeRestart("muffleWarning")
      }, {
        fit <- do.call(hiersel, c(problem[c("formula", "data")], problem$options))
        expect_consistent(fit, problem$data)
        expect_consistent(at(fit, sample(fit$path$step, 1)), problem$data)
      })
      # Python has no subset, and so no basis that is learnt from other rows.
      if (is.null(problem$options$subset)) {
        expected <- python_fit(problem)
        expect_equal(c(unname(predict(fit, type = "link"))) - fit$inner$shift, c(expected), tolerance = 1e-6)
        compared <<- compared + 1
      }
    })
  }
  expect_gt(compared, length(seeds) / 2)
})
