"""The model card as Markdown, for whoever must decide whether to embed a scorer."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from nodulekit.advice.band_rules import low_band_remarks, low_band_rules
from nodulekit.runtime.integrity import stated_inputs
from nodulekit.schema.card import ModelCard
from nodulekit.scoring.contract import describe

_MARKUP = re.compile(r"[\\`*\[\]<>|&#~]|(?<!\w)_|_(?!\w)|(?<=\w):(?=//)")

RETRAIN = (
    "This scorer was saved by nodulekit 0.1, and its bare graph can give `low` to a flagged row. "
    "Retrain it, or export the ready-made scorer anew, before you embed it; until then, show no flagged row as low."
)


def readable_card(card: ModelCard) -> str:
    return "\n\n".join(_blocks(card)) + "\n"


def _blocks(card: ModelCard) -> Iterator[str]:
    yield f"# {_text(card.name)}"
    yield _text(card.intended_use)
    if card.population.simulated:
        yield "**Trained on simulated data. Its risks and figures say nothing about patients.**"
    if card.flags_can_be_low:
        yield f"**{RETRAIN}**"
    if card.audit:
        yield "## Known doubts"
        yield "Show these with every result."
        yield "\n".join(f"- {_text(finding)}" for finding in card.audit)
    yield "## Population"
    yield "Each risk assumes this prevalence of malignancy. Where that differs, the risks and bands do not hold."
    yield _facts(card.population.model_dump(exclude_defaults=True))
    if card.parent:
        yield _text(f"Adapted from {card.parent.name}, whose SHA-256 is {card.parent.sha256}:")
        yield from map(_text, card.parent.changes)
    yield "## Validation"
    yield _facts(card.validation or {}) or "The card holds no validation figures."
    yield "## Bands"
    yield "A band with no threshold is not offered. A refused sample has no risk and no band: never show it as low."
    if card.has_low_band:
        yield _text(" ".join(low_band_rules(card)))
    yield from map(_text, low_band_remarks(card))
    limits = [
        (" + ".join(s.modalities), s.rule_out, s.rule_in, s.cutoff, s.malignant, s.benign)
        for s in card.thresholds
        if s.offered
    ]
    yield _table(("Modalities", "Low below", "High above", "Positive above", "Malignant patients", "Benign"), limits)
    yield "## Inputs"
    yield _table(("Tensor", "Type"), stated_inputs(card).items())
    for name, modality in card.modalities.items():
        yield f"### {_text(name)}"
        made = f"Made by version {modality.version} of the {modality.plugin} extractor, per {modality.level}."
        yield f"{_text(made)} `scorer.json` has its settings." if modality.options else _text(made)
        yield _table(
            ("Column", "Feature", "Values"), ((at, f.name, describe(f)) for at, f in enumerate(modality.features))
        )
        if modality.conditions:
            yield _text(f"The optional input {name}.conditions decides whether the scorer applies. Give what is known.")
            rows = ((at, condition.name, describe(condition)) for at, condition in enumerate(modality.conditions))
            yield _table(("Column", "Condition", "Values"), rows)
    yield "## Guards"
    guards = ((at, guard.action, guard.modality, guard.message) for at, guard in enumerate(card.guards))
    yield _table(("Column of findings", "Action", "Modality", "Message"), guards)
    yield "## Provenance"
    yield _facts({"format_version": card.format_version, **card.provenance.model_dump(exclude_defaults=True)})


def _facts(facts: Mapping[str, object], depth: int = 0) -> str:
    """Nested values as a nested list."""
    lines = []
    for key, value in facts.items():
        item = f"{'  ' * depth}- {_text(key.replace('_', ' '))}:"
        if isinstance(value, dict):
            lines += [item, _facts(value, depth + 1)] if value else []
        elif value is not None:
            lines.append(f"{item} {' '.join(map(_text, value if isinstance(value, list | tuple) else [value]))}")
    return "\n".join(lines)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(_text, row))} |" for row in (header, ["---"] * len(header), *rows))


def _text(value: object) -> str:
    """Names come from users' files, and stay text."""
    shown = "" if value is None else f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    return _MARKUP.sub(r"\\\g<0>", shown)
