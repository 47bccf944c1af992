import gzip
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from nodulekit import InputError
from tests.plugins.methylation.helpers import features, values, write_reference

# The CpG at 46 has 3 of 4 on top and 0 of 4 below; that at 53 has 1 of 200, below.
EXPECTED = {"chr1:46": 3 / 8, "chr1:53": 1 / 200}
MODKIT = "chr1\t{0}\t{1}\t{2}\t{4}\t{3}\t{0}\t{1}\t255,0,0\t{4} 0.00 {5} 0 0 0 0 0 0\n"
STRANDED = {
    "a.CpG_report.txt": "chr1\t46\t+\t3\t1\tCG\tCGT\nchr1\t47\t-\t0\t4\tCG\tCGT\nchr1\t49\t+\t9\t9\tCHG\tCAG\n"
    "chr1\t53\t+\t0\t0\tCG\tCGA\nchr1\t54\t-\t1\t199\tCG\tCGA\n",
    "a.myCpG.txt": "chrBase\tchr\tbase\tstrand\tcoverage\tfreqC\tfreqT\nchr1.54\tchr1\t54\tR\t200\t0.50\t99.50\n"
    "chr1.46\tchr1\t46\tF\t4\t75.00\t25.00\nchr1.47\tchr1\t47\tR\t4\t0.00\t100.00\n",
    "a.bedmethyl": "".join(
        MODKIT.format(*row)
        for row in [
            (45, 46, "h", "+", 4, 1),
            (45, 46, "m", "+", 4, 2),
            (46, 47, "m", "-", 4, 0),
            (50, 51, "a", "+", 9, 9),
            (53, 54, "m,CG,0", "-", 200, 1),
        ]
    ),
    "a.bed": "chr1\t45\t46\t.\t8\t+\t45\t46\t0,0,0\t8\t38\nchr1\t53\t54\t.\t200\t-\t53\t54\t0,0,0\t200\t0.5\n",
    "a.txt": "chr\tpos\tN\tX\n1\t46\t8\t3\n1\t53\t200\t1\n",
    "a.csv": "pos;chr;X;N\n46;chr1;3;8\n53;chr1;1;200\n",
    "a_CpG.bedGraph": 'track type="bedGraph"\nchr1\t45\t47\t37\t3\t5\nchr1\t52\t54\t0\t1\t199\n',
}
UNSTRANDED = {
    "a.tsv": "chr1\t46\t46\t75\t3\t1\t\r\nchr1\t47\t47\t0\t0\t4\t\r\nchr1\t54\t54\t0.5\t1\t199\t\r\n",
    "a.bismark.cov": "chr1\t46\t46\t75\t3\t1\nchr1\t47\t47\t0\t0\t4\nchr1\t54\t54\t0.5\t1\t199\n",
    "a.bedGraph": "track\nchr1\t45\t46\t75\t3\t1\nchr1\t46\t47\t0\t0\t4\nchr1\t53\t54\t0\t1\t199\n",
    "a.cov": "1 46 46 0,75 4 3\r\n1 47 47 0 4 0\r\n1 54 54 0,005 200 1\r\n",
}


def written(folder, name, text):
    (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder / name


@pytest.mark.parametrize("name", [*STRANDED, *UNSTRANDED])
@pytest.mark.parametrize("ending", ["", ".gz"])
def test_every_layout_gives_the_same_sites(tmp_path, panel, name, ending):
    path = written(tmp_path, name + ending, (STRANDED | UNSTRANDED)[name])
    assert features(path, **panel).sample_ids == ["a"]
    assert values(path, features="sites", **panel) == EXPECTED
    assert values(path, reference=panel["reference"]) == EXPECTED
    assert list(values(path, regions=panel["regions"]).values()) == [4 / 208]
    if name in STRANDED:
        assert values(path) == EXPECTED
    else:
        with pytest.raises(InputError, match="C or its G"):
            features(path)


def test_other_cytosines_are_left_out_or_refused(tmp_path, panel):
    others = "".join(MODKIT.format(at, at + 1, "m", "-", 9, 0) for at in (5, 6, 13, 14, 21, 22))
    path = written(tmp_path, "a.bedmethyl", others + STRANDED["a.bedmethyl"])
    assert values(path, features="sites", **panel) == values(path, reference=panel["reference"]) == EXPECTED
    with pytest.raises(InputError, match="outside CpGs"):
        features(path, regions=panel["regions"])


def test_levels_alone_need_their_scale(tmp_path, panel):
    low = written(tmp_path, "low.bedGraph", "track type=bedGraph\nchr1\t45\t46\t0.5\nchr1\t46\t47\t1\n")
    with pytest.raises(InputError, match="scale"):
        features(low, **panel)
    assert values(low, features="sites", scale="percent", **panel) == {"chr1:46": 0.0075}
    assert values(low, features="sites", scale="fraction", **panel) == {"chr1:46": 0.75}
    high = written(tmp_path, "high.bedGraph", "track type=bedGraph\nchr1\t45\t46\t50\n")
    assert values(high, features="sites", **panel) == {"chr1:46": 0.5}
    with pytest.raises(InputError, match="row 2, column 4"):
        features(high, scale="fraction", **panel)


@pytest.mark.parametrize(
    ("name", "text", "settings", "message"),
    [
        ("a.cov", "chr1\t48\t48\t50\t1\t1\nchr1\t55\t55\t50\t1\t1\n", {}, "genome build"),
        ("a.cov", "chr7\t46\t46\t50\t1\t1\n", {}, "no CpG of the panel"),
        ("a.cov", "chr1\t46\t46\t50\t1\t1\nchr1\t53\t53\t90\t1\t2\n", {}, "row 2, column 4"),
        ("a.cov", "chr1\t46\t46\t50\t1\t1\nchr1\t53\t53\t50\t1", {}, "row 2, column 6"),
        ("a.cov", "chr1\t46\t46\t50\t-1\t1\n", {}, "row 1, column 5"),
        ("a.cov", "chr1\t46\t46\t50\t1\t1\n", {"features": "comethylation"}, "single molecules"),
        ("a.txt", "chr\tpos\tN\tX\nchr1\t46\t3\t8\n", {}, "exceeds N"),
        ("a.bed", "chr1\t46\t400\n", {}, "no known layout"),
        ("a_Grn.idat", "IDAT\0\3", {}, "raw scan"),
        ("a.pat", "chr1\t1\tCXT\t1\n", {}, "not a pattern"),
        ("a.pat", "chr1\t4\tCCT\t1\n", {}, "whole genome"),
        ("a.mhap", "chr1\t47\t62\t101\t1\t+\n", {}, "genome build"),
    ],
)
def test_bad_files_are_refused_by_cause(tmp_path, panel, name, text, settings, message):
    with pytest.raises(InputError, match=message):
        features(written(tmp_path, name, text), **panel, **settings)


@pytest.mark.parametrize(("name", "text"), [("a.pat", "chr1\t1\tCTTC\t2\n"), ("a.mhap", "chr1\t46\t67\t1001\t2\t+\n")])
def test_haplotype_files_skip_the_cpgs_between_regions(tmp_path, name, text):
    options = write_reference(tmp_path, regions=[(40, 50), (60, 90)])
    found = values(written(tmp_path, name, text), features="sites", **options)
    assert found == {"chr1:46": 1, "chr1:61": 0, "chr1:67": 1}


def test_pat_numbers_run_through_the_chromosomes_in_their_usual_order(tmp_path):
    (tmp_path / "ref.fa").write_text(">chr10\nACGACG\n>chr2\nTTCGTTCGTTCG\n")
    found = values(written(tmp_path, "a.pat", "chr10\t5\tC\t1\n"), reference=tmp_path / "ref.fa")
    assert found == {"chr10:5": 1}


def test_real_files_of_one_sample_agree(data):
    reference = {"reference": data / "reference/capture.fa.gz"}
    cov = values(data / "expected/capture_bismark.bismark.cov.gz", **reference)
    assert values(data / "expected/capture_bismark.CpG_report.txt.gz") == cov
    assert values(data / "expected/capture_bismark.bismark.bedGraph.gz", **reference).keys() == cov.keys()
    for name in ("pat", "mhap"):
        other = values(data / f"expected/capture_bismark.{name}.gz", **reference)
        assert len(other.keys() & cov.keys()) > 0.8 * len(cov)
        assert np.median([abs(other[site] - cov[site]) for site in other.keys() & cov.keys()]) < 0.001
    merged = values(data / "expected/capture_bwameth.merged.methyldackel.bedGraph.gz")
    assert values(data / "expected/capture_bwameth.methyldackel.bedGraph.gz", **reference) == merged


@pytest.mark.parametrize(
    "name",
    [
        "sites/lung_primary-tumour.bedmethyl.gz",
        "sites/lung_adjacent-normal.bedmethyl.gz",
        "expected/ont_mm_ml.bedmethyl",
    ],
)
def test_real_bedmethyl(data, name):
    modified, depth = Counter(), {}
    for row in pd.read_csv(data / name, sep=r"\s+", header=None).itertuples(index=False):
        site = f"{row[0]}:{row[1] + (row[5] == '+')}"
        modified[site] += row[11]
        depth.setdefault(site, {})[row[5]] = row[9]
    assert values(data / name) == {site: modified[site] / sum(depth[site].values()) for site in depth}


def test_real_methylkit_and_coverage(data):
    assert values(data / "sites/methylkit_test1.myCpG.txt.gz")["chr21:9764538"] == 0.25
    assert values(data / "sites/bsseq_example.bismark.cov.gz", merged_strands=True)["chr1:910856"] == 1


def test_a_real_pat_file_with_numbered_markers(data):
    found = values(data / "haplotypes/Lung_STL002.pat.gz", regions=data / "haplotypes/Markers.U25.bed.gz")
    rows = pd.read_csv(data / "haplotypes/Lung_STL002.pat.gz", sep="\t", header=None, nrows=200).itertuples(index=False)
    calls = "".join(text[max(11594 - first, 0) : max(11600 - first, 0)] * count for _, first, text, count in rows)
    assert found["chr1:910434-910476"] == calls.count("C") / len(calls.replace(".", ""))


@pytest.mark.parametrize("name", ["tcga_luad_450k_beta", "panseer_ht29_dilution"])
def test_real_beta_matrices(data, name):
    expected = pd.read_csv(data / f"matrices/{name}.tsv.gz", sep="\t", index_col=0)
    found = features(data / f"matrices/{name}.tsv.gz")
    assert (found.sample_ids, found.names) == (list(expected.columns), list(expected.index))
    np.testing.assert_allclose(found.matrix, expected.T)


def test_a_matrix_reads_alike_either_way_round_and_keeps_unknown_columns(tmp_path):
    by_probe = features(written(tmp_path, "a.csv", "ID_REF;gene;007;B\ncg00000029;RBL2;0,5;NA\n3:101;;0;1\n"))
    by_sample = features(written(tmp_path, "b.csv", "sample_id,cg00000029,3:101,yield\n007,0.5,0,31\nB,,1,12\n"))
    assert by_probe.sample_ids == by_sample.sample_ids == ["007", "B"]
    assert by_probe.columns == by_sample.columns[:2]
    assert by_sample.columns[1].annotations == {"contig": "chr3", "position": 101}
    np.testing.assert_array_equal(by_probe.matrix, [[0.5, 0], [np.nan, 1]])
    np.testing.assert_array_equal(by_sample.matrix, [[0.5, 0, 31], [np.nan, 1, 12]])


@pytest.mark.parametrize("text", ["A,B,probe\n1,0,cg00000029\n", ",probe,A,B\n0,cg00000029,1,0\n"])
def test_the_probe_column_need_not_come_first(tmp_path, text):
    found = features(written(tmp_path, "a.csv", text))
    assert (found.sample_ids, found.matrix.tolist()) == (["A", "B"], [[1], [0]])


def test_a_table_of_whole_numbers_is_not_taken_for_sites(tmp_path):
    found = features(written(tmp_path, "a.csv", "sample_id,reads,kept,chr1:5\nA,100,100,0.5\n"))
    assert found.matrix.tolist() == [[100, 100, 0.5]]


def test_a_beta_outside_its_range_is_refused(tmp_path):
    typo = features(written(tmp_path, "a.csv", "sample_id,chr1:5\nA,0.5\nB,5\nC,0.1\n"))
    assert [(finding.sample_id, finding.refuses) for finding in typo.findings] == [("B", True)]
    percent = written(tmp_path, "b.csv", "sample_id,chr1:5\nA,0.5\nB,50\nC,10\n")
    with pytest.raises(InputError, match="scale"):
        features(percent)
    assert features(percent, scale="percent").matrix.ravel().tolist() == [0.005, 0.5, 0.1]


def test_m_values_become_betas_when_declared(tmp_path):
    path = written(tmp_path, "a.csv", "sample_id,cg00000029,yield\nA,-2,7\nB,0,8\nC,3,9\n")
    with pytest.raises(InputError, match="m-value"):
        features(written(tmp_path, "b.csv", "probe,A\ncg00000029,-2\n"))
    np.testing.assert_allclose(features(path, scale="m-value").matrix, [[1 / 5, 7], [1 / 2, 8], [8 / 9, 9]])


@pytest.mark.parametrize(
    "text",
    [
        "chr,pos,A,B,Gene1\n1,46,1,0,0.5\n1,53,0.25,1,0\n",
        "chr,start,end,A,B,Gene1\n1,45,47,1,0,0.5\n1,52,54,0.25,1,0\n",
        "seqnames,start,end,width,strand,A,B,Gene1\n1,46,46,1,*,1,0,0.5\n1,53,53,1,*,0.25,1,0\n",
        '!Series_title,"x"\n!series_matrix_table_begin\n"ID_REF","A","B","Gene1"\n"chr1:46",1,0,0.5\n'
        '"chr1:53",0.25,1,0\n!series_matrix_table_end\n',
    ],
)
def test_a_matrix_with_coordinates_or_from_geo(tmp_path, text):
    found = features(written(tmp_path, "a.txt", text))
    assert (found.sample_ids, found.names) == (["A", "B", "Gene1"], ["chr1:46", "chr1:53"])
    assert found.matrix.tolist() == [[1, 0.25], [0, 1], [0.5, 0]]


def test_a_first_probe_is_not_taken_for_the_header(tmp_path):
    path = written(tmp_path, "P1.txt", "cg00000029\t0.5\ncg00000108\t0.1\ncg00000109\tNA\n")
    assert (features(path).sample_ids, values(path)) == (["P1"], {"cg00000029": 0.5, "cg00000108": 0.1})
    with pytest.raises(InputError, match="add a header"):
        features(written(tmp_path, "a.txt", "cg00000029\t0.5\t0.2\ncg00000108\t0.1\t0.3\n"))


def test_a_matrix_of_sites_gives_the_panels_regions(tmp_path):
    bed = written(tmp_path, "panel.bed", "1\t45\t53\tX\n1\t60\t61\tY\n2\t0\t9\tZ\n")
    path = written(tmp_path, "a.csv", "site,A,B\nchr1:61,0.1,\nchr1:46,1,\nchr1:53,0.5,0.2\nchr1:54,0,0\nchr9:5,1,1\n")
    found = features(path, regions=bed)
    assert found.names == ["X", "Y", "Z"]
    np.testing.assert_array_equal(found.matrix, [[0.75, 0.1, np.nan], [0.2, np.nan, np.nan]])
    assert features(path, regions=bed, features="sites").matrix.shape == (2, 5)
    by_sample = written(tmp_path, "b.csv", "sample_id,yield,chr1:46\nA,31,0.5\n")
    assert values(by_sample, regions=bed) == {"X": 0.5, "yield": 31}


def test_a_reference_merges_the_strands_of_dss_counts(tmp_path, panel):
    path = written(tmp_path, "a.txt", "chr\tpos\tN\tX\nchr1\t46\t4\t3\nchr1\t47\t4\t0\nchr1\t54\t200\t1\n")
    assert values(path, features="sites", **panel) == values(path, reference=panel["reference"]) == EXPECTED


@pytest.mark.parametrize("header", ["", "chr\tstart\tend\tpercent\tmethylated\tunmethylated\n", "a\tb\tc\td\te\tf\n"])
def test_uncovered_rows_have_no_level(tmp_path, panel, header):
    path = written(tmp_path, "a.tsv", header + "chr1\t53\t53\t75\t3\t1\nchr1\t61\t61\tNaN\t0\t0\n")
    assert values(path, features="sites", **panel) == {"chr1:53": 0.75}
