"""The staged policy against testing everyone, on labelled nodules that had every test."""

from contextlib import suppress

import numpy as np

from nodulekit import stats
from nodulekit.advice.staging import stages
from nodulekit.evaluation.interval import Interval
from nodulekit.evaluation.scored import Evaluation
from nodulekit.schema.base import Frozen
from nodulekit.schema.combination import Combination
from nodulekit.schema.features import Bools, Ints
from nodulekit.stats.prevalence import class_weights


class Strategy(Frozen):
    """An accuracy is null where no nodule is of that class. Shares and costs are at the stated prevalence, if any."""

    tested: dict[str, float]
    """The share of patients who need each modality."""
    cost: float
    """Per patient."""
    undecided: float
    """The share of nodules that end as intermediate."""
    rule_out_sensitivity: Interval | None
    """Cancers that do not end as low."""
    rule_out_specificity: Interval | None
    rule_in_sensitivity: Interval | None
    """Cancers that end as high."""
    rule_in_specificity: Interval | None


class StagedPolicy(Frozen):
    samples: int
    patients: int
    stages: tuple[tuple[str, ...], ...]
    """The modalities known at each look."""
    staged: Strategy
    everyone: Strategy


def compare_strategies(evaluation: Evaluation) -> StagedPolicy | None:
    """None without costs, or where no labelled nodule had every test."""
    policy, card = evaluation.policy, evaluation.scores.card
    if not policy or not (rows := evaluation.usable & (policy["combination"] > 0)).any():
        return None
    everything = np.full(len(rows), len(card.thresholds))
    return StagedPolicy(
        samples=rows.sum(),
        patients=len(set(evaluation.cohort.sheet.patients[rows])),
        stages=tuple(card.thresholds[look - 1].modalities for look in stages(card)),
        staged=_strategy(evaluation, rows, policy["band"][rows], policy["combination"][rows]),
        everyone=_strategy(evaluation, rows, evaluation.scores.band[rows], everything[rows]),
    )


def _strategy(evaluation: Evaluation, rows: Bools, band: np.ndarray, combination: Ints) -> Strategy:
    """A patient has a test if any of their nodules needs it. Modalities made from one assay are paid for once."""
    sheet, modalities = evaluation.cohort.sheet, evaluation.scores.card.modalities
    y, patient = sheet.labels[rows], sheet.patients[rows]
    needs = {name: Combination.of([name], modalities).is_within(combination) for name in modalities}
    weights = class_weights(y.astype(np.int64), evaluation.prevalence if np.ptp(y) else None)
    everyone, member = np.unique(patient, return_inverse=True)
    # A patient with any cancer was sampled as a case.
    stands_for = np.ones(len(everyone))
    stands_for[member[y == 1]] = weights[y == 1]
    tested = {name: float(np.average(np.bincount(member, own) > 0, weights=stands_for)) for name, own in needs.items()}
    paid = {(own.assay or name, own.cost): (own.cost or 0) * tested[name] for name, own in modalities.items()}

    def share(label: int, hits: Bools) -> Interval | None:
        with suppress(stats.NotEstimable):
            return Interval.of(stats.share(hits[y == label], patient[y == label]))
        return None

    return Strategy(
        tested=tested,
        cost=sum(paid.values()),
        undecided=np.average(band == "intermediate", weights=weights),
        rule_out_sensitivity=share(1, band != "low"),
        rule_out_specificity=share(0, band == "low"),
        rule_in_sensitivity=share(1, band == "high"),
        rule_in_specificity=share(0, band != "high"),
    )
