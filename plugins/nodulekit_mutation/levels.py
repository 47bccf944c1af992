"""The four levels: hotspots first, truncation second, predictors last."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from nodulekit_mutation.calls import Calls
from nodulekit_mutation.effects import TRUNCATING, Kind, Span, kind_of, short_change, span_of
from nodulekit_mutation.exon14 import exon_14_effects
from nodulekit_mutation.fields import distinct, per_text
from nodulekit_mutation.genes import HOTSPOT, GeneLists, isoforms_of, official_symbols
from nodulekit_mutation.predictors import polyphen_says_harmful, sift_says_harmful
from nodulekit_mutation.reported import exon_event

LEVELS = (1, 2, 3, 4)
CHANGE_COLUMNS = ("change", "coding", "codon", "amino_acids", "consequence")
NO_ANNOTATION = "no annotation"
NO_PREDICTORS = "missense in a tumour suppressor, with no SIFT and PolyPhen scores to judge it by"
NO_RESIDUE = "names no residue, so may be a hotspot unseen; give the protein change, such as p.E746_A750del"
NO_ROLE = "hotspot in a gene with no role"


def find_hotspot(spots: tuple[str, ...], kind: Kind, span: Span, near_splice_site: bool = False) -> str | None:
    """The hotspot that a change hits. A residue must also have the listed reference amino acid."""
    reference, first, last = span
    for spot, (letter, start, end) in zip(spots, map(_parse_hotspot, spots), strict=True):
        if first > end or last < start:
            continue
        if letter == "X":
            hit = kind == "splice" or (kind == "frameshift" and near_splice_site)
        elif letter:
            hit = (letter, start) == (reference, first) and kind not in ("splice", "frameshift")
        else:
            hit = kind == "in-frame"
        if hit:
            return spot
    return None


@cache
def _parse_hotspot(spot: str) -> tuple[str, int, int]:
    match = HOTSPOT.fullmatch(spot)
    return (match[1], int(match[2]), int(match[3] or match[2])) if match else ("", 0, 0)


def _hotspot_on_another_isoform(gene: str, spots: tuple[str, ...], kind: Kind, span: Span) -> str | None:
    isoforms, (reference, first, last) = isoforms_of(gene), span
    if kind not in ("missense", "in-frame") or f"{reference}{first}" in isoforms.look_alikes:
        return None
    spots = tuple(spot for spot in spots if spot in isoforms.hotspots)
    hits = (find_hotspot(spots, kind, (reference, first - shift, last - shift)) for shift in isoforms.shifts)
    return next(filter(None, hits), None)


def grade_effect(effect: dict[str, Any], genes: GeneLists, literal: bool) -> tuple[int, str]:
    """The level of a protein-altering effect, and why. Only a hotspot counts on a secondary transcript."""
    gene, kind = effect["gene"], kind_of(effect["consequence"])
    role, spots = genes.roles.get(gene), genes.hotspots.get(gene, ())
    change = short_change(*(effect[name] for name in CHANGE_COLUMNS))
    span, spot, where = span_of(change), None, "" if effect["primary"] else " on another transcript"
    if event := exon_event(gene, change):
        kind, span = event.kind, span_of(event.change)
    if kind and span:
        spot = find_hotspot(spots, kind, span, "splice" in effect["consequence"])
        if not spot and effect["sole"]:
            spot, where = _hotspot_on_another_isoform(gene, spots, kind, span), " in another isoform's numbering"
    if spot and role:
        title = "an oncogene" if role == "oncogene" else "a tumour suppressor"
        return 1 if role == "oncogene" else 2, f"hotspot {spot} in {title} ({gene} {change}{where})"
    if not effect["primary"]:
        return 4, "leaves the protein unchanged"
    if role == "suppressor" and kind in TRUNCATING and not literal:
        return 2, f"truncates a tumour suppressor ({kind})"
    verdicts = sift_says_harmful(effect["sift"]), polyphen_says_harmful(effect["polyphen"])
    if role == "suppressor" and all(verdicts):
        return 2, "SIFT and PolyPhen both call it deleterious, in a tumour suppressor"
    if spots and kind in ("missense", "in-frame") and not span:
        return 3, NO_RESIDUE
    if role == "suppressor" and kind == "missense" and False not in verdicts:
        return 3, NO_PREDICTORS
    return 3, NO_ROLE if spot else "alters the protein"


def _with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, values)


def _prepared_effects(calls: Calls, genes: GeneLists) -> tuple[pa.Table, Any]:
    """The effects with official symbols, a primary one for each call and MET's lost exon; and the calls near that."""
    call, primary = calls.effects["call"].to_numpy(), calls.effects["primary"].to_numpy()
    has_primary = np.bincount(call[primary], minlength=len(calls.table)) > 0
    codes, names = distinct(calls.effects["gene"])
    effects = _with_column(calls.effects, "gene", pa.array(official_symbols(names, genes), pa.string()).take(codes))
    effects = _with_column(effects, "primary", pa.array(primary | ~has_primary[call]))
    lost_exon, near_exon_14 = exon_14_effects(calls.table, effects)
    return pa.concat_tables([effects, lost_exon]), near_exon_14


def grade(calls: Calls, genes: GeneLists, literal: bool) -> pa.Table:
    """The calls, each with its `level`, the `reason`, its effect on the chosen transcript, and `near_exon_14`."""
    (effects, near_exon_14), count = _prepared_effects(calls, genes), len(calls.table)
    call, primary = effects["call"].to_numpy(), effects["primary"].to_numpy()
    listed = per_text(effects["gene"], lambda gene: gene in genes.roles or gene in genes.hotspots)
    altering = per_text(effects["consequence"], lambda terms: kind_of(terms) is not None)
    outside = ~altering & ~per_text(effects["consequence"], lambda terms: "synonymous" in terms)

    reasons = {NO_ANNOTATION: 0, "leaves the protein unchanged": 1, "alters the protein": 2}
    level, reason = np.where(altering & primary, 3, 4), np.where(altering & primary, 2, 1)
    rows = np.flatnonzero(altering & listed)
    # Where a file gives every transcript alike, the usual numbering is among them and no other need be tried.
    sole = primary & (np.bincount(call[rows[primary[rows]]], minlength=count) == 1)[call]
    alike = effects.drop_columns("call").take(rows).append_column("sole", pa.array(sole[rows]))
    alike = alike.append_column("row", pa.array(rows))
    alike = alike.group_by(alike.column_names[:-1], use_threads=False).aggregate([("row", "list")])
    for effect in alike.to_pylist():  # few genes are listed, and their variants recur
        same = effect["row_list"]
        level[same], why = grade_effect(effect, genes, literal)
        reason[same] = reasons.setdefault(why, len(reasons))

    best = _first_per_call(call, 4 * level + 2 * ~listed + ~primary, count)
    shown = _first_per_call(call, 8 * ~primary + 4 * ~altering + 2 * outside + ~listed, count)
    graded = calls.table.append_column("level", pa.array(np.append(level, 4)[best]))
    graded = graded.append_column("reason", pa.array(list(reasons)).take(np.append(reason, 0)[best]))
    for name in ("gene", *CHANGE_COLUMNS):
        graded = graded.append_column(name, effects[name].take(pa.array(shown, mask=shown < 0)).fill_null(""))
    return graded.append_column("near_exon_14", pa.array(near_exon_14))


def _first_per_call(call: Any, rank: Any, count: int) -> Any:
    """Each call's effect of lowest rank; -1 if it has none."""
    beyond = np.iinfo(np.int64).max
    lowest = np.full(count, beyond)
    np.minimum.at(lowest, call, rank * len(call) + np.arange(len(call)))
    return np.where(lowest == beyond, -1, lowest % max(len(call), 1))
