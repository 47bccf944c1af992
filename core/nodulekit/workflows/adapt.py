"""`adapt`: a scorer recalibrated for another population."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodulekit.adaptation.calibration import Correction
from nodulekit.adaptation.last_stage import LastStage
from nodulekit.adaptation.local_cohort import LocalCohort
from nodulekit.advice.odds import logit
from nodulekit.cohort.input_files import input_files
from nodulekit.errors import InputError, listed
from nodulekit.export.recalibrated import rewrite_scorer
from nodulekit.outputs.kinds import Kind
from nodulekit.outputs.writing import output_folder, protecting, require_replaceable
from nodulekit.schema.card import CardModality, ModelCard, Parent, Population
from nodulekit.schema.combination import Combination
from nodulekit.schema.features import is_present
from nodulekit.schema.study import Thresholds
from nodulekit.scoring.scorer import Scorer
from nodulekit.training.conditions import with_local_conditions
from nodulekit.training.distribution import describe_distribution

_BAND_TARGETS = {"rule_out_sensitivity", "rule_in_specificity"}
_LOW_BAND_RULES = {"confidence", "rule_out_max_risk"}
_FOR_DISTRIBUTION = 30
"""Local patients who must have a modality before batches are compared with them, and not with the training data."""


@dataclass(frozen=True)
class Adapted:
    scorer: Scorer
    changes: tuple[str, ...]
    """What was done, in words; the card keeps them under `parent`."""
    warnings: tuple[str, ...]
    """About the local cohort: rows left out, flags and drift."""

    def save(self, target: Path | str) -> Path:
        """Write the scorer, with its card beside it as JSON. Returns its path; in a folder, it is `scorer.onnx`."""
        path = scorer_path(Path(target))
        with output_folder(path.parent) as scratch:
            (scratch / path.name).write_bytes(self.scorer.content)
            (scratch / path.name).with_suffix(".json").write_text(self.scorer.card.model_dump_json(indent=1), "utf-8")
        return path


def scorer_path(target: Path) -> Path:
    """Refuses to replace anything but an earlier adaptation."""
    if target.suffix.lower() != ".onnx" and target.is_file():
        raise InputError(f"{target}: is a file of another kind; name an .onnx file or a folder")
    path = target if target.suffix.lower() == ".onnx" and not target.is_dir() else target / "scorer.onnx"
    require_replaceable(path, Kind.ADAPTED_SCORER)
    # Without its scorer beside it, a card may be that of a training run.
    require_replaceable(path.with_suffix(".json"), *([Kind.CARD] if path.is_file() else []))
    return path


def adapt(
    scorer: Scorer | Path | str,
    study: Any = None,
    out: Path | str | None = None,
    *,
    prevalence: float | None = None,
    rename: Mapping[str, str] | None = None,
    assume: Mapping[str, Any] | None = None,
    jobs: int | None = None,
) -> Adapted:
    """Recalibrate on a labelled local `study`, or move to another `prevalence`, and save in `out` if given.

    Give both where the study was sampled by diagnosis, so that its own share of cancers is not the clinic's.
    """
    parent = scorer if isinstance(scorer, Scorer) else Scorer(scorer)
    file = None if isinstance(scorer, Scorer) or not Path(scorer).is_file() else Path(scorer)
    _check_request(parent.card, study, prevalence)
    if out is not None:
        with protecting(lambda: input_files(file, study)):
            scorer_path(Path(out))
    if study is None:
        local = LocalCohort.empty(parent)
    else:
        local = LocalCohort.read(parent, study, file and file.parent, rename=rename, assume=assume, jobs=jobs)
    prevalence = prevalence or local.study.prevalence or float(local.scores.y.mean())
    card, changes = _adapted_card(parent.card, local, prevalence)
    lineage = Parent(
        name=parent.card.name,
        sha256=hashlib.sha256(parent.content).hexdigest(),
        population=parent.card.population,
        validation=parent.card.validation,
        changes=changes,
        local_sha256=local.digest,
        parent=parent.card.parent,
    )
    base_models = dict(_base_corrections(parent.card, local, prevalence))
    content = rewrite_scorer(parent.content, card.model_copy(update={"parent": lineage}), base_models)
    adapted = Adapted(Scorer(content), changes, local.warnings)
    if out is not None:
        adapted.save(out)
    return adapted


def _check_request(card: ModelCard, study: Any, prevalence: float | None) -> None:
    if study is None and prevalence is None:
        raise InputError("nothing to adapt to; give a labelled study, or --prevalence")
    if prevalence is not None and not 0 < prevalence < 1:
        raise InputError(f"the prevalence {prevalence:g} must lie between 0 and 1; for 5%, give 0.05")
    if study is None and card.population.prevalence is None:
        raise InputError(f"{card.name}: its card states no prevalence to move from; adapt it on a labelled study")


def _wanted_targets(card: ModelCard, stated: Mapping[str, Any]) -> Thresholds:
    """The study's, else the scorer's, else the defaults. A scorer that predates a rule did not switch it off."""
    known = _BAND_TARGETS if card.flags_can_be_low else _BAND_TARGETS | _LOW_BAND_RULES
    inherited = card.targets.model_dump(include=known, exclude_none=card.published) if card.targets else {}
    return Thresholds(**{**inherited, **stated})


def _adapted_card(card: ModelCard, local: LocalCohort, prevalence: float) -> tuple[ModelCard, tuple[str, ...]]:
    stated = local.study.thresholds.model_dump(exclude_unset=True, include=_BAND_TARGETS | _LOW_BAND_RULES)
    switched_off = frozenset(name for name, target in stated.items() if target is None)
    stage = LastStage(card, local, prevalence, _wanted_targets(card, stated), switched_off)
    recalibrated = stage.card()
    modalities = {name: _described_locally(card, name, local, name in stage.proven) for name in card.modalities}
    unproven = [name for name in card.modalities if name in local.drifted - stage.proven]
    findings = [f"The cohort that the scorer was adapted to had drifted in {listed(unproven)}."] if unproven else []
    update = {
        "name": card.name if card.parent else f"{card.name}, adapted",
        "modalities": modalities,
        "audit": tuple(dict.fromkeys([*card.audit, *findings])),
        "population": _population(card.population, local, prevalence),
        "validation": None,
    }
    adapted, before = recalibrated.model_copy(update=update), card.population.prevalence
    moved = f"Risks now assume a prevalence of {prevalence:.1%}" + (f", in place of {before:.1%}." if before else ".")
    widened = [name for name, own in card.modalities.items() if own.conditions != modalities[name].conditions]
    protocols = [f"The conditions of {listed(widened)} now include the local cohort's."] if widened else []
    return adapted, (moved, *stage.changes(), *protocols)


def _population(before: Population, local: LocalCohort, prevalence: float) -> Population:
    (_, y, patient, _), earlier = local.scores, before.description and f"{before.description.rstrip('.')}. "
    if not len(y):
        moved = f"{earlier}Moved to a stated prevalence, with no local data."
        return before.model_copy(update={"prevalence": prevalence, "description": moved})
    return Population(
        description=f"{earlier}Recalibrated on {len(set(patient)):,} local patients.",
        prevalence=prevalence,
        samples=len(y),
        patients=len(set(patient)),
        malignant=int(y.sum()),
        simulated=before.simulated or local.study.simulated,
    )


def _described_locally(card: ModelCard, name: str, local: LocalCohort, is_proven: bool) -> CardModality:
    """Batches are still compared with the data that set the low band, so drift from that data stays in sight."""
    modality, values, patient = card.modalities[name], local.inputs.get(name), local.scores.patient
    if name in local.features and not card.published:
        modality = with_local_conditions(modality, local.features[name], patient)
    if values is None or len(set(patient[is_present(values)])) < _FOR_DISTRIBUTION:
        return modality
    if modality.distribution and not is_proven:
        return modality
    found = describe_distribution(values, modality.features, patient)
    return modality.model_copy(update={"distribution": found and found.model_copy(update={"local": True})})


def _base_corrections(
    card: ModelCard, local: LocalCohort, prevalence: float
) -> Iterator[tuple[str, tuple[float, float]]]:
    """Each base model's own risk is corrected by the same rule, so that all outputs assume one prevalence."""
    for name, risk in local.base_risks.items():
        log_odds = local.scores._replace(values=logit(risk)[:, None]).of(Combination(1))
        yield name, Correction.fit(log_odds, card.population.prevalence, prevalence)[:2]
