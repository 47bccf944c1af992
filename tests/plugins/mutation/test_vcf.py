import gzip

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodulekit import InputError
from nodulekit_mutation.features import extract
from nodulekit_mutation.fields import Fields
from nodulekit_mutation.formats import vcf
from nodulekit_mutation.options import MutationOptions
from nodulekit_mutation.variants import variant_table
from tests.plugins.mutation.helpers import KRAS, csq, features_of, flags_of, record, write_vcf


@pytest.fixture
def path(tmp_path):
    return tmp_path / "p1.vcf"


@given(st.lists(st.text("ab,é", max_size=8), min_size=1), st.integers(-1, 4))
def test_fields_split_as_python_does(texts, position):
    fields, parts = Fields(pa.array(["skipped", *texts])[1:], ","), [text.split(",") for text in texts]
    assert fields.flat.to_pylist() == [part for row in parts for part in row]
    assert fields.at(position).to_pylist() == [row[position] if 0 <= position < len(row) else "" for row in parts]


@pytest.mark.parametrize(
    ("ref", "alt", "reads", "expected"),
    [
        ("C", "T", "GT:AD:AF 0/0:50,0:0 0/1:30,10:0.9", (10, 40)),
        ("C", "T", "GT:DP:VD:RD:AD 0/0:50:0:25,25:50,0 0/1:50:10:15,15:30,10", (10, 50)),
        ("C", "T", "GT:DP:RD:AD:FREQ 0/0:50:50:0:0% 0/1:41:30:10:25%", (10, 40)),
        ("C", "T", "DP:AU:CU:GU:TU 50:0,0:50,51:0,0:0,0 42:2,2:30,33:0,0:10,12", (10, 40)),
        ("CA", "C", "DP:TAR:TIR:TOR 50:50,50:0,0:0,0 45:30,31:10,11:5,5", (10, 40)),
        ("C", "T", "GT:RO:AO 0/0:50:0 0/1:30:10", (10, 40)),
    ],
    ids=["Mutect2", "VarDict", "VarScan", "Strelka SNV", "Strelka indel", "freebayes"],
)
def test_each_callers_read_counts(path, ref, alt, reads, expected):
    row = variant_table(write_vcf(path, record(KRAS, ref=ref, alt=alt, info="AF=0.5", reads=reads))).iloc[0]
    assert (row.alt_reads, row.depth, row.vaf) == (*expected, expected[0] / expected[1])
    assert (row.white_cell_alt_reads, row.white_cell_depth, row.level) == (0, 50, 1)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("header", "names", "info", "options"),
    [
        ("##tumor_sample=a", "a b", "", {}),
        ("##normal_sample=b", "a b", "", {}),
        ("##PEDIGREE=<Derived=a,Original=b>", "a b", "", {}),
        ("##SAMPLE=<ID=a,Genomes=Tumor>", "a b", "", {}),
        ("", "TUMOR NORMAL", "SAMPLE=case", {}),
        ("", "a b", "STATUS=StrongSomatic;SAMPLE=a", {}),
        ("##tumor_sample=8\n##normal_sample=7", "7 8", "", {"tumour": 7}),
    ],
)
def test_the_tumour_is_never_chosen_by_position(path, order, header, names, info, options):
    reads = " ".join(["GT:AD", *["0/1:90,10", "0/0:500,0"][::order]])
    write_vcf(path, record(KRAS, info=info, reads=reads), header=header, samples=" ".join(names.split()[::order]))
    assert features_of(path, **options)["level1_max_vaf"] == 0.1
    assert not flags_of(path, **options)


@pytest.mark.parametrize(
    ("records", "layout", "options", "message"),
    [
        ([record(KRAS)], {"header": ""}, {}, "cannot tell which.*'N', 'T'.*--set tumour"),
        ([record(KRAS)], {}, {"tumour": "X"}, "the sample columns are 'N', 'T'"),
        ([record(KRAS)], {"samples": "T T"}, {}, "duplicate sample"),
        ([record()], {}, {}, "not annotated.*vep --cache"),
        ([record(KRAS), "chr1\t5\t.\tA"], {}, {}, "number 2 has 4 of 11 columns"),
        ([record(KRAS, reads="GT:AD 0/0:5,0 0/1:9,x")], {}, {}, "broken record.*'x'"),
        ([record(KRAS, reads="GT:AD 0/0:5,0 0/1:9,-1")], {}, {}, "negative"),
    ],
)
def test_refusals_name_the_cause(path, records, layout, options, message):
    with pytest.raises(InputError, match=f"p1.vcf.*{message}"):
        features_of(write_vcf(path, *records, **layout), **options)


def test_a_truncated_download_is_refused(path):
    packed = path.with_suffix(".vcf.gz")
    packed.write_bytes(gzip.compress(write_vcf(path, record(KRAS)).read_bytes())[:-12])
    with pytest.raises(InputError, match="cannot be read"):
        features_of(packed)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_line_ends_gzip_and_block_size_change_nothing(path, line_end, monkeypatch):
    expected = features_of(write_vcf(path, *(record(KRAS, pos=pos) for pos in range(1, 30))))
    packed = path.with_suffix(".vcf.gz")
    packed.write_bytes(gzip.compress(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", line_end) + line_end))
    monkeypatch.setattr(vcf, "_BLOCK_BYTES", 150)
    assert features_of(packed) == expected
    assert expected["level1_count"] == 29


def test_pass_is_not_somatic(path):
    infos = ["SS=2", "SS=1", "SS=3", "SS=5", "STATUS=LikelySomatic", "STATUS=Germline", "STATUS=AFDiff"]
    records = [record(KRAS, pos=at + 1, info=info) for at, info in enumerate(infos)]
    records += [record(KRAS, pos=20, passed="."), record(KRAS, pos=21, reads="GT:AD 0/0:9,0 0/0:9,0")]
    table = variant_table(write_vcf(path, *records))
    assert table.pos[table.kept].tolist() == [1, 5]
    assert table.reason[1] == "not somatic, by the caller (Germline)"
    assert sum(int(note.split(": ")[1].split()[0]) for note in table.attrs["notes"] if "dropped" in note) == 7


def test_an_unfiltered_file_and_a_missing_normal_are_flagged(path):
    write_vcf(path, record(KRAS, passed=".", reads="GT:AD 0/1:90,10"), header="", samples="plasma")
    assert features_of(path)["level1_count"] == 1
    assert "filters were never run" in flags_of(path)
    assert "no matched white-cell coverage" in flags_of(path)


def test_no_mutations_is_zeros(path):
    assert list(features_of(write_vcf(path)).values()) == [0] * 8


def test_annotations_follow_their_allele(path):
    deletion, insertion = csq("TP53", "frameshift_variant", allele="-"), csq("X", "intron_variant", allele="AA")
    silent = csq("KRAS", "synonymous_variant", "p.Gly12%3D", allele="G")
    table = variant_table(
        write_vcf(
            path,
            record(insertion, deletion, ref="CA", alt="C,CAA", reads="AD 500,0,0 70,10,20"),
            record(KRAS, silent, pos=200, alt="G,T", reads="AD 500,0,0 88,2,10"),
            record(KRAS, silent, pos=300, alt="G"),  # split after it was annotated
        )
    )
    assert table.level.tolist() == [2, 4, 4, 1, 4]
    assert table.vaf.tolist() == [0.1, 0.2, 0.02, 0.1, 0.1]


def test_snpeff(path):
    fields = "Allele | Annotation | Annotation_Impact | Gene_Name | HGVS.c | HGVS.p | ERRORS / WARNINGS / INFO"
    header = f"##INFO=<ID=ANN,Number=.,Type=String,Description=\"Functional annotations: '{fields}' \">"
    line = record(info="ANN=T|missense_variant|MODERATE|EGFR|c.2573T>G|p.Leu858Arg|")
    write_vcf(path, line, header=f"{header}\n##tumor_sample=T")
    path.write_text(path.read_text().replace("##INFO=<ID=CSQ", "##OTHER=<ID=CSQ"))
    assert features_of(path)["level1_count"] == 1


def test_one_samples_files_add_up_and_count_a_variant_once(path):
    other = write_vcf(path.with_name("indels.vcf"), record(KRAS), record(KRAS, pos=7))
    features = extract([write_vcf(path, record(KRAS)), other], MutationOptions())
    assert (features.sample_ids, features.matrix[0, 0]) == (["p1"], 2)
    assert "1 variant(s) dropped: listed twice" in features.notes[0]


def test_a_percentage_for_a_fraction_is_not_called_damage(path):
    write_vcf(path, record(KRAS, reads="DP:VAF 500:0 100:12.5"))
    with pytest.raises(InputError, match=r"vcf: VAF must be a fraction.*percentages$"):
        variant_table(path)


def test_a_file_cut_within_its_last_cell_is_refused(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", record(KRAS))
    path.write_text(path.read_text().rstrip())
    assert features_of(path)["level1_max_vaf"] == 0.1
    path.write_text(path.read_text().removesuffix(":90,10"))
    with pytest.raises(InputError, match="cut short"):
        features_of(path)


@pytest.mark.parametrize(
    ("status", "alt", "kept"),
    [
        ("SITE|weak_evidence,strand_bias", "G,T", [True, False]),
        ("base_qual,strand_bias|SITE", "G,T", [False, True]),
        ("[weak_evidence|SITE]", "G,T", [False, True]),
        ("VQSRTrancheSNP99.90to100.00,PASS", "G,T", [False, True]),
        ("weak_evidence,strand_bias", "T", [False]),
        ("SITE|weak_evidence", "T", [True]),  # split afterwards, so it may be either
    ],
)
def test_a_record_that_passed_can_fail_for_one_allele(path, status, alt, kept):
    reads = "AD 500,0,0 80,10,10" if "," in alt else "AD 500,0 90,10"
    write_vcf(path, record(KRAS, alt=alt, info=f"AS_FilterStatus={status}", reads=reads))
    assert variant_table(path).kept.tolist() == kept


@pytest.mark.parametrize(
    ("normal", "tumour", "kept"), [("PASS", "MinAF;SB", False), ("MinAF", "PASS", True), (".", ".", True)]
)
def test_the_tumours_own_filter_counts(path, normal, tumour, kept):
    write_vcf(path, record(KRAS, reads=f"AD:FT 500,0:{normal} 90,10:{tumour}"))
    assert variant_table(path).kept.tolist() == [kept]


@pytest.mark.parametrize(
    "reads",
    [
        "GT:DP:AF 0/0:500:{} 0/1:1000:0.10",
        "GT:AF 0/0:{} 0/1:0.10",
        "GT:AD:DP:VAF 0/0:.:500:{} 0/1:.:1000:0.10",
        "GT:DP:FREQ 0/0:500:{:.1%} 0/1:1000:10%",
    ],
)
def test_a_stated_fraction_serves_where_there_are_no_counts(path, reads):
    write_vcf(path, record(KRAS, reads=reads.format(0.002)), record(KRAS, pos=200, reads=reads.format(0.05)))
    table = variant_table(path)
    assert (table.vaf.tolist(), table.kept.tolist()) == ([0.1, 0.1], [True, False])
    assert not flags_of(path)


def test_each_allele_has_its_own_stated_fraction(path):
    write_vcf(path, record(KRAS, alt="G,T", reads="DP:AF 500:0,0 1000:0.2,0.03"))
    assert variant_table(path).alt_reads.tolist() == [200, 30]


@pytest.mark.parametrize("reads", ["DP4 25,25,0,0 50,40,4,6", "NR:NV 50:0 100:10"], ids=["SomaticSniper", "Platypus"])
def test_further_callers_counts(path, reads):
    assert features_of(write_vcf(path, record(KRAS, reads=reads)))["level1_max_vaf"] == 0.1


@pytest.mark.parametrize(
    ("info", "header", "vaf"),
    [
        ("DP=2100;AF=0.019;DP4=980,980,15,25", "", 0.02),
        ("DP=2000;AF=0.02", "", 0.02),
        ("DP=2000;AC=1;AN=2;AF=0.5", "", float("nan")),
        ("DP=2000;AF=0.3", '##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency in gnomAD">', float("nan")),
    ],
)
@pytest.mark.parametrize("genotype", ["", "GT 0/1"])
def test_counts_in_info_as_lofreq_writes_them(path, info, header, vaf, genotype):
    write_vcf(path, record(KRAS, info=info, reads=genotype), header=header, samples="S" if genotype else "")
    path.write_text(path.read_text().replace("\tFORMAT\n", "\n"))
    assert features_of(path)["level1_max_vaf"] == pytest.approx(vaf, nan_ok=True)


def annovar_info(region, gene, exonic=".", change=".", detail=".", more=""):
    fields = {"Func": region, "Gene": gene, "GeneDetail": detail, "ExonicFunc": exonic, "AAChange": change}
    own = ";".join(f"{name}.refGene={text}" for name, text in fields.items())
    return f"ANNOVAR_DATE=2020-06-08;{own};{more}ALLELE_END"


def test_annovars_fields_follow_their_allele(path):
    silent = annovar_info("exonic", "KRAS", "synonymous_SNV", "KRAS:NM_1:exon2:c.T36C:p.G12G")
    driver = annovar_info("exonic", "KRAS", "nonsynonymous_SNV", "KRAS:NM_1:exon2:c.G34T:p.G12C")
    scores = "SIFT_score=0.001;SIFT_pred=.;Polyphen2_HVAR_pred=D;"
    infos = [
        annovar_info("splicing", "MET", detail=r"NM_1:exon14:c.3028+1G>A\x3bNM_2:exon14:c.3082+1G>A"),
        annovar_info("intergenic", r"A\x3bB", detail=r"dist\x3d5\x3bdist\x3d9"),
        annovar_info("exonic", "STK11", "nonsynonymous_SNV", "STK11:NM_1:exon1:c.G167T:p.G56V", more=scores),
        annovar_info("exonic", "STK11", "nonframeshift_deletion", "STK11:NM_1:exon1:c.4_6del:p.D2del"),
    ]
    records = [record(alt="G,T", info=f"{silent};{driver}", reads="AD 500,0,0 80,5,15")]
    write_vcf(path, *records, *(record(pos=at + 1, info=info) for at, info in enumerate(infos)))
    path.write_text(path.read_text().replace("##INFO=<ID=CSQ", "##OTHER=<ID=CSQ"))
    table = variant_table(path)
    assert table.level.tolist() == [4, 1, 1, 4, 2, 3]
    assert table.vaf[1] == 0.15


def test_a_second_tumour_column_is_named_and_never_taken_for_the_normal(path):
    reads = "AD 990,10 600,400 1000,0"
    write_vcf(path, record(KRAS, reads=reads), samples="plasma T N")
    (note,) = extract([path], MutationOptions()).findings
    assert (note.severity, note.code, "'plasma' unread" in note.message) == ("note", "unread-sample-column", True)
    write_vcf(path, record(KRAS, reads="AD 900,100 600,400"), header="##tumor_sample=T", samples="plasma T")
    assert features_of(path)["level1_max_vaf"] == 0.4
    assert features_of(path, tumour="plasma")["level1_max_vaf"] == 0.1
