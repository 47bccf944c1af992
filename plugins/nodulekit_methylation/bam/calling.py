"""What one checked record says of the panel: its bases at the CpGs, and how well it was converted."""

from typing import Any

import numpy as np

from nodulekit_methylation.bam import layout
from nodulekit_methylation.bam.layout import BEST_QUALITY, BOTTOM, CYCLES, TOP, A, C, Calls, G, T, Targets
from nodulekit_methylation.words import WIDE, Bytes, count_marked, leaf, unsigned, word

REVERSE = 0x10
# Sets of CIGAR operations, with bit k for the k-th of MIDNSHP=X.
ON_READ, ON_REFERENCE = 0b110010011, 0b110001101
INSPECT_FIRST, INSPECT_EVERY = 30_000, 61
"""M-bias and the fit to the reference are measured on the first reads, and on a sample of the rest."""

_KINDS = np.full((2, 16), layout.OTHER_BASE, np.uint8)
_KINDS[TOP, [C, T]] = _KINDS[BOTTOM, [G, A]] = layout.STAYED, layout.CONVERTED
# By strand, by whether to skip the first base, and by where to stop: the bit of each base that is to be judged.
_MASKS = np.frombuffer(
    b"".join(
        bytes.fromhex(("0" * skip + bit * (stop - skip)).ljust(2 * WIDE, "0"))
        for bit in "21"
        for skip in range(2)
        for stop in range(2 * WIDE + 1)
    ),
    np.uint8,
)


@leaf
def call_sites(
    data: Bytes,
    shape: tuple[int, int, int, int],
    targets: Targets,
    window: int,
    rules: Any,
    tally: Any,
    read: Any,
    calls: Calls,
) -> bool:
    """Walk the CIGAR, visiting only the panel's CpGs. False if the sequence has `=` in place of a base."""
    cigar, operations, length, flag = shape
    bases = cigar + 4 * operations
    qualities = bases + (length + 1) // 2
    strand, second, reverse = int(np.int64(read.strand)), int(read.mate == 2), int(flag & REVERSE != 0)
    lowest = rules.trim[unsigned(second), unsigned(reverse)]
    highest = length - rules.trim[unsigned(second), unsigned(1 - reverse)]
    inspected = tally.usable < INSPECT_FIRST or tally.usable % INSPECT_EVERY == 0
    site, out, locus, offset = np.int64(read.first), read.at - read.first, read.locus, 0
    counts = 0
    for index in range(operations):
        code = word(data, cigar + 4 * index) & 0xFFFFFFFF
        operation, size = code & 15, code >> 4
        aligned = (ON_READ & ON_REFERENCE) >> operation & 1
        end, first, to_read = locus + size * (ON_REFERENCE >> operation & 1), site, offset + strand - locus
        while targets.loci[unsigned(site)] < end - strand:
            at, call = targets.loci[unsigned(site)] + to_read, 0
            if aligned and lowest <= at < highest:
                kind = _KINDS[unsigned(strand), unsigned(base_at(data, bases, at))]
                call = min(word(data, qualities + at) & 0xFF, BEST_QUALITY) << 2 | kind
            calls[unsigned(out + site)] = call
            site += 1
        if aligned:
            counts += _conversion(data, 2 * bases + offset, locus, end, strand, targets, window)
        for site_seen in range(first, site if inspected else first):
            at, call = targets.loci[site_seen] + to_read, calls[out + site_seen]
            if call and base_at(data, bases, at) == 0:
                return False
            if call and call >> 2 >= rules.min_base_quality:
                tally.cycles[second, min(length - 1 - at if reverse else at, CYCLES - 1), call & 3] += 1
                # Conversion spares the CpG's other base, so that shows whether the reference is right.
                beside, partner = (at - 1, C) if strand == BOTTOM else (at + 1, G)
                if offset <= beside < offset + size:
                    tally.partners += 1
                    tally.partners_matched += base_at(data, bases, beside) == partner
        locus, offset = end, offset + size * (ON_READ >> operation & 1)
    judged, lower = counts & 0xFFFFFFFF, counts >> 32
    read.size = site - read.first
    read.expected = lower if (strand == BOTTOM) != rules.inverted else judged - lower
    read.unexpected = judged - read.expected
    return True


@leaf
def base_at(data: Bytes, bases: int, index: int) -> int:
    return int(word(data, bases + (index >> 1)) >> (~index << 2 & 4) & 15)


@leaf
def _conversion(data: Bytes, index: int, start: int, stop: int, strand: int, targets: Targets, window: int) -> int:
    """The cytosines outside CpGs in one aligned run; in the upper half, those that read C (top) or A (bottom).

    Bases are one bit each: A 1, C 2, G 4, T 8. C and T, like A and G, are two bits apart, and N has both.
    """
    counts = 0
    while targets.starts[unsigned(window)] < stop:
        origin = targets.starts[unsigned(window)]
        low, high = max(start, origin), min(stop, targets.ends[unsigned(window)])
        odd = index + low - start & 1
        on_read, place = index + low - start >> 1, targets.offsets[unsigned(window)] + low - origin - odd
        on_reference = (place + 1 >> 1) + (place & 1) * (len(targets.cytosines) >> 1)
        left = (high - low + odd) * (high > low)
        while left > 0:
            mask = ((2 * strand + odd) * (2 * WIDE + 1) + min(left, 2 * WIDE)) * WIDE
            counts += count_marked(data, targets.cytosines, _MASKS, (on_read, on_reference, mask))
            on_read, on_reference, left, odd = on_read + WIDE, on_reference + WIDE, left - 2 * WIDE, 0
        window += 1
    return counts
