"""The figures and tables that an earlier report left beside it, known by that report."""

import csv
import re
from base64 import b64encode
from html import unescape
from pathlib import Path

from nodulekit.files import decode
from nodulekit.outputs.kinds import Kind, first_line, kind_of

FIGURES, TABLES = "report-figures", "report-tables"
_NOT_SHOWN = {
    "patients": b"patient_id,label,risk",
    "net-benefit": b"Model,Threshold,Net benefit",
    "panel-sizes": b"Markers,AUC",
    "flow": b"Stage,",
    "repeat-patients": b"patient_id,label,splits_low",
}
"""How the tables start that a report writes and need not show."""


def earlier_report_files(folder: Path) -> list[Path]:
    """A figure is ours if the report embeds it, and a table if the report has one of that name and those headers."""
    report = folder / "report.html"
    if not report.is_file() or kind_of(report) != Kind.REPORT:
        return []
    page = unescape(decode(report.read_bytes()))
    figures = [
        file for file in (folder / FIGURES).glob("*.svg") if f',{b64encode(file.read_bytes()).decode()}"' in page
    ]
    return figures + [file for file in (folder / TABLES).glob("*.csv") if _is_of_report(file, page)]


def _is_of_report(table: Path, page: str) -> bool:
    name = re.sub(r"^(set-\d+-)?(subset-\d+-)?", "", table.stem)
    if name in _NOT_SHOWN and first_line(table).startswith(_NOT_SHOWN[name]):
        return True
    shown = page.partition(f' id="table-{table.stem}">')[2].partition("</thead>")[0]
    header = next(csv.reader([decode(first_line(table)).strip()]), [])
    return any(f">{title}</th>" in shown for title in header if title)
