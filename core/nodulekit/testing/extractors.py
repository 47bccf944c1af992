"""Checks of a modality, on the files that its simulator writes."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import tomli_w

from nodulekit.cohort.assemble import assemble
from nodulekit.cohort.extraction import Job
from nodulekit.errors import InputError, listed
from nodulekit.features.files import write_features
from nodulekit.registry.faults import located
from nodulekit.schema.features import Features, Records
from nodulekit.schema.specs import Modality
from nodulekit.schema.study import Study
from nodulekit.scoring.scorer import Scorer
from nodulekit.scoring.settings import with_extraction
from nodulekit.testing.check import ContractError, DoesNotApply, in_new_process, require
from nodulekit.testing.comparing import differences, only, require_same
from nodulekit.testing.routes import outcomes, require_one_answer, require_same_outcomes, trial_samples
from nodulekit.testing.simulation import ID_PREFIX, Simulation
from nodulekit.testing.text_files import Grid, is_text, lines, sample_in
from nodulekit.training.requirements import missing_extras
from nodulekit.workflows.train import train

_JOBS_PER_MODALITY = 3
_COLUMNS_BLANKED = 4


class ModalityChecks:
    NAMES = (
        "is_deterministic",
        "is_independent_of_other_samples",
        "ignores_row_and_column_order",
        "handles_missing_values",
        "raises_input_error_on_bad_input",
        "trains_and_scores",
        "gives_one_answer_by_every_route",
        "scores_its_output_as_its_files",
    )

    def __init__(self, spec: Modality) -> None:
        self.spec, self.study = spec, Simulation(spec)

    @cached_property
    def _results(self) -> list[tuple[Job, Features]]:
        """A few calls of the extractor for each modality that the simulator writes."""
        jobs = [job for name in self.study.configs for job in self.study.source(name).jobs[:_JOBS_PER_MODALITY]]
        require(
            self.spec.extractor is None or not all(job.reads_table for job in jobs),
            f"its extractor is never called, since a table such as {jobs[0].files[0].name} is taken for ready-made "
            "features; set extracts_tables=True in its spec, or have the simulator write its raw files",
        )
        results = [(job, job.run()) for job in jobs]
        require(all(isinstance(found, Features) for _, found in results), "its extractor must return Features")
        return results

    def is_deterministic(self) -> None:
        for job, found in self._results:
            require_same(found, job.run(), "extracting the same files again changes {}; use no chance or clock")

    def is_independent_of_other_samples(self) -> None:
        mend = "; keep nothing between calls, and move what depends on other patients into a step"
        job, found = self._results[-1]
        alone = in_new_process("nodulekit.cohort.extraction:Job.run", job)
        require_same(found, alone, "a new process that reads no other sample first gets other {}" + mend)
        for job, found in self._results:
            try:
                lone = self.study.run_altered(job, dict.fromkeys(self.study.files_of_others(job, found)))
            except Exception as error:
                raise ContractError(f"it needs the sample sheet or others' files: {located(error)}{mend}") from error
            require_same(found, lone, "without the sample sheet and others' files it gets other {}" + mend)
            gone = found.sample_ids[1::2]
            contents: dict[Path, bytes | None] = {
                path: b"".join(line for line in lines(path) if sample_in(line, found) not in gone)
                for path in filter(is_text, job.files)
            }
            contents |= {path: None for path in job.files if path.is_file() and any(key in path.name for key in gone)}
            if gone:
                fewer = self.study.run_altered(job, contents)
                kept = [key for key in fewer.sample_ids if key not in gone]
                require_same(only(found, kept), only(fewer, kept), "leaving other samples out changes {}" + mend)

    def ignores_row_and_column_order(self) -> None:
        for job, found in (*self._results, *self._ready_made_table()):
            if self.spec.joins_files and len(job.files) > 1:
                require_same(found, job._replace(files=job.files[::-1]).run(), "the order of the files changes {}")
            for path in filter(is_text, job.files[:1]):
                if len(found.sample_ids) > 1:
                    rows = iter([line for line in reversed(lines(path)) if sample_in(line, found)])
                    content = b"".join(next(rows) if sample_in(line, found) else line for line in lines(path))
                    again = self.study.run_altered(job, {path: content})
                    require_same(found, again, f"the order of the rows in {path.name} changes {{}}; match by id")
                if grid := Grid.of(path):
                    for what, (reordered, mend) in {
                        "columns": ([row[::-1] for row in grid.rows], "use names"),
                        "rows": ([grid.rows[0], *grid.rows[:0:-1]], "sort them, or raise InputError"),
                    }.items():
                        with suppress(InputError):  # a format may fix the order, if it says so
                            again = self.study.run_altered(job, {path: grid.written(reordered)})
                            require_same(found, again, f"the order of the {what} in {path.name} changes {{}}; {mend}")

    def handles_missing_values(self) -> None:
        """An empty cell is missing, flagged or refused, in raw tables and ready-made ones alike."""
        one_per_format = {job.files[0].suffix: (job, found) for job, found in self._results}
        for job, found in (*one_per_format.values(), *self._ready_made_table()):
            path = job.files[0]
            if is_text(path) and (grid := Grid.of(path)):
                for column in grid.numeric_columns()[-_COLUMNS_BLANKED:]:
                    with suppress(InputError):
                        blank, zero = (
                            self.study.run_altered(job, {path: grid.with_cell(column, cell)}) for cell in ("", "0")
                        )
                        is_zero = differences(found, zero) and not differences(blank, zero)
                        require(
                            not is_zero or len(blank.findings) > len(found.findings),
                            f"an empty {grid.rows[0][column]!r} in {path.name} is read as 0; give NaN, or a Finding",
                        )

    def _ready_made_table(self) -> Iterator[tuple[Job, Features]]:
        found = self._results[0][1]
        if not isinstance(found.values, Records):
            table = Job(self.spec, (self.study.folder / "ready-made.csv",), {})
            write_features(found, table.files[0])
            yield table, table.run()

    def raises_input_error_on_bad_input(self) -> None:
        for job in {job.files[0].suffix: job for job, _ in self._results}.values():
            first = job.files[0]
            paths = [path for path in first.rglob("*") if path.is_file()] if first.is_dir() else [first]
            for what, contents in {
                "an empty file": dict.fromkeys(paths, b""),
                "a file of another kind": dict.fromkeys(paths, b"\x89PNG\r\n\x1a\n" + bytes(range(128)) * 8),
                "a file of prose": dict.fromkeys(paths, b"Dear colleague,\nThe results follow next week.\n"),
                "half a file": {path: path.read_bytes()[: path.stat().st_size // 2] for path in paths},
            }.items():
                try:
                    found = self.study.run_altered(job, contents)
                except InputError:
                    continue
                except Exception as error:
                    raise ContractError(f"{what} raises {located(error)}; raise nodulekit.InputError") from error
                is_refused = any(finding.refuses for finding in found.findings)
                require(is_refused or what == "half a file", f"{what} is accepted; raise nodulekit.InputError")

    @cached_property
    def _scorer(self) -> Scorer:
        """With its default model. Training itself fails unless the scorer agrees with Python."""
        require(self._results, "its simulator writes no file")
        if lacking := missing_extras(Study(modalities=self.study.configs)):
            raise DoesNotApply(lacking[0])
        cohort = assemble(self.study.folder, jobs=1)
        require(not cohort.failures, f"a simulated sample fails: {listed(cohort.failures, 1)}")
        return train(cohort, validate=False, jobs=1).scorer

    def trains_and_scores(self) -> None:
        scorer = self._scorer
        for what, text in (("a sample's id", ID_PREFIX), ("a local path", self.study.scratch.name)):
            require(
                text.encode() not in scorer.content,
                f"the scorer holds {what}; keep it out of annotations and settings, or mark the option FILE_DETAIL",
            )
        scores = scorer.score(self.study.folder, jobs=1)
        require(np.isfinite(scores.risk).any(), f"it refuses every sample: {scores.reason[0]}")

    def gives_one_answer_by_every_route(self) -> None:
        """Its table reader must leave alone the values that are spelt as a card is, whatever the other rows hold."""
        if not (samples := trial_samples(self._scorer)):
            raise DoesNotApply("it gives only records, which only raw files can hold")
        with tempfile.TemporaryDirectory() as scratch:
            require_one_answer(self._scorer, samples, Path(scratch))

    def scores_its_output_as_its_files(self) -> None:
        """What `extract` writes, as CSV or AnnData, keeps the values, the findings and the conditions."""
        for name in self._scorer.card.modalities:
            folder = self.study.scratch / f"only-{name}"
            folder.mkdir(exist_ok=True)
            stated = {name: self.study.configs[name].model_dump(mode="json", exclude_defaults=True)}
            (alone := self.study.folder / f"only-{name}.toml").write_text(
                tomli_w.dumps({"modalities": stated}), "utf-8"
            )
            raw, assay = self._scorer.score(alone, jobs=1), assemble(alone, jobs=1).assays[name]
            for suffix in (".csv", ".h5ad"):
                write_features(with_extraction(assay), folder / f"{name}{suffix}")
                saved = self._scorer.score(folder / f"{name}{suffix}")
                require_same_outcomes(raw.sample_ids, outcomes(raw), outcomes(saved), f"its output as {suffix}")
