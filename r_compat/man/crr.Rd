\name{crr}
\alias{crr}
\alias{cuminc}
\alias{timepoints}
\alias{predict.crr}
\alias{print.crr}
\alias{summary.crr}
\alias{print.summary.crr}
\alias{plot.predict.crr}
\alias{print.cuminc}
\alias{plot.cuminc}
\title{Cumulative incidence and Fine-Gray regression}
\description{
The functions of the package cmprsk, with its results. The migration page of the pysurvtree manual lists the differences.
}
\usage{
crr(ftime, fstatus, cov1 = NULL, cov2 = NULL, tf = NULL, cengroup = NULL,
    failcode = 1, cencode = 0, subset = NULL, na.action = na.omit,
    gtol = 1e-06, maxiter = 10, init = NULL, variance = TRUE)
\method{predict}{crr}(object, cov1 = NULL, cov2 = NULL, ...)
\method{summary}{crr}(object, conf.int = 0.95, digits = max(options()$digits - 5, 2), ...)
cuminc(ftime, fstatus, group = NULL, strata = NULL, rho = 0, cencode = 0,
       subset = NULL, na.action = na.omit)
timepoints(w, times)
}
\arguments{
\item{ftime, fstatus}{The times, and their causes.}
\item{cov1, cov2, tf}{Numeric predictors with constant effects, and those whose effects are multiplied by the columns of \code{tf(time)}.}
\item{cengroup}{Groups with their own censoring curves.}
\item{failcode, cencode}{The cause of interest, and the status that means censored.}
\item{subset, na.action}{The rows to use; \code{na.omit}, \code{na.exclude} or \code{na.fail}.}
\item{gtol, maxiter, init, variance}{With \code{maxiter = 0} the model is evaluated at the coefficients \code{init}.
  Otherwise they change nothing, since the fit always converges and has its variance.}
\item{conf.int, digits}{The level of the limits, and the digits that the p-values are rounded to.}
\item{...}{Not used.}
\item{object}{A result of \code{crr}.}
\item{group, strata, rho}{The groups to compare, and the strata and weight of Gray's test.}
\item{w, times}{A result of \code{cuminc}, and the times at which to read it.}
}
\value{
\code{crr} gives \code{coef}, \code{var}, \code{loglik}, \code{res}, \code{uftime} and \code{bfitj}, among others.
\code{cuminc} gives a curve for each group and cause, and \code{Tests}. \code{timepoints} gives \code{est} and \code{var}.
If a group expects so few events that Gray's p-value is too small, a warning gives a corrected one.
The \code{print} and \code{plot} methods take cmprsk's arguments.
}
\examples{
summary(crr(pbc$time, pbc$status, pbc[c("age", "bili")], failcode = 2))
timepoints(cuminc(pbc$time, pbc$status, pbc$sex), c(1000, 2000))
}
