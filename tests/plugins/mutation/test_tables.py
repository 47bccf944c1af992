import numpy as np
import pytest

from nodulekit import InputError, extract
from nodulekit_mutation.variants import concordance, variant_table
from tests.plugins.mutation.helpers import KRAS, features_of, flags_of, record, write_vcf

MAF = """\
#version 2.4
Hugo_Symbol Chromosome Start_Position Reference_Allele Tumor_Seq_Allele2 Variant_Classification \
Tumor_Sample_Barcode HGVSp_Short t_ref_count t_alt_count all_effects
BRAF 7 140753336 A T Missense_Mutation 007 p.V640E 39 13 BRAF,missense_variant,p.V600E,ENST1;BRAF,intron_variant,,ENST2
KRAS 12 100 C T Missense_Mutation 007 p.G12C 90 10 .
STK11 19 1207077 G - Frame_Shift_Del 008 p.E57Kfs*7 40 10 .
TP53 17 7675000 G A Silent 008 p.R175= 45 5 .
""".replace("#version 2.4", "#version").replace(" ", "\t")
ANNOVAR = "Chr Start End Ref Alt Func.refGene Gene.refGene GeneDetail.refGene ExonicFunc.refGene AAChange.refGene"


def write(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def tabbed(*lines):
    return "".join(line.replace(" ", "\t").replace("~", " ") + "\n" for line in lines)


@pytest.mark.parametrize("name", ["cohort.maf", "data_mutations.txt"])
def test_a_cohorts_maf(tmp_path, name):
    features = extract("mutation", write(tmp_path, name, MAF))
    assert features.sample_ids == ["007", "008"]
    assert features.matrix.tolist() == [[2, 0.25, 0, 0, 0, 0, 0, 0], [0, 0, 1, 0.2, 0, 0, 1, 0.1]]


def test_sequenced_samples_without_rows_get_zeros(tmp_path):
    maf = write(tmp_path, "cohort.maf", MAF)
    features = extract("mutation", maf, {"sequenced": write(tmp_path, "s.csv", "sample_id\n009\n008\n007\n")})
    assert features.matrix.sum(axis=1).tolist() == pytest.approx([0, 2.3, 2.25])
    with pytest.raises(InputError, match="lacks '008'"):
        extract("mutation", maf, {"sequenced": write(tmp_path, "s.csv", "sample_id\n007\n")})


def test_a_header_only_maf_is_zeros(tmp_path):
    path = write(tmp_path, "p9.maf", "".join(MAF.splitlines(keepends=True)[:2]))
    features = extract("mutation", path)
    assert (features.sample_ids, features.matrix.tolist()) == (["p9"], [[0] * 8])


def test_a_labs_report_table(tmp_path):
    rows = "patient;gene;Protein change;VAF (%)\nA;egfr;p.(Leu858Arg);1,5\nA;TP53;R196*;0,4\nA;APC;S5=;2\n"
    path = write(tmp_path, "report.csv", rows)
    assert list(features_of(path).values()) == pytest.approx([1, 0.015, 1, 0.004, 0, 0, 1, 0.02])
    with pytest.raises(InputError, match=r"row 2.*percentages"):
        features_of(write(tmp_path, "report.csv", rows.replace(" (%)", "")))


def test_impossible_counts_are_refused(tmp_path):
    with pytest.raises(InputError, match="row 2: has 9 alt reads of 5"):
        features_of(write(tmp_path, "v.csv", "gene,AAChange,alt_reads,depth\nKRAS,G12C,9,5\n"))
    with pytest.raises(InputError, match=r"column 'depth': 4.25 is no count"):
        features_of(write(tmp_path, "v.csv", "gene,AAChange,alt_reads,depth\nKRAS,G12C,3,4.250\n"))


def test_a_change_that_names_no_residue_or_gene_is_flagged(tmp_path):
    path = write(tmp_path, "v.csv", "gene,AAChange,vaf\nEGFR,18del,0.1\n,L858R,0.1\n")
    assert "names no residue" in flags_of(path)
    assert "no annotation" in flags_of(path)


def test_annovar_without_reads_gives_counts_and_no_fraction(tmp_path):
    text = tabbed(
        ANNOVAR + " Otherinfo1",
        "12 100 100 C A exonic;exonic KRAS . nonsynonymous~SNV;nonsynonymous~SNV KRAS:NM_1:exon2:c.G34T:p.G12C 0.25",
        "7 200 200 G A splicing MET NM_000245:exon14:c.3028+1G>A . . 0.25",
        "7 300 302 GAA - exonic TP53 . nonframeshift~deletion TP53:NM_2:exon2:c.4_6del:p.E2del 0.25",
    )
    path = write(tmp_path, "p.hg19_multianno.txt", text.replace("\n", "\r"))
    np.testing.assert_array_equal(list(features_of(path).values()), [2, np.nan, 0, 0, 1, np.nan, 0, 0])
    assert "no read counts" in flags_of(path)


def test_annovar_with_the_vcfs_columns(tmp_path):
    kras = "12 {0} {0} C {1} exonic KRAS . nonsynonymous~SNV KRAS:NM_1:exon2:c.G34T:p.G12C 0.25 . 9 12 {0} . C "
    text = tabbed(
        ANNOVAR + "".join(f" Otherinfo{number}" for number in range(1, 15)),
        kras.format(1, "A") + "A . weak DP=9 GT:AD 0/0:99,0 0/1:5,5",
        kras.format(2, "T") + "G,T . PASS DP=9 GT:AD 0/0:99,0,0 0/1:80,5,15",
    )
    path = write(tmp_path, "p_multianno.txt", text)
    with pytest.raises(InputError, match=r"'Otherinfo13', 'Otherinfo14'.*tumour=NAME"):
        features_of(path)
    assert list(features_of(path, tumour="Otherinfo14").values())[:2] == [1, 0.15]


def test_a_ready_made_table_keeps_its_columns_and_gets_limits(tmp_path):
    path = write(tmp_path, "m.csv", "sample_id,Level1_max_vaf,level2_max_vaf (%),Omega score\na,0.2,5,1.5\n")
    features = extract("mutation", path)
    assert features.names == ["Level1_max_vaf", "level2_max_vaf", "Omega score"]
    assert features.matrix.tolist() == [[0.2, 0.05, 1.5]]
    assert [column.maximum for column in features.columns] == [1, 1, None]


def test_concordance_across_formats(tmp_path):
    tissue = write(tmp_path, "tissue.maf", MAF)
    germline = record(KRAS, pos=7, reads="AD 50,50 50,50")
    plasma = [write_vcf(tmp_path / "007.vcf", record(KRAS), germline), write_vcf(tmp_path / "008.vcf")]
    table = concordance(tissue, [*plasma, write_vcf(tmp_path / "009.vcf")])
    assert table.iloc[0].tolist() == ["007", 2, 1, 1, 0.5, 1, 0.5]
    assert table.iloc[1].tolist()[:5] == ["008", 2, 0, 0, 0]
    assert "no partner: '009'" in table.attrs["notes"][-1]


def test_concordance_by_protein_change_where_a_side_has_no_positions(tmp_path):
    tissue = write(tmp_path, "tissue.csv", "gene,AAChange\nKRAS,G12C\nTP53,R175H\n")
    assert concordance(tissue, write_vcf(tmp_path / "p.vcf", record(KRAS))).shared.tolist() == [1]


def test_the_variant_table_of_an_empty_file(tmp_path):
    assert variant_table(write_vcf(tmp_path / "p.vcf")).empty


@pytest.mark.parametrize(
    ("gene", "change", "level"),
    [
        ("KRAS", "g12d", 1),
        ("KRAS", "p.GLY12CYS", 1),
        ("EGFR", "c.2573T>G (p.L858R)", 1),
        ("HER2", "p.A775_G776insYVMA", 1),
        ("LKB1", "p.Q37*", 2),
        ("BRAF", "V640E", 1),
        ("BRAF", "Q640E", 3),
    ],
)
def test_variants_as_a_laboratory_reports_them(tmp_path, gene, change, level):
    features = features_of(write(tmp_path, "a.csv", f"Sample,Gene,Mutation,VAF%\n1,{gene},{change},0.5\n"))
    assert (features[f"level{level}_count"], features[f"level{level}_max_vaf"]) == (1, 0.005)


@pytest.mark.parametrize("others", ["", "2,KRAS,G12C,0.1\n"])
@pytest.mark.parametrize("row", [",,", "WT,-,-", "EGFR,not detected,"])
def test_a_row_that_reports_no_mutation_is_zeros(tmp_path, row, others):
    features = features_of(write(tmp_path, "a.csv", f"Sample,Gene,AAChange,VAF\n1,{row}\n{others}"))
    assert set(features.values()) == {0}


@pytest.mark.parametrize(("verdict", "count"), [("Passed", 1), ("OK", 1), ("-", 1), ("n/a", 1), ("low depth", 0)])
def test_a_laboratorys_word_for_pass_keeps_the_variant(tmp_path, verdict, count):
    (tmp_path / "lab.csv").write_text(f"sample_id,gene,AAChange,vaf,Filter\nA,EGFR,L858R,0.02,{verdict}\n")
    assert extract("mutation", tmp_path / "lab.csv").matrix[0, 0] == count


@pytest.mark.parametrize(
    ("gene", "change", "levels"),
    [
        ("EGFR", "19del", [1]),
        ("EGFR", "Ex19Del", [1]),
        ("EGFR", "E19del", [1]),
        ("EGFR", "del19", [1]),
        ("EGFR", "19号外显子缺失", [1]),
        ("EGFR", "exon 19 deletion (p.E746_A750del)", [1]),
        ("EGFR", "Exon 20 insertion", [1]),
        ("HER-2/neu", "20ins", [1]),
        ("c-Met", "exon 14 skipping", [1]),
        ("MET", "METex14", [1]),
        ("MET", "c.3028+3A>G", [1]),
        ("MET", "X1010_splice", [1]),
        ("EGFR", "L858R;T790M", [1, 1]),
        ("EGFR", "19del + T790M", [1, 1]),
        ("EGFR", "A289V, L858R", [3, 1]),
        ("EGFR", "EGFR L858R (exon 21)", [1]),
        ("EGFR", "G719A/C/S", [1]),
        ("EGFR", "EGFR:NM_1:exon15:c.T1772G:p.L591R,EGFR:NM_005228:exon21:c.T2573G:p.L858R", [1]),
        ("EGFR", "K719del", [1]),
        ("EGFR", "V819del", [3]),
        ("K-ras", "G12C", [1]),
        ("EGFR.", "L858R.", [1]),
        ("\N{FULLWIDTH LATIN CAPITAL LETTER K}RAS", "G12C\N{FULLWIDTH SEMICOLON}G13D", [1, 1]),
        ("B-RAF", "V600E", [1]),
        ("ERBB2 (HER2)", "S310F", [1]),
        ("p16", "R80*", [2]),
        ("TP53", "c.375+1G>A", [2]),
        ("TP53", "c.375+40G>A", [4]),
        ("KRAS", "exon 19 deletion", [3]),
    ],
)
def test_a_reports_own_words(tmp_path, gene, change, levels):
    (tmp_path / "a.csv").write_text(f'Sample,Gene,Mutation,VAF%\n1,{gene},"{change}",0.5\n', encoding="utf-8")
    assert variant_table(tmp_path / "a.csv").level.tolist() == levels


def test_a_mafs_statuses_and_older_classes(tmp_path):
    text = tabbed(
        "Hugo_Symbol Variant_Classification HGVSp_Short Tumor_Sample_Barcode Mutation_Status",
        "KRAS Missense_Mutation p.G12D A Unknown",
        "KRAS Missense_Mutation p.G12D B None",
        "TP53 Start_Codon_Del  C Somatic",
    )
    table = variant_table(write(tmp_path, "c.maf", text))
    assert table.level.fillna(0).tolist() == [0, 1, 2]
    assert "does not know if it is somatic" in table.flag[0]


def test_cbioportals_export(tmp_path):
    text = tabbed(
        "Samples Gene Protein~Change Functional~Impact Chromosome Start~Pos Ref Var MS Mutation~Type Allele~Freq "
        "Variant~Reads Ref~Reads Variant~Reads~(Normal) Ref~Reads~(Normal)",
        "A STK11 G56V SIFT:~impact:~deleterious,~score:~0;Polyphen-2:~impact:~probably_damaging,~score:~0.96 "
        "19 5 G T somatic Missense_Mutation 0.25 25 75 0 90",
        "A KRAS G12C SIFT:~NA;Polyphen-2:~NA 12 5 C A NA Missense_Mutation 0.4 40 60 30 30",
        "B KRAS G12C SIFT:~NA;Polyphen-2:~NA 12 5 C A NA Missense_Mutation 0.3    ",
    )
    features = extract("mutation", write(tmp_path, "table.tsv", text))
    assert (features.sample_ids, features.matrix[:, :4].tolist()) == (["A", "B"], [[0, 0, 1, 0.25], [1, 0.3, 0, 0]])


def test_unused_columns_may_differ_only_in_case(tmp_path):
    text = tabbed("Hugo_Symbol HGVSp_Short t_ref_count t_alt_count strand_wu strand_WU", "KRAS p.G12D 80 20 -1 -1")
    assert features_of(write(tmp_path, "data_mutations.txt", text))["level1_max_vaf"] == 0.2
    with pytest.raises(InputError, match="'t_alt_count' occurs more than once"):
        features_of(write(tmp_path, "data_mutations.txt", text.replace("strand_WU", "T_ALT_COUNT")))


def test_annovar_with_lofreqs_columns(tmp_path):
    text = tabbed(
        ANNOVAR + "".join(f" Otherinfo{number}" for number in range(1, 12)),
        "12 7 7 C A exonic KRAS . nonsynonymous~SNV KRAS:NM_1:exon2:c.G34T:p.G12C . 90 1000 "
        "12 7 . C A 90 PASS DP=1000;DP4=490,490,10,10",
    )
    assert features_of(write(tmp_path, "p_multianno.txt", text))["level1_max_vaf"] == 0.02


def test_a_table_of_variants_without_its_changes_is_named(tmp_path):
    with pytest.raises(InputError, match="a table of variants needs"):
        features_of(write(tmp_path, "v.csv", "sample_id,gene,vaf\nA,KRAS,0.1\nA,TP53,0.2\n"))
