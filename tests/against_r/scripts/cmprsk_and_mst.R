source("expectations.R")
suppressMessages({ library(pysurvtree); library(pec) })
printed <- function(x) capture.output(print(x))
d <- pbc[c("time", "status", "age", "bili")]
x <- as.matrix(d[3:4])
few <- seq_len(418) %in% c(which(d$status == 1)[1:2], which(d$status == 0)[1:5]) # it expects half a transplant, and has two
apart <- list(1:8, c(2, 0, 0, 0, 2, 0, 0, 1), rep(c("a", "b"), each = 4)) # only one group is left at the event of cause 1
chosen <- c(NA, NA, d$age[-(1:2)] > 35)

# Everything is printed before cmprsk is loaded, while the methods are still ours.
results <- function(crr, cuminc) {
  fit <- suppressWarnings(crr(d$time, d$status, x, failcode = 2, subset = chosen, gtol = 1e-12, maxiter = 50))
  curves <- cuminc(d$time, d$status, rep(c("ER+", "ER-", "b", "Z"), length.out = 418))
  list(
    fit = fit[c("coef", "var", "n", "n.missing")], class = class(fit), printed = printed(fit), summary = printed(summary(fit)),
    table = summary(fit)$coef, incidence = predict.crr(fit, rbind(c(50, 1), c(60, 2))), curves = curves, printed_curves = printed(curves[c(2, 9)]),
    rare = suppressWarnings(cuminc(d$time, d$status, few))$Tests[, "pv"],
    factor = crr(d$time, d$status, data.frame(edema = factor(2 * (pbc$edema > 0))), gtol = 1e-12, na.action = na.exclude)$coef,
    one_test = suppressWarnings(do.call(cuminc, apart))$Tests[2, ],
    varying = crr(d$time, d$status, x, x, function(t) cbind(t, log(t)), failcode = 2, gtol = 1e-12, maxiter = 50)[c("coef", "tfs")],
    at_init = crr(d$time, d$status, x, failcode = 2, init = c(0.01, 0.1), maxiter = 0)[c("coef", "loglik", "score", "inf", "var", "bfitj", "converged")]
  )
}
invisible(Sys.setlocale("LC_COLLATE", "C.UTF-8"))
if (capabilities("ICU")) icuSetCollate(locale = "en_US")
ours <- results(crr, cuminc)
plot.cuminc(ours$curves, lty = 1:2, color = 1:8)
plot(ours$incidence, xmax = 2000)
invisible(capture.output(theirs <- suppressMessages(results(cmprsk::crr, cmprsk::cuminc))))
for (name in names(theirs)) expect_same(ours[[name]], theirs[[name]], 1e-6, name)
expect_said(cuminc(d$time, d$status, few), "cause 1 has a p-value that is too small", "warning")
expect_said(do.call(cuminc, apart), "cause 1 is missing", "warning")
expect(is.na(suppressWarnings(do.call(cuminc, apart))$Tests[1, "pv"]))
expect_said(cuminc(c(0.5, 1:8), c(0, apart[[2]] > 0), c("early", rep(c("a", "b"), 4))), "fewer degrees of freedom", "warning")
expect_said(crr(d$time, d$status, factor(pbc$edema)), "is a factor")
expect_said(cuminc(d$time, d$status, cencode = c(0, 1)), "Only one code")
expect_said(crr(d$time, d$status, numeric(418), maxiter = 0), "singular")
expect_same(unname(crr(d$time, d$status, rms::rcs(d$age, 4))$coef), unname(crr(d$time, d$status, matrix(rms::rcs(d$age, 4), 418))$coef))
suppressMessages(library(cmprsk))
expect(identical(crr, pysurvtree::crr))
expect_said(crr(d$time, d$status, x, failcode = 2, init = 1), "^init needs")

eyes <- transform(retinopathy, band = cut(age, c(0, 10, 20, 35, 60)))
grow <- function(data, ...) MST(Surv(futime, status) ~ trt + risk + band | id, data[1:260, ], data[261:394, ], plot.Ga = !missing(...), ...)
gaps <- transform(eyes, risk = replace(risk, c(3, 300), NA))
expect_said(grow(gaps), "1 of 260 rows", "warning")
expect_same(suppressWarnings(grow(gaps))$pruning.info, MST(Surv(futime, status) ~ trt + risk + band | id, eyes[1:260, ][-3, ], eyes[261:394, ][-40, ])$pruning.info)
fit <- grow(eyes, filename = "sizes.pdf")
expect(readChar("sizes.pdf", 4) == "%PDF" && is.list(fit$best.tree.size) && fit$best.tree.size$Ga.4 == partykit::width(getTree(fit, "4")))
expect_same(grow(transform(eyes, band = ordered(band, levels(band)[c(3, 1, 4, 2)])))$pruning.info, fit$pruning.info)
expect_said(grow(eyes, maxdepth = -1), "^maxdepth must")
leaf <- predict(fit, eyes, type = "node")
first <- survfit(Surv(futime, status) ~ 1, eyes[1:260, ][leaf[1:260] == leaf[1], ])
expect_same(predictSurvProb(fit, eyes[1, ], c(12, 30)), rbind(summary(first, c(12, 30))$surv))
expect(all(crps(suppressMessages(pec(list(fit, getTree(fit, "4")), Hist(futime, status) ~ 1, eyes, verbose = FALSE))) < 0.25))

# The test rows have only the weights that were given for them.
weighted <- transform(gaps, w = 1 + trt, one = 1, other = 1 + (age > 20))
weigh <- function(...) suppressWarnings(MST(Surv(futime, status) ~ trt + risk | id, weighted[1:260, ], weighted[261:394, ], maxdepth = 1, plot.Ga = FALSE, ...))
judged <- weighted[261:394, ][-40, ]
for (case in list(list(weigh(weights_data = w), "one"), list(weigh(weights_data = w, weights_test = other), "other"))) {
  judged$leaf <- factor(predict(case[[1]]$tree0, judged))
  expect_same(case[[1]]$pruning.info$G[1], c(coxph(Surv(futime, status) ~ leaf, judged, judged[[case[[2]]]], cluster = id)$rscore), 1e-7)
}
# Few clusters set no limit of their own on a split.
centres <- transform(eyes, centre = id %% 12, is_odd_one = as.numeric(id %% 12 == 3))
expect(partykit::width(MST(Surv(futime, status) ~ is_odd_one | centre, centres, centres, method = "exp.frailty")$tree0) == 2)
expect_said(MST(Surv(futime, status) ~ trt | laser, eyes), "marginal method can find no split")

fit <- suppressWarnings(MST(Surv(futime, status) ~ trt + risk + band | id, weighted[1:260, ], weighted[261:394, ], w, subset = age > 3, maxdepth = 3))
expect(suppressWarnings(validate(fit, Ga = 2, budget = 10))$passed)
fit$best.tree.structure$Ga.4 <- fit$tree0
expect(grepl("^It is that of the audited fit These fields differ: best.tree.structure[.]", not_passed(suppressWarnings(validate(fit, budget = 1)))))
expect(validate(MST(Surv(futime, status) ~ trt + band | id, eyes, B = 3, maxdepth = 2), budget = 10)$passed)
arguments <- list(d$time, d$status, pbc$sex, pbc$edema, rho = 1)
curves <- do.call(cuminc, arguments)
curves$Tests[2, "pv"] <- curves$Tests[2, "pv"] * 1.001
expect(grepl("^It is that of the audited fit These fields differ: Tests[.]", not_passed(validate(curves, arguments))))
expect_said(validate(curves, list(time = d$time)), "ftime = time")
fit <- with(d, crr(time, status, cov2 = cbind(age, bili), tf = function(t) cbind(1, log(t)), failcode = 2))
expect_said(validate(fit), "evaluates the fit's call again")
expect_same(not_passed(with(d, validate(fit))), "")
expect_said(predict(getTree(grow(eyes)), eyes, times = 12), "times goes with")
finish()
