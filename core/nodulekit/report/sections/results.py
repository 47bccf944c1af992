"""The sections that need scores, in order."""

from collections.abc import Iterator
from dataclasses import replace

from nodulekit.evaluation.scored import Evaluation
from nodulekit.evaluation.subsets import subsets_of
from nodulekit.report.bands import bands_in_use
from nodulekit.report.data import ReportData, subset_title
from nodulekit.report.document import Block, Figure, Row, Section, Table
from nodulekit.report.metrics import Performance
from nodulekit.report.sections.added_value import added_value_blocks
from nodulekit.report.sections.importance import importance_blocks
from nodulekit.report.sections.markers import agreement_blocks, marker_blocks
from nodulekit.report.sections.panel import panel_blocks
from nodulekit.report.sections.performance import performance_blocks
from nodulekit.report.sections.stability import stability_blocks
from nodulekit.report.sections.staged import staged_blocks
from nodulekit.report.sections.subgroups import site_blocks, subgroup_blocks
from nodulekit.report.sections.triage import triage_blocks
from nodulekit.report.verdicts import headline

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
            yield Section(f"set-{number + 1}", name, [text, _counts(data, data.performance[name], f"set-{number + 1}")])
        elif number:
            blocks = [block for _, build in _PARTS.values() for block in build(data, evaluation)]
            yield Section(f"set-{number + 1}", name, [_renamed(block, f"set-{number + 1}-") for block in blocks])
        else:
            yield from (Section(key, title, list(build(data, evaluation))) for key, (title, build) in _PARTS.items())
            yield Section("sites", "Leaving one site out", list(site_blocks(data, evaluation)))
            yield Section("added-value", "Added value", list(added_value_blocks(data.performance[name].added_value)))
            yield Section("panel", "The panel", list(panel_blocks(evaluation, data.performance[name].auc)))
            yield Section("importance", "Importance", list(importance_blocks(evaluation.importance)))
            yield Section("stability", "Stability", list(stability_blocks(data, evaluation)))
            yield Section("agreement", "Agreement between models", list(agreement_blocks(data, evaluation)))
        yield from _subset_sections(data, name, evaluation, f"set-{number + 1}-" if number else "")
    yield Section("markers", "Markers", list(marker_blocks(data)))


def _subset_sections(data: ReportData, name: str, evaluation: Evaluation, prefix: str) -> Iterator[Section]:
    for number, (stated, subset) in enumerate(subsets_of(evaluation)):
        key, title = f"{prefix}subset-{number + 1}", subset_title(name, stated)
        figures = data.performance[name].subsets[stated]
        opening = (
            f"{headline(title, figures)} It has {figures.samples:,} nodules of {figures.patients:,} patients, and "
            f"{figures.malignant:,} are malignant. The risks and bands are those above; nothing was fitted anew."
        )
        if figures.auc is None:
            yield Section(key, title, [opening, _counts(data, figures, key)])
        else:
            blocks = [*performance_blocks(data, subset), *triage_blocks(data, subset)]
            yield Section(key, title, [opening, *(_renamed(block, f"{key}-") for block in blocks)])


def _counts(data: ReportData, figures: Performance, key: str) -> Table:
    in_use = bands_in_use(data.card, figures.bands_given)
    rows: list[Row] = [
        {"Band": band, "Benign": n["benign"], "Malignant": n["malignant"]} for band, n in figures.bands.items()
    ]
    lacking = [at for at, band in enumerate(figures.bands) if band not in in_use]
    return Table(f"{key}-bands", "Nodules in each band.", rows, unshown_rows=lacking)


def _renamed(block: Block, prefix: str) -> Block:
    return replace(block, name=prefix + block.name) if isinstance(block, Table | Figure) else block
