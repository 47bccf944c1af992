"""A cohort's modalities as the matrices that steps take."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.features.alignment import align
from nodulekit.schema.features import Ints, Values, is_present
from nodulekit.steps import Context
from nodulekit.training.base_models import Block
from nodulekit.training.encoding import Encoding


def context_of(cohort: Cohort, folds: Ints | None = None, seed: int = 0) -> Context:
    """Rows that are only scored need no folds."""
    site, batch = (np.array(cohort.sheet.column(name), str) for name in ("site", "batch"))
    folds = np.zeros(len(site), np.int64) if folds is None else folds
    return Context((), cohort.sheet.patients, site, batch, folds, seed=seed)


def values_of(cohort: Cohort, encodings: Mapping[str, Encoding]) -> dict[str, Values]:
    return {name: align(cohort.assays[name].features, e.features).values for name, e in encodings.items()}


def blocks_of(cohort: Cohort, encodings: Mapping[str, Encoding], context: Context) -> dict[str, Block]:
    blocks = {}
    for name, values in values_of(cohort, encodings).items():
        encoding, found, censoring = encodings[name], cohort.assays[name].features, None
        if found.censoring is not None:
            positions = {column: at for at, column in enumerate(found.names)}
            padded = np.pad(found.censoring, ((0, 0), (0, 1)))
            censoring = padded[:, [positions.get(encoding.features[at].name, -1) for at in encoding.sources]]
        batch = np.array(cohort.batches(name), str)
        own = replace(context, features=encoding.output_features, censoring=censoring, batch=batch)
        blocks[name] = Block(encoding(values), own, is_present(values))
    return blocks
