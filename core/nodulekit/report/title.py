"""A report's title: the scorer, the study and the day."""

from datetime import date
from pathlib import Path

from nodulekit.files import stem
from nodulekit.report.data import ReportData
from nodulekit.schema.study import Study


def title(data: ReportData) -> str:
    return f"{data.card.name} on {_study_name(data)}, {date.today().isoformat()}"


def purpose(data: ReportData) -> str:
    """It has `lung-nodule`, by which a later run knows the report as ours."""
    if not data.is_training:
        return "Evaluation of a frozen lung-nodule risk scorer"
    return f"{'Development and validation' if data.sets else 'Development'} of a lung-nodule risk scorer"


def _study_name(data: ReportData) -> str:
    """Its one file's name, or its folder's, but never a path."""
    sheet = data.everyone.sheet
    file = Path(sheet.source or "")
    if not file.is_file():
        return f"a study of {len(sheet):,} nodules"
    is_sheet_of_folder = stem(file) in (stem(Study().samples), stem(data.everyone.study.samples))
    return file.resolve().parent.name if is_sheet_of_folder else stem(file)
