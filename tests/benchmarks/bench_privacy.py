"""Membership inference: can someone with a patient's values and diagnosis tell whether a scorer was trained on them?

The figure is the AUC with which members are told from others of the same population and class; 0.5 is chance.
"""

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import nodulekit
from nodulekit import ModalityConfig, Study

MODELS = {"ensemble": ["ensemble"], "logistic": ["impute", "zscore", "logistic"]}
REPEATS = {30: 20, 300: 4, 3000: 1}
FEATURES = 20


def cohort(patients, seed):
    """Half malignant, with a signal in five of the features."""
    label, values = np.arange(patients) % 2, np.random.default_rng(seed).normal(size=(patients, FEATURES))
    values[:, :5] += 0.7 * label[:, None]
    return {"samples": pd.DataFrame({"label": label}), "lab": pd.DataFrame(values).add_prefix("m")}


def attacks(steps, patients, seed):
    """By how sure the scorer is of the true class; and by how much surer than a scorer of other patients is."""
    config = Study(modalities={"lab": ModalityConfig(model=steps)})
    members, others, public = (cohort(patients, [seed, part]) for part in range(3))
    scorers = [nodulekit.train(frames, config=config, validate=False).scorer for frames in (members, public)]
    label = np.tile(members["samples"].label, 2)
    log_odds = [logit(np.concatenate([scorer.score(own).risk for own in (members, others)])) for scorer in scorers]
    target, reference = (own / own.std() * (2 * label - 1) for own in log_odds)
    is_member = np.repeat([1, 0], patients)
    return [
        np.mean([roc_auc_score(is_member[label == kind], evidence[label == kind]) for kind in (0, 1)])
        for evidence in (target, target - reference)
    ]


if __name__ == "__main__":
    print("| Patients | Model | The scorer alone | With a reference scorer |\n|---|---|---|---|")
    for patients, repeats in REPEATS.items():
        for name, steps in MODELS.items():
            alone, compared = np.mean([attacks(steps, patients, seed) for seed in range(repeats)], axis=0)
            print(f"| {patients:,} | `{name}` | {alone:.2f} | {compared:.2f} |", flush=True)
