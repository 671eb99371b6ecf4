# Times glmnet on each job folder named on standard input (written by peers.py).
suppressMessages({library(glmnet); library(survival)})
options(warn = -1)

cpu <- function() sum(proc.time()[1:2])

best_time <- function(call, budget) {
  best <- Inf
  spent <- 0
  repeat {
    calls <- 0
    began <- cpu()
    while ((elapsed <- cpu() - began) < 0.03) {
      result <- call()
      calls <- calls + 1
    }
    best <- min(best, elapsed / calls)
    spent <- spent + elapsed
    if (spent >= budget) return(list(seconds = best, result = result))
  }
}

run <- function(folder) {
  read <- function(name) {
    file <- file.path(folder, name)
    if (file.exists(file)) readBin(file, "double", file.size(file) / 8)
  }
  job <- as.list(read.dcf(file.path(folder, "job"))[1, ])
  y <- read("y")
  n <- length(y)
  x <- if (is.null(read("indptr"))) matrix(read("x"), n) else
    Matrix::sparseMatrix(i = read("indices"), p = read("indptr"), x = read("x"), index1 = FALSE,
                         dims = c(n, length(read("scale"))))
  settings <- list(family = job$family, alpha = as.numeric(job$l1_ratio))
  settings$weights <- read("weights")
  if (job$grid == "given") settings$lambda <- read("lambdas")
  if (job$family == "cox") {
    y <- if (is.null(read("start"))) Surv(y, read("event")) else Surv(read("start"), y, read("event"))
    if (!is.null(read("strata"))) y <- stratifySurv(y, read("strata"))
    if (packageVersion("glmnet") >= "5.0") settings$cox.ties <- job$ties
    else if (job$ties == "efron") return("unsupported")
  }
  if (!is.null(read("groups"))) return("unsupported")
  if (job$task == "cv") settings$foldid <- read("folds") + 1
  arguments <- c(list(x = quote(x), y = quote(y)), settings)
  here <- environment()
  call <- function() do.call(if (job$task == "cv") "cv.glmnet" else "glmnet", arguments, envir = here)

  gc()
  timed <- best_time(call, as.numeric(job$budget))
  fit <- if (job$task == "cv") timed$result$glmnet.fit else timed$result
  intercept <- if (is.null(fit$a0)) 0 else fit$a0
  writeBin(c(rbind(fit$lambda, intercept, as.matrix(fit$beta))), file.path(folder, "answer"))
  format(timed$seconds, digits = 6)
}

jobs <- file("stdin", "r")
cat("glmnet ", packageDescription("glmnet")$Version, "\n", sep = "")
while (length(folder <- readLines(jobs, 1))) {
  reply <- tryCatch(run(folder), error = function(e) paste("failed:", conditionMessage(e)))
  cat(gsub("\n", " ", reply), "\n", sep = "")
  flush(stdout())
}
