"""One sample's features, from its reads or counts."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from nodulekit import Feature, Features, InputError, Records
from nodulekit.schema import Floats
from nodulekit_methylation.betas import beta_feature, depth_feature, region_columns, share
from nodulekit_methylation.formats.sites import Sites
from nodulekit_methylation.haplotypes import RECORD_COLUMNS, RECORD_SITES, by_region, comethylated, records
from nodulekit_methylation.options import MethylationOptions
from nodulekit_methylation.panel import Panel, range_sums, site_names
from nodulekit_methylation.quality_control import with_quality_control
from nodulekit_methylation.samples import Reading, read_sample, sample_name


def sample_features(path: Path, options: MethylationOptions) -> Features:
    reading = read_sample(path, options)
    panel = reading.panel
    if panel and not (panel.has_reference or reading.haplotypes):
        reading = reading._replace(sites=_within(reading.sites, panel))
    values: Floats | Records
    if options.features in ("sites", "depth"):
        columns, values = _sites(path, reading, options)
    elif panel is None:
        raise InputError(f"{path}: the features {options.features!r} need a panel; set `regions` to its BED file")
    elif options.features == "regions":
        methylated, depth = _region_counts(reading, panel)
        columns, values = region_columns(panel), _share(methylated, depth, options.min_depth, reading.sites)
    else:
        columns, values = _from_haplotypes(path, reading, options, panel)
    if not (len(values.count) if isinstance(values, Records) else np.isfinite(values).any()):
        raise InputError(
            f"{path}: no CpG of the panel has a depth of {options.min_depth} or more. Check that the panel is "
            "this assay's and on the file's genome build, and check `min_depth`"
        )
    features = Features([sample_name(path)], columns, values, notes=reading.sites.notes)
    if reading.cpg_numbers:
        features = replace(features, settings={"cpg_numbers": [*reading.cpg_numbers]})
    return with_quality_control(features, reading, options)


def _share(part: np.ndarray, whole: np.ndarray, least: int, sites: Sites) -> Floats:
    return share(part, whole, least if sites.counted else 1)[None]


def _within(sites: Sites, panel: Panel) -> Sites:
    low, high = panel.ranges_among(sites.contigs, sites.loci)
    edges = np.bincount(low, minlength=len(sites.loci) + 1) - np.bincount(high, minlength=len(sites.loci) + 1)
    kept = np.cumsum(edges)[:-1] > 0
    return sites._replace(loci=sites.loci[kept], methylated=sites.methylated[kept], depth=sites.depth[kept])


def _sites(path: Path, reading: Reading, options: MethylationOptions) -> tuple[tuple[Feature, ...], Floats]:
    sites, panel = reading.sites, reading.panel
    if not sites.counted and (options.features == "depth" or options.min_depth > 1 or options.min_methylated):
        raise InputError(f"{path}: has no counts, which these options need; give the file with counts")
    if panel and panel.has_reference:
        columns = _site_columns(panel)
    elif reading.haplotypes:
        raise InputError(f"{path}: naming its sites needs their positions; set `reference`")
    else:
        columns = tuple(map(beta_feature, site_names(sites.contigs, sites.loci)))
    if options.features == "depth":
        return tuple(map(depth_feature, columns)), sites.depth[None]
    methylated = np.where(sites.methylated < options.min_methylated, 0, sites.methylated)
    return columns, _share(methylated, sites.depth, options.min_depth, sites)


def _region_counts(reading: Reading, panel: Panel) -> tuple[Floats, Floats]:
    sites = reading.sites
    ranges = (panel.first, panel.stop) if sites.loci is panel.loci else panel.ranges_among(sites.contigs, sites.loci)
    return range_sums(sites.methylated, *ranges), range_sums(sites.depth, *ranges)


def _from_haplotypes(
    path: Path, reading: Reading, options: MethylationOptions, panel: Panel
) -> tuple[tuple[Feature, ...], Floats | Records]:
    if reading.haplotypes is None:
        raise InputError(
            f"{path}: has counts per site, and the features {options.features!r} need single molecules; "
            "give a BAM, pat or mHap file"
        )
    region, cut = by_region(reading.haplotypes, panel)
    if options.features == "haplotypes":
        rows, counts = records(region, cut)
        table = dict(zip(RECORD_COLUMNS, rows.T.copy(), strict=True))
        return record_columns(panel), Records(1, np.zeros(len(counts), np.int64), table, counts)
    found = comethylated(cut, options.window, options.window_methylated)
    part, whole = (np.bincount(region, cut.molecules * weight, len(panel.regions)) for weight in (found, 1))
    return region_columns(panel), _share(part, whole, options.min_depth, reading.sites)


@lru_cache(maxsize=4)
def _site_columns(panel: Panel) -> tuple[Feature, ...]:
    return tuple(map(beta_feature, site_names(panel.contigs, panel.loci)))


@lru_cache(maxsize=4)
def record_columns(panel: Panel) -> tuple[Feature, ...]:
    sizes, names = (panel.stop - panel.first).tolist(), tuple(region.name for region in panel.regions)
    full = (1 << RECORD_SITES) - 1
    return (
        Feature(name="region", dtype="int64", categories=names, annotations={"cpgs": sizes}),
        Feature(name="first", dtype="int64", minimum=0, maximum=max(sizes) - 1),
        Feature(name="covered", dtype="int64", minimum=1, maximum=full),
        Feature(name="methylated", dtype="int64", minimum=0, maximum=full),
    )
