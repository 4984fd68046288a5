\name{hiersel-methods}
\alias{hiersel-methods}
\alias{at}
\alias{coef.hiersel}
\alias{predict.hiersel}
\alias{residuals.hiersel}
\alias{summary.hiersel}
\alias{update.hiersel}
\title{Methods for a fit, and the other steps of its path}
\description{
\code{at} gives the fit at another step of the same search. \code{coef} has the names and contrasts that
\code{\link{lm}} gives \code{formula(fit)}, the selected model, in which a curve is a call of
\code{splines::ns}. \code{fitted}, \code{nobs}, \code{logLik},
\code{AIC}, \code{deviance} and \code{labels} work too. There are no standard errors or p-values, since selection
invalidates them: see \code{\link{infer}}.
}
\usage{
at(fit, step = NULL, criterion = NULL)
\method{summary}{hiersel}(object, step = NULL, ...)
\method{coef}{hiersel}(object, step = NULL, ...)
\method{predict}{hiersel}(object, newdata = NULL, type = c("link", "response", "survival"),
        times = NULL, step = NULL, ...)
\method{residuals}{hiersel}(object, type = c("deviance", "pearson", "response", "martingale"), ...)
\method{update}{hiersel}(object, formula., ..., evaluate = TRUE)
}
\arguments{
\item{fit, object}{The result of \code{\link{hiersel}}.}
\item{step}{A step of \code{fit$path}, from 0. Negative steps count from the end.}
\item{criterion}{Picks a step in place of \code{step}, such as \code{"bic"} or \code{"cv"}.}
\item{newdata}{Rows with the columns that the selected terms need. A missing value gives \code{NA}, and so
  does a cell of factors that had no training rows.}
\item{type}{As for \code{\link{glm}}. For a Cox model \code{"response"} is the risk relative to the average
  linear predictor, \code{"survival"} is the chance of surviving past each of \code{times}, and the residuals
  are martingale residuals. A Gaussian fit's residuals are by default those of \code{\link{lm}}.}
\item{times}{For \code{type = "survival"}.}
\item{formula.}{Changes to the formula that was offered, with a dot for either side of it.}
\item{evaluate}{If \code{FALSE}, return the call.}
\item{...}{For \code{update}, changed arguments of \code{\link{hiersel}}.}
}
\value{\code{at} and \code{update} return a fit. The others return what they do for \code{\link{glm}}.}
\examples{
fit <- hiersel(mpg ~ (wt + log(hp) + factor(am))^2, mtcars)
fit$path
coef(fit, step = 1)
at(fit, criterion = "aic")
predict(fit, data.frame(wt = 3, hp = 120, am = 1))
update(fit, log(.) ~ ., hierarchy = "weak")
}
