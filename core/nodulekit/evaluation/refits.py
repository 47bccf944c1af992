"""The smaller studies that each validation fold also fits: the baseline, and all modalities but one."""

from contextlib import suppress

from nodulekit.cohort.cohort import Cohort
from nodulekit.errors import InputError
from nodulekit.schema.features import Floats
from nodulekit.training.fitting import Fitted
from nodulekit.training.plan import Plan
from nodulekit.training.refitting import refitted_risks


def combinations_to_refit(plan: Plan) -> list[tuple[str, ...]]:
    without_one = [tuple(name for name in plan.modalities if name != left_out) for left_out in plan.modalities]
    return [names for names in dict.fromkeys([plan.baseline, *without_one]) if names]


def refit_all(plan: Plan, fitted: Fitted, training: Cohort, held_out: Cohort) -> dict[tuple[str, ...], Floats]:
    """The held-out risks of each combination. One that the study's models or integrator cannot take is left out."""
    risks = {}
    for names in combinations_to_refit(plan):
        with suppress(InputError):
            risks[names] = refitted_risks(fitted, training, names, held_out)
    return risks
