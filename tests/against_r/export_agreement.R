# Puts each question to the exports and to R's own fit, and gives the largest relative difference or the errors.
invisible(compiler::enableJIT(0))
# On some processors BLAS rounds equal rows differently, which breaks their tie in the concordance of R's own fit.
options(matprod = "internal")
suppressMessages(for (name in c("survival", "splines", "broom", "riskRegression")) library(name, character.only = TRUE))
rcs <- rms::rcs
d <- within(readRDS("data.rds"), { x0 <- trt; x1 <- age; time <- futime; stratum <- laser; cluster <- id })
# Few rows, from which a spline or scale() would learn other constants.
new <- d[c(3, 40, 77, 150, 201, 390), ]
curves <- function(fit) unclass(fit)[c("time", "n.risk", "surv", "std.err", "lower")]
questions <- alist(
  summary = summary(fit)[c("coefficients", "conf.int", "logtest", "sctest", "robscore", "concordance")],
  fields = unclass(fit)[c("var", "naive.var", "var2", "means", "loglik", "concordance", "frail", "fvar", "df", "na.action")],
  wald = fit$wald.test,
  fitted = lapply(c("lp", "expected"), function(type) predict(fit, type = type)),
  errors = lapply(c("lp", "expected", "terms"), function(type) predict(fit, type = type, se.fit = TRUE)),
  lp = predict(fit, new),
  lp_sample = predict(fit, new, reference = "sample"),
  lp_errors = predict(fit, new, se.fit = TRUE)$se.fit,
  lp_zero = predict(fit, new, reference = "zero"),
  terms = predict(fit, new, type = "terms"),
  expected = predict(fit, new, type = "expected"),
  martingale = list(residuals(fit), residuals(fit, "deviance")),
  residuals = lapply(c("score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas"), residuals, object = fit),
  partial = residuals(fit, "partial"),
  survfit = curves(survfit(fit)),
  survfit_new = curves(survfit(fit, new)),
  basehaz = basehaz(fit, centered = FALSE)[1:2],
  zph = unclass(cox.zph(fit))[c("table", "y")],
  anova = as.matrix(anova(fit)),
  concordance = concordance(fit)[c("concordance", "count", "var")],
  concordance_new = concordance(fit, newdata = d[1:99, ])[c("concordance", "var")],
  matrix = model.matrix(fit),
  tidy = tidy(fit, exponentiate = TRUE, conf.int = TRUE)[-1],
  glance = glance(fit),
  augment = augment(fit, data = d)[c("age", ".fitted", ".se.fit", ".resid")],
  risk = predictRisk(fit, new, c(10, 40))
)
ask <- function(question, fit) tryCatch(suppressWarnings(eval(question, list(fit = fit))), error = identity)
numbers <- function(x) if (is.list(x)) as.numeric(unlist(lapply(unname(x), numbers))) else if (is.numeric(x)) as.vector(unclass(x))
compare <- function(ours, own) {
  if (inherits(ours, "error")) return(paste(if (inherits(own, "error")) "both:" else "ours:", conditionMessage(ours)))
  if (inherits(own, "error")) return(paste("own:", conditionMessage(own)))
  if (any(grepl("rows=True", unlist(Filter(is.character, if (is.list(ours)) ours else list(ours)))))) return("ours: rows=True")
  ours <- numbers(ours); own <- numbers(own)
  if (!length(own)) return("own: empty")
  if (!identical(is.finite(ours), is.finite(own))) return("shape")
  format(max(0, (abs(ours - own) / (abs(own) + 0.01))[is.finite(own)]))
}
calls <- readRDS("calls.rds")
found <- do.call(rbind, Map(function(name, arguments) {
  read <- function(suffix) if (name == "cause") readRDS(paste0(name, suffix))[["2"]] else readRDS(paste0(name, suffix))
  ours <- read(".rds"); bare <- read("-bare.rds"); theta <- ours$theta
  fitted <- function(x) eval(str2lang(sprintf("coxph(%s, data = d, x = %s, model = TRUE, eps = 1e-15, toler.chol = 1e-16, iter.max = 200)", arguments, x)))
  own <- fitted(TRUE); without_matrix <- fitted(FALSE)
  # Some methods need the matrix, and others fail if it is there.
  answers <- lapply(questions, function(question) if (inherits(answer <- ask(question, own), "error")) ask(question, without_matrix) else answer)
  if (name %in% c("frailty", "frailty_alone")) {
    # riskRegression reads the variance from the history of R's search, so here R makes that search.
    searched <- eval(str2lang(sprintf("coxph(%s, data = d, eps = 1e-15, toler.chol = 1e-16, iter.max = 200, outer.max = 50)", sub("theta = theta", "eps = 1e-13", arguments))))
    answers$risk <- ask(questions$risk, searched)
  }
  if (name == "frailty_offset") {
    # R's own fit misreads the offset of new rows. It takes them to have no frailty, as this Cox model does.
    plain <- coxph(Surv(futime, status) ~ trt + age + offset(risk / 10), d, init = coef(own), iter.max = 0)
    for (question in c("lp", "lp_sample", "lp_zero")) answers[[question]] <- ask(questions[[question]], plain)
  }
  capture.output(print(ours), print(summary(ours)), print(bare))
  data.frame(
    fit = name, question = c("names", names(questions)),
    with_rows = c(if (identical(as.character(names(coef(ours))), sub("I(trt * risk)", "trt:risk", names(coef(own)), fixed = TRUE))) "0" else "shape", mapply(compare, lapply(questions, ask, ours), answers)),
    without = c("0", mapply(compare, lapply(questions, ask, bare), answers))
  )
}, calls$name, calls$arguments))

# What has no counterpart in R's own fit. The workspace holds a variable for every column.
list2env(d, globalenv())
said <- function(code) tryCatch(unname(c(suppressWarnings(code))), error = conditionMessage)
of <- function(name) readRDS(paste0(name, ".rds"))
without_y <- of("strata"); without_y$y <- NULL
complete <- readRDS("saved_gaps.rds"); complete$na.action <- NULL
others <- list(
  column = said(predict(of("plain"), new[c("trt", "type")])),
  stratum_column = said(predict(of("strata"), new[c("trt", "age", "laser")])),
  bare_column = said(predict(of("plain-bare"), new[c("trt", "type")])),
  level = said(predict(of("factors"), replace(new, "site", "south"))),
  stratum = said(predict(of("strata"), replace(new, "ward", 3))),
  private = said(predict(of("paired"), new)),
  centred = said(predict(of("loaded"), new)),
  methods = said(anova(of("null-bare"), of("frailty-bare"))),
  unplaced = said(augment(of("saved_gaps"), d)),
  uncentred = said(predict(of("loaded"), new, reference = "zero")),
  spelling = said(predict(of("spelling"), setNames(new[c("age", "site")], c("\u00e2ge (y)", "if")), reference = "zero")),
  reordered = said(predict(of("reordered"), new, reference = "zero")),
  boundary = said(residuals(of("boundary"))),
  placed = said(augment(complete, d[!is.na(d$gappy), ])$.resid),
  sequential = said(anova(without_y)$loglik),
  weighted = said(anova(of("fewer_counts"), of("counts"))$loglik),
  hazards = lapply(calls$name, function(name) said(summary(survfit(of(name), new), 30)$cumhaz))
)
