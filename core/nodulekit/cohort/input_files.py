"""Which files a study is read from, so that no output replaces one."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nodulekit.cohort.sheet import read_sheet
from nodulekit.cohort.sources import files_named
from nodulekit.cohort.spreadsheet import Spreadsheet
from nodulekit.cohort.study_file import STUDY_FILE, load_study
from nodulekit.errors import NodulekitError
from nodulekit.outputs.kinds import Kind, kind_of
from nodulekit.tables import read_table

_RESULTS = (Kind.SCORES, Kind.EVALUATION_SCORES, Kind.VALIDATION_SCORES, Kind.TEST_SCORES, Kind.TRAINING_ROWS)


def input_files(*given: object) -> Iterator[Path]:
    """Each of these that is a path; and for a study, its sheet, its sources and the files that its options name."""
    named = [
        file for item in given for file in ((item.data, item.study_file) if isinstance(item, Spreadsheet) else (item,))
    ]
    for path in (Path(item) for item in named if isinstance(item, Path | str) and str(item)):
        with suppress(NodulekitError, OSError):
            if path.is_dir() or path.suffix.lower() == ".toml":
                yield from _study_files(path)
            else:
                yield path


def _study_files(path: Path) -> Iterator[Path]:
    yield path / STUDY_FILE if path.is_dir() else path
    study, root = load_study(path)
    if study.table:
        yield root / study.samples
        return
    if not study.modalities:  # such as a folder of DICOM files
        yield from (file for file in root.rglob("*") if file.is_file() and kind_of(file) is None)
    yield root / study.samples
    sheet = read_sheet(read_table(root / study.samples), labelled=False) if (root / study.samples).exists() else None
    for config in study.modalities.values():
        # A table of scores that was left in the study's folder is taken for a modality, and is none.
        yield from (
            file for file in files_named(config, root, sheet) if not (file.is_file() and kind_of(file) in _RESULTS)
        )
