library(pysurvtree) # was: library(cmprsk)
library(survival)

d <- pbc[!is.na(pbc$trt), ]
curves <- cuminc(d$time, d$status, d$sex, strata = d$trt)
print(curves)
plot(curves, xlab = "Days")
table <- timepoints(curves, c(1000, 2000, 4500))
print(table$est)

x <- model.matrix(~ age + sex + log(bili) + platelet, model.frame(~ age + sex + log(bili) + platelet, d, na.action = na.pass))[, -1]
fit <- crr(d$time, d$status, x, failcode = 2, cencode = 0, gtol = 1e-10)
print(summary(fit))
predicted <- predict(fit, rbind(c(50, 1, 0, 250), c(65, 0, 1, 250)))
plot(predicted, lty = 1:2, xlab = "Days")

varying <- crr(d$time, d$status, cbind(d$age), cbind(d$age), function(t) t / 1000, cengroup = d$trt, failcode = 2, gtol = 1e-10)
print(varying)
result <- list(
  curves[["f 2"]], curves$Tests, table, fit[c("coef", "var", "loglik", "loglik.null", "n", "n.missing", "uftime", "bfitj", "res")],
  summary(fit)$conf.int, unclass(predicted), varying[c("coef", "var")], unclass(predict(varying, 50, 50))
)
