# laplace.R LIBRARY DATA TURNS: times TMB's Laplace marginal and its gradient, as ../laplace.c does.
suppressMessages(library(TMB))
args <- commandArgs(trailingOnly = TRUE)
dyn.load(args[1])
d <- jsonlite::fromJSON(args[2])
data <- list(y = d$y, log_exposure = log(d$E), node1 = d$node1 - 1L, node2 = d$node2 - 1L,
             scaling_factor = d$scaling_factor)
model <- MakeADFun(data, list(own = 0 * d$E, spatial = 0 * d$E, p = d$q[1, ]), DLL = "bym2",
                   random = c("own", "spatial"), random.start = expression(last.par[random]),
                   silent = TRUE)

# Each evaluation starts from the mode at the other point.
evaluate <- function(k) c(model$fn(d$q[k, ]), model$gr(d$q[k, ]))
turn <- function() {
  start <- Sys.time()
  evaluate(2)
  evaluate(1)
  as.numeric(Sys.time() - start, units = "secs") / 2
}
seconds <- min(replicate(1 + as.integer(args[3]), turn()))
# TMB counts the constant of the Gaussian integral, which the joint density leaves out.
results <- evaluate(1) + c(d$N * log(2 * pi), 0, 0, 0)
line <- list(row = "laplace", peer = "TMB", seconds = seconds, results = results)
cat(jsonlite::toJSON(line, auto_unbox = TRUE, digits = NA), "\n", sep = "")
