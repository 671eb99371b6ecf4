# Fits R glmnet to the design, lambdas and folds that survsel used. In this folder, run
#
#   Rscript glmnet.R
#
# It reads data.csv, columns.csv, lambdas.csv and settings.csv, and fits twice: at glmnet's default
# threshold, and converged. For each it writes path_*.csv (every lambda), summary_*.csv and
# coefficients_*.csv, which `survsel compare --against` reads.

if (!requireNamespace("glmnet", quietly = TRUE))
  stop('glmnet is missing: run install.packages("glmnet") in R.', call. = FALSE)
suppressMessages(library(glmnet))
modern <- packageVersion("glmnet") >= "5.0"

data <- read.csv("data.csv")  # x1, x2, ... are the rows of columns.csv
columns <- read.csv("columns.csv", colClasses = c(name = "character"), na.strings = "")
settings <- read.csv("settings.csv", colClasses = c(family = "character", ties = "character"))
x <- as.matrix(data[paste0("x", seq_len(nrow(columns)))])
y <- data[["y"]]

model <- list(
  family = settings$family, alpha = settings$alpha, lambda = read.csv("lambdas.csv")$lambda,
  weights = data[["weights"]], offset = data[["offset"]], penalty.factor = columns$penalty_factor,
  lower.limits = columns$lower, upper.limits = columns$upper, relax = settings$relax
)

if (settings$family == "cox") {
  # Neither of these steps changes the model. glmnet 5.0 goes wrong on columns with a large mean.
  x <- scale(x, scale = FALSE)
  # Only the order of the times matters. glmnet refuses 0, and 4.1-8 mishandles ties above 256.
  times <- sort(unique(c(data[["start"]], data$time)))
  place <- function(time) match(time, times) / length(times)
  y <- if (is.null(data[["start"]])) survival::Surv(place(data$time), data$event) else
    survival::Surv(place(data$start), place(data$time), data$event)
  if (!is.null(data[["strata"]])) y <- stratifySurv(y, data$strata)
  if (modern) model$cox.ties <- settings$ties else if (settings$ties == "efron")
    stop("glmnet has Efron ties only from version 5.0: update it, or use --ties breslow.", call. = FALSE)
}

run <- function(label, control) {
  # glmnet 5.0 moved thresh and maxit into `control`.
  arguments <- c(list(x = x, y = y, foldid = data$fold), model, if (modern) list(control = control) else control)
  warned <- character()
  began <- Sys.time()
  cv <- withCallingHandlers(do.call("cv.glmnet", arguments), warning = function(w) {
    warned <<- union(warned, conditionMessage(w))
    invokeRestart("muffleWarning")
  })
  seconds <- as.numeric(Sys.time() - began, units = "secs")

  fit <- cv$glmnet.fit
  tuned <- if (settings$relax) cv$relaxed else c(cv[c("lambda.min", "lambda.1se")], gamma.min = 1, gamma.1se = 1)
  summary <- data.frame(tuned[c("lambda.min", "lambda.1se", "gamma.min", "gamma.1se")], seconds,
                        version = packageDescription("glmnet")$Version, warning = c(warned, "")[1])
  path <- data.frame(lambda = fit$lambda, cvm = cv$cvm[match(fit$lambda, cv$lambda)],
                     intercept = if (is.null(fit$a0)) 0 else fit$a0, t(as.matrix(fit$beta)))
  beta <- as.matrix(coef(fit, s = settings$lambda, gamma = settings$gamma))
  rownames(beta) <- c(if (!is.null(fit$a0)) "(Intercept)", columns$name)

  write.csv(summary, paste0("summary_", label, ".csv"), row.names = FALSE)
  write.csv(path, paste0("path_", label, ".csv"), row.names = FALSE)
  write.csv(beta, paste0("coefficients_", label, ".csv"))
  cat("\nglmnet,", label, "\n")
  print(summary, row.names = FALSE)
  cat("At lambda =", settings$lambda, "\n")
  print(beta[beta != 0, , drop = FALSE])
}

run("default", list())
# Before 5.0, stratified and (start, stop] models have an outer loop with a threshold of its own.
if (!modern) glmnet.control(epsnr = 1e-14, mxitnr = 500)
run("converged", list(thresh = if (settings$family == "cox") 1e-16 else 1e-20, maxit = 1e6))
