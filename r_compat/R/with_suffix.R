# The original exports these functions under two names.
for (name in c(
  "get.tree", "holdout.vimp", "impute", "max.subtree", "partial", "plot.competing.risk", "plot.subsample", "plot.survival",
  "plot.variable", "print.subsample", "subsample", "tune", "tune.nodesize", "vimp"
)) assign(paste0(name, ".rfsrc"), get(name))
rm(name)
