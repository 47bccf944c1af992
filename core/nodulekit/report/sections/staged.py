"""Ordering the cheapest tests first, against testing everyone."""

from collections.abc import Iterator

from nodulekit.evaluation.interval import Interval
from nodulekit.evaluation.scored import Evaluation
from nodulekit.evaluation.staged import Strategy, compare_strategies
from nodulekit.report.cells import Cell, Percent
from nodulekit.report.data import ReportData
from nodulekit.report.document import Block, Row, Table


def staged_blocks(data: ReportData, evaluation: Evaluation) -> Iterator[Block]:
    if not evaluation.policy:
        return
    if (policy := compare_strategies(evaluation)) is None:
        yield "Not estimable: no labelled nodule had every test."
        return
    known: set[str] = set()
    stages: list[Row] = []
    for subset in (s for modalities in policy.stages for s in data.card.thresholds if s.modalities == modalities):
        added = " + ".join(name for name in subset.modalities if name not in known)
        limits = {"Stop as low below": subset.staged_rule_out, "Stop as high above": subset.staged_rule_in}
        stages.append({"Tests added": added} | {k: "not offered" if v is None else v for k, v in limits.items()})
        known.update(subset.modalities)
    staged, everyone = policy.staged, policy.everyone
    saved = [f"{1 - share:.1%} of {name} tests" for name, share in staged.tested.items() if share < 1]
    yield (
        f"Ordering the cheapest tests first, and stopping at a low or high result, would save "
        f"{', '.join(saved) or 'no test'}. The cost per patient would be {staged.cost:,.2f} in place of "
        f"{everyone.cost:,.2f}, and {staged.undecided:.1%} of nodules would end as intermediate in place of "
        f"{everyone.undecided:.1%}."
    )
    note = "Each look is another chance to miss a cancer, so these limits are stricter than the bands: they meet the "
    yield Table("stages", "The stages, in order.", stages, f"{note}targets over all looks together.")
    cells = _cells(everyone)
    yield Table(
        "staged-policy",
        f"The staged policy on the {policy.samples:,} nodules of {policy.patients:,} patients that had every test.",
        [{"Measure": title, "Staged": own, "Everyone tested": cells[title]} for title, own in _cells(staged).items()],
        "The limits were set without these patients. A patient has a test if any of their nodules needs it.",
    )


def _cells(strategy: Strategy) -> dict[str, Cell]:
    return {
        **{f"Patients given {name}": Percent(share) for name, share in strategy.tested.items()},
        "Cost per patient": strategy.cost,
        "Rule-out sensitivity: cancers not low": _percent(strategy.rule_out_sensitivity),
        "Rule-out specificity: benign nodules low": _percent(strategy.rule_out_specificity),
        "Rule-in sensitivity: cancers high": _percent(strategy.rule_in_sensitivity),
        "Rule-in specificity: benign nodules not high": _percent(strategy.rule_in_specificity),
        "Left intermediate": Percent(strategy.undecided),
    }


def _percent(share: Interval | None) -> Percent:
    return Percent(share.estimate if share else None)
