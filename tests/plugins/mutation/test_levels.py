import json

import pytest

from nodulekit import FILE_DETAIL, InputError
from nodulekit_mutation import sites
from nodulekit_mutation.calls import trim
from nodulekit_mutation.genes import HOTSPOT, gene_lists
from nodulekit_mutation.options import MutationOptions
from nodulekit_mutation.variants import variant_table
from tests.plugins.mutation.helpers import KRAS, csq, features_of, flags_of, record, write_vcf

HARMFUL, HARMLESS = "deleterious(0)|probably_damaging(1)", "tolerated(0.1)|benign(0.3)"


def graded(folder, *effects, **options):
    return variant_table(write_vcf(folder / "p.vcf", record(*effects)), **options).iloc[0]


@pytest.mark.parametrize(
    ("effects", "level", "reason"),
    [
        ([KRAS], 1, "hotspot G12"),
        ([csq("KRAS", "missense_variant", codon="12/189|G/D")], 1, "KRAS G12D"),
        ([csq("KRAS", "missense_variant", "p.Ala12Cys")], 3, "alters"),
        ([csq("KRAS", "synonymous_variant", "p.Gly12%3D")], 4, "unchanged"),
        ([csq("KRAS", "frameshift_variant", "p.Gly12AlafsTer3")], 3, "alters"),
        ([csq("KRAS", "missense_variant", "p.Thr50Ile", scores=HARMFUL)], 3, "alters"),
        ([csq("EGFR", "inframe_deletion", "p.Glu746_Ala750del")], 1, "729-761"),
        ([csq("EGFR", "inframe_deletion", codon="745-750|KELREA/K")], 1, "729-761"),
        ([csq("EGFR", "missense_variant", "p.Ala750Pro")], 3, "alters"),
        ([csq("MET", "splice_donor_variant", coding="ENST1.2:c.3028+1G>A")], 1, "X1010_splice"),
        ([csq("MET", "splice_donor_variant", coding="c.2583+1G>T")], 3, "alters"),
        ([csq("TP53", "missense_variant", "p.Arg175His", scores=HARMLESS)], 2, "hotspot R175"),
        ([csq("STK11", "stop_gained", "p.Gln37Ter")], 2, "truncates"),
        ([csq("STK11", "splice_acceptor_variant&intron_variant")], 2, "truncates"),
        ([csq("STK11", "splice_donor_region_variant&intron_variant")], 4, "unchanged"),
        ([csq("STK11", "missense_variant", "p.Gly56Val", scores=HARMFUL)], 2, "SIFT"),
        ([csq("STK11", "missense_variant", "p.Gly56Val", scores="deleterious(0)|benign(0)")], 3, "alters"),
        ([csq("TTN", "stop_gained", "p.Gln37Ter")], 3, "alters"),
        ([csq("NF1", "intron_variant"), csq("NF1", "stop_gained", "p.Gln3Ter", canonical="")], 4, "unchanged"),
        (
            [
                csq("BRAF", "missense_variant", "p.Val640Glu"),
                csq("BRAF", "missense_variant", "p.Val600Glu", canonical=""),
            ],
            1,
            "hotspot V600",
        ),
    ],
)
def test_levels(tmp_path, effects, level, reason):
    row = graded(tmp_path, *effects)
    assert row.level == level
    assert reason in row.reason


def test_literal_leaves_truncations_in_level_three(tmp_path):
    assert graded(tmp_path, csq("TP53", "frameshift_variant", "p.Tyr220MetfsTer27"), literal=True).level == 3


def test_a_level_that_needs_absent_predictors_is_flagged(tmp_path):
    assert "no SIFT" in graded(tmp_path, csq("STK11", "missense_variant", "p.Gly56Val")).flag


def test_each_level_has_a_count_and_its_highest_fraction(tmp_path):
    path = write_vcf(
        tmp_path / "p.vcf",
        record(KRAS, pos=1, reads="AD 900,0 98,2"),
        record(KRAS, pos=2, reads="AD 900,0 95,5"),
        record(csq("TTN", "intron_variant"), pos=3, reads="AD 900,0 80,20"),
    )
    assert list(features_of(path).values()) == [2, 0.05, 0, 0, 0, 0, 1, 0.2]


@pytest.mark.parametrize(
    ("white_cells", "plasma", "kept"),
    [("500,500", "50,50", False), ("995,5", "990,10", False), ("999,1", "70,30", True), ("0,0", "9,1", True)],
)
def test_white_cells_are_compared_by_fraction(tmp_path, white_cells, plasma, kept):
    row = variant_table(write_vcf(tmp_path / "p.vcf", record(KRAS, reads=f"AD {white_cells} {plasma}"))).iloc[0]
    assert row.kept == kept
    assert bool(row.flag) == (white_cells == "0,0")


def test_white_cells_in_a_file_of_their_own(tmp_path):
    alone = {"header": "", "samples": "S"}
    plasma = write_vcf(tmp_path / "p.vcf", *(record(KRAS, pos=pos, reads="AD 90,10") for pos in (1, 2, 3)), **alone)
    cells = write_vcf(tmp_path / "w.vcf", record(reads="AD 95,5", pos=1), record(reads="AD 999,1", pos=2), **alone)
    assert variant_table(plasma, white_cells=cells).kept.tolist() == [False, True, True]
    assert not flags_of(plasma, white_cells=cells)


@pytest.mark.parametrize(
    ("vcf", "maf"),
    [
        ((10, "CAG", "C"), (11, "AG", "-")),
        ((10, "C", "CAG"), (10, "-", "AG")),
        ((10, "CAA", "CA"), (11, "A", "-")),
        ((10, "CAT", "CGT"), (11, "A", "G")),
    ],
)
def test_a_variant_has_one_spelling(vcf, maf):
    assert trim(*vcf) == trim(*maf) == maf


@pytest.fixture
def listed(tmp_path):
    (tmp_path / "artefacts.csv").write_text("chrom,pos,ref,alt\n12,3,A,-\n")
    plasma = [record(KRAS, pos=1), record(KRAS, pos=2, ref="CA", alt="C"), record(KRAS, pos=9)]
    normals = write_vcf(tmp_path / "normals.vcf", record(pos=1, alt="G,T"), record(pos=9, alt="G"))
    return write_vcf(tmp_path / "p.vcf", *plasma), {
        "panel_of_normals": normals,
        "artefacts": tmp_path / "artefacts.csv",
    }


def test_listed_sites_are_dropped_and_travel_in_the_card(listed, tmp_path):
    path, options = listed
    assert variant_table(path, **options).reason[:2].tolist() == ["in the panel of normals", "in the artefact list"]
    card = json.dumps(MutationOptions(**options).portable())
    assert tmp_path.name not in card
    assert features_of(path, **json.loads(card))["level1_count"] == 1


def test_a_list_too_long_for_the_card_is_needed_again(listed, monkeypatch):
    path, options = listed
    monkeypatch.setattr(sites, "MAX_SITES_IN_CARD", 2)
    card = MutationOptions(**options).portable()
    assert features_of(path, **card, **options)["level1_count"] == 1
    with pytest.raises(InputError, match="set panel_of_normals to that same file"):
        features_of(path, **card)


def test_the_users_gene_lists_apply_and_travel_in_the_card(tmp_path):
    (tmp_path / "spots.tsv").write_text("Hugo_Symbol\tResidue\nKIT\tD816\nKIT\t550-560\n")
    (tmp_path / "roles.csv").write_text('Gene,Role\nKIT,Oncogene\nTP53,"oncogene, TSG"\nNF1,none\n')
    kit, files = csq("KIT", "missense_variant", "p.Asp816Val"), {"hotspots": tmp_path / "spots.tsv"}
    assert graded(tmp_path, kit, **files).reason == "hotspot in a gene with no role"
    card = MutationOptions(**files, roles=tmp_path / "roles.csv").portable()
    assert (graded(tmp_path, kit, **card).level, graded(tmp_path, KRAS, **card).level) == (1, 3)
    assert card["role_list"]["TP53"] == "suppressor"
    assert "NF1" not in card["role_list"]


def test_the_hotspot_workbook_has_two_sheets(tmp_path):
    import openpyxl

    book, header = openpyxl.Workbook(), ["Hugo_Symbol", "Amino_Acid_Position", "Reference_Amino_Acid"]
    sheets = {"SNV": [["KRAS", 12, "G:2175"], ["TP53", "X187_splice", "splice"]], "INDEL": [["EGFR", "745-759", "E:3"]]}
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in [header, *rows]:
            sheet.append(row)
    book.save(tmp_path / "spots.xlsx")
    found = gene_lists(MutationOptions(hotspots=tmp_path / "spots.xlsx")).hotspots
    assert found == {"KRAS": ("G12",), "TP53": ("X187",), "EGFR": ("745-759",)}


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("roles", "gene,role\nKIT,driver\n", "row 2.*'driver' is no role"),
        ("roles", "KIT\nABL1\n", "no roles"),
        ("hotspots", "gene,residue\nKIT,exon 11\n", "row 2.*no hotspot"),
    ],
)
def test_bad_gene_lists(tmp_path, option, text, message):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        graded(tmp_path, KRAS, **{option: tmp_path / "list.csv"})


def test_every_built_in_hotspot_is_well_formed_and_has_a_role():
    genes = gene_lists(MutationOptions())
    assert genes.hotspots.keys() <= genes.roles.keys()
    assert all(HOTSPOT.fullmatch(spot) for spots in genes.hotspots.values() for spot in spots)


@pytest.mark.parametrize(
    ("scores", "level"),
    [
        ("0.01|0.99", 2),
        ("0.049|0.447", 2),
        ("0|1", 2),
        ("1e-04&0.3|0.5&.", 2),
        ("D&T|P", 2),
        ("0.05|0.99", 3),
        ("0.01|0.446", 3),
        ("tolerated(0.04)|0.99", 3),
        ("tolerated|", 3),
    ],
)
def test_predictors_as_scores_or_letters(tmp_path, scores, level):
    row = graded(tmp_path, csq("STK11", "missense_variant", "p.Gly56Val", scores=scores))
    assert (row.level, row.flag) == (level, "")


@pytest.mark.parametrize(
    ("gene", "change", "level"),
    [
        ("MET", "p.Asp1028His", 1),
        ("MET", "p.Tyr1021Phe", 1),
        ("EGFR", "p.Leu813Arg", 1),
        ("EGFR", "p.Glu701_Ala705del", 1),
        ("ERBB2", "p.Ser280Phe", 1),
        ("TP53", "p.Arg136His", 2),
        ("TP53", "p.Arg209Thr", 3),  # the usual protein has its own arginine there
        ("MET", "p.Ala1028Thr", 3),
    ],
)
def test_other_isoforms_numbering(tmp_path, gene, change, level):
    kind = "inframe_deletion" if "del" in change else "missense_variant"
    assert graded(tmp_path, csq(gene, kind, change, scores=HARMLESS)).level == level


@pytest.mark.parametrize(
    ("coding", "level", "flagged"),
    [
        ("c.2888-23_2888-6del", 1, False),
        ("c.2942-35_2942-20delinsA", 1, False),
        ("c.3028+3A>G", 1, False),
        ("c.3082+5G>A", 1, False),
        ("c.2888-5T>G", 4, True),
        ("c.3028+8T>C", 4, True),
        ("c.2888-120_2888-118del", 4, False),
        ("c.2583+3A>G", 4, False),
    ],
)
def test_met_exon_14_by_coding_change(tmp_path, coding, level, flagged):
    row = graded(tmp_path, csq("MET", "splice_region_variant&intron_variant", coding=coding))
    assert (row.level, "exon 14" in row.flag) == (level, flagged)


@pytest.mark.parametrize("exon_start", [116411903, 116771849], ids=["GRCh37", "GRCh38"])
def test_met_exon_14_by_position(tmp_path, exon_start):
    intron, deleted = (csq("MET", "intron_variant", allele=allele) for allele in "T-")
    records = [
        record(deleted, pos=exon_start - 20, ref="CTTTCT", alt="C"),
        record(intron, pos=exon_start + 143),
        record(intron, pos=exon_start + 400),
        record(csq("ST7", "intron_variant"), pos=exon_start + 144),
    ]
    assert variant_table(write_vcf(tmp_path / "p.vcf", *records)).level.tolist() == [1, 1, 4, 4]


def test_files_that_describe_one_users_samples_stay_out_of_the_card():
    details = {name for name, field in MutationOptions.model_fields.items() if FILE_DETAIL in field.metadata}
    assert details == {"tumour", "normal", "white_cells", "sequenced"}
