"""What to fit: a study's names resolved to estimators, before any work starts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nodulekit.cohort.checks import patients_by_class
from nodulekit.cohort.cohort import Cohort
from nodulekit.cohort.recipes import departures
from nodulekit.errors import InputError, Problems, listed
from nodulekit.registry import registry
from nodulekit.schema.card import RESERVED_NAMES
from nodulekit.schema.features import Feature, Records
from nodulekit.schema.study import StepConfig, step_config
from nodulekit.steps import Classifier, Step, Transformer
from nodulekit.training.estimators import make_step
from nodulekit.training.requirements import covariates_of, missing_extras
from nodulekit.training.routine import assays_of, baseline_of

MAX_MODALITIES = 10
MIN_MODEL_PATIENTS = 5
"""A base model needs this many patients of each class."""
JOINT = "all modalities"


@dataclass(frozen=True)
class ModelPlan:
    name: str
    modalities: tuple[str, ...]
    configs: tuple[StepConfig, ...]
    steps: tuple[Step, ...]
    per_patient: bool

    @property
    def key(self) -> tuple[str, tuple[str, ...]]:
        """Tells it from the same model over fewer modalities."""
        return self.name, self.modalities


@dataclass(frozen=True)
class Plan:
    modalities: tuple[str, ...]
    models: tuple[ModelPlan, ...]
    integrator_config: StepConfig
    integrator: Classifier
    covariates: dict[str, tuple[str, ...]]
    """The features that the integrator takes, by modality."""
    warnings: tuple[str, ...]
    patient_level: frozenset[str]
    baseline: tuple[str, ...]
    """The modalities to which the others must add value; empty if there are none, or no others."""
    panel: int | None
    assays: frozenset[str]
    """The modalities from which a panel is chosen; empty without one."""

    def uses_assays(self, model: ModelPlan) -> bool:
        return not self.assays.isdisjoint(model.modalities)

    def only(self, modalities: Collection[str]) -> Self:
        """The plan of a study that has just these. A model that spans others too loses those."""
        models = []
        for model in self.models:
            own = tuple(name for name in model.modalities if name in modalities)
            if len(own) >= (2 if model.name == JOINT else 1):
                models.append(replace(model, modalities=own, per_patient=self.patient_level.issuperset(own)))
        if not models:
            raise InputError(f"the study has no base model for {listed(modalities)}")
        self.integrator.check(tuple(Feature(name=model.name, concept="risk") for model in models))
        return replace(
            self,
            modalities=tuple(name for name in self.modalities if name in modalities),
            models=tuple(models),
            covariates={name: own for name, own in self.covariates.items() if name in modalities},
        )


def make_plan(cohort: Cohort) -> Plan:
    """For a cohort of training rows."""
    study, problems, warnings = cohort.study, Problems(missing_extras(cohort.study)), departures(cohort.study)
    wanted: dict[str, tuple[tuple[str, ...], Sequence[StepConfig | str]]]
    wanted = {name: ((name,), steps) for name in cohort.assays if (steps := _own_steps(cohort, name))}
    wanted |= {name: (model.modalities, model.steps) for name, model in study.models.items()}
    config = step_config(study.integrator)
    spec = registry().integrators[config.step]
    joint_steps = tuple(map(step_config, spec.joint_model))
    models = []
    for name, (modalities, steps) in wanted.items():
        with problems.gathering():
            model = _model_plan(name, modalities, tuple(map(step_config, steps)), cohort)
            if shortage := _shortage(model, cohort):
                warnings.append(f"left out {name}: {shortage}, and a model needs {MIN_MODEL_PATIENTS} of each")
            else:
                models.append(model)
    problems.raise_any()
    if not models:
        raise InputError(*warnings or ["the study has no base model; give a modality a `model`"])
    single = [model.name for model in models if model.modalities == (model.name,)]
    alike = tuple(name for name in single if tuple(map(step_config, wanted[name][1])) == joint_steps)
    if len(alike) > 1 and not _shortage(joint := _model_plan(JOINT, alike, joint_steps, cohort), cohort):
        models.append(joint)
    parameters = {key: value for key, value in config.parameters.items() if key != "features"}
    covariates = covariates_of(study, cohort.assays)
    used = {*covariates, *(name for model in models for name in model.modalities)}
    if len(used) > MAX_MODALITIES:
        raise InputError(f"the study has {len(used)} modalities, and the limit is {MAX_MODALITIES}; merge some tables")
    if clashing := [
        name for name in used if name in RESERVED_NAMES or name in (f"risk_{model.name}" for model in models)
    ]:
        raise InputError(f"{listed(clashing)} is the name of an input or output of the scorer; rename that modality")
    integrator = make_step(spec, parameters)
    integrator.check(tuple(Feature(name=model.name, concept="risk") for model in models))
    modalities = tuple(name for name in cohort.assays if name in used)
    return Plan(
        modalities,
        tuple(models),
        config,
        integrator,
        covariates,
        tuple(warnings),
        patient_level=frozenset(name for name in modalities if cohort.assays[name].level == "patient"),
        baseline=baseline_of(cohort, modalities),
        panel=study.panel,
        assays=assays_of(cohort, modalities, covariates) if study.panel else frozenset(),
    )


def _own_steps(cohort: Cohort, name: str) -> Sequence[StepConfig | str]:
    config, assay = cohort.study.modalities.get(name), cohort.assays[name]
    if config is not None and config.model is not None:
        return config.model
    spec = registry().modalities[assay.plugin]
    return spec.record_model if isinstance(assay.features.values, Records) else spec.model


def _model_plan(name: str, modalities: tuple[str, ...], configs: tuple[StepConfig, ...], cohort: Cohort) -> ModelPlan:
    if unknown := [modality for modality in modalities if modality not in cohort.assays]:
        raise InputError(f"the model {name!r} names {listed(unknown)}; the study has {listed(cohort.assays, 12)}")
    steps = tuple(make_step(registry().steps[c.step], c.parameters) for c in configs)
    if not isinstance(steps[-1], Classifier) or not all(isinstance(step, Transformer) for step in steps[:-1]):
        raise InputError(f"the model {name!r} must be any transformers and then one classifier, such as 'ensemble'")
    records = [isinstance(cohort.assays[modality].features.values, Records) for modality in modalities]
    if records != [steps[0].takes_records] * len(records) or (any(records) and len(records) > 1):
        takes = "one record table, such as haplotypes" if steps[0].takes_records else "tables of one row per sample"
        raise InputError(
            f"the model {name!r} starts with {configs[0].step!r}, which takes {takes}; "
            f"give {listed(modalities)} such data, or other steps as its `model` in study.toml"
        )
    for step in steps:
        step.check(tuple(column for modality in modalities for column in cohort.assays[modality].features.columns))
    per_patient = all(cohort.assays[modality].level == "patient" for modality in modalities)
    return ModelPlan(name, modalities, tuple(map(_with_defaults, configs, steps)), steps, per_patient)


def _with_defaults(config: StepConfig, step: Step) -> StepConfig:
    """So that the card says how the step was set, whatever its defaults later become."""
    settings = {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in step.get_params(deep=False).items()
        if all(isinstance(part, int | float | str) for part in (value if isinstance(value, tuple) else [value]))
    }
    return StepConfig.model_validate(settings | config.model_dump())


def _shortage(model: ModelPlan, cohort: Cohort) -> str | None:
    rows = np.all([cohort.assays[modality].present for modality in model.modalities], axis=0)
    benign, malignant = patients_by_class(cohort.sheet.labels[rows], cohort.sheet.patients[rows], model.per_patient)
    too_few = min(benign, malignant) < MIN_MODEL_PATIENTS
    return f"only {malignant} malignant and {benign} benign patients have it" if too_few else None
