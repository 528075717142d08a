\name{subsample}
\alias{subsample}
\alias{subsample.rfsrc}
\alias{extract.subsample}
\alias{print.subsample}
\alias{print.subsample.rfsrc}
\alias{plot.subsample}
\alias{plot.subsample.rfsrc}
\title{Confidence limits for a forest's importance}
\description{
Further forests are grown on subsamples of the rows, or of the clusters if there are any. The spread of their
importance gives its standard error (Ishwaran and Lu, 2019).
}
\usage{
subsample(obj, B = 100, block.size = 1, importance, subratio = NULL,
          stratify = TRUE, performance = FALSE, performance.only = FALSE,
          joint = FALSE, xvar.names = NULL, bootstrap = FALSE, verbose = TRUE)
extract.subsample(obj, alpha = 0.05, target = 0, m.target = NULL,
                  standardize = TRUE, raw = FALSE)
\method{print}{subsample}(x, alpha = 0.05, standardize = TRUE, ...)
\method{plot}{subsample}(x, alpha = 0.01, xvar.names, standardize = TRUE,
     normal = TRUE, jknife = FALSE, target, m.target = NULL, pmax = 75,
     main = "", sorted = TRUE, show.plots = TRUE, ...)
}
\arguments{
\item{obj, x}{A forest for \code{subsample}, and its result for the others.}
\item{B, subratio}{The number of subsamples, and their share of the rows. By default that is 0.37, and less beyond 1,000 rows.}
\item{block.size, importance}{As for \code{\link{vimp}}. A forest that has its importance keeps its own.}
\item{stratify}{Whether each kind of outcome keeps its share. Clusters are drawn without regard to it.}
\item{performance, performance.only}{Whether to add the error rate, or to give it alone.}
\item{joint, xvar.names}{Whether to add the joint importance of these predictors. For the plot, the predictors to draw.}
\item{bootstrap}{Accepted only at \code{FALSE}.}
\item{alpha}{One minus the level of the limits.}
\item{target}{The cause. As in the original, it is counted from 0 by \code{extract.subsample}, and from 1 by the plot.}
\item{raw}{Whether to add all the limits, and the figures of each subsample.}
\item{normal, jknife}{Whether to draw normal limits, and whether with the jackknife's variance.}
\item{pmax, main, sorted, show.plots}{The most predictors to draw, the title, and whether to sort and to draw them.}
\item{verbose, standardize, m.target}{Ignored.}
\item{...}{Arguments of \code{bxp}.}
}
\value{
\code{extract.subsample} gives the standard errors \code{se.Z} and \code{se.jk.Z}, and the tables of limits
\code{var.sel}, \code{var.sel.Z} and \code{var.jk.sel.Z}.
}
\examples{
limits <- subsample(rfsrc(Surv(time, status) ~ ., veteran, ntree = 20), B = 10)
plot(limits)
}
