"""A damaged file or a wrong setting is an error, never a crash or a plausible number."""

import gzip
import random
from contextlib import suppress

import pysam
import pytest

from nodulekit import InputError
from nodulekit_methylation.options import MethylationOptions
from tests.plugins.methylation.helpers import GENOME, converted, features, sam_line, values, write_reads


def compress(path, content):
    with pysam.BGZFile(str(path), "wb0") as file:
        file.write(bytes(content))
    return path


@pytest.fixture(scope="module")
def inflated(simulated):
    """The header and first records of a simulated BAM, and where each record starts."""
    content = gzip.decompress(simulated[0].read_bytes())
    starts = [content.index(b"SIM:1") - 36]
    while len(starts) <= 150:
        starts.append(starts[-1] + 4 + int.from_bytes(content[starts[-1] : starts[-1] + 4], "little"))
    return content[: starts.pop()], starts


def test_every_truncation_is_refused(simulated, tmp_path):
    path, options = simulated
    content = path.read_bytes()
    for size in (
        0,
        1,
        10,
        30,
        200,
        len(content) // 2,
        len(content) - 29,
        len(content) - 28,
        len(content) - 1,
    ):
        (tmp_path / "cut.bam").write_bytes(content[:size])
        with pytest.raises(InputError, match=r"cut\.bam"):
            features(tmp_path / "cut.bam", **options)


def test_a_flipped_compressed_bit_is_refused_or_harmless(simulated, tmp_path):
    (path, options), rng, refused = simulated, random.Random(0), 0
    expected = values(path, **options)
    for _ in range(30):
        content = bytearray(path.read_bytes())
        content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        (tmp_path / "flipped.bam").write_bytes(content)
        try:
            assert values(tmp_path / "flipped.bam", **options) == expected
        except InputError:
            refused += 1
    assert refused > 25


@pytest.mark.parametrize(
    ("offset", "replacement"),
    [
        (0, b"\xff\xff\xff\xff"),  # the record's size
        (0, b"\xff\xff\xff\x7f"),
        (0, b"\x10\0\0\0"),
        (4, b"\x09\0\0\0"),  # contig
        (8, b"\xf0\xff\xff\xff"),  # position
        (12, b"\0"),  # length of the name
        (12, b"\xff"),
        (16, b"\xff\xff"),  # CIGAR operations
        (20, b"\xff\xff\xff\x7f"),  # length of the sequence
        (20, b"\xff\xff\xff\xff"),
        (20, b"\x50\0\0\0"),
        (-1, b"A"),  # the last tag's terminator, in the record before
        (-10, b"B"),  # its type
        (-10, b"?"),
    ],
)
def test_each_length_in_a_record_is_checked(simulated, inflated, tmp_path, offset, replacement):
    content, at = bytearray(inflated[0]), inflated[1][5] + offset
    content[at : at + len(replacement)] = replacement
    with pytest.raises(InputError, match=r"damaged.*record [56]\b"):
        features(compress(tmp_path / "a.bam", content), **simulated[1])


def test_mutated_records_never_crash(simulated, inflated, tmp_path):
    """With NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, any access out of bounds fails this too."""
    rng, read = random.Random(0), 0
    for _ in range(500):
        content = bytearray(inflated[0])
        for _ in range(rng.randint(1, 3)):
            at = rng.choice([rng.choice(inflated[1]) + rng.randrange(-20, 64), rng.randrange(len(content))])
            content[at : at + rng.choice([1, 1, 1, 1, 0, 2])] = bytes([rng.choice([0, 127, 255, rng.randrange(256)])])
        with suppress(InputError):
            found = values(compress(tmp_path / "a.bam", content), features="sites", **simulated[1])
            assert all(0 <= beta <= 1 for beta in found.values())
            read += 1
    assert 50 < read < 450


def test_a_shifted_reference_is_refused(simulated, tmp_path):
    path, options = simulated
    (tmp_path / "other.fa").write_text(options["reference"].read_text().replace("\n", "\nACTGACT", 1))
    with pytest.raises(InputError, match="genome build"):
        features(path, regions=options["regions"], reference=tmp_path / "other.fa")


@pytest.mark.parametrize(
    ("bed", "message"),
    [
        ("chrSim\t1000\t1200", "no CpG in the panel"),
        ("chr9\t3000\t3100", "no contig 'chr9'"),
        ("chrSim\t900000\t900100", "beyond the end"),
        ("chrSim\t3100\t3000", "row 1, column 3"),
        ("", "no rows"),
        ("chrSim\t3000\t", "column 3 is needed"),
    ],
)
def test_a_wrong_panel_is_refused(simulated, tmp_path, bed, message):
    (tmp_path / "panel.bed").write_text(bed)
    with pytest.raises(InputError, match=message):
        features(simulated[0], regions=tmp_path / "panel.bed", reference=simulated[1]["reference"])


@pytest.mark.parametrize(
    ("lines", "settings", "message"),
    [
        ([], {}, "none of its 0 reads"),
        ([sam_line("r", 5000, "ACGT")], {}, "lies in the panel"),
        ([sam_line("r", 0, converted(), mapq=0)], {}, "passes the filters"),
        ([sam_line("r", 0, converted()[:20])], {}, "covers a CpG"),
        ([sam_line("r", 0, converted())], {"chemistry": "taps"}, "contradicts the chemistry"),
        ([sam_line("r", 0, GENOME)], {"chemistry": "EM-seq"}, "contradicts the chemistry"),
        ([sam_line("r", 0, GENOME)], {"preset": "methyldackel"}, "contradicts the chemistry"),
        ([sam_line("r", 0, "=" * 100)], {}, "calmd"),
        (
            [sam_line(f"r{n}", 0, converted(), tags="XG:Z:CT RX:Z:ACGT") for n in range(60)],
            {},
            "nearly constant",
        ),
        ([sam_line("r", 0, converted())], {"umi": "RX"}, "no UMI"),
        ([sam_line("r", 0, converted())], {"reference": None}, "reference"),
        ([sam_line("r", 0, converted())], {"min_depth": 100, "features": "sites"}, "min_depth"),
    ],
)
def test_unusable_reads_are_refused_by_cause(tmp_path, panel, lines, settings, message):
    with pytest.raises(InputError, match=message):
        features(write_reads(tmp_path / "a.bam", lines), **panel | settings)


def test_reads_on_other_contigs_are_refused(tmp_path, panel):
    with pytest.raises(InputError, match="none of the panel's contigs"):
        features(write_reads(tmp_path / "a.bam", [sam_line("r", 0, converted())], contig="chr2"), **panel)


@pytest.mark.parametrize("settings", [{"umi": "ACGT"}, {"umi": "("}, {"window": 2}, {"preset": "x"}, {"regionz": 1}])
def test_wrong_options_are_refused(settings):
    with pytest.raises(ValueError, match="validation error"):
        MethylationOptions(**settings)
