"""The items of TRIPOD+AI (2024) and STARD (2015) that a report can fill in, in our own words."""

from collections.abc import Mapping
from typing import NamedTuple

from nodulekit.report.data import CROSS_VALIDATION, ReportData
from nodulekit.report.document import Contents, Row, Section, Table

_DEVELOPMENT_ONLY = {"12a", "12b", "12c", "15", "22"}
_EVALUATION_ONLY = {"12g"}


class Item(NamedTuple):
    tripod: str
    stard: str
    topic: str
    section: str
    is_covered: bool = True


def _items(data: ReportData, contents: Contents) -> list[Item]:
    validated = ", model building and internal validation" if CROSS_VALIDATION in data.sets else " and model building"
    output = "The scorer's output, and how its thresholds were set"
    return [
        Item("7, 12b", "10a", "How the predictors were prepared", "methods"),
        Item("10", "", "Sample size, against Riley's criteria", "audit", bool(data.metrics.sample_size)),
        Item("11", "15, 16", "Missing data and indeterminate results", "methods"),
        Item("12a, 12c", "", f"Use of the data{validated}", "methods"),
        Item("12e", "14", "Measures of performance", "methods", contents.has_table("discrimination")),
        Item("12g", "", "How the risks were calculated", "methods"),
        Item("15", "12a", output, "bands"),
        Item("20a, 21", "19", "Flow of participants, and events in each analysis", "cohort"),
        Item("20b", "20", "Characteristics of participants", "cohort"),
        Item("22", "", "The whole model", "files"),
        Item("", "23", "Results against the reference standard", "bands"),
        Item("23a", "24", "Performance, with confidence intervals", "performance"),
        Item("23a", "17", "Performance in subgroups", "subgroups", contents.has_table("subgroups")),
        Item("12d, 23b", "", "Differences between sites", "sites", contents.has_numbers("site left out")),
        Item("26", "26", "Limitations that the data shows", "audit"),
    ]


def checklist_section(data: ReportData, contents: Contents, titles: Mapping[str, str]) -> Section:
    """`titles` has the report's sections, by name."""
    other_kind = _EVALUATION_ONLY if data.is_training else _DEVELOPMENT_ONLY
    places, rows = {**titles, "files": "scorer.onnx, scorer.json"}, list[Row]()
    for item in _items(data, contents):
        tripod = ", ".join(number for number in item.tripod.split(", ") if number not in other_kind)
        if item.is_covered and item.section in places and (tripod or item.stard):
            rows.append(
                {"Topic": item.topic, "TRIPOD+AI": tripod, "STARD": item.stard, "Section": places[item.section]}
            )
    note = (
        "Only the authors can supply the rest: among others the aims, setting, dates, eligibility, reference standard, "
        "blinding, planned sample size, fairness, ethics, registration and funding."
    )
    return Section("checklists", "Reporting checklists", [Table("checklists", "Items covered here.", rows, note)])
