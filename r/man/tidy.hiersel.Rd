\name{tidy.hiersel}
\alias{tidy.hiersel}
\alias{glance.hiersel}
\alias{augment.hiersel}
\alias{tidy}
\alias{glance}
\alias{augment}
\title{A fit as data frames}
\description{Methods for the generics that \pkg{broom} uses.}
\usage{
\method{tidy}{hiersel}(x, exponentiate = FALSE, step = NULL, s = NULL, conf.int = FALSE, ...)
\method{glance}{hiersel}(x, ...)
\method{augment}{hiersel}(x, data = NULL, newdata = NULL, type.predict = NULL,
        interval = "none", conf.level = 0.95, ...)
}
\arguments{
\item{x}{The result of \code{\link{hiersel}}.}
\item{exponentiate}{Give odds, rate or hazard ratios.}
\item{step, s}{Another step of the path, or a value of lambda.}
\item{conf.int}{Must be \code{FALSE}. Valid intervals come from \code{\link{infer}}.}
\item{data}{The data that was fitted. By default, the response and the selected variables.}
\item{newdata}{Other rows, which get no residuals.}
\item{type.predict, interval, conf.level}{The \code{type}, \code{interval} and \code{level} of \code{\link{predict.hiersel}}.}
\item{...}{Further arguments are refused.}
}
\value{A data frame: a row for each coefficient; one row on the fit; or the rows with \code{.fitted} and \code{.resid}.
The estimate of a term with products \code{depends.on.coding}: it is the effect where its partners are zero.
\code{at.means} is the effect at their averages. For \code{method = "shrink"}, \code{tidy} gives each term's share of the variation.}
\examples{
fit <- hiersel(mpg ~ wt * hp, mtcars)
tidy(fit)
glance(fit)
head(augment(fit))
}
