# What survival's print and summary show of a frailty: the line of its Wald test, and one about its variance.
function(frailties, variances, unused, df, history) {
  statistic <- sum(frailties^2 / variances)
  list(
    coef = c(NA, NA, NA, statistic, df, stats::pchisq(statistic, df, lower.tail = FALSE)),
    history = paste("Variance of random effect=", format(history$theta), "  I-likelihood =", format(round(history$c.loglik, 1), digits = 10))
  )
}
