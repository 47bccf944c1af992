"""Which of a scorer's features or conditions an Observation is about. The modality's reader then judges its value."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from nodulekit import Feature, ModelCard, column_concept
from nodulekit.vocabulary import YES_NO, conversion_factor, name_key, split_unit
from nodulekit_fhir.resources import Concept, Observation, Span, Statement
from nodulekit_fhir.sources import UNSTATED, Doubt, Source
from nodulekit_fhir.terminology import (
    CONCEPTS,
    FEATURES,
    LOINC,
    SNOMED,
    SNOMED_CONCEPTS,
    are_other_units,
    concept_of,
    from_ucum,
    loinc_of,
    own_code,
)

Cell = float | bool | str | None

_IN_BLOOD = re.compile(r"(.* in (?:serum|plasma|blood).*?)(?: by (?:immunoassay|\w+ count))?", re.IGNORECASE)


class Target(NamedTuple):
    modality: str
    feature: Feature
    is_condition: bool


@dataclass(frozen=True)
class Reading:
    """One cell of a sample."""

    modality: str
    test: str
    column: str
    cell: Cell
    unit: str = ""
    is_wanted: bool = True
    """False if it is only offered to the modality's reader, which may derive a feature from it."""
    is_condition: bool = False
    is_own: bool = False
    """Whether it shows that the modality was measured. A diameter does not show that there is a radiomics panel."""
    is_cell: bool = False
    """Whether our own code names its column, so that it is read just as a table's cell is."""
    doubts: tuple[Doubt, ...] = ()
    source: Source = UNSTATED

    @property
    def moment(self) -> Span | None:
        return self.source.moment

    @property
    def where(self) -> str:
        return self.source.where

    @property
    def is_feature(self) -> bool:
        return self.is_wanted and not self.is_condition

    @property
    def has_number(self) -> bool:
        return isinstance(self.cell, float | int) and not isinstance(self.cell, bool)

    @property
    def answer(self) -> str:
        """The cell in words, with every spelling of yes and no as those two."""
        text = f"{self.cell:.12g}" if self.has_number else str(self.cell).strip().lower()
        if text in YES_NO:
            return "yes" if YES_NO[text] else "no"
        return "" if self.cell is None else text

    @property
    def meaning(self) -> tuple[str, ...]:
        """Equal for results that say the same. A yes means one thing under `Male`, and another under `Female`."""
        asks_a_question = self.test == "sex" and self.answer in ("yes", "no")
        return self.answer, self.unit if self.has_number else "", self.column if asks_a_question else ""


class Matcher:
    def __init__(self, card: ModelCard) -> None:
        self._targets: dict[tuple[str, str], list[Target]] = {}
        dense = {name: modality for name, modality in card.modalities.items() if not modality.records}
        self._widths = {name: len(modality.features) for name, modality in dense.items()}
        self._with_vocabulary = [name for name, m in dense.items() if any(f.concept for f in m.features)]
        self._concept = cache(lambda name, header: column_concept(header, dense[name]))
        for name, modality in dense.items():
            for feature in modality.features:
                self._add(Target(name, feature, is_condition=False))
            for condition in modality.conditions:
                self._add(Target(name, condition, is_condition=True))

    def readings(self, observation: Observation, where: str) -> Iterator[Reading]:
        for statement in observation.statements:
            cell, unit = statement.cell, statement.quantity.plain_unit
            doubts: tuple[Doubt, ...] = ()
            if rival := _rival_unit(statement):
                message = f"{where}: its unit is given both as {rival!r} and as {unit!r}; keep only the true one"
                cell, doubts = f"{cell} {rival} or {unit}", (Doubt("fhir-two-units", message, refuses=True),)
            for reading in self._read(statement.code, cell, unit):
                yield replace(reading, doubts=doubts) if doubts else reading

    def of_concept(self, concept: str, cell: Cell, unit: str = "") -> list[Reading]:
        return [_reading(target, cell, unit) for target in self._find("concept", [concept])]

    def restated(self, modality: str, concept: str, cell: Cell, unit: str, source: Source) -> list[Reading]:
        """A value that follows from others, for one modality. It does not show that this was measured."""
        readings = self.of_concept(concept, cell, unit) + self._offered([concept], cell, unit)
        return [replace(reading, source=source) for reading in readings if reading.modality == modality][:1]

    def measured(self, readings: Sequence[Reading]) -> list[str]:
        """The modalities that have an Observation of their own, or else half their features."""
        stated = [reading for reading in readings if reading.is_feature and reading.cell is not None]
        own = {reading.modality for reading in readings if reading.is_own}
        counts = Counter(reading.modality for reading in stated)
        return [name for name, width in self._widths.items() if name in own or 2 * counts[name] >= width]

    def _add(self, target: Target) -> None:
        feature = target.feature
        stem, concept = split_unit(feature.name)[0], concept_of(feature)
        keys = {(FEATURES, own_code(target.modality, feature.name)), ("name", name_key(feature.name))}
        if feature.scale == "linear":  # an assay's own log scale is not what a laboratory reports
            keys |= {("name", name_key(stem)), ("concept", concept or name_key(stem))}
            keys |= {("name", name_key(concept or stem)), (LOINC, loinc_of(feature) or "")}
        for key in keys - {(LOINC, "")}:
            self._targets.setdefault(key, []).append(target)

    def _read(self, code: Concept, cell: Cell, unit: str) -> list[Reading]:
        if cells := self._cells(code.codes(FEATURES), cell, unit):
            return [replace(reading, is_cell=True, is_own=not reading.is_condition) for reading in cells]
        loincs = code.codes(LOINC)
        concepts = [CONCEPTS[loinc] for loinc in loincs if loinc in CONCEPTS]
        concepts += [SNOMED_CONCEPTS[one] for one in code.codes(SNOMED) if one in SNOMED_CONCEPTS]
        if targets := self._find(LOINC, loincs) or self._find("concept", concepts):
            return self._owned([_reading(target, cell, unit) for target in targets])
        if concepts:
            return self._owned(self._offered(concepts, cell, unit))
        offered = self._offered(list(_clear_words(code)) if loincs else code.words, cell, unit)
        named = [
            _reading(target, cell, unit)
            for target in self._find("name", [name_key(word) for word in code.words])
            if all(target.modality != reading.modality for reading in offered)
            # Under another LOINC code, the same name is another test: albumin in urine, say.
            and not (loincs and concept_of(target.feature) in CONCEPTS.values())
        ]
        # A routine test that shares its name with one feature does not show that a whole panel was run.
        return [*self._owned(offered), *named] if loincs else self._owned([*offered, *named])

    def _cells(self, codes: list[str], cell: Cell, unit: str) -> list[Reading]:
        """Our own code names a modality and a column, in any spelling that the modality's reader knows."""
        if targets := self._find(FEATURES, codes):
            return [_reading(target, cell, unit or target.feature.unit or "") for target in targets]
        for modality, _, column in (code.partition(".") for code in codes):
            if modality in self._with_vocabulary:
                header, stated = (f"{column} ({unit})", unit) if unit else (column, split_unit(column)[1] or "")
                offered = [one for one in self._offered([column], cell, unit) if one.modality == modality]
                return [replace(one, column=header, cell=cell, unit=stated) for one in offered]
        return []

    def _offered(self, words: Sequence[str], cell: Cell, unit: str) -> list[Reading]:
        """What each modality's own vocabulary makes of these names, so that all spellings of a test are rivals."""
        readings = []
        for name in self._with_vocabulary:
            for word in words:
                header = f"{word} ({unit})" if unit else word
                concept = self._concept(name, header)
                meant = concept or self._concept(name, word) or ""  # a feature in a wrong unit must refuse its row
                wanted = [target for target in self._find("concept", [meant]) if target.modality == name]
                if unit and any(target.feature.categories for target in wanted):  # a density in g/cm2 is no nodule type
                    continue
                stated = unit or split_unit(word)[1] or ""
                if wanted and (stated or cell is None):
                    readings.append(_reading(wanted[0], cell, stated))
                elif wanted:  # the word stays, since it may ask a question: "Male"
                    readings.append(Reading(name, meant, header, cell, is_condition=wanted[0].is_condition))
                elif concept:
                    readings.append(Reading(name, concept, header, cell, unit, is_wanted=False))
                else:
                    continue
                break
        return readings

    def _owned(self, readings: list[Reading]) -> list[Reading]:
        features = (reading.modality for reading in readings if reading.is_feature and reading.cell is not None)
        narrowest = min(features, key=self._widths.__getitem__, default=None)
        return [replace(reading, is_own=reading.modality == narrowest) for reading in readings]

    def _find(self, kind: str, keys: list[str]) -> list[Target]:
        return next(filter(None, (self._targets.get((kind, key)) for key in keys)), [])


def _rival_unit(statement: Statement) -> str | None:
    """A unit, stated elsewhere in the result, that is not the one in which we would read it."""
    quantity, code = statement.quantity, statement.code
    if quantity.value is None or statement.cell is None:
        return None
    in_title = None if code.codes(FEATURES) else split_unit(code.text)[1]
    others = filter(None, [quantity.unit, from_ucum(quantity.code), in_title])
    return next((other for other in others if are_other_units(other, quantity.plain_unit)), None)


def _clear_words(code: Concept) -> Iterator[str]:
    """The names that say what was examined, which alone can be trusted under a LOINC code that we do not know."""
    for word in code.words:
        if match := _IN_BLOOD.fullmatch(word):
            yield match[1]
        elif "nodule" in word.lower():
            yield word


def _reading(target: Target, cell: Cell, unit: str) -> Reading:
    """Under the feature's own name once the units agree; else under one that states the Observation's, if any."""
    feature = target.feature
    stem, factor = feature.concept or split_unit(feature.name)[0], conversion_factor(unit, feature.unit or "")
    if factor and factor != 1 and isinstance(cell, float):
        cell, factor = float(f"{cell * factor:.12g}"), 1
    if factor == 1 or cell is None:
        column, unit = feature.name, feature.unit or ""
    else:
        column = f"{stem} ({unit})" if unit else stem
    test = feature.concept or feature.name
    return Reading(target.modality, test, column, cell, unit, is_condition=target.is_condition)
