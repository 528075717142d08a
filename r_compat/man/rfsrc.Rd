\name{rfsrc}
\alias{rfsrc}
\alias{vimp}
\alias{max.subtree}
\alias{var.select}
\alias{tune}
\alias{predict.pysurvtree_rfsrc}
\title{Random forests for survival and competing risks}
\description{
A forest, its predictions, and the importance, minimal depth and selection of its predictors. The migration
page of the pysurvtree manual lists how they differ from the package randomForestSRC.
}
\usage{
rfsrc(formula, data, ntree = 500, mtry = NULL, ..., seed = NULL)
\method{predict}{pysurvtree_rfsrc}(object, newdata = NULL, ...)
vimp(object, xvar.names = NULL, importance = c("anti", "permute", "random"), ...,
     seed = NULL)
var.select(formula, data, object, ..., seed = NULL)
tune(formula, data, ..., seed = NULL)
}
\arguments{
\item{formula, data}{As in \code{Surv(time, status) ~ .}, where 0 is censored. Add \code{cluster(id)} to sample whole clusters.}
\item{ntree, mtry}{The number of trees, and of predictors tried at a node.}
\item{...}{For \code{rfsrc}: \code{nodesize}, \code{nodedepth}, \code{splitrule}, \code{nsplit},
  \code{importance}, \code{block.size}, \code{bootstrap}, \code{samptype}, \code{samp}, \code{sampsize},
  \code{na.action}, \code{ntime} and \code{cause}. For \code{predict}: \code{na.action}, and exact \code{times}.
  For \code{tune}: \code{mtry.start}, \code{nodesize.try}, \code{ntree.try} and \code{do.best}.}
\item{seed}{By default it is drawn from R's generator.}
\item{object, newdata}{A forest, and rows to predict.}
\item{xvar.names, importance}{The predictors to report, and how a predictor is turned into noise.}
}
\section{Minimal depth}{
\code{max.subtree(object)} gives each predictor's depth in \code{order}, the \code{threshold}, and the \code{topvars} below it.
}
\value{
A forest has \code{predicted}, \code{chf}, and \code{cif} or \code{survival}, each also with \code{.oob}, on
\code{time.interest}; and \code{err.rate}, \code{importance}, \code{xvar} and \code{yvar}. Its \code{model} is the
saved forest with its rows, so it still predicts after \code{saveRDS}. The option \code{rf.cores} limits the threads.
}
\examples{
fit <- rfsrc(Surv(time, status) ~ ., veteran, ntree = 50, importance = TRUE)
plot(fit)
predict(fit, veteran[1:3, ])$predicted
}
