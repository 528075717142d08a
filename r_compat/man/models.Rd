\name{CompetingRisksForest}
\alias{CompetingRisksForest}
\alias{CompetingRisksBlend}
\alias{AdditiveCox}
\alias{CauseSpecificCox}
\alias{FineGray}
\alias{variable_importance}
\alias{partial_dependence}
\alias{predict.pysurvtree_model}
\title{Forests, blends and regressions that predict risks}
\description{
\code{CompetingRisksForest} is a forest that tunes itself, for one cause or several. \code{AdditiveCox} is a penalised Cox
model with smooth effects, and \code{CompetingRisksBlend} the weighted mean of the two, which predicts well whatever the
shape of the truth. \code{CauseSpecificCox} and \code{FineGray} are the usual regressions, with errors that allow for
clusters. All are the Python estimators of the same names, with their defaults.
}
\usage{
CompetingRisksForest(formula, data, ..., weights = NULL)
CompetingRisksBlend(formula, data, ..., weights = NULL)
AdditiveCox(formula, data, ..., weights = NULL)
CauseSpecificCox(formula, data, ..., weights = NULL)
FineGray(formula, data, ..., weights = NULL)
\method{predict}{pysurvtree_model}(object, newdata, times, cause = NULL, ...)
variable_importance(model, ...)
partial_dependence(model, predictor, times = NULL, ...)
}
\arguments{
\item{formula, data}{As in \code{Surv(time, status) ~ age + sex + cluster(id)}, and a data frame. The status is 0 for a
  censored row and otherwise its cause, or a factor with a level called "censored". For another code, write
  \code{Surv(time, status, censored = 9)}. A single value from the workspace, as in \code{I(age > limit)}, is kept with the fit.}
\item{...}{The Python estimator's settings, such as \code{n_estimators} or \code{cause}, or the arguments of its method. A
  dot may stand for an underscore. A whole number is a count, so write \code{max_features = NULL} for all predictors.}
\item{weights}{Case weights: a column of \code{data}, or a vector. Whole numbers are counts.}
\item{object, model}{A fit. \code{variable_importance} takes a tree, a forest or a blend, and \code{partial_dependence} the last two.}
\item{newdata, times}{The rows and the times to predict for. Past the end of follow-up, a risk keeps its last value.}
\item{cause}{The cause, by its code or level. It may be left out if there is only one.}
\item{predictor}{The name of a predictor.}
}
\value{
A fit prints as in Python. \code{summary} gives a data frame of its held-out scores or its coefficients, \code{predict}
rows by times of risks, and \code{plot} the importance in a forest or blend. The regressions have \code{coef}, \code{vcov} and
\code{confint}. A fit holds its rows, still predicts after
\code{saveRDS}, and works with \code{\link{assess}}, \code{\link{validate}}, pec and riskRegression. \code{set.seed} makes a
fit repeatable, and the option \code{rf.cores} limits the threads.
}
\examples{
blend <- CompetingRisksBlend(Surv(time, status) ~ age + bili + albumin, pbc, n_estimators = 50)
summary(blend)
predict(blend, pbc[1:2, ], times = 2000, cause = 2)
}
