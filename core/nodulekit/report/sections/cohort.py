"""Who is in the study: the flow of nodules, and Table 1."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.groups import Grouping, nodule_groupings, sheet_groupings
from nodulekit.evaluation.variables import Column, columns
from nodulekit.report.cells import without_folders
from nodulekit.report.data import CROSS_VALIDATION, TEST_SET, ReportData
from nodulekit.report.document import Block, Figure, Row, Section, Table
from nodulekit.schema.features import Bools

_MOST_VARIABLES = 25
_MOST_LEVELS = 15
_ALWAYS_DESCRIBED = "age", "sex", "smoking", "diameter", "nodule_type", "spiculation"


def cohort_section(data: ReportData) -> Section:
    blocks: list[Block] = [_characteristics(data)]
    stages = _stages(data)
    if data.sets:
        from nodulekit.report.charts import flow

        boxes = [
            (
                f"{row['Stage']}\n{row['Nodules']:,} nodules of {row['Patients']:,} patients: "
                f"{row['Malignant']:,} malignant, {row['Benign']:,} benign",
                str(row["Left out"]).replace("; ", "\n"),
                str(row["Stage"]).startswith(TEST_SET),
            )
            for row in stages
        ]
        blocks.insert(0, Figure("flow", "The flow of nodules through the study.", flow(boxes)))
    blocks.append(Table("flow", "The flow of nodules through the study.", stages, shown=0 if data.sets else None))
    reasons = Counter(
        (name, status, without_folders(reason))
        for name, own in data.sets.items()
        for status, reason in zip(own.scores.status, own.scores.reason, strict=True)
        if status != "ok"
    )
    rows: list[Row] = [
        {"Set": name, "Status": status, "Reason": reason, "Nodules": count}
        for (name, status, reason), count in reasons.most_common()
    ]
    note = "A flagged nodule has a risk, and is in every analysis. A refused one has none."
    return Section("cohort", "Cohort", [*blocks, Table("flags", "The commonest flags and refusals.", rows, note, 5)])


def _stages(data: ReportData) -> list[Row]:
    def stage(name: str, cohort: Cohort, kept: Bools | slice, left_out: Mapping[str, int]) -> Row:
        labels = cohort.sheet.labels[kept]
        return {
            "Stage": name,
            "Left out": "; ".join(f"{count:,} {why}" for why, count in left_out.items() if count),
            "Nodules": len(labels),
            "Patients": len(set(cohort.sheet.patients[kept])),
            "Malignant": int(np.sum(labels == 1)),
            "Benign": int(np.sum(labels == 0)),
        }

    stages = [stage("In the sample sheet", data.everyone, slice(None), {})]
    if data.is_training:
        tested = sum(len(own.scores) for name, own in data.sets.items() if name != CROSS_VALIDATION)
        empty = len(data.everyone.sheet) - len(data.cohort.sheet) - tested
        left_out = {"kept for testing": tested, "with no modality": empty}
        stages.append(stage("Used to fit the scorer", data.cohort, slice(None), left_out))
    for name, own in data.sets.items():
        unlabelled = np.isnan(own.cohort.sheet.labels)
        left_out = {"with no label": int(unlabelled.sum()), "refused": int(np.sum(~own.usable & ~unlabelled))}
        stages.append(stage(f"{name[:50]}: analysed", own.cohort, own.usable, left_out))
    return stages


def _characteristics(data: ReportData) -> Table:
    cohort = data.everyone
    ids, labels = np.array(cohort.sheet.sample_ids, str), cohort.sheet.labels
    main = np.isin(ids, data.cohort.sheet.sample_ids) & np.isfinite(labels)
    groups = {"All": main, "Benign": main & (labels == 0), "Malignant": main & (labels == 1)}
    tests = {n: np.isin(ids, own.scores.sample_ids) for n, own in data.sets.items() if n.startswith(TEST_SET)}
    groups |= tests
    first = {"Group": "Size of the cohort"}
    rows: list[Row] = [
        first | {"Characteristic": "Nodules"} | {name: f"{own.sum():,}" for name, own in groups.items()},
        first
        | {"Characteristic": "Patients"}
        | {n: f"{len(set(cohort.sheet.patients[g])):,}" for n, g in groups.items()},
    ]
    described = [
        column
        for column in columns(cohort)
        if cohort.assays[column.modality].plugin == "clinical" or column.is_one_of(*_ALWAYS_DESCRIBED)
    ]
    described = sorted(described, key=lambda column: not column.is_one_of(*_ALWAYS_DESCRIBED))[:_MOST_VARIABLES]
    for column in (column for column in described if not column.feature.categories):
        rows += _medians(column, {name: own & cohort.assays[column.modality].present for name, own in groups.items()})
    groupings = {
        own.name: own
        for own in (
            *nodule_groupings(cohort),
            *(
                Grouping.of_feature(c.feature, c.values)
                for c in described
                if c.feature.categories and not c.is_one_of("nodule_type", "sex")
            ),
            *sheet_groupings(cohort, [*data.comparators, "split"]),
        )
    }
    for name, grouping in groupings.items():
        _, levels, codes, _ = grouping.largest(_MOST_LEVELS).with_gaps
        rows += [_counts(name, level, codes == at, groups) for at, level in enumerate(levels) if at in codes]
    rows += [_counts("Modality at hand", name, assay.present, groups) for name, assay in cohort.assays.items()]
    note = "Median (quartiles), or nodules (%). Measurements are of the nodules that have that modality."
    if tests:
        note += " The first three columns are the training rows."
    return Table("characteristics", "Characteristics of the nodules and their patients.", rows, note, grouped=True)


def _counts(group: str, name: str, chosen: Bools, groups: Mapping[str, Bools]) -> Row:
    cells = {k: f"{chosen[own].sum():,} ({chosen[own].mean():.1%})" for k, own in groups.items() if own.any()}
    return {"Group": group, "Characteristic": name} | cells


def _medians(column: Column, groups: Mapping[str, Bools]) -> Iterator[Row]:
    _, feature, values = column
    known = np.isfinite(values)
    name = feature.name + (f" ({feature.unit})" if feature.unit and feature.unit not in feature.name else "")
    if np.isin(values[known], (0, 1)).all():
        yield _counts("Measurements", f"{name}: yes", values == 1, {k: own & known for k, own in groups.items()})
    else:
        quartiles = {
            k: np.quantile(values[own & known], [0.5, 0.25, 0.75]) for k, own in groups.items() if (own & known).any()
        }
        cells = {k: "{:.4g} ({:.4g} to {:.4g})".format(*own) for k, own in quartiles.items()}
        yield {"Group": "Measurements", "Characteristic": name} | cells
    if any((own & ~known).any() for own in groups.values()):
        yield _counts("Measurements", f"{feature.name}: missing", ~known, groups)
