"""Variants that make MET skip exon 14. Most lie in an intron, so annotators call them harmless."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit_mutation.calls import effect_table, trim

_LENGTH = 141
_GENOMIC_STARTS = (116_411_903, 116_771_849)
"""The exon's first base on chromosome 7 in GRCh37 and in GRCh38; the gene's two places do not overlap."""
_CODING_STARTS = (2888, 2942)
"""The same base on NM_000245, and on the longer NM_001127500."""

# Bases are counted from the exon's first, which is 0.
_BRANCH_POINT_AND_TRACT = (-50, -1)
_ACCEPTOR = (-2, -1)
_DONOR = (_LENGTH - 1, _LENGTH + 5)
_AROUND_ACCEPTOR = (-30, 2)
_AROUND_DONOR = (_LENGTH - 3, _LENGTH + 9)
_ACCEPTOR_CHANGE, _DONOR_CHANGE = "X963_splice", "X1010_splice"
_NAMED = {"963": _ACCEPTOR_CHANGE, "981": _ACCEPTOR_CHANGE, "1010": _DONOR_CHANGE, "1028": _DONOR_CHANGE}
_CODING = re.compile(r"c\.(\d+)([+-]\d+)?(?:_(\d+)([+-]\d+)?)?(.*)")


class _Stretch(NamedTuple):
    first: int
    last: int
    is_substitution: bool

    def touches(self, region: tuple[int, int]) -> bool:
        return self.first <= region[1] and self.last >= region[0]

    def lost_site(self) -> str | None:
        if self.touches(_DONOR):
            return _DONOR_CHANGE
        acceptor = _ACCEPTOR if self.is_substitution else _BRANCH_POINT_AND_TRACT
        return _ACCEPTOR_CHANGE if self.touches(acceptor) else None


def _by_position(pos: int, ref: str, alt: str) -> list[_Stretch]:
    first, ref, alt = trim(pos, ref, alt)
    is_substitution = len(ref) == len(alt) == 1 and "-" not in (ref, alt)
    return [_Stretch(first - start, first + len(ref) - 1 - start, is_substitution) for start in _GENOMIC_STARTS]


def _by_coding_change(coding: str) -> list[_Stretch]:
    """Only for a change that names an intron's base: those of the two transcripts' exons overlap."""
    match = _CODING.search(coding)
    if match is None:
        return []
    first = int(match[1]), int(match[2] or 0)  # a coding base, and the distance from it into an intron
    last = (int(match[3]), int(match[4] or 0)) if match[3] else first
    return [
        _Stretch(sum(first) - start, sum(last) - start, first == last and ">" in match[5])
        for start in _CODING_STARTS
        if _is_beside_exon(*first, start) or _is_beside_exon(*last, start)
    ]


def _is_beside_exon(base: int, distance: int, start: int) -> bool:
    return (base == start and distance < 0) or (base == start + _LENGTH - 1 and distance > 0)


def exon_14_effects(calls: pa.Table, effects: pa.Table) -> tuple[pa.Table, Any]:
    """A splice-site effect for each call that skips the exon; and which calls are near enough that they may."""
    in_met = effects.filter(pc.equal(effects["gene"], "MET"))
    sites = calls.select(["pos", "ref", "alt"]).take(in_met["call"]).to_pylist()
    lost, is_near = {}, np.zeros(len(calls), np.bool_)
    for site, effect in zip(sites, in_met.to_pylist(), strict=True):
        stretches = _by_position(**site) + _by_coding_change(effect["coding"])
        named = re.search(r"X(\d+)_splice", effect["change"])
        changes = [*(stretch.lost_site() for stretch in stretches), named and _NAMED.get(named[1])]
        if change := next(filter(None, changes), None):
            lost[effect["call"]] = change
        if change or any(s.touches(_AROUND_ACCEPTOR) or s.touches(_AROUND_DONOR) for s in stretches):
            is_near[effect["call"]] = True
    texts = {"gene": "MET", "consequence": "exon_14_splice_site", "change": list(lost.values())}
    return effect_table(list(lost), np.ones(len(lost)), **texts), is_near
