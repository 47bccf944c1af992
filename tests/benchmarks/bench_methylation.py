"""Each reader beside the usual one, and the read transformer beside one that is fed every read.

    python -m tests.benchmarks.bench_methylation [reads] [modified] [arrays] [transformer]

Inputs are made once, under .peers/methylation.
"""

import gc
import resource
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pysam

from nodulekit import Feature, Records
from nodulekit_methylation.extraction import extract
from nodulekit_methylation.options import MethylationOptions
from nodulekit_methylation.simulation import make_assay, write_bam
from tests.benchmarks.harness import NODULEKIT, PEERS, cpu_time, from_debian, reference_data, run, show
from tests.plugins.methylation.helpers import stacked

REGIONS, SAMPLES, DEPTH = 1656, 300, 300
FILTERS = {"umi": "RX", "trim_read2": "2,0"}
"""Beside the default filters on mapping quality, base quality, pairing and conversion."""
# A child's peak memory starts at its parent's, so a small process goes in between.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"""


def simulated(folder, molecules=302):
    """Every read is on the panel, with two tags and three quality values: little to inflate, much to do."""
    rng = np.random.default_rng(0)
    assay = make_assay(REGIONS, rng)
    assay.write(folder)
    write_bam(folder / "reads.bam", assay, 0.05, molecules, rng, read_length=150, copies=2)


def simulated_deeper(folder):
    simulated(folder, 10 * 302)


def real(folder):
    """Real Bismark reads, repeated over 96 contigs and given UMIs; the panel is their deepest 4 kb tiles."""
    data, rng = reference_data() / "data/methylation", np.random.default_rng(0)
    with pysam.AlignmentFile(data / "bam/capture_bismark.bam") as bam:
        reads = list(bam)
    with pysam.FastaFile(data / "reference/capture.fa.gz") as fasta:
        genome = fasta.fetch("chrREF")
    contigs = [f"copy{number}" for number in range(96)]
    (folder / "reference.fa").write_text("".join(f">{contig}\n{genome}\n" for contig in contigs))
    tiles = np.argsort(-np.bincount([read.reference_start // 4000 for read in reads]))[:18] * 4000
    rows = [f"{contig}\t{start}\t{start + 4000}\n" for start in tiles for contig in contigs]
    (folder / "panel.bed").write_text("".join(rows[:REGIONS]))
    umis = {read.query_name: "".join(rng.choice(list("ACGT"), 8)) for read in reads}
    for read in reads:
        read.set_tag("RX", umis[read.query_name])
    header = {"HD": {"SO": "coordinate"}, "SQ": [{"SN": contig, "LN": len(genome)} for contig in contigs]}
    with pysam.AlignmentFile(folder / "reads.bam", "wb", header=header) as bam:
        reads = [pysam.AlignedSegment.from_dict(r.to_dict() | {"ref_name": contigs[0]}, bam.header) for r in reads]
        for number in range(len(contigs)):
            for read in reads:
                read.reference_id = read.next_reference_id = number
                bam.write(read)


def prepared(make):
    folder = PEERS / "methylation" / make.__name__
    if not (folder / "ready").exists():
        folder.mkdir(parents=True, exist_ok=True)
        make(folder)
        pysam.faidx(str(folder / "reference.fa"))
        (folder / "ready").touch()
    return folder


def settings_for(folder):
    return {"regions": folder / "panel.bed", "reference": folder / "reference.fa", **FILTERS}


def bench_reads():
    from_debian("samtools")
    for make in (real, simulated, simulated_deeper):
        folder = prepared(make)
        bam, settings = folder / "reads.bam", settings_for(folder)
        options, ours, floor = MethylationOptions(**settings), [], []
        for _ in range(6):  # in turns, so that both meet the same load; the first also reads the panel
            ours.append(cpu_time(partial(extract, [bam], options), repeats=1))
            floor.append(run("samtools", "view", "-c", bam))
        job = f"{int(floor[0].stdout) / 1e6:.1f} million {'real' if make is real else 'simulated'} reads"
        show(job, min(ours), "`samtools view -c`", min(done.cpu for done in floor), "0.67")
        flags = [f"--set={name}={value}" for name, value in settings.items()]
        whole = run(sys.executable, "-Sc", PEAK, NODULEKIT, "extract", "methylation", bam, *flags, "--jobs=1")
        show(f"The same as a command, {whole.stdout.split()[-1]} MB", whole.cpu)


def in_turns(ours, theirs, rounds=3):
    """The best CPU time of each, after a first call that loads and compiles."""
    ours()
    return np.min([(cpu_time(ours, repeats=1), cpu_time(theirs, repeats=1)) for _ in range(rounds)], axis=0)


def bench_modified(copies=500):
    """Ten real nanopore reads of about 9 kb, repeated. pysam only parses their tags."""
    data = reference_data() / "data/formats/modbam"
    options = MethylationOptions(reference=data / "reference.fa.gz")

    def by_pysam(path):
        with pysam.AlignmentFile(path) as bam:
            return sum(len(read.modified_bases) for read in bam)

    with tempfile.TemporaryDirectory() as folder, pysam.AlignmentFile(data / "5mC_1_10reads.bam") as source:
        path, reads = Path(folder, "reads.bam"), list(source)
        with pysam.AlignmentFile(path, "wb", template=source) as bam:
            for read in reads * copies:
                bam.write(read)
        ours, theirs = in_turns(partial(extract, [path], options), partial(by_pysam, path))
    show(f"{len(reads) * copies:,} nanopore reads with MM and ML", ours, "pysam's `modified_bases`", theirs, "0.5")


def array_tables(rng):
    """Each one's title, header and columns."""
    probes, samples = [f"cg{number:08}" for number in range(100_000)], [f"S{number}" for number in range(48)]
    pairs = [
        column
        for _ in samples
        for column in (rng.random(len(probes)).round(5), (rng.random(len(probes)) ** 2000).round(5))
    ]
    genomestudio = [f"{sample}.{kind}" for sample in samples for kind in ("AVG_Beta", "Detection Pval")]
    geo = [name for sample in samples for name in (sample, "Detection Pval")]
    yield "GenomeStudio, 100,000 probes by 48 samples", ["TargetID", *genomestudio], [probes, *pairs]
    yield "GEO, the same", ["ID_REF", *geo], [probes, *pairs]
    genes = [[f"GENE{number}" for number in range(16_000)], np.arange(16_000)]
    header = ["Hugo_Symbol", "Entrez_Gene_Id", *(f"S{number}-01" for number in range(200))]
    yield "cBioPortal, 16,000 genes by 200 samples", header, [*genes, *rng.random((200, 16_000)).round(6)]


def bench_arrays():
    gc.set_threshold(50_000)  # as the command does
    for job, header, columns in array_tables(np.random.default_rng(0)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "betas.txt")
            pd.DataFrame(dict(enumerate(columns))).to_csv(path, sep="\t", index=False, header=header)
            ours, theirs = in_turns(
                partial(extract, [path], MethylationOptions()), partial(pd.read_csv, path, sep="\t")
            )
        show(job, ours, "`pandas.read_csv`", theirs, "0.5")


def simulated_cohort():
    """As from the simulated BAMs: 14 CpGs a region, fragments that end anywhere, and 1% of calls lost."""
    rng, y, tables = np.random.default_rng(0), np.arange(SAMPLES) % 2, []
    region, background = np.repeat(np.arange(REGIONS), DEPTH), rng.uniform(0.01, 0.06, REGIONS)
    bits = 1 << np.arange(14)
    for label in y:
        tumour = (rng.random(len(region)) < 0.02 * label) & (region % 3 == 0)
        offset = rng.integers(-12, 13, len(region))
        draws = rng.random((len(region), 14), np.float32)
        covered = (draws < 0.99) @ bits & np.where(offset < 0, 0x3FFF >> -offset, 0x3FFF << offset)
        methylated = (draws < np.where(tumour, 0.85, background[region])[:, None]) @ bits & covered
        keys, count = np.unique((region << 28 | covered << 14 | methylated)[covered > 0], return_counts=True)
        covered, methylated = keys >> 14 & 0x3FFF, keys & 0x3FFF
        first = np.frexp(covered & -covered)[1] - 1
        columns = {
            "region": keys >> 28,
            "first": first,
            "covered": covered >> first,
            "methylated": methylated >> first,
        }
        small = {name: column.astype(np.int16) for name, column in columns.items()}
        tables.append(Records(1, np.zeros(0, int), small, count))
    X = stacked(tables)
    return replace(X, columns={name: column.astype(int) for name, column in X.columns.items()}), y


def bench_transformer():
    import torch

    from nodulekit.steps import Context
    from nodulekit_methylation.steps import network
    from nodulekit_methylation.steps.malignancy import MalignancyScore
    from nodulekit_methylation.steps.tokens import Reads, distinct_reads

    torch.set_num_threads(1)
    X, y = simulated_cohort()
    table = 48 * len(X.count) / 2**20
    regions = Feature(name="region", categories=tuple(map(str, range(REGIONS))), annotations={"cpgs": [14] * REGIONS})
    step, context = (
        MalignancyScore(device="cpu"),
        replace(
            Context.for_arrays(np.zeros((len(y), 0)), y),
            features=(regions, *(Feature(name=name) for name in Reads._fields[1:])),
        ),
    )
    distinct = len(distinct_reads(X)[0].region)  # this also compiles the kernel
    ours = cpu_time(lambda: step.fit(X, y, context), repeats=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    # Every read would take an hour. Its cost is linear, so train on a fair sample and score it, as a fit does.
    rows = np.random.default_rng(0).choice(len(X.count), 1_000_000, p=X.count / X.count.sum())
    reads, labels = Reads(*X.columns.values()).take(rows), 1.0 * y[X.sample_index[rows]]
    sample = cpu_time(
        lambda: network.train(reads, 1 - labels, labels, network.Shape(REGIONS), step.epochs, 0, "cpu").logits(reads), 1
    )
    show(f"One transformer fit, {peak:.0f} MB", ours, "fed every read", sample * X.count.sum() / len(rows), "20")
    print(f"The transformer's cohort: {X.count.sum():,} reads, {distinct:,} distinct, {table:.0f} MB of records.")


if __name__ == "__main__":
    jobs = {"reads": bench_reads, "modified": bench_modified, "arrays": bench_arrays, "transformer": bench_transformer}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
