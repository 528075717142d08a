\name{validate}
\alias{validate}
\title{Audit a fit against R's own packages}
\description{
A fresh R process recomputes the fit's figures from your data with survival and cmprsk, and for a forest with pec and
riskRegression. Those packages must be installed.
}
\usage{
validate(model, data = NULL, report = NULL, ...)
}
\arguments{
\item{model}{A tree, forest, blend or regression of this package, or the result of \code{rfsrc}, \code{MST}, \code{crr} or \code{cuminc}.}
\item{data}{The data frame of the fit. The results of \code{crr} and \code{MST} take none, since their call is evaluated
  again, and must give the same result. That of \code{cuminc} takes a list of the arguments of its call.}
\item{report}{The name of an HTML file to write the report to.}
\item{...}{The \code{budget} of model fits that R may spend, and the \code{test} sample or the \code{weights} if the fit had them.
  For \code{MST}, \code{Ga} chooses the subtree as in \code{getTree}, and is 4 by default.}
}
\value{
A list with the \code{verdict} (\code{"PASSED"}, \code{"FAILED"} or \code{"INCOMPLETE"}), a \code{table} with a row for
each check, and what was \code{not_checked}. A figure that disagrees raises no error.
}
\examples{
if (requireNamespace("cmprsk", quietly = TRUE)) {
  validate(crr(pbc$time, pbc$status, pbc[c("age", "bili")], failcode = 2))$verdict
}
}
