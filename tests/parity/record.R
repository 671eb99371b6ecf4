# Converged answers from glmnet, survival and cmprsk for each case. Run by record.py.
suppressMessages({library(glmnet); library(survival); library(jsonlite)})
stopifnot(packageVersion("glmnet") >= "5.0")
options(warn = 2)  # a glmnet fit that fails only warns

or <- function(value, default) if (is.null(value)) default else value

outcome <- function(case) {
  if (case$family != "cox") return(case$y)
  if (is.null(case$start)) Surv(case$y, case$event) else Surv(case$start, case$y, case$event)
}

# glmnet's arguments for some rows of a case.
arguments <- function(case, rows = seq_along(case$y)) {
  cox <- case$family == "cox"
  y <- outcome(case)[rows]
  if (!is.null(case$strata)) y <- stratifySurv(y, case$strata[rows])
  Filter(Negate(is.null), list(
    # 5.0's Cox model is wrong on uncentred columns; centring changes no coefficient.
    x = scale(case$x, center = cox, scale = FALSE)[rows, ], y = y, family = case$family,
    weights = case$weights[rows], offset = case$offset[rows], alpha = case$l1_ratio,
    lambda = case$lambdas, nlambda = case$n_lambdas, lambda.min.ratio = case$lambda_min_ratio,
    penalty.factor = case$penalty_factor, standardize = case$standardize,
    intercept = case$intercept, lower.limits = case$lower, upper.limits = case$upper,
    exclude = if (!is.null(case$exclude)) case$exclude + 1, relax = case$relax,
    cox.ties = if (cox) or(case$ties, "breslow"),
    control = list(thresh = if (!cox) 1e-22 else if (is.null(case$relax)) 1e-18 else 1e-16, maxit = 1e7)
  ))
}

# cv.glmnet scores an Efron fit with Breslow's likelihood, so score it here with coxph's Efron one.
efron_cv <- function(case, lambdas) {
  n <- length(case$y)
  w <- or(case$weights, rep(1, n))
  stratum <- or(case$strata, rep(0, n))
  y <- outcome(case)
  deviance <- function(eta, rows) {
    failed <- rows[case$event[rows]]
    ties <- split(w[failed], paste(stratum[failed], case$y[failed]))
    saturated <- sum(sapply(ties, function(t) -mean(t) * sum(log(mean(t) * seq_along(t)))))
    fit <- coxph(y[rows] ~ offset(eta[rows]) + strata(stratum[rows]), weights = w[rows],
                 ties = "efron", robust = FALSE)
    2 * (saturated - fit$loglik[1])
  }
  held_out <- split(seq_len(n), case$folds)
  size <- sapply(held_out, function(rows) sum(w[rows]))
  loss <- t(sapply(held_out, function(rows) {
    training <- setdiff(seq_len(n), rows)
    beta <- as.matrix(coef(do.call(glmnet, arguments(case, training)), s = lambdas))
    eta <- scale(case$x, scale = FALSE) %*% beta + or(case$offset, 0)
    apply(eta, 2, function(e) deviance(e, seq_len(n)) - deviance(e, training))
  })) / size
  cvm <- colSums(loss * size) / sum(size)
  cvsd <- sqrt(colSums(sweep(loss, 2, cvm)^2 * size) / sum(size) / (length(size) - 1))
  best <- which.min(cvm)
  list(cvm = cvm, cvsd = cvsd, lambda.min = lambdas[best],
       lambda.1se = max(lambdas[cvm <= cvm[best] + cvsd[best]]))
}

penalized <- function(case) {
  cross_validate <- function(...) do.call(cv.glmnet, c(arguments(case), list(
    foldid = case$folds + 1, type.measure = or(case$measure, "deviance"),
    grouped = or(case$grouped, TRUE), ...)))
  cv <- cross_validate()
  fit <- cv$glmnet.fit
  stopifnot(fit$jerr == 0)
  # The first point of a default ridge path is fitted at 1e36, not at its label, and that point
  # reaches the curve through each fold's interpolation and early stop. Given lambdas are exact.
  if (isTRUE(case$l1_ratio == 0)) cv <- cross_validate(lambda = fit$lambda)
  if (identical(case$ties, "efron")) cv <- efron_cv(case, fit$lambda)
  last <- length(fit$lambda)
  points <- unique(c(seq(2, last, by = 6), last))  # a sample keeps the fixture small
  rows <- function(beta) unname(t(as.matrix(beta))[points, ])
  answer <- list(
    lambdas = fit$lambda, points = points - 1, coef = rows(fit$beta),
    intercept = or(fit$a0, numeric(last))[points], deviance_ratio = fit$dev.ratio[points],
    null_deviance = fit$nulldev, mean = cv$cvm, se = cv$cvsd,
    chosen = c(cv$lambda.min, cv$lambda.1se))
  if (isTRUE(case$relax)) {
    answer$refit <- rows(fit$relaxed$beta)
    answer$chosen <- with(cv$relaxed, c(lambda.min, lambda.1se))
    answer$gamma <- with(cv$relaxed, c(gamma.min, gamma.1se))
  }
  lapply(answer, unname)
}

unpenalized <- function(case) {
  n <- length(case$y)
  x <- case$x
  control <- coxph.control(eps = 1e-12, toler.chol = 1e-14, iter.max = 100, timefix = FALSE)
  if (is.null(case$competing)) {
    shift <- or(case$offset, numeric(n))
    stratum <- or(case$strata, numeric(n))
    fit <- coxph(outcome(case) ~ x + offset(shift) + strata(stratum), ties = case$ties,
                 weights = or(case$weights, rep(1, n)), control = control)
    return(list(coef = unname(coef(fit))))
  }
  cause <- case$event + 2 * case$competing
  long <- finegray(Surv(time, factor(cause, 0:2)) ~ row, data.frame(time = case$y, cause, row = 1:n))
  fit <- coxph(Surv(fgstart, fgstop, fgstatus) ~ x[row, ], long, weights = fgwt, ties = case$ties,
               control = control)
  list(coef = unname(coef(fit)),
       cmprsk = unname(cmprsk::crr(case$y, cause, x, gtol = 1e-12, maxiter = 100)$coef))
}

files <- commandArgs(trailingOnly = TRUE)
cases <- fromJSON(files[1])
answers <- Map(function(name, case) {
  message(name)
  # An environment, because `$` on a list also matches part of a name.
  (if (startsWith(name, "coxph")) unpenalized else penalized)(list2env(case))
}, names(cases), cases)
answers$versions <- sapply(c("base", "glmnet", "survival", "cmprsk"), simplify = FALSE,
                           function(package) packageDescription(package)$Version)
write_json(answers, files[2], digits = I(17), auto_unbox = TRUE)
