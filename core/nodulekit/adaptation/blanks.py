"""The local rows as they would be with a blank, in the columns where a blank raises no flag."""

from dataclasses import replace

import numpy as np

from nodulekit.advice.odds import logit
from nodulekit.runtime.inputs import Inputs
from nodulekit.runtime.scorer_file import ScorerFile
from nodulekit.schema.features import Ints, Records
from nodulekit.training.blanks import BLANKS_KEPT, features_to_blank, with_blank
from nodulekit.training.encoding import Encoding


def worst_blanks(scorer: ScorerFile, inputs: Inputs, y: Ints) -> list[Inputs]:
    """For the few columns whose loss lowers the cancers' risks most."""
    cancers = np.flatnonzero(y == 1)
    before = logit(scorer.results(inputs.take(cancers))["risk"])
    tried: list[tuple[float, Inputs]] = []
    for name, values in inputs.values.items():
        if isinstance(values, Records):
            continue
        encoding = Encoding(scorer.card.modalities[name].features)
        for at in features_to_blank(np.asarray(encoding(values)), encoding, y):
            blank = with_blank(values, np.arange(values.shape[1]) == at)
            changed = replace(inputs, values={**inputs.values, name: blank})
            shift = np.nan_to_num(logit(scorer.results(changed.take(cancers))["risk"]) - before)
            tried.append((shift.clip(max=0).sum(), changed))
            tried = sorted(tried, key=lambda entry: entry[0])[:BLANKS_KEPT]
    return [changed for drop, changed in tried if drop < 0]
