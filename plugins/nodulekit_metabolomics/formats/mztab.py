"""mzTab-M 2. Each line starts with its section: `MTD` for facts, `SML` for molecules and `SMF` for their peaks."""

import csv
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from nodulekit import InputError
from nodulekit.files import read_text
from nodulekit.tables import Matrix, MatrixLayout, parse_matrix
from nodulekit_metabolomics.assay import Assay, Well
from nodulekit_metabolomics.formats.peaks import RAW_SUFFIX, from_matrix, peak_labels, run_well

_MOLECULES = MatrixLayout(
    "an mzTab-M file",
    ids=("SML_ID",),
    samples=(r"abundance_(assay\[\d+\])",),  # a study variable's abundance is a mean, and no sample
    annotations={"name": "chemical_name", "peaks": "SMF_ID_REFS"},
)
_PEAKS = replace(_MOLECULES, ids=("SMF_ID",), annotations={})
_MOLAR_UNITS = {"millimolar": "mM", "micromolar": "µM", "nanomolar": "nM", "picomolar": "pM"}


def read_mztab(path: Path) -> Assay:
    text = read_text(path)
    lines = re.split(r"\r\n?|\n", text) if "\r" in text else text.split("\n")
    rows = (line.split("\t") for line in lines if line.startswith("MTD\t"))
    facts = {row[1].strip().lower(): row[2].strip().strip('"') for row in rows if len(row) > 2}
    if not facts.get("mztab-version", "").startswith("2"):
        raise InputError(f"{path}: is not mzTab-M 2 with tabs between its cells; export it in that version")
    labels = _peak_labels(lines)
    if any(line.startswith("SML\t") for line in lines):
        matrix = parse_matrix(_section(lines, "SMH\t", "SML\t"), str(path), _MOLECULES)
        names, unit = _molecule_names(matrix, labels), facts.get("small_molecule-quantification_unit", "")
    elif labels:
        matrix = parse_matrix(_section(lines, "SFH\t", "SMF\t"), str(path), _PEAKS)
        names = [f"SMF {number} {labels.get(number, '')}".strip() for number in matrix.feature_ids]
        unit = facts.get("small_molecule_feature-quantification_unit", "")
    else:
        raise InputError(f"{path}: is an mzTab-M file with no SML or SMF rows; export it with the abundances")
    unit = _name_of(unit)
    return from_matrix(matrix, _wells(matrix, facts), names, _MOLAR_UNITS.get(unit.lower(), unit) or None)


def _section(lines: list[str], *prefixes: str) -> str:
    """The other lines are left empty, so that messages give the file's own row numbers."""
    last = max(at for at, line in enumerate(lines) if line.startswith(prefixes))
    return "\n".join(line if line.startswith(prefixes) else "" for line in lines[: last + 1])


def _name_of(value: str) -> str:
    """The name in a parameter, `[label, accession, name, value]`; any other text as it is."""
    if value.startswith("["):
        _, _, name, *_ = [*next(csv.reader([value[1:].removesuffix("]")], skipinitialspace=True)), "", "", ""]
        return name.strip()
    return "" if value == "null" else value


def _peak_labels(lines: list[str]) -> dict[str, str]:
    """Each peak's m/z and time in minutes, by its id."""
    header = next((line.lower().split("\t") for line in lines if line.startswith("SFH\t")), [])
    wanted = ("smf_id", "exp_mass_to_charge", "retention_time_in_seconds")
    if not set(wanted) <= set(header):
        return {}
    number, mz, time = map(header.index, wanted)
    last = max(number, mz, time)
    rows = [row for line in lines if line.startswith("SMF\t") and len(row := line.split("\t", last + 1)) > last]
    labels = peak_labels([row[mz] for row in rows], [row[time] for row in rows], per_minute=60)
    return {row[number].strip(): label for row, label in zip(rows, labels, strict=True)}


def _molecule_names(matrix: Matrix, labels: dict[str, str]) -> list[str]:
    """A molecule's own name; for unknowns and for those that share one, with its id and first peak."""
    nothing = [""] * len(matrix.feature_ids)
    names, peaks = matrix.annotations.get("name", nothing), matrix.annotations.get("peaks", nothing)
    counts = Counter(names)
    return [
        name
        if name and counts[name] == 1
        else f"{name} SML {number} {labels.get(own.split('|')[0].strip(), '')}".strip()
        for name, number, own in zip(names, matrix.feature_ids, peaks, strict=True)
    ]


def _wells(matrix: Matrix, facts: dict[str, str]) -> list[Well]:
    """An assay goes by its name, else by its run's file. Its sample and study variables tell blanks and QCs."""
    groups: dict[str, list[str]] = {}
    for key, assays in facts.items():
        if variable := re.fullmatch(r"(study_variable\[\d+\])-assay_refs", key):
            for assay in re.findall(r"assay\[\d+\]", assays):
                groups.setdefault(assay, []).append(_name_of(facts.get(variable[1], "")))
    wells = []
    for at, assay in enumerate(map(str.lower, matrix.sample_ids)):
        run = (facts.get(f"{assay}-ms_run_ref") or facts.get(f"{assay}-ms_run_ref[1]", "")).split("|")[0].strip()
        file = re.sub(rf".*[\\/]|{RAW_SUFFIX}$", "", _name_of(facts.get(f"{run}-location", "")), flags=re.IGNORECASE)
        name = re.sub(rf"{RAW_SUFFIX}$", "", _name_of(facts.get(assay, "")), flags=re.IGNORECASE) or file or assay
        details = {"study_variable": " | ".join(groups.get(assay, []))}
        if sample := facts.get(facts.get(f"{assay}-sample_ref", "")):
            details["sample"] = _name_of(sample)
        wells.append(run_well(name, at, details))
    return wells
