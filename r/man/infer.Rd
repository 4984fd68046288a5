\name{infer}
\alias{infer}
\alias{stability}
\alias{confint.hiersel_infer}
\alias{tidy.hiersel_infer}
\alias{plot.hiersel_stability}
\title{How sure is the selection?}
\description{
\code{stability} repeats the search on random halves of the rows, and counts how often each term is selected.
\code{infer} selects on one part of the rows and estimates on the other, which makes its intervals and p-values valid.
Terms in \code{force} were not selected, so it estimates those on all the rows.
}
\usage{
stability(formula, data = NULL, method = "forward", family = gaussian(), weights = NULL,
          groups = NULL, subset = NULL, na.action = getOption("na.action"),
          counts = NULL, offset = NULL, ..., x, y)
infer(formula, data = NULL, method = "forward", family = gaussian(), weights = NULL,
      groups = NULL, subset = NULL, na.action = getOption("na.action"),
      counts = NULL, offset = NULL, ..., x, y)
\method{confint}{hiersel_infer}(object, parm, level = object$level, ...)
\method{tidy}{hiersel_infer}(x, exponentiate = FALSE, conf.int = TRUE, conf.level = x$level, ...)
\method{plot}{hiersel_stability}(x, top = 20, ...)
}
\arguments{
\item{formula, data, method, family, weights, subset, na.action, counts, offset, y}{As for \code{\link{hiersel}}.}
\item{groups}{A column whose rows stay together, such as a subject's visits.}
\item{...}{The options of \code{\link{hiersel}}. \code{stability} also takes \code{resamples = 100}.
  \code{infer} takes \code{fraction = 0.5}, \code{level = 0.95} and \code{splits = 1}; with several splits it
  pools their p-values and gives no intervals.}
\item{x, object}{The result of \code{stability} or \code{infer}. In those two calls themselves, \code{x} is a matrix of predictors.}
\item{parm}{The coefficients, by name or by number. By default, all.}
\item{level, conf.level}{The intervals' confidence.}
\item{exponentiate}{Give odds, rate or hazard ratios.}
\item{conf.int}{Whether to give the intervals.}
\item{top}{How many terms to draw.}
}
\value{A report. Its \code{table} has a row for each term, and \code{variables} one for each variable.
An inference also has \code{coef}, \code{\link[=effects.hiersel]{effects}} and \code{\link[=plot.hiersel]{plot}}. Its coefficients
compare each level of a factor with the first, whatever the contrasts. Like a fit, it holds its data.}
\examples{
set.seed(1)
data <- simulate_turlach(300)$data
plot(stability(y ~ .^2, data, resamples = 10))
inferred <- infer(y ~ .^2, data)
tidy(inferred)
confint(inferred, level = 0.9)
}
