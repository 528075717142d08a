library(pysurvtree) # was: library(randomForestSRC)
library(survival)
library(prodlim)
library(riskRegression)

d <- with(mgus2, data.frame(time = ifelse(pstat == 1, ptime, futime), status = ifelse(pstat == 1, 1, 2 * death), age, sex, hgb, mspike))
d <- na.omit(d)
training <- d[seq(1, nrow(d), 2), ]
test <- d[seq(2, nrow(d), 2), ]

set.seed(getOption("demo.seed", 1))
fit <- rfsrc(Surv(time, status) ~ ., training, ntree = 100, nodesize = 25, splitrule = "logrankCR", importance = TRUE)
print(fit)
plot(fit)
print(fit$importance)
print(max.subtree(fit)$topvars)

predicted <- predict(fit, test)
at_ten_years <- findInterval(120, predicted$time.interest)
matplot(predicted$time.interest, t(predicted$cif[1:5, , 2]), type = "s", xlab = "Months", ylab = "Risk of death")

score <- Score(list(forest = fit), Hist(time, status) ~ 1, test, times = 120, cause = 2, se.fit = FALSE)
print(score)
result <- c(
  risk = colMeans(predicted$cif[, at_ten_years, ]), oob = colMeans(fit$cif.oob[, at_ten_years, ]),
  lost = colMeans(fit$predicted.oob), brier = score$Brier$score$Brier[2], auc = score$AUC$score$AUC
)
