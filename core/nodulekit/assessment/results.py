"""All that `assess` finds for one nodule, and its row of the table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from nodulekit.assessment.facts import Facts
from nodulekit.assessment.risks import Risk, to_give
from nodulekit.guidelines.results import Advice
from nodulekit.imaging.growth import Growth
from nodulekit.imaging.measures import Measures
from nodulekit.schema.findings import Finding, Status, reason_of, status_of
from nodulekit.scoring.scores import Scores

MEASURES = (
    "long_diameter_mm",
    "short_diameter_mm",
    "mean_diameter_mm",
    "diameter_product_mm2",
    "volume_mm3",
    "mean_attenuation_hu",
    "solid_diameter_mm",
    "solid_fraction",
    "nodule_type",
)
_ACTIONS = {
    "not_applicable": "Does not apply",
    "none": "No follow-up",
    "optional_ct": "Optional CT",
    "ct": "CT",
    "pet_ct": "PET/CT",
    "work_up": "Work-up",
}
_CHANGES = ("long_diameter_change_mm", "mean_diameter_change_mm", "solid_diameter_change_mm", "volume_change_percent")


@dataclass(frozen=True)
class AssessedNodule:
    """A mark that could not be measured has only its findings."""

    sample_id: str
    mark: str
    """How it was pointed at."""
    findings: Sequence[Finding]
    """About its measures. Each risk and each piece of advice has findings of its own."""
    facts: Facts | None = None
    risks: Mapping[str, Risk] = field(default_factory=dict)
    """By scorer, with those that could not be run."""
    advice: Mapping[str, Advice] = field(default_factory=dict)
    """By guideline."""

    @property
    def status(self) -> Status:
        return status_of(self.findings)

    @property
    def measures(self) -> Measures | None:
        return self.facts.nodule.today.measures if self.facts else None

    @property
    def growth(self) -> Growth | None:
        return self.facts.nodule.growth if self.facts else None

    @property
    def scores(self) -> dict[str, Scores]:
        """One row from each scorer that was run."""
        return {name: risk.scores for name, risk in self.risks.items() if risk.scores}

    @property
    def attachment(self) -> Mapping[str, Any]:
        """Its mask and the slices that it lies in, as an extractor would attach them."""
        if self.facts is None:
            return {}
        [attached] = self.facts.nodule.today.marked.as_features((), []).attachments.values()
        return attached

    def growth_in_words(self) -> str:
        """For a record; empty with no earlier scan."""
        growth = self.growth
        if growth is None:
            return ""
        return (
            f"Growing: {growth.growing}. In {growth.days:g} days {growth.reason}. The long diameter changed by "
            f"{growth.long_diameter_change_mm:+.1f} mm, and the solid part by {growth.solid_diameter_change_mm:+.1f} "
            f"mm. Volume doubling time: {doubling_time_in_words(growth)}."
        )

    def step_in_words(self, guideline: str) -> str:
        """A guideline's step with its rule and any reason for doubt, for a record."""
        advice = self.advice[guideline]
        doubt = "" if advice.status == "ok" else f"{advice.status.capitalize()}: {advice.reason}."
        return " ".join(filter(None, [f"{step_in_words(advice)}.", advice.rule, doubt]))

    def unlocking(self) -> dict[str, str]:
        """For each scorer or guideline that gave no answer, what would give one."""
        scorers = {name: risk.remark for name, risk in self.risks.items() if risk.scores is None}
        unanswered = {name: advice for name, advice in self.advice.items() if advice.recommendation is None}
        return scorers | {name: to_give(own.needs) if own.needs else own.reason for name, own in unanswered.items()}

    def doubts(self) -> list[str]:
        """The flags on its measures, and which of its risks and steps are flagged."""
        doubts = [finding.text for finding in self.findings if not finding.is_note]
        flagged = [name for name, scores in self.scores.items() if scores.status[0] == "flagged"]
        flagged += [name for name, advice in self.advice.items() if advice.status == "flagged"]
        if flagged:
            doubts.append(f"the results of {', '.join(flagged)} are flagged; read their reasons")
        return doubts

    def remarks(self) -> list[str]:
        """What a table leaves unsaid: the notes, the tests that a scorer went without, and what gave no answer."""
        notes = [finding.text for finding in self.findings if finding.is_note]
        notes += [f"{name}: {risk.remark}" for name, risk in self.risks.items() if risk.scores and risk.remark]
        simulated = [name for name, scores in self.scores.items() if scores.card.population.simulated]
        notes += [f"{name} was trained on simulated data" for name in simulated]
        return notes + [f"no answer from {name}: {why}" for name, why in self.unlocking().items()]

    def cells(self, scorers: Sequence[str], guidelines: Sequence[str]) -> dict[str, Any]:
        """None is an empty cell."""
        cells: dict[str, Any] = {"sample_id": self.sample_id}
        cells |= {name: getattr(self.measures, name, None) for name in MEASURES}
        cells |= self._growth_cells()
        for name in scorers:
            cells |= {f"{key}_{name}": cell for key, cell in self._risk_cells(name).items()}
        for name in guidelines:
            cells |= {f"{key}_{name}": cell for key, cell in _advice_cells(self.advice.get(name)).items()}
        return cells | {
            "nodule_count": self.facts and self.facts.count,
            "mark": self.mark,
            "status": self.status,
            "reason": reason_of(self.findings),
            "not_run": "; ".join(f"{name}: {why}" for name, why in self.unlocking().items()),
        }

    def _growth_cells(self) -> dict[str, Any]:
        growth = self.growth
        fastest, slowest = growth.doubling_time_interval if growth else (None, None)
        return {
            "growing": growth and growth.growing,
            "volume_doubling_time_days": _finite(growth.volume_doubling_time_days if growth else None),
            "doubling_time_low_days": _finite(fastest),
            "doubling_time_high_days": _finite(slowest),
            "scan_interval_days": growth and growth.days,
            **{name: getattr(growth, name, None) for name in _CHANGES},
        }

    def _risk_cells(self, scorer: str) -> dict[str, Any]:
        if scorer not in self.scores:
            why = self.risks[scorer].remark if scorer in self.risks else reason_of(self.findings)
            return {"risk": None, "band": None, "status": "refused", "reason": why}
        result = self.scores[scorer][0]
        return {"risk": result.risk, "band": result.band, "status": result.status, "reason": result.reason}


def step_in_words(advice: Advice) -> str:
    """Such as `CT in 6 months, category 3`."""
    step = _ACTIONS.get(advice.action, "No answer yet")
    if advice.months:
        earliest, latest = advice.months
        months = f"{latest}" if earliest == latest else f"{earliest} to {latest}"
        step += " now" if latest == 0 else f" in {months} month{'' if latest == 1 else 's'}"
    return f"{step}, category {advice.category}" if advice.category else step


def doubling_time_in_words(growth: Growth) -> str:
    days, (fastest, slowest) = growth.volume_doubling_time_days, growth.doubling_time_interval
    if not isfinite(fastest):
        return "none, as the volume fell"
    interval = f"{fastest:,.0f} to {slowest:,.0f}" if isfinite(slowest) else f"{fastest:,.0f} days to never"
    return f"{days:,.0f} days ({interval})" if isfinite(days) else f"none ({interval})"


def _advice_cells(advice: Advice | None) -> dict[str, Any]:
    earliest, latest = (advice and advice.months) or (None, None)
    return {
        "action": (advice and advice.action) or None,
        "category": (advice and advice.category) or None,
        "months_min": earliest,
        "months_max": latest,
        "advice_status": advice.status if advice else "refused",
        "advice_reason": advice.reason if advice else "",
    }


def _finite(days: float | None) -> float | None:
    """A volume that does not rise has no doubling time."""
    return days if days is not None and isfinite(days) else None
