"""What `train` returns, and the files that it saves."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodulekit.cohort.cohort import Cohort
from nodulekit.errors import InputError
from nodulekit.evaluation.overlap import TRAINING_ROWS, training_rows_table
from nodulekit.evaluation.scored import Comparator, Evaluation
from nodulekit.outputs.kinds import Kind, kind_of
from nodulekit.outputs.writing import is_forced, output_folder, require_replaceable
from nodulekit.report.data import ReportData
from nodulekit.report.earlier import earlier_report_files
from nodulekit.report.metrics import Metrics
from nodulekit.report.page import write_report
from nodulekit.scoring.batch import Batch
from nodulekit.scoring.scorer import Scorer
from nodulekit.tables import write_csv
from nodulekit.training.fitting import Fitted

_OUTPUTS = {
    "scorer.onnx": Kind.SCORER,
    "scorer.json": Kind.CARD,
    "metrics.json": Kind.METRICS,
    "report.html": Kind.REPORT,
    TRAINING_ROWS: Kind.TRAINING_ROWS,
    "cv-scores.csv": Kind.VALIDATION_SCORES,
    "test-scores.csv": Kind.TEST_SCORES,
}


def require_room_for_training(folder: Path) -> None:
    """Refuse before the work, and not after it, to replace what is not an earlier run's."""
    if folder.is_file():
        raise InputError(f"{folder}: is a file; name a folder for the outputs")
    for name, kind in _OUTPUTS.items():
        if not name.endswith("-scores.csv"):  # not every run has those
            require_replaceable(folder / name, kind)
    # `evaluate` writes a report too, and `export` a scorer, but only training writes both.
    if not is_forced() and not (folder / TRAINING_ROWS).exists():
        if (folder / "scores.csv").is_file() and kind_of(folder / "scores.csv") == Kind.EVALUATION_SCORES:
            raise InputError(f"{folder}: holds an evaluation, which would be lost; name another folder, or add --force")
        if (folder / "scorer.onnx").is_file() and (folder / "model-card.md").is_file():
            raise InputError(f"{folder}: holds a kit, whose scorer would be lost; name another folder, or add --force")


@dataclass(frozen=True)
class Trained:
    scorer: Scorer
    validation: Evaluation | None
    """The training rows' nested cross-validation."""
    test_sets: Mapping[str, Evaluation]
    """The rows of each other `split`, scored by the final scorer."""
    fitted: Fitted
    """The Python estimators behind the scorer."""
    cohort: Cohort
    """The rows that were fitted on, in order of id."""
    report_data: ReportData
    """All that the report is made from."""
    recipes: Mapping[str, "Trained"]
    """The recipes that were validated beside this fit, on its folds."""

    @property
    def metrics(self) -> Metrics:
        return self.report_data.metrics

    def as_comparator(self) -> Comparator:
        """Its held-out risks."""
        scores = [evaluation.scores for evaluation in self.report_data.sets.values()]
        return Comparator({key: risk for s in scores for key, risk in zip(s.sample_ids, s.risk, strict=True)}, True)

    def save(self, folder: Path | str) -> None:
        """Write all outputs; those of an earlier run stay whole until all of these are ready."""
        for name, recipe in self.recipes.items():
            recipe.save(Path(folder) / name)
        folder, tables = Path(folder), self._tables()
        # An earlier run's table would pass for this scorer's.
        earlier = [
            folder / name for name in tables if (folder / name).is_file() and kind_of(folder / name) == _OUTPUTS[name]
        ]
        with output_folder(folder, [*earlier, *earlier_report_files(folder)]) as scratch:
            (scratch / "scorer.onnx").write_bytes(self.scorer.content)
            (scratch / "scorer.json").write_text(self.scorer.card.model_dump_json(indent=1), encoding="utf-8")
            for name, table in tables.items():
                if table:
                    with (scratch / name).open("wb") as stream:
                        write_csv(table, stream)
            write_report(self.report_data, scratch)

    def _tables(self) -> dict[str, dict[str, Any]]:
        tests = [test.columns() | {"split": [name] * len(test.scores)} for name, test in self.test_sets.items()]
        inputs = {name: own.values for name, own in Batch.of(self.cohort, self.scorer.card).modalities.items()}
        return {
            "cv-scores.csv": self.validation.columns() if self.validation else {},
            "test-scores.csv": {key: [c for test in tests for c in test[key]] for key in tests[0]} if tests else {},
            TRAINING_ROWS: training_rows_table(self.cohort.sheet, inputs),
        }
