"""Names, values and chances as a clinician reads them."""

import re
from math import exp

from nodulekit.schema.card import CardFeature
from nodulekit.schema.features import Feature
from nodulekit.tables.units import split_unit

_LARGEST_FACTOR = 100
"""A model's odds are not to be trusted to a figure beyond this."""
_ABBREVIATIONS = {"bmi", "copd", "crp", "ct", "ldh", "pet", "saa"}
_UNITS = {"mm2": "mm\N{SUPERSCRIPT TWO}", "mm3": "mm\N{SUPERSCRIPT THREE}"}


def percent(share: float) -> str:
    """Never 0% or 100%: nothing here is certain."""
    if not 0.001 <= share <= 0.999:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if 0.1 <= share <= 0.9 else f"{share:.1%}"


def chance(share: float | None) -> str:
    if share is None:
        return "unknown"
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def odds_factor(log_odds: float) -> str:
    factor = exp(min(abs(log_odds), _LARGEST_FACTOR))
    if factor >= _LARGEST_FACTOR:
        return "far up" if log_odds > 0 else "far down"
    sign = "\N{MULTIPLICATION SIGN}" if log_odds >= 0 else "\N{DIVISION SIGN}"
    return f"{sign} {factor:.{1 if factor < 10 else 0}f}"


def sentence(text: str) -> str:
    """With a capital and a full stop. A name such as `nodulekit` or `cfDNA` keeps its case."""
    first = text.partition(" ")[0]
    is_word = first.isalpha() and first.islower() and first != "nodulekit"
    return (text[0].upper() + text[1:] if is_word else text).removesuffix(".") + "."


def name_in_words(column: Feature) -> str:
    """Without its unit, such as `family history lung cancer`."""
    name = "sex" if column.concept == "sex" else split_unit(column.name)[0] if column.unit else column.name
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).replace("_", " ").split()
    return " ".join(word.upper() if word in _ABBREVIATIONS else word for word in words)


def label(column: Feature) -> str:
    return sentence(name_in_words(column)).removesuffix(".")


def value_in_words(column: Feature, value: float | str) -> str:
    if isinstance(value, str):
        return value.replace("_", " ")
    is_answer = column.whole and (column.minimum, column.maximum) == (0, 1)
    if value in (0, 1) and (is_answer or (isinstance(column, CardFeature) and column.is_yes_no)):
        return "yes" if value else "no"
    return f"{number(value)} {_UNITS.get(column.unit or '', column.unit or '')}".strip()


def usual_range(column: CardFeature) -> str:
    if column.low is None or column.high is None or column.is_yes_no or column.categories:
        return ""
    return f"{number(column.low)} to {value_in_words(column, column.high)}"
