"""The hooks that a plugin may implement. Each returns specs, and imports nothing heavy to do so."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from nodulekit.schema.specs import Guideline, IntegratorSpec, Modality, Recipe, ScorerSpec, StepSpec, Writer

hookspec = pluggy.HookspecMarker("nodulekit")
hookimpl = pluggy.HookimplMarker("nodulekit")


@hookspec
def nodulekit_modalities() -> list[Modality]:
    """Assays: an extractor with its options, a default base model, a simulator and commands."""


@hookspec
def nodulekit_steps() -> list[StepSpec]:
    """Transformers and classifiers for base models."""


@hookspec
def nodulekit_integrators() -> list[IntegratorSpec]:
    """Rules that fuse the base models' risks."""


@hookspec
def nodulekit_recipes() -> list[Recipe]:
    """Study templates."""


@hookspec
def nodulekit_scorers() -> list[ScorerSpec]:
    """Ready-made scorers."""


@hookspec
def nodulekit_guidelines() -> list[Guideline]:
    """Rules that give a nodule's next step."""


@hookspec
def nodulekit_writers() -> list[Writer]:
    """Formats for results."""
