\name{simulate_turlach}
\alias{simulate_turlach}
\alias{simulate_quadratic}
\title{Data with a known answer}
\description{
In Turlach's example y is \code{(x1 - c)^2 + x2 + x3 + x4 + x5} plus noise, with uniform predictors.
\code{simulate_quadratic} takes any main effects, products and squares.
}
\usage{
simulate_turlach(n = 1000, p = 10, c = 0.5, sigma = 0.1, seed = NULL)
simulate_quadratic(n, p, effects = NULL, family = gaussian(), seed = NULL, ...)
}
\arguments{
\item{n, p}{The numbers of rows and of predictors.}
\item{c}{Where the parabola turns. At 0.5, y is uncorrelated with x1.}
\item{sigma}{The standard deviation of the noise.}
\item{effects}{Coefficients named by term. The default is Hao and Zhang's model.}
\item{family}{As for \code{\link{hiersel}}.}
\item{seed}{By default it is drawn from R's generator.}
\item{...}{\code{sigma}, \code{intercept}, the correlation \code{rho} of neighbouring predictors, and
  \code{predictors}: \code{"normal"}, \code{"uniform"}, \code{"lognormal"} or \code{"genotype"}.}
}
\value{A list of the \code{data}, and the \code{truth}: the true terms with their parents.}
\examples{
simulated <- simulate_quadratic(200, 500, c(x1 = 1, "x7:x9" = 2), seed = 1)
simulated$truth
hiersel(y ~ .^2, simulated$data)$terms
}
