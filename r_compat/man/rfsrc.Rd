\name{rfsrc}
\alias{rfsrc}
\alias{rfsrc.fast}
\alias{rfsrc.cart}
\alias{rfsrc.anonymous}
\alias{predict.rfsrc}
\alias{print.rfsrc}
\alias{plot.rfsrc}
\title{Random forests for survival and competing risks, as in randomForestSRC}
\description{
These functions take the arguments of their namesakes in the package randomForestSRC, and return its classes and
fields. The migration page of the pysurvtree manual lists the differences. For a new analysis,
\code{\link{CompetingRisksForest}} has better defaults.
}
\usage{
rfsrc(formula, data, ntree = 500, mtry = NULL, ytry = NULL, nodesize = NULL,
      nodedepth = NULL, splitrule = NULL, nsplit = NULL, importance = FALSE,
      block.size, bootstrap = "by.root", samptype = "swor", samp = NULL,
      membership = FALSE, sampsize, na.action = "na.omit", nimpute = 1,
      ntime = 150, cause, perf.type = NULL, proximity = FALSE, distance = FALSE,
      forest.wt = FALSE, xvar.wt = NULL, yvar.wt = NULL, split.wt = NULL,
      case.wt = NULL, case.depth = FALSE, forest = TRUE,
      use.uno = getOption("pysurvtree.use.uno", TRUE), save.memory = FALSE,
      var.used = FALSE, split.depth = FALSE, seed = NULL, do.trace = FALSE, ...)
rfsrc.fast(formula, data, ntree = 500, nsplit = 10, bootstrap = "by.root",
           sampsize = function(x) min(x * 0.632, max(150, x^(3 / 4))),
           samptype = "swor", samp = NULL, ntime = 50, ...)
rfsrc.cart(formula, data, ntree = 1, mtry = ncol(data), bootstrap = "none",
           nsplit = 0, ...)
rfsrc.anonymous(formula, data, forest = TRUE, ...)
\method{predict}{rfsrc}(object, newdata, importance = FALSE, get.tree = NULL,
        block.size, na.action = "na.omit", outcome = "train", perf.type = NULL,
        proximity = FALSE, forest.wt = FALSE, ptn.count = 0, distance = FALSE,
        var.used = FALSE, split.depth = FALSE, case.depth = FALSE, seed = NULL,
        do.trace = FALSE, membership = FALSE, ...)
\method{print}{rfsrc}(x, ...)
\method{plot}{rfsrc}(x, m.target = NULL, plots.one.page = TRUE, sorted = TRUE,
     verbose = TRUE, ...)
}
\arguments{
\item{formula, data}{As in \code{Surv(time, status) ~ .}, where 0 is censored. Add \code{cluster(id)} to sample whole
  clusters. A call with another kind of outcome is passed to randomForestSRC, with a message.}
\item{ntree, mtry, nsplit}{The number of trees, of predictors tried at a node (by default the square root of their
  number), and of random cut points for each (10, or 0 for all).}
\item{nodesize, nodedepth}{A node needs twice \code{nodesize} rows to be split, by default 30. The depth has no limit by default.}
\item{splitrule}{\code{"logrankCR"} compares cumulative incidences, \code{"logrank"} compares hazards, and
  \code{"random"} draws the predictor and its cut point.}
\item{cause}{The cause that the splits are chosen for, counted from 1 in the order of the codes, or a weight for each.}
\item{bootstrap, samptype, sampsize, samp}{Each tree gets a sample (\code{"by.root"}), all rows (\code{"none"}), or the
  counts in the rows by trees matrix \code{samp} (\code{"by.user"}). A sample has 63.2\% of the rows without replacement
  (\code{"swor"}) or their full number with it (\code{"swr"}), unless \code{sampsize} gives a number or a function.}
\item{case.wt, xvar.wt}{The relative chances of the rows to be drawn, and of the predictors to be tried.}
\item{na.action, nimpute}{\code{"na.omit"} leaves out rows with missing values, with a warning. \code{"na.impute"} keeps
  those that lack only predictors, and fills \code{imputed.data}. With \code{nimpute} above 1 the forest is grown again on
  those values. \code{predict} also takes \code{"na.random"}, which draws them from the forest's rows.}
\item{ntime}{How many event times the curves are given at, \code{NULL} for all, or the times themselves.}
\item{importance, block.size}{Whether and how to compute \code{\link{vimp}}, and after how many trees at a time the error
  is computed. By default that is 10 with importance, and otherwise all.}
\item{use.uno, perf.type}{See the section on the error rate. \code{perf.type = "none"} leaves it out.}
\item{membership, case.depth}{Whether to give each row's leaf in each tree with the in-bag counts, and that leaf's depth.}
\item{proximity, distance, forest.wt}{\code{TRUE}, \code{"inbag"}, \code{"oob"} or \code{"all"}: how often two rows
  share a leaf, how early their ways part, and each learning row's share in a prediction.}
\item{var.used, split.depth}{\code{"all.trees"} or \code{"by.tree"}: the number of splits on each predictor, and the
  level of its first split on each row's way.}
\item{seed}{By default it is drawn from R's generator, so \code{set.seed} makes a fit repeatable. As in the original, a forest
  and a prediction each take one number from it, so a script's later samples are the same.}
\item{forest, save.memory, do.trace, m.target}{Ignored, as they cannot change the result.}
\item{ytry, yvar.wt, split.wt, ptn.count}{Accepted only at their defaults.}
\item{object, x, newdata}{A forest, and rows to predict. Without them, the forest's own rows are used.}
\item{get.tree}{The numbers of the trees to predict from.}
\item{outcome}{With \code{"test"}, the leaves' curves are estimated anew from samples of \code{newdata}.}
\item{plots.one.page, sorted, verbose}{Whether the error and the importance share a page, and whether the importance is
  sorted and printed.}
\item{...}{Further arguments of \code{rfsrc}, exact \code{times} for \code{predict}, or graphical parameters.}
}
\section{The error rate}{
\code{err.rate} is one minus the concordance of \code{predicted.oob}, with the original's version of Uno's censoring
weights, or with \code{use.uno = FALSE} without weights. Importance is a change in it.

randomForestSRC 3.6 gives each row that follows one of the earliest time the weight of another row, so its error changes
with the order of the rows. Here every row gets its own weight, which is what the original computes when the rows are
sorted from the latest time to the earliest. To reproduce a figure that it gave in another order, set
\code{options(pysurvtree.use.uno = "shifted")}.
}
\value{
A list of class \code{"rfsrc"}. It has \code{predicted}, \code{chf}, and \code{cif} or \code{survival}, each also with
\code{.oob}, on \code{time.interest}, and \code{err.rate}, \code{importance}, \code{xvar} and \code{yvar}. Reading a field
that holds the original's own workings, such as \code{forest$nativeArray}, is an error.

A forest holds its rows, and still predicts after \code{saveRDS}. That of \code{rfsrc.anonymous} lacks the predictors'
columns. It is patient data all the same: it keeps the outcomes and each row's predictions, and its thresholds are rows'
values. The option \code{rf.cores} limits the threads.
}
\examples{
fit <- rfsrc(Surv(time, status) ~ ., veteran, ntree = 50, importance = TRUE)
plot(fit)
predict(fit, veteran[1:3, ])$predicted
}
