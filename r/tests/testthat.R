library(testthat)
library(hiersel)

test_check("hiersel")
