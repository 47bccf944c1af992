"""The annotation in a VCF's INFO: VEP's CSQ, SnpEff's ANN, or ANNOVAR's fields."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit import InputError
from nodulekit_mutation.calls import effect_table, trim
from nodulekit_mutation.effects import kind_of
from nodulekit_mutation.fields import Fields, distinct, per_text
from nodulekit_mutation.formats.annovar_effects import annovar_effects, gene_model
from nodulekit_mutation.predictors import POLYPHEN_FIELDS, SIFT_FIELDS, first_prediction

EffectReader = Callable[[Fields, pa.Array, Fields, int], pa.Table]
"""From a block's INFO, REF and ALT and the number of its first call, to its effects."""

_NAMES = {
    "allele": ("Allele",),
    "allele_number": ("ALLELE_NUM",),
    "consequence": ("Consequence", "Annotation"),
    "gene": ("SYMBOL", "Gene_Name", "Gene"),
    "change": ("HGVSp", "HGVS.p"),
    "coding": ("HGVSc", "HGVS.c"),
    "codon": ("Protein_position",),
    "amino_acids": ("Amino_acids",),
    "sift": SIFT_FIELDS,
    "polyphen": POLYPHEN_FIELDS,
    "canonical": ("CANONICAL", "MANE_SELECT", "PICK"),
}
_NOT_KEPT = ("allele", "allele_number", "canonical")
_OTHER_ANNOTATORS = {"FUNCOTATION": "Funcotator", "BCSQ": "bcftools csq", "EFF": "SnpEff in its old format"}


class Layout(NamedTuple):
    key: str
    positions: dict[str, int]
    info_scores: dict[str, list[str]]
    """The INFO keys in which SnpSift has added dbNSFP's predictions."""


def effect_reader(header: str, first_records: bytes, source: str) -> EffectReader | None:
    """None for a file with no annotation."""
    keys = re.findall(r"^##INFO=<ID=([^,]+),", header, re.M)
    if layout := _find_layout(header, keys, source):
        return partial(_read_entries, layout)
    # Older versions of ANNOVAR do not declare their fields.
    keys += re.findall(r"[\t;]([\w.]+)=", first_records[: 1 << 16].decode(errors="replace"))
    if model := gene_model(keys):
        return partial(_read_annovar, model, frozenset(keys))
    for key, annotator in _OTHER_ANNOTATORS.items():
        if key in keys:
            raise InputError(
                f"{source}: is annotated by {annotator}, which cannot be read; "
                "annotate it with: vep --cache --vcf --everything -i IN.vcf -o OUT.vcf"
            )
    return None


def _read_annovar(
    model: str, keys: frozenset[str], info: Fields, _refs: pa.Array, alts: Fields, first_call: int
) -> pa.Table:
    def field(key: str) -> pa.Array | None:
        """ANNOVAR writes all its fields once for each allele, in order."""
        if key not in keys and not key.endswith(model):
            return None
        record, values = info.values_of(key)
        number = np.arange(len(record)) - np.searchsorted(record, record)
        has_allele = number < alts.sizes[record]
        chosen = np.full(len(alts.rows), -1)
        chosen[(alts.starts[record] + number)[has_allele]] = np.flatnonzero(has_allele)
        cells = values.text().take(pa.array(chosen, mask=chosen < 0)).fill_null("")
        return pc.replace_substring(pc.replace_substring(cells, "\\x3b", ";"), "\\x3d", "=")

    return annovar_effects(field, model, first_call)


def _find_layout(header: str, keys: list[str], source: str) -> Layout | None:
    """The annotation's INFO key and its fields, which differ from run to run. VEP's is preferred."""
    declared = re.findall(r"""^##INFO=<ID=(\w+),.*(?:Format: |annotations: ')(.*\|[^'"]*)""", header, re.M)
    for key, text in sorted(declared, key=lambda found: (found[0] != "CSQ", found[0] != "ANN")):
        fields = [field.strip() for field in text.split("|")]
        positions = {
            name: fields.index(found[0])
            for name, spellings in _NAMES.items()
            if (found := [spelling for spelling in spellings if spelling in fields])
        }
        if {"allele", "consequence"} <= positions.keys():
            if "gene" not in positions or not positions.keys() & {"change", "codon"}:
                raise InputError(
                    f"{source}: {key} gives no gene or no protein position; run vep again with --everything"
                )
            info_scores = {
                name: [f"dbNSFP_{field}" for field in _NAMES[name] if f"dbNSFP_{field}" in keys]
                for name in ("sift", "polyphen")
                if name not in positions
            }
            return Layout(key, positions, info_scores)
    return None


def _read_entries(layout: Layout, info: Fields, refs: pa.Array, alts: Fields, first_call: int) -> pa.Table:
    """The effects of a block of records, whose alleles are the calls from `first_call` on."""
    entries = Fields(info.value_of(layout.key), ",")
    fields = Fields(entries.parts, "|")
    rows = np.flatnonzero(fields.sizes > 1)
    record = entries.rows[rows]

    def column(name: str, rows: Any) -> pa.Array | None:
        at = layout.positions.get(name)
        return None if at is None else fields.at(at, rows)

    allele = _allele_of_each(column("allele", rows), column("allele_number", rows), record, refs, alts)
    rows, call = rows[allele >= 0], (first_call + alts.starts[record] + allele)[allele >= 0]
    marks = column("canonical", rows)
    primary = np.zeros(len(rows), np.bool_) if marks is None else per_text(marks, bool)
    # Most entries are about neighbouring genes and introns; one of those per call is enough.
    coding = per_text(column("consequence", rows), lambda terms: bool(kind_of(terms)) or "synonymous" in terms)
    kept = coding | primary | (np.diff(call, prepend=-1) != 0)
    texts = {name: column(name, rows[kept]) for name in layout.positions if name not in _NOT_KEPT}
    for name, keys in layout.info_scores.items():
        scores = first_prediction((info.value_of(key).text() for key in keys), len(refs))
        texts[name] = scores.take(entries.rows[rows[kept]])
    return effect_table(call[kept], primary[kept], **texts)


def _allele_of_each(names: pa.Array, numbers: pa.Array | None, record: Any, refs: pa.Array, alts: Fields) -> Any:
    """Which of its record's alleles each entry is about; -1 for one that has since been split off."""
    codes, texts = distinct(names)
    allele = np.zeros(len(record), np.int64)
    differs = np.flatnonzero((codes[1:] != codes[:-1]) & (record[1:] == record[:-1]))
    doubtful = np.union1d(record[differs], np.flatnonzero(alts.sizes > 1))
    starts, ends = np.searchsorted(record, doubtful), np.searchsorted(record, doubtful, side="right")
    for row, start, end in zip(doubtful.tolist(), starts.tolist(), ends.tolist(), strict=True):
        own = alts.flat[alts.starts[row] : alts.starts[row] + alts.sizes[row]].to_pylist()
        if numbers is not None and len(own) > 1:
            found = [int(number or 0) - 1 for number in numbers[start:end].to_pylist()]
            allele[start:end] = [number if number < len(own) else -1 for number in found]
            continue
        named = [texts[code] for code in codes[start:end]]
        spelt = max(_spellings(refs[row].as_py(), own), key=lambda spelling: len(set(spelling) & set(named)))
        allele[start:end] = [spelt.index(name) if name in spelt else -1 for name in named]
    return allele


def _spellings(ref: str, alts: list[str]) -> list[list[str]]:
    """The alleles without a shared first base, as VEP writes indels; whole; and as `--minimal` trims them."""
    anchored = all(alt[:1] in (ref[:1], "*") for alt in alts) and any(len(alt) != len(ref) for alt in alts)
    without_anchor = [[alt[1:] or "-" if alt != "*" else alt for alt in alts]] if anchored else []
    return [*without_anchor, alts, [trim(1, ref, alt)[2] for alt in alts]]
