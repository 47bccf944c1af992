"""A failed assay is not a negative one."""

import gzip
import statistics

import pysam
import pytest

from nodulekit import InputError, extract
from nodulekit_mutation import features
from nodulekit_mutation.options import MutationOptions
from tests.plugins.mutation.helpers import KRAS, PAIRED, codes_of, record, write_vcf

GERMLINE = record(KRAS, pos=1, reads="AD 1000,1000 2500,2500")
NOISE = record(KRAS, pos=2, passed="weak_evidence", reads="AD 2000,0 4998,2")
SOMATIC = record(KRAS, pos=3, reads="AD 2000,0 4985,15")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "p1.vcf"


@pytest.mark.parametrize("records", [[GERMLINE], [NOISE], [GERMLINE, NOISE], [GERMLINE, NOISE, SOMATIC]])
def test_a_sound_assay_has_no_finding_even_if_it_is_negative(path, records):
    assert codes_of(write_vcf(path, *records)) == []


def test_no_records(path):
    assert codes_of(write_vcf(path)) == ["no-records"]
    assert not features.extract([path, write_vcf(path.with_name("snv.vcf"), NOISE)], MutationOptions()).findings


@pytest.mark.parametrize(
    ("name", "description", "failed"),
    [
        ("low_depth", "", True),
        ("LowDP", "", True),
        ("min_dp_10", "", True),
        ("d5", "", True),
        ("strand_bias;LowCoverage", "", True),
        ("F7", "Total depth is below 100", True),
        ("F8", "Variant site with a high-quality depth below 100", True),
        ("v3", "Var Depth < 3", False),
        ("LowAlleleDepth", "", False),
        ("germline", "", False),
    ],
)
def test_records_that_all_failed_on_depth(path, name, description, failed):
    header = f'{PAIRED}\n##FILTER=<ID={name},Description="{description}">'
    records = [record(KRAS, pos=pos, passed=name) for pos in (5, 6)]
    assert ("failed-on-depth" in codes_of(write_vcf(path, *records, header=header))) == failed
    assert codes_of(write_vcf(path, *records, SOMATIC, header=header)) == []


def test_a_samples_own_filter_can_fail_on_depth(path):
    assert codes_of(write_vcf(path, record(KRAS, reads="AD:FT 500,0:PASS 90,10:LowDepth"))) == ["failed-on-depth"]


@pytest.mark.parametrize(
    ("reads", "codes"),
    [
        ("AD 8,0 10,0", ["low-depth"]),
        ("AD 8,0 8,2", ["low-depth"]),
        ("GT:DP 0/0:8 0/0:10", ["low-depth"]),
        ("AD 15,15 15,15", ["shallow-negative"]),
        ("AD 30,0 20,10", []),
    ],
)
def test_too_shallow(path, reads, codes):
    assert codes_of(write_vcf(path, record(KRAS, reads=reads))) == codes


@pytest.mark.parametrize("depths", [[700], [100, 900, 300], [100, 900, 300, 400]])
def test_depth_is_a_condition_taken_from_all_records(path, depths):
    records = [
        record(KRAS, pos=at + 1, passed="weak" if at else "PASS", reads=f"AD 500,0 {depth - 9},9")
        for at, depth in enumerate(depths)
    ]
    conditions = extract("mutation", write_vcf(path, *records)).conditions
    assert (conditions.names, conditions.matrix.tolist()) == (["depth"], [[statistics.median(depths)]])
    assert conditions.columns[0].annotations == {"flag_if": "lower", "tolerance": 3}


def test_swapped_columns(path):
    write_vcf(path, GERMLINE, NOISE, SOMATIC, samples="T N")
    assert codes_of(path) == ["swapped-samples"]
    assert codes_of(path, tumour="N") == []


def test_swapped_names(path):
    write_vcf(path, GERMLINE, header="##tumor_sample=P1_WBC\n##normal_sample=P1_plasma", samples="P1_WBC P1_plasma")
    assert codes_of(path) == ["swapped-samples"]


@pytest.mark.parametrize(("status", "reads"), [("Deletion", "AD 1996,4 5000,0"), ("StrongLOH", "AD 50,50 99,1")])
def test_noise_in_the_normal_or_a_lost_allele_is_no_swap(path, status, reads):
    assert codes_of(write_vcf(path, record(KRAS, info=f"STATUS={status}", reads=reads))) == []


def test_each_sample_of_a_table_is_judged_alone(tmp_path):
    (tmp_path / "sequenced.csv").write_text("sample_id\n" + "\n".join("ABCDEFGHI"))
    (tmp_path / "calls.csv").write_text(
        "sample_id,gene,AAChange,FILTER,QC,alt_reads,depth,white_cell_alt_reads,white_cell_depth\n"
        "A,KRAS,G12C,PASS,pass,20,1000,0,1000\n"
        "B,KRAS,G12C,low depth,,20,1000,0,1000\n"
        "C,KRAS,G12C,PASS,,0,1000,20,1000\n"
        "D,KRAS,WT,,,,8,,\n"
        "E,KRAS,WT,,,,900,,\n"
        "F,,QNS,,,,,,\n"
        "G,KRAS,WT,,Failed,,,,\n"
        "H,KRAS,G12C,.,,20,1000,0,1000\n"
    )
    found = extract("mutation", tmp_path / "calls.csv", {"sequenced": tmp_path / "sequenced.csv"})
    assert sorted((finding.sample_id, finding.code) for finding in found.findings) == [
        ("B", "failed-on-depth"),
        ("C", "swapped-samples"),
        ("D", "low-depth"),
        ("F", "assay-failed"),
        ("G", "assay-failed"),
        ("H", "unfiltered-calls"),
        ("I", "no-records"),
    ]
    assert found.matrix[:, ::2].sum(axis=1).tolist() == [1, 0, 0, 0, 0, 0, 0, 1, 0]


def test_bgzip_cut_between_blocks(path):
    packed = path.with_suffix(".vcf.gz")
    pysam.tabix_compress(str(write_vcf(path, SOMATIC)), str(packed))
    assert codes_of(packed) == []
    packed.write_bytes(packed.read_bytes()[:-28])
    assert gzip.decompress(packed.read_bytes()) == path.read_bytes()
    assert codes_of(packed) == ["cut-short"]


def test_cut_within_the_last_number(path):
    path.write_text(write_vcf(path, SOMATIC).read_text().removesuffix("5\n"))
    assert codes_of(path) == ["cut-short"]


def test_a_bcf_is_named(tmp_path):
    (tmp_path / "p.bcf").write_bytes(gzip.compress(b"BCF\x02\x02\0\0\0\0#CHROM\tPOS\tID\tREF\tALT\tQUAL\n\xff"))
    with pytest.raises(InputError, match=r"is a BCF.*bcftools view"):
        extract("mutation", tmp_path / "p.bcf")


def test_the_names_in_a_samples_files_are_handed_on(path):
    header = "##SAMPLE=<ID=TUMOR,SampleName=P7-plasma>"
    found = extract("mutation", write_vcf(path, SOMATIC, header=header, samples="NORMAL TUMOR"))
    assert found.attachments["p1"]["specimen"] == {"names": ["TUMOR", "NORMAL", "P7-plasma"]}
    maf = path.with_suffix(".maf")
    maf.write_text(
        "Hugo_Symbol\tHGVSp_Short\tTumor_Sample_Barcode\tMatched_Norm_Sample_Barcode\nKRAS\tp.G12C\tT7\tN7\n"
    )
    assert extract("mutation", maf).attachments["T7"]["specimen"] == {"names": ["T7", "N7"]}
