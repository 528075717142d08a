\name{ClusteredSurvivalTree}
\alias{ClusteredSurvivalTree}
\alias{CompetingRisksTree}
\alias{TreatmentTree}
\alias{prune_tree}
\alias{amalgamate}
\alias{treatment_effects}
\alias{predict.pysurvtree_tree}
\title{Survival trees for clustered times, competing risks and treatment effects}
\description{
Each grows a large tree, prunes it, and chooses its size by resampling whole clusters. They are the Python estimators of
the same names, with their defaults. \code{prune_tree} takes another size, \code{amalgamate} merges leaves into
prognostic groups, and \code{treatment_effects} gives the hazard ratio in each leaf of a \code{TreatmentTree}.
}
\usage{
ClusteredSurvivalTree(formula, data, ..., weights = NULL)
CompetingRisksTree(formula, data, ..., weights = NULL)
TreatmentTree(formula, data, ..., weights = NULL)
prune_tree(tree, n_leaves)
amalgamate(tree, ...)
treatment_effects(tree, ...)
\method{predict}{pysurvtree_tree}(object, newdata = NULL, times,
        type = if (missing(times)) "node" else "risk", ...)
}
\arguments{
\item{formula}{As in \code{Surv(time, status) ~ age + sex + cluster(id)}. A \code{TreatmentTree} also needs
  \code{treatment(arm)}. \code{strata()} and \code{adjust()} terms are as in Python.}
\item{data}{A data frame. Rows with missing predictors are kept.}
\item{...}{The Python estimator's settings, such as \code{cause}, \code{criterion}, \code{max_leaves},
  \code{min_samples_leaf} and \code{cuts = list(age = c(50, 65))}, or a \code{test} sample. A dot may stand for an
  underscore. For \code{amalgamate}, \code{n_groups} or \code{level}. For \code{predict}, the \code{cause}.}
\item{weights}{Case weights: a column of \code{data}, or a vector. Whole numbers are counts.}
\item{tree, object}{A tree.}
\item{n_leaves}{The number of leaves.}
\item{newdata, times}{The rows and the times to predict for.}
\item{type}{\code{"risk"} gives rows by times of the chance of the event, \code{"node"} the leaf, and \code{"group"} the
  prognostic group. \code{"hazard.ratio"} is for a \code{TreatmentTree}. The types of \code{\link{competing_party}} work too.}
}
\value{
A \code{party} of the package partykit, which \code{plot} draws with its curves. \code{summary} gives a data frame of the
nodes or groups. It holds its rows, still predicts after \code{saveRDS}, and works with \code{\link{assess}},
\code{\link{validate}}, pec and riskRegression. \code{set.seed} makes a fit repeatable.
}
\examples{
tree <- ClusteredSurvivalTree(Surv(futime, status) ~ trt + risk + cluster(id), retinopathy, max_leaves = 4)
plot(tree)
predict(tree, retinopathy[1:2, ], times = c(12, 24))
}
