"""Whether a sample's sequencing can be trusted: its findings, its depth, and whose it says it is."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import JsonValue
from pydantic_core import from_json, to_json

from nodulekit import Feature, Features, Finding
from nodulekit_methylation.bam.quality import Quality
from nodulekit_methylation.options import MethylationOptions
from nodulekit_methylation.samples import Reading

DEPTH = Feature(name="depth", minimum=0, annotations={"flag_if": "lower", "tolerance": 3})
"""Mean calls per CpG of the panel."""

# A flag that was common in training becomes a note, so the graver degree of each has a code of its own.
FEW_COVERED, HARDLY_COVERED = 0.5, 0.1
VERY_LOW_DEPTH = 0.1
"""As a share of `flag_depth`."""
FAILED_CONVERSION = 0.9
MOST_UNUSABLE_TAGS = 0.1

Flags = Iterator[tuple[str, str]]
"""Each one's code and message."""


def with_quality_control(features: Features, reading: Reading, options: MethylationOptions) -> Features:
    (sample,), sites = features.sample_ids, reading.sites
    depth, covered = float(sites.depth.mean()) if sites.counted else None, _covered(reading)
    figures: dict[str, JsonValue] = {"sites_covered": covered, "depth": depth}
    attached: dict[str, JsonValue] = {"quality": figures}
    flags = list(_coverage_flags(depth, covered, options))
    if reading.quality:
        flags += _read_flags(reading.quality, options)
        figures |= from_json(to_json(reading.quality._asdict(), inf_nan_mode="null", fallback=np.ndarray.tolist))
        if names := figures.pop("specimens"):
            attached["specimen"] = {"names": names}
    findings = [Finding(sample, message, code=code) for code, message in flags]
    return replace(features, findings=findings, attachments={sample: attached}).with_condition(DEPTH, [depth])


def _covered(reading: Reading) -> float:
    """The share of the panel's CpGs with a call. Where only the file names the CpGs, that of the regions counts too."""
    sites, panel = reading.sites, reading.panel
    covered = float((sites.depth > 0).mean())
    if panel is None or sites.loci is panel.loci:
        return covered
    first, stop = panel.ranges_among(sites.contigs, sites.loci)
    return covered * float((stop > first).mean())


def _coverage_flags(depth: float | None, covered: float, options: MethylationOptions) -> Flags:
    if depth is not None and depth < options.flag_depth:
        code = "very-low-depth" if depth < VERY_LOW_DEPTH * options.flag_depth else "low-depth"
        yield code, f"low depth: {depth:.3g} molecules per CpG"
    if covered < FEW_COVERED:
        code = "panel-hardly-covered" if covered < HARDLY_COVERED else "panel-partly-covered"
        yield code, f"only {covered:.0%} of the panel's CpGs are covered"


def _read_flags(quality: Quality, options: MethylationOptions) -> Flags:
    if quality.conversion < options.flag_conversion:
        code = "failed-conversion" if quality.conversion < FAILED_CONVERSION else "poor-conversion"
        yield code, f"poor conversion: {quality.conversion:.1%}"
    if quality.duplicates > options.flag_duplicates:
        yield "many-duplicates", f"{quality.duplicates:.1%} of fragments are duplicates"
    if quality.m_bias > options.flag_m_bias:
        yield "m-bias", f"M-bias: methylation differs by {quality.m_bias:.2f} at the end of a read; trim it"
    if quality.unusable_tags > MOST_UNUSABLE_TAGS:
        yield (
            "unusable-modification-tags",
            f"{quality.unusable_tags:.0%} of the reads are left out, since their MM and ML tags are absent, lack 5mC "
            "or do not fit the sequence; align the basecaller's reads again, with their tags and soft clips",
        )
    if quality.without_probabilities:
        yield (
            "no-modification-probabilities",
            "some reads have an MM tag and no ML, so every base that they list counts as methylated; keep both tags",
        )
