"""What the assays add to the baseline, and what each modality adds to the rest."""

from collections.abc import Iterator, Sequence

from nodulekit.evaluation.added_value import GUIDELINE_CUTS, AddedValue
from nodulekit.evaluation.groups import combination_name
from nodulekit.evaluation.interval import Interval
from nodulekit.report.cells import Cell, P, show
from nodulekit.report.document import Block, Table
from nodulekit.stats import NotEstimable

_SHOWN_THRESHOLDS = (0.05, 0.1, 0.3, 0.65)


def added_value_blocks(results: Sequence[AddedValue]) -> Iterator[Block]:
    if not results:
        return
    yield (
        "Each comparison is with the same study refitted without the added modalities, on the same folds, among the "
        "nodules that have one of them. " + " ".join(baseline_verdict(results))
    ).strip()
    yield Table(
        "added-value",
        "What modalities add to the AUC and to reclassification.",
        [_names(result) | _figures(result) for result in results],
        "P is from DeLong's paired test, and is not adjusted. NRI is the net reclassification improvement, with "
        f"categories cut at risks of {GUIDELINE_CUTS[0]:.0%} and {GUIDELINE_CUTS[1]:.0%}, and IDI the integrated "
        "discrimination improvement. Both can favour a test that adds nothing, so judge by the AUC and net benefit.",
        unshown=["Scorer's AUC", "Continuous NRI"],
    )
    hidden = {at for result in results for at in result.net_benefit} - set(_SHOWN_THRESHOLDS)
    yield Table(
        "added-net-benefit",
        "What modalities add to net benefit, by the risk at which a nodule is acted on.",
        [
            _names(result) | {f"At {at:.0%}": _cell(gain) for at, gain in result.net_benefit.items()}
            for result in results
            if result.net_benefit
        ],
        "A gain of 0.010 is worth one more cancer found in 100 nodules, with no more benign ones acted on.",
        unshown=[f"At {at:.0%}" for at in hidden],
    )


def baseline_verdict(results: Sequence[AddedValue]) -> Iterator[str]:
    for result in (result for result in results if result.is_baseline):
        added, to = " + ".join(result.added), f"the baseline of {' + '.join(result.to)}"
        if not (result.difference and result.auc and result.scorer_auc):
            yield f"What {added} adds to {to} is not estimable: {result.not_estimable}."
            continue
        gap = result.difference
        verb = "improves on" if gap.low > 0 else "does worse than" if gap.high < 0 else "is not shown to improve on"
        yield (
            f"Adding {added} {verb} {to}: AUC {result.scorer_auc.value:.3f} against {result.auc.value:.3f}, "
            f"a difference of {show(gap.estimate)}."
        )


def _names(result: AddedValue) -> dict[str, Cell]:
    to = combination_name(result.to, [*result.to, *result.added])
    return {"Added": " + ".join(result.added), "To": f"{to} (baseline)" if result.is_baseline else to}


def _figures(result: AddedValue) -> dict[str, Cell]:
    if result.not_estimable:
        return {"Nodules": result.samples, "Gain in AUC": NotEstimable(result.not_estimable)}
    return {
        "Nodules": result.samples,
        "AUC without": _cell(result.auc),
        "Scorer's AUC": _cell(result.scorer_auc),
        "Gain in AUC": _cell(result.difference),
        "P": P(result.p),
        "Categorical NRI": _cell(result.categorical_nri),
        "Continuous NRI": _cell(result.continuous_nri),
        "IDI": _cell(result.idi),
    }


def _cell(interval: Interval | None) -> Cell:
    """A difference that does not vary between patients has no interval."""
    return interval.estimate if interval else "no change"
