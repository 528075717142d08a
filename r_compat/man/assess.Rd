\name{assess}
\alias{assess}
\alias{cross_assess}
\alias{plot.pysurvtree_assessment}
\title{Judge predicted risks, with confidence limits}
\description{
\code{assess} measures discrimination, calibration and net benefit on new rows. On its own rows a forest or blend is
judged by its held-out predictions, and other models are refused. \code{cross_assess} refits the models from the start in
repeated folds of whole clusters.
}
\usage{
assess(models, data = NULL, times = NULL, cause = NULL, y = NULL, ...)
cross_assess(models, data, times, cause = NULL, y = NULL, ...)
\method{plot}{pysurvtree_assessment}(x, cause = x$scores$cause[1],
     time = max(x$scores$time), ...)
}
\arguments{
\item{models}{A fit of this package, or a named list of several. \code{assess} also takes a matrix of risks as rows by
  times, and any model that \code{riskRegression::predictRisk} knows.}
\item{data}{A data frame. Without it, a tree is cross-fitted on its own rows.}
\item{times, time}{The times by which the risks are predicted.}
\item{cause}{The cause whose events are predicted. By default every cause is judged.}
\item{y}{The outcome, as in \code{Surv(time, status) ~ 1}. By default it is that of the models' formulas.}
\item{...}{Further arguments of the Python function, such as \code{cluster = "centre"}, \code{conf_level},
  \code{n_folds} and \code{n_repeats}. For the plot, graphical parameters.}
\item{x}{An assessment.}
}
\value{
A list of data frames, of which the main ones are \code{scores}, \code{contrasts}, \code{calibration}, \code{net_benefit}
and, for trees, \code{groups}. The errors equal those of \code{riskRegression::Score} if that is given the cause as 1 and
all others as 2. The plot shows the calibration curves with their limits, and the decision curves.
}
\examples{
model <- FineGray(Surv(time, status) ~ age + log(bili), pbc[1:312, ], cause = 2)
result <- assess(model, pbc[313:418, ], times = 1500)
result$scores[1:3, ]
plot(result)
}
