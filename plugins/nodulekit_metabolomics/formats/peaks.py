"""What the tables of untargeted metabolomics share: a row per peak, and a column per run."""

import re
from collections.abc import Mapping, Sequence
from math import isnan

import numpy as np

from nodulekit import Finding, InputError
from nodulekit.tables import Matrix, parse_numbers
from nodulekit_metabolomics.assay import PATIENT, POOL, Assay, Status, Well, is_pool

RAW_SUFFIX = r"\.(?:mzml|mzxml|mzdata|raw|d|cdf|wiff2?|abf)"
_CONTROL = re.compile(
    r"blank(?![a-z])|(?<![a-z])(blk|qc|quality control|std)(?![a-z])|^standards?(?=[\W_]*\d*$)",
    re.IGNORECASE | re.MULTILINE,
)


def kind_of_run(*descriptions: str) -> str:
    """By a word such as `blank` or `QC` in a run's name or group. `Control` and `standard care` are patients."""
    text = "\n".join(descriptions)
    if is_pool(text):
        return POOL
    control = _CONTROL.search(text)
    return control[0].lower() if control else PATIENT


def peak_labels(masses: Sequence[str], times: Sequence[str], per_minute: int = 1) -> list[str]:
    """Such as `150.1278@3.19`. A peak's number alone would match another peak in the next analysis."""
    labels = []
    for mz, time in zip(_floats(masses), _floats(times), strict=True):
        moment = "" if isnan(time) else f"@{time / per_minute:.2f}"
        labels.append("" if isnan(mz) else f"{mz:.4f}{moment}")
    return labels


def _floats(texts: Sequence[str]) -> list[float]:
    try:
        return list(map(float, texts))
    except ValueError:
        return list(parse_numbers(texts).values)


def from_matrix(matrix: Matrix, wells: Sequence[Well], names: Sequence[str], unit: str | None) -> Assay:
    """What was not detected is 0, as in every other format: left missing, it would pass for a typical value."""
    for why in matrix.unread.values():
        raise InputError(why)
    values = np.where(np.isnan(matrix.values) & (matrix.censoring < 0), 0, matrix.values)
    status = np.full(values.shape, Status.VALID, np.int8)
    status[np.isnan(values)] = Status.NOT_MEASURED
    status[(matrix.censoring < 0) | (values == 0)] = Status.BELOW_LOD
    status[matrix.censoring > 0] = Status.ABOVE_ULOQ
    empty = np.flatnonzero((status == Status.BELOW_LOD.value).all(axis=1)).tolist()
    findings = [Finding(wells[row].sample_id, "has no peak at all; run it again", code="no-peaks") for row in empty]
    return Assay(matrix.source, wells, names, values, status, unit, findings=findings, notes=matrix.notes)


def run_well(name: str, position: int, details: Mapping[str, str] = {}) -> Well:
    return Well(name, f"sample {position + 1}", kind_of_run(name, *details.values()), details=details)
