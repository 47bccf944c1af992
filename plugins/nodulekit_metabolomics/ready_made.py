"""Tables of one row per sample."""

from dataclasses import replace

import numpy as np

from nodulekit import Features, Finding
from nodulekit.tables import Table, read_features
from nodulekit_metabolomics.formats.metaboanalyst import without_classes


def read_ready_made(table: Table, options: object = None) -> Features:
    """Any feature table. A bare `< LOD` becomes 0: left missing, it would pass for a typical value."""
    table = without_classes(table)
    features = read_features(table)
    infinite = []
    for row, at in np.argwhere(np.isinf(features.matrix)).tolist():
        name = features.columns[at].name
        why = f"{table.where(row, name)}: is infinite; leave a failed value empty"
        infinite.append(Finding(features.sample_ids[row], why, name, refuses=True, code="unreadable-cell"))
    features = replace(features, findings=[*features.findings, *infinite])
    if features.censoring is None:
        return features
    undetected = (features.censoring < 0) & np.isnan(features.matrix)
    cells = {(features.sample_ids[row], features.columns[at].name) for row, at in np.argwhere(undetected)}
    return replace(
        features,
        values=np.where(undetected, 0.0, features.matrix),
        findings=[f for f in features.findings if f.refuses or (f.sample_id, f.feature) not in cells],
    )
