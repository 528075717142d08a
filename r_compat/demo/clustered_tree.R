library(pysurvtree) # was: library(MST)
library(survival)
library(partykit)

set.seed(186117)
simulate <- function(n) {
  rmultime(N = n, K = 4, beta = c(-1, 1.5, 1.5, 0, 0), cutoff = c(0.5, 0.3, 0, 0), model = "marginal.multivariate.exponential")$dat
}
training <- simulate(200)
test <- simulate(100)

fit <- MST(Surv(time, status) ~ x1 + x2 + x3 + x4 | id, training, test,
           method = "marginal", minsplit = 100, minevents = 20, selection.method = "test.sample")
print(fit$pruning.info)
print(fit$best.tree.size)

tree <- getTree(fit, "4")
print(tree)
plot(tree)

test$node <- factor(predict(tree, newdata = test, type = "node"))
print(summary(coxph(Surv(time, status) ~ node + cluster(id), test))$concordance)
result <- list(leaves = width(tree), used = sort(names(tree$data)), nodes = nlevels(test$node))
