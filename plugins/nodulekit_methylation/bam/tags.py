"""A record's strand and UMI, from its optional fields (SAM specification, section 4.2.4) and its name."""

import numpy as np

from nodulekit_methylation.bam.layout import BOTTOM, FROM_MI, FROM_NAME, FROM_RX, TOP
from nodulekit_methylation.words import Bytes, find_nul, hash_bytes, int32, leaf, word

UNTAGGED, UNDECIDED, MODIFIED, BROKEN = -1, -2, -3, -4
SHORTEST_UMI = 4


def number_of(tag: bytes) -> int:
    return int.from_bytes(tag, "little")


_XG, _YD, _ZS, _XO, _MI, _RX, _MM, _OLD_MM = map(number_of, (b"XG", b"YD", b"ZS", b"XO", b"MI", b"RX", b"MM", b"Mm"))
_TEXT, _HEX, _ARRAY, _CHARACTER, _COLON, _UNDERSCORE, _NO, _YES, _PLUS, _MINUS = b"ZHBA:_NY+-"
_GENOME_CONVERSIONS = number_of(b"ZCT\0"), number_of(b"ZGA\0")
WIDTH = np.zeros(256, np.int64)
"""The bytes of a number, by its type."""
WIDTH[list(b"AcCsSiIfd")] = 1, 1, 1, 2, 2, 4, 4, 4, 8
_STRAND = np.full(256, UNDECIDED)
_STRAND[list(b"Cf+")], _STRAND[list(b"Gr-")] = TOP, BOTTOM
_IN_UMI = np.isin(np.arange(256), list(b"ACGTN+-"))


@leaf
def read_tags(data: Bytes, at: int, stop: int, umi_sources: int) -> tuple[int, int, int]:
    """The strand (by XG, else YD, ZS or XO), the hash of the UMI (MI, else RX) and the UMI's source."""
    strand, strand_rank, umi, source = UNTAGGED, 0, 0, 0
    while at < stop:
        head = word(data, at)
        tag, kind, value = head & 0xFFFF, head >> 16 & 0xFF, at + 3
        at = _field_end(data, kind, value, stop)
        if at < 0:
            return BROKEN, 0, 0
        if kind in (_TEXT, _CHARACTER):  # other aligners keep numbers under these names
            rank = _strand_rank(data, head, value)
            if rank > strand_rank:
                strand, strand_rank = _STRAND[data[value]], rank
            elif tag in (_MM, _OLD_MM) and strand_rank == 0:
                strand = MODIFIED
        found = (FROM_MI if tag == _MI else FROM_RX if tag == _RX else 0) & umi_sources
        if found and source != FROM_MI and not (kind == _TEXT and at == value + 1):
            umi, source = hash_bytes(data, value, at) | 1, found
    return strand, umi, source


@leaf
def _strand_rank(data: Bytes, head: int, value: int) -> int:
    """How far to trust a field for the strand; 0 if it tells none. BS-Seeker2 and GSNAP put other things in XG."""
    tag = head & 0xFFFF
    if tag == _XG:
        return 4 if head >> 16 & 0xFFFFFFFF in _GENOME_CONVERSIONS else 0
    if tag == _XO:
        return 1 if data[value] in (_PLUS, _MINUS) else 0
    return 3 if tag == _YD else 2 if tag == _ZS else 0


@leaf
def _field_end(data: Bytes, kind: int, value: int, stop: int) -> int:
    """Where the field whose value starts here ends; -1 if that is not within its record."""
    if value >= stop:
        return -1
    if kind in (_TEXT, _HEX):
        end = find_nul(data, value, stop) + 1
    elif kind == _ARRAY:
        if value + 5 > stop or WIDTH[data[value]] == 0 or int32(data, value + 1) < 0:
            return -1
        end = value + 5 + WIDTH[data[value]] * int32(data, value + 1)
    else:
        end = value + WIDTH[kind]
    return end if value < end <= stop else -1


@leaf
def find_tag(data: Bytes, at: int, stop: int, tag: int) -> int:
    """The place of a field's type, which its value follows, or -1. `read_tags` must have checked the fields."""
    while at < stop:
        if word(data, at) & 0xFFFF == tag:
            return at + 2
        at = _field_end(data, data[at + 2], at + 3, stop)
    return -1


@leaf
def name_umi(data: Bytes, start: int, stop: int) -> tuple[int, int]:
    """Bases that end the name after `:` or `_`. Illumina's comment (`_1:N:0:INDEX`) holds no UMI."""
    colons, at = 0, stop
    while colons < 3 and at > start + 2:
        at -= 1
        colons += data[at] == _COLON
    if colons == 3 and data[at - 2] == _UNDERSCORE and (data[at + 1] == _NO or data[at + 1] == _YES):
        stop = at - 2
    at = stop
    while at > start and _IN_UMI[data[at - 1]]:
        at -= 1
    if stop - at < SHORTEST_UMI or at == start or (data[at - 1] != _COLON and data[at - 1] != _UNDERSCORE):
        return 0, 0
    return hash_bytes(data, at, stop) | 1, FROM_NAME
