\name{modifiers}
\alias{modifiers}
\alias{plot.hiersel_modifiers}
\alias{tidy.hiersel_modifiers}
\title{Which covariates change a treatment's effect?}
\description{
Tests each covariate on all the rows, beside the covariates and curves that predict the response or the treatment,
and adjusts for the number of tests. \code{plot} draws the forest plot of the effects in subgroups.
}
\usage{
modifiers(formula, data = NULL, treatment, family = gaussian(), weights = NULL,
          groups = NULL, subset = NULL, na.action = getOption("na.action"),
          counts = NULL, offset = NULL, ...)
\method{plot}{hiersel_modifiers}(x, covariates = NULL, ...)
\method{tidy}{hiersel_modifiers}(x, what = c("tests", "overall", "subgroups"), exponentiate = FALSE, ...)
}
\arguments{
\item{formula}{The response and the covariates, such as \code{y ~ age + sex} or \code{y ~ .}.}
\item{treatment}{A column with two or more arms, or a dose: \code{arm}, \code{"arm"} or \code{factor(arm)}.}
\item{data, family, weights, groups, subset, na.action, counts, offset}{As for \code{\link{hiersel}}. A multinomial
  response and imputations are refused.}
\item{...}{For \code{modifiers}: \code{versus}, the arm that the others are compared with; \code{cuts}, such as
  \code{list(age = c(50, 65))}, in place of each number's median; \code{level = 0.95}; and \code{force},
  \code{missing}, \code{power}, \code{ties} and \code{seed} as for \code{\link{hiersel}}.}
\item{x}{The result of \code{modifiers}.}
\item{covariates}{Those to draw. By default all, or of more than 12 those with the least p-values.}
\item{what}{The table to give.}
\item{exponentiate}{Give odds, rate or hazard ratios.}
}
\value{A report. Its \code{table} has the test of each covariate, \code{overall} the treatment's effect, and
\code{subgroups} the effects within the 50 covariates that have the least p-values.}
\examples{
deaths <- subset(survival::colon, etype == 2)
found <- modifiers(survival::Surv(time, status) ~ age + sex + obstruct + node4, deaths,
                   treatment = rx, family = "cox")
tidy(found)
plot(found)
}
