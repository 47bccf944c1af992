"""Signs that a sample's sequencing failed, in which case finding no variant says nothing."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit import Feature, Finding
from nodulekit_mutation.calls import SWAPPED, Calls
from nodulekit_mutation.fields import per_text
from nodulekit_mutation.filters import has_failed, is_not_somatic

DEPTH = Feature(name="depth", minimum=0, annotations={"flag_if": "lower", "tolerance": 3})
LEAST_DEPTH = 20
"""Below this, even a variant in a tenth of the molecules is expected in fewer than two reads."""
LEAST_DEPTH_OF_A_NEGATIVE = 50
"""The same for a variant in 4% of them, which is a great deal for plasma."""

_ABOUT_DEPTH = re.compile(r"depth|cover(age|ed)|(low|min).?(dp|cov)|(?<![a-z])dp(?![a-z])|^d\d+$|no.?call", re.I)
_NOT_THE_SITES_DEPTH = re.compile(
    r"allel|\balt|var(iant)?.?(depth|dp|cov|read|support)|high(?!.qual)|\bmax|greater|exceed", re.I
)
_ONE_SIDED_RATIO = 10
_READS_IF_CALLED, _READS_IF_REJECTED = 3, 10
"""The reads that show a variant on one side only. Noise that a caller has rejected falls on both sides alike."""
_SWAPPED_ODDS = 2


def judge_assays(files: Sequence[Calls], samples: Sequence[str], positives: pa.Array) -> tuple[Any, list[Finding]]:
    """Each sample's median depth over all its records, passing or not; and what is wrong with its sequencing.

    `positives` are the samples in which a variant was kept.
    """
    columns = ["sample_id", "filter", "status", "alt_reads", "depth", "white_cell_alt_reads", "white_cell_depth"]
    records = pa.concat_tables([table.select(columns) for calls in files for table in (calls.table, calls.negatives)])
    ids = pa.array(samples, pa.string())
    records = records.filter(pc.is_in(records["sample_id"], ids))
    sample = pc.index_in(records["sample_id"], ids).to_numpy()

    def count(where: Any) -> Any:
        return np.bincount(sample[where], minlength=len(samples))

    descriptions = {name: text for calls in files for name, text in calls.filter_descriptions.items()}
    failed = has_failed(records)
    on_depth = per_text(records["filter"], lambda names: _fails_on_depth(names, descriptions))
    in_tumour_only, in_normal_only = _one_sided(records, rejected=failed | is_not_somatic(records))
    depth = _medians(records["depth"].to_numpy(), sample, len(samples))
    total = np.bincount(sample, minlength=len(samples))
    is_negative = ~pc.is_in(ids, positives).to_numpy(zero_copy_only=False)
    signs = [
        (
            total == 0,
            "no-records",
            "has no variant records, not even filtered ones, as when sequencing has failed; check the run's coverage",
        ),
        (
            (total > 0) & (count(failed) == total) & (2 * count(on_depth) >= total),
            "failed-on-depth",
            "no record passed, and they failed for lack of depth; sequence the sample again",
        ),
        (
            depth < LEAST_DEPTH,
            "low-depth",
            f"the median depth is under {LEAST_DEPTH} reads, too few to find a variant; sequence the sample again",
        ),
        (
            is_negative & (depth >= LEAST_DEPTH) & (depth < LEAST_DEPTH_OF_A_NEGATIVE),
            "shallow-negative",
            f"no variant was kept, but the median depth is under {LEAST_DEPTH_OF_A_NEGATIVE} reads, "
            "too few to rule one out; sequence the sample more deeply",
        ),
        (
            count(in_normal_only) > _SWAPPED_ODDS * count(in_tumour_only),
            SWAPPED,
            "tumour and normal look swapped, as the variants are in the normal and not in the tumour; "
            "check the labels, or name the right column with --set tumour=NAME",
        ),
    ]
    return depth, [Finding(own, why, code=code) for where, code, why in signs for own in compress(samples, where)]


def _fails_on_depth(filters: str, descriptions: dict[str, str]) -> bool:
    """By a filter's name or its description. Too few reads of the variant itself are no fault of the assay."""
    for name in re.split("[;,]", filters):
        wording = name.strip() if _ABOUT_DEPTH.search(name.strip()) else descriptions.get(name, "")
        if _ABOUT_DEPTH.search(wording) and not _NOT_THE_SITES_DEPTH.search(wording):
            return True
    return False


def _one_sided(records: pa.Table, rejected: Any) -> tuple[Any, Any]:
    """Which variants only the tumour has, and which only the normal."""
    tumour, normal = (
        (records[f"{side}alt_reads"].to_numpy(), records[f"{side}depth"].to_numpy()) for side in ("", "white_cell_")
    )

    def only_in(own: tuple[Any, Any], other: tuple[Any, Any], least_reads: Any) -> Any:
        (reads, depth), (other_reads, other_depth) = own, other
        with np.errstate(invalid="ignore", divide="ignore"):
            expected_in_other = reads / depth * other_depth
        return (reads >= least_reads) & (expected_in_other >= 1) & (expected_in_other > _ONE_SIDED_RATIO * other_reads)

    least_reads = np.where(rejected, _READS_IF_REJECTED, _READS_IF_CALLED)
    is_lost = per_text(records["status"], lambda status: "LOH" in status.upper())  # a tumour can lose an allele
    return only_in(tumour, normal, least_reads), only_in(normal, tumour, least_reads) & ~is_lost


def _medians(values: Any, sample: Any, samples: int) -> Any:
    """NaN for a sample with no value."""
    is_known = ~np.isnan(values)
    values, sample = values[is_known], sample[is_known]
    ordered, sizes = values[np.lexsort((values, sample))], np.bincount(sample, minlength=samples)
    has_values = sizes > 0
    starts, medians = np.cumsum(sizes) - sizes, np.full(samples, np.nan)
    lower, upper = (starts + (sizes - 1) // 2)[has_values], (starts + sizes // 2)[has_values]
    medians[has_values] = (ordered[lower] + ordered[upper]) / 2
    return medians
