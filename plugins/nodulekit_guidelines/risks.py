"""The Brock and Herder risks, from the ready-made scorers."""

from functools import cache, lru_cache
from typing import Any

from nodulekit import Case, Result, Sample, Scorer
from nodulekit_guidelines import nodule

_CERTAIN = 1.0


def brock(case: Case, kind: str) -> float:
    """The scorer is not told of growth or of a perifissural shape, since BTS has its own rules for those."""
    values = {
        **_shared(case),
        "sex": case.need("sex", "male", "female"),
        "family_history_lung_cancer": case.need("family_history_lung_cancer", False, True),
        "emphysema": case.need("emphysema", False, True),
        "nodule_type": kind,
        "nodule_count": nodule.nodule_count(case),
        "smoking": case.get("smoking"),
    }
    return _risk(case, "Brock", values)


def herder(case: Case) -> float:
    values = {
        **_shared(case),
        "smoking": case.need("smoking", "former", "never"),
        "prior_extrathoracic_cancer": case.need("prior_extrathoracic_cancer", False, True),
        **{
            concept: case.get(concept)
            for concept in (
                "pet_uptake",
                "nodule_count",
                "recent_cancer",
                "years_since_cancer",
                "pack_years",
                "years_since_quit",
            )
        },
    }
    return _risk(case, "Herder", values)


def _shared(case: Case) -> dict[str, Any]:
    return {
        "age": case.need("age", *nodule.AGES),
        "diameter": nodule.long_axis(case),
        "upper_lobe": case.need("upper_lobe", False, True),
        "spiculation": case.need("spiculation", False, True),
        "prior_lung_cancer": case.get("prior_lung_cancer"),
    }


def _risk(case: Case, model: str, values: dict[str, Any]) -> float:
    """A flagged risk still chooses between CT and more, as BTS asks. Its flag keeps it from ending follow-up."""
    result = _scored(model.lower(), tuple(values.items()))
    why = result.reason.replace("clinical: ", "")
    if result.risk is None:
        case.flag(f"{model} gives no risk, so it is taken as high ({why})", "risk-refused")
        return _CERTAIN
    if result.status != "ok":
        case.flag(f"the {model} risk is only a guide ({why})", "risk-flagged")
    case.note(f"the {model} risk is {result.risk:.1%}", f"{model.lower()}-risk")
    return result.risk


@lru_cache(maxsize=1 << 16)
def _scored(name: str, values: tuple[tuple[str, Any], ...]) -> Result:
    scorer = _scorer(name)
    [(modality, described)] = scorer.card.modalities.items()
    columns = {column.concept: column.name for column in described.columns}
    row = {
        columns[concept]: float(value) if isinstance(value, bool) else value
        for concept, value in values
        if value is not None
    }
    return scorer.score_one(Sample(sample_id="nodule", modalities={modality: row}))


@cache
def _scorer(name: str) -> Scorer:
    return Scorer(name)
