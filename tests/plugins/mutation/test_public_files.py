"""Real callers' files. The expected values were read from their text, or by cyvcf2."""

import csv
from collections import Counter

import cyvcf2
import numpy as np
import pytest

from nodulekit import InputError, extract, train
from nodulekit_mutation.formats import read_calls
from nodulekit_mutation.genes import gene_lists, symbols_by_ensembl_id
from nodulekit_mutation.options import MutationOptions
from nodulekit_mutation.variants import variant_table

VCFS = {  # records, PASS, and ref reads, alt reads and VAF at some positions
    "mutect2_snpeff.vcf.gz": (24, 1, {93961: (44, 62, 0.5849), 62340: (7, 2, 0.2222)}),
    "strelka2_snpeff.vcf.gz": (37, 1, {93961: (48, 71, 0.5966), 63549: (15, 4, 0.2105)}),
    "vardict_snpeff.vcf.gz": (236, 6, {93961: (46, 64, 0.5714), 63549: (19, 4, 0.1739), 69477: (49, 6, 0.1071)}),
    "vardict_cfdna_access.vcf": (
        1983,
        1091,
        {11184489: (277, 219, 0.4415), 114925316: (1331, 4, 0.0030), 98270316: (207, 3, 0.0084)},
    ),
    "varscan2.vcf": (500, 500, {2584408: (9, 4, 0.3077), 1991014: (56, 35, 0.3846), 9548: (0, 58, 1)}),
    "strelka_snv_indel.vcf": (240, 240, {12170228: (0, 57, 1), 48872676: (84, 23, 0.215), 102626146: (19, 57, 0.75)}),
    "mutect2_vep.vcf": (1428, 421, {7577098: (7, 3, 0.3), 14859415: (25, 17, 0.4048), 100550376: (88, 10, 0.1)}),
    "hcc1395_vep_sift_polyphen.vcf.gz": (
        1470,
        1264,
        {7675088: (1, 87, 0.9886), 1212740: (0, 24, 1), 137255474: (4, 6, 0.6)},
    ),
    "vardict_vep_plain_gzip.vcf.gz": (
        3,
        3,
        {8738938: (315, 6, 0.0187), 25890609: (782, 12, 0.0151), 43263058: (344, 8, 0.0137)},
    ),
}


@pytest.fixture(scope="module")
def data(reference_data):
    return reference_data / "data/mutation"


@pytest.mark.parametrize("name", VCFS)
def test_vcf_records_and_reads(data, name):
    records, passed, spots = VCFS[name]
    calls = read_calls(data / name, MutationOptions()).table.to_pylist()
    oracle = list(cyvcf2.VCF(str(data / name)))
    assert (len(oracle), sum(v.FILTERS == ["PASS"] for v in oracle)) == (records, passed)
    expected = [(v.CHROM, v.POS, v.REF, alt, ";".join(v.FILTERS)) for v in oracle for alt in v.ALT]
    assert [(c["chrom"], c["pos"], c["ref"], c["alt"], c["filter"]) for c in calls] == expected
    for pos, reads in spots.items():
        found = [(c["ref_reads"], c["alt_reads"], round(c["vaf"], 4)) for c in calls if c["pos"] == pos]
        assert reads in found


def test_callers_verdicts(data):
    status = Counter(read_calls(data / "varscan2.vcf", MutationOptions()).table["status"].to_pylist())
    assert status == {"Germline": 425, "Somatic": 31, "LOH": 42, "SS unknown": 2}
    calls = read_calls(data / "vardict_cfdna_access.vcf", MutationOptions()).table.to_pandas()
    passed = calls[calls["filter"] == "PASS"]
    assert passed.status.value_counts()[["StrongSomatic", "LikelySomatic", "Germline"]].tolist() == [240, 76, 357]
    assert (passed.alt_reads == 0).sum() == 328


@pytest.mark.parametrize("name", ["varscan2.vcf", "strelka_snv_indel.vcf", "vardict_cfdna_access.vcf"])
def test_unannotated_files_are_refused(data, name):
    with pytest.raises(InputError, match=r"not annotated.*vep "):
        extract("mutation", data / name)


@pytest.mark.parametrize(
    ("name", "rows", "spots"),
    [
        ("hcc1395_vep_sift_polyphen.vcf.gz", 1470, [("TP53", "R175H", 2, 87 / 88)]),
        ("tcga_luad/5b0b7840.maf", 24, [("EGFR", "L858R", 1, 30 / 374), ("TP53", "X224_splice", 2, 0.38)]),
        ("tcga_luad/c7439e2f.maf", 46, [("EGFR", "E746_A750del", 1, 9 / 81), ("TP53", "V157L", 2, 16 / 75)]),
        ("tcga_luad/4f0437f4.maf", 63, [("BRAF", "V640E", 1, 30 / 69), ("TP53", "Y220Mfs*27", 2, 7 / 19)]),
        (
            "tcga_luad/3c2fc414.maf",
            88,
            [("KRAS", "G12C", 1, 8 / 44), ("STK11", "E57Kfs*7", 2, 18 / 58), ("CDKN2A", "", 4, 43 / 181)],
        ),
    ],
)
@pytest.mark.parametrize("lists", ["built in", "downloaded"])
def test_known_drivers(data, name, rows, spots, lists):
    files = {
        "hotspots": data / "reference/cancerhotspots_v2_residues.txt",
        "roles": [data / "reference/oncogenes.txt", data / "reference/tsgs.txt"],
    }
    table = variant_table(data / name, **files if lists == "downloaded" else {})
    assert len(table) == rows
    assert set(spots) <= set(table[["gene", "protein_change", "level", "vaf"]].dropna().itertuples(index=False))


def test_the_tcga_cohort(data):
    assert extract("mutation", data / "tcga_luad/5f03ea6f.maf").matrix.tolist() == [[0] * 8]
    table = variant_table(data / "tcga_luad/driver_genes.maf.gz")
    assert (table.kept.sum(), table.sample_id.nunique(), table.sample_id.str[:12].nunique()) == (1511, 568, 513)
    assert table.gene.value_counts()[["TP53", "KRAS", "EGFR", "KEAP1"]].tolist() == [332, 163, 110, 102]
    drivers = table[table.level == 1].groupby(["gene", "protein_change"]).size()
    assert [drivers["KRAS", "G12C"], drivers["EGFR", "L858R"], drivers["BRAF", "V640E"]] == [59, 23, 13]
    assert set(table.level[(table.gene == "TP53") & (table.protein_change == "R175H")]) == {2}


def test_cairo5_white_cell_rule(data):
    with (data / "cairo5_plasma_wbc.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    table = variant_table(data / "cairo5_plasma_wbc.csv")
    assert Counter(zip((row["type"] for row in rows), table.kept, strict=True)) == {
        ("Likely Tumor-Specific", True): 74,
        ("Tumor-confirmed", True): 60,
        ("Circulating Tumor Cell", True): 4,
        ("Germline", False): 16,
        ("WBC variant", False): 12,
    }
    uncovered = [row["wbc distinct reads"] in ("0", "NA") for row in rows]
    assert table.flag.str.contains("no matched white-cell").tolist() == uncovered
    assert (table.sample_id.nunique(), sum(uncovered)) == (46, 39)


def test_annovar(data):
    table = variant_table(data / "refgene.hg19_multianno.txt").set_index("pos")
    counts = table.consequence.value_counts()[["nonsynonymous SNV", "synonymous SNV", "stopgain", "splicing"]]
    assert (len(table), counts.tolist()) == (500, [28, 18, 3, 1])
    assert table.loc[[13448084, 45292937, 2453125], "protein_change"].tolist() == ["P464L", "T806P", ""]
    assert table.vaf.isna().all()
    table = variant_table(data / "ensgene_cr.hg19_multianno.txt")
    assert (len(table), table.sample_id.nunique(), table.protein_change[0]) == (10, 7, "D419G")
    assert table.consequence.str.startswith("frameshift").sum() == 3


@pytest.mark.parametrize("name", ["residues", "variants"])
def test_the_hotspot_downloads(data, name):
    hotspots = gene_lists(MutationOptions(hotspots=data / f"reference/cancerhotspots_v2_{name}.txt")).hotspots
    spots = [spot for own in hotspots.values() for spot in own]
    assert (len(hotspots), len(spots), sum(spot[0] == "X" for spot in spots)) == (247, 1165, 86)


def test_built_in_reference_amino_acids_agree_with_cancer_hotspots(data):
    theirs = gene_lists(MutationOptions(hotspots=data / "reference/cancerhotspots_v2_residues.txt")).hotspots
    letters = {(gene, spot[1:]): spot[0] for gene, own in theirs.items() for spot in own if spot[0] != "X"}
    ours = [(gene, spot) for gene, own in gene_lists(MutationOptions()).hotspots.items() for spot in own]
    shared = [
        (letters[gene, spot[1:]], spot[0]) for gene, spot in ours if (gene, spot[1:]) in letters and spot[0].isalpha()
    ]
    assert len(shared) > 100
    assert all(first == second for first, second in shared)


def test_built_in_ensembl_ids_agree_with_tcga(data):
    ours = {gene: identifier for identifier, gene in symbols_by_ensembl_id().items()}
    lines = [line for path in data.glob("tcga_luad/*.maf") for line in path.read_text().splitlines()]
    pairs = {(cells[0], cells[47]) for cells in (line.split("\t") for line in lines) if cells[0] in ours}
    assert len(pairs) > 5
    assert pairs <= set(ours.items())


def test_a_ready_made_table_trains_unchanged(reference_data, tmp_path):
    for name in ("samples.csv", "mutation.csv"):
        (tmp_path / name).symlink_to(reference_data / "data/cohorts/cancerseek_lung" / name)
    expected = np.genfromtxt(tmp_path / "mutation.csv", delimiter=",", skip_header=1)[:, 1:]
    np.testing.assert_array_equal(extract("mutation", tmp_path / "mutation.csv").matrix, expected)
    assert len(train(tmp_path, validate=False, jobs=1).scorer.card.modalities["mutation"].features) == 3


def test_cbioportals_export(reference_data):
    table = variant_table(reference_data / "data/formats/cbioportal/data_mutations.txt")
    assert table.sample_id.value_counts().to_dict() == {"P04_Pri": 12, "P04_Rec1": 28, "P04_Rec2": 18, "P04_Rec3": 55}
    reads = set(table[["sample_id", "protein_change", "alt_reads", "ref_reads"]].dropna().itertuples(index=False))
    assert {("P04_Pri", "R132C", 46, 75), ("P04_Rec1", "R248Q", 58, 5), ("P04_Rec3", "R248Q", 43, 7)} <= reads


def test_no_hotspot_of_tcga_rests_on_a_chance_match_with_another_isoform(data):
    table = variant_table(data / "tcga_luad/driver_genes.maf.gz")
    assert set(table.gene[table.reason.str.contains("another isoform")]) <= {"BRAF"}
