\name{explore}
\alias{explore}
\alias{plot.hiersel}
\title{See a fit's path}
\description{
\code{explore} writes the path explorer as one page that works offline, and opens it in the viewer or a browser.
\code{plot} draws one of its charts in base graphics.
}
\usage{
explore(fit, file = tempfile("hiersel-", fileext = ".html"), open = interactive(),
        stability = NULL, ...)
\method{plot}{hiersel}(x, kind = c("path", "criterion", "graph", "effect"), term = NULL, along = NULL, ...)
}
\arguments{
\item{fit, x}{The result of \code{\link{hiersel}}.}
\item{file}{The page to write. It holds coefficients, levels and a few quantiles, and no rows.}
\item{open}{Whether to show it.}
\item{stability}{The result of \code{\link{stability}}, whose frequencies are then shown on the graph.}
\item{kind}{The coefficients along the path, the criterion, the graph of the selected terms, or a term's effect.}
\item{term, along}{For \code{"effect"}: the term, and the variable on the horizontal axis.}
\item{...}{For \code{plot}, graphical parameters. For \code{explore}, \code{theme = "light"} or \code{"dark"}.}
}
\value{The file's path, or the fit, invisibly.}
\examples{
fit <- hiersel(mpg ~ (wt + hp + qsec)^2, mtcars, force = ~ wt:hp)
plot(fit)
plot(fit, "effect", term = "wt:hp")
explore(fit)
}
