"""What a pass over the reads says about the sample, and about the settings that it was read with."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nodulekit.errors import InputError
from nodulekit.schema import Floats, Ints
from nodulekit_methylation.bam.layout import CONVERTED, STAYED
from nodulekit_methylation.options import ReadRules

LEAST_PARTNERS_MATCHED = 0.8
"""A CpG's unconverted base matches the right reference about 96 times in 100, and a wrong one about 27."""
LEAST_EVIDENCE = 5
"""Fewer contrary bases than this may be sequencing errors."""
MOST_UMI_COINCIDENCE = 0.2
"""The chance that two reads have one UMI: 0.004 for four random bases, and near 1 for a sample index."""
LEAST_READS_FOR_UMIS = 50
END_CYCLES = 8
LEAST_CALLS_PER_CYCLE = 100


class Quality(NamedTuple):
    reads: int
    on_panel: int
    fragments: int
    unconverted: int
    """Fragments that the conversion filter dropped."""
    molecules: int
    duplicates: float
    conversion: float
    """NaN when the reads cover no cytosine outside CpGs."""
    m_bias: float
    """The largest difference in methylation between one end of a mate and its middle."""
    m_bias_by_cycle: Floats
    """Methylation by mate and sequencing cycle."""
    unusable_tags: float
    """The share of a file of modified bases whose MM and ML tags are absent, lack 5mC or do not fit their read."""
    without_probabilities: int
    """Reads that list modified bases in MM and have no ML."""
    specimens: list[str]


def names_hold_umis(tally: Any) -> bool:
    """Whether the bases that end the read names are UMIs, and not an index or a chance ending."""
    return bool(2 * tally["with_name_umi"] > tally["usable"]) and not _near_constant(tally["umis"])


def _near_constant(umis: Ints) -> bool:
    return bool(umis.sum() >= LEAST_READS_FOR_UMIS and np.sum((umis / umis.sum()) ** 2) > MOST_UMI_COINCIDENCE)


def judge(path: Path, tally: Any, rules: ReadRules, haplotypes: int, specimens: list[str]) -> Quality:
    """Refuse a file whose numbers would be plausible and wrong."""
    cytosines = tally["expected"] + tally["unexpected"]
    conversion = tally["expected"] / cytosines if cytosines else np.nan
    if problem := _problem(tally, rules, conversion, haplotypes):
        raise InputError(f"{path}: {problem}")
    stayed = tally["cycles"][..., STAYED]
    calls = stayed + tally["cycles"][..., CONVERTED]
    methylated = calls - stayed if rules.inverted else stayed
    level = np.where(calls > 0, methylated / np.maximum(calls, 1), np.nan)
    seen = tally["fragments"] - tally["unconverted"] + tally["marked_duplicates"]
    return Quality(
        reads=int(tally["records"]),
        **{name: int(tally[name]) for name in ("on_panel", "fragments", "unconverted", "molecules")},
        duplicates=float(1 - tally["molecules"] / seen),
        conversion=float(conversion),
        m_bias=max(_m_bias(level[mate], calls[mate]) for mate in range(2)),
        m_bias_by_cycle=level[:, : np.flatnonzero(calls.any(axis=0)).max(initial=0) + 1],
        unusable_tags=_unusable_tags(tally),
        without_probabilities=int(tally["without_probabilities"]),
        specimens=specimens,
    )


def _unusable_tags(tally: Any) -> float:
    reads = tally["modified"] + tally["untagged"]
    return float(max(1 - tally["usable"] / reads, 0)) if tally["modified"] else 0.0


def _problem(tally: Any, rules: ReadRules, conversion: float, haplotypes: int) -> str | None:
    if not tally["on_panel"]:
        return (
            f"none of its {tally['records']:,} reads lies in the panel. "
            "Check that the panel is this assay's, and on the genome build of the alignment"
        )
    if tally["untagged"] and not (rules.directional or tally["modified"]):
        return (
            "its reads have no XG, YD, ZS or XO tag to tell their strand, and no MM tag of modified bases. Align "
            "converted reads with a bisulfite aligner, or set `directional` to true if the library is directional; "
            "align nanopore or PacBio reads so that they keep their MM and ML tags"
        )
    if 2 * tally["stale_tags"] > tally["modified"]:
        return (
            f"the MM and ML tags of {tally['stale_tags']:,} of its {tally['modified']:,} reads do not fit their "
            "sequences, as after trimming or hard clipping. Align the basecaller's reads again with soft clips, "
            "or run `modkit repair`"
        )
    if tally["modified"] and not tally["usable"]:
        return (
            "its MM and ML tags hold no calls of 5mC. Call the bases again with a model for 5mC, "
            "and keep both tags when you align the reads"
        )
    if not tally["usable"]:
        return (
            f"none of its {tally['on_panel']:,} reads in the panel passes the filters. "
            "Check `min_mapping_quality` and `proper_pairs`"
        )
    matched, partners = tally["partners_matched"], tally["partners"]
    if partners - matched >= LEAST_EVIDENCE and matched < LEAST_PARTNERS_MATCHED * partners:
        return (
            f"only {matched / partners:.0%} of the reads' bases at the reference's CpGs fit it. "
            "Use the reference, and a panel on the genome build, that the reads were aligned to"
        )
    if conversion < 0.5 and tally["unexpected"] >= LEAST_EVIDENCE:
        seen, other = ("converted", "bisulfite or em-seq") if rules.inverted else ("unconverted", "taps or 5-base")
        return (
            f"{1 - conversion:.0%} of the cytosines outside CpGs are {seen}, which contradicts the chemistry "
            f"{rules.chemistry!r}. Set `chemistry` to {other} if that is the assay; else the conversion failed"
        )
    if rules.umi not in ("auto", "none") and 2 * tally["with_umi"] < tally["usable"]:
        return f"most reads have no UMI where `umi` = {rules.umi!r} looks. Correct that option, or set it to none"
    if _near_constant(tally["umis"]):
        return (
            "its UMI is nearly constant, like a sample index, and would merge distinct molecules. "
            "Set `umi` to where the real one is, or to none"
        )
    if not haplotypes:
        return (
            f"no read that passes the filters covers a CpG of the panel ({tally['unconverted']:,} of "
            f"{tally['fragments']:,} fragments fail `min_conversion`). Check the panel and the filters"
        )
    return None


def _m_bias(level: Floats, calls: Ints) -> float:
    """0 where cycles are covered too thinly or unevenly to tell: in an amplicon, a cycle is one CpG."""
    usable = np.flatnonzero(calls >= LEAST_CALLS_PER_CYCLE)
    if len(usable) < 4 * END_CYCLES or len(usable) < 0.9 * (usable[-1] - usable[0]):
        return 0.0
    middle = np.median(level[usable[END_CYCLES:-END_CYCLES]])
    return float(max(abs(level[end].mean() - middle) for end in (usable[:END_CYCLES], usable[-END_CYCLES:])))
