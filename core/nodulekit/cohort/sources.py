"""Turns a modality's `source` into extraction jobs, and their outcomes into the sheet's rows."""

import glob
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nodulekit.cohort.extraction import Job, jobs_for
from nodulekit.cohort.parts import SampleSheet
from nodulekit.cohort.specimens import with_specimen_id
from nodulekit.errors import InputError, Problems, listed
from nodulekit.features.matching import match_ids
from nodulekit.features.merging import failed, merge_features
from nodulekit.files import stem
from nodulekit.schema.features import Features
from nodulekit.schema.specs import Modality
from nodulekit.schema.study import ModalityConfig
from nodulekit.vocabulary import name_key

_FIELD = re.compile(r"\{([^{}\d][^{}]*)\}")


class NoFiles(InputError):
    """A source that names nothing."""


@dataclass(frozen=True)
class Source:
    """One modality's jobs."""

    description: str
    jobs: Sequence[Job]
    owners: Sequence[Sequence[str]] | None = None
    """For a per-sample source, the samples that each job serves."""

    @classmethod
    def find(cls, name: str, config: ModalityConfig, spec: Modality, root: Path, sheet: SampleSheet | None) -> Self:
        if not config.source:
            raise NoFiles(f"the modality {name!r} has no `source`, and {root} has no table of that name")
        description = ", ".join(str(root / pattern) for pattern in config.source)
        if not any(_FIELD.search(text) for text in (*config.source, *_texts(config.options))):
            files = [_matches(root, pattern) for pattern in config.source]
            if not all(files):
                raise NoFiles(
                    f"{root / config.source[files.index([])]}: no such file; correct the `source` of {name!r}"
                )
            return cls(description, jobs_for(spec, [file for found in files for file in found], config.options, root))
        if sheet is None:
            raise InputError(f"{description}: a source per sample needs a sample sheet; add samples.csv")
        columns = _columns_of(sheet)
        fields = {key for text in (*config.source, *_texts(config.options)) for key in _FIELD.findall(text)}
        if unknown := sorted(key for key in fields if name_key(key) not in columns):
            raise InputError(
                f"{sheet.source}: no column {listed(unknown)}, which the modality {name!r} names in braces"
            )
        served: dict[str, tuple[Job, list[str]]] = {}
        for row, sample_id in enumerate(sheet.sample_ids):
            cells = {key: columns[name_key(key)][row] for key in fields}
            patterns = [_fill(pattern, cells, glob.escape) for pattern in config.source]
            if found := tuple(file for pattern in patterns if pattern for file in _matches(root, pattern)):
                options = {
                    key: filled for key, value in config.options.items() if (filled := _fill(value, cells)) is not None
                }
                served.setdefault(repr((found, options)), (Job(spec, found, options, root), []))[1].append(sample_id)
        if not served:
            raise NoFiles(f"{description}: matches no sample of the sample sheet; correct the `source` of {name!r}")
        return cls(description, [job for job, _ in served.values()], [owners for _, owners in served.values()])

    def check_options(self) -> None:
        """A wrong option is one error before any work, unless it is wrong for some samples only."""
        problems = Problems()
        for job in self.jobs:
            with problems.gathering():
                if job.reads_table or job.options() is not None:
                    return
        problems.raise_any()

    def join(self, outcomes: Sequence[Features | InputError], sheet: SampleSheet | None) -> Features:
        """All samples' features. A file that fails is an error, unless it is one sample's and others were read."""
        errors = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
        if len(errors) == len(outcomes):
            raise InputError(*(problem for error in errors[:5] for problem in error.problems))
        if self.owners is not None:
            served = zip(self.jobs, outcomes, self.owners, strict=True)
            parts = [part for job, outcome, owners in served for part in _for_samples(job, outcome, owners)]
            lacking = len(sheet or ()) - sum(map(len, self.owners))
            joined = merge_features(parts)
            notes = [f"{self.description}: no file for {lacking} sample(s)"] if lacking else []
            return replace(joined, notes=[*joined.notes, *notes], by_patient=False)
        parts = []
        for job, outcome in zip(self.jobs, outcomes, strict=True):
            if isinstance(outcome, InputError):
                if job.reads_table or (sheet and stem(job.files[0]) not in {*sheet.sample_ids, *sheet.patient_ids}):
                    raise outcome
                outcome = failed(stem(job.files[0]), outcome)
            parts.append(outcome)
        try:
            return merge_features(parts)
        except InputError as error:
            raise InputError(f"{self.description}: {error}") from None


def files_named(config: ModalityConfig, root: Path, sheet: SampleSheet | None) -> Iterator[Path]:
    """The files and folders that its sources and options name, for any sample."""
    columns = _columns_of(sheet) if sheet else {}
    for text in (*config.source, *_texts(config.options)):
        fields = {key: columns.get(name_key(key), ()) for key in _FIELD.findall(text)}
        rows = (
            [dict(zip(fields, cells, strict=True)) for cells in zip(*fields.values(), strict=False)] if fields else [{}]
        )
        for pattern in filter(None, (_fill(text, cells, glob.escape) for cells in rows)):
            yield from _matches(root, pattern)


def _columns_of(sheet: SampleSheet) -> dict[str, Sequence[str]]:
    columns = {name_key(key): sheet.column(key) for key in ("sample_id", *sheet.columns)}
    return columns | {name_key("patient_id"): sheet.patient_ids}


def per_sample_options(config: ModalityConfig) -> set[str]:
    """Those that name a column of the sample sheet in braces."""
    return {name for name, value in config.options.items() if any(map(_FIELD.search, _texts({name: value})))}


def _for_samples(job: Job, outcome: Features | InputError, owners: Sequence[str]) -> list[Features]:
    """A per-sample job's features under the sheet's ids."""
    if isinstance(outcome, Features):
        ids = outcome.sample_ids
        rows = np.zeros(len(owners), np.int64) if len(ids) == 1 else match_ids(owners, ids)
        if (rows >= 0).all():
            return [with_specimen_id(outcome, job.files).reindex(owners, rows)]
        outcome = InputError(f"its files hold {len(ids)} samples ({listed(ids)}), none under this id")
    return [failed(owner, outcome) for owner in owners]


def _matches(root: Path, pattern: str) -> list[Path]:
    path = root / Path(pattern).expanduser()
    if path.exists():
        return [path]
    found = glob.glob(str(Path(pattern).expanduser()), root_dir=root, recursive=True)  # noqa: PTH207
    return [root / name for name in sorted(found)]


def _texts(options: Mapping[str, Any]) -> list[str]:
    values = [item for value in options.values() for item in (value if isinstance(value, list) else [value])]
    return [value for value in values if isinstance(value, str)]


def _fill(template: Any, cells: Mapping[str, str], escape: Callable[[str], str] = str) -> Any:
    """The text with its braces filled; None if it names an empty cell."""
    if isinstance(template, list):
        return [filled for item in template if (filled := _fill(item, cells, escape)) is not None]
    if not isinstance(template, str):
        return template
    if not all(cells[key] for key in _FIELD.findall(template)):
        return None
    return _FIELD.sub(lambda match: escape(cells[match[1]]), template)
