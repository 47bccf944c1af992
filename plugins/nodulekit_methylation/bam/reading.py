"""One pass over an alignment file."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.errors import InputError, listed
from nodulekit_methylation.bam import layout, quality
from nodulekit_methylation.bam.decode import decode
from nodulekit_methylation.bam.molecules import ballots, settle
from nodulekit_methylation.bam.stream import Blocks, damaged, open_records
from nodulekit_methylation.haplotypes import Haplotypes, distinct, joined
from nodulekit_methylation.options import UMI_SOURCES, ReadRules
from nodulekit_methylation.panel import Panel
from nodulekit_methylation.words import PADDING

BYTES_AT_ONCE = 1 << 18
READS_AT_ONCE = 1 << 14
_TAGS = layout.FROM_MI | layout.FROM_RX
_SOURCES = {"auto": _TAGS | layout.FROM_NAME, "none": 0, "MI": layout.FROM_MI, "name": layout.FROM_NAME}


def read_alignments(
    path: Path, panel: Panel, rules: ReadRules, reference: Path | None = None
) -> tuple[Haplotypes, quality.Quality]:
    """A sample's molecules. The file is taken for sorted until it proves not to be, whatever its header says."""
    pattern = None if rules.umi in UMI_SOURCES else rules.umi
    sources, ordered = _SOURCES.get(rules.umi, layout.FROM_RX), True
    while True:
        header, blocks = open_records(path, reference, pattern)
        with closing(blocks):
            reader = _Reader(path, panel, header.contigs, _settings(rules, sources), ordered)
            haplotypes = reader.read(blocks)
        tally = reader.tally
        if haplotypes is None:
            ordered = False
        elif rules.directional and tally["modified"] and tally["untagged"]:
            rules = rules.model_copy(update={"directional": False})  # a read that lacks MM was not converted either
        elif rules.umi == "auto" and tally["with_name_umi"] and not quality.names_hold_umis(tally):
            sources = _TAGS
        else:
            return haplotypes, quality.judge(path, tally, rules, len(haplotypes.first), header.specimens)


def _settings(rules: ReadRules, umi_sources: int) -> Any:
    settings = np.zeros(1, layout.RULES)
    for name in ("min_mapping_quality", "min_base_quality", "min_conversion", "directional", "proper_pairs"):
        settings[name] = getattr(rules, name)
    settings["by_position"], settings["inverted"] = rules.deduplicate_by_position, rules.inverted
    settings["trim"], settings["umi_sources"] = (rules.trim_read1, rules.trim_read2), umi_sources
    settings["min_call_probability"] = rules.min_call_probability or 0
    settings["ballots"] = ballots(rules.min_base_quality, rules.inverted)
    return settings


class _Reader:
    """Holds reads until their mates and families are complete: in a sorted file, for a few kilobases."""

    def __init__(self, path: Path, panel: Panel, contigs: list[str], settings: Any, ordered: bool) -> None:
        self.origins = np.array([panel.origin(contig) for contig in contigs], np.int64)
        if not (self.origins >= 0).any():
            raise InputError(
                f"{path}: has none of the panel's contigs ({listed(panel.contigs, 3)}); it has "
                f"{listed(contigs, 3) or 'no aligned reads'}. Use the reference that it was aligned to"
            )
        self.path, self.targets, self.settings, self.ordered = (
            path,
            layout.targets_of(panel),
            settings,
            ordered,
        )
        self.state = np.zeros(1, layout.TALLY)
        self.tally = self.state[0]
        self.tally["held_calls"] = 1  # the first stays empty
        self.reads, self.calls = np.empty(READS_AT_ONCE, layout.READ), np.zeros(32 * READS_AT_ONCE, np.uint8)
        self.parts: list[Haplotypes] = []
        self.relied_on_order = False

    def read(self, blocks: Blocks) -> Haplotypes | None:
        """None if reads were let go in the belief that the file is sorted, and it is not."""
        pending, size, padding = [], 0, bytes(PADDING)
        for block in blocks:
            pending.append(block)
            size += len(block)
            if size >= BYTES_AT_ONCE:
                rest = self._decode(b"".join([*pending, padding]))
                pending, size = [rest], -len(rest)  # so that a long record is not copied over and over
                if self.relied_on_order and self.tally["out_of_order"]:
                    return None
        if self._decode(b"".join([*pending, padding])):
            raise damaged(self.path, f"it is truncated within record {self.tally['records'] + 1:,}")
        if self.relied_on_order and self.tally["out_of_order"]:
            return None
        self._settle(finished=True)
        return joined(self.parts)

    def _decode(self, padded: bytes) -> bytes:
        """Returns the start of a record that the next blocks complete."""
        data = np.frombuffer(padded, np.uint8)
        while True:
            size = len(data) - PADDING
            status, at = decode(
                data, size, self.origins, self.targets, self.settings, self.state, self.reads, self.calls
            )
            data = data[at:]
            if status == layout.DONE:
                return data[:-PADDING].tobytes()
            if status == layout.CORRUPT:
                raise damaged(self.path, f"the lengths in record {self.tally['records'] + 1:,} do not add up")
            if status == layout.BASES_ELIDED:
                raise InputError(
                    f"{self.path}: its sequences have `=` in place of bases. "
                    "Give the file from before `samtools calmd -e`"
                )
            self._make_room()

    def _make_room(self) -> None:
        short_of_calls, held_calls = self.tally["held_reads"] < len(self.reads), self.tally["held_calls"]
        self._settle(finished=False)
        if 2 * self.tally["held_reads"] > len(self.reads):
            self.reads = _doubled(self.reads)
        if short_of_calls and 2 * self.tally["held_calls"] >= held_calls:
            self.calls = _doubled(self.calls)

    def _settle(self, finished: bool) -> None:
        ordered = self.ordered and not self.tally["out_of_order"]
        if not (ordered or finished) and self.tally["with_umi"] == self.tally["usable"]:
            return  # any family may still grow
        self.relied_on_order |= ordered
        self.parts.append(distinct(settle(self.reads, self.calls, self.settings, self.state, ordered, finished)))
        if not ordered and sum(len(part.first) for part in self.parts) > 3 * len(self.parts[0].first):
            self.parts = [distinct(joined(self.parts))]


def _doubled(array: Any) -> Any:
    grown = np.empty(2 * len(array), array.dtype)
    grown[: len(array)] = array
    return grown
