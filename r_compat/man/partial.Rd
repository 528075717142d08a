\name{partial}
\alias{partial}
\alias{partial.rfsrc}
\alias{get.partial.plot.data}
\alias{plot.variable}
\alias{plot.variable.rfsrc}
\alias{get.tree}
\alias{get.tree.rfsrc}
\title{What a forest has learnt}
\description{
\code{partial} predicts each row of the forest with one predictor set to each of some values, and
\code{get.partial.plot.data} averages that over the rows. \code{plot.variable} draws such effects, or the predictions
against each predictor. \code{get.tree} gives one tree, which can be printed and plotted.
}
\usage{
partial(object, oob = TRUE, partial.type = NULL, partial.xvar = NULL,
        partial.values = NULL, partial.xvar2 = NULL, partial.values2 = NULL,
        partial.time = NULL, get.tree = NULL, seed = NULL, do.trace = FALSE)
get.partial.plot.data(o, target, m.target = NULL, granule = FALSE)
\method{plot}{variable}(x, xvar.names, target, m.target = NULL, time, surv.type,
     partial = FALSE, oob = TRUE, show.plots = TRUE, plots.per.page = 4,
     granule = 5, sorted = TRUE, nvar, npts = 25, smooth.lines = FALSE,
     subset, ...)
get.tree(object, tree.id, target, m.target = NULL, time, surv.type,
         ensemble = FALSE, oob = TRUE, show.plots = TRUE, do.trace = FALSE)
}
\arguments{
\item{object, x, o}{A forest, or for \code{o} the result of \code{partial}.}
\item{partial.type, surv.type}{With one kind of event \code{"mort"} or \code{"surv"}, and also \code{"chf"} for
  \code{partial} and \code{"rel.freq"} for the others. With several, \code{"years.lost"}, \code{"cif"} or \code{"chf"}.}
\item{partial.xvar, partial.values}{The predictor and its values. A factor's are its levels, or their numbers.}
\item{partial.xvar2, partial.values2}{Other predictors that are held at one value each.}
\item{partial.time, time}{The times. Each stands for the last of \code{time.interest} up to it.}
\item{target}{The cause, counted from 1.}
\item{oob}{Whether a row is predicted only by the trees that have not seen it.}
\item{get.tree, tree.id}{The numbers of the trees.}
\item{granule}{For \code{plot.variable}, the most values of a predictor that gets boxes. Otherwise, whether to give
  each row's prediction and not their mean.}
\item{xvar.names, nvar, sorted}{The predictors to draw, how many of them, and whether by their importance.}
\item{partial, npts, smooth.lines}{Whether to draw partial effects, at how many values, and whether smoothed. Their bands
  show only how the rows differ, and are no confidence limits.}
\item{subset}{The rows of \code{x$xvar} to use.}
\item{show.plots, plots.per.page}{Whether \code{plot.variable} draws, and how many plots stand side by side.}
\item{ensemble}{Whether a leaf shows the whole forest's mean prediction for its rows, and not the tree's own.}
\item{m.target, seed, do.trace}{Ignored.}
\item{...}{Graphical parameters.}
}
\value{
\code{partial} has the predictions in \code{survOutput}, as rows by any times by any causes by values.
\code{get.tree} returns a data frame of the nodes.
}
\examples{
fit <- rfsrc(Surv(time, status) ~ ., veteran, ntree = 20)
plot.variable(fit, c("karno", "celltype"), partial = TRUE)
plot(get.tree(fit, 1))
}
