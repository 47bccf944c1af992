"""Calls from the MM, ML and MN tags of reads that were not converted (SAMtags specification, section 1.7)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.jit import compiled
from nodulekit.schema import Ints
from nodulekit_methylation.bam import tags
from nodulekit_methylation.bam.calling import ON_READ, ON_REFERENCE, REVERSE, base_at
from nodulekit_methylation.bam.layout import BEST_QUALITY, CONVERTED, NO_BASE, STAYED, C, Calls, G
from nodulekit_methylation.words import Bytes, borrowed, int32, leaf, unsigned, word

Chances = NDArray[np.int16]
"""For each base of a read: the chance that it is 5mC or 5hmC, out of `CERTAIN`; and whether 5mC was called there."""
CHANCE, IS_CALLED = 0, 1
CERTAIN = 512
"""An ML value of n stands for n/256 to (n + 1)/256, so its middle is 2n + 1 of this."""

READABLE, NO_METHYLATION, STALE = range(3)
SOFT_CLIP, HARD_CLIP, SKIP = 4, 5, 3
_ANY_BASE = 15
_BASES = np.zeros(256, np.int64)
_BASES[list(b"ACGTUN")] = 1, 2, 4, 8, 8, _ANY_BASE
_PLUS, _MINUS, _COMMA, _SEMICOLON, _DOT, _QUESTION_MARK, _ZERO = b"+-,;.?0"
_TEXT, _ARRAY, _BYTE, _SIGNED_BYTE = b"ZBCc"
_METHYL, _HYDROXYMETHYL, _ANY_ON_C = b"mhC"
_METHYL_CHEBI, _HYDROXYMETHYL_CHEBI = 27551, 76792
_IS_DIGIT = np.isin(np.arange(256), list(b"0123456789"))
_IS_CODE = np.isin(np.arange(256), list(b"abcdefghijklmnopqrstuvwxyzACGTUN"))
_MM, _OLD_MM, _ML, _OLD_ML, _MN, _CG = (tags.number_of(name) for name in (b"MM", b"Mm", b"ML", b"Ml", b"MN", b"CG"))


@compiled()
def call_modified_sites(
    data: Bytes,
    shape: tuple[int, int, int, int],
    stop: int,
    loci: Ints,
    rules: Any,
    tally: Any,
    read: Any,
    calls: Calls,
) -> bool:
    """A call at each of the panel's CpGs, from the record that ends at `stop`. False if its tags give none."""
    data, loci, calls = borrowed(data), borrowed(loci), borrowed(calls)
    cigar, operations, length, flag = shape
    bases = cigar + 4 * operations
    optional = bases + (length + 1) // 2 + length
    cigar, operations = _whole_cigar(data, cigar, operations, length, optional, stop)
    chances = np.zeros((length, 2), np.int16)
    status = STALE
    if operations and _describes_the_sequence(data, cigar, operations, length, optional, stop):
        status = _read_lists(data, bases, length, flag, optional, stop, tally, chances)
    tally.stale_tags += status == STALE
    if status != READABLE:
        return False
    second, reverse = int(read.mate == 2), int(flag & REVERSE != 0)
    chances[: rules.trim[second, reverse], IS_CALLED] = 0
    chances[max(length - rules.trim[second, 1 - reverse], 0) :, IS_CALLED] = 0
    _call_cpgs(data, (cigar, operations, bases), chances, loci, rules, tally, read, calls)
    return True


@leaf
def _whole_cigar(data: Bytes, cigar: int, operations: int, length: int, optional: int, stop: int) -> tuple[int, int]:
    """A CIGAR of over 65,535 operations is in the CG tag (SAM specification, section 4.2.2). It has none if broken."""
    if operations != 2 or int32(data, cigar) != length << 4 | SOFT_CLIP or data[cigar + 4] & 15 != SKIP:
        return cigar, operations
    at = tags.find_tag(data, optional, stop, _CG)
    if at < 0 or data[at] != _ARRAY or tags.WIDTH[data[at + 1]] != 4:
        return cigar, operations
    whole, count, on_read, span = at + 6, int32(data, at + 2), 0, 0
    for index in range(count):
        code = word(data, whole + 4 * index) & 0xFFFFFFFF
        on_read += (code >> 4) * (ON_READ >> (code & 15) & 1)
        span += (code >> 4) * (ON_REFERENCE >> (code & 15) & 1)
    fits = on_read == length and span == (word(data, cigar + 4) & 0xFFFFFFFF) >> 4
    return whole, count if fits else 0


@leaf
def _describes_the_sequence(data: Bytes, cigar: int, operations: int, length: int, optional: int, stop: int) -> bool:
    """Clipping shifts every call, unless the tags were written again. MN has the length that they were written for."""
    at = tags.find_tag(data, optional, stop, _MN)
    if at >= 0 and 0 < tags.WIDTH[data[at]] <= 4:
        return bool(word(data, at + 1) & (1 << 8 * tags.WIDTH[data[at]]) - 1 == length)
    return bool(data[cigar] & 15 != HARD_CLIP and data[cigar + 4 * (operations - 1)] & 15 != HARD_CLIP)


@compiled()
def _read_lists(
    data: Bytes, bases: int, length: int, flag: int, optional: int, stop: int, tally: Any, chances: Chances
) -> int:
    """Fill in `chances` from each list of the MM tag, such as `C+mh?,5,12;`."""
    at = max(tags.find_tag(data, optional, stop, _MM), tags.find_tag(data, optional, stop, _OLD_MM))
    scores = max(tags.find_tag(data, optional, stop, _ML), tags.find_tag(data, optional, stop, _OLD_ML))
    has_scores, scores_end = scores >= 0, 0
    if data[at] != _TEXT:
        return STALE
    if has_scores:
        if data[scores] != _ARRAY or data[scores + 1] not in (_BYTE, _SIGNED_BYTE):
            return STALE
        scores, scores_end = scores + 6, scores + 6 + int32(data, scores + 2)
    at, reverse, status, lacks_scores = at + 1, flag & REVERSE != 0, NO_METHYLATION, False
    while data[at] != 0:
        base, sign = _BASES[data[at]], data[at + 1]
        if base == 0 or sign not in (_PLUS, _MINUS):
            return STALE
        at, codes, methyl, hydroxymethyl = _read_codes(data, at + 2)
        skipped_are_plain = data[at] != _QUESTION_MARK
        if data[at] in (_DOT, _QUESTION_MARK):
            at += 1
        listed = _count_numbers(data, at)
        if codes == 0 or listed < 0 or (has_scores and scores + listed * codes > scores_end):
            return STALE
        # `C+` is a cytosine of the strand that was read, and `G-` one of the other. SEQ may be turned round.
        is_on_cytosines = base in (_ANY_BASE, C if sign == _PLUS else G)
        cytosine = C if (sign == _PLUS) != reverse else G
        # With no probabilities, a list of all that was looked at does not say which bases are modified.
        if is_on_cytosines and max(methyl, hydroxymethyl) >= 0 and (has_scores or skipped_are_plain):
            sequence = bases, length, reverse, cytosine, base == _ANY_BASE
            listing = at, listed, scores if has_scores else -1, codes, methyl, hydroxymethyl, skipped_are_plain
            if not _add_list(data, sequence, listing, chances):
                return STALE
            lacks_scores |= listed > 0 and not has_scores
            if methyl >= 0:
                status = READABLE
        while data[at] not in (0, _SEMICOLON):
            at += 1
        if data[at] == _SEMICOLON:
            at += 1
        if has_scores:
            scores += listed * codes
    if has_scores and scores != scores_end:
        return STALE
    tally.without_probabilities += lacks_scores
    return status


@leaf
def _read_codes(data: Bytes, at: int) -> tuple[int, int, int, int]:
    """Where a list's codes end, how many there are, and the places of 5mC and 5hmC among them, or -1."""
    if _IS_DIGIT[data[at]]:
        at, chebi = _read_number(data, at)
        return at, 1, 0 if chebi == _METHYL_CHEBI else -1, 0 if chebi == _HYDROXYMETHYL_CHEBI else -1
    codes, methyl, hydroxymethyl = 0, -1, -1
    while _IS_CODE[data[at + codes]]:
        if data[at + codes] in (_METHYL, _ANY_ON_C):
            methyl = codes
        elif data[at + codes] == _HYDROXYMETHYL:
            hydroxymethyl = codes
        codes += 1
    return at + codes, codes, methyl, hydroxymethyl


@leaf
def _read_number(data: Bytes, at: int) -> tuple[int, int]:
    """Where it ends, and its value, which stops growing beyond any read's length."""
    value = 0
    while _IS_DIGIT[data[unsigned(at)]]:
        value = min(10 * value + int(np.int64(data[unsigned(at)])) - _ZERO, 1 << 40)
        at += 1
    return at, value


@leaf
def _count_numbers(data: Bytes, at: int) -> int:
    """How many numbers the rest of a list has; -1 if it has anything else."""
    count = 0
    while data[unsigned(at)] == _COMMA and _IS_DIGIT[data[unsigned(at + 1)]]:
        at, count = _read_number(data, at + 1)[0], count + 1
    return count if data[at] in (0, _SEMICOLON) else -1


@compiled()
def _add_list(
    data: Bytes,
    sequence: tuple[int, int, bool, int, bool],
    listing: tuple[int, int, int, int, int, int, bool],
    chances: Chances,
) -> bool:
    """Walk the read in the order it was sequenced. False if the list runs past its end."""
    data = borrowed(data)
    bases, length, reverse, cytosine, counts_all_bases = sequence
    at, listed, scores, codes, methyl, hydroxymethyl, skipped_are_plain = listing
    places, found = np.empty(length + 1, np.int32), 0
    for step in range(length):
        index = length - 1 - step if reverse else step
        places[unsigned(found)] = index
        found += counts_all_bases or base_at(data, bases, index) == cytosine
    if skipped_are_plain and methyl >= 0:
        for index in places[:found]:
            chances[index, IS_CALLED] |= base_at(data, bases, index) == cytosine
    rank = -1
    for entry in range(listed):
        at, skipped = _read_number(data, at + 1)
        rank += skipped + 1
        if rank >= found:
            return False
        index = places[rank]
        if base_at(data, bases, index) == cytosine:
            chances[index, IS_CALLED] |= methyl >= 0
            for code in (methyl, hydroxymethyl):
                if code >= 0:
                    added = CERTAIN if scores < 0 else 2 * np.int64(data[scores + entry * codes + code]) + 1
                    chances[index, CHANCE] = min(chances[index, CHANCE] + added, CERTAIN)
    return True


@leaf
def _call_cpgs(
    data: Bytes,
    shape: tuple[int, int, int],
    chances: Chances,
    loci: Ints,
    rules: Any,
    tally: Any,
    read: Any,
    calls: Calls,
) -> None:
    """Each CpG is looked at on both strands. Where a duplex read's two calls differ, it has none."""
    cigar, operations, bases = shape
    methylated, unmethylated = (CONVERTED, STAYED) if rules.inverted else (STAYED, CONVERTED)
    out, least = read.at - read.first, rules.min_call_probability * CERTAIN
    read.size = read.expected = read.unexpected = 0
    for shift, cytosine in enumerate((C, G)):
        site, locus, offset = np.int64(read.first), read.locus, 0
        for index in range(operations):
            code = word(data, cigar + 4 * index) & 0xFFFFFFFF
            operation, size = code & 15, code >> 4
            end = locus + size * (ON_REFERENCE >> operation & 1)
            while loci[site] + shift < end:
                if site - read.first == read.size:
                    calls[out + site] = NO_BASE
                    read.size += 1
                if (ON_READ & ON_REFERENCE) >> operation & 1 and loci[site] + shift >= locus:
                    at = offset + loci[site] + shift - locus
                    is_cytosine, chance = base_at(data, bases, at) == cytosine, chances[at, CHANCE]
                    tally.partners += 1
                    tally.partners_matched += is_cytosine
                    if is_cytosine and chances[at, IS_CALLED] and max(chance, CERTAIN - chance) >= least:
                        call = BEST_QUALITY << 2 | (methylated if 2 * chance >= CERTAIN else unmethylated)
                        calls[out + site] = call if calls[out + site] in (NO_BASE, call) else NO_BASE
                site += 1
            locus, offset = end, offset + size * (ON_READ >> operation & 1)
