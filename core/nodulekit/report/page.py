"""Writes `metrics.json`, `report.html`, and the report's tables and figures as files."""

import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import jinja2
from threadpoolctl import threadpool_limits

from nodulekit.report.cells import show
from nodulekit.report.data import ReportData
from nodulekit.report.document import Block, Contents, Figure, Points, Section, Table
from nodulekit.report.earlier import FIGURES, TABLES
from nodulekit.report.sections.cohort import cohort_section
from nodulekit.report.sections.methods import methods_section
from nodulekit.report.sections.reporting import checklist_section
from nodulekit.report.sections.summary import audit_section, summary_section
from nodulekit.report.title import purpose, title
from nodulekit.schema.base import RESEARCH_USE
from nodulekit.tables import write_csv


def write_report(data: ReportData, folder: Path) -> None:
    with threadpool_limits(1):
        sections = [_without_empty_blocks(section) for section in _sections(data)]
    sections = [section for section in sections if section.blocks]
    contents = Contents(sections)
    sections.append(_without_empty_blocks(methods_section(data, contents)))
    sections.append(checklist_section(data, contents, {section.name: section.title for section in sections}))
    for name in (FIGURES, TABLES):
        (folder / name).mkdir()
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Figure):
            (folder / FIGURES / f"{block.name}.svg").write_bytes(block.svg)
        elif isinstance(block, Table):
            with (folder / TABLES / f"{block.name}.csv").open("wb") as stream:
                write_csv(block.columns(), stream)
    (folder / "metrics.json").write_text(data.metrics.model_dump_json(indent=1), encoding="utf-8")
    (folder / "report.html").write_text(_render(data, sections), encoding="utf-8")


def _without_empty_blocks(section: Section) -> Section:
    return replace(section, blocks=list(filter(_has_content, section.blocks)))


def _has_content(block: Block) -> bool:
    return bool(block.rows if isinstance(block, Table) else block.items if isinstance(block, Points) else block)


def _sections(data: ReportData) -> Iterator[Section]:
    yield from (summary_section(data), cohort_section(data), audit_section(data))
    if data.sets:  # with nothing to draw, the drawing libraries are not worth their import
        from nodulekit.report.sections.results import result_sections

        yield from result_sections(data)


def _render(data: ReportData, sections: list[Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nodulekit.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "show": show,
        "kind": lambda value: type(value).__name__,
        "base64": lambda content: b64encode(content).decode(),
        "split_interval": lambda text: re.split(r" (?=\([^()]*\)$)", text),
    }
    return environment.get_template("report.html").render(
        data=data, title=title(data), purpose=purpose(data), sections=sections, research_use=RESEARCH_USE, tables=TABLES
    )
