\name{as_lm}
\alias{as_lm}
\alias{vcov.hiersel}
\alias{confint.hiersel}
\alias{anova.hiersel}
\title{The selected model as one of R's own}
\description{
\code{as_lm} fits the selected terms with R's own function, on the same rows, weights and bases, so that
diagnostics, \pkg{emmeans} and other tools work. Its p-values and intervals ignore the selection:
\code{\link{infer}} gives valid ones.

\code{vcov}, \code{confint}, \code{anova}, \code{survival::survfit} and \code{emmeans::emmeans} also take a fit
itself. They work through \code{as_lm}, and warn that they ignore the selection.
}
\usage{
as_lm(fit)
\method{vcov}{hiersel}(object, ...)
\method{confint}{hiersel}(object, parm, level = 0.95, ...)
\method{anova}{hiersel}(object, ...)
}
\arguments{
\item{fit, object}{The result of \code{\link{hiersel}}.}
\item{parm, level, ...}{Passed to the method for R's own model.}
}
\details{
The result carries its data, so \code{update} and \code{drop1} work anywhere. With \code{counts}, rows are repeated
for the families whose standard errors need that, and otherwise weighted. With \code{groups} a Cox model has robust
standard errors; for the other families use \code{sandwich::vcovCL}.

If the fit's coefficients are shrunk by a penalty, or held back because the outcome is separated, the result is
the plain fit of the same terms, with a warning. A fit that pools imputations is refused.
}
\value{An \code{lm} for a Gaussian response, a \code{coxph}, a \code{polr} or a \code{multinom} for those families,
the result of \code{glm.nb} for \code{"negbin"}, and otherwise a \code{glm}.}
\examples{
fit <- hiersel(Gas ~ Insul * Temp, data = MASS::whiteside)
model <- as_lm(fit)
drop1(model, test = "F")
cooks.distance(model)[1:3]
}
