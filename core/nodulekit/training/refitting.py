"""What a study would give if it had only some of its modalities."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from nodulekit.cohort.cohort import Cohort
from nodulekit.schema.features import Floats
from nodulekit.schema.study import Thresholds
from nodulekit.training.blocks import blocks_of, context_of
from nodulekit.training.fitting import Fitted
from nodulekit.training.fusion import Fusion, combinations
from nodulekit.training.panel import fit_on_panel

_NO_BANDS = Thresholds(rule_out_sensitivity=None, rule_in_specificity=None)


def refitted_risks(fitted: Fitted, training: Cohort, modalities: Collection[str], new: Cohort) -> Floats:
    """The risks of `new` rows from a fit of just these modalities, on the same rows and inner folds.

    Base models that need no other modality are reused; those that span others, and the fusion, are fitted afresh.
    """
    plan, y, context = fitted.plan.only(modalities), training.sheet.labels.astype(np.int64), fitted.context
    encodings = {name: fitted.encodings[name] for name in plan.modalities}
    blocks = blocks_of(training, encodings, context)
    known = {model.plan.key: (model, risk) for model, risk in zip(fitted.models, fitted.out_of_fold.T, strict=True)}
    models, risks = zip(
        *(known.get(model.key) or fit_on_panel((model, blocks, y, context, fitted.panel)) for model in plan.models),
        strict=True,
    )
    new_context = context_of(new)
    new_blocks = blocks_of(new, encodings, new_context)
    needed = set(combinations(plan, new_blocks).tolist())
    fusion = Fusion.fit(plan, np.column_stack(risks), blocks, y, context, _NO_BANDS, only=needed)
    smaller = replace(fitted, plan=plan, models=models, fusion=fusion)
    return fusion.risk(smaller.base_risks(new_blocks, new_context), new_blocks, new_context)
