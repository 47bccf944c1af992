"""Any file of one sample, as haplotypes or as counts per site."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nodulekit import InputError, read_once
from nodulekit.files import stem
from nodulekit_methylation.bam.called_panel import called_panel
from nodulekit_methylation.bam.quality import Quality
from nodulekit_methylation.bam.reading import read_alignments
from nodulekit_methylation.formats.patterns import read_mhap, read_pat, site_numbers
from nodulekit_methylation.formats.sites import Sites, read_sites
from nodulekit_methylation.genome.columns import read_columns
from nodulekit_methylation.haplotypes import Haplotypes, site_counts
from nodulekit_methylation.options import MethylationOptions
from nodulekit_methylation.panel import Panel

_alignments, _called_panel = read_once(read_alignments), read_once(called_panel)
_ALIGNMENTS = (".bam", ".sam", ".cram")
_UNREAD = {
    ".idat": "is an array's raw scan; export betas and detection p-values with GenomeStudio, minfi or SeSAMe",
    ".soft": "is GEO's SOFT file; give the series matrix, or the table of processed betas",
    ".beta": "is wgbs_tools' binary table; give the sample's pat file",
    **dict.fromkeys((".bw", ".bigwig"), "is a bigWig track; convert it with bigWigToBedGraph, and set `scale`"),
    **dict.fromkeys((".fastq", ".fq", ".pod5", ".fast5"), "holds reads that are not aligned; give the aligned BAM"),
}
_TOOL_ENDINGS = re.compile(r"(?<=.)(\.bismark|[._](CpG_report|CX_report|myCpG|CpG|merged_CpG_evidence))+$", re.I)
_TOOL_BEGINNING = re.compile(r"^CpG_context_(?=[^.]+$)")


class Reading(NamedTuple):
    sites: Sites
    panel: Panel | None
    haplotypes: Haplotypes | None = None
    quality: Quality | None = None
    cpg_numbers: list[int] | None = None
    """The option of that name, where a pat file needed the genome for it."""


def sample_name(path: Path) -> str:
    return _TOOL_ENDINGS.sub("", _TOOL_BEGINNING.sub("", stem(path)))


def read_sample(path: Path, options: MethylationOptions) -> Reading:
    if not path.is_file():
        raise InputError(f"{path}: no such file; check the path")
    kind, quality, cpg_numbers = Path(path.name.lower().removesuffix(".gz")).suffix, None, None
    if kind in _UNREAD:
        raise InputError(f"{path}: {_UNREAD[kind]}")
    if kind not in (*_ALIGNMENTS, ".pat", ".mhap"):
        whole_genome = options.features in ("sites", "depth") and not (options.regions or options.panel)
        panel = None if whole_genome else options.load_panel()
        return Reading(read_sites(read_columns(path), options, panel), panel)
    panel = options.load_panel()
    # A haplotype counts the CpGs that no read covers too, so only a reference can number its sites.
    by_site = options.features in ("sites", "depth") or (options.features == "regions" and panel)
    if kind in _ALIGNMENTS and by_site and not (panel and panel.has_reference):
        panel = _called_panel(path, panel)
    if kind == ".pat" and panel:
        columns = read_columns(path)
        numbers = site_numbers(columns, panel, options.cpg_numbers, options.reference)
        haplotypes = read_pat(columns, panel, numbers)
        if not all(region.cpg_indices for region in panel.regions):
            cpg_numbers = np.append(numbers, 0)[panel.first].tolist()
    elif not (panel and panel.has_reference):
        raise InputError(
            f"{path}: the features {options.features!r} need the panel's CpGs. "
            "Set `regions` to its BED file and `reference` to the genome's FASTA file"
        )
    elif kind == ".mhap":
        haplotypes = read_mhap(read_columns(path), panel)
    else:
        haplotypes, quality = _alignments(path, panel, options.read_rules(), options.reference)
    methylated, depth = site_counts(haplotypes, len(panel.loci))
    return Reading(Sites(panel.contigs, panel.loci, methylated, depth), panel, haplotypes, quality, cpg_numbers)
