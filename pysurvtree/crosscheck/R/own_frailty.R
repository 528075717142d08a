# Cox models with gamma frailty and their score test, with the clusters' whole information matrix.

# Each event time, or each of Efron's parts of it. `means` gives the risk-weighted means of some columns over the risk set.
risk_parts <- function(d, risk, ties) {
  strata <- lapply(Filter(function(rows) any(d$event[rows]), split(seq_len(nrow(d)), d$s, drop = TRUE)), function(rows) {
    event <- d$event[rows]
    times <- sort(unique(d$time[rows][event]))
    last <- findInterval(d$time[rows], times)
    first <- findInterval(entry_of(d, -1)[rows], times)
    n_parts <- if (ties == "efron") tabulate(last[event]) else rep(1, length(times))
    step <- rep(seq_along(times), n_parts)
    downweight <- (sequence(n_parts) - 1) / n_parts[step]
    by_step <- function(x, place) {
      totals <- matrix(0, length(times) + 1, ncol(x))
      totals[sort(unique(place)) + 1, ] <- rowsum(x, place)
      totals[-1, , drop = FALSE]
    }
    sums <- function(x) {
      x <- (d$w * risk * x)[rows, , drop = FALSE]
      changes <- by_step(x, last) - by_step(x, first)
      at_risk <- matrix(apply(changes, 2, function(change) rev(cumsum(rev(change)))), length(times))
      at_risk[step, , drop = FALSE] - downweight * by_step(x * event, last)[step, , drop = FALSE]
    }
    events <- (by_step(cbind(d$w[rows] * event), last)[, 1] / n_parts)[step]
    size <- sums(matrix(1, nrow(d)))[, 1]
    hazard <- c(0, cumsum(rowsum(events / size, step)))
    lost <- c(0, rowsum(downweight * events / size, step))
    expected <- risk[rows] * (hazard[last + 1] - hazard[first + 1] - event * lost[last + 1])
    list(rows = rows, expected = expected, events = events, size = size, means = function(x) sums(x) / size)
  })
  field <- function(name) unlist(lapply(strata, `[[`, name))
  list(
    expected = replace(numeric(nrow(d)), field("rows"), field("expected")), events = field("events"), size = field("size"),
    means = function(x) do.call(rbind, lapply(strata, function(stratum) stratum$means(x)))
  )
}

own_frailty_null <- function(d, ties) {
  cluster <- numbered(d$id)
  if (nrow(d) * max(cluster) > 2e7) stop("The data are too large for the reference function.")
  member <- outer(cluster, seq_len(max(cluster)), "==") * 1
  events <- colSums(d$w * d$event * member)
  known <- known_of(d)
  # A slight ridge settles the known columns that are constant here, or whose coefficients are infinite.
  at <- function(coef, shape) {
    design <- cbind(if (shape > 0) member, known)
    is_frailty <- seq_along(coef) <= length(coef) - ncol(known)
    ridge <- 1e-10 * !is_frailty
    linear <- drop(design %*% coef) + shift_of(d)
    parts <- risk_parts(d, exp(linear), ties)
    means <- parts$means(cbind(1, design))[, -1, drop = FALSE]
    expected <- d$w * parts$expected
    frailty <- exp(coef * is_frailty)
    c(parts, list(
      coef = coef, shape = shape, design = design, design_means = means,
      hazard = if (shape > 0) rowsum(expected, cluster)[, 1] / frailty[is_frailty],
      loglik = sum(d$w * d$event * linear) - sum(parts$events * log(parts$size)) - shape * sum(frailty - 1 - log(frailty)) - sum(ridge * coef^2) / 2,
      score = colSums((d$w * d$event - expected) * design) - shape * (frailty - 1) - ridge * coef,
      information = crossprod(design, expected * design) - crossprod(means, parts$events * means) + diag(shape * frailty * is_frailty + ridge, length(coef))
    ))
  }
  without <- newton(function(coef) at(coef, 0), numeric(ncol(known)))
  last <- list(coef = c(0 * events, without$coef))
  # The slope of the integrated likelihood in the log of the frailty's variance.
  slope <- function(log_variance) {
    k <- exp(-log_variance)
    last <<- newton(function(coef) at(coef, k), last$coef)
    -k * sum(digamma(k + events) - digamma(k) - log1p(last$hazard / k) + (last$hazard - events) / (k + last$hazard))
  }
  factored <- function(point) c(point, list(factor = if (length(point$coef)) chol(point$information)))
  if (max(cluster) == 1) return(factored(without))
  # The peak that is reached by climbing from a variance of one half.
  from <- log(0.5)
  stride <- sign(slope(from)) * log(2)
  while (sign(slope(from + stride)) == sign(stride)) {
    from <- from + stride
    if (from < log(1e-5)) return(factored(without))
    if (from > log(1e6)) stop("The frailty's variance is infinite.")
  }
  slope(uniroot(slope, sort(from + c(0, stride)), tol = 1e-11)$root)
  factored(last)
}

own_frailty_score <- function(d, null) {
  expected <- d$w * null$expected * d$z
  left <- null$means(cbind(d$z))[, 1]
  information <- whole <- sum(expected) - sum(null$events * left^2)
  if (length(null$coef)) {
    cross <- crossprod(null$design, expected) - crossprod(null$design_means, null$events * left)
    information <- information - sum(backsolve(null$factor, cross, transpose = TRUE)^2)
  }
  least <- max(1e-10 * sum(null$events), 1e-6 * whole * (ncol(known_of(d)) > 0))
  if (information > least) (sum(d$w * d$event * d$z) - sum(expected))^2 / information else 0
}

# `coxph` with a full frailty block, in its fields. It stands in where that fit is faulty.
own_gamma_frailty <- function(d, x, ties, theta = NULL) {
  member <- cluster_indicators(d, 1)
  colnames(member) <- paste0("gamma:", seq_len(ncol(member)))
  counts <- colSums((if (sampling_weights) d$w else 1) * d$event * member)
  x <- scale(x, scale = FALSE)
  at <- function(theta) {
    design <- cbind(x, if (theta > 0) member)
    shape <- c(numeric(ncol(x)), if (theta > 0) rep(1 / theta, ncol(member)))
    peak <- newton(start = numeric(ncol(design)), function(coef) {
      linear <- drop(design %*% coef) + shift_of(d)
      parts <- risk_parts(d, exp(linear), ties)
      means <- parts$means(design)
      frailty <- exp(coef * (shape > 0))
      list(
        coef = coef, score = colSums(d$w * (d$event - parts$expected) * design) - shape * (frailty - 1),
        loglik = sum(d$w * d$event * linear) - sum(parts$events * log(parts$size)) - sum(shape * (frailty - 1 - coef)),
        information = crossprod(design, d$w * parts$expected * design) - crossprod(means, parts$events * means) + diag(shape * frailty, length(coef))
      )
    })
    list(
      coefficients = setNames(peak$coef, colnames(design)), var = if (ncol(design)) solve(peak$information, tol = 0), theta = theta,
      integrated = peak$loglik + if (theta > 0) events_term(counts, theta) else 0
    )
  }
  if (!is.null(theta)) return(at(theta))
  profile <- function(theta) tryCatch(at(theta)$integrated, error = function(error) -Inf)
  grid <- c(0, 2^(-8:7))
  best <- which.max(vapply(grid, profile, 0))
  peak <- at(optimize(profile, grid[pmin(pmax(best + c(-1, 1), 1), length(grid))], maximum = TRUE, tol = 1e-8)$maximum)
  if (peak$theta < 1e-5 || profile(0) >= peak$integrated) at(0) else peak
}
