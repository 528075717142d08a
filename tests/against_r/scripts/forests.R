# What depends on random numbers, and life beside other packages. The original is attached after ours.
source("expectations.R")
suppressMessages({ library(pysurvtree); library(randomForestSRC); library(pec); library(riskRegression) })
data(follic, package = "randomForestSRC")
d <- pbc[c("time", "status", "age", "bili", "sex", "platelet", "stage")]
d$stage <- ordered(d$stage)
complete <- na.omit(d)
F <- Surv(time, status) ~ .

set.seed(3)
expect_said(rfsrc(F, complete, 2), "each other's censoring weights", "message")
grow <- function() { set.seed(3); rfsrc(F, d, 20, na.action = "na.impute") }
fit <- grow()
expect(inherits(fit, "pysurvtree_rfsrc") && identical(fit$cif.oob, grow()$cif.oob) && identical(fit$xvar$stage, d$stage))
expect_same(fit$imputed.indv, which(!complete.cases(d)))
expect(!anyNA(fit$imputed.data) && all(fit$imputed.data$platelet %% 1 == 0) && is.ordered(fit$imputed.data$stage) && anyNA(fit$xvar))
expect_same(predict(fit)$imputed.data, fit$imputed.data)
expect(!anyNA(rfsrc(F, d, 5, na.action = "na.impute", nimpute = 2)$xvar))
expect_said(rfsrc(F, d, 2), paste(sum(!complete.cases(d)), "of 418"), "warning")
expect_same(rownames(suppressWarnings(rfsrc(F, d, 2))$xvar), rownames(complete))
expect_same(suppressWarnings(predict(fit, transform(complete, time = replace(time, 1, NA))))$n, nrow(complete) - 1)
expect_said(predict(fit, transform(complete, sex = "x")), "levels of 'sex'", "warning")
expect_same(length(rfsrc(F, complete, 2, ntime = NULL)$time.interest), length(unique(complete$time[complete$status > 0])))
saveRDS(fit, "fit.rds")
expect_same(predict(readRDS("fit.rds"), d, na.action = "na.impute")$cif, fit$cif)

expect_said(rfsrc(F, complete, node.sise = 5), "'node.sise'.*'nodesize'")
expect_said(rfsrc(F, complete, nodedepth = 1.5), "^nodedepth must")
expect_said(rfsrc(F, complete, xvar.wt = 1:2), "^xvar.wt needs")
expect_said(rfsrc(F, complete, importance = "yes"), "TRUE, FALSE")
expect_said(rfsrc(F, complete, sampsize = 900), "^sampsize is 900")
expect_said(rfsrc(F, complete, 2, time.interest = 1:2), "time.interest is ignored.*ntime", "warning")
expect_said(tune(F, complete, ntree = 5), "ntree.try")
expect_said(rfsrc(F, complete, cause = 3), "from 1 to 2")
expect_said(rfsrc(F, complete, splitrule = "logrankscore"), "^splitrule")

leaves <- function(f, ...) mean(f(Surv(time, status) ~ age + hgb, follic, 200, perf.type = "none", ntime = 0, ...)$leaf.count)
for (options in list(list(samptype = "swr"), list(splitrule = "random"))) {
  expect_same(do.call(leaves, c(rfsrc, options)), do.call(leaves, c(randomForestSRC::rfsrc, options)), 0.06, names(options))
}
drawn <- rfsrc(F, complete[1:300, ], 200, samptype = "swr", case.wt = rep(0:2, 100), xvar.wt = c(1, 1, 0, 1, 1), membership = TRUE, var.used = "all.trees")
expect(max(abs(tapply(rowMeans(drawn$inbag), rep(0:2, 100), mean) - 0:2)) < 0.04 && drawn$var.used[["sex"]] == 0)
importance <- function(fit, method) vimp(fit, "karno", method)$importance
fits <- lapply(c(rfsrc, randomForestSRC::rfsrc), function(f) f(F, veteran[c("time", "status", "karno", "age")], 500, use.uno = FALSE))
for (method in c("permute", "random")) expect_same(importance(fits[[1]], method), importance(fits[[2]], method), 0.15, method)

single <- transform(complete, status = as.numeric(status == 2))
forest <- rfsrc(F, single, 30)
expect_same(predict(forest, single, outcome = "test")$survival.oob, forest$survival.oob)
# Leaves that are filled with later times must predict those, even where the few rows leave some empty.
later <- predict(forest, transform(single[1:40, ], time = 4000, status = 1), outcome = "test")
expect_same(unique(later$survival[, findInterval(c(3990, 4191), later$time.interest)]), cbind(1, 0))
expect(which.max(holdout.vimp(F, single, 500)$importance) == 2)
limits <- subsample(forest, B = 8, performance = TRUE)
expect(extract.subsample(limits)$var.sel.Z["bili", "signif"] && limits$vmp$time["err", ] == get.mv.error(forest))
tuned <- tune(F, single, nodesizeTry = c(5, 20), ntreeTry = 10)
expect(tuned$rf$nodesize == tuned$optimal[["nodesize"]] && tuned$results$err[which.min(tuned$results$err)] < 0.35)
expect_same(tune.nodesize(F, single[1:100, ], ntree.try = 3, nodesize.try = c(5, 30, 35), trace = FALSE)$err$nodesize, c(5, 30))
expect("bili" %in% var.select(forest)$topvars)
anonymous <- rfsrc.anonymous(F, single, ntree = 5)
expect(is.null(anonymous$xvar) && is.null(anonymous$forest$xvar) && !length(grepRaw(writeBin(single$age[1], raw()), serialize(unclass(anonymous)[names(anonymous) != "forest"], NULL, xdr = FALSE), fixed = TRUE)))
expect_same(predict(anonymous, transform(single[1, ], age = NA), na.action = "na.impute")$chf, predict(anonymous, transform(single[1, ], age = mean(single$age)))$chf)
invisible(capture.output(forest, fit, limits, plot(limits), plot(fit), plot.survival(forest, cens.model = "rfsrc"), plot.competing.risk(fit), plot(get.tree(fit, 1))))

text <- transform(single, group = ifelse(bili > 2, "high", "Low"))[c("time", "status", "group")]
by_text <- rfsrc(F, text, 10)
expect_same(c(partial(by_text, FALSE, "mort", "group", "high")$survOutput)[1], predict(by_text, data.frame(group = "high"))$predicted)
by_number <- rfsrc(F, transform(text, group = factor(group, c("unused", "high", "Low"))), 10)
expect_same(c(partial(by_number, FALSE, "mort", "group", 2)$survOutput)[1], predict(by_number, data.frame(group = "high"))$predicted)
means <- with(plot.variable(by_text, partial = TRUE)$plotthis$group, tapply(yhat, x, mean, na.rm = TRUE))
expect(means[["high"]] > 2 * means[["Low"]])

x <- runif(200)
whole <- data.frame(time = rexp(200, exp(3 * x)), status = 1, x, twice = 2 * x, side = ifelse(x > 0.5, "up", "down"))
gaps <- transform(whole, twice = replace(twice, 1:40, NA), side = replace(side, 41:60, NA))
for (filled in list(impute(F, gaps, 30), impute(data = gaps, ntree = 30), impute(data = gaps, ntree = 10, mf.q = 1))) {
  expect(mean((filled$twice - whole$twice)[1:40]^2) < var(whole$twice) / 4 && mean(filled$side[41:60] == whole$side[41:60]) > 0.75)
  expect_same(filled[-(1:60), ], whole[-(1:60), ])
}

# pec and riskRegression use their own methods for the class, and users theirs.
step <- findInterval(2000, forest$time.interest)
competing <- rfsrc(Surv(time, status) ~ age + bili, data = complete, ntree = 20)
expect_same(predictSurvProb(forest, single, c(1, 2000))[, 2], forest$survival[, step])
expect_same(c(predictRisk(competing, complete, 2000, cause = 2)), competing$cif[, findInterval(2000, competing$time.interest), 2])
expect_same(c(predictEventProb(competing, complete, 2000, cause = 2)), c(predictRisk(competing, complete, 2000, cause = 2)))
invisible(capture.output(score <- Score(list(competing), Hist(time, status) ~ 1, complete, times = 2000, cause = 2, split.method = "cv3", B = 1, se.fit = FALSE)))
expect(score$AUC$score$model == "rfsrc" && abs(score$AUC$score$AUC - 0.85) < 0.1)
own <- function(x) UseMethod("own")
own.rfsrc <- function(x) "the user's"
expect_same(own(forest), "the user's")

# The original's forests, and other kinds of outcome, go to the original.
expect(!inherits(vimp(fits[[2]]), "pysurvtree_rfsrc") && !inherits(predict(fits[[2]], veteran), "pysurvtree_rfsrc"))
expect_said(rfsrc(Species ~ ., iris, 2), "randomForestSRC runs", "message")
expect_same(suppressMessages(rfsrc(Species ~ ., iris, 2))$family, "class")

# A script draws the same folds after its forests as it did before.
next_number <- function(rfsrc) {
  set.seed(1)
  own <- rfsrc(F, veteran, 2)
  list(predict(own, veteran), predict(own, veteran, seed = -1), vimp(own), partial(own, partial.type = "surv", partial.xvar = "age", partial.values = 50, partial.time = 9))
  runif(1)
}
expect_same(next_number(rfsrc), next_number(randomForestSRC::rfsrc))

# What real scripts pass.
pasted <- reformulate(names(veteran), "Surv(time, status)")
expect_said(rfsrc(pasted, veteran, 2), "part of the outcome: 'time', 'status'", "warning")
predictors <- function(rfsrc) lapply(c(pasted, F), function(formula) suppressWarnings(rfsrc(formula, transform(veteran, empty = NA), 2))[c("n", "xvar.names")])
expect_same(predictors(rfsrc), predictors(randomForestSRC::rfsrc))
expect_same(suppressWarnings(rfsrc(Surv(futime / 12, status == 1) ~ futime + status + trt | id, retinopathy, 2))$xvar.names, "trt")
genes <- cbind(veteran[1:40, c("time", "status")], gene = matrix(runif(40 * 600), 40))
expect_same(length(suppressWarnings(rfsrc(reformulate(names(genes), "Surv(time, status)"), genes, 2))$xvar.names), 600L)
expect_same(rfsrc(F, veteran, 2, nodesize = tibble::tibble(size = 7)[1, "size"], ensemble = "all")$nodesize, 7)
expect_said(predict(forest, single, type = "risk"), "type is ignored", "warning")
expect_same(var.select(forest, conservative = "high", importance = TRUE, nrep = 5)$md.obj$threshold, max.subtree(forest, conservative = TRUE)$threshold)

released <- readRDS("released.rds")
expect_same(predict(released$forest, released$rows)$cif, released$predicted$cif)
expect(all(dim(vimp(released$forest)$importance) == 2) && length(capture.output(released$forest, released$predicted, released$crr, released$mst)) > 20)
expect_same(c(predictRisk(released$forest, released$rows, 9999, cause = 2)), released$predicted$cif[, length(released$forest$time.interest), 2])
expect_same(unclass(predict(released$crr, 50)), unclass(released$incidence))
finish()
