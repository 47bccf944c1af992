"""Loads the `nodulekit` entry points. A plugin that fails is recorded, and the rest work."""

import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import cache
from importlib.metadata import Distribution, EntryPoint, entry_points
from typing import Any, Generic, NamedTuple, TypeVar

import pluggy

from nodulekit.errors import PluginError, listed
from nodulekit.registry import hooks
from nodulekit.registry.faults import described
from nodulekit.schema.specs import Guideline, IntegratorSpec, Modality, Recipe, ScorerSpec, Spec, StepSpec, Writer

S = TypeVar("S", bound=Spec)

ALLOW_LIST = "NODULEKIT_PLUGINS"
"""The environment variable that, when set, names the only plugins or packages that may load."""


class Origin(NamedTuple):
    """Where an installed plugin comes from."""

    reference: str
    package: str
    version: str


class Catalogue(Generic[S]):
    """The specs of one kind, by name."""

    def __init__(self, kind: str, spec_type: type[S], absentees: Callable[[], str]) -> None:
        self.kind = kind
        self.spec_type = spec_type
        self.claims: dict[str, dict[str, S]] = {}
        self._absentees = absentees

    def __contains__(self, name: str) -> bool:
        return name in self.claims

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.claims))

    def __getitem__(self, name: str) -> S:
        if name not in self.claims:
            known = listed(self, 60) or "none"
            raise PluginError(
                f"no installed plugin has the {self.kind} {name!r}; there are: {known}{self._absentees()}"
            )
        spec, *rivals = self.claims[name].values()
        if rivals:
            raise PluginError(
                f"the plugins {listed(self.claims[name])} each claim the {self.kind} {name!r}; uninstall all but one"
            )
        return spec


class Registry:
    """Everything that plugins supply."""

    def __init__(self) -> None:
        self.origins: dict[str, Origin] = {}
        self.faults: dict[str, str] = {}
        """Why each plugin that is installed has not been loaded."""
        self.excluded: list[str] = []
        """Those of them that the allow-list keeps out."""
        self.modalities = Catalogue("modality", Modality, self.absentees)
        self.steps = Catalogue("step", StepSpec, self.absentees)
        self.integrators = Catalogue("integrator", IntegratorSpec, self.absentees)
        self.recipes = Catalogue("recipe", Recipe, self.absentees)
        self.scorers = Catalogue("scorer", ScorerSpec, self.absentees)
        self.guidelines = Catalogue("guideline", Guideline, self.absentees)
        self.writers = Catalogue("format", Writer, self.absentees)

    @property
    def catalogues(self) -> dict[str, Catalogue[Any]]:
        return {f"nodulekit_{name}": value for name, value in vars(self).items() if isinstance(value, Catalogue)}

    def register(self, plugin: object, name: str) -> None:
        """Add all that a module or object supplies, or nothing if any hook fails."""
        manager = pluggy.PluginManager("nodulekit")
        manager.add_hookspecs(hooks)
        manager.register(plugin, name)
        supplied = [
            (catalogue, spec)
            for hook, catalogue in self.catalogues.items()
            for specs in getattr(manager.hook, hook)()
            for spec in _validated(specs, hook, catalogue.spec_type)
        ]
        # After the specs, so that a plugin for a later API is told so.
        if unknown := [hook for hook, caller in vars(manager.hook).items() if not caller.has_spec()]:
            raise PluginError(f"there is no hook {listed(unknown)}; there are {listed(self.catalogues, 20)}")
        for catalogue, spec in supplied:
            catalogue.claims.setdefault(spec.name, {})[name] = spec

    def supplied_by(self, plugin: str) -> list[tuple[Catalogue[Any], Spec]]:
        return [(c, c.claims[name][plugin]) for c in self.catalogues.values() for name in c if plugin in c.claims[name]]

    def requirement(self, modality: str, version: str) -> str | None:
        """`package==release` for pip, if this version of a modality's extractor is the one installed."""
        claims = self.modalities.claims.get(modality, {})
        origins = [self.origins[name] for name in self.origins if name in claims and claims[name].version == version]
        return f"{origins[0].package}=={origins[0].version}" if origins else None

    def absentees(self) -> str:
        """To end a message with: the plugins that might have had what was asked for."""
        failed = [
            f". The plugin {name!r} failed to load: {why}"
            for name, why in self.faults.items()
            if name not in self.excluded
        ]
        return "".join(failed) + (f". {ALLOW_LIST} keeps out {listed(self.excluded, 20)}" if self.excluded else "")


def _validated(specs: object, hook: str, spec_type: type[S]) -> list[S]:
    if isinstance(specs, Spec) or not isinstance(specs, list | tuple | Iterator):
        raise PluginError(f"{hook} must return a list of {spec_type.__name__}")
    found = [spec_type.model_validate(spec) for spec in specs]
    names = [spec.name for spec in found]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise PluginError(f"{hook} returns {listed(sorted(repeated))} more than once")
    return found


@cache
def registry() -> Registry:
    """The installed plugins, loaded once. One that the allow-list lacks is never imported."""
    found, stated = Registry(), os.environ.get(ALLOW_LIST)
    allowed = None if stated is None else {"core", *map(normalised, re.split(r"[,\s]+", stated))}
    for point, origin in _installed():
        name = point.name if point.name not in found.origins else f"{origin.package}:{point.name}"
        found.origins[name] = origin
        if allowed is not None and not allowed & {normalised(name), normalised(origin.package)}:
            found.excluded.append(name)
            found.faults[name] = f"{ALLOW_LIST} does not list it"
            continue
        try:
            with redirect_stdout(sys.stderr):  # a banner would land in the results
                found.register(point.load(), name)
        except (Exception, SystemExit) as error:
            found.faults[name] = described(error)
    return found


def _installed() -> list[tuple[EntryPoint, Origin]]:
    """The built-in plugins first, so that no other can take their names."""

    @cache
    def release(package: Distribution | None) -> tuple[str, str]:
        return (str(package.name), str(package.version)) if package else ("", "")

    points = [(point, Origin(point.value, *release(point.dist))) for point in entry_points(group="nodulekit")]
    return sorted(points, key=lambda pair: (pair[1].package != "nodulekit", pair[1]))


def normalised(name: str) -> str:
    """As pip compares the names of packages."""
    return re.sub(r"[-_.]+", "-", name).lower()


def resolve(reference: str) -> Any:
    """Import what a spec names."""
    try:
        return pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        raise PluginError(f"cannot load {reference}: {described(error)}") from error
