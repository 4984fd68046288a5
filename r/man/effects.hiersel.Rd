\name{effects.hiersel}
\alias{effects.hiersel}
\alias{effects.hiersel_infer}
\title{The effect of one variable}
\description{
The slope of a number, or the contrasts of a factor's levels: averaged over the rows, or at some values of its
partners. The result of \code{\link{infer}} gives them with valid intervals.
}
\usage{
\method{effects}{hiersel}(object, variable, by = NULL, at = NULL, versus = NULL,
        scale = "link", newdata = NULL, ...)
\method{effects}{hiersel_infer}(object, variable, by = NULL, at = NULL, versus = NULL,
        scale = "link", newdata = NULL, ...)
}
\arguments{
\item{object}{The result of \code{\link{hiersel}} or of \code{\link{infer}}.}
\item{variable}{A column's name, such as \code{"hp"}, whose effect passes through every call that reads it; or one
  call, such as \code{"log(hp)"}.}
\item{by}{Partners, as names or as \code{~ a + b}. A factor is set at each level, and a number at its 10th, 50th and
  90th percentiles.}
\item{at}{A list of values for partners, or for the variable itself.}
\item{versus}{The value that the others are compared with. By default, a factor's first level.}
\item{scale}{\code{"link"}; \code{"ratio"} for odds, rate or hazard ratios; or \code{"response"} for differences in the mean.}
\item{newdata}{The rows to average over. By default, those that were fitted.}
\item{...}{Further arguments are refused.}
}
\value{A data frame with the values that were set, the \code{contrast} and its \code{estimate}. That of an inference
also has \code{std.error}, \code{conf.low}, \code{conf.high}, \code{df.error} and \code{p.value}.}
\examples{
fit <- hiersel(RW ~ (sp + sex + CL)^2, MASS::crabs)
effects(fit, "sex", at = list(CL = c(20, 40)))
effects(infer(Gas ~ Insul * Temp, MASS::whiteside, force = ~ Insul:Temp), "Temp", by = "Insul")
}
