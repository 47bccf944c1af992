"""All the checks for one plugin."""

from functools import partial
from typing import Any

from nodulekit.errors import PluginError, listed
from nodulekit.registry import registry
from nodulekit.registry.discovery import normalised
from nodulekit.schema.specs import EstimatorSpec, Guideline, Modality, ScorerSpec, Writer
from nodulekit.testing import registration
from nodulekit.testing.check import Check
from nodulekit.testing.estimators import EstimatorChecks
from nodulekit.testing.extractors import ModalityChecks
from nodulekit.testing.guidelines import GuidelineChecks
from nodulekit.testing.outputs import ScorerChecks, WriterChecks

_SUITES: dict[type[Any], Any] = {
    Modality: ModalityChecks,
    EstimatorSpec: EstimatorChecks,
    ScorerSpec: ScorerChecks,
    Guideline: GuidelineChecks,
    Writer: WriterChecks,
}


def contract_checks(plugin: str) -> list[Check]:
    """The checks for an installed plugin, a package's plugins or one thing that a plugin supplies, by name.

    Nothing runs until a check is called.
    """
    return [check for name, only in _meant_by(plugin).items() for check in _checks(name, only)]


def _checks(plugin: str, only: str | None) -> list[Check]:
    checks = [Check(f"plugin {plugin}", "loads", partial(registration.loads, plugin))]
    if plugin in registry().faults:
        return checks
    checks += [Check(f"plugin {plugin}", "imports nothing heavy", partial(registration.imports_nothing_heavy, plugin))]
    for catalogue, spec in registry().supplied_by(plugin):
        if only not in (None, spec.name):
            continue
        subject = f"{catalogue.kind} {spec.name}"
        checks.append(Check(subject, "references resolve", partial(registration.references_resolve, spec)))
        for suite in (make(spec) for kind, make in _SUITES.items() if isinstance(spec, kind)):
            checks += [Check(subject, name.replace("_", " "), getattr(suite, name)) for name in suite.NAMES]
    return checks


def _meant_by(wanted: str) -> dict[str, str | None]:
    """Plugins, each with the one name to check, or None for all that it supplies."""
    origins = registry().origins
    if wanted in origins or registry().supplied_by(wanted):
        return {wanted: None}
    alike = [name for name in origins if normalised(wanted) in (normalised(name), normalised(origins[name].package))]
    suppliers = [name for catalogue in registry().catalogues.values() for name in catalogue.claims.get(wanted, ())]
    if not alike and not suppliers:
        raise PluginError(
            f"no plugin {wanted!r} is installed; there are: {listed(origins, 30)}. Run `pip install -e .` in its "
            "folder, and again after any change to its entry point"
        )
    return dict.fromkeys(alike) or dict.fromkeys(suppliers, wanted)
