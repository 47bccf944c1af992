"""Which bands a report speaks of."""

from collections.abc import Iterable

from nodulekit.schema.card import ModelCard


def bands_in_use(card: ModelCard, given: Iterable[str]) -> set[str]:
    """Those that the scorer offers, and any that was `given` all the same, as by a fold's scorer."""
    bands = {"intermediate", *given}
    if card.has_low_band:
        bands.add("low")
    if any(subset.rule_in is not None for subset in card.thresholds):
        bands.add("high")
    return bands
