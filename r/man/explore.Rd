\name{explore}
\alias{explore}
\alias{plot.hiersel}
\alias{plot.hiersel_infer}
\title{See a fit's path}
\description{
\code{explore} writes the path explorer as one page that works offline, and opens it in the viewer or a browser.
\code{plot} draws one of its charts in base graphics.
}
\usage{
explore(fit, file = tempfile("hiersel-", fileext = ".html"), open = interactive(),
        stability = NULL, inference = NULL, ...)
\method{plot}{hiersel}(x, kind = c("path", "criterion", "graph", "effect"), term = NULL,
     along = NULL, scale = c("link", "response"), ...)
\method{plot}{hiersel_infer}(x, term = NULL, along = NULL, scale = c("link", "response"), ...)
}
\arguments{
\item{fit, x}{The result of \code{\link{hiersel}}. That of \code{\link{infer}} gives an effect plot with bands.}
\item{file}{The page to write. It holds coefficients, levels and bins of five rows or more, and no single row.}
\item{open}{Whether to show it.}
\item{stability}{The result of \code{\link{stability}}, whose frequencies are then shown on the graph.}
\item{inference}{The result of \code{\link{infer}}, which gives the findings their bands.}
\item{scale}{For \code{"effect"}: whether the vertical axis is even in the link, on which the product holds, or in the response.}
\item{kind}{The coefficients along the path, the criterion, the graph of the selected terms, or a term's effect.}
\item{term, along}{For \code{"effect"}: the term, and the variable on the horizontal axis.}
\item{...}{For \code{plot}, graphical parameters. For \code{explore}, \code{theme = "light"} or \code{"dark"},
  and \code{evidence = FALSE} to leave out the verdicts.}
}
\value{The file's path, or the fit, invisibly.}
\examples{
fit <- hiersel(mpg ~ (wt + hp + qsec)^2, mtcars, force = ~ wt:hp)
plot(fit)
plot(fit, "effect", term = "wt:hp")
explore(fit)
}
