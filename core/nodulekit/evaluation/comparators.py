"""What `--compare` names: a scorer, nodule size alone, or a column of scores."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.digest import training_digest
from nodulekit.errors import InputError, Problems, listed
from nodulekit.evaluation.inputs import handling
from nodulekit.evaluation.scored import Comparator
from nodulekit.evaluation.variables import nodule_size
from nodulekit.features.matching import match_ids
from nodulekit.files import stem
from nodulekit.registry import registry
from nodulekit.schema.features import Floats, take_rows
from nodulekit.scoring.batch import Batch
from nodulekit.scoring.scorer import Scorer
from nodulekit.tables import ID_COLUMNS, is_table, parse_numbers, read_features, read_table
from nodulekit.vocabulary import name_key, split_unit

SIZE = "size alone"


@dataclass
class Reading:
    """One study, read by several scorers. Each takes the assumptions that it has a column for."""

    study: Any
    rename: Mapping[str, str] | None
    assume: Mapping[str, Any] | None
    jobs: int | None
    notes: list[str] = field(default_factory=list)
    _assumed: set[str] = field(default_factory=set)

    def batch(self, scorer: Scorer) -> Batch:
        batch = scorer.read(self.study, rename=self.rename, jobs=self.jobs, labelled=True)
        self._assumed |= {name for name, value in (self.assume or {}).items() if scorer.assume(batch, name, value)}
        return batch

    def comparators(self, names: str | Sequence[str], cohort: Cohort) -> dict[str, Comparator]:
        """Those named, and nodule size if the cohort has it. Raises every problem at once."""
        found: dict[str, Comparator] = {}
        problems = Problems()
        for name in dict.fromkeys([names] if isinstance(names, str) else map(str, names)):
            with problems.gathering():
                for key, comparator in self._named(name, cohort).items():
                    found[_unused(key, Path(name), found)] = comparator
        problems.raise_any()
        if unused := [name for name in self.assume or () if name not in self._assumed]:
            raise InputError(f"cannot assume {listed(unused)}: no scorer in this run has such a column")
        if size := nodule_size(cohort):
            found[SIZE] = Comparator(dict(zip(cohort.sheet.sample_ids, size.values, strict=True)), False)
        return found

    def _named(self, name: str, cohort: Cohort) -> dict[str, Comparator]:
        ids, path = cohort.sheet.sample_ids, Path(name)
        if name.lower() in registry().scorers or path.suffix.lower() == ".onnx":
            return {stem(path): self._scored(name)}
        if (column := _column(name, cohort)) is not None:
            return {column[0]: _from_numbers(name, ids, column[1])}
        if is_table(path):
            return _from_file(path, ids)
        file, _, wanted = name.rpartition(":")
        if is_table(Path(file)):
            return _from_file(Path(file), ids, wanted)
        if name_key(name) in ("size", "diameter", name_key(SIZE)):
            if nodule_size(cohort) is None:
                raise InputError("cannot compare with size: no column is called diameter; name it as modality.column")
            return {}
        raise InputError(
            f"cannot compare with {name!r}: name a ready-made scorer ({listed(registry().scorers, 20)}), an .onnx "
            "file, a table of scores, a column of the sample sheet, modality.column, or size"
        )

    def _scored(self, name: str) -> Comparator:
        scorer = Scorer(name)
        scores = scorer.score_batch(self.batch(scorer))
        if scores.cohort and training_digest(scores.cohort) == scorer.card.provenance.data_sha256:
            self.notes.append(f"The comparator {stem(Path(name))} was trained on this study, so its figures flatter it")
        for status, verb in (("refused", "gave no risk for"), ("flagged", "flagged")):
            if reasons := Counter(scores.reason[scores.status == status]):
                note = (
                    f"{verb} {reasons.total():,} of {len(scores):,} nodules; most often: {reasons.most_common(1)[0][0]}"
                )
                if status == "refused" and reasons.total() == len(scores):
                    raise InputError(f"the comparator {name} {note}. Use --map or --assume, or leave it out")
                self.notes.append(f"The comparator {stem(Path(name))} {note}")
        risks = dict(zip(scores.sample_ids, scores.risk, strict=True))
        return Comparator(risks, True, scorer.card.provenance.citations, tuple(handling(scores)))


def _unused(key: str, path: Path, taken: Collection[str]) -> str:
    """Every run's files have the same names, so their folder tells them apart, and from the scorer itself."""
    if path.is_file() and (key in taken or key == "scorer"):
        key = f"{path.absolute().parent.name}/{key}"
    while key in taken or key.casefold() == "scorer":
        key = f"other {key}"
    return key


def _column(name: str, cohort: Cohort) -> tuple[str, Floats] | None:
    """A column of the sample sheet, or a feature as `modality.column`."""
    for own, cells in cohort.sheet.columns.items():
        if name_key(own) == name_key(name):
            numbers = parse_numbers(cells)
            for row, why in numbers.unread.items():
                raise InputError(f"{cohort.sheet.source}, sample {cohort.sheet.sample_ids[row]!r}, {own}: {why}")
            return own, numbers.values / (100 if "%" in (numbers.unit, split_unit(own)[1]) else 1)
    for modality, assay in cohort.assays.items():
        for at, feature in enumerate(assay.features.columns):
            if name_key(f"{modality}.{feature.name}") == name_key(name) and feature.categories is None:
                return f"{feature.name} alone", assay.features.matrix[:, at]
    return None


def _from_file(path: Path, ids: Sequence[str], wanted: str | None = None) -> dict[str, Comparator]:
    """The wanted column; else a score table's `risk`; else each column of numbers."""
    table = read_table(path)
    features = read_features(table.select([table.require(*ID_COLUMNS), table.require(wanted)]) if wanted else table)
    values = np.asarray(take_rows(features.matrix, match_ids(ids, features.sample_ids)))
    if "risk" in features.names:
        return {stem(path): _from_numbers(str(path), ids, values[:, features.names.index("risk")])}
    Problems(finding.text for finding in features.findings[:5] if finding.refuses).raise_any()
    found = {
        column.name: _from_numbers(f"{path}, column {column.name!r}", ids, values[:, at])
        for at, column in enumerate(features.columns)
        if column.categories is None and name_key(column.name) != "label"
    }
    if not 0 < len(found) <= 10:
        raise InputError(f"{path}: has {len(found)} columns of numbers; name one, as {path.name}:COLUMN")
    return found


def _from_numbers(source: str, ids: Sequence[str], values: Floats) -> Comparator:
    known = values[np.isfinite(values)]
    if not len(known):
        raise InputError(f"{source}: has no score for any sample of the study; check its ids and values")
    is_risk = bool(known.min() >= 0 and known.max() <= 1 and (known % 1).any())
    return Comparator(dict(zip(ids, values, strict=True)), is_risk)
