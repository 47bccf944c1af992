"""From tissue counts to a panel: differential regions, and the filters that make them usable in plasma."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, rankdata

from nodulekit import InputError
from nodulekit.errors import Problems, listed
from nodulekit.schema import Floats, Frozen, Ints
from nodulekit_methylation.betas import share
from nodulekit_methylation.design.differential import Counts, call_regions, compare_sites
from nodulekit_methylation.options import Fraction, MethylationOptions
from nodulekit_methylation.panel import CONTIG_SHIFT, range_sums
from nodulekit_methylation.samples import read_sample, sample_name


class Criteria(Frozen):
    smoothing: bool = False
    p_value: Fraction = 0.01
    delta: Fraction = 0.05
    min_cpgs: int = 5
    max_benign: Fraction = 0.05
    min_malignant: Fraction = 0.10
    min_auc: Fraction = 0.90
    max_white_cells: Fraction = 0.2


class Design(NamedTuple):
    sites: pd.DataFrame
    """Every tested CpG, at its 1-based position."""
    regions: pd.DataFrame
    """Every differential region as a BED interval, with the first filter that it `failed`, if any."""
    filters: dict[str, int]
    """The regions left after each."""
    betas: pd.DataFrame
    """The panel's regions by group and sample."""

    @property
    def panel(self) -> pd.DataFrame:
        return self.regions[self.regions["failed"] == ""]


def design_panel(
    malignant: Sequence[Path],
    benign: Sequence[Path],
    white_cells: Sequence[Path] = (),
    criteria: Criteria | None = None,
    options: MethylationOptions | None = None,
) -> Design:
    criteria, files = criteria or Criteria(), [*malignant, *benign, *white_cells]
    if min(len(malignant), len(benign)) < (1 if criteria.smoothing else 2):
        raise InputError("each tissue group needs two samples; give more, or use --smoothing, which needs one")
    if repeated := {path for path in files if sum(path.resolve() == other.resolve() for other in files) > 1}:
        raise InputError(f"{listed(repeated)}: given more than once; each file belongs to one group")
    group = np.repeat(["malignant", "benign", "white cells"], [len(malignant), len(benign), len(white_cells)])
    contigs, loci, counts = _read_counts(files, options or MethylationOptions())
    in_tissue = np.flatnonzero(counts.depth[:, group != "white cells"].any(axis=1))
    loci, counts = loci[in_tissue], counts.take(in_tissue)
    one, other = (Counts(*(v[:, group == name].copy() for v in counts)) for name in ("malignant", "benign"))
    tests = compare_sites(loci, one, other, criteria.smoothing)
    if not len(tests.sites):
        raise InputError("no CpG is covered in both tissue groups; check that all files are of one genome build")
    loci, counts, p_within = loci[tests.sites], counts.take(tests.sites), tests.p_within(criteria.delta)
    contig, position = np.array(contigs)[loci >> CONTIG_SHIFT], loci % (1 << CONTIG_SHIFT)
    differential = p_within < criteria.p_value
    sites = pd.DataFrame(
        {
            "contig": contig,
            "position": position + 1,
            "malignant": tests.mean_1,
            "benign": tests.mean_2,
            "statistic": tests.statistic,
            "p_value": tests.p_within(0),
            "fdr": false_discovery_control(tests.p_within(0)),
            "p_within_delta": p_within,
            "differential": differential,
        }
    )
    first, stop = call_regions(loci, differential)
    depth = range_sums(counts.depth, first, stop)
    betas = pd.DataFrame(
        share(range_sums(counts.methylated, first, stop), depth),
        columns=pd.MultiIndex.from_arrays([group, [sample_name(path) for path in files]]),
    )
    start, end = position[first], position[stop - 1] + 2
    regions = pd.DataFrame(
        {
            "contig": contig[first],
            "start": start,
            "end": end,
            "name": [f"{c}:{s + 1}-{e}" for c, s, e in zip(contig[first], start, end, strict=True)],
            "cpgs": stop - first,
            "differential_cpgs": range_sums(differential * 1, first, stop),
            "area": range_sums(tests.statistic, first, stop),
            **{name.replace(" ", "_"): betas[name].mean(axis=1) for name in dict.fromkeys(group.tolist())},
            "auc": _auc(betas["malignant"].to_numpy(), betas["benign"].to_numpy()),
        }
    )
    regions["failed"], filters = _filter(regions, criteria)
    return Design(sites, regions, filters, betas.set_axis(regions["name"])[regions["failed"].to_numpy() == ""])


def _read_counts(files: Sequence[Path], options: MethylationOptions) -> tuple[list[str], Ints, Counts]:
    samples, problems = [], Problems()
    for path in files:
        with problems.gathering():
            reading = read_sample(path, options)
            if not reading.sites.counted or (reading.panel and reading.haplotypes and not reading.panel.has_reference):
                raise InputError(f"{path}: gives no counts at known positions; give counts, or set --reference")
            samples.append(reading.sites)
    problems.raise_any()
    contigs = sorted({name for sites in samples for name in sites.contigs}, key=lambda name: (len(name), name))
    own = []
    for sites in samples:
        moves = np.array([contigs.index(name) - at for at, name in enumerate(sites.contigs)]) << CONTIG_SHIFT
        own.append(sites.loci + moves[sites.loci >> CONTIG_SHIFT])
    loci = np.unique(np.concatenate(own))
    counts = Counts(*np.zeros((2, len(loci), len(files))))
    for column, (sites, places) in enumerate(zip(samples, own, strict=True)):
        rows = np.searchsorted(loci, places)
        counts.methylated[rows, column], counts.depth[rows, column] = sites.methylated, sites.depth
    return contigs, loci, counts


def _auc(malignant: Floats, benign: Floats) -> Floats:
    """Mann and Whitney's U per row, over the samples that cover it."""
    if not len(malignant):
        return np.zeros(0)
    ranks = rankdata(np.hstack([malignant, benign]), axis=1, nan_policy="omit")[:, : malignant.shape[1]]
    cases, controls = (np.isfinite(betas).sum(axis=1) for betas in (malignant, benign))
    wins = np.nansum(ranks, axis=1) - cases * (cases + 1) / 2
    return np.asarray(wins / np.where(cases * controls > 0, cases * controls, np.nan))


def _filter(regions: pd.DataFrame, criteria: Criteria) -> tuple[list[str], dict[str, int]]:
    """A region that no white-cell sample covers fails that filter: nothing shows it to be quiet in blood."""
    passes = {
        f"{criteria.min_cpgs} or more differential CpGs": regions["differential_cpgs"] >= criteria.min_cpgs,
        f"beta under {criteria.max_benign:g} in benign tissue": regions["benign"] < criteria.max_benign,
        f"beta over {criteria.min_malignant:g} in malignant tissue": regions["malignant"] > criteria.min_malignant,
        f"AUC over {criteria.min_auc:g}": regions["auc"] > criteria.min_auc,
    }
    if "white_cells" in regions:
        quiet = regions["white_cells"] <= criteria.max_white_cells
        passes[f"beta at most {criteria.max_white_cells:g} in white cells"] = quiet
    passes["not on X or Y"] = ~regions["contig"].isin(["chrX", "chrY"])
    failed, left = np.full(len(regions), "", object), {"differential regions": len(regions)}
    for name, passed in passes.items():
        failed[(failed == "") & ~passed.to_numpy()] = name
        left[name] = int((failed == "").sum())
    return failed.tolist(), left
