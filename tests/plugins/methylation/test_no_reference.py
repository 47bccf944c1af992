"""What a file gives when there is no reference."""

import re
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from nodulekit import InputError, extract
from tests.plugins.methylation.helpers import CPGS, converted, features, sam_line, values, write_reads


def tagged(name, methylated, bottom=False):
    """A read of the whole genome, with the XM tag that Bismark would give it."""
    before, after = converted(CPGS, bottom), converted((), bottom)
    letters = ["z" if one != other else "." for one, other in zip(before, after, strict=True)]
    tags = f"XG:Z:{'GA' if bottom else 'CT'} XM:Z:{''.join(letters)}"
    return sam_line(name, 0, converted(methylated, bottom), flag=16 * bottom, tags=tags)


def test_xm_tags_stand_in_for_the_reference(tmp_path):
    bam = write_reads(tmp_path / "a_bismark.bam", [tagged("a", [46, 53]), tagged("b", [46], True)], contig="1")
    assert features(bam).sample_ids == ["a_bismark"]
    assert values(bam) == {"chr1:46": 1, "chr1:53": 0.5, "chr1:61": 0, "chr1:67": 0, "chr1:75": 0}
    (tmp_path / "panel.bed").write_text("chr2\t0\t90\tabsent\nchr1\t50\t62\tA\n")
    assert values(bam, regions=tmp_path / "panel.bed") == {"A": 0.25}
    with pytest.raises(InputError, match="reference"):
        features(bam, regions=tmp_path / "panel.bed", features="haplotypes")
    (tmp_path / "far.bed").write_text("chr1\t5000\t6000\n")
    with pytest.raises(InputError, match="genome build"):
        features(bam, regions=tmp_path / "far.bed")
    (tmp_path / "cut.bam").write_bytes(bam.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"cut\.bam"):
        features(tmp_path / "cut.bam")


def test_a_deletion_makes_no_false_cpg(tmp_path):
    line = sam_line("r", 0, "ACGTACGT", cigar="6M2D2M", tags="XG:Z:CT XM:Z:.Z...Z..")
    assert values(write_reads(tmp_path / "a.bam", [line])) == {"chr1:2": 1}


@pytest.mark.parametrize(
    ("bam", "reference"),
    [("capture_bismark.unsorted", "capture"), ("amplicon010meth", "amplicon_hg38_chr17"), ("sim_dragen", "sim")],
)
def test_real_xm_tags_give_what_the_reference_does(data, bam, reference):
    path = data / f"bam/{bam}.bam"
    expected = values(path, reference=data / f"reference/{reference}.fa.gz")
    on_target = {name: beta for name, beta in values(path).items() if "amplicon" not in bam or "chr17:4312" in name}
    assert on_target == expected


def test_real_rrbs_reads_agree_with_bismark(data):
    unfiltered = {"min_mapping_quality": 0, "min_base_quality": 0, "min_conversion": 0, "umi": "none"}
    found = values(data / "bam/rrbs_umi_bismark.bam", **unfiltered)
    rows = pd.read_csv(data / "expected/rrbs_umi_bismark.bismark.cov.gz", sep="\t", header=None, dtype={0: str})
    same = 0
    for contig, position, _, percent, *_ in rows.itertuples(index=False):
        name = {"MT": "chrM"}.get(contig, contig if len(contig) > 2 else f"chr{contig}")
        same += any(abs(found.get(f"{name}:{position - g}", 9) - percent / 100) < 1e-6 for g in (0, 1))
    assert same > 0.98 * len(rows)  # Bismark keeps the strands apart, and lets read 1 win in an overlap


def test_real_reads_without_xm_are_refused_by_cause(data):
    for name in ("ont_mm_ml", "capture_bwameth"):
        with pytest.raises(InputError, match="`reference`"):
            features(data / f"bam/{name}.bam")


def coverage(folder, rows, name="a.cov", width=0):
    (folder / name).write_text("".join(f"chr1\t{p}\t{p + width}\t{100 * m / (m + u)}\t{m}\t{u}\n" for p, m, u in rows))
    return folder / name


def test_neighbouring_rows_are_the_strands_of_one_cpg(tmp_path):
    cpgs = [10, 12, *range(20, 200, 10)]
    path = coverage(tmp_path, [(5, 1, 0), *(row for c in cpgs for row in ((c, 3, 1), (c + 1, 0, 4)))])
    assert values(path) == {f"chr1:{c}": 3 / 8 for c in cpgs}
    assert features(path).notes[0].startswith("1 cytosines without")


def test_rows_with_no_neighbour_keep_their_positions(tmp_path):
    path = coverage(tmp_path, [(46, 3, 1), (53, 1, 1)])
    assert values(path) == {"chr1:46": 0.75, "chr1:53": 0.5}
    assert "by its G" in features(path).notes[0]
    assert not features(path, merged_strands=True).notes


def test_bismarks_merged_file_counts_from_one(tmp_path, panel):
    path = coverage(tmp_path, [(46, 3, 1)], "a.CpG_report.merged_CpG_evidence.cov", width=1)
    for settings in ({}, {"merged_strands": True}, panel):
        assert values(path, features="sites", **settings) == {"chr1:46": 0.75}
    assert features(path).sample_ids == ["a"]


@pytest.mark.parametrize(
    ("rows", "is_refused"), [("[CG]", True), ("C", True), ("C(?=G)|(?<=C)G", False), ("CG", False)]
)
def test_a_coverage_file_of_all_cytosines_does_not_dilute_a_region(tmp_path, rows, is_refused):
    bases = "".join(np.random.default_rng(0).choice(list("ACGT"), 5000, p=[0.2, 0.3, 0.3, 0.2]))
    places = [match.start() + 101 for match in re.finditer(rows, bases)]
    (tmp_path / "s.cov").write_text("".join(f"chr1\t{at}\t{at}\t75\t3\t1\n" for at in places))
    (tmp_path / "panel.bed").write_text("chr1\t0\t5000\tone\n")
    with pytest.raises(InputError, match="outside CpGs") if is_refused else nullcontext():
        found = extract("methylation", tmp_path / "s.cov", {"regions": tmp_path / "panel.bed"})
        assert found.matrix.tolist() == [[0.75]]
