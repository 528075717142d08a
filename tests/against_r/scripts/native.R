# Python has written what its own estimators give on the same rows.
source("expectations.R")
suppressMessages({ library(pysurvtree); library(pec); library(riskRegression) })
python <- function(name) readRDS(paste0(name, ".rds"))
F <- Surv(time, status) ~ age + bili + sex
learning <- pbc[1:312, ]
test <- pbc[313:418, ]

fits <- list(
  tree = CompetingRisksTree(F, learning, cause = 2, max.leaves = 3, random_state = 1),
  forest = CompetingRisksForest(F, learning, n_estimators = 20, cause_weights = c("2" = 1), random_state = 1),
  blend = CompetingRisksBlend(F, learning, n_estimators = 20, random_state = 1),
  cox = CauseSpecificCox(F, learning)
)
for (name in names(fits)) {
  risks <- predict(fits[[name]], test, c(500, 1500), cause = 2)
  expect_same(risks, unname(as.matrix(python(name))), label = name)
  expect_same(predictRisk(fits[[name]], test, c(500, 1500), cause = 2), risks, label = name)
  expect_same(predictEventProb(fits[[name]], test, c(500, 1500), cause = 2), risks, label = name)
  expect(is.data.frame(summary(fits[[name]])) && length(capture.output(fits[[name]])) < 40)
}
result <- assess(fits, test, times = 1500, cause = 2)
expect_same(result$scores[c("model", "measure", "estimate", "lower")], python("scores")[c("model", "measure", "estimate", "lower")])
expect_same(variable_importance(fits$forest), python("importance"))
expect(nrow(partial_dependence(fits$blend, "sex", 1500)) == 4)
invisible(capture.output(result, plot(result), plot(fits$forest), plot(fits$tree)))

cox <- coxph(Surv(time, status == 2) ~ age + bili + sex, learning)
second <- paste0(names(coef(cox)), ":2")
expect_same(unname(coef(fits$cox)[second]), unname(coef(cox)), 1e-7)
expect_same(unname(vcov(fits$cox)[second, second]), unname(vcov(cox)), 1e-7)
expect_same(unname(confint(fits$cox, second, 0.9)), unname(confint(cox, level = 0.9)), 1e-7)
expect_said(coef(fits$forest), "no table of coefficients")
expect_said(predict(fits$forest, test, 1500), "causes 1, 2, and was not given")

foreign <- CSC(Hist(time, status) ~ age + bili + sex, learning)
expect_said(assess(foreign, test, 1500, 2, F), "cannot tell", "warning")
expect_same(suppressWarnings(assess(foreign, test, 1500, 2, F))$scores$estimate[1], subset(result$scores, model == "cox")$estimate[1], 1e-3)
expect_said(assess(fits$cox, learning, 1500, 2), "cross_assess")
crossed <- function() { set.seed(1); cross_assess(fits["cox"], learning, 1500, 2, n.folds = 3, n_repeats = 1)$scores }
expect_same(crossed(), crossed())

limit <- 9
tree <- ClusteredSurvivalTree(Surv(futime, status) ~ trt + I(risk > limit) + cluster(id), transform(retinopathy, w = 1 + trt), weights = w)
groups <- amalgamate(tree, n_groups = 2)
expect(inherits(tree, "party") && partykit::width(prune_tree(tree, 2)) == 2 && setequal(predict(groups, retinopathy, type = "group"), 1:2))
expect_same(1 - predictSurvProb(tree, retinopathy, c(12, 30)), predict(tree, retinopathy, c(12, 30)))
expect_said(CompetingRisksForest(F, learning, n.estimator = 5), "'n.estimator'.*'n_estimators'")
expect_said(CompetingRisksForest(F, learning, ntree = 5), "n_estimators")
expect_said(FineGray(Surv(learning$time, status) ~ age, learning, cause = 2), "without its data frame")
expect_said(CompetingRisksForest(F, learning, bootstrap = 2), "TRUE or FALSE")

audit <- validate(tree, transform(retinopathy, w = 1 + trt), report = "audit.html", budget = 10)
expect(audit$passed && nrow(audit$table) > 20 && file.exists("audit.html"))
expect_same(validate(tree, transform(retinopathy, w = 1), budget = 10)$verdict, "FAILED")
fit <- crr(learning$time, learning$status, learning["age"], failcode = 2)
fit$coef <- fit$coef * 1.001
learning$time <- learning$time / 365
expect(grepl("^It is that of the audited fit These fields differ: coef, uftime[.]", not_passed(validate(fit))))
months <- transform(pbc, time = time %/% 30)
for (uno in list(TRUE, FALSE, "shifted")) {
  forest <- suppressMessages(rfsrc(F, months, 4, use.uno = uno))
  forest$err.rate[4, 2] <- forest$err.rate[4, 2] + 1e-6
  forest$cif.oob <- forest$cif.oob * 1.001
  expect(grepl("^Its curves[^;]* differ: cif.oob.; Event 2: the error of predicted.oob $", not_passed(validate(forest, months, budget = 1))))
}
expect(grepl("^Trees and out-of-bag scores With nimpute", not_passed(validate(rfsrc(Surv(time, status) ~ chol, pbc, 2, na.action = "na.impute", nimpute = 2), pbc))))
finish()
