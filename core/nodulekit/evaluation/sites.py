"""Discrimination within sites, which is what a hospital would see."""

from contextlib import suppress
from typing import Self

from nodulekit import stats
from nodulekit.evaluation.groups import from_text
from nodulekit.evaluation.scored import Evaluation
from nodulekit.schema.base import Frozen
from nodulekit.schema.features import Bools, Floats


class SiteSpread(Frozen):
    """How the AUC differs between the sites that have two patients of each class."""

    sites: int
    lowest: float
    highest: float
    between_sd: float
    """The standard deviation of their true AUCs, beyond what chance explains."""

    @classmethod
    def of(cls, combined: "stats.CombinedAuc") -> Self:
        return cls.model_validate({name: getattr(combined, name) for name in cls.model_fields})


def site_members(evaluation: Evaluation) -> dict[str, Bools]:
    sites = from_text("site", evaluation.cohort.sheet.column("site"))
    return {level: sites.codes == code for code, level in enumerate(sites.levels)}


def within_sites(evaluation: Evaluation, risk: Floats | None = None) -> "stats.CombinedAuc | None":
    """Risks from fits without each site are calibrated differently, so they are never compared across sites."""
    sites = [evaluation.rows(risk, member) for member in site_members(evaluation).values()]
    with suppress(stats.NotEstimable):
        return stats.combine_aucs([rows for rows in sites if min(rows.patients_by_class) >= 2])
    return None
