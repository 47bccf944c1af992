"""In which columns a missing value is ordinary, so that it raises no flag."""

from collections.abc import Sequence

import numpy as np

from nodulekit.export.guards import is_size
from nodulekit.schema.features import Bools, Feature, Ints
from nodulekit.steps import MIN_PATIENTS

RARE_GAPS = 0.004
"""The share of ordinary rows that all modalities together may flag for a gap."""


def gaps_are_ordinary(gaps: Bools, columns: Sequence[Feature], patient: Ints, modalities: int) -> Bools:
    """Per column, from the missing cells of the rows that have the modality."""
    allowed = RARE_GAPS / modalities
    ordinary: Bools = np.asarray(gaps.any(axis=0))
    if _are_scattered(gaps, patient, allowed):
        return np.asarray(ordinary | [not is_size(column) for column in columns])
    # A few gaps do not make a gap ordinary: the fullest columns keep their flag, while it stays rare.
    flagged_rows = np.zeros(len(gaps), bool)
    for at in sorted(np.flatnonzero(ordinary).tolist(), key=lambda at: (gaps[:, at].sum(), columns[at].name)):
        if (flagged_rows | gaps[:, at]).mean() <= allowed:
            flagged_rows |= gaps[:, at]
            ordinary[at] = False
    return ordinary


def _are_scattered(gaps: Bools, patient: Ints, allowed: float) -> bool:
    """Whether any column may be the next to have one, as on a wide panel.

    A new patient has a gap in a so far complete column about as often as a known one has a column's only gap.
    """
    gaps = gaps[:, gaps.any(axis=0)]
    first = patient[gaps.argmax(axis=0)]
    is_one_patients = ~(gaps & (patient[:, None] != first)).any(axis=0)
    alone = len(np.unique(first[is_one_patients]))
    return bool(alone >= max(MIN_PATIENTS, allowed * len(np.unique(patient))))
