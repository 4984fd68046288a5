\name{compare}
\alias{compare}
\title{Compare the methods with glmnet and hierNet}
\description{Every method gets the same folds, and repeats its whole search and tuning inside each.}
\usage{
compare(formula, data = NULL, methods = NULL, folds = 5, family = gaussian(),
        weights = NULL, subset = NULL, na.action = getOption("na.action"),
        counts = NULL, groups = NULL, offset = NULL, ..., x, y)
}
\arguments{
\item{formula, data, family, weights, subset, na.action, counts, groups, offset, x, y}{As for \code{\link{hiersel}}.}
\item{methods}{Some of \code{"forward"}, \code{"lasso"}, \code{"convex"}, \code{"shrink"},
  \code{"glmnet"} and \code{"hierNet"}.
  By default, all that are installed and can take the problem.}
\item{folds}{A count, or a label for each row.}
\item{...}{\code{hierarchy}, \code{squares}, \code{force}, \code{seed}, \code{n_jobs} and \code{progress}; and
  \code{options} for single methods, such as \code{list(glmnet = list(criterion = "cv1se"))}.}
}
\value{
A report. Its \code{table} has a row for each method, with the held-out \code{loss} and its \code{se}, and the
\code{terms}, \code{interactions}, interactions \code{lacking_parent} and \code{seconds} of the fit to all rows.
\code{terms} shows which method chose which term, \code{fits} holds the fits, and \code{unavailable} says why a
method was not run.
}
\examples{
if (requireNamespace("glmnet", quietly = TRUE)) {
  compare(mpg ~ (wt + hp + qsec)^2, mtcars, methods = c("forward", "glmnet"))
}
}
