\name{vimp}
\alias{vimp}
\alias{vimp.rfsrc}
\alias{holdout.vimp}
\alias{holdout.vimp.rfsrc}
\alias{max.subtree}
\alias{max.subtree.rfsrc}
\alias{var.select}
\title{The importance and depth of a forest's predictors}
\description{
\code{vimp} gives the rise in the error of \code{\link{rfsrc}} when a predictor is turned into noise, and
\code{holdout.vimp} the rise when trees are grown without it. \code{max.subtree} tells how near the root each is split
on, and \code{var.select} selects those that are nearer than chance would put them.
}
\usage{
vimp(object, xvar.names, importance = c("anti", "permute", "random"),
     block.size = 10, joint = FALSE, seed = NULL, do.trace = FALSE, ...)
holdout.vimp(formula, data, ntree = NULL, ...)
var.select(formula, data, object, ...)
}
\arguments{
\item{object}{A forest.}
\item{formula, data}{As for \code{rfsrc}.}
\item{xvar.names, joint}{The predictors, by default all, and whether they turn into noise together.}
\item{importance}{Where a row goes at a split on the predictor: to the other child, where another row's value would
  send it, or to a child that is drawn in proportion to its size.}
\item{block.size}{The importance is computed for blocks of so many trees, and averaged.}
\item{ntree}{The number of trees that hold a predictor out, over all predictors, or a function of their number and
  \code{vtry}. By default each gets 1,000.}
\item{seed, do.trace}{As for \code{rfsrc}.}
\item{...}{For \code{vimp}, \code{newdata} to measure the error on. Otherwise arguments of \code{rfsrc}, and for
  \code{holdout.vimp} also \code{vtry = list(xvar, joint)}, with the numbers of the predictors to hold out.}
}
\section{Minimal depth}{
\code{max.subtree(object, max.order = 2, sub.order = FALSE, conservative = FALSE)} gives each predictor's depths in
\code{order}, the \code{threshold}, and the \code{topvars} at or below it. \code{sub.order} adds each predictor's depth
below the splits on each other one, and \code{conservative} takes the threshold from the trees' average shape.
}
\value{
\code{vimp} and \code{holdout.vimp} return a list with \code{importance}: a vector, or a matrix with a column for each
cause. \code{var.select} returns \code{topvars} and the table \code{varselect}, and with \code{conservative = "high"} it uses the
conservative threshold.
}
\examples{
fit <- rfsrc(Surv(time, status) ~ ., veteran, ntree = 50)
vimp(fit)$importance
max.subtree(fit)$topvars
}
