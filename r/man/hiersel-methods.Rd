\name{hiersel-methods}
\alias{hiersel-methods}
\alias{at}
\alias{coef.hiersel}
\alias{model.matrix.hiersel}
\alias{residuals.hiersel}
\alias{summary.hiersel}
\alias{update.hiersel}
\title{Methods for a fit, and the other steps of its path}
\description{
\code{at} gives the fit at another step of the same search. \code{coef} has the names and contrasts that
\code{\link{lm}} gives \code{formula(fit)}, the selected model, in which a curve is a call of
\code{splines::ns}. \code{\link[=predict.hiersel]{predict}}, \code{fitted}, \code{weights}, \code{model.frame},
\code{nobs}, \code{df.residual}, \code{logLik}, \code{AIC}, \code{deviance} and \code{labels} work too.
There are no standard errors or p-values, since selection invalidates them: see \code{\link{infer}}.
}
\usage{
at(fit, step = NULL, criterion = NULL, s = NULL)
\method{summary}{hiersel}(object, step = NULL, s = NULL, ...)
\method{coef}{hiersel}(object, step = NULL, s = NULL, complete = TRUE, ...)
\method{model.matrix}{hiersel}(object, data = NULL, ...)
\method{residuals}{hiersel}(object, type = NULL, ...)
\method{update}{hiersel}(object, formula., ..., evaluate = TRUE)
}
\arguments{
\item{fit, object}{The result of \code{\link{hiersel}}.}
\item{step}{A step of \code{fit$path}, from 0. Negative steps count from the end.}
\item{criterion}{Picks a step in place of \code{step}, such as \code{"bic"} or \code{"cv"}.}
\item{s}{A value of lambda, \code{"lambda.min"} or \code{"lambda.1se"}, as in glmnet. Between two steps, shrunken
  coefficients are interpolated, and refitted ones are those of the larger lambda. \code{coef} takes several values.}
\item{complete}{Whether to keep the \code{NA} of an aliased column.}
\item{data}{Other rows than were fitted.}
\item{type}{\code{"deviance"}, \code{"pearson"}, \code{"response"} or \code{"working"}, with the default of
  \code{\link{lm}} or \code{\link{glm}}. A Cox model has martingale residuals, and a model of classes has each
  indicator less its probability.}
\item{formula.}{Changes to the formula that was offered, with a dot for either side of it. A variable that is
  removed takes its products with it.}
\item{evaluate}{If \code{FALSE}, return the call.}
\item{...}{For \code{update}, changed arguments of \code{\link{hiersel}}. The others refuse further arguments.}
}
\value{\code{at} and \code{update} return a fit. The others return what they do for R's own model of that family.
In knitr a summary is shown as a table.}
\examples{
fit <- hiersel(mpg ~ (wt + log(hp) + factor(am))^2, mtcars)
fit$path
coef(fit, step = 1)
at(fit, criterion = "aic")
update(fit, log(.) ~ . - wt, hierarchy = "weak")
}
