"""BAM with MM and ML tags, against the specification, pysam's parser and modkit."""

import gzip
import random
from collections import Counter
from contextlib import suppress

import pandas as pd
import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodulekit import InputError
from tests.plugins.methylation.helpers import features, molecules, sam_line, values, write_reads, write_reference

GENOME = "ACGTCACGTTCGGA"
"""CpGs at 2, 7 and 11. Read forwards, its Cs are at 2, 5, 7 and 11; backwards, they face the Gs at 13, 12, 8 and 3."""


def read(folder, *tags, settings=None, **fields):
    lines = [sam_line(f"r{n}", 0, GENOME, tags=own, **fields) for n, own in enumerate(tags)]
    options = write_reference(folder, GENOME) | {"features": "sites"} | (settings or {})
    return features(write_reads(folder / "a.bam", lines), **options)


def calls(found):
    return "".join("." if beta != beta else str(round(beta)) for beta in found.matrix[0])


@pytest.mark.parametrize(
    ("tags", "flag", "expected"),
    [
        ("MM:Z:C+m,2; ML:B:C,200", 0, "010"),
        ("MM:Z:C+m.,2; ML:B:C,200", 0, "010"),
        ("MM:Z:C+m?,2; ML:B:C,200", 0, ".1."),
        ("Mm:Z:C+m?,2,0 Ml:B:C,127,128", 0, ".01"),
        ("MM:Z:C+m.; ML:B:C", 0, "000"),
        ("MM:Z:C+m?,1,1; ML:B:C,200,10", 16, "0.1"),
        ("MM:Z:C+m.,1; ML:B:C,200", 16, "001"),
        ("MM:Z:C+mh?,0,1,0; ML:B:C,10,200,90,90,30,30", 0, "110"),
        ("MM:Z:C+h?,0,1,0;C+m?,0,1,0; ML:B:C,200,90,30,10,90,30", 0, "110"),
        ("MM:Z:C+76792?,0;C+27551?,0,1; ML:B:C,200,10,10", 0, "10."),
        ("MM:Z:C+h?,0;C+m?,2; ML:B:C,200,10", 0, ".0."),
        ("MM:Z:A+a.,0,1;C+21839.,0;C+m.,3; ML:B:C,255,255,255,255", 0, "001"),
        ("MM:Z:C+fmc?,0,1; ML:B:C,200,10,10,10,200,10", 0, "01."),
        ("MM:Z:C+C?,3; ML:B:C,229", 0, "..1"),
        ("MM:Z:N+m?,6; ML:B:C,229", 0, ".1."),
        ("MM:Z:G-m?,1; ML:B:C,229", 0, ".1."),
        ("MM:Z:G-m?,0; ML:B:C,229", 16, "..1"),
        ("MM:Z:C+m?,0,1,0;G-m?,0,0,0; ML:B:C,250,250,5,250,5,5", 0, "1.0"),
    ],
)
def test_lists_mean_what_the_specification_says(tmp_path, tags, flag, expected):
    assert calls(read(tmp_path, tags, flag=flag)) == expected


def test_the_options_for_converted_reads_do_not_change_calls(tmp_path):
    tags, chosen = "MM:Z:C+m?,0,1,0; ML:B:C,250,150,5", {"chemistry": "taps", "directional": True}
    assert calls(read(tmp_path, "", tags, quality="#" * 14, settings=chosen)) == "110"
    assert calls(read(tmp_path, tags, settings={"min_call_probability": 0.8})) == "1.0"
    assert calls(read(tmp_path, tags, settings={"trim_read1": "2,0"})) == ".10"


@pytest.mark.parametrize(
    ("tags", "cigar"),
    [
        ("MM:Z:C+m,0; ML:B:C,200 MN:i:20", "14M"),
        ("MM:Z:C+m,0; ML:B:C,200 MN:i:20", "6H14M"),
        ("MM:Z:C+m,0; ML:B:C,200", "6H14M"),
        ("MM:Z:C+m,4; ML:B:C,200", "14M"),
        ("MM:Z:C+m,99999999999999999999999; ML:B:C,200", "14M"),
        ("MM:Z:C+m,0,0; ML:B:C,200", "14M"),
        ("MM:Z:C+m,0; ML:B:C,200,200", "14M"),
        ("MM:Z:C+m,-1; ML:B:C,200", "14M"),
    ],
)
def test_tags_that_do_not_fit_their_read_are_never_used(tmp_path, tags, cigar):
    with pytest.raises(InputError, match="do not fit their sequences"):
        read(tmp_path, tags, cigar=cigar)
    good = "MM:Z:C+m,3; ML:B:C,200 MN:i:14"
    found = read(tmp_path, tags, good, good, cigar=cigar)
    assert found.matrix.tolist() == [[0, 0, 1]]
    assert "unusable-modification-tags" in [finding.code for finding in found.findings]


@pytest.mark.parametrize("tags", ["MM:Z:A+a,0; ML:B:C,200", "MM:Z:C+h.,0; ML:B:C,200", "MM:Z:C+m?,0,1,0;"])
def test_reads_with_no_calls_of_5mc_are_not_unmethylated(tmp_path, tags):
    with pytest.raises(InputError, match="no calls of 5mC"):
        read(tmp_path, tags)


def test_a_list_with_no_probabilities_is_read_and_flagged(tmp_path):
    found = read(tmp_path, "MM:Z:C+m,2;")
    assert calls(found) == "010"
    assert "no-modification-probabilities" in [finding.code for finding in found.findings]


def test_a_read_of_more_operations_than_a_bam_record_holds(tmp_path):
    options = write_reference(tmp_path, "ACGT" * 35_000, [(139_990, 140_000)])
    cigar, tags = "4M1I" * 34_999 + "4M", "MM:Z:C+m.,34999; ML:B:C,255"
    path = write_reads(tmp_path / "a.bam", [sam_line("r", 0, ("ACGTA" * 35_000)[:-1], 0, tags, cigar)], 140_000)
    assert b"CGBI" in gzip.decompress(path.read_bytes())
    assert values(path, features="sites", **options) == {"chr1:139994": 0, "chr1:139998": 1}


def random_read(rng, genome, name):
    start, cigar = rng.randrange(300), [(rng.randint(1, 9), "S"), (rng.randint(1, 60), "M")]
    for _ in range(rng.randrange(6)):
        cigar += [(rng.randint(1, 4), rng.choice("ID")), (rng.randint(1, 60), "M")]
    bases, at = "", start
    for size, operation in cigar:
        bases += {"M": genome[at : at + size], "D": ""}.get(operation, "".join(rng.choices("ACGT", k=size)))
        at += size if operation in "MD" else 0
    reverse = rng.random() < 0.5
    cytosines = bases.count("G" if reverse else "C")
    ranks = sorted(rng.sample(range(cytosines), rng.randint(0, cytosines)))
    skips = "".join(f",{rank - before - 1}" for before, rank in zip([-1, *ranks], ranks, strict=False))
    scores = "".join(f",{rng.randrange(128)}" for _ in range(2 * len(ranks)))
    tags = f"MM:Z:C+hm{rng.choice('.?')}{skips}; ML:B:C{scores}"
    return sam_line(name, start, bases, 16 * reverse, tags, "".join(f"{size}{kind}" for size, kind in cigar))


def by_pysam(path, genome):
    found = Counter()
    with pysam.AlignmentFile(path) as bam:
        for record in bam:
            chances = Counter()
            for listed in record.modified_bases.values():
                chances.update({index: (score + 0.5) / 256 for index, score in listed})
            own, cytosine = [], "G" if record.is_reverse else "C"
            for index, at in record.get_aligned_pairs(matches_only=True):
                cpg = at - record.is_reverse
                is_called = index in chances or "?" not in record.get_tag("MM")
                if genome[cpg : cpg + 2] == "CG" and record.query_sequence[index] == cytosine and is_called:
                    own.append((f"chr1:{cpg + 1}", chances[index] >= 0.5))
            found[tuple(own)] += 1
    return {haplotype: count for haplotype, count in found.items() if haplotype}


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_haplotypes_equal_those_from_pysams_parser(tmp_path_factory, seed):
    folder, rng = tmp_path_factory.mktemp("case"), random.Random(seed)
    genome = "".join(rng.choices(["CG", "A", "C", "G", "T"], k=800))
    path = write_reads(folder / "a.bam", [random_read(rng, genome, f"r{n}") for n in range(20)])
    assert molecules(path, **write_reference(folder, genome))[0] == by_pysam(path, genome)


def test_mutated_tags_never_crash(tmp_path):
    rng = random.Random(0)
    options = write_reference(tmp_path, GENOME * 60)
    lines = [random_read(rng, GENOME * 60, f"r{n}") for n in range(3)]
    whole = gzip.decompress(write_reads(tmp_path / "a.bam", lines).read_bytes())
    for _ in range(300):
        content = bytearray(whole)
        content[whole.index(b"MMZ") + rng.randrange(60)] = rng.choice(b"\0\xff,;9+-?NBI")
        with pysam.BGZFile(str(tmp_path / "b.bam"), "wb0") as file:
            file.write(bytes(content))
        with suppress(InputError):
            assert all(0 <= beta <= 1 for beta in values(tmp_path / "b.bam", **options).values())


def test_real_reads_with_skipped_bases(reference_data):
    folder = reference_data / "data/formats/modbam"
    found = values(folder / "5mC_1_10reads.bam", reference=folder / "reference.fa.gz")
    assert len(found) == 47
    assert [found[f"chr1:{at}"] for at in (6937791, 6937852, 6938266)] == [7 / 10, 0, 6 / 7]


def test_real_reads_count_as_modkit_does(data):
    rows = pd.read_csv(data / "expected/ont_mm_ml.bedmethyl", sep="\t", header=None)
    with pysam.FastaFile(data / "reference/ont.fa.gz") as fasta:
        genome = fasta.fetch("oligo_1512_adapters").upper()
    rows["site"] = rows[1] + (rows[5] == "+")
    sums = rows[[genome[site - 1 : site + 1] == "CG" for site in rows["site"]]].groupby("site")[[9, 11]].sum()
    expected = {f"oligo_1512_adapters:{site}": modified / (twice / 2) for site, twice, modified in sums.itertuples()}
    found = values(data / "bam/ont_mm_ml.bam", reference=data / "reference/ont.fa.gz", min_mapping_quality=0)
    assert found == expected
