\name{tune}
\alias{tune}
\alias{tune.rfsrc}
\alias{tune.nodesize}
\alias{tune.nodesize.rfsrc}
\title{Choose a forest's settings by its out-of-bag error}
\description{
Small forests on subsamples are compared by their \code{err.rate}. \code{tune} searches \code{nodesize} and
\code{mtry}, and \code{tune.nodesize} only the first.
}
\usage{
tune(formula, data, ...)
tune.nodesize(formula, data, ..., trace = TRUE)
}
\arguments{
\item{formula, data}{As for \code{\link{rfsrc}}.}
\item{...}{\code{nodesize.try}, \code{ntree.try}, and the arguments of \code{rfsrc} that are not searched or set by those. For \code{tune} also \code{mtry.start},
  \code{step.factor}, \code{improve}, \code{strikeout}, \code{max.iter} and \code{do.best}.}
\item{trace}{Whether to print the errors.}
}
\value{
\code{tune} gives the \code{results}, the \code{optimal} pair and its forest \code{rf}. \code{tune.nodesize} gives
\code{nsize.opt} and the table \code{err}.
}
\examples{
tune.nodesize(Surv(time, status) ~ ., veteran, nodesize.try = c(5, 15), ntree.try = 20)
}
