"""Columns that look known only after the diagnosis. A model that uses one validates well, and fails in the clinic."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.outcomes import names_diagnoses
from nodulekit.schema.features import Bools, Feature, Floats, Records

_AFTERWARDS = re.compile(
    r"\b(stag(e|ing)|[cp]?tnm|ajcc|histo(l|p|t)\w*|histo|patholog\w*|path|cytolog\w*|diagnos[ie]s|diagnosed|dx|outcome"
    r"|(tumou?r|who) grade|differentiation|subtype|invasion|metasta\w*|malignant|malignancy|benign|icd\w*"
    r"|surg(ery|ical)|operat(ion|ed)|post ?op\w*|resect\w*|\w+ectomy|vats|biops\w*|ebus"
    r"|follow(ed)? ?up|fu|f u|surviv\w*|vital status|death|died|dead|deceased|alive|mortality|recurr\w*|relapse\w*"
    r"|progression|treat(ment|ed)|\w*therapy|chemo|adjuvant|sabr|sbrt|management|mdt|discharged?|time to event"
    r"|followed|surveillance|(last|latest|final) (seen|contact|visit|review|ct|scan|size|diameter)|censor(ed)?"
    r"|(days|months|years) (observed|stable)|observation (time|period)|(no|number) of (ct )?(scans|cts)"
    r"|procedure|intervention|oncolog\w*|ihc|immunohisto\w*|stas|lvi|vpi|frozen section)\b"
    r"|^(os|dfs|pfs|rfs|dss)( (months|days|years|time|status|event))?$|^(grade|cancer|lung cancer|cancer type)$"
)
_BEFOREHAND = re.compile(
    r"\b(prior|previous|past|history|hx|family|baseline|pre ?(op\w*|test|treatment|biopsy|surg\w*)|gold|copd|ckd"
    r"|risk|probability|score|age|diagnostics|hormone|oxygen|steroid)\b"
)
_LATER_AGE = re.compile(r"\bage at (death|last|follow|recurr|relapse|surg|operation|resection|treatment)")
_TNM_HEADER = re.compile(r"[cp][TNM]")
_STAGE = re.compile(
    r"(stage )?(I{1,3}|IV)[ABC][123]?|stage \w+|[cp]?T(is|[0-4x][a-c]?)( ?N[0-3x].*)?|[cp]?[NM][0x]", re.I
)
_FEWEST_OF_A_CLASS = 20
_LEAST_GAP = 0.45
"""Between the shares of the two classes in which a column is filled."""
_LEAST_RATIO = 10
"""Or between those shares, for a column that few have at all, as a tumour's markers."""
_FEWEST_EXPECTED = 10
_FEWEST_OF_AN_ASSAY = 4
"""This many columns with the same gaps are a test that some did not have."""
_NEARLY_ALL = 0.98
_MOST_LEVELS = 30


def is_named_for_afterwards(header: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", header)
    words = " ".join(re.findall(r"[^\W\d_]+", spaced)).casefold()
    is_tnm = _TNM_HEADER.fullmatch(header)
    return bool(is_tnm or _LATER_AGE.search(words) or (_AFTERWARDS.search(words) and not _BEFOREHAND.search(words)))


def late_columns(columns: Sequence[Feature], values: Floats, labels: Floats) -> Iterator[tuple[str, str]]:
    """Each such column's name, and why it looks so. A known variable is judged only by its values."""
    known = ~np.isnan(labels)
    values, malignant = values[known], labels[known] == 1
    is_large = min(malignant.sum(), (~malignant).sum()) >= _FEWEST_OF_A_CLASS
    others = []
    for column, own in zip(columns, values.T, strict=True):
        blank = np.isnan(own)
        if not column.concept and is_named_for_afterwards(column.name):
            yield column.name, "by its name"
        elif why := _by_levels(column) or _by_values(column, own[~blank], malignant[~blank]):
            yield column.name, why
        elif is_large:
            others.append((column.name, blank))
    # Only these are counted, so that excluding the columns above brings no new one to light.
    with_same_gaps = Counter(blank.tobytes() for _, blank in others)
    for name, blank in others:
        if why := _by_gaps(blank, malignant, stands_alone=with_same_gaps[blank.tobytes()] < _FEWEST_OF_AN_ASSAY):
            yield name, why


def _by_levels(column: Feature) -> str | None:
    levels = column.categories or ()
    if column.concept or _BEFOREHAND.search(column.name.casefold().replace("_", " ")):
        return None
    stages = [level for level in levels if _STAGE.fullmatch(level)]
    if len(stages) > 1 and 3 * len(stages) >= len(levels) and not all(re.fullmatch(r"T\d", own) for own in levels):
        return "it holds stages"
    return "it holds diagnoses" if names_diagnoses(levels) else None


def _by_gaps(blank: Bools, malignant: Bools, stands_alone: bool) -> str | None:
    emptier, fuller = sorted((~blank[malignant], ~blank[~malignant]), key=np.mean)
    expected = fuller.mean() * len(emptier)
    is_of_one_class = expected >= _FEWEST_EXPECTED and _LEAST_RATIO * emptier.sum() <= expected
    if is_of_one_class or (stands_alone and fuller.mean() - emptier.mean() >= _LEAST_GAP):
        return f"it is filled for {fuller.mean():.0%} of one class and {emptier.mean():.0%} of the other"
    return None


def _by_values(column: Feature, values: Floats, malignant: Bools) -> str | None:
    cases, controls = values[malignant], values[~malignant]
    if min(len(cases), len(controls)) < _FEWEST_OF_A_CLASS:
        return None
    levels, codes = np.unique(values, return_inverse=True)
    shares = np.array(
        [np.bincount(codes[rows], minlength=len(levels)) / rows.sum() for rows in (malignant, ~malignant)]
    )
    if column.categories is None:
        overlap = 1 - abs(shares[0].cumsum() - shares[1].cumsum()).max()
    else:
        overlap = shares.min(axis=0).sum() if len(levels) <= min(_MOST_LEVELS, len(values) / 5) else 1
    if overlap <= 0.1:
        return "it all but repeats the outcome"
    # A mutation may be absent in all benign nodules, but is then a measurement with many values, or a rare one.
    is_one_sided = (shares.max(axis=0) >= _NEARLY_ALL) & (shares.min(axis=0) <= 0.35)
    if len(levels) <= _MOST_LEVELS and is_one_sided.any():
        return "one class nearly always has one value, and the other mostly does not"
    return None


def hindsight_warnings(cohort: Cohort) -> Iterator[str]:
    """For a study of several tables, whose author has already chosen the predictors."""
    for name, assay in cohort.assays.items():
        features = assay.features
        if features.ready_made and not isinstance(features.values, Records):
            labels = np.where(assay.present, cohort.sheet.labels, np.nan)
            if late := list(late_columns(features.columns, features.values, labels))[:5]:
                shown = ", ".join(f"{column!r} ({why})" for column, why in late)
                yield f"{name}: {shown} may be known only after the diagnosis; if so, move it to the sample sheet"
