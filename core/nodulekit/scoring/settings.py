"""Whether features were extracted as a scorer's own were."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nodulekit.cohort.parts import Assay
from nodulekit.errors import InputError, listed
from nodulekit.features.alignment import RowsFinding, found_in
from nodulekit.schema.card import CardModality
from nodulekit.schema.extraction import Extraction, digest_of
from nodulekit.schema.features import Features, Ints


def extraction_of(assay: Assay) -> Extraction | None:
    """None for a ready-made table, which no settings stand behind."""
    if assay.features.ready_made or assay.options is None:
        return None
    return Extraction.of(assay.plugin, assay.version, assay.options, assay.files, assay.features.settings)


def with_extraction(assay: Assay) -> Features:
    """Its features, which then say how they were made in any file that they are saved to."""
    if (made := extraction_of(assay)) is None:
        return assay.features
    return replace(assay.features, extractions=dict.fromkeys(assay.features.sample_ids, made))


def settings_findings(assay: Assay, modality: CardModality) -> list[RowsFinding]:
    """Raises `InputError` where the values cannot be comparable, and flags the rows where they may not be."""
    return [found for made, rows in _extractions(assay) for found in _compared(made, rows, modality)]


def _extractions(assay: Assay) -> list[tuple[Extraction, Ints]]:
    if made := extraction_of(assay):
        return [(made, np.flatnonzero(assay.present))]
    stated: Mapping[str, Extraction] = assay.features.extractions
    groups: dict[int, tuple[Extraction, list[int]]] = {}
    for row in np.flatnonzero(assay.present).tolist() if stated else ():
        if made := stated.get(assay.features.sample_ids[row]):
            groups.setdefault(id(made), (made, []))[1].append(row)
    return [(made, np.array(rows)) for made, rows in groups.values()]


def _compared(made: Extraction, rows: Ints, modality: CardModality) -> list[RowsFinding]:
    if modality.options is not None:
        require_same_extraction(made, modality)
        settings = modality.options
    elif modality.extraction and modality.extraction.is_like(made):
        settings = modality.extraction.settled
    elif modality.extraction:
        return [found_in(rows, "other-settings", "extracted with other settings than the training table was")]
    else:
        why = "extracted from raw files, with settings that may differ from those behind the training table"
        return [found_in(rows, "unknown-settings", why)] if made.options or made.settled else []
    findings = []
    for name, own in made.origins.items():
        trained = settings.get(name)
        if isinstance(trained, list) and trained and not any(item in trained for item in own):
            why = f"its files are of another project or run than the scorer's training data, by their {name}"
            findings.append(found_in(rows, "other-origin", why))
    return findings


def require_same_extraction(made: Extraction, modality: CardModality) -> None:
    if (made.plugin, made.version) != (modality.plugin, modality.version):
        raise InputError(
            f"the scorer needs version {modality.version} of the {modality.plugin} extractor, and this is "
            f"{made.plugin} {made.version}; extract with that version, or give a feature table"
        )
    if other := [name for name, digest in modality.files.items() if made.files.get(name) != digest]:
        raise InputError(
            f"the option {listed(other)} must name the very file that the scorer was trained with, "
            f"whose SHA-256 is {modality.files[other[0]]}"
        )
    trained = {name: digest_of(value) for name, value in (modality.options or {}).items()}
    if changed := [name for name, digest in made.options.items() if trained.get(name, digest) != digest]:
        raise InputError(
            f"was extracted with other {listed(changed)} than the scorer's; "
            "score the raw files, or extract them with --scorer"
        )
