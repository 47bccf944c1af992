"""ANNOVAR's gene annotation, which is the same in its tables and in a VCF's INFO."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit_mutation.calls import effect_table
from nodulekit_mutation.fields import Fields, map_text
from nodulekit_mutation.predictors import POLYPHEN_FIELDS, SIFT_FIELDS, first_prediction


def gene_model(names: Iterable[str]) -> str | None:
    """`refGene`, `ensGene` or the like; one with gene symbols is preferred."""
    models = [match[1] for name in names if (match := re.fullmatch(r"(?i)Exonic ?Func[._ ]([\w ]+)", name))]
    return min(models, key=lambda model: not model.lower().startswith("ref"), default=None)


def _once(cell: str) -> str:
    """`exonic;exonic` is `exonic`."""
    return ";".join(part for part in dict.fromkeys(cell.split(";")) if part not in (".", ""))


def annovar_effects(field: Callable[[str], pa.Array | None], model: str, first_call: int = 0) -> pa.Table:
    """`field` gives one of ANNOVAR's columns, with a row per call; it has Func, Gene, ExonicFunc and AAChange."""
    region, genes, exonic = (map_text(field(f"{name}.{model}"), _once) for name in ("Func", "Gene", "ExonicFunc"))
    consequence = pc.if_else(pc.equal(exonic, ""), region, exonic)
    sift, polyphen = (first_prediction(map(field, names), len(genes)) for names in (SIFT_FIELDS, POLYPHEN_FIELDS))

    def effects(rows: np.ndarray, **own: pa.Array) -> pa.Table:
        shared = {"consequence": consequence.take(rows), "sift": sift.take(rows), "polyphen": polyphen.take(rows)}
        return effect_table(first_call + rows, np.zeros(len(rows)), **shared, **own)

    # A transcript's entry is like `KRAS:NM_033360:exon2:c.G34T:p.G12C`.
    entries = Fields(pc.replace_substring(field(f"AAChange.{model}"), ";", ","), ",")
    parts = Fields(entries.parts, ":")
    transcripts = np.flatnonzero(parts.sizes > 1)
    change = parts.at(parts.sizes[transcripts] - 1, transcripts)
    change = pc.if_else(pc.starts_with(change, "p."), pc.replace_substring_regex(change, r"(\d)X$", r"\1*"), "")
    in_exons = effects(entries.rows[transcripts], gene=parts.at(0, transcripts), change=change)

    is_elsewhere = pc.not_equal(consequence, "").to_numpy(zero_copy_only=False)
    is_elsewhere[entries.rows[transcripts]] = False
    named = Fields(genes, ";")
    outside = np.flatnonzero(is_elsewhere[named.rows])
    elsewhere = effects(named.rows[outside], gene=named.flat.take(outside))
    details = field(f"GeneDetail.{model}")
    splice_sites = [] if details is None else _splice_sites(elsewhere, details, first_call)
    return pa.concat_tables([in_exons, *splice_sites, elsewhere])


def _splice_sites(effects: pa.Table, details: pa.Array, first_call: int) -> list[pa.Table]:
    """A splice site once more for each transcript's coding change, which tells its codon."""
    sites = effects.filter(pc.equal(effects["consequence"], "splicing"))
    cells = details.take(sites["call"].to_numpy() - first_call).to_pylist()
    found = [(row, coding) for row, cell in enumerate(cells) for coding in re.findall(r"c\.[^;,]+", cell)]
    if not found:
        return []
    rows, codings = zip(*found, strict=True)
    return [sites.take(list(rows)).set_column(sites.column_names.index("coding"), "coding", pa.array(codings))]
