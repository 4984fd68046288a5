test_that("caches go to the user's folder, and old ones are cleared", {
  cache <- tempfile()
  dir.create(old <- file.path(cache, "R", "hiersel", paste0("python-", strrep("0", 32))), recursive = TRUE)
  Sys.setFileTime(old, Sys.time() - 40 * 86400)
  in_new_r(quote(hiersel(mpg ~ wt, mtcars)), c(paste0("R_USER_CACHE_DIR=", shQuote(cache)), "PYTHONDONTWRITEBYTECODE="))
  expect_gt(length(list.files(cache, "[.]pyc$", recursive = TRUE)), 50)
  expect_length(list.files(system.file(package = "hiersel"), "[.](pyc|nbi)$", recursive = TRUE), 0)
  expect_false(dir.exists(old))
})

test_that("when Python cannot start, the cause comes first", {
  code <- quote(cat(tryCatch(hiersel(mpg ~ wt, mtcars), hiersel_error = conditionMessage)))
  expect_match(in_new_r(code, "RETICULATE_PYTHON=absent/python")[1], "could not start: .*absent/python.* does not exist")
  expect_refusal(cached_source(tempfile()), "without its Python source")
})
