"""Sorts one table's columns into modalities, by what their headers are known to mean."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from nodulekit.cohort.extraction import Job
from nodulekit.errors import InputError
from nodulekit.registry import registry
from nodulekit.schema.features import Feature
from nodulekit.tables import Table
from nodulekit.tables.features import MAX_NUMBERED_LEVELS
from nodulekit.tables.unit_columns import named_owner, unit_headers
from nodulekit.vocabulary import ANALYTES, is_unit, name_key

CLINICAL, CT, BLOOD, OTHER = "clinical", "ct", "blood", "other"
_OF_THE_PATIENT = re.compile(r"age|sex|bmi|smoking|pack_years|years_since_.*|alcohol|.*cancer|emphysema|copd")
_OF_THE_BLOOD = {analyte.name for analyte in ANALYTES}
_BY_PATTERN = {
    "radiomics": re.compile(r".+[_.](shape(2D)?|firstorder|glcm|glrlm|glszm|gldm|ngtdm)[_.].+|diagnostics_.+", re.I),
    "methylation": re.compile(r"cg\d{8}(_\w+)?"),
}
_OF_THE_SCAN = re.compile(r"(^|[\W_])(mm[23³]?|cm|hu|nodules?|lesion|ct|suv\w*)($|[\W_])", re.IGNORECASE)
_LOBE = re.compile(r"\b([RL][UML]L|lobe|lingular?)\b|(right|left).(upper|middle|lower)", re.IGNORECASE)
_PREFIXED = re.compile(r"(.+?)[.:](.+)")
_HEADERS_AT_ONCE = 100


def plugin_for(modality: str) -> str | None:
    """The plugin that knows the variables of a modality which is not named after one."""
    return CLINICAL if modality in (CT, BLOOD) and CLINICAL in registry().modalities else None


def without_prefix(header: str, modality: str) -> str:
    """`protein.IL6` is the column `IL6` of the modality `protein`."""
    match = _PREFIXED.fullmatch(header)
    return match[2] if match and name_key(match[1]) == name_key(modality) else header


def with_lobes_named(table: Table) -> Table:
    """To a radiologist, a `Site` is where the nodule lies, and no centre of a study."""
    site = table.find("site")
    if site is None or table.find("lobe"):
        return table
    values = [text for text in table.codes(site)[1] if text]
    return table.rename({site: "Lobe"}) if 2 * sum(bool(_LOBE.search(text)) for text in values) > len(values) else table


def concepts_of(headers: Sequence[str]) -> dict[str, str]:
    """What the clinical plugin takes these headers for. Most are unknown, so whole blocks are tried first."""
    if CLINICAL not in registry().modalities or not headers:
        return {}
    if len(headers) > _HEADERS_AT_ONCE:
        blocks = (headers[start : start + _HEADERS_AT_ONCE] for start in range(0, len(headers), _HEADERS_AT_ONCE))
        return {header: concept for block in blocks for header, concept in concepts_of(block).items()}
    with suppress(InputError):
        if not any(_concepts_read(headers)):
            return {}
    found = {}
    for header in headers:
        with suppress(InputError):
            found[header] = next(_concepts_read([header]), None)
    return {header: concept for header, concept in found.items() if concept}


def _concepts_read(headers: Sequence[str]) -> Iterator[str | None]:
    cells = {"sample_id": pa.array(["1"])} | dict.fromkeys(headers, pa.array([None], pa.string()))
    features = Job(registry().modalities[CLINICAL], (), {}).read(Table("the header", cells, np.array([1])))
    return (column.concept for column in features.columns)


def unit_columns(table: Table) -> dict[str, str]:
    """Each column that holds the units of another, and the header of that other; empty if it does not say."""
    holding = ((name, stem) for name, stem in unit_headers(table) if any(map(is_unit, table.codes(name)[1])))
    return {name: named_owner(table, stem) or stem for name, stem in holding}


def modality_of(column: Feature, values: np.ndarray) -> str:
    """An unknown answer or count is taken for part of the history, and an unknown measurement for a test."""
    prefixed = _PREFIXED.fullmatch(column.name)
    if prefixed and (prefix := prefixed[1].lower()) in (*registry().modalities, CT, BLOOD, OTHER):
        return prefix
    for modality, pattern in _BY_PATTERN.items():
        if pattern.fullmatch(column.name):
            return modality
    if column.concept:
        return modality_of_concept(column.concept)
    if _OF_THE_SCAN.search(column.name) and "/" not in column.name:
        return CT
    levels = np.unique(values[np.isfinite(values)])
    is_answer = column.categories is not None or (len(levels) <= MAX_NUMBERED_LEVELS and not (levels % 1).any())
    return CLINICAL if is_answer else OTHER


def modality_of_concept(concept: str) -> str:
    if concept in _OF_THE_BLOOD or concept.endswith("_ratio"):
        return BLOOD
    return CLINICAL if _OF_THE_PATIENT.fullmatch(concept) else CT
