# The measures of an assessment from their definitions. Each has its value and every row's influence on it.

measured <- function(value, influence) list(value = value, influence = c(influence))

# Of a row's weight on the Aalen-Johansen risk among some rows, as survival computes it.
observed_risk <- function(d, cause, t, among = TRUE) {
  rows <- d[among, ]
  ends_censored <- any(rows$status[rows$time == max(rows$time)] == 0)
  if (max(rows$time) < t && ends_censored) return(measured(NA, 0 * d$w))
  if (!any(rows$status == cause & rows$time <= t)) return(measured(0, 0 * d$w))
  state <- factor(ifelse(rows$status == cause, 1, 2 * (rows$status > 0)), 0:2)
  fit <- eval(bquote(survfit(Surv(time, state) ~ 1, .(data.frame(rows[c("time", "given")], state)), weights = given, se.fit = FALSE)))
  influence <- matrix(residuals(fit, times = t, weighted = FALSE), nrow(rows))[, 2]
  measured(step_values(fit$time, fit$pstate[, 2], t), replace(0 * d$w, among, influence))
}

mean_of <- function(d, values) measured(weighted.mean(values, d$given), (values - weighted.mean(values, d$given)) / sum(d$given))

# The influence through the censoring curve on a sum of terms, each divided by G just before its time in `at`.
through_censoring <- function(d, terms, at, inclusive = FALSE) {
  times <- sort(unique(d$time))
  place <- match(d$time, times)
  at_risk <- rev(cumsum(rev(rowsum(d$given, place))))
  later <- sum(terms) - c(0, cumsum(terms[order(at)]))[findInterval(times, sort(at), left.open = inclusive) + 1]
  (d$status == 0) * (later / at_risk)[place] - cumsum(later * rowsum(d$given * (d$status == 0), place) / at_risk^2)[place]
}

own_brier <- function(d, risk, cause, t) {
  d$w <- d$given
  weight <- (d$time >= t | d$status > 0) / reverse_kaplan_meier(d)(pmin(d$time, t), TRUE)
  terms <- weight * ((d$status == cause & d$time <= t) - risk)^2
  score <- mean_of(d, terms)
  measured(score$value, score$influence + through_censoring(d, d$w * terms, pmin(d$time, t)) / sum(d$w))
}

# The AUC or the concordance, case by case. Only rows of one `group` are paired, and `twins` are ties.
own_pairs <- function(d, risk, cause, t, group, twins, is_auc) {
  d$w <- d$given
  uncensored <- reverse_kaplan_meier(d)
  before <- uncensored(d$time, TRUE)
  at_horizon <- d$time >= min(t, max(d$time))
  is_case <- d$status == cause & d$time <= t
  competes <- d$status > 0 & d$status != cause
  # Rows x (concordant, all) for the parts that a row's weight multiplies, that divide by G(t-) and that divide by G(t).
  whole <- by_before <- by_at <- matrix(0, nrow(d), 2)
  for (i in which(is_case)) {
    score <- cbind(ifelse(twins == twins[i], 0.5, (risk[i] > risk) + (risk[i] == risk) / 2), 1) * (group == group[i]) * d$w * d$w[i] / before[i]
    if (is_auc) {
      weighted <- score * (!is_case & (d$time >= t | d$status > 0)) / uncensored(pmin(d$time, t), TRUE)
      followed <- 0 * score
    } else {
      weighted <- score * (competes & d$time <= d$time[i]) / before
      followed <- score * (d$time > d$time[i] | (d$time == d$time[i] & d$status == 0)) / uncensored(d$time[i], at_horizon[i])
    }
    whole <- whole + weighted + followed
    by_before <- by_before + weighted
    whole[i, ] <- whole[i, ] + colSums(weighted + followed)
    by_before[i, ] <- by_before[i, ] + colSums(weighted + followed * (1 + at_horizon[i]))
    by_at[i, ] <- colSums(followed) * !at_horizon[i]
  }
  value <- sum(whole[, 1]) / sum(whole[, 2])
  centred <- function(sums) c(sums %*% c(1, -value)) / (sum(whole[, 2]) / 2)
  censoring <- through_censoring(d, centred(by_before), pmin(d$time, t)) + through_censoring(d, centred(by_at), d$time, TRUE)
  measured(value, centred(whole) / d$w + censoring)
}

# The last coefficient of the pseudo-values' regression with the complementary log-log link, by least squares.
own_calibration_line <- function(d, pseudo, risk, with_slope) {
  w <- d$given * (risk > 0 & risk < 1)
  linked <- ifelse(w > 0, log(-log1p(-risk)), 0)
  x <- cbind(rep(1, nrow(d)), if (with_slope) linked)
  at <- function(coef) {
    hazard <- exp(c(x %*% coef) + linked * !with_slope)
    slope <- hazard * exp(-hazard)
    residual <- pseudo - 1 + exp(-hazard)
    list(coef = coef, slope = slope, loglik = -sum(w * residual^2) / 2, score = colSums(w * slope * residual * x), each = (w > 0) * slope * residual * x,
         information = crossprod(x, w * slope * (slope - residual * (1 - hazard)) * x))
  }
  overall <- log(-log1p(-min(max(weighted.mean(pseudo, w), 0.001), 0.999)))
  rough <- optim(if (with_slope) c(overall, 0) else overall - weighted.mean(linked, w), function(coef) -at(coef)$loglik / sum(w), function(coef) -at(coef)$score / sum(w), method = "BFGS",
                 control = list(reltol = 1e-14, maxit = 1000))
  # Gauss and Newton's steps cross flat stretches, on which the others stall.
  scoring <- function(coef) with(point <- at(coef), modifyList(point, list(information = crossprod(x, w * slope^2 * x))))
  peak <- newton(at, tryCatch(newton(scoring, rough$par)$coef, error = function(error) rough$par))
  measured(tail(peak$coef, 1), (peak$each %*% solve(peak$information))[, ncol(x)])
}

weighted_quantile <- function(d, x, shares) {
  sapply(shares, function(share) sort(x)[cumsum(d$given[order(x)]) >= share * sum(d$given) * (1 - 1e-12)][1])
}

# The smooth curve at some risks, and then the mean, the median and the 90% point of its distance from the diagonal.
own_calibration_curve <- function(d, risk, cause, t, points) {
  observed <- observed_risk(d, cause, t)
  pseudo <- observed$value + sum(d$given) * observed$influence
  knots <- unique(weighted_quantile(d, risk, c(0.05, 0.35, 0.65, 0.95)))
  if (length(unique(risk)) <= 4) knots <- sort(unique(risk)) else if (length(knots) == 1) knots <- range(risk)
  basis <- function(p) cbind(rep(1, length(p)), if (length(knots) > 1) ns(p, knots = knots[-c(1, length(knots))], Boundary.knots = range(knots)))
  coef <- lm.wfit(basis(risk), pseudo - risk, d$given)$coefficients
  distance <- abs(c(basis(risk) %*% coef))
  c(points + basis(points) %*% coef, weighted.mean(distance, d$given), weighted_quantile(d, distance, c(0.5, 0.9)))
}

own_net_benefit <- function(d, risk, cause, t, threshold) {
  if (!any(risk > threshold)) return(measured(0, 0 * d$w))
  share <- mean_of(d, risk > threshold)
  among <- observed_risk(d, cause, t, risk > threshold)
  gain <- among$value - (1 - among$value) * threshold / (1 - threshold)
  measured(share$value * gain, share$influence * gain + share$value * among$influence / (1 - threshold))
}

own_measure <- function(measure, d, risk, cause, t, group, twins) {
  if (is.numeric(measure)) return(own_net_benefit(d, risk, cause, t, measure))
  if (measure %in% c("auc", "concordance")) return(own_pairs(d, risk, cause, t, group, twins, measure == "auc"))
  if (measure == "brier") return(own_brier(d, risk, cause, t))
  observed <- observed_risk(d, cause, t)
  ratio <- function(above, below) measured(above$value / below$value, (above$influence - above$value / below$value * below$influence) / below$value)
  if (measure == "observed_expected") return(ratio(observed, mean_of(d, risk)))
  if (measure != "ipa") return(own_calibration_line(d, observed$value + sum(d$given) * observed$influence, risk, measure == "calibration_slope"))
  null <- rep(observed$value, nrow(d))
  for (own in Filter(function(own) mean(own) >= 0.01 && !all(own), lapply(unique(group), `==`, group))) {
    null[own] <- leaf_curves(transform(d[!own, ], w = given), max(d$status, cause), t)[cause, ]
  }
  with(ratio(own_brier(d, risk, cause, t), own_brier(d, null, cause, t)), measured(1 - value, -influence))
}

# A measure for each repeat, which are the columns of `risks` and `groups`. A number stands for the net benefit there.
own_repeats <- function(measure, d, risks, cause, t, groups, twins) {
  lapply(seq_len(ncol(risks)), function(k) own_measure(measure, d, risks[, k], cause, t, groups[, k], twins))
}

# The estimate and its standard error, or with `versus` those of the difference.
own_summary <- function(d, repeats, is_robust, versus = list(measured(0, 0))) {
  n_draws <- if (is_robust) length(unique(d$id)) else sum(d$given)
  factor <- if (is_robust && own_effective_clusters(d, TRUE) < 30) 1 else n_draws / (n_draws - 1)
  found <- mapply(function(one, other) {
    influence <- (one$influence - other$influence) * if (is_robust) d$given else sqrt(d$given)
    c(one$value - other$value, factor * sum(rowsum(influence, d$id)^2))
  }, repeats, versus)
  c(mean(found[1, ]), sqrt(mean(found[2, ]) + if (ncol(found) > 1) var(found[1, ]) / ncol(found) else 0))
}

# From `own_summary`: the limits on a scale, and the p-value of a difference.
own_inference <- function(d, summary, is_robust, level, scale = "identity") {
  n <- if (is_robust) own_effective_clusters(d, TRUE) else Inf
  df <- if (n < 30) n - 1 else Inf
  error <- summary[2] * if (n < 30) sqrt(n / df) else 1
  link <- make.link(scale)
  centre <- link$linkfun(summary[1])
  c(link$linkinv(centre + c(-1, 1) * qt((1 + level) / 2, df) * error / link$mu.eta(centre)), 2 * pt(-abs(summary[1]) / error, df))
}
