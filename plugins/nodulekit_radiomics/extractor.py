"""From one scan and its mask or click to one row of features."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nodulekit import Feature, Features, Finding, InputError, wanted_columns
from nodulekit.imaging import MarkedScan, measure, read_nodule
from nodulekit.vocabulary import name_key
from nodulekit_radiomics.columns import columns_of
from nodulekit_radiomics.common_form import has_other_form, in_common_form
from nodulekit_radiomics.limits import Unmeasurable, check_mask
from nodulekit_radiomics.measure_columns import MEASURES, measure_values
from nodulekit_radiomics.options import RadiomicsOptions, lacks_outline_condition
from nodulekit_radiomics.parameters import Parameters

if TYPE_CHECKING:
    from nodulekit_radiomics.features.engine import Engine

_CONVERTED = (
    "1 scan(s) put in DICOM's axis order and number type, so that formats agree; for the values that PyRadiomics "
    "gives on the file as it is stored, set `as_stored` to true"
)


def extract(files: Sequence[Path], options: RadiomicsOptions) -> Features:
    parameters, like_pyradiomics = options.resolved()
    wanted = wanted_columns()
    wanted_names = None if wanted is None else tuple(column.name for column in wanted)
    marked = read_nodule(files, options)
    nodule, findings = marked.nodule, list(marked.findings)
    engine, columns = _plan(parameters.model_dump_json(exclude_unset=True), like_pyradiomics, wanted_names)
    values = np.empty(0)
    try:
        check_mask(nodule.mask, parameters.setting)
        if engine:
            values, gaps = engine.compute(nodule if options.as_stored else in_common_form(nodule))
            findings += [Finding(marked.scan.sample_id, gap.cause, gap.column, code=gap.code) for gap in gaps]
    except Unmeasurable as error:
        raise InputError(f"{marked.mask_path or marked.scan.path}: {error}") from None
    measures = measure(nodule)
    # Notes, since a scorer learnt from types that were measured alike, and since flags must stay rare.
    findings += [doubt._replace(is_note=True) for doubt in measures.findings(marked.scan.sample_id)]
    features = replace(marked, findings=findings).as_features(columns, [*values, *measure_values(measures)])
    if engine and like_pyradiomics and not options.as_stored and has_other_form(nodule):
        features = replace(features, notes=[_CONVERTED])
    return _checked_against_older_card(features, marked, options) if lacks_outline_condition() else features


@lru_cache(maxsize=8)
def _plan(
    written_parameters: str, like_pyradiomics: bool, wanted_names: tuple[str, ...] | None
) -> tuple["Engine | None", tuple[Feature, ...]]:
    """The engine for the wanted features, if there are any, and all columns. The measures cost next to nothing."""
    parameters = Parameters.model_validate_json(written_parameters)
    chosen = columns_of(parameters)
    if wanted_names is not None:
        keys = set(map(name_key, wanted_names))
        chosen = [column for column in chosen if name_key(column.name) in keys]
    if not chosen:
        return None, MEASURES
    from nodulekit_radiomics.features.engine import Engine  # heavy: scikit-image, PyWavelets and the kernels

    return Engine(parameters, like_pyradiomics, chosen), (*(Feature(name=column.name) for column in chosen), *MEASURES)


def _checked_against_older_card(features: Features, marked: MarkedScan, options: RadiomicsOptions) -> Features:
    """A card with no `outline` condition says in its options how its study's nodules were outlined."""
    features = replace(features, settings=options.model_dump(include={"mask_source", "clicks"}, exclude_defaults=True))
    if marked.outline == "click" and options.mask_source not in (None, "click") and not options.clicks:
        doubt = f"the mask is from a click, and the study's were {options.mask_source!r}; sizes may differ"
    elif marked.outline == "drawn" and options.clicks and not options.mask_source:
        doubt = "the mask is from a file, and the study's were from clicks; sizes may differ"
    else:
        return features
    return replace(features, findings=[*features.findings, marked.scan.finding("outline-unlike-study", doubt)])
