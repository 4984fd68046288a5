\name{importance}
\alias{importance}
\alias{recode_coef}
\alias{heredity}
\alias{evidence}
\alias{missed}
\alias{check_two_stage}
\title{Read an interaction model rightly}
\description{
A main effect's coefficient depends on how its partners are coded.
\describe{
\item{\code{importance}}{Which variables matter, in a sense that no recoding changes.}
\item{\code{recode_coef}}{The same model's coefficients when X becomes \code{scale * (X - shift)}.}
\item{\code{heredity}}{Whether strong or weak heredity holds in one coding, up to sampling error.}
\item{\code{evidence}}{Whether each product that was selected, or came close, holds beside curves; and if not, why.}
\item{\code{missed}}{The best products that are not in the model.}
\item{\code{check_two_stage}}{Whether choosing main effects first can be trusted on these data.}
}
}
\usage{
importance(fit)
recode_coef(fit, shift = NULL, scale = NULL)
heredity(fit, shift = NULL, ...)
evidence(fit)
missed(fit, ...)
check_two_stage(formula, data = NULL, family = gaussian(), weights = NULL,
                subset = NULL, na.action = getOption("na.action"), counts = NULL,
                groups = NULL, offset = NULL, ..., x, y)
}
\arguments{
\item{fit}{The result of \code{\link{hiersel}}.}
\item{shift, scale}{A named vector or list, or one value for every numeric variable. A shift may be
  \code{"mean"}, or a factor's new reference level.}
\item{formula, data, family, weights, subset, na.action, counts, groups, offset, x, y}{As for \code{\link{hiersel}}.}
\item{...}{\code{alpha}, the level of the tests. \code{missed} also takes \code{count = 10}.}
}
\value{A report that prints a verdict, with the evidence in its \code{table}. For \code{method = "shrink"},
\code{importance} gives a data frame of each variable's share of the variation.}
\examples{
data <- simulate_turlach(seed = 1)$data
fit <- hiersel(y ~ .^2, data)
importance(fit)
evidence(fit)
coef(recode_coef(fit, shift = c(x1 = 0.5)))
heredity(fit, shift = c(x1 = 0.5))
missed(update(fit, two_stage = TRUE), count = 3)
check_two_stage(y ~ .^2, data)
}
