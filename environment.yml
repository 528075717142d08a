# R, the R packages that results are checked against, and the bridge to them.
# scripts/test builds this environment and then installs pysurvtree into it.
name: pysurvtree
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - r-base=4.5
  - rpy2
  - r-survival
  - r-bit64
  - r-broom
  - r-cmprsk
  - r-data.table
  - r-hms
  - r-jsonlite
  - r-knitr
  - r-numderiv
  - r-partykit
  - r-pec
  - r-randomforestsrc
  - r-reticulate
  - r-riskregression
  - r-rmarkdown
  - r-survminer
  - r-tibble
