"""The shape that the repositories share: a row per metabolite, and a column per sample."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from nodulekit import InputError
from nodulekit.errors import listed
from nodulekit.vocabulary import is_unit, spelling_key, text_key
from nodulekit_metabolomics.assay import PATIENT, POOL, Assay, Well, is_pool, is_text, read_cells

_MATRIX_FACTORS = ("organ", "tissue/fluid", "sample source", "sample type", "matrix", "organism part")
_ANNOTATION = re.compile(
    r"(average|row|moverz)?(mz|rt|ri|mass|quant|retention(time|index))(min|s)?|(exact|monoisotopic)mass|quantmz"
    r"|(pubchem|kegg|hmdb|chebi|binbase|compound)(c?id)?|lod|[lu]loq"
)
_CONTROL = re.compile(r"blank|\bqc\b|quality control|standard|reference")


def deposit(
    source: str, wells: Sequence[Well], names: Sequence[str], rows: Sequence[Sequence[str]], unit: str = ""
) -> Assay:
    """`rows` has each metabolite's cells, in the order of `wells`."""
    if not (wells and names):
        raise InputError(f"{source}: has no table of metabolites by samples; download the file with the data")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source}: the metabolite {listed(repeated)} occurs more than once; rename or remove one")
    for name, row in zip(names, rows, strict=True):
        if not name or any(row[len(wells) :]):
            raise InputError(f"{source}: the row {name or row[0]!r} has no name, or too many cells; correct it")
    padded = [[*row[: len(wells)], *[""] * (len(wells) - len(row))] for row in rows]

    samples = [
        at
        for at, well in enumerate(wells)
        if not (_ANNOTATION.fullmatch(spelling_key(well.sample_id)) or is_text(row[at] for row in padded))
    ]
    measured = {
        name: own for name, row in zip(names, padded, strict=True) if not is_text(own := [row[at] for at in samples])
    }
    added = [wells[at].sample_id for at in sorted(set(range(len(wells))).difference(samples))]
    added += [name for name in names if name not in measured]
    if not (samples and measured):
        raise InputError(f"{source}: holds words and no measurements; download the file with the data")
    wells, names = [typed(wells[at]) for at in samples], list(measured)

    def where(row: int, at: int) -> str:
        return f"{source}, metabolite {names[row]!r}, sample {wells[at].sample_id!r}"

    values, status = read_cells(list(measured.values()), len(wells), where)
    stated = unit if is_unit(unit) else text_key(unit).strip("-")  # such as `peak area`
    notes = (
        [f"{source}: left out {len(added)} column(s) or row(s) of no measurements: {listed(added)}"] if added else []
    )
    return Assay(source, wells, names, values.T, status.T, stated or None, notes=notes + _mixed_matrices(source, wells))


def typed(well: Well) -> Well:
    """A control is known by its sample type; with none, by an id such as `QC_1`."""
    kinds = [cell.lower() for name, cell in well.details.items() if spelling_key(name) == "sampletype"]
    kind = (
        kinds[0]
        if kinds
        else "".join(re.findall(r"^(qc|blank|pool|pooledqc|qcpool)\d*$", spelling_key(well.sample_id)))
    )
    if is_pool(kind) or kind == "pooledqc":
        return well._replace(kind=POOL)
    return well._replace(kind=kind if _CONTROL.search(kind) else PATIENT)


def filled(grid: Sequence[list[str]]) -> list[Any]:
    """The rows that hold more than a title or a footnote."""
    return [row for row in grid if any(row[1:])]


def _mixed_matrices(source: str, wells: Sequence[Well]) -> list[str]:
    wells = [well for well in wells if well.kind == PATIENT]
    counts = Counter(v for well in wells for key, v in well.details.items() if text_key(key) in _MATRIX_FACTORS)
    kinds = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    return [f"{source}: mixes {kinds}; a study should use one kind only"] if len(counts) > 1 else []
