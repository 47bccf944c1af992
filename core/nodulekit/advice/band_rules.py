"""What a card's low band stands for, in the words that the page, the report and the kit share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from nodulekit.errors import listed
from nodulekit.schema.card import ModelCard, Subset
from nodulekit.schema.study import MOST_MISSED


def low_band_rules(card: ModelCard) -> Iterator[str]:
    """Those that the band was set by."""
    targets = card.targets
    if targets and targets.rule_out_sensitivity:
        missed = 100 * (1 - targets.rule_out_sensitivity)
        yield f"The low band was set to hold at most {missed:.3g}% of cancers, on average."
        if targets.confidence:
            yield f"With {100 * targets.confidence:.3g}% confidence it holds at most {MOST_MISSED:.0%} of them."
        if targets.rule_out_max_risk:
            yield f"No risk of {100 * targets.rule_out_max_risk:.3g}% or more is low."
    if card.low_means:
        yield card.low_means


def low_band_remark(subset: Subset, for_whom: str) -> str:
    verdict = "is not offered" if subset.rule_out is None else "was narrowed"
    return f"The low band {verdict} for {for_whom}: {subset.low_band_note}."


def low_band_remarks(card: ModelCard) -> list[str]:
    """Where the band is not offered or was narrowed, and why."""
    alike = defaultdict(list)
    for subset in card.thresholds:
        if subset.low_band_note:
            alike[subset.low_band_note, subset.rule_out is None].append(subset)
    return [low_band_remark(subsets[0], whom(card, subsets)) for subsets in alike.values()]


def whom(card: ModelCard, subsets: Sequence[Subset]) -> str:
    if len(subsets) == sum(subset.offered for subset in card.thresholds):
        return "any sample"
    return listed(" + ".join(subset.modalities) for subset in subsets)
