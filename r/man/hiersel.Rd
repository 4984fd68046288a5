\name{hiersel}
\alias{hiersel}
\alias{hiersel-package}
\title{Select main effects and interactions}
\description{
Finds the main effects and interactions that matter, among up to billions of terms. An interaction is in the
model only with its parents, so the answer does not change when a predictor is shifted or rescaled, or a
factor gets another reference level. By default a product is kept only if it holds beside curves in the
predictors and under uneven noise: see \code{\link{evidence}}.
}
\usage{
hiersel(formula, data = NULL, method = "forward", family = gaussian(),
        weights = NULL, subset = NULL, na.action = getOption("na.action"),
        counts = NULL, groups = NULL, offset = NULL, ..., x, y)
}
\arguments{
\item{formula}{The terms on offer, such as \code{y ~ .^2}, \code{y ~ treatment * .} or
  \code{y ~ (x1 + ... + x500)^2}. It is never expanded. R computes the calls in it, as for \code{\link{lm}}.}
\item{data}{A data frame or tibble, a list of imputed ones, or a \code{mids} object.
  A name that is not one of its columns is looked for in the formula's environment.
  A \code{Date}, \code{POSIXct} or \code{difftime} is a number of days, and its coefficient is named as in
  \code{formula(fit)}.}
\item{method}{\code{"forward"} for forward selection, \code{"lasso"} for a lasso path whose candidates grow
  under marginality, or \code{"convex"} for the hierarchical lasso. \code{"shrink"} selects nothing, and gives the
  model to predict with: every main effect, curve and product, each shrunk by an amount learnt from the data.
  \code{"glmnet"} and \code{"hierNet"} run
  those packages on the same formula.}
\item{family}{\code{gaussian}, \code{binomial}, \code{poisson}, \code{quasibinomial} or \code{quasipoisson} with the
  default link; \code{Gamma(link = "log")}; or one of \code{"tweedie"}, \code{"negbin"}, \code{"ordinal"},
  \code{"multinomial"} and \code{"cox"}. A Cox model's response is \code{Surv(time, event)} or
  \code{Surv(start, stop, event)}, and its formula may hold \code{strata()}. As in \code{\link{glm}}, the
  family may come before the data.}
\item{weights, subset, offset}{As for \code{\link{lm}}. A row of zero weight is left out. Weights are relative: their
  scale never changes the selection.}
\item{counts}{How many times each row was observed. The fit is that of the repeated rows.}
\item{groups}{A column whose rows are not independent, such as a subject's visits. The selection and the folds
  allow for it, and the coefficients are those of the whole population. \code{cluster(id)} in the formula is the same.}
\item{x, y}{In place of a formula and data, and by position if you like: a matrix, a sparse \code{Matrix} or a
  data frame of predictors, and a response. All pairs of columns are offered, unless a one-sided formula is given
  too. Columns without names are \code{V1}, \code{V2} and so on.}
\item{na.action}{Give \code{na.omit} or \code{na.exclude} to drop incomplete rows silently. By default they
  are left to the option \code{missing}.}
\item{...}{The options below, by name.}
}
\section{Options}{
\describe{
\item{\code{hierarchy}}{Whether a product needs every parent (\code{"strong"}, the default), one
  (\code{"weak"}) or \code{"none"}.}
\item{\code{squares}}{By default the square of each crossed numeric predictor is offered too. With
  \code{FALSE} the terms are exactly R's.}
\item{\code{curves}}{By default forward and lasso offer a natural spline, \code{s(x)}, wherever a square is
  offered. \code{FALSE} gives the pure quadratic model.}
\item{\code{missing}}{With \code{"available"}, the default, a model uses every row that is complete for its
  own variables. \code{"drop"} drops all incomplete rows first, with a warning.}
\item{\code{force}}{Terms that are always in, with their parents: \code{~ age + sex}.}
\item{\code{criterion}}{What picks the step: \code{"ebic"}, \code{"bic"}, \code{"aic"}, \code{"gic"},
  \code{"cv"} or \code{"cv1se"}. The default is \code{"ebic"} for forward and lasso, and otherwise \code{"cv"}.}
\item{\code{folds}, \code{seed}}{A count of folds, or a label for each row. Without a seed,
  \code{\link{set.seed}} fixes the folds.}
\item{\code{power}, \code{ties}}{Tweedie's power, 1.5 by default; and \code{"efron"} or \code{"breslow"} for a Cox model.}
\item{\code{max_terms}, \code{n_jobs}, \code{progress}}{The largest model; the number of workers; and a
  progress bar, which by default appears after two seconds in an interactive session.}
\item{\code{lookahead}, \code{prune}, \code{two_stage}}{For forward selection. The published iFORM is
  \code{lookahead = FALSE, prune = FALSE}.}
\item{\code{penalty}, \code{lambdas}, \code{refit}}{For the lasso: \code{"lasso"}, \code{"mcp"} or
  \code{"scad"}; values on glmnet's scale; and whether to refit without the penalty. The convex method takes
  the last two.}
}
glmnet's \code{lambda}, \code{nfolds} and \code{foldid} are understood too. With \code{method = "glmnet"} any
other option goes to that package, and \code{theta} fixes the negative binomial's parameter.
}
\section{Python}{
The work is done by a Python package that this one carries. On first use \pkg{reticulate} sets up Python and
the libraries that it needs. To use a Python of your own, name it in \env{RETICULATE_PYTHON}.
Compiled code is kept in \code{tools::R_user_dir("hiersel", "cache")}, which may be deleted between sessions.
Refusals have the class \code{"hiersel_error"}, and warnings \code{"hiersel_warning"}.
}
\value{
An object of class \code{"hiersel"}, with the usual \link[=hiersel-methods]{methods}. Its \code{terms} are the
selected terms, \code{path} is a data frame with a row for each step of the search, and \code{step} is the one
chosen. An ordinal fit has \code{zeta}, and a negative binomial one \code{theta}. Like an \code{lm} fit it holds its data, and survives \code{\link{saveRDS}}.
}
\seealso{\code{\link{as_lm}}, \code{\link{effects.hiersel}}, \code{\link{modifiers}},
\code{\link{evidence}}, \code{\link{explore}}, \code{\link{compare}}, \code{\link{infer}}, \code{\link{importance}}}
\examples{
fit <- hiersel(log(mpg) ~ .^2, data = mtcars)
summary(fit)
as_lm(fit)

hiersel(as.matrix(mtcars[-1]), log(mtcars$mpg))

hiersel(breaks ~ wool * tension, warpbreaks, family = poisson(), criterion = "aic")
}
