\name{competing_party}
\alias{competing_party}
\alias{predict.competing_party}
\alias{print.competing_party}
\alias{plot.competing_party}
\alias{predict.survival_party}
\alias{plot.survival_party}
\title{Trees from Python}
\description{
Methods for a \code{CompetingRisksTree} or \code{ClusteredSurvivalTree} that \code{pysurvtree export} wrote.
They need no Python. They run source code that the tree carries, so use them only on files that you trust.
}
\usage{
\method{predict}{competing_party}(object, newdata = NULL,
        type = c("response", "prob", "node", "cif"), times, ...)
\method{predict}{survival_party}(object, newdata = NULL,
        type = c("response", "prob", "node", "survival", "mean.events"), times, ...)
\method{print}{competing_party}(x, ...)
\method{plot}{competing_party}(x, ...)
\method{plot}{survival_party}(x, ...)
}
\arguments{
\item{object, x}{The tree, from \code{readRDS}.}
\item{newdata}{The rows to predict.}
\item{type}{\code{"response"} is the leaf's median survival, or with competing risks its observed over expected
events. \code{"prob"} is its \code{survfit} or \code{cuminc} object, and \code{"node"} its number. The others are
the values of the row's curve at \code{times}.}
\item{times}{The times for \code{"cif"}, \code{"survival"} and \code{"mean.events"}.}
\item{...}{For those three types, \code{std.err} and \code{strata}. Otherwise passed to partykit.}
}
\value{For \code{"cif"}, an array of rows, times and causes. For \code{"survival"} and \code{"mean.events"}, a
matrix of rows and times.}
