"""The bootstrap beside R's pROC, and what the report adds to `train`."""

import pkgutil
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from unittest.mock import patch

import numpy as np

import nodulekit
from nodulekit import stats
from tests.benchmarks.harness import cpu_time, from_debian, reference_data, run, show

PROC = """
suppressMessages(library(pROC))
d <- read.csv(commandArgs(TRUE)[1])
r <- roc(d$y, d$score, levels = c(0, 1), direction = "<")
seconds <- Inf
for (i in 1:3) {
  took <- system.time(ci <- ci.auc(r, method = "bootstrap", boot.n = 2000, progress = "none"))
  seconds <- min(seconds, took[1] + took[2])
}
cat(seconds, ci[1], ci[3])
"""
REPORTING = {
    "nodulekit.workflows.train": ("audit", "measure", "odds_ratios", "leave_sites_out", "ReportData.of"),
    "nodulekit.workflows.trained": ("write_report",),
}


def bootstrap(folder):
    from_debian("r-cran-proc")
    rng = np.random.default_rng(7)
    y = (rng.random(1000) < 0.4).astype(int)
    score = rng.normal(y)
    np.savetxt(folder / "scores.csv", np.c_[y, score], delimiter=",", header="y,score", comments="")
    (folder / "proc.R").write_text(PROC)
    theirs, *limits = map(float, run("Rscript", folder / "proc.R", folder / "scores.csv").stdout.split())
    np.testing.assert_allclose(stats.bootstrap_auc(y, score)[1:], limits, atol=0.005)
    ours = cpu_time(lambda: stats.bootstrap_auc(y, score), calls=10)
    show("2,000 bootstrap replicates, n = 1,000", ours, "pROC", theirs, "20")


def print_reporting_time(study, out):
    """Train in this process, timing every call that exists only for the report, with the imports it makes."""
    spent = []

    def timed(function):
        @wraps(function)
        def call(*args, **kwargs):
            start = time.process_time()
            result = function(*args, **kwargs)
            spent.append(time.process_time() - start)
            return result

        return call

    with ExitStack() as stack:
        for target in (f"{module}.{name}" for module, names in REPORTING.items() for name in names):
            stack.enter_context(patch(target, timed(pkgutil.resolve_name(target))))
        nodulekit.train(study, out, jobs=1)
    print(sum(spent))


def report(folder):
    result = run(sys.executable, "-m", __spec__.name, reference_data() / "data/cohorts/zhao_ipn", folder / "out")
    added = float(result.stdout)
    show("The report on zhao_ipn", added, "the rest of `train`", result.cpu - added, "4")


if __name__ == "__main__":
    if sys.argv[1:]:
        print_reporting_time(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            bootstrap(Path(scratch))
            report(Path(scratch))
