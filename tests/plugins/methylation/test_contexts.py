"""Each cytosine counts once, and only in a CpG."""

import pytest

from nodulekit import InputError
from tests.plugins.methylation.helpers import converted, features, sam_line, values, write_reads


def written(folder, name, rows):
    lines = (row if isinstance(row, str) else "\t".join(map(str, row)) for row in rows)
    (folder / name).write_text("\n".join(lines) + "\n")
    return folder / name


def bed(start, name, strand, coverage, *rest, score=0):
    return "chr1", start, start + 1, name, score, strand, start, start + 1, "0,0,0", coverage, *rest


def modkit(start, name, strand, modified, coverage=50):
    return bed(start, name, strand, coverage, 100 * modified / coverage, modified, coverage - modified, 0, 0, 0, 0, 0)


def coverage(position, methylated, depth=100):
    return "chr1", position, position, 100 * methylated / depth, methylated, depth - methylated


def level(path, **settings):
    """Of one region over all the rows, with no reference."""
    return values(path, regions=written(path.parent, "one.bed", [("chr1", 0, 1000, "one")]), **settings)["one"]


def test_a_site_under_two_motifs_counts_once(tmp_path):
    rows = [modkit(45, f"{code},{motif}", "+", n) for code, n in (("m", 30), ("h", 5)) for motif in ("CG,0", "CGCG,2")]
    assert values(written(tmp_path, "a.bed", rows)) == {"chr1:46": 35 / 50}
    assert values(written(tmp_path, "a.bed", [*rows, modkit(45, "C,CG,0", "+", 35)])) == {"chr1:46": 35 / 50}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([modkit(45, "m", "+", 30), modkit(45, "m", "+", 20)], "listed twice"),
        ([modkit(45, "m", "+", 30), modkit(45, "h", "+", 30)], "more methylated calls"),
        ([modkit(45, "h", "+", 30), modkit(47, "a", "+", 30)], "none of methylated"),
        ([modkit(45, "m,CHH,0", "+", 0)], "only CpGs count"),
    ],
)
def test_bedmethyl_that_gives_no_beta_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        features(written(tmp_path, "a.bed", rows))


@pytest.mark.parametrize(
    "rows",
    [
        *(
            [modkit(45, "m,CG,0", "+", 40), modkit(60, name, "+", 0)]
            for name in ("m,CHH,0", "m,CHG,0", "m,GCH,1", "m,CCWGG,1", "m,GC,1", "m,CCGG,0")
        ),
        [bed(45, "CpG", "+", 50, 80), bed(60, "CHH", "+", 50, 0)],
        [bed(45, ".", "+", 50, 80, "CG", "CG", 30), bed(60, ".", "+", 50, 0, "CHG", "CHG", 30)],
        ["chr\tpos\tN\tX\tcontext", ("chr1", 46, 50, 40, "CpG"), ("chr1", 61, 50, 0, "CHH")],
        ["chr\tpos\tcontext\tA", ("chr1", 46, "CG", 0.8), ("chr1", 61, "CHH", 0)],
    ],
)
def test_rows_that_state_another_context_are_left_out(tmp_path, rows):
    assert level(written(tmp_path, "a.txt", rows)) == 0.8


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("CHH_context_a.bismark.cov", []),
        ("a_CHG.bedGraph", []),
        ("Non_CpG_context_a.cov", []),
        ("a.bedGraph", ['track type="bedGraph" description="a CHH methylation levels"']),
    ],
)
def test_a_file_of_another_context_is_refused(tmp_path, panel, name, header):
    path = written(tmp_path, name, [*header, coverage(42, 0), coverage(49, 1)])
    for settings in ({}, {"regions": panel["regions"]}, panel):
        with pytest.raises(InputError, match="sample's CpG file"):
            features(path, **settings)


def test_a_patients_id_is_no_context(tmp_path):
    assert level(written(tmp_path, "CHH_012.cov", [coverage(46, 80)])) == 0.8


@pytest.mark.parametrize(("depth", "methylated"), [(100, 70), (100, 2), (4, 3)])
def test_a_few_rows_of_all_contexts_do_not_dilute_a_region(tmp_path, panel, depth, methylated):
    rows = [coverage(at, methylated if at in (46, 47) else 0, depth) for at in (42, 44, 46, 47, 49, 51)]
    path = written(tmp_path, "a.cov", rows)
    with pytest.raises(InputError, match="`reference`"):
        level(path)
    assert level(path, reference=panel["reference"]) == methylated / depth


def test_thinly_covered_cpgs_need_no_reference(tmp_path):
    rows = [coverage(at, 0, 2) for at in (46, 47, 53, 62, 67, 68, 75)]
    assert level(written(tmp_path, "a.cov", rows)) == 0


@pytest.mark.parametrize("counts", [(), (6, 2, 2), (6, 2, 1, 1), (6, 2, 1, 1, 0)])
def test_modbam2beds_coverage_includes_reads_with_no_call(tmp_path, counts):
    uncalled = bed(52, "5mC", "+", 3, "nan", *(0 for _ in counts))
    path = written(tmp_path, "a.bed", [bed(45, "5mC", "+", 10, 25, *counts, score=800), uncalled])
    assert values(path) == {"chr1:46": 0.25}
    assert values(path, features="depth")["chr1:46"] == 8


def test_bismarks_calls_per_read(tmp_path, panel):
    calls = [("a", "+", 1, 46, "Z"), ("b", "-", 1, 47, "z"), ("c", "+", 1, 46, "Z"), ("c", "-", 1, 49, "x")]
    path = written(tmp_path, "CpG_context_P1.txt", ["Bismark methylation extractor version v0.24.0", *calls])
    assert features(path).sample_ids == ["P1"]
    assert values(path) == values(path, features="sites", **panel) == {"chr1:46": 2 / 3}


@pytest.mark.parametrize(("top", "bottom"), [("+FW", "-FW"), ("+RC", "-RC"), ("+FR", "-RF")])
def test_bs_seeker2_has_the_strand_in_xo_and_sequence_in_xg(tmp_path, panel, top, bottom):
    lines = [
        sam_line("a", 0, converted([46, 53]), tags=f"XO:Z:{top} XM:Z:zz XG:Z:GA_ATTC_AG"),
        sam_line("b", 0, converted([46], bottom=True), 16, f"XO:Z:{bottom} XM:Z:zz XG:Z:CT_ATCC_TG"),
    ]
    path = write_reads(tmp_path / "a.bam", lines)
    assert list(values(path, features="sites", **panel).values()) == [1, 0.5, 0, 0, 0]
    with pytest.raises(InputError, match="`reference`"):
        features(path)
