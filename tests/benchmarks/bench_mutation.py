"""Extraction from a VCF of 100,000 records, beside cyvcf2 merely iterating over it."""

import gzip
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import cyvcf2

from nodulekit_mutation.features import extract
from nodulekit_mutation.options import MutationOptions
from tests.benchmarks.harness import NODULEKIT, cpu_time, reference_data, run, show

RECORDS = 100_000
SOURCES = {
    "Mutect2, VEP": ("mutect2_vep.vcf", "big.vcf"),
    "Mutect2, VEP, gzip": ("mutect2_vep.vcf", "big.vcf.gz"),
    "Strelka2, SnpEff": ("strelka2_snpeff.vcf.gz", "big.vcf"),
    "VarDict, SnpEff": ("vardict_snpeff.vcf.gz", "big.vcf"),
    "Merged callers, VEP with every field": ("hcc1395_vep_sift_polyphen.vcf.gz", "big.vcf"),
    "LoFreq, ANNOVAR": (None, "big.vcf"),
}
BARE_READ = "import sys, cyvcf2; sum(1 for _ in cyvcf2.VCF(sys.argv[1]))"


def enlarge(source, target):
    """A real file's records over and over, each at a position of its own."""
    content = source.read_bytes()
    lines = (gzip.decompress(content) if source.suffix == ".gz" else content).splitlines(keepends=True)
    records = [line.split(b"\t", 2) for line in lines if not line.startswith(b"#")]
    with gzip.open(target, "wb", 3) if target.suffix == ".gz" else target.open("wb") as stream:
        stream.writelines(line for line in lines if line.startswith(b"#"))
        for number, (chrom, _, rest) in enumerate(islice(cycle(records), RECORDS), start=1):
            stream.write(b"%s\t%d\t%s" % (chrom, 10 * number, rest))


def lofreq_with_annovar(folder):
    """ANNOVAR's real rows, as the VCF that it would have made of LoFreq's calls."""
    header, *rows = (reference_data() / "data/mutation/refgene.hg19_multianno.txt").read_text().splitlines()
    keys = header.split("\t")[5:10]
    lines = [
        "##fileformat=VCFv4.2",
        *(f'##INFO=<ID={key},Number=.,Type=String,Description="">' for key in ("DP", "DP4", *keys)),
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO",
    ]
    for cells in (row.replace(";", "\\x3b").replace("=", "\\x3d").replace(" ", "_").split("\t") for row in rows):
        info = ";".join(f"{key}={cell}" for key, cell in zip(keys, cells[5:10], strict=True))
        lines.append(f"{cells[0]}\t{cells[1]}\t.\tC\tT\t90\tPASS\tDP=2000;DP4=980,980,20,20;{info}")
    path = Path(folder, "lofreq.vcf")
    path.write_text("\n".join(lines) + "\n")
    return path


def main():
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    for title, (source, name) in SOURCES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            enlarge(reference_data() / "data/mutation" / source if source else lofreq_with_annovar(folder), path)
            ours = cpu_time(lambda path=path: extract([path], MutationOptions()))
            theirs = cpu_time(lambda path=path: sum(1 for _ in cyvcf2.VCF(str(path))))
            show(f"{title} ({path.stat().st_size >> 20} MiB)", ours, "cyvcf2", theirs, "0.5")
            if title == next(iter(SOURCES)):
                ours = min(run(NODULEKIT, "extract", "mutation", path).cpu for _ in range(3))
                theirs = min(run(sys.executable, "-c", BARE_READ, path).cpu for _ in range(3))
                show(f"{title}, as a command with its start-up", ours, "cyvcf2", theirs)


if __name__ == "__main__":
    main()
