"""BAM records (SAM specification, section 4.2) to each read's bases at the panel's CpGs.

Compiled code checks no bounds, so no length from the file is used before it has been checked.
"""

from typing import Any

from nodulekit.schema import Ints
from nodulekit_methylation.bam import layout, tags
from nodulekit_methylation.bam.calling import ON_READ, ON_REFERENCE, REVERSE, call_sites
from nodulekit_methylation.bam.layout import BOTTOM, FROM_NAME, TOP, UMI_BINS, Calls, Targets
from nodulekit_methylation.bam.modifications import call_modified_sites
from nodulekit_methylation.words import Bytes, borrowed, count_bits, hash_bytes, int32, leaf, mix, unsigned, word

FIXED_FIELDS = 36
LONGEST_RECORD = 1 << 26
PAIRED, PROPER, MATE_UNMAPPED, SECOND, DUPLICATE = 0x1, 0x2, 0x8, 0x80, 0x400
UNUSABLE = 0x4 | 0x100 | 0x200 | 0x800  # unmapped, secondary, failed QC, supplementary
CLIPS = 0b000110000
LAST_OPERATION = 8
_SLASH = ord("/")


@leaf
def decode(
    data: Bytes,
    size: int,
    origins: Ints,
    targets: Targets,
    settings: Any,
    state: Any,
    reads: Any,
    calls: Calls,
) -> tuple[int, int]:
    """Append the usable records of `data[:size]` to `reads`. Returns why it stopped, and at which byte."""
    rules, tally = settings[0], state[0]
    data, origins, reads, calls = borrowed(data), borrowed(origins), borrowed(reads), borrowed(calls)
    targets = _borrowed_targets(targets)
    at = window = 0
    while at + 4 <= size:
        stop = at + 4 + int32(data, at)
        if not FIXED_FIELDS <= stop - at <= LONGEST_RECORD:
            return layout.CORRUPT, at
        if stop > size:
            break
        contig, position, packed = int32(data, at + 4), int32(data, at + 8), word(data, at + 12)
        quality, operations, flag = packed >> 8 & 0xFF, packed >> 32 & 0xFFFF, packed >> 48 & 0xFFFF
        length = int32(data, at + 20)
        cigar = at + FIXED_FIELDS + (packed & 0xFF)
        bases = cigar + 4 * operations
        optional = bases + (length + 1) // 2 + length
        if length < 0 or optional > stop or packed & 0xFF == 0 or data[cigar - 1] != 0:
            return layout.CORRUPT, at
        if not -1 <= contig < len(origins) or position < -1:
            return layout.CORRUPT, at
        if not flag & UNUSABLE and min(contig, position) >= 0 and operations and length:
            on_read, span, clipped_left, clipped_right = _measure(data, cigar, operations)
            if on_read != length:
                return layout.CORRUPT, at
            start = origins[contig] + position
            window = _window_after(targets.ends, start, window)
            if origins[contig] >= 0 and start + span > targets.starts[window]:
                strand, umi, source = tags.read_tags(data, optional, stop, rules.umi_sources)
                if strand == tags.BROKEN:
                    return layout.CORRUPT, at
                is_modified, is_untagged = strand == tags.MODIFIED, strand == tags.UNTAGGED
                if is_modified or (is_untagged and rules.directional):
                    strand = BOTTOM if bool(flag & REVERSE) != bool(flag & SECOND) else TOP
                most_calls = min(span + 2, len(targets.loci))
                if tally.held_reads == len(reads) or tally.held_calls + most_calls > len(calls):
                    return layout.FULL, at
                name_end = cigar - 1
                if flag & PAIRED and data[name_end - 2] == _SLASH and name_end - 2 > at + FIXED_FIELDS:
                    name_end -= 2
                if not umi and rules.umi_sources & FROM_NAME:
                    umi, source = tags.name_umi(data, at + FIXED_FIELDS, name_end)
                _note_order(tally, contig << 32 | position, start)
                tally.untagged += is_untagged
                if _usable(rules, tally, flag, quality, strand, umi):
                    read = reads[tally.held_reads]
                    read.name = mix(hash_bytes(data, at + FIXED_FIELDS, name_end), contig << 1 | strand)
                    read.locus, read.strand, read.umi, read.umi_source = start, strand, umi, source
                    # A CpG that starts just before the read counts if its G may be called.
                    earliest = start - 1 if is_modified or strand == BOTTOM else start
                    read.first, read.at = _first_site(targets, window, earliest), tally.held_calls
                    read.mate = (2 if flag & SECOND else 1) if flag & PAIRED else 0
                    read.own_end = position + span + clipped_right if flag & REVERSE else position - clipped_left
                    read.mate_end = _mate_end(data, at, flag, position)
                    shape = cigar, operations, length, flag
                    if is_modified:
                        tally.modified += 1
                        if call_modified_sites(data, shape, stop, targets.loci, rules, tally, read, calls):
                            _hold(tally, read)
                    elif call_sites(data, shape, targets, window, rules, tally, read, calls):
                        _hold(tally, read)
                    else:
                        return layout.BASES_ELIDED, at
        tally.records += 1
        at = stop
    return layout.DONE, at


@leaf
def _borrowed_targets(targets: Targets) -> Targets:
    loci, starts, ends, offsets, cytosines, ranks = targets
    return Targets(
        borrowed(loci), borrowed(starts), borrowed(ends), borrowed(offsets), borrowed(cytosines), borrowed(ranks)
    )


@leaf
def _measure(data: Bytes, cigar: int, operations: int) -> tuple[int, int, int, int]:
    """Bases on the read (-1 for an unknown operation), on the reference, and clipped at each end."""
    on_read = span = left = right = 0
    for index in range(operations):
        code = word(data, cigar + 4 * index) & 0xFFFFFFFF
        operation, size = code & 15, code >> 4
        if operation > LAST_OPERATION:
            return -1, 0, 0, 0
        on_read += size * (ON_READ >> operation & 1)
        span += size * (ON_REFERENCE >> operation & 1)
        if CLIPS >> operation & 1:
            left, right = (left, right + size) if span else (left + size, right)
    return on_read if span < 1 << 31 else -1, span, left, right


@leaf
def _window_after(ends: Ints, locus: int, guess: int) -> int:
    """The first window that ends after `locus`. In a sorted file it is mostly the last read's."""
    if guess < len(ends) and locus < ends[guess] and (guess == 0 or ends[guess - 1] <= locus):
        return guess
    low, high = 0, len(ends)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ends[middle] <= locus else (low, middle)
    return low


@leaf
def _first_site(targets: Targets, window: int, locus: int) -> int:
    at = targets.offsets[unsigned(window)] + max(locus - targets.starts[unsigned(window)], 0)
    rank = targets.ranks[unsigned(at >> 5)]
    return int((rank >> 32) + count_bits(rank & (1 << (at & 31)) - 1))


@leaf
def _note_order(tally: Any, place: int, locus: int) -> None:
    tally.out_of_order |= place < tally.last_place
    tally.last_place, tally.last_locus = place, locus


@leaf
def _usable(rules: Any, tally: Any, flag: int, quality: int, strand: int, umi: int) -> bool:
    tally.on_panel += 1
    if quality < rules.min_mapping_quality or strand in (tags.UNDECIDED, tags.UNTAGGED):
        return False
    if rules.proper_pairs and flag & (PAIRED | PROPER) == PAIRED:
        return False
    # A tool that marks duplicates by position also marks distinct molecules, so a UMI overrules it.
    if flag & DUPLICATE and not umi and not rules.by_position:
        tally.marked_duplicates += not flag & SECOND
        return False
    return True


@leaf
def _mate_end(data: Bytes, at: int, flag: int, position: int) -> int:
    if flag & (PAIRED | MATE_UNMAPPED) != PAIRED:
        return -1
    return int32(data, at + 28) if flag & REVERSE else position + abs(int32(data, at + 32))


@leaf
def _hold(tally: Any, read: Any) -> None:
    tally.usable += 1
    tally.held_reads += 1
    tally.held_calls += read.size
    tally.expected += read.expected
    tally.unexpected += read.unexpected
    if read.umi:
        tally.with_umi += 1
        tally.with_name_umi += read.umi_source == FROM_NAME
        tally.umis[read.umi >> 1 & UMI_BINS - 1] += 1
