"""Patient-grouped, stratified folds."""

import numpy as np

from nodulekit.schema.features import Ints


def deal_folds(y: Ints, patient: Ints, count: int, seed: int) -> Ints:
    """Shuffle the patients and deal them round the folds, class by class, so that no fold misses its share."""
    _, member = np.unique(patient, return_inverse=True)
    share_malignant = np.bincount(member, weights=y) / np.bincount(member)
    shuffled = np.random.default_rng(seed).permutation(len(share_malignant))
    order = shuffled[np.argsort(share_malignant[shuffled], kind="stable")]
    folds = np.empty(len(order), np.int64)
    folds[order] = np.arange(len(order)) % count
    return folds[member]
