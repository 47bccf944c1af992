"""The eight features, and tables that already hold them."""

from dataclasses import replace

import numpy as np

from nodulekit import Feature, Features, Finding, wanted_columns
from nodulekit.schema import Bools
from nodulekit.tables import Table, read_features
from nodulekit.vocabulary import name_key, split_unit

FEATURES = tuple(
    Feature(name=name, concept=name, minimum=0, maximum=maximum)
    for level in (1, 2, 3, 4)
    for name, maximum in ((f"level{level}_count", None), (f"level{level}_max_vaf", 1))
)
_BY_KEY = {name_key(feature.name): feature for feature in FEATURES}
_NO_SIGN = "{feature} has no % sign, though other rows do, and was read as a fraction; write all rows alike"


def read_ready_made(table: Table, options: object = None) -> Features:
    """Any feature table. Our own columns get their limits, so that a percentage cannot pass as a fraction."""
    features = read_features(table)
    columns, values, findings = list(features.columns), features.matrix, list(features.findings)
    for at, column in enumerate(columns):
        known = _BY_KEY.get(name_key(split_unit(column.name)[0]))
        if known is None or column.categories is not None:
            continue
        if column.unit == "%" and known.maximum:
            columns[at], is_percent = known, _in_percent(table, column.name)
            values[is_percent, at] /= 100
            findings += [
                Finding(features.sample_ids[row], _NO_SIGN, column.name, code="mixed-percent")
                for row in np.flatnonzero(~is_percent & (values[:, at] > 0)).tolist()
            ]
        elif column.unit is None:
            columns[at] = known.model_copy(update={"name": column.name})
    names = {old.name: new.name for old, new in zip(features.columns, columns, strict=True)}
    findings = [finding._replace(feature=names.get(finding.feature or "", finding.feature)) for finding in findings]
    return replace(features, columns=tuple(columns), findings=findings)


def _in_percent(table: Table, column: str) -> Bools:
    """For a scorer, a row is in percent only if its header or its own cell says so."""
    if wanted_columns() is None or split_unit(column)[1] == "%":
        return np.ones(len(table), np.bool_)
    return np.array(["%" in cell for cell in table.text(column)], np.bool_)
