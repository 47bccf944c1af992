"""Lays a study over a recipe."""

from collections.abc import Mapping

from nodulekit.cohort.parts import Assay
from nodulekit.cohort.study_file import plugin_of
from nodulekit.errors import InputError, Problems, listed
from nodulekit.registry import registry
from nodulekit.schema.study import ModalityConfig, StepConfig, Steps, Study, Thresholds, step_config
from nodulekit.vocabulary import name_key


def apply_recipe(study: Study, name: str | None) -> Study:
    """The recipe's inputs and models with the study's files; whatever the study states wins.

    A modality that the recipe does not name takes part only if the study gives it a model.
    """
    study, name = _with_borrowed_parts(study), name or study.recipe
    if name is None:
        return study
    recipe, problems, modalities = registry().recipes[name], Problems(), {}
    spelling, others = {name_key(key): key for key in study.modalities}, dict(study.modalities)
    for key, wanted in recipe.inputs.items():
        if found := spelling.get(name_key(key)):
            own = others.pop(found)
            modalities[key] = _laid_over(own if found == key else own.model_copy(update={"assay": found}), wanted)
        elif found := spelling.get(name_key(wanted.assay or key)):
            files = study.modalities[found]
            stated = files.model_dump(exclude_unset=True, include={"source", "plugin", "level", "cost"})
            own = ModalityConfig(**stated, assay=found, options=files.options | wanted.options)
            modalities[key] = _laid_over(own, wanted)
        else:
            problems.append(
                f"the recipe {name!r} needs the modality {key!r}"
                + (f" or {wanted.assay!r}" if wanted.assay else "")
                + f"; the study has {listed(study.modalities, 12) or 'none'}. Give its files under "
                f"[modalities.{key}] in study.toml, or as {key}.csv if that file lists no modality"
            )
    problems.raise_any()
    integrator = study.integrator if "integrator" in study.model_fields_set else recipe.integrator
    named = {modality for model in study.models.values() for modality in model.modalities}
    named |= {covariate.partition(".")[0] for covariate in covariate_names(integrator)}
    for key, own in others.items():
        if own.model or key in named:
            modalities[key] = own.model_copy(update={"model": own.model or ()})
    targets = recipe.thresholds.model_dump() | study.thresholds.model_dump(exclude_unset=True)
    return study.model_copy(
        update={
            "recipe": name,
            "modalities": modalities,
            "models": recipe.models | study.models,
            "integrator": integrator,
            "thresholds": Thresholds.model_validate(targets),
        }
    )


def _laid_over(own: ModalityConfig, template: ModalityConfig) -> ModalityConfig:
    # `init` writes `table` for a file that is named after no plugin, which is no choice against the recipe's.
    unchosen = {"plugin"} if own.plugin == "table" and template.plugin else None
    stated = template.model_dump(exclude_unset=True) | own.model_dump(exclude_unset=True, exclude=unchosen)
    return ModalityConfig.model_validate(stated | {"assay": own.assay, "options": template.options | own.options})


def _with_borrowed_parts(study: Study) -> Study:
    """`model` and `integrator` may name a recipe, to take that part of it."""
    modalities = {key: _with_borrowed_model(key, own) for key, own in study.modalities.items()}
    study = study.model_copy(update={"modalities": modalities})
    if isinstance(study.integrator, str) and study.integrator in registry().recipes:
        return study.model_copy(update={"integrator": registry().recipes[study.integrator].integrator})
    return study


def _with_borrowed_model(key: str, own: ModalityConfig) -> ModalityConfig:
    """`RECIPE.INPUT`, or `RECIPE` for its input of this name. Options and columns suit only the same kind of data."""
    if not own.model or len(own.model) > 1:
        return own
    part = step_config(own.model[0]).step
    recipe, _, name = part.partition(".")
    if not name and (part in registry().steps or part not in registry().recipes):
        return own
    inputs, name = registry().recipes[recipe].inputs, name or key
    if name not in inputs:
        raise InputError(f"{key}: the recipe {recipe!r} has no input {name!r}; it has {listed(inputs, 12)}")
    own = own.model_copy(update={"model": inputs[name].model})
    same_kind = name_key(key) == name_key(name) or plugin_of(key, own) == plugin_of(name, inputs[name])
    return _laid_over(own, inputs[name]) if same_kind else own


def departures(study: Study) -> list[str]:
    """A warning if what runs under a recipe's name is not all that recipe."""
    if study.recipe is None or study.recipe not in registry().recipes:
        return []
    recipe = registry().recipes[study.recipe]
    differs = {"the integrator": step_config(study.integrator) != step_config(recipe.integrator)}
    for name, own in study.modalities.items():
        wanted = recipe.inputs.get(name, ModalityConfig(columns=own.columns))
        differs[f"the model of {name}"] = _spelled_out(own.model) != _spelled_out(wanted.model)
        differs[f"the columns of {name}"] = own.columns != wanted.columns
        differs |= {f"the option {key} of {name}": own.options.get(key) != v for key, v in wanted.options.items()}
    differs |= {f"the model {name}": model != recipe.models.get(name) for name, model in study.models.items()}
    changed = ", ".join(part for part, is_changed in differs.items() if is_changed)
    return [f"The study replaces these parts of the recipe {study.recipe!r}: {changed}"] if changed else []


def _spelled_out(steps: Steps | None) -> list[StepConfig]:
    return [step_config(step) for step in steps or ()]


def require_same_extraction(study: Study, assays: Mapping[str, Assay]) -> None:
    """Features that were extracted earlier cannot take on a recipe's options."""
    inputs = registry().recipes[study.recipe].inputs if study.recipe else {}
    problems = Problems(
        f"{name}: was extracted with {key} = {used[key]!r}, and the recipe {study.recipe!r} needs {value!r}; "
        "train from the study's folder, or assemble with this recipe"
        for name, wanted in inputs.items()
        if (used := assays[name].options)
        for key in wanted.options
        if key in used and used[key] != (value := study.modalities[name].options[key])
    )
    problems.raise_any()


def covariate_names(integrator: StepConfig | str) -> list[str]:
    names = step_config(integrator).parameters.get("features", [])
    return [*map(str, names)] if isinstance(names, list | tuple) else [str(names)]
