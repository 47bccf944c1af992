"""SomaScan's ADAT file.

After `^TABLE_BEGIN` come rows of facts about the reagents, each labelled in the cell before its first value; then
the header of the facts about the samples; then a row for each sample, with those facts, an empty cell and its RFU.
"""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit import Feature, Features, Finding, InputError
from nodulekit.errors import listed
from nodulekit.files import read_text
from nodulekit.tables import Numbers
from nodulekit.vocabulary import spelling_key
from nodulekit_protein.options import ProteinOptions
from nodulekit_protein.quality import PASS, QC, WARNING
from nodulekit_protein.vendors.controls import named_as_controls, patients_among, typed_as_controls
from nodulekit_protein.vendors.readings import cell_numbers

_ANNOTATIONS = {"protein": "target", "gene": "entrezgenesymbol", "uniprot": "uniprot"}
_CONDITIONS = {"somascan_version": ("signalspace", "assayversion"), "sample_matrix": ("studymatrix",)}
"""RFU do not compare between versions of the assay, nor between serum and plasma."""
_PLATE_TESTS = ("platescalepassflag", "platetailtest")
_PASSED = ("", "na", "pass", "true")
_SEQ_ID = re.compile(r"(\d+-\d+)(_\d+)?")


class _Adat(NamedTuple):
    """Every key is a `spelling_key`."""

    header: dict[str, str]
    reagents: dict[str, list[str]]
    samples: list[dict[str, str]]
    readings: list[str]
    """Each sample's values, still joined by tabs."""
    lines: list[int]


def read_adat(path: Path, options: ProteinOptions) -> Features:
    adat = _split(path)
    ids = [sample.get("sampleid", "") for sample in adat.samples]
    kept, notes = patients_among(ids, _controls(adat, ids, options), options, str(path))
    rows = np.flatnonzero(kept).tolist()
    ids, samples = [ids[row] for row in rows], [adat.samples[row] for row in rows]
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise InputError(
            f"{path}: duplicate sample {listed(repeated)}; give each run a SampleId of its own, "
            "or leave the sample out with --set exclude=ID"
        )
    proteins, width = _human_proteins(adat, path), len(adat.reagents["seqid"])
    if len(proteins) < width:
        notes.append(f"{path}: left out {width - len(proteins):,} control, retired or non-human reagent(s)")
    numbers = _numbers(adat, rows, path)
    findings = _qc_findings(adat, samples)
    warned = {finding.sample_id for finding in findings}
    for cell, why in numbers.unread.items():
        row, at = divmod(cell, width)
        if at in proteins:
            where = f"{path}, row {adat.lines[rows[row]]}, SeqId {proteins[at].name}"
            findings.append(Finding(ids[row], f"{where}: {why}", proteins[at].name, True, "unreadable-cell"))
    features = Features(
        ids,
        tuple(proteins.values()),
        numbers.values.reshape(-1, width)[:, list(proteins)],
        numbers.censoring.reshape(-1, width)[:, list(proteins)] if numbers.censoring.any() else None,
        findings,
        {name: sample["plateid"] for name, sample in zip(ids, samples, strict=True) if sample.get("plateid")},
        notes=notes,
    )
    if warned or "rowcheck" in samples[0]:
        features = features.with_condition(QC, [WARNING if name in warned else PASS for name in ids])
    for name, keys in _CONDITIONS.items():
        if stated := next(filter(None, map(adat.header.get, keys)), None):
            features = features.with_condition(Feature(name=name), [stated.lower().removesuffix(".0")] * len(ids))
    return features


def _cells(line: str) -> list[str]:
    return [cell.strip(' "') for cell in line.split("\t")]


def _split(path: Path) -> _Adat:
    lines = re.split(r"\r\n?|\n", text) if "\r" in (text := read_text(path)) else text.split("\n")
    begin = next((at for at, line in enumerate(lines) if line.lstrip(' "').upper().startswith("^TABLE_BEGIN")), None)
    if begin is None:
        raise InputError(f"{path}: is a SomaScan file in which no line starts with ^TABLE_BEGIN; download it again")
    pairs = (_cells(line) for line in lines[:begin] if "\t" in line)
    adat = _Adat({spelling_key(key): value for key, value, *_ in pairs}, {}, [], [], [])
    fields: list[str] = []
    margin = 0
    for number, line in enumerate(lines[begin + 1 :], start=begin + 2):
        if not line or line.isspace():
            continue
        if fields:
            *facts, rest = line.split("\t", margin + 1)
            adat.samples.append({key: cell.strip(' "') for key, cell in zip(fields, facts, strict=False)})
            adat.readings.append(rest if len(facts) > margin else "")
            adat.lines.append(number)
        elif (cells := _cells(line))[0]:
            fields = list(map(spelling_key, cells[:margin]))
        else:
            margin = next((at for at, cell in enumerate(cells) if cell), margin)
            adat.reagents[spelling_key(cells[margin])] = cells[margin + 1 :]
    if "seqid" not in adat.reagents or "sampleid" not in fields or not adat.samples:
        raise InputError(
            f"{path}: is a SomaScan file with no tab-separated SeqIds and SampleIds; give it as it was delivered"
        )
    while adat.reagents["seqid"] and not adat.reagents["seqid"][-1]:
        adat.reagents["seqid"].pop()
    return adat


def _controls(adat: _Adat, ids: list[str], options: ProteinOptions) -> np.ndarray:
    kinds = [sample.get("sampletype", "") for sample in adat.samples]
    if options.controls == "by_id":
        return named_as_controls(ids)
    is_untyped = np.array([not kind for kind in kinds])
    return np.asarray(typed_as_controls(kinds) | (is_untyped & named_as_controls(ids)))


def _human_proteins(adat: _Adat, path: Path) -> dict[int, Feature]:
    """By position. The others are hybridisation controls, spuriomers, mouse antibodies and the like."""

    def fact(key: str, at: int) -> str:
        cells = adat.reagents.get(key, ())
        return cells[at] if at < len(cells) else ""

    proteins = {}
    for at, seq_id in enumerate(adat.reagents["seqid"]):
        if fact("type", at).lower() not in ("", "protein") or fact("organism", at).lower() not in ("", "human"):
            continue
        if not (match := _SEQ_ID.fullmatch(seq_id)):
            raise InputError(f"{path}: {seq_id!r} is no SeqId, such as 10000-28; give the file as it was delivered")
        facts = {name: text for name, key in _ANNOTATIONS.items() if (text := fact(key, at))}
        proteins[at] = Feature(name=match[1], unit=fact("units", at) or "RFU", minimum=0, annotations={**facts})
    if not proteins:
        raise InputError(f"{path}: is a SomaScan file with no human protein; export those too")
    return proteins


def _numbers(adat: _Adat, rows: list[int], path: Path) -> Numbers:
    width, fitted = len(adat.reagents["seqid"]), []
    for row in rows:
        text = adat.readings[row]
        spare = text.count("\t") + 1 - width
        if spare < 0 or not text.endswith("\t" * spare):
            raise InputError(
                f"{path}, row {adat.lines[row]}: has {width + spare:,} values for {width:,} SeqIds; download it again"
            )
        fitted.append(text[: len(text) - spare])
    return cell_numbers(pc.split_pattern(pa.array(fitted, pa.string()), "\t").flatten())


def _qc_findings(adat: _Adat, samples: list[dict[str, str]]) -> list[Finding]:
    findings = []
    for sample in samples:
        if spelling_key(sample.get("rowcheck", "")) not in _PASSED:
            why = "SomaScan's RowCheck says that its normalisation is out of range"
            findings.append(Finding(sample["sampleid"], why, code="somascan-row-check"))
        plate = spelling_key(sample.get("plateid", ""))
        if any(spelling_key(adat.header.get(test + plate, "")) not in _PASSED for test in _PLATE_TESTS):
            findings.append(Finding(sample["sampleid"], "its plate did not pass SomaScan's QC", code="somascan-plate"))
    return findings
