"""Each combination's calibration, thresholds and summaries, for the local population."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit
from scipy.stats import binom

from nodulekit.adaptation.calibration import FOR_INTERCEPT, FOR_SLOPE, Correction, beats_chance
from nodulekit.advice.staging import stages
from nodulekit.errors import listed
from nodulekit.schema.card import ModelCard, Subset
from nodulekit.schema.study import Thresholds
from nodulekit.training.summaries import Labelled, described, fit_forecasts, staged_limits, with_staged
from nodulekit.training.thresholds import choose_thresholds, patients_needed

_BANDS = {
    "rule_out": ("low", "rule_out_sensitivity", 1),
    "rule_in": ("high", "rule_in_specificity", 0),
}
"""Each threshold's band, its target, and the label that it is meant to keep out."""
_CONTRADICTED = 0.05
_CALIBRATIONS = {
    "prevalence": "Risks were moved to the new prevalence, assuming that cancers and benign nodules look as before",
    "intercept": f"The intercept was refitted; a slope takes {FOR_SLOPE} patients of each class",
    "intercept and slope": "The intercept and the slope were refitted",
}


@dataclass
class LastStage:
    parent: ModelCard
    scores: Labelled
    """The local rows' fused scores, a column per combination; there may be no rows."""
    prevalence: float
    wanted: Thresholds
    switched_off: frozenset[str]
    """The targets that the study sets to `false`, which also removes a guideline's band."""
    unfamiliar: bool
    """Whether most local rows are flagged."""
    _changes: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _reset: set[str] = field(default_factory=set)

    def card(self) -> ModelCard:
        subsets = tuple(self._adapted(bits, s) if s.offered else s for bits, s in enumerate(self.parent.thresholds, 1))
        before = self.parent.targets or Thresholds(rule_out_sensitivity=None, rule_in_specificity=None)
        changed = {t: getattr(self.wanted, t) for _, t, _ in _BANDS.values() if t in self._reset or getattr(before, t)}
        targets = before.model_copy(update=changed) if changed else self.parent.targets
        card = self.parent.model_copy(update={"thresholds": subsets, "targets": targets})
        return self._staged(card) if len(stages(card)) > 1 else card

    def changes(self) -> list[str]:
        """What `card` did, in words."""
        offered = sum(subset.offered for subset in self.parent.thresholds)
        return [
            f"{text}." if len(n) == offered else f"For {listed(n, 4)}: {text[0].lower()}{text[1:]}."
            for text, n in self._changes.items()
        ]

    def _adapted(self, bits: int, old: Subset) -> Subset:
        own = self.scores.of(bits)
        log_odds = own._replace(values=old.slope * own.values + old.intercept)
        correction = Correction.fit(log_odds, self.parent.population.prevalence, self.prevalence)
        self._note(old, _CALIBRATIONS[correction.kind])
        risks = own._replace(values=expit(correction(log_odds.values)))
        limits, carried = self._thresholds(old, correction, risks)
        new = old.model_copy(
            update={
                "slope": correction.slope * old.slope,
                "intercept": float(correction(old.intercept)),
                "recalibrated": correction.kind,
                "staged_rule_out": correction.moved(old.staged_rule_out),
                "staged_rule_in": correction.moved(old.staged_rule_in),
                "forecasts": old.forecasts | fit_forecasts(self.parent, bits, self.scores, FOR_SLOPE),
                **limits,
            }
        )
        if correction.kind != "prevalence":
            return described(new, own, self.prevalence, "adaptation")
        precision = old.precision and old.precision.model_copy(
            update={"centre": float(correction(old.precision.centre))}
        )
        return new.model_copy(update={"precision": precision, "bands": old.bands if carried else None})

    def _thresholds(self, old: Subset, correction: Correction, risks: Labelled) -> tuple[dict[str, float | None], bool]:
        """The new thresholds, and whether everyone stays in their band."""
        call = self.parent.targets.call if self.parent.targets and risks.fewest >= FOR_SLOPE else None
        local = choose_thresholds(*risks, self.wanted.model_copy(update={"call": call}))
        limits = {key: self._threshold(old, key, correction, risks, local[key]) for key in _BANDS}
        if limits["rule_out"] is not None and limits["rule_in"] is not None:
            limits["rule_out"] = min(limits["rule_out"], limits["rule_in"])
        carried = all(limits[key] == correction.moved(getattr(old, key)) for key in _BANDS)
        resets_call = old.cutoff is not None and local["cutoff"] is not None
        return limits | {"cutoff": local["cutoff"] if resets_call else correction.moved(old.cutoff)}, carried

    def _threshold(
        self, old: Subset, key: str, correction: Correction, risks: Labelled, local: float | None
    ) -> float | None:
        (band, name, label), threshold = _BANDS[key], getattr(old, key)
        target, before = getattr(self.wanted, name), getattr(self.parent.targets, name, None)
        if name in self.switched_off:
            return None
        moved = correction.moved(threshold)
        if local is not None and risks.fewest >= FOR_INTERCEPT:
            self._reset.add(name)
            if key == "rule_out" and (moved is None or local > moved) and (doubt := self._doubt(risks)):
                self._note(old, f"The low band gains no patient, as {doubt}")
                return moved
            self._note(
                old, f"The {band} band was reset on the local cohort, for a {name.split('_')[-1]} of {target:.1%}"
            )
            return local
        needs = ""
        if target is not None:
            group = "malignant" if label else "benign"
            needs = (
                f"; setting it here takes {max(patients_needed(target), FOR_INTERCEPT)} patients with a {group} nodule"
            )
        if threshold is None:
            self._note(old, f"The {band} band is not offered{needs}")
            return None
        # A guideline limits the risk itself. But at a low prevalence, that limit would rule out most cancers.
        widens = key == "rule_out" and moved is not None and moved < threshold
        if before is None and not widens:
            self._note(old, f"The {band} band keeps its limit of {threshold:.1%}, on the new risks{needs}")
            return float(threshold)
        if before is not None and (target != before or _contradicts(risks, moved, key, before)):
            why = (
                "it was set for another target"
                if target != before
                else "the local cohort shows that it misses its target"
            )
            self._note(old, f"The {band} band was withdrawn, as {why}{needs}")
            return None
        self._note(old, f"The {band} band holds the same patients as before, and is not proven here{needs}")
        return moved

    def _doubt(self, risks: Labelled) -> str | None:
        """A limit set on faulty values, such as those in a wrong unit, would rule out patients with sound ones."""
        if self.unfamiliar:
            return "most local rows are flagged"
        return None if beats_chance(risks) else "the scorer is not shown to beat chance here"

    def _staged(self, card: ModelCard) -> ModelCard:
        """Local limits for all looks together; else the parent's, if its target stands and nothing contradicts them."""
        staged, targets = stages(card), card.targets or self.wanted
        subsets, (values, y, patient) = [card.thresholds[bits - 1] for bits in staged], self.scores.of(staged)
        risks = Labelled(expit(values * [s.slope for s in subsets] + [s.intercept for s in subsets]), y, patient)
        limits = []
        for (key, (_, name, _)), local in zip(_BANDS.items(), staged_limits(card, self.scores, targets), strict=True):
            own, target = [getattr(s, f"staged_{key}") for s in subsets], getattr(targets, name)
            if local is not None and risks.fewest >= FOR_INTERCEPT:
                own = [local] * len(staged)
            elif (
                target is None or target != getattr(self.parent.targets, name) or _contradicts(risks, own, key, target)
            ):
                own = [None] * len(staged)
            limits.append(own)
        return with_staged(card, dict(zip(staged, zip(*limits, strict=True), strict=True)))

    def _note(self, subset: Subset, text: str) -> None:
        self._changes[text].append(" + ".join(subset.modalities))


def _contradicts(risks: Labelled, limits: float | list[float | None] | None, key: str, target: float) -> bool:
    """Whether too many patients are on the wrong side of a limit, at any look, for chance to explain."""
    beyond = (np.less if key == "rule_out" else np.greater)(risks.values, np.array(limits, float))
    kept_out = risks.y == _BANDS[key][2]
    wrong = set(risks.patient[kept_out & (beyond if beyond.ndim == 1 else beyond.any(axis=1))])
    return bool(binom.sf(len(wrong) - 1, len(set(risks.patient[kept_out])), 1 - target) < _CONTRADICTED)
