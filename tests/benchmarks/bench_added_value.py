"""How often a blood test is said to add to clinical and CT data whose effects interact.

Run `python -m tests.benchmarks.bench_added_value`. It takes about four minutes of CPU.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from nodulekit.evaluation.added_value import added_value
from nodulekit.evaluation.validation import outer_folds
from nodulekit.stats.estimates import Scored
from nodulekit.training.fitting import Fitted
from nodulekit.training.refitting import refitted_risks
from nodulekit.workflows.train import prepare


def interacting_cohort(seed, blood_effect=0.0, n=400):
    """Size matters most in the old and in smokers, which no sum of a clinical and a CT model can express."""
    rng = np.random.default_rng(seed)
    age, size, blood = rng.normal(size=(3, n))
    smokes = rng.random(n) < 0.5
    log_odds = 0.4 * age + 0.5 * size + 1.2 * age * size + np.where(smokes, 0.6, -0.6) * size + blood_effect * blood
    tables = {
        "samples": {"label": (rng.random(n) < expit(log_odds - 0.5)).astype(int)},
        "clinical": {"age": (64 + 7 * age).round(), "smoking": np.where(smokes, "current", "never")},
        "ct": {"diameter_mm": np.exp(2.4 + 0.35 * size).round(1)},
        "blood": {"marker": blood.round(3)},
    }
    ids = [f"s{number:04d}" for number in range(n)]
    return {name: pd.DataFrame({"sample_id": ids, **columns}) for name, columns in tables.items()}


def blood_adds(frames):
    """The comparison that `train` reports, without the exports and the report."""
    _, cohort, plan = prepare(frames, jobs=1)
    folds, (full, baseline) = outer_folds(cohort, 0), np.empty((2, len(cohort.sheet)))
    for fold in np.unique(folds):
        training, held_out = (cohort.take(np.flatnonzero(rows)) for rows in (folds != fold, folds == fold))
        fitted = Fitted.fit(training, plan, 0)
        full[folds == fold] = fitted.predict(held_out)["risk"]
        baseline[folds == fold] = refitted_risks(fitted, training, plan.baseline, held_out)
    return added_value(Scored.of(cohort.sheet.labels, baseline), full, ("blood",), plan.baseline)


def main():
    for title, effect, cohorts in (("Noise", 0.0, 100), ("An odds ratio of 2.7 per SD", 1.0, 20)):
        results = [blood_adds(interacting_cohort(seed, effect)) for seed in range(cohorts)]
        gains = np.array([result.difference.value for result in results])
        significant = np.array([result.p < 0.05 for result in results])
        print(
            f"{title}: of {cohorts} cohorts, significantly better in {np.sum(significant & (gains > 0))} and worse in "
            f"{np.sum(significant & (gains < 0))}; the mean gain in AUC is {gains.mean():.4f}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
