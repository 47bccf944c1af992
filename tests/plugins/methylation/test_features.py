import json
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodulekit import extract, write_features
from nodulekit.schema.wanted import reading_for
from nodulekit_methylation.genome import regions
from nodulekit_methylation.options import MethylationOptions
from tests.plugins.methylation.helpers import (
    converted,
    features,
    sam_line,
    values,
    write_reads,
    write_reference,
)

GENOME = "ACGT" * 200


@given(
    st.lists(st.tuples(st.integers(0, 100), st.integers(1, 99)), min_size=1, max_size=4, unique=True),
    st.integers(0, 2**32),
)
def test_every_feature_follows_from_the_molecules(tmp_path_factory, spans, seed):
    """Regions overlap, and both they and the molecules may have more than 64 CpGs."""
    folder, rng = tmp_path_factory.mktemp("case"), random.Random(seed)
    rows = [
        (rng.randrange(100), "".join(rng.choices("CT.", k=rng.randint(1, 99))), rng.randint(1, 3)) for _ in range(12)
    ]
    rows.append((spans[0][0], "C", 1))
    (folder / "a.pat").write_text("".join(f"chr1\t{first + 1}\t{text}\t{count}\n" for first, text, count in rows))
    options = write_reference(folder, GENOME, [(4 * first, 4 * (first + size)) for first, size in spans])
    means, shares, calls = {}, {}, Counter()
    for region, (start, size) in enumerate(spans):
        name = f"chr1:{4 * start + 1}-{4 * (start + size)}"
        cut = [("." * first + text + "." * 200)[start : start + size] for first, text, n in rows for _ in range(n)]
        if cut := [text for text in cut if text.strip(".")]:
            means[name] = "".join(cut).count("C") / len("".join(cut).replace(".", ""))
            shares[name] = sum(any(t[at : at + 5].count("C") >= 3 for at in range(size)) for t in cut) / len(cut)
        calls.update((region, at, state) for text in cut for at, state in enumerate(text) if state != ".")
    assert values(folder / "a.pat", **options) == pytest.approx(means)
    assert values(folder / "a.pat", features="comethylation", **options) == pytest.approx(shares)
    table, found = features(folder / "a.pat", features="haplotypes", **options).values, Counter()
    for region, first, covered, methylated, count in zip(*table.columns.values(), table.count, strict=True):
        for bit in range(32):
            if covered >> bit & 1:
                found[region, first + bit, "TC"[methylated >> bit & 1]] += count
    assert found == calls


def test_a_record_keeps_a_molecule_together(tmp_path, panel):
    lines = [sam_line(f"r{n}", 50, converted([53, 67])[50:]) for n in range(3)]
    table = features(write_reads(tmp_path / "a.bam", lines), features="haplotypes", **panel).values
    assert {name: column.tolist() for name, column in table.columns.items()} == {
        "region": [0],
        "first": [1],
        "covered": [0b1111],
        "methylated": [0b0101],
    }
    assert table.count.tolist() == [3]


def test_shallow_sites_are_missing_and_lone_methylated_reads_are_zero(tmp_path, panel):
    (tmp_path / "a.cov").write_text("chr1\t46\t46\t1\t1\t99\nchr1\t53\t53\t2\t2\t98\nchr1\t61\t61\t100\t99\t0\n")
    found = values(tmp_path / "a.cov", features="sites", min_depth=100, min_methylated=2, **panel)
    assert found == {"chr1:46": 0, "chr1:53": 0.02}


def test_a_poor_sample_is_flagged(tmp_path, panel):
    lines = [sam_line(f"r{n}", 0, converted()[:55], flag=0x400 * (n > 0)) for n in range(40)]
    found = features(write_reads(tmp_path / "a.bam", lines), **panel)
    assert [finding.message for finding in found.findings] == [
        "low depth: 0.4 molecules per CpG",
        "only 40% of the panel's CpGs are covered",
        "97.5% of fragments are duplicates",
    ]
    assert json.loads(json.dumps(found.attachments, allow_nan=False))["a"]["quality"]["reads"] == 40


def test_portable_options_need_no_other_file(simulated):
    path, options = simulated
    text = json.dumps(MethylationOptions(**options, preset="methyldackel", min_base_quality=7).portable())
    assert str(path.parent) not in text
    expected = values(path, **options, preset="methyldackel", min_base_quality=7)
    assert values(path, **json.loads(text)) == expected
    assert list(expected) == [f"region_{number}" for number in range(1, 7)]


def test_contig_spellings_are_one(tmp_path):
    path = write_reads(tmp_path / "a.bam", [sam_line("r", 0, converted([46]))], contig="1")
    options = write_reference(tmp_path, contig="1")
    options["regions"].write_text("Chr1\t45\t46\n")
    assert values(path, features="sites", **options) == {"chr1:46": 1}


@pytest.mark.parametrize(
    "text",
    [
        "chr1\t40\t55\tone\nchr1\t55\t90\ttwo\n",
        "\ufeffbrowser position chr1\r\ntrack name=x\r\n# note\r\nchr1\t40\t55\tone\r\n\r\nchr1\t55\t90\ttwo\r\n\r\n",
        "chr\tstart\tend\tamplicon\nchr1\t40\t55\tone\n# second pool\nchr1\t55\t90\ttwo",
        "chr1 40  55 one\nchr1   55 90 two \n",
        "Name;Chromosome;Start;End\none;1;40;55\ntwo;1;55;90\n",
        '"chr1",40,55,"one"\r"chr1",55,90,"two"\r',
        "chr1\t40\t55\tone\t0\t+\nchr1\t55\t90\ttwo\t0\t-\nchr1\t55\t90\ttwo\t0\t-\n",
    ],
)
def test_a_panel_as_people_save_it(tmp_path, panel, text):
    panel["regions"].write_bytes(text.encode())
    path = write_reads(tmp_path / "a.bam", [sam_line("r", 0, converted([46]))])
    assert values(path, **panel) == {"one": 0.5, "two": 0}


@pytest.mark.parametrize("kind", ["regions", "haplotypes"])
def test_depth_is_a_condition_and_a_thin_sample_has_its_own_code(tmp_path, panel, kind):
    for reads, expected in ((1, ["very-low-depth"]), (5, ["low-depth"]), (20, [])):
        lines = [sam_line(f"r{n}", 0, converted()) for n in range(reads)]
        found = features(write_reads(tmp_path / "a.bam", lines), features=kind, **panel)
        assert [finding.code for finding in found.findings] == expected
        assert (found.conditions.names, found.conditions.matrix.tolist()) == (["depth"], [[reads]])
    assert found.conditions.columns[0].annotations == {"flag_if": "lower", "tolerance": 3}


def test_deep_rows_outside_the_panel_do_not_hide_a_failed_sample(tmp_path):
    (tmp_path / "a.cov").write_text("chr1\t46\t46\t0\t0\t3\nchr2\t46\t46\t0\t0\t900\n")
    (tmp_path / "panel.bed").write_text("chr1\t0\t90\nchr1\t100\t190\nchr1\t200\t290\n")
    found = features(tmp_path / "a.cov", regions=tmp_path / "panel.bed")
    assert [finding.code for finding in found.findings] == ["low-depth", "panel-partly-covered"]


def test_the_read_groups_name_the_specimen(tmp_path, panel):
    groups = "@RG\tID:1\tSM:P 1\tLB:x\n@RG\tSM:P2\tID:2\n@RG\tID:3\tSM:P 1\n@RG\tID:4\n@CO\tSM:other\n"
    (tmp_path / "a.sam").write_text(f"@SQ\tSN:chr1\tLN:999\n{groups}{sam_line('r', 0, converted())}\n")
    assert features(tmp_path / "a.sam", **panel).attachments["a"]["specimen"] == {"names": ["P 1", "P2"]}


def test_a_genome_stays_out_of_the_card_and_the_scorers_sites_stand_in(tmp_path, panel, monkeypatch):
    monkeypatch.setattr(regions, "MOST_BASES", 100)
    (tmp_path / "a.cov").write_text("chr1\t46\t46\t75\t3\t1\nchr1\t47\t47\t0\t0\t4\nchr1\t54\t54\t50\t1\t1\n")
    trained = features(tmp_path / "a.cov", reference=panel["reference"])
    card = MethylationOptions(reference=panel["reference"]).portable()
    assert "panel" not in card
    with reading_for(trained.columns):
        assert values(tmp_path / "a.cov", **card) == {"chr1:46": 3 / 8, "chr1:53": 0.5}


def test_the_card_keeps_the_cpg_numbers_that_pat_files_need(tmp_path):
    options = write_reference(tmp_path, regions=[(50, 62), (70, 90), (100, 110)])
    (tmp_path / "a.pat").write_text("chr1\t1\tTCTTC\t2\n")
    card = MethylationOptions(**options).portable() | features(tmp_path / "a.pat", **options).settings
    assert values(tmp_path / "a.pat", **card) == {"chr1:51-62": 0.5, "chr1:71-90": 1}


@pytest.mark.parametrize("kind", ["sites", "regions", "comethylation", "depth"])
def test_the_extracted_csv_reads_back_to_the_same_features(simulated, tmp_path, kind):
    path, options = simulated
    raw = extract("methylation", path, options | {"features": kind})
    write_features(raw, tmp_path / "a.csv")
    again = extract("methylation", tmp_path / "a.csv", options | {"features": kind})
    assert again.columns == raw.columns
    np.testing.assert_array_equal(again.matrix, raw.matrix)
