"""Each modality's share of the way from the prevalence to the risk."""

from math import comb

import numpy as np

from nodulekit.advice.odds import logit
from nodulekit.schema.combination import Combination
from nodulekit.schema.features import Floats, Ints


def shapley_values(risks: Floats, has: Ints, prevalence: float) -> Floats:
    """Per row and modality, its mean gain in log-odds over all orders of arrival (Shapley, 1953).

    `risks` has a column per non-empty combination. One that gives no risk tells nothing, and is worth the prevalence.
    """
    worth = np.pad(np.nan_to_num(logit(risks) - logit(prevalence)), ((0, 0), (1, 0)))
    values = np.zeros((len(risks), risks.shape[1].bit_length()))
    for combination in map(Combination, np.unique(has).tolist()):
        rows, size = np.flatnonzero(has == combination), len(combination.positions)
        for position in combination.positions:
            before = combination.minus(position).parts()
            after = np.array([Combination(earlier).plus(position) for earlier in before.tolist()])
            weights = [1 / (size * comb(size - 1, earlier.bit_count())) for earlier in before.tolist()]
            values[rows, position] = (worth[np.ix_(rows, after)] - worth[np.ix_(rows, before)]) @ weights
    return values
