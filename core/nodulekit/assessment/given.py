"""The values that a scan cannot supply, checked by the readers that will take them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any, NamedTuple

from nodulekit.cohort.extraction import Job
from nodulekit.errors import InputError, Problems
from nodulekit.features.matching import match_columns
from nodulekit.registry import registry
from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Feature, limits_of
from nodulekit.scoring.table_inputs import table_job, table_of_rows
from nodulekit.tables.workbooks import cell_text

SETTINGS = ("screening", "incidental")
_OF_ONE_NODULE = re.compile(r"(\d+):(.+)")


class Stated(NamedTuple):
    """One value, spelt as a table's header and cell would be."""

    name: str
    text: str
    column: Feature
    """As its reader describes it."""
    value: float | str | None
    """As it was understood: a number or a level. None is unknown."""


@dataclass(frozen=True)
class Given:
    setting: str | None
    values: Mapping[int | None, Mapping[str, Stated]]
    """By a nodule's number, or None for all; then by concept, or by name where there is none."""

    def of(self, number: int) -> dict[str, Stated]:
        return {**self.values.get(None, {}), **self.values.get(number, {})}


def read_given(given: Mapping[str, Any], cards: Sequence[ModelCard]) -> Given:
    """A name that nothing knows is an error, since a misspelt risk factor would otherwise be lost."""
    setting, problems = None, Problems()
    values: dict[int | None, dict[str, Stated]] = {}
    for key, value in given.items():
        text = "" if value is None else cell_text(value)
        numbered = _OF_ONE_NODULE.fullmatch(key)
        number, name = (int(numbered[1]), numbered[2]) if numbered else (None, key)
        if key.casefold() == "setting":
            setting = text.casefold()
            if setting not in SETTINGS:
                problems.append(f"--given {key}={text}: the setting is screening or incidental")
            continue
        with problems.gathering():
            stated = _understood(name, text, cards)
            rival = values.setdefault(number, {}).setdefault(stated.column.concept or name, stated)
            if rival is not stated:
                problems.append(f"--given {rival.name} and {name} are the same thing; keep one")
    problems.raise_any()
    return Given(setting, values)


def _understood(name: str, text: str, cards: Sequence[ModelCard]) -> Stated:
    where = f"--given {name}={text}"
    for job in _readers(cards):
        read = job.read(table_of_rows([{name: text or None}], "--given"))
        if not (read.columns and read.columns[0].concept):
            continue
        column, number = read.columns[0], float(read.matrix[0, 0])
        refusals = [finding for finding in read.findings if finding.refuses]
        if any(finding.code == "no-unit" for finding in refusals):
            raise InputError(f"{where}: has no unit; put it in the name, as in diameter_mm or albumin_g_l")
        if refusals:
            why = refusals[0].text.partition(": ")[2] or refusals[0].text
            raise InputError(f"{where}: {why.replace('the cell empty', 'it out')}")
        if isnan(number):
            return Stated(name, text, column, None)
        [lowest], [highest] = limits_of([column])
        if not lowest <= number <= highest:
            raise InputError(f"{where}: is not a possible value; check it and its unit")
        return Stated(name, text, column, column.categories[int(number)] if column.categories else number)
    spellings = [Feature(name=name), Feature(name=re.split("[.:]", name, maxsplit=1)[-1])]
    for modality in (modality for card in cards for modality in card.modalities.values()):
        if any(match_columns(modality.columns, spellings)):
            return Stated(name, text, spellings[0], text or None)
    raise InputError(f"{where}: no scorer or guideline knows {name!r}; leave it out to see the names that they need")


def _readers(cards: Sequence[ModelCard]) -> Iterator[Job]:
    """Those of the guidelines and the published formulas, which know the variables of patients and nodules."""
    plugins = registry()
    guidelines = [plugins.guidelines[name] for name in plugins.guidelines]
    options = {own.modality: own.options for own in guidelines if own.modality in plugins.modalities}
    yield from (Job(plugins.modalities[name], (), own) for name, own in options.items())
    for modality in (own for card in cards if card.published for own in card.modalities.values()):
        if modality.plugin not in options:
            yield table_job(modality)
