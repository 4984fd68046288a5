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
\method{tidy}{hiersel}(x, exponentiate = FALSE, step = NULL, ...)
\method{glance}{hiersel}(x, ...)
\method{augment}{hiersel}(x, data = NULL, newdata = NULL, type.predict = "link", ...)
}
\arguments{
\item{x}{The result of \code{\link{hiersel}}.}
\item{exponentiate}{Give odds, rate or hazard ratios.}
\item{step}{Another step of the path.}
\item{data}{The data that was fitted. By default, the response and the selected variables.}
\item{newdata}{Other rows, which get no residuals.}
\item{type.predict}{\code{"link"} or \code{"response"}.}
\item{...}{Not used.}
}
\value{A data frame: a row for each coefficient; one row on the fit; or the rows with \code{.fitted} and \code{.resid}.}
\examples{
fit <- hiersel(mpg ~ wt * hp, mtcars)
tidy(fit)
glance(fit)
head(augment(fit))
}
