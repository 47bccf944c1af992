"""What a study's models need and it may lack: modalities, columns, covariates and extras."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.assemble import from_files
from nodulekit.cohort.parts import Assay
from nodulekit.cohort.recipes import apply_recipe, covariate_names
from nodulekit.cohort.study_file import load_study
from nodulekit.errors import Problems
from nodulekit.registry import registry
from nodulekit.schema.features import Feature, Features, Records
from nodulekit.schema.study import Study, step_config
from nodulekit.tables import is_table
from nodulekit.vocabulary import name_key


def require_inputs(study: Any, config: Study | None, recipes: Sequence[str]) -> None:
    """Say what the recipes lack before any raw file is extracted, which can take hours."""
    if not isinstance(study, Path | str) or not (Path(study).is_dir() or Path(study).suffix.lower() == ".toml"):
        return
    (stated, root), problems = load_study(Path(study), config), Problems()
    for recipe in recipes or filter(None, [stated.recipe]):
        with problems.gathering():
            own = apply_recipe(stated, recipe)
            problems += missing_extras(own)
            covariates = {name.partition(".")[0] for name in covariate_names(own.integrator)}
            tables = {
                name: modality
                for name, modality in own.modalities.items()
                if (modality.columns or name in covariates)
                and all(is_table(Path(source)) and (root / source).is_file() for source in modality.source)
            }
            read = from_files(own.model_copy(update={"modalities": tables}), root, None, problems, 1).assays
            covariates_of(own, dict.fromkeys(own.modalities) | dict(read))
    problems.raise_any()


def missing_extras(study: Study) -> list[str]:
    """Steps that are not installed, or lack a package that they need."""
    problems = Problems()
    steps = [step for own in study.modalities.values() for step in own.model or ()]
    for step in [*steps, *(step for model in study.models.values() for step in model.steps)]:
        with problems.gathering():
            spec = registry().steps[step_config(step).step]
            problems += [
                f"the step {spec.name!r} needs {module!r}; run `pip install '{requirement}'`"
                for module, requirement in spec.requires.items()
                if find_spec(module) is None
            ]
    return problems


def covariates_of(study: Study, assays: Mapping[str, Assay | None]) -> dict[str, tuple[str, ...]]:
    """By modality, the columns that the integrator names as `modality.feature`, by name or concept.

    A modality whose assay is None has not been read yet, and is passed over.
    """
    found: dict[str, tuple[str, ...]] = {}
    problems = Problems()
    for name in covariate_names(study.integrator):
        modality, _, wanted = name.partition(".")
        if (assay := assays.get(modality)) is None and modality in assays:
            continue
        own = _filled_columns(assay.features) if assay else []
        matches = [c.name for c in own if name_key(wanted) in (name_key(c.name), name_key(c.concept or c.name))]
        if not matches:
            problems.append(
                f"the integrator needs the covariate {name!r} (modality.feature), of which the study has no value; "
                "add that column, or change the integrator's `features`"
            )
        found[modality] = (*found.get(modality, ()), *matches[:1])
    problems.raise_any()
    return found


def _filled_columns(features: Features) -> list[Feature]:
    if isinstance(features.values, Records):
        return []
    return list(compress(features.columns, np.isfinite(features.values).sum(axis=0)))
