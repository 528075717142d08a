\name{competing_party}
\alias{predict.competing_party}
\alias{print.competing_party}
\alias{plot.competing_party}
\title{Competing-risks trees from Python}
\description{
Methods for a \code{CompetingRisksTree} that \code{pysurvtree export} wrote. They need no Python.
}
\usage{
\method{predict}{competing_party}(object, newdata = NULL,
        type = c("response", "node", "cif"), times, ...)
\method{print}{competing_party}(x, ...)
\method{plot}{competing_party}(x, ...)
}
\arguments{
\item{object, x}{The tree, from \code{readRDS}.}
\item{newdata}{The rows to predict.}
\item{type, times}{The leaf's observed over expected events, its number, or its incidence at \code{times}.}
\item{...}{Passed to partykit.}
}
\value{For \code{"cif"}, an array of rows, times and causes.}
