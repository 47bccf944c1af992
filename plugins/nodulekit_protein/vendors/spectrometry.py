"""Protein groups from mass spectrometry, as DIA-NN and MaxQuant write them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulekit import Features, wanted_columns
from nodulekit.tables import MatrixLayout, find_matrix_layout, read_matrix
from nodulekit_protein.options import ProteinOptions
from nodulekit_protein.vendors.controls import named_as_controls, patients_among

_RAW = r"\.(?:raw|d[\\/]?|mzml|wiff2?|dia)"  # Bruker's `.d` is a folder
_NOT_IN_SAMPLE = r"(con__|cont_|contam_|crap-|rev_).*"
"""The prefixes by which the usual sequence databases mark contaminants and decoys."""

_DIA_NN_GROUPS = MatrixLayout(
    "DIA-NN's matrix of protein groups",
    ids=("Protein.Group",),
    samples=(rf"(?:.*[\\/](?=.+{_RAW}$))?(.+?)(?:{_RAW})*",),  # a run is named by its file's path
    annotations={"gene": "Genes", "protein": "First.Protein.Description"},
    ignored=r"protein\W?(ids|names)|n\W?(proteotypic\W?)?sequences",
    marks={"Protein.Group": rf"(.*;)?{_NOT_IN_SAMPLE}"},
    zero="undetected",
    empty="undetected",
    unit="MaxLFQ intensity",
    short_rows=True,
)
_DIA_NN_GENES = replace(
    _DIA_NN_GROUPS, name="DIA-NN's matrix of genes", ids=("Genes",), requires=(rf".+{_RAW}",), annotations={}
)
_MAXQUANT = MatrixLayout(
    "MaxQuant's table of protein groups",
    ids=("Majority protein IDs", "Protein IDs"),
    annotations={"gene": "Gene names", "protein": "Protein names"},
    marks={
        **dict.fromkeys(("Reverse", "Decoy", "Potential contaminant", "Contaminant", "Only identified by site"), r"\+"),
        "Majority protein IDs": _NOT_IN_SAMPLE,
        "Protein IDs": _NOT_IN_SAMPLE,
    },
    zero="undetected",
    short_rows=True,
)
_CORRECTED, _REPORTER = r"reporter[ ._]intensity[ ._]corrected[ ._]", r"reporter[ ._]intensity[ ._]"
_MAXQUANT_QUANTITIES = (
    ("LFQ intensity", r"lfq[ ._]intensity[ ._](.+)"),
    ("reporter intensity", _CORRECTED + r"(\d+[ ._].+)"),  # beside these, a bare channel is a sum over experiments
    ("reporter intensity", _CORRECTED + "(.+)"),
    ("uncorrected reporter intensity", _REPORTER + r"(\d+[ ._].+)"),
    ("uncorrected reporter intensity", _REPORTER + r"(\d+)"),
    ("intensity", r"intensity[ ._](.+)"),
    ("iBAQ", r"ibaq[ ._](?!peptides)(.+)"),
)
"""The best first."""
LAYOUTS = (
    _DIA_NN_GROUPS,
    _DIA_NN_GENES,
    *(replace(_MAXQUANT, requires=(own,), samples=(own,), unit=unit) for unit, own in _MAXQUANT_QUANTITIES),
    replace(_MAXQUANT, samples=(), requires=("peptide counts.*",)),  # recognised, to say that it has no sample
)


def layout_of(path: Path) -> MatrixLayout | None:
    """Where a file has several quantities, a scorer's own comes first."""
    units = {column.unit for column in wanted_columns() or () if column.unit}
    return find_matrix_layout(path, sorted(LAYOUTS, key=lambda layout: layout.unit not in units))


def read_protein_groups(path: Path, layout: MatrixLayout, options: ProteinOptions) -> Features:
    features = read_matrix(path, layout).features(minimum=0)
    kept, notes = patients_among(features.sample_ids, named_as_controls(features.sample_ids), options, str(path))
    if not kept.all():
        rows = np.flatnonzero(kept)
        features = features.reindex([features.sample_ids[row] for row in rows.tolist()], rows)
    return replace(features, notes=[*features.notes, *notes])
