\name{impute}
\alias{impute}
\alias{impute.rfsrc}
\title{Fill in missing values from a forest's leaves}
\description{
A missing number becomes the mean of the rows in the same leaves, and a missing level their most frequent one. This is a
single imputation. A model that is fitted to the result has standard errors that are too small, and with a formula the
filled values know the outcome, so its error looks too good.
}
\usage{
impute(formula, data, ntree = 100, nodesize = 1, nsplit = 10, nimpute = 2, ...)
}
\arguments{
\item{formula}{With \code{Surv(time, status) ~ .}, survival trees fill in the predictors, and never the outcome. Without a
  formula, regression trees predict the columns with gaps from the others, in up to ten groups.}
\item{data}{A data frame.}
\item{ntree, nodesize, nsplit}{As for \code{\link{rfsrc}}. Regression trees try all cut points.}
\item{nimpute}{The number of rounds, each grown on the values of the one before.}
\item{...}{\code{mf.q} asks for missForest, which predicts so many columns at a time from the others, up to
  \code{max.iter} times or until the change is under \code{eps}. \code{full.sweep = TRUE} ends with one such round.
  \code{splitrule = "random"} is faster. With a formula, other arguments of \code{rfsrc} apply too.}
}
\value{
The data with the values filled in, invisibly. Declare a column of codes as a factor, or it gets means.
}
\examples{
filled <- impute(Surv(time, status == 2) ~ age + chol + platelet, pbc, ntree = 20)
summary(filled$chol)
}
