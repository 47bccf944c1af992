"""Checks of what a plugin registers. This module stays light, since it measures what a plugin imports."""

import inspect
import sys
from collections.abc import Iterator
from typing import Any

from nodulekit.errors import listed
from nodulekit.registry import Registry, registry, resolve
from nodulekit.schema.options import Options
from nodulekit.schema.specs import EstimatorSpec, Guideline, IntegratorSpec, Modality, Recipe, ScorerSpec, Spec, Writer
from nodulekit.schema.study import StepConfig, step_config
from nodulekit.testing.check import DoesNotApply, in_new_process, require

_LIGHT = {"annotated_types", "lazy_loader", "pluggy", "pydantic", "pydantic_core"}
_LIGHT |= {"nodulekit", "typing_extensions", "typing_inspection", *sys.stdlib_module_names}


def loads(plugin: str) -> None:
    require(plugin not in registry().faults, registry().faults.get(plugin, ""))
    supplied = registry().supplied_by(plugin)
    require(supplied, "it supplies nothing; put @hookimpl on each hook, in the module that its entry point names")
    for catalogue, spec in supplied:
        catalogue[spec.name]  # raises if another plugin claims the name


def imports_nothing_heavy(plugin: str) -> None:
    if plugin not in registry().origins:
        raise DoesNotApply("it has no entry point")
    heavy = in_new_process(f"{__name__}:heavy_imports", registry().origins[plugin].reference)
    require(
        not heavy,
        f"registering it imports {listed(heavy)}, which slows every command; keep only the hooks in that module, "
        'import only hookimpl and the specs from nodulekit, and name code as "module:attribute"',
    )


def heavy_imports(reference: str) -> list[str]:
    """In the order of import, so that the cause comes before what it brings along."""

    def packages() -> list[str]:
        return list(dict.fromkeys(name.partition(".")[0] for name in sys.modules if not name.startswith("_")))

    allowed = {*packages(), *_LIGHT, reference.partition(":")[0].partition(".")[0]}
    Registry().register(resolve(reference), "plugin")
    return [name for name in packages() if name not in allowed]


def references_resolve(spec: Spec) -> None:
    """Each reference imports and has the right signature, and each name that it uses is registered."""
    from nodulekit.training.estimators import make_step

    for reference, arguments in _functions(spec):
        try:
            inspect.signature(resolve(reference)).bind(*arguments.split())
        except TypeError:
            require(False, f"{reference} must be a function of ({', '.join(arguments.split())})")
    for step in map(step_config, _steps(spec)):
        make_step(registry().steps[step.step], step.parameters)
    if isinstance(spec, EstimatorSpec):
        make_step(spec, spec.trial.parameters)
    if isinstance(spec, Modality):
        options = resolve(spec.options)
        require(isinstance(options, type) and issubclass(options, Options), f"{spec.options} must subclass Options")
        if spec.commands:
            require(hasattr(resolve(spec.commands), "registered_commands"), f"{spec.commands} must be a typer.Typer")
    if isinstance(spec, Recipe):
        for name, config in spec.inputs.items():
            if config.plugin or name in registry().modalities:
                known = resolve(registry().modalities[config.plugin or name].options).model_fields
                require(not (unknown := set(config.options) - set(known)), f"{name} has no option {listed(unknown)}")
        config_of = step_config(spec.integrator)
        parameters = {key: value for key, value in config_of.parameters.items() if key != "features"}
        make_step(registry().integrators[config_of.step], parameters)


def _functions(spec: Spec) -> Iterator[tuple[str, str]]:
    signatures: dict[type[Any], dict[str, str]] = {
        Modality: {"extractor": "files options", "table_reader": "table options", "simulator": "folder samples rng"},
        ScorerSpec: {"build": "name"},
        Guideline: {"rules": "case"},
        Writer: {"write": "scores stream", "read": "document card"},
    }
    for field, arguments in signatures.get(type(spec), {}).items():
        if reference := getattr(spec, field):
            yield reference, arguments


def _steps(spec: Spec) -> list[StepConfig | str]:
    if isinstance(spec, Recipe):
        models = [*(config.model or () for config in spec.inputs.values()), *(m.steps for m in spec.models.values())]
        return [step for model in models for step in model]
    if isinstance(spec, Modality):
        return [*spec.model, *spec.record_model]
    return list(spec.joint_model) if isinstance(spec, IntegratorSpec) else []
