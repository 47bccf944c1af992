"""Tells the assays from the routine modalities, which every patient with a nodule has: the history and the scan."""

import re
from collections.abc import Collection, Sequence

from nodulekit.cohort.cohort import Cohort
from nodulekit.errors import InputError, listed
from nodulekit.registry import registry
from nodulekit.schema.features import Records
from nodulekit.vocabulary import name_key

_ROUTINE_WORDS = {
    *("clinical", "clinic", "demographic", "demographics", "history"),
    *("ct", "ldct", "imaging", "image", "scan", "radiology", "radiomic", "radiomics", "nodule", "nodules"),
}
_BLOOD_WORDS = {"dna", "rna", "blood", "plasma", "serum", "chemistry", "lab", "labs", "laboratory"}
"""As in `ct_dna` or `clinical_chemistry`."""


def baseline_of(cohort: Cohort, modalities: Sequence[str]) -> tuple[str, ...]:
    """Those of the scorer's `modalities` that the study names, or else the routine ones."""
    if cohort.study.baseline is None:
        routine = tuple(name for name in modalities if _is_routine(name, cohort))
        return routine if len(routine) < len(modalities) else ()
    stated = {name_key(name): name for name in cohort.study.baseline}
    if unknown := [name for key, name in stated.items() if key not in map(name_key, modalities)]:
        raise InputError(f"the baseline names {listed(unknown)}; choose among {listed(modalities, 12)}")
    if len(stated) == len(modalities):
        raise InputError("the baseline has every modality; leave out those whose added value you want to know")
    return tuple(name for name in modalities if name_key(name) in stated)


def assays_of(cohort: Cohort, modalities: Sequence[str], with_covariates: Collection[str]) -> frozenset[str]:
    """The modalities whose columns compete for a panel: all that are neither routine nor stated to cost nothing."""
    costless = {name for name, config in cohort.study.modalities.items() if config.cost == 0}
    assays = [name for name in modalities if not _is_routine(name, cohort) and name not in costless]
    if not assays:
        raise InputError(
            f"a panel is chosen from assays, and the study has only free inputs: {listed(modalities, 12)}; train "
            "without a panel, or put the markers in a table of their own, such as blood.csv"
        )
    mend = "To keep it whole beside the panel, give it `cost = 0` in study.toml"
    for name in assays:
        if isinstance(cohort.assays[name].features.values, Records):
            raise InputError(f"{name}: has records, not columns from which a panel could be chosen. {mend}")
        if name in with_covariates:
            raise InputError(f"{name}: the integrator names its columns, so a panel cannot drop them. {mend}")
    return frozenset(assays)


def _is_routine(name: str, cohort: Cohort) -> bool:
    """Known by its plugin or by its name."""
    plugin, known = cohort.assays[name].plugin, registry().modalities
    if plugin == "clinical" or (plugin in known and "diameter" in known[plugin].measures):
        return True
    words = set(re.findall("[a-z]+", name.casefold()))
    return bool(words & _ROUTINE_WORDS) and not words & _BLOOD_WORDS
