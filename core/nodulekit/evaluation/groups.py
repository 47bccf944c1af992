"""The ways to divide a cohort: by sample-sheet column, assay batch, nodule size and nodule type."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import compress, islice, pairwise
from typing import NamedTuple

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.variables import columns, nodule_size
from nodulekit.schema.features import Feature, Floats, Ints
from nodulekit.tables import parse_numbers
from nodulekit.tables.features import MAX_NUMBERED_LEVELS, as_categories
from nodulekit.tables.names import whole
from nodulekit.vocabulary import name_key, text_key

NOT_STATED = "not stated"
_DESIGN = ("site", "batch")
_SIZE_BANDS_MM = (6, 10, 20)
_OUTCOME = re.compile(r"stage|tnm|histolog|patholog|diagnos|subtype|outcome|malignan|cancer.?(type|status)|label", re.I)
_NO_CANCER = {"benign", "none", "not applicable", "control", "healthy", "normal", "no cancer"}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Grouping(NamedTuple):
    name: str
    levels: Sequence[str]
    codes: Ints
    """Each row's level; -1 for none."""
    outcome_of: int | None = None
    """The label of the class that it describes, if it describes one class alone, as stage does."""

    @classmethod
    def of_feature(cls, feature: Feature, values: Floats) -> "Grouping":
        return cls(feature.name, feature.categories or (), np.nan_to_num(values, nan=-1).astype(np.int64))

    @property
    def with_gaps(self) -> "Grouping":
        """With the rows that have no level as a level of their own."""
        if self.codes.min() >= 0:
            return self
        return Grouping(self.name, [*self.levels, NOT_STATED], np.where(self.codes < 0, len(self.levels), self.codes))

    def largest(self, most: int) -> "Grouping":
        """With the smallest levels merged, so that at most this many remain."""
        if len(self.levels) <= most:
            return self
        sizes = np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))
        kept = np.sort(np.argsort(-sizes, kind="stable")[: most - 1])
        codes = np.where(np.isin(self.codes, kept), np.searchsorted(kept, self.codes), most - 1)
        levels = [*(self.levels[at] for at in kept), f"{len(self.levels) - len(kept)} others"]
        return self._replace(levels=levels, codes=np.where(self.codes < 0, -1, codes))


def from_text(name: str, cells: Sequence[str]) -> Grouping:
    texts, position, counts = np.unique([whole(cell) for cell in cells], return_inverse=True, return_counts=True)
    levels, codes = as_categories(texts.tolist(), counts)
    return Grouping(name, levels, np.nan_to_num(codes, nan=-1).astype(np.int64)[position])


def _from_numbers(name: str, values: Floats, edges: Sequence[float] | None = None, dates: bool = False) -> Grouping:
    """Bands that are closed on the right; by default quarters."""
    known = np.isfinite(values)
    cuts = np.unique(np.quantile(values[known], [0.25, 0.5, 0.75], method="lower") if edges is None else edges)
    shown = [str(np.datetime64(int(cut), "D")) if dates else f"{cut:.4g}" for cut in cuts]
    levels = [f"up to {shown[0]}", *(f"over {a}, up to {b}" for a, b in pairwise(shown)), f"over {shown[-1]}"]
    return Grouping(name, levels, np.where(known, np.searchsorted(cuts, values), -1))


def _from_column(name: str, cells: Sequence[str]) -> Grouping | None:
    """None for identifiers and free text."""
    grouping = from_text(name, cells)
    if name in _DESIGN or len(grouping.levels) <= min(MAX_NUMBERED_LEVELS, max(len(cells) // 2, 2)):
        return grouping
    if not re.search(r"(\b|_)id$", name, re.I):
        if not (numbers := parse_numbers(cells)).unread and np.isfinite(numbers.values).any():
            return _from_numbers(name, numbers.values)
        if all(map(_ISO_DATE.match, grouping.levels)):
            try:
                days = np.array([level[:10] for level in grouping.levels], "datetime64[D]").astype(float)
            except ValueError:
                return None
            return _from_numbers(name, np.append(days, np.nan)[grouping.codes], dates=True)
    return grouping if 4 * len(grouping.levels) <= len(cells) else None


def _outcome_of(grouping: Grouping, labels: Floats) -> int | None:
    """Stage and histology follow from the diagnosis. A site that has one class only is a fault of design."""
    if grouping.name in _DESIGN or not {0, 1} <= set(labels):
        return None
    benign, malignant = (grouping.codes[labels == label] for label in (0, 1))
    blank = [-1, *(at for at, level in enumerate(grouping.levels) if text_key(level) in _NO_CANCER)]
    if (benign < 0).all() or (np.isin(benign, blank).mean() >= 0.95 and np.isin(malignant, blank).mean() < 0.5):
        return 1
    if (malignant < 0).all():
        return 0
    shared = np.isin(benign, malignant[malignant >= 0]).mean() > 0.05
    return 1 if _OUTCOME.search(grouping.name) and not shared else None


def sheet_groupings(cohort: Cohort, skip: Collection[str] = ()) -> Iterator[Grouping]:
    """The sheet's columns, unless they are features or point to files; and the batches that files state."""
    settings = "".join(config.model_dump_json() for config in cohort.study.modalities.values())
    predictors = {name_key(n) for c in columns(cohort) for n in (c.feature.name, f"{c.modality}.{c.feature.name}")}
    for name, cells in cohort.sheet.columns.items():
        is_input = f"{{{name}}}" in settings or name_key(name) in predictors
        unwanted = name in ("patient_id", "fold", *skip) or (is_input and name not in _DESIGN)
        if not unwanted and (grouping := _from_column(name, cells)) and len(set(grouping.codes)) > 1:
            yield grouping._replace(outcome_of=_outcome_of(grouping, cohort.sheet.labels))
    for name, assay in cohort.assays.items():
        batches = cohort.batches(name)
        if len(set(assay.features.batches.values())) > 1 and batches != list(cohort.sheet.column("batch")):
            yield from_text(f"{name} batch", batches)


def nodule_groupings(cohort: Cohort) -> Iterator[Grouping]:
    """Size bands, and the features that every report of a nodule study divides by."""
    if size := nodule_size(cohort):
        in_mm = size.feature.unit == "mm"
        yield _from_numbers("size in mm" if in_mm else "size", size.values, _SIZE_BANDS_MM if in_mm else None)
    for concept in ("nodule_type", "sex"):
        found = (c for c in columns(cohort) if c.feature.categories and c.is_one_of(concept))
        yield from (Grouping.of_feature(column.feature, column.values) for column in islice(found, 1))


def combination_name(some: Collection[str], every: Collection[str]) -> str:
    """Short, even with many modalities."""
    lacking = [name for name in every if name not in some]
    if len(some) <= max(3, len(lacking)):
        return " + ".join(some) or "none"
    return f"all but {' and '.join(lacking)}" if lacking else f"all {len(every)} modalities"


def modality_pattern(cohort: Cohort, among: Collection[str] | None = None) -> Grouping:
    """Which modalities each row has."""
    names = [name for name in cohort.assays if among is None or name in among] or list(cohort.assays)
    patterns, codes = np.unique([cohort.assays[name].present for name in names], axis=1, return_inverse=True)
    levels = [combination_name(list(compress(names, has)), names) for has in patterns.T]
    return Grouping("modalities at hand", levels, codes.ravel())
