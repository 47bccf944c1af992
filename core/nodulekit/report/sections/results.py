"""The sections that need scores, in order."""

from collections.abc import Iterator
from dataclasses import replace

from nodulekit.report.data import ReportData
from nodulekit.report.document import Block, Figure, Section, Table
from nodulekit.report.sections.markers import agreement_blocks, marker_blocks
from nodulekit.report.sections.performance import performance_blocks
from nodulekit.report.sections.staged import staged_blocks
from nodulekit.report.sections.subgroups import site_blocks, subgroup_blocks
from nodulekit.report.sections.triage import triage_blocks

_PARTS = {
    "performance": ("Discrimination and calibration", performance_blocks),
    "bands": ("Risk bands and cut-offs", triage_blocks),
    "staged": ("Testing in stages", staged_blocks),
    "subgroups": ("Subgroups", subgroup_blocks),
}


def result_sections(data: ReportData) -> Iterator[Section]:
    """The first set has a section for each part; each further test set has one for all."""
    for number, (name, evaluation) in enumerate(data.sets.items()):
        estimable = data.performance[name].auc is not None
        if not estimable:
            text = f"Not estimable: {data.performance[name].not_estimable}."
            yield Section(f"set-{number + 1}", name, [text, _counts(data, name, number)])
        elif number:
            blocks = [block for _, build in _PARTS.values() for block in build(data, evaluation)]
            yield Section(f"set-{number + 1}", name, [_renamed(block, f"set-{number + 1}-") for block in blocks])
        else:
            yield from (Section(key, title, list(build(data, evaluation))) for key, (title, build) in _PARTS.items())
            yield Section("sites", "Leaving one site out", list(site_blocks(data, evaluation)))
            yield Section("agreement", "Agreement between models", list(agreement_blocks(data, evaluation)))
    yield Section("markers", "Markers", list(marker_blocks(data)))


def _counts(data: ReportData, name: str, number: int) -> Table:
    rows = [
        {"Band": band, "Benign": n["benign"], "Malignant": n["malignant"]}
        for band, n in data.performance[name].bands.items()
    ]
    return Table(f"set-{number + 1}-bands", "Nodules in each band.", rows)  # type: ignore[arg-type]


def _renamed(block: Block, prefix: str) -> Block:
    return replace(block, name=prefix + block.name) if isinstance(block, Table | Figure) else block
