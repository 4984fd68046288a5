\name{term_graph}
\alias{term_graph}
\title{The terms that a formula offers}
\description{Counts and relates a formula's terms without listing them.}
\usage{
term_graph(formula, data = NULL, squares = TRUE)
}
\arguments{
\item{formula}{A formula, with or without a response.}
\item{data}{Needed for the dot. Without it every variable is taken to be a number.}
\item{squares}{Whether each crossed variable also has its square.}
}
\value{
A list with the graph's \code{size} and \code{variables}, and the functions \code{terms()}, \code{parents(term)},
\code{children(term)}, \code{submodels(hierarchy)}, \code{is_hierarchical(terms, hierarchy)} and
\code{missing_parents(terms, hierarchy)}. The last two test the formula itself unless given other terms.
}
\examples{
term_graph(y ~ (x1 + ... + x5000)^2)
term_graph(~ a * b, squares = FALSE)$submodels()
term_graph(y ~ a + a:b)$missing_parents()
}
