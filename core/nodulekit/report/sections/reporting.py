"""The items of TRIPOD+AI (2024) and STARD (2015) that a report can fill in, in our own words."""

from collections.abc import Mapping

from nodulekit.report.data import ReportData
from nodulekit.report.document import Row, Section, Table

_DEVELOPMENT_ONLY = {"12a", "12b", "12c", "15", "22"}
_EVALUATION_ONLY = {"12g"}
_ITEMS = (
    ("7, 12b", "10a", "How the predictors were prepared", "methods"),
    ("11", "15, 16", "Missing data and indeterminate results", "methods"),
    ("12a, 12c", "", "Use of the data, model building and internal validation", "methods"),
    ("12e", "14", "Measures of performance", "methods"),
    ("12g", "", "How the risks were calculated", "methods"),
    ("15", "12a", "The scorer's output, and how its thresholds were set", "bands"),
    ("20a, 21", "19", "Flow of participants, and events in each analysis", "cohort"),
    ("20b", "20", "Characteristics of participants", "cohort"),
    ("22", "", "The whole model", "files"),
    ("", "23", "Results against the reference standard", "bands"),
    ("23a", "24", "Performance, with confidence intervals", "performance"),
    ("23a", "17", "Performance in subgroups", "subgroups"),
    ("12d, 23b", "", "Differences between sites", "sites"),
    ("26", "26", "Limitations that the data shows", "audit"),
)


def checklist_section(data: ReportData, titles: Mapping[str, str]) -> Section:
    """`titles` has the report's sections, by name."""
    other_kind = _EVALUATION_ONLY if data.is_training else _DEVELOPMENT_ONLY
    places, rows = {**titles, "files": "scorer.onnx, scorer.json"}, list[Row]()
    for items, stard, topic, place in _ITEMS:
        tripod = ", ".join(item for item in items.split(", ") if item not in other_kind)
        if place in places and (tripod or stard):
            rows.append({"Topic": topic, "TRIPOD+AI": tripod, "STARD": stard, "Section": places[place]})
    note = (
        "Only the authors can supply the rest: among others the aims, setting, dates, eligibility, reference standard, "
        "blinding, planned sample size, fairness, ethics, registration and funding."
    )
    return Section("checklists", "Reporting checklists", [Table("checklists", "Items covered here.", rows, note)])
