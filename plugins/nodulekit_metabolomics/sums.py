"""The 12 class sums of a Biocrates kit, in moles and before any log."""

import re
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from nodulekit import Feature, Features, wanted_columns
from nodulekit.errors import listed
from nodulekit.schema import Bools, Floats
from nodulekit.vocabulary import conversion_factor
from nodulekit_metabolomics.assay import median_of_columns
from nodulekit_metabolomics.masses import molar_mass

_LIPIDS = {
    "glycerophospholipids": r"glycerophospho|(lyso)?phosphatid",
    "sphingolipids": r"sphingo|[a-z ]*ceramide",
    "cholesterol esters": r"cholester[oy]l ?ester",
    "glycerides": r"[a-z]*(glyceride|acylglycerol)",
}
_BY_CLASS = {
    "acylcarnitines": r"acylcarnitine",
    "amino acids": r"amino ?acids$",
    "biogenic amines": r"biogenic amine",
    **_LIPIDS,
    "total lipids": "|".join(_LIPIDS.values()),
}
_BY_NAME = {"TG": r"TG\b", "DG": r"DG\b", "PC": r"PC\b", "LPC": r"(L|lyso)PC\b"}
MAX_UNMEASURED_SHARE = 0.1


def with_class_sums(features: Features) -> Features:
    """A sum is missing where the members that a sample lacks usually make up over a tenth of it.

    What is usual comes from the shares in the scorer's card, or without them from the sample's batch.
    """
    factors, unit = _molar_factors(features)
    batches = np.array([features.batches.get(sample, "") for sample in features.sample_ids])
    wanted = {column.name: column for column in wanted_columns() or ()}
    columns, sums, left_out = [], [], []
    for title, members in _members(features).items():
        if np.isnan(factors[members]).any():
            left_out.append(title)
            continue
        name, names = f"Sum of {title}", [features.columns[at].name for at in members]
        molar = features.matrix[:, members] * factors[members]
        absent, shares = np.isnan(molar), _shares_in_batch(molar, batches)
        trained = wanted[name].annotations.get("shares") if name in wanted else None
        lacking = _lacking_share(absent, names, trained) if isinstance(trained, dict) else (shares * absent).sum(axis=1)
        is_missing = absent.all(axis=1) | (lacking > MAX_UNMEASURED_SHARE)
        columns.append(Feature(name=name, unit=unit, annotations={"class": "sum", "shares": _least(shares, names)}))
        sums.append(np.where(is_missing, np.nan, np.nansum(molar, axis=1)))
    notes = list(features.notes)
    if left_out:
        notes.append(f"no molar sum of {listed(left_out, 12)} can be had from {features.columns[0].unit}; export in µM")
    return replace(
        features,
        columns=(*features.columns, *columns),
        values=np.column_stack([features.matrix, *sums]),
        censoring=None if features.censoring is None else np.pad(features.censoring, ((0, 0), (0, len(sums)))),
        notes=notes,
    )


def _members(features: Features) -> dict[str, list[int]]:
    names = features.names
    classes = [str(column.annotations.get("class", "")) for column in features.columns]
    # The p400 kit's xLeu is leucine and isoleucine together.
    counted = [at for at, name in enumerate(names) if name != "Ile" or "xLeu" not in names]
    members = {
        title: [at for at in counted if re.match(pattern, classes[at], re.I)] for title, pattern in _BY_CLASS.items()
    }
    members |= {title: [at for at in counted if re.match(pattern, names[at])] for title, pattern in _BY_NAME.items()}
    return {title: columns for title, columns in members.items() if len(columns) > 1}


def _molar_factors(features: Features) -> tuple[Floats, str | None]:
    """What turns each column into moles, or NaN; and the unit that results."""
    unit = features.columns[0].unit
    if unit and (to_ng_per_ml := conversion_factor(unit, "ng/mL")):
        return np.array([to_ng_per_ml / (molar_mass(name) or np.nan) for name in features.names]), "µM"
    is_molar = re.search(r"mol|M$", unit or "")
    return np.full(len(features.columns), 1.0 if is_molar else np.nan), unit


def _shares_in_batch(molar: Floats, batches: np.ndarray) -> Floats:
    """For each sample and member, that member's share of the sum in the sample's batch, by medians."""
    shares = np.zeros_like(molar)
    for batch in np.unique(batches):
        medians = np.nan_to_num(median_of_columns(molar[batches == batch]))
        if medians.sum() > 0:
            shares[batches == batch] = medians / medians.sum()
    return shares


def _least(shares: Floats, names: list[str]) -> JsonValue:
    """Each member's least share in any batch, so that a member which training did without is not demanded."""
    least = shares[shares.any(axis=1)].min(axis=0, initial=1) if shares.any() else np.zeros(len(names))
    return {name: float(f"{share:.2g}") for name, share in zip(names, least, strict=True) if share > 0}


def _lacking_share(absent: Bools, names: list[str], trained: dict[str, JsonValue]) -> Floats:
    shares = {name: float(str(share)) for name, share in trained.items()}
    not_in_files = sum(share for name, share in shares.items() if name not in names)
    return np.asarray(not_in_files + absent @ np.array([shares.get(name, 0) for name in names]))
