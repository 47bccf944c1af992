"""What the Python driver and the kernels hand each other."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nodulekit.schema import Ints
from nodulekit_methylation.panel import Panel
from nodulekit_methylation.words import PADDING, Bytes

Calls = Bytes
"""A base at a CpG's cytosine: its quality, up to `BEST_QUALITY`, above two bits that say what it is."""
NO_BASE, STAYED, CONVERTED, OTHER_BASE = range(4)
BEST_QUALITY = 63

# Why the decoder stopped.
DONE, FULL, CORRUPT, BASES_ELIDED = range(4)
# Where a UMI may come from, as bits.
FROM_MI, FROM_RX, FROM_NAME = 1, 2, 4
TOP, BOTTOM = 0, 1
A, C, G, T = 1, 2, 4, 8
CYCLES = 512
UMI_BINS = 1024

READ = np.dtype(
    [
        ("name", "i8"),  # hash of name, contig and strand
        ("umi", "i8"),  # hash; 0 without one
        ("locus", "i8"),
        ("at", "i8"),  # of its calls
        ("first", "i4"),  # site of its first call
        ("size", "i4"),
        ("own_end", "i4"),  # 5' end, before clipping
        ("mate_end", "i4"),  # as far as this record tells
        ("expected", "i4"),  # cytosines outside CpGs that read as the chemistry says they should
        ("unexpected", "i4"),
        ("mate", "i1"),  # 0 when single, else 1 or 2
        ("strand", "i1"),
        ("umi_source", "i1"),
    ],
    align=True,
)
RULES = np.dtype(
    [
        *((name, "i8") for name in ("min_mapping_quality", "min_base_quality", "umi_sources")),
        *((name, "?") for name in ("directional", "proper_pairs", "by_position", "inverted")),
        ("min_conversion", "f8"),
        ("min_call_probability", "f8"),
        ("trim", "i8", (2, 2)),
        ("ballots", "i1", (256, 256)),  # a fragment's vote, by its two mates' calls
    ],
    align=True,
)
_COUNTERS = (
    *("records", "on_panel", "usable", "marked_duplicates", "fragments", "unconverted", "molecules"),
    *("expected", "unexpected", "partners", "partners_matched", "with_umi", "with_name_umi"),
    *("untagged", "modified", "stale_tags", "without_probabilities"),
    *("held_reads", "held_calls", "last_place", "last_locus", "out_of_order"),
)
TALLY = np.dtype(
    [
        *((name, "i8") for name in _COUNTERS),
        ("umis", "i8", (UMI_BINS,)),
        ("cycles", "i8", (2, CYCLES, 4)),  # calls by mate, sequencing cycle and kind
    ]
)


class Targets(NamedTuple):
    """The panel for the decoder. `loci` and `starts` end in a sentinel that no read reaches."""

    loci: Ints
    starts: Ints
    ends: Ints
    offsets: Ints
    """Where each window starts in `cytosines`."""
    cytosines: Bytes
    """Four bits a base, like a BAM sequence: 2 for a C and 1 for a G that is in no CpG.

    The second half repeats the first, one base on, so that any read lines up with one of them byte for byte.
    """
    ranks: Ints
    """For each 32 bases of the windows: the sites before them, and in the low 32 bits those among them."""


_TARGETS: WeakKeyDictionary[Panel, Targets] = WeakKeyDictionary()


def targets_of(panel: Panel) -> Targets:
    if panel not in _TARGETS:
        _TARGETS[panel] = _lay_out(panel)
    return _TARGETS[panel]


def _lay_out(panel: Panel) -> Targets:
    starts = np.array([start for start, _ in panel.windows])
    sizes = np.array([len(sequence) for _, sequence in panel.windows])
    padded = (sizes // 32 + 1) * 32
    offsets = np.cumsum(padded) - padded
    text = "".join(s.ljust(n, "N") for (_, s), n in zip(panel.windows, padded.tolist(), strict=True))
    bases = np.frombuffer((text + "N" * 4 * PADDING).encode(), np.uint8)
    after, before = np.roll(bases, -1), np.roll(bases, 1)
    top = (bases == ord("C")) & (after != ord("G")) & (after != ord("N"))
    bottom = (bases == ord("G")) & (before != ord("C")) & (before != ord("N"))
    marks = top.view(np.uint8) << 1 | bottom.view(np.uint8)
    marks = np.concatenate([marks, np.roll(marks, 1)])
    sites = panel.loci + (offsets - starts)[np.searchsorted(starts, panel.loci, side="right") - 1]
    ranks = np.searchsorted(sites, np.arange(0, len(text), 32)) << 32
    np.bitwise_or.at(ranks, sites >> 5, 1 << (sites & 31))
    beyond = np.iinfo(np.int64).max >> 1
    cytosines = marks[::2] << 4 | marks[1::2]
    return Targets(np.append(panel.loci, beyond), np.append(starts, beyond), starts + sizes, offsets, cytosines, ranks)
