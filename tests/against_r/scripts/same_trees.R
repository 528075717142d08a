# With given samples, and all predictors and cuts tried, both packages grow the same trees. Every output must then agree.
source("expectations.R")
suppressMessages({ library(randomForestSRC); library(pysurvtree) })
theirs <- function(name) getExportedValue("randomForestSRC", name)

set.seed(1)
n <- 150
d <- data.frame(a = runif(n), b = runif(n), c = runif(n), g = sample(1:3, n, TRUE))
d$time <- ceiling(40 * rexp(n, exp(2 * d$a + 1.5 * (d$b > 0.5) - 1)))
d$status <- rbinom(n, 1, 0.75)
new <- d[121:150, ]
d <- d[1:120, ]
# Each row is out of bag twice. The original's partial effects would count one that never is as zero.
samp <- do.call(cbind, replicate(2, 1 * outer(sample(120) %% 3, 0:2, "!="), FALSE))
depth <- 3
grow <- function(f, data, ...) f(Surv(time, status) ~ ., data, 6, 4, nodesize = 12, nodedepth = depth, nsplit = 0, bootstrap = "by.user", samp = samp, splitrule = "logrank", ...)
fields <- c("predicted", "predicted.oob", "chf", "chf.oob", "time.interest", "leaf.count", "importance", "ndead", "n")
optional <- c("inbag", "case.depth", "proximity", "distance", "forest.wt", "var.used", "split.depth")
compare <- function(ours, theirs, names, case) {
  for (name in names) expect_same(ours[[name]], theirs[[name]], label = paste(case, name))
  # The original goes through its trees from the last to the first.
  last_error <- function(fit) utils::tail(na.omit(as.matrix(fit$err.rate)), 1)
  if (!is.null(theirs$err.rate)) {
    expect_same(is.na(ours$err.rate), is.na(theirs$err.rate), label = paste(case, "err.rate"))
    expect_same(c(last_error(ours)), c(last_error(theirs)), label = paste(case, "last err.rate"))
    expect_same(sort(ours$err.block.rate), sort(theirs$err.block.rate), label = paste(case, "err.block.rate"))
  }
}
both <- function(data, ...) list(grow(rfsrc, data, ...), grow(theirs("rfsrc"), data, ...))

options(pysurvtree.use.uno = "shifted")
for (choice in list(c("inbag", "by.tree"), c("oob", "all.trees"))) {
  fits <- both(d, importance = TRUE, block.size = 2, membership = TRUE, case.depth = TRUE, proximity = choice[1], distance = choice[1],
               forest.wt = choice[1], var.used = choice[2], split.depth = choice[2])
  compare(fits[[1]], fits[[2]], c(fields, optional, "survival", "survival.oob"), choice[1])
}
ours <- fits[[1]]
original <- fits[[2]]
expect_same(ours$forest$uno.weights[1:2], original$forest$uno.weights[1:2])
expect_same(ours$event.info[names(original$event.info)], lapply(original$event.info, unname))
expect_same(class(ours)[1:3], class(original))
expect_same(setdiff(names(Filter(length, unclass(original))), names(ours)), c("ctime.internal", "ctime.external"))
for (name in setdiff(names(Filter(length, unclass(original$forest))), names(ours$forest))) expect_said(ours$forest[[name]], "does not fill")
expect_said(ours$ctime.internal, "does not fill")

for (options in list(list(), list(importance = TRUE, block.size = 3, proximity = TRUE, forest.wt = TRUE), list(get.tree = c(2, 5), importance = TRUE))) {
  found <- lapply(fits, function(fit) do.call(predict, c(list(fit, new), options)))
  compare(found[[1]], found[[2]], c(fields, "uno.weights", "proximity", "forest.wt", "block.size"), "new rows")
}
expect(is.null(predict(ours, new[1:4])$yvar) && is.null(predict(ours, new[1:4])$err.rate))
expect_same(vimp(ours, c("c", "a"), block.size = 1)$importance, vimp(original, c("c", "a"), block.size = 1)$importance)
expect_same(vimp(ours, c("a", "b"), joint = TRUE)$importance, vimp(original, c("a", "b"), joint = TRUE)$importance)
for (name in c("get.mv.error", "get.mv.vimp", "get.mv.predicted")) expect_same(get(name)(ours), theirs(name)(original), label = name)

for (options in list(list(sub.order = TRUE), list(max.order = 0), list(conservative = TRUE, max.order = 3))) {
  found <- lapply(fits, function(fit) do.call(max.subtree, c(list(fit), options)))
  found[[2]]$nodes.at.depth <- found[[2]]$nodes.at.depth[seq_len(nrow(found[[1]]$nodes.at.depth)), ]
  compare(found[[1]], found[[2]], names(found[[2]]), names(options)[1])
}

scores <- c("brier.matx", "brier.score", "cens.dist", "crps", "crps.std", "mort", "surv.ensb")
expect_same(get.brier.survival(ours)[scores], get.brier.survival(original)[scores])
# The original judges any rows by the outcomes of the first learning rows, so it is right only on those.
expect_same(get.brier.survival(predict(ours, d[1:30, ]))[scores], get.brier.survival(predict(original, d[1:30, ]))[scores])
expect_same(get.brier.survival(predict(ours, d[31:60, ]), 3:20)$brier.matx, get.brier.survival(predict(original, d))$brier.matx[33:50, ])
expect_same(get.brier.survival(ours)$surv.aalen, summary(survfit(Surv(time, status) ~ 1, d, stype = 2), ours$time.interest)$surv)

effect <- function(fit, type, ...) {
  found <- partial(fit, partial.type = type, partial.xvar = "a", partial.values = c(0.8, 0.2), partial.time = c(5.5, 30), partial.xvar2 = "g", partial.values2 = 2)
  lapply(c(FALSE, TRUE), function(granule) lapply(get.partial.plot.data(found, granule = granule, ...), unname))
}
drawn <- function(fit, ...) unclass(plot.variable(fit, c("a", "g"), npts = 8, ...))[c("xvar.names", "yhat", "plotthis")]
for (type in c("mort", "surv", "chf")) expect_same(effect(ours, type), effect(original, type), label = type)
for (type in c("mort", "rel.freq", "surv")) {
  for (partial in c(FALSE, TRUE)) expect_same(drawn(ours, surv.type = type, partial = partial), drawn(original, surv.type = type, partial = partial), label = paste(type, partial))
}
rm(partial)

tree <- get.tree(ours, 1)
sizes <- subset(original$forest$nativeArray, treeID == 1)
expect_same(tree$n[!is.na(tree$leaf)], sizes$nodeSZ[sizes$parmID == 0])
expect_same(tree$condition[2], paste(original$xvar.names[sizes$parmID[1]], "<=", signif(sizes$contPT[1], 7)))

# The limits follow from the subsamples' figures, so ours can be given the original's.
limits <- theirs("subsample")(theirs("rfsrc")(Surv(time, status) ~ ., d, 20, nodesize = 5), B = 20, verbose = FALSE)
expect_same(extract.subsample(structure(limits, class = "pysurvtree_rfsrc"), raw = TRUE), extract.subsample(limits, raw = TRUE))

# With half the events, splits deeper down have equal statistics, between which the packages choose differently.
depth <- 1
# The first event is of cause 1, or else the original's get.partial.plot.data would swap the causes.
competing <- transform(d, status = status * (2 - cumsum(status) %% 2))
fits <- both(competing, cause = 2, importance = TRUE, block.size = 3, ntime = NULL)
compare(fits[[1]], fits[[2]], c(fields, "cif", "cif.oob", "cause.wt"), "competing")
# Causes count by their order, whatever their codes.
recoded <- both(transform(competing, status = status + (status > 0)), cause = 2, ntime = NULL)
for (name in c("cif", "predicted", "cause.wt")) expect_same(recoded[[1]][[name]], recoded[[2]][[name]], label = paste("recoded", name))
for (type in c("years.lost", "cif")) expect_same(effect(fits[[1]], type, target = 2), effect(fits[[2]], type, target = 2), label = type)
fits <- both(competing, use.uno = FALSE)
expect_same(fits[[1]]$err.rate, fits[[2]]$err.rate)

# By default each row has its own weight, which the original gives it only in this order.
options(pysurvtree.use.uno = NULL)
ours <- suppressMessages(grow(rfsrc, competing))
latest_first <- order(-competing$time)
samp <- samp[latest_first, ]
expect_same(ours$err.rate, grow(theirs("rfsrc"), competing[latest_first, ])$err.rate)

for (case in 1:12) {
  causes <- 1 + case %% 3
  rows <- list(time = sample(8, 60, TRUE), censoring = sample(0:causes, 60, TRUE), predicted = drop(matrix(sample(5, 60 * causes, TRUE), 60)))
  if (case %% 2) rows$weight <- rexp(60)
  expect_same(do.call(get.cindex, rows), unname(do.call(theirs("get.cindex"), rows)))
}
finish()
