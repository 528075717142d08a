\name{get.brier.survival}
\alias{get.brier.survival}
\alias{get.cindex}
\alias{get.mv.error}
\alias{get.mv.vimp}
\alias{get.mv.predicted}
\alias{plot.survival}
\alias{plot.survival.rfsrc}
\alias{plot.competing.risk}
\alias{plot.competing.risk.rfsrc}
\title{A forest's errors and curves}
\description{
These compute and draw randomForestSRC's measures of error, out of bag where the result has such predictions. They have
no standard errors, which \code{\link{assess}} gives.
}
\usage{
get.brier.survival(o, subset, cens.model = c("km", "rfsrc"), papply = lapply)
get.cindex(time, censoring, predicted, weight = NULL, fast, do.trace = FALSE)
get.mv.error(obj, standardize = FALSE, pretty = TRUE, block = FALSE)
get.mv.vimp(obj, standardize = FALSE, pretty = TRUE)
get.mv.predicted(obj, oob = TRUE)
\method{plot}{survival}(x, show.plots = TRUE, subset, collapse = FALSE,
     cens.model = c("km", "rfsrc"), ...)
\method{plot}{competing.risk}(x, plots.one.page = FALSE, ...)
}
\arguments{
\item{o, obj, x}{A forest, or its predictions.}
\item{subset}{The rows to use.}
\item{cens.model}{Whether the chance of censoring is estimated for all rows alike, or by a forest of random splits.}
\item{time, censoring, predicted, weight}{Each row's time, its cause from 1 or 0 if it is censored, its risk with a
  column for each cause, and any censoring weight. Rows with a missing value do not count.}
\item{pretty, block, oob}{Whether to give plain numbers and not a list, the error of each block of trees, and the
  out-of-bag predictions.}
\item{show.plots, collapse, plots.one.page}{Whether to draw, to draw the rows' mean curve, and to give each plot a page.}
\item{papply, fast, do.trace, standardize}{Ignored.}
\item{...}{Graphical parameters.}
}
\value{
\code{get.cindex} gives one minus the concordance. \code{get.brier.survival} has the score by time in
\code{brier.score}, its integral in \code{crps}, and that over the last time in \code{crps.std}.
}
\examples{
fit <- rfsrc(Surv(time, status) ~ ., veteran, ntree = 20)
get.brier.survival(fit)$crps.std
plot.survival(fit)
}
