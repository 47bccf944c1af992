"""Stability selection beside `cv.glmnet`, and forward BIC beside `step()`, on the same simulated data and folds.

R takes minutes, so by default it runs a share of the repeats and its time is scaled up; `--all` runs them all.
Selections are compared on the repeats that both ran. `--solvers` runs only the first rows, which need no R: they
show why the SVM and the logistic regression inside the selectors are not scikit-learn's.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from nodulekit.steps import Context
from nodulekit_learners.linear import with_intercept
from nodulekit_learners.logistic import maximise_likelihood
from nodulekit_learners.preparation import standardised
from nodulekit_learners.resampling import LEFT_OUT, draw_subsamples
from nodulekit_learners.selection.elimination import eliminate
from nodulekit_learners.selection.forward import ForwardBic, forward_path
from nodulekit_learners.selection.lasso import StabilitySelection
from nodulekit_learners.svm import signed_design
from tests.benchmarks.harness import cpu_time, from_debian, run, show

IN_R = """
data <- read.csv(commandArgs(TRUE)[1], header = FALSE)
x <- as.matrix(data[-1]); y <- data[[1]]
draws <- as.matrix(read.csv(commandArgs(TRUE)[2], header = FALSE))
suppressMessages(library(glmnet))
spent <- system.time(for (at in seq_len(nrow(draws))) {
    rows <- draws[at, ] >= 0
    %s
    cat(chosen - 1, "\\n")
})
cat(spent[["user.self"]] + spent[["sys.self"]], "\\n")
"""
GLMNET = """fit <- cv.glmnet(x[rows, ], y[rows], family = "binomial", foldid = draws[at, rows] + 1)
    chosen <- which(coef(fit, s = "lambda.1se")[-1] != 0)"""
STEP = """fit <- step(glm(V1 ~ 1, binomial, data[rows, ]), reformulate(colnames(x)), direction = "forward",
                k = log(sum(rows)) + 2, trace = 0)
    chosen <- match(names(coef(fit))[-1], colnames(x))"""


def correlated(rows, columns, effects, seed):
    """Skewed columns in correlated groups of five, of which a few carry signal."""
    rng = np.random.default_rng(seed)
    latent = 0.7 * rng.normal(size=(rows, columns // 5 + 1))[:, np.arange(columns) // 5]
    latent += 0.7 * rng.normal(size=(rows, columns))
    y = rng.random(rows) < expit(0.5 + latent[:, ::5][:, : len(effects)] @ effects)
    return np.exp(0.4 * latent), y.astype(np.int64)


def in_r(code, X, y, draws):
    """CPU seconds per repeat, without starting R or reading the data, and each repeat's columns."""
    with tempfile.TemporaryDirectory() as name:
        script, data, folds = (Path(name) / file for file in ("select.R", "data.csv", "draws.csv"))
        script.write_text(IN_R % code)
        np.savetxt(data, np.column_stack([y, X]), delimiter=",")
        np.savetxt(folds, draws, "%d", ",")
        *lines, spent = run("Rscript", script, data, folds).stdout.splitlines()
    return float(spent) / len(draws), [list(map(int, line.split())) for line in lines]


def stability_selection(repeats):
    X, y = correlated(341, 263, np.linspace(1, 0.3, 10), seed=1)
    context = Context.for_arrays(X, y)
    shared = StabilitySelection(repeats).fit(X, y, context)
    ours = cpu_time(lambda: StabilitySelection().fit(X, y, context), repeats=1)
    each, chosen = in_r(GLMNET, X, y, draw_subsamples(y, context.patient, 0.8, repeats, 0, 10))
    show("Stability selection, 341 x 263, 1,000 subsamples", ours, "`cv.glmnet`", each * 1000, "5")
    times = np.bincount(np.concatenate(chosen).astype(int), minlength=X.shape[1])
    kept, differing = np.flatnonzero(times / repeats > 0.8), np.abs(shared.scores_ * repeats - times)
    assert list(shared.kept_) == list(kept), (shared.kept_, kept)
    return f"Both keep the same {len(kept)} columns; counts differ by {differing.sum():.0f} in {times.sum()} picks."


def forward_bic(repeats):
    X, y = correlated(3500, 60, np.linspace(0.8, 0.15, 10), seed=2)
    context = Context.for_arrays(X, y)
    ours = cpu_time(lambda: ForwardBic().fit(X, y, context), repeats=1)
    draws = draw_subsamples(y, context.patient, 0.7, repeats, 0)
    each, chosen = in_r(STEP, X, y, draws)
    show("Forward BIC, 3,500 x 60, 100 splits", ours, "`step()`", each * 100, "30")
    assert chosen == [forward_path(standardised(X)[rows], y[rows], 2).order for rows in draws != LEFT_OUT]
    return f"Both add the same columns in the same order in all {repeats} splits."


def solvers():
    """Recursive elimination takes 200 such paths, and forward selection thousands of such regressions."""
    X, y = correlated(341, 50, np.linspace(1, 0.3, 10), seed=1)
    Z = standardised(X)
    ours = cpu_time(lambda: eliminate(signed_design(Z, y), np.arange(50, 0, -1), 1.0), calls=5)
    theirs = cpu_time(lambda: RFE(LinearSVC(), n_features_to_select=1).fit(Z, y))
    show("One path of SVM elimination, 341 x 50", ours, "`RFE(LinearSVC())`", theirs)
    ours = cpu_time(lambda: maximise_likelihood(with_intercept(Z[:, :10]), y, penalty=1), calls=100)
    theirs = min(
        cpu_time(partial(LogisticRegression(solver=solver, tol=1e-8).fit, Z[:, :10], y), calls=100)
        for solver in ("lbfgs", "newton-cholesky")
    )
    show("One logistic regression, 341 x 10", ours, "`LogisticRegression`", theirs)


if __name__ == "__main__":
    with threadpool_limits(1):
        solvers()
    if "--solvers" in sys.argv:
        sys.exit()
    from_debian("r-cran-glmnet")
    everything = "--all" in sys.argv
    with threadpool_limits(1):
        agreement = [stability_selection(1000 if everything else 100), forward_bic(100 if everything else 5)]
    print(*agreement, sep="\n")
