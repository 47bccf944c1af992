"""The eight features, and tables that already hold them."""

from dataclasses import replace

from nodulekit import Feature, Features
from nodulekit.tables import Table, read_features
from nodulekit.vocabulary import name_key, split_unit

FEATURES = tuple(
    Feature(name=name, concept=name, minimum=0, maximum=maximum)
    for level in (1, 2, 3, 4)
    for name, maximum in ((f"level{level}_count", None), (f"level{level}_max_vaf", 1))
)
_BY_KEY = {name_key(feature.name): feature for feature in FEATURES}


def read_ready_made(table: Table, options: object = None) -> Features:
    """Any feature table. Our own columns get their limits, so that a percentage cannot pass as a fraction."""
    features = read_features(table)
    columns, values = list(features.columns), features.matrix
    for at, column in enumerate(columns):
        known = _BY_KEY.get(name_key(split_unit(column.name)[0]))
        if known is None or column.categories is not None:
            continue
        if column.unit == "%" and known.maximum:
            columns[at] = known
            values[:, at] /= 100
        elif column.unit is None:
            columns[at] = known.model_copy(update={"name": column.name})
    names = {old.name: new.name for old, new in zip(features.columns, columns, strict=True)}
    findings = [finding._replace(feature=names.get(finding.feature or "")) for finding in features.findings]
    return replace(features, columns=tuple(columns), findings=findings)
