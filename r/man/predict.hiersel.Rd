\name{predict.hiersel}
\alias{predict.hiersel}
\title{Predict from a fit}
\description{
The calls in the formula keep what they learnt from the fitted rows, so that \code{scale(x)} or
\code{I(x - mean(x))} is right for a single new row. A call such as \code{rank(x)}, which cannot, is refused.
}
\usage{
\method{predict}{hiersel}(object, newdata = NULL, type = NULL, times = NULL, step = NULL, s = NULL,
        interval = "none", level = 0.95, unseen = NULL, se.fit = FALSE,
        newx = NULL, newoffset = NULL, reference = NULL,
        na.action = stats::na.pass, ...)
}
\arguments{
\item{object}{The result of \code{\link{hiersel}}.}
\item{newdata, newx}{Rows with the columns that the model needs, in a data frame or a matrix. A matrix without
  column names must have the columns of \code{x}. A missing value gives \code{NA}, and so does a cell of factors
  that had no training rows; but \code{method = "shrink"} fills gaps.}
\item{type}{\code{"link"}, the default, or \code{"response"}; and for a binary response also \code{"class"}.
  An ordinal or multinomial model has \code{"class"}, its default, \code{"probs"} and \code{"link"}.
  A Cox model has \code{"lp"} and \code{"risk"}, as \code{coxph} has them, and \code{"survival"}.}
\item{times}{For \code{type = "survival"}: the chance of surviving past each of these.}
\item{step, s}{Another step of the path, or one or more values of lambda: see \code{\link{at}}.}
\item{interval, level}{\code{"prediction"} gives intervals for new responses, on the response's scale. They come
  from repeating the whole fit on folds, and so allow for the selection.}
\item{unseen}{\code{"average"} takes a level that no fitted row had at its factor's average. By default it is an error.}
\item{se.fit}{Must be \code{FALSE}: see \code{\link{infer}}.}
\item{na.action}{Must be \code{na.pass}.}
\item{newoffset}{The offset of the new rows, if the fit's was given as a vector.}
\item{reference}{For a stratified Cox model, whether a row is compared with the average of its stratum
  (\code{"strata"}, the default) or of the \code{"sample"}.}
\item{...}{Further arguments are refused.}
}
\value{A vector; or a matrix with a column for each class, time or value of \code{s}, or with \code{fit}, \code{lwr} and \code{upr}.}
\examples{
fit <- hiersel(mpg ~ (wt + hp + qsec)^2, mtcars, method = "shrink")
predict(fit, data.frame(wt = 3, hp = 120, qsec = 18), interval = "prediction", level = 0.9)
}
