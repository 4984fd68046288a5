\name{infer}
\alias{infer}
\alias{stability}
\alias{plot.hiersel_stability}
\title{How sure is the selection?}
\description{
\code{stability} repeats the search on random halves of the rows, and counts how often each term is selected.
\code{infer} selects on one part of the rows and estimates on the other, which makes its intervals and p-values valid.
}
\usage{
stability(formula, data = NULL, method = "forward", family = gaussian(), weights = NULL,
          groups = NULL, subset = NULL, na.action = getOption("na.action"), counts = NULL, ...)
infer(formula, data = NULL, method = "forward", family = gaussian(), weights = NULL,
      groups = NULL, subset = NULL, na.action = getOption("na.action"), counts = NULL, ...)
\method{plot}{hiersel_stability}(x, top = 20, ...)
}
\arguments{
\item{formula, data, method, family, weights, subset, na.action, counts}{As for \code{\link{hiersel}}.}
\item{groups}{A column whose rows stay together, such as a subject's visits.}
\item{...}{The options of \code{\link{hiersel}}. \code{stability} also takes \code{resamples = 100}.
  \code{infer} takes \code{fraction = 0.5}, \code{level = 0.95} and \code{splits = 1}; with several splits it
  pools their p-values and gives no intervals.}
\item{x}{The result of \code{stability}.}
\item{top}{How many terms to draw.}
}
\value{A report. Its \code{table} has a row for each term, and \code{variables} one for each variable.}
\examples{
set.seed(1)
data <- simulate_turlach(300)$data
plot(stability(y ~ .^2, data, resamples = 10))
infer(y ~ .^2, data)
}
