\name{MST}
\alias{MST}
\alias{getTree}
\alias{rmultime}
\title{Multivariate survival trees}
\description{
\code{MST} grows and prunes a tree for clustered failure times, \code{getTree} takes one of its subtrees, and
\code{rmultime} simulates such data. The migration page of the pysurvtree manual lists how they differ from
the package MST.
}
\usage{
MST(formula, data, test = NULL, weights_data = NULL, weights_test = NULL, subset = NULL,
    method = c("marginal", "gamma.frailty", "exp.frailty", "stratified", "independence"),
    ..., selection.method = c("test.sample", "bootstrap"), plot.Ga = TRUE,
    filename = NULL, horizontal = TRUE, seed = NULL)
getTree(mstObj, Ga = c("0", "2", "3", "4", "log_n"))
rmultime(N = 100, K = 4, beta = c(-1, 2, 1, 0, 0), cutoff = c(0.5, 0.5, 0, 0),
    digits = 1, icensor = 1,
    model = c("gamma.frailty", "log.normal.frailty", "marginal.multivariate.exponential",
              "marginal.nonabsolutely.continuous", "nonPH.weibull"),
    v = 1, rho = 0.65, a = 1.5, lambda = 0.1)
}
\arguments{
\item{formula}{As in \code{Surv(time, status) ~ x1 + x2 | id}.}
\item{data, test}{The learning rows, and those that choose the size. Without \code{test}, the bootstrap does. Rows
  with missing values are left out, with a warning.}
\item{weights_data, weights_test, subset}{Case weights, and the rows of \code{data} to use.}
\item{method}{The split statistic.}
\item{...}{\code{minsplit}, \code{minevents}, \code{minbucket}, \code{maxdepth}, \code{mtry}, \code{distinct},
  \code{nCutPoints}, \code{B} and \code{sortTrees}, with MST's defaults.}
\item{selection.method}{How the size is chosen.}
\item{plot.Ga, filename, horizontal}{Whether to plot the subtrees' scores, and a file for that plot: a PDF if its name
  ends in \code{.pdf}, and otherwise PostScript.}
\item{seed}{By default it is drawn from R's generator.}
\item{mstObj, Ga}{A result of \code{MST}, and the penalty; \code{"0"} gives the unpruned tree.}
\item{N, K}{Clusters, and rows in each.}
\item{beta, cutoff}{The intercept and coefficients, and for each predictor a threshold between 0 and 1, or 0 for a linear effect.}
\item{digits}{The rounding of the uniform predictors.}
\item{icensor}{A factor on the censoring times; 0 for none.}
\item{model, v, rho, a, lambda}{The model, with its frailty variance, correlation, or Weibull shape and rate.}
}
\value{
\code{MST} gives \code{tree0}, \code{pruning.info}, \code{best.tree.size}, \code{best.tree.structure} and the \code{seed}. Its
\code{predict} and \code{predictRisk} methods take \code{Ga}, by default 4. Trees are partykit's \code{constparty}.
\code{rmultime} gives the data as \code{dat}.
}
\examples{
fit <- MST(Surv(futime, status) ~ trt + risk | id, retinopathy)
plot(getTree(fit, "4"))
}
