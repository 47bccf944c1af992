"""Betas lie from 0 to 1. Counts become betas only through `share`, and a table's levels only through `as_betas`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from nodulekit import Feature, Features, Finding, InputError, wanted_columns
from nodulekit.schema import Bools, Floats
from nodulekit_methylation.panel import Panel, contig_name

_SITE = re.compile(r"([\w.]+):(\d+)|(chr[\dxym]{1,2})[._](\d+)", re.I)
BETA_NAME = re.compile(rf"{_SITE.pattern}|[\w.]+:\d+-\d+|cg\d{{8}}\w*|ch\.\w+\.\d+[FR]\w*", re.I)
_ROUNDING = 1e-6
"""How far a difference of running sums may be off."""
_SET_SCALE = "or set `scale` to percent or m-value"


def place_of(name: str) -> tuple[str, int] | None:
    """The contig and 1-based position in a name such as `chr3:119527857`."""
    site = None if name.isalnum() else _SITE.fullmatch(name)
    return (contig_name(site[1] or site[3]), int(site[2] or site[4])) if site else None


def beta_feature(name: str) -> Feature:
    return Feature(**_beta_fields(name))


def beta_features(names: Sequence[str]) -> tuple[Feature, ...]:
    """Made in one call, which is quicker for a whole array."""
    return TypeAdapter(tuple[Feature, ...]).validate_python(map(_beta_fields, names))


def _beta_fields(name: str) -> dict[str, Any]:
    if place := place_of(name):
        contig, position = place
        annotations = {"contig": contig, "position": position}
        concept = f"{contig}:{position}"
        return {"name": name, "minimum": 0, "maximum": 1, "concept": concept, "annotations": annotations}
    return {"name": name, "minimum": 0.0, "maximum": 1.0, "annotations": {}}  # copying the default is slow


def depth_feature(site: Feature) -> Feature:
    return site.model_copy(update={"maximum": None})


@lru_cache(maxsize=4)
def region_columns(panel: Panel) -> tuple[Feature, ...]:
    return tuple(
        Feature(name=r.name, minimum=0, maximum=1, annotations={"contig": r.contig, "start": r.start, "end": r.end})
        for r in panel.regions
    )


def share(part: np.ndarray, whole: np.ndarray, least: int = 1) -> Floats:
    """`part / whole`, and missing where `whole` is under `least`."""
    if ((part < -_ROUNDING) | (part > whole + _ROUNDING)).any():
        raise InputError("it has more methylated calls than calls at a CpG; export the file again")
    return np.where(whole >= least, np.clip(part / np.maximum(whole, least), 0, 1), np.nan)


def as_betas(features: Features, columns: Sequence[Feature | None], scale: str | None, source: str) -> Features:
    """Put these columns in place, with their levels converted by `scale`; None leaves a column as it is.

    A cell outside 0 to 1 becomes missing, and refuses its sample. No other sample's value changes for it.
    """
    is_beta = np.array([column is not None for column in columns], bool)
    values = features.matrix
    if scale == "percent":
        values = np.where(is_beta, values / 100, values)
    if scale == "m-value":
        values = np.where(is_beta, (1 + np.tanh(values * np.log(2) / 2)) / 2, values)  # 2^M / (1 + 2^M)
    is_wrong = ((values < 0) | (values > 1)) & is_beta
    if columns is features.columns and values is features.matrix and not is_wrong.any():
        return features
    merged = tuple(beta or own for beta, own in zip(columns, features.columns, strict=True))
    pairs = zip(features.columns, merged, strict=True)
    renamed = {own.name: new.name for own, new in pairs if own is not new}
    findings = [found._replace(feature=renamed.get(found.feature or "", found.feature)) for found in features.findings]
    if is_wrong.any():
        findings += _range_findings(replace(features, columns=merged), is_wrong, source)
        values = np.where(is_wrong, np.nan, values)
    return replace(features, columns=merged, values=values, findings=findings)


def _range_findings(features: Features, is_wrong: Bools, source: str) -> list[Finding]:
    ids, names, wrong_cells = features.sample_ids, features.names, is_wrong.sum(axis=1)
    # Where most samples are out of range the scale is wrong, also for those that happen to be within it.
    is_another_scale = bool(2 * np.count_nonzero(wrong_cells) > max(len(ids), 2) or wrong_cells.all())
    if is_another_scale and wanted_columns() is None:
        row, at = divmod(int(is_wrong.argmax()), len(names))
        raise InputError(
            f"{source}: sample {ids[row]!r} has {features.matrix[row, at]:g} for {names[at]!r}, "
            f"and a beta lies from 0 to 1. Correct it, {_SET_SCALE}"
        )
    impossible = f"{{feature}} is outside 0 to 1, where a beta lies; correct it, {_SET_SCALE}"
    findings = [
        Finding(ids[row], impossible, names[at], refuses=True, code="impossible-beta")
        for row, at in np.argwhere(is_wrong).tolist()
    ]
    if is_another_scale or np.count_nonzero(wrong_cells > 1) > 1:
        doubt = f"other samples of its table are not betas from 0 to 1, so it may not be; correct them, {_SET_SCALE}"
        within = np.flatnonzero(wrong_cells == 0).tolist()
        findings += [Finding(ids[row], doubt, refuses=is_another_scale, code="scale-in-doubt") for row in within]
    return findings
