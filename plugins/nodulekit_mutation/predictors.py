"""SIFT's and PolyPhen's verdicts, given as terms, as dbNSFP's letters or as scores."""

import re
from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from nodulekit_mutation.fields import per_text

SIFT_FIELDS = ("SIFT", "SIFT_pred", "SIFT_prediction", "SIFT4G_pred", "SIFT_score", "SIFT4G_score")
POLYPHEN_FIELDS = (
    *("PolyPhen", "PolyPhen2", "PolyPhen_pred", "PolyPhen_prediction", "Polyphen2_HVAR_pred", "Polyphen2_HDIV_pred"),
    *("PolyPhen_score", "PolyPhen2_score", "Polyphen2_HVAR_score", "Polyphen2_HDIV_score"),
)
# The limits behind the terms of Ensembl VEP.
SIFT_DELETERIOUS_BELOW = 0.05
POLYPHEN_DAMAGING_ABOVE = 0.446

_HARMFUL = re.compile(r"(?i:deleterious|damaging)|\b[DP]\b")
_HARMLESS = re.compile(r"(?i:tolerated|benign|unknown)|\b[TB]\b")
_SCORE = re.compile(r"\d*\.?\d+(?:[eE]-?\d+)?")


def sift_says_harmful(text: str) -> bool | None:
    return _verdict(text, lambda score: score < SIFT_DELETERIOUS_BELOW)


def polyphen_says_harmful(text: str) -> bool | None:
    return _verdict(text, lambda score: score > POLYPHEN_DAMAGING_ABOVE)


def _verdict(text: str, is_harmful: Callable[[float], bool]) -> bool | None:
    """The gravest of a cell's verdicts, of which there may be one per transcript; None if it has none."""
    if _HARMFUL.search(text):
        return True
    if _HARMLESS.search(text):
        return False
    with_decimal_point = re.sub(r"^([01]),(\d+)$", r"\1.\2", text)
    scores = [float(score) for score in _SCORE.findall(with_decimal_point)]
    return any(map(is_harmful, scores)) if scores and max(scores) <= 1 else None


def first_prediction(columns: Iterable[pa.Array | None], rows: int) -> pa.Array:
    """Each row's cell in the first of these columns that has a verdict for it."""
    chosen = pa.repeat("", rows)
    for column in columns:
        if column is not None:
            has_verdict = pa.array(per_text(column, lambda text: sift_says_harmful(text) is not None))
            chosen = pc.if_else(pc.and_(pc.equal(chosen, ""), has_verdict), column, chosen)
    return chosen
