"""Each combination's calibration, thresholds and summaries, for the local population."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit

from nodulekit.adaptation.calibration import FOR_INTERCEPT, FOR_SLOPE, Correction, beats_chance
from nodulekit.adaptation.local_cohort import LocalCohort
from nodulekit.advice.staging import stages
from nodulekit.errors import listed
from nodulekit.schema.card import ModelCard, Subset
from nodulekit.schema.combination import Combination
from nodulekit.schema.study import Thresholds
from nodulekit.training.blanks import targets_with_a_blank
from nodulekit.training.confounding import confounded
from nodulekit.training.summaries import Labelled, described, fit_forecasts, staged_limits, staged_risks, with_staged
from nodulekit.training.thresholds import (
    LowBand,
    capped,
    choose_thresholds,
    failing_sites,
    low_band,
    misses_target,
    patients_needed,
    rank_for,
)


class Band(NamedTuple):
    name: Literal["low", "high"]
    threshold: Literal["rule_out", "rule_in"]
    target: Literal["rule_out_sensitivity", "rule_in_specificity"]
    keeps_out: int
    """The label that does not belong in it."""


_LOW = Band("low", "rule_out", "rule_out_sensitivity", 1)
_HIGH = Band("high", "rule_in", "rule_in_specificity", 0)
_NO_TARGETS = Thresholds(rule_out_sensitivity=None, rule_in_specificity=None, confidence=None)
_CONTRADICTED = "the local cohort shows that it misses its target"
_CALIBRATIONS = {
    "prevalence": "Risks were moved to the new prevalence, assuming that cancers and benign nodules look as before",
    "intercept": f"The intercept was refitted; a slope takes {FOR_SLOPE} patients of each class",
    "intercept and slope": "The intercept and the slope were refitted",
}


@dataclass
class LastStage:
    parent: ModelCard
    local: LocalCohort
    """It may have no rows."""
    prevalence: float
    wanted: Thresholds
    switched_off: frozenset[str]
    """The targets that the study sets to `false`, which also removes a guideline's band."""
    proven: set[str] = field(default_factory=set)
    """After `card`, the modalities whose low band rests on the local patients."""
    _changes: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _reset: set[Band] = field(default_factory=set)

    def card(self) -> ModelCard:
        combinations = zip(Combination.every(len(self.parent.modalities)), self.parent.thresholds, strict=True)
        subsets = tuple(self._adapted(combination, old) if old.offered else old for combination, old in combinations)
        card = self.parent.model_copy(update={"thresholds": subsets, "targets": self._targets()})
        return self._staged(card) if len(stages(card)) > 1 else card

    def changes(self) -> list[str]:
        """What `card` did, in words."""
        offered = sum(subset.offered for subset in self.parent.thresholds)
        return [
            f"{text}." if len(n) == offered else f"For {listed(n, 4)}: {text[0].lower()}{text[1:]}."
            for text, n in self._changes.items()
        ]

    @property
    def _before(self) -> Thresholds:
        return self.parent.targets or _NO_TARGETS

    def _targets(self) -> Thresholds | None:
        """A guideline's band has no target until a local cohort sets it."""
        names: list[str] = [b.target for b in (_LOW, _HIGH) if b in self._reset or getattr(self._before, b.target)]
        if not names:
            return self.parent.targets
        if _LOW.target in names:
            names += ["confidence", "rule_out_max_risk"]
        return self._before.model_copy(update={name: getattr(self.wanted, name) for name in names})

    def _adapted(self, combination: Combination, old: Subset) -> Subset:
        own = self.local.scores.of(combination)
        log_odds = own._replace(values=old.slope * own.values + old.intercept)
        correction = Correction.fit(log_odds, self.parent.population.prevalence, self.prevalence)
        self._note(old, _CALIBRATIONS[correction.kind])
        risks = own._replace(values=expit(correction(log_odds.values)))
        new = old.model_copy(
            update={
                "slope": correction.slope * old.slope,
                "intercept": float(correction(old.intercept)),
                "recalibrated": correction.kind,
                "staged_rule_out": correction.moved(old.staged_rule_out),
                "staged_rule_in": correction.moved(old.staged_rule_in),
                "forecasts": old.forecasts | fit_forecasts(self.parent, combination, self.local.scores, FOR_SLOPE),
                **self._thresholds(combination, old, correction, risks),
            }
        )
        if correction.kind != "prevalence":
            return described(new, own, self.prevalence, "adaptation")
        precision = old.precision and old.precision.model_copy(
            update={"centre": float(correction(old.precision.centre))}
        )
        same_patients = (new.rule_out, new.rule_in) == (correction.moved(old.rule_out), correction.moved(old.rule_in))
        return new.model_copy(update={"precision": precision, "bands": old.bands if same_patients else None})

    def _thresholds(
        self, combination: Combination, old: Subset, correction: Correction, risks: Labelled
    ) -> dict[str, float | str | None]:
        call = self._before.call if risks.fewest >= FOR_SLOPE else None
        targets = self.wanted.model_copy(update={"call": call}) if risks.fewest >= FOR_INTERCEPT else _NO_TARGETS
        local = choose_thresholds(risks.values, risks.y, risks.patient, targets, risks.site)
        local_low = LowBand(local["rule_out"], local["low_band_note"])
        if local_low.limit is not None:
            local_low = local_low._replace(
                limit=min([local_low.limit, *self._with_blanks(combination, old, correction)])
            )
        rule_out, note = self._low(combination, old, correction.moved(old.rule_out), risks, local_low)
        rule_in = self._high(old, correction.moved(old.rule_in), risks, local["rule_in"])
        if rule_out is not None and rule_in is not None:
            rule_out = min(rule_out, rule_in)
        resets_call = old.cutoff is not None and local["cutoff"] is not None
        cutoff = local["cutoff"] if resets_call else correction.moved(old.cutoff)
        return {"rule_out": rule_out, "rule_in": rule_in, "cutoff": cutoff, "low_band_note": note}

    def _with_blanks(self, combination: Combination, old: Subset, correction: Correction) -> Iterator[float]:
        """The low limits that would hold with one column blank."""
        for blanked in self.local.with_blanks:
            scores, y, patient, _ = blanked.of(combination)
            risks = expit(correction(old.slope * scores + old.intercept))
            if (limit := low_band(risks, y, patient, targets_with_a_blank(self.wanted)).limit) is not None:
                yield limit

    def _low(
        self, combination: Combination, old: Subset, moved: float | None, risks: Labelled, local: LowBand
    ) -> LowBand:
        """`moved` is the limit that holds the same patients as before, and `local` the one that these would set."""
        if _LOW.target in self.switched_off:
            return LowBand(None, "the study switches it off")
        drifted = [name for name in old.modalities if name in self.local.drifted]
        if local.limit is None:
            return self._unproven_low(old, moved, risks, drifted)
        if (doubt := self._doubt(combination, risks)) is None:
            self.proven.update(old.modalities)
        elif moved is None:
            self._note(old, f"The low band is not offered, as {doubt}")
            return LowBand(None, f"in the local cohort, {doubt}")
        elif drifted:
            return self._withdrawn(old, f"the local data has drifted in {listed(drifted)}, and {doubt}")
        elif local.limit > moved:
            self._note(old, f"The low band gains no patient, as {doubt}")
            return LowBand(moved, old.low_band_note)
        self._note_reset(old, _LOW)
        return local

    def _unproven_low(self, old: Subset, moved: float | None, risks: Labelled, drifted: list[str]) -> LowBand:
        needs, target = self._needs(_LOW), self._before.rule_out_sensitivity
        if old.rule_out is None or moved is None:
            self._note(old, f"The low band is not offered{needs}")
            return LowBand(None, old.low_band_note)
        if drifted:
            why = f"the local data has drifted in {listed(drifted)}, and too few local patients can prove the band"
            return self._withdrawn(old, why + needs)
        # A guideline limits the risk itself. But at a low prevalence, that limit would rule out most cancers.
        if target is None and moved >= old.rule_out:
            limit = capped(old.rule_out, self.wanted)
            self._note(old, f"The low band keeps its limit of {limit:.1%}, on the new risks{needs}")
            return LowBand(limit)
        limit = capped(moved, self.wanted)
        if target is not None:
            if not self._was_set_as_wanted(old, target):
                return self._withdrawn(old, f"it was set for another target, or with less confidence{needs}")
            at_sites = failing_sites(risks.values, risks.y, risks.patient, risks.site, limit, target)
            if _contradicts(risks, limit, _LOW, target) or list(at_sites):
                return self._withdrawn(old, _CONTRADICTED + needs)
        holds = "holds the same patients as before" if limit == moved else f"was narrowed to risks under {limit:.1%}"
        self._note(old, f"The low band {holds}, and is not proven here{needs}")
        return LowBand(limit, old.low_band_note)

    def _was_set_as_wanted(self, old: Subset, target: float) -> bool:
        """A band that was set with no confidence rule may meet one all the same."""
        if target != self.wanted.rule_out_sensitivity:
            return False
        patients = min(old.malignant or 0, self.parent.population.malignant or 0)
        return rank_for(patients, target, self._before.confidence) <= rank_for(patients, target, self.wanted.confidence)

    def _high(self, old: Subset, moved: float | None, risks: Labelled, local: float | None) -> float | None:
        if _HIGH.target in self.switched_off:
            return None
        if local is not None:
            self._note_reset(old, _HIGH)
            return local
        needs, target = self._needs(_HIGH), self._before.rule_in_specificity
        if old.rule_in is None:
            self._note(old, f"The high band is not offered{needs}")
        elif target is None:
            self._note(old, f"The high band keeps its limit of {old.rule_in:.1%}, on the new risks{needs}")
            return old.rule_in
        elif target != self.wanted.rule_in_specificity:
            self._note(old, f"The high band was withdrawn, as it was set for another target{needs}")
        elif _contradicts(risks, moved, _HIGH, target):
            self._note(old, f"The high band was withdrawn, as {_CONTRADICTED}{needs}")
        else:
            self._note(old, f"The high band holds the same patients as before, and is not proven here{needs}")
            return moved
        return None

    def _doubt(self, combination: Combination, risks: Labelled) -> str | None:
        """A limit set on faulty values, such as those in a wrong unit, would rule out patients with sound ones."""
        if self.local.unfamiliar:
            return "most local rows are flagged"
        if not beats_chance(risks):
            return "the scorer is not shown to beat chance here"
        scores = self.local.scores
        return confounded(scores.values[:, combination - 1], scores.y, scores.patient, self.local.confounders)

    def _staged(self, card: ModelCard) -> ModelCard:
        """Local limits for all looks together; else the parent's, if its target stands and nothing contradicts them."""
        looks, targets, risks = stages(card), card.targets or self.wanted, staged_risks(card, self.local.scores)
        limits = []
        for band, local in zip((_LOW, _HIGH), staged_limits(card, self.local.scores, targets), strict=True):
            own = [getattr(card.thresholds[look - 1], f"staged_{band.threshold}") for look in looks]
            target = getattr(targets, band.target)
            if local is not None and risks.fewest >= FOR_INTERCEPT:
                own = [local] * len(looks)
            elif (
                target is None or target != getattr(self._before, band.target) or _contradicts(risks, own, band, target)
            ):
                own = [None] * len(looks)
            elif band is _LOW:
                own = [None if self._has_drifted(look) else limit for look, limit in zip(looks, own, strict=True)]
            limits.append(own)
        return with_staged(card, dict(zip(looks, zip(*limits, strict=True), strict=True)))

    def _has_drifted(self, combination: Combination) -> bool:
        return not self.local.drifted.isdisjoint(combination.names(self.parent.modalities))

    def _needs(self, band: Band) -> str:
        if (target := getattr(self.wanted, band.target)) is None:
            return ""
        confidence, group = (self.wanted.confidence, "malignant") if band is _LOW else (None, "benign")
        patients = max(patients_needed(target, confidence), FOR_INTERCEPT)
        return f"; setting it here takes {patients} patients with a {group} nodule"

    def _withdrawn(self, subset: Subset, why: str) -> LowBand:
        self._note(subset, f"The low band was withdrawn, as {why}")
        return LowBand(None, why)

    def _note_reset(self, subset: Subset, band: Band) -> None:
        self._reset.add(band)
        aim = f"{band.target.rpartition('_')[2]} of {getattr(self.wanted, band.target):.1%}"
        self._note(subset, f"The {band.name} band was reset on the local cohort, for a {aim}")

    def _note(self, subset: Subset, text: str) -> None:
        self._changes[text].append(" + ".join(subset.modalities))


def _contradicts(risks: Labelled, limits: float | list[float | None] | None, band: Band, target: float) -> bool:
    """Whether too many patients are on the wrong side of a limit, at any look, for chance to explain."""
    beyond = (np.less if band is _LOW else np.greater)(risks.values, np.array(limits, float))
    kept_out = risks.y == band.keeps_out
    wrong = set(risks.patient[kept_out & (beyond if beyond.ndim == 1 else beyond.any(axis=1))])
    return misses_target(len(wrong), len(set(risks.patient[kept_out])), target)
