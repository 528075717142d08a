\name{install_engine}
\alias{install_engine}
\title{Install the Python package that does the computing}
\description{
This makes the virtual environment \code{"r-pysurvtree"} with Python 3.11 or later, and installs pysurvtree and its
dependencies there. Later sessions find it by themselves. Run it again after you update the R package.

It is not needed if the \code{pysurvtree} command is on your path, or if \code{RETICULATE_PYTHON} names a Python that has
the package.
}
\usage{
install_engine(source = NULL)
}
\arguments{
\item{source}{The folder of a clone, a wheel, or a git address as pip takes it. By default it is the clone from which
  the R package was installed.}
}
\value{
The path of that Python, invisibly.
}
\examples{
\dontrun{
install_engine()
}
}
