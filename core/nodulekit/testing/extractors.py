"""Checks of a modality, on the files that its simulator writes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from nodulekit.cohort.assemble import assemble
from nodulekit.cohort.extraction import Job
from nodulekit.errors import InputError, listed
from nodulekit.features.files import write_features
from nodulekit.registry.faults import located
from nodulekit.schema.features import Features, Records
from nodulekit.schema.specs import Modality
from nodulekit.schema.study import Study
from nodulekit.testing.check import ContractError, DoesNotApply, in_new_process, require
from nodulekit.testing.comparing import differences, only, require_same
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

    def trains_and_scores(self) -> None:
        """With its default model. Training itself fails unless the scorer agrees with Python."""
        require(self._results, "its simulator writes no file")
        if lacking := missing_extras(Study(modalities=self.study.configs)):
            raise DoesNotApply(lacking[0])
        cohort = assemble(self.study.folder, jobs=1)
        require(not cohort.failures, f"a simulated sample fails: {listed(cohort.failures, 1)}")
        scorer = train(cohort, validate=False, jobs=1).scorer
        for what, text in (("a sample's id", ID_PREFIX), ("a local path", self.study.scratch.name)):
            require(
                text.encode() not in scorer.content,
                f"the scorer holds {what}; keep it out of annotations and settings, or mark the option FILE_DETAIL",
            )
        scores = scorer.score(self.study.folder, jobs=1)
        require(np.isfinite(scores.risk).any(), f"it refuses every sample: {scores.reason[0]}")
