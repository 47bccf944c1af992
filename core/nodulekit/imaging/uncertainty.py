"""How far a measured size may be from another reading of the same nodule."""

from math import exp
from typing import NamedTuple

import numpy as np

Z_95 = 1.96

# The volume's coefficient of variation by diameter, from QIBA's small-nodule profile (2023). It is never fitted here.
_VOLUME_CV = {6: 0.29, 7: 0.23, 8: 0.19, 9: 0.16, 10: 0.14, 11: 0.12, 12: 0.11}
_DIAMETER_ERROR_MM = 1.73  # the 95% limits between readers (Revel et al., Radiology 231:453, 2004)
_DIAMETER_ERROR_SHARE = 0.25  # a larger nodule's edge is less regular; from clicks against LIDC's readers


class Interval(NamedTuple):
    """The 95% limits of a measure."""

    low: float
    high: float

    def spans(self, limit: float) -> bool:
        """Whether the measure is too close to this limit to say on which side it lies."""
        return self.low < limit <= self.high


def volume_cv(diameter_mm: float) -> float:
    """The coefficient of variation of a volume over repeated scans. Beyond the table, its nearest end holds."""
    return float(np.interp(diameter_mm, list(_VOLUME_CV), list(_VOLUME_CV.values())))


def volume_interval(volume_mm3: float, diameter_mm: float) -> Interval:
    factor = exp(Z_95 * volume_cv(diameter_mm))
    return Interval(volume_mm3 / factor, volume_mm3 * factor)


def diameter_interval(diameter_mm: float) -> Interval:
    error = max(_DIAMETER_ERROR_MM, _DIAMETER_ERROR_SHARE * diameter_mm)
    return Interval(max(diameter_mm - error, 0.0), diameter_mm + error)
