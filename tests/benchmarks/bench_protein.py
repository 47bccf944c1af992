"""Simulated exports of each platform, beside the usual way to read the same file."""

import csv
import hashlib
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import nodulekit
from tests.benchmarks.harness import cpu_time, show

SAMPLES, ASSAYS, PER_PLATE, PER_PANEL = 1000, 3000, 88, 375
TARGET = "0.5"


def simulated_export():
    """The 14 columns of Explore 3072, with 2% of the panels warned of and a tenth of values under the LOD."""
    rng = np.random.default_rng(0)
    sample, assay = np.divmod(np.arange(SAMPLES * ASSAYS), ASSAYS)
    plate, panel = sample // PER_PLATE, assay // PER_PANEL
    ids = [f"S{at:05}" if at % PER_PLATE else f"CONTROL_SAMPLE_{at}" for at in range(SAMPLES)]

    def named(pattern, codes):
        return pa.array([pattern.format(code) for code in range(codes.max() + 1)]).take(codes)

    def warned(where):
        return pa.array(["PASS", "WARN"]).take(where.astype(int))

    return pa.table(
        {
            "SampleID": pa.array(ids).take(sample),
            "Index": sample % PER_PLATE,
            "OlinkID": named("OID2{:04}", assay),
            "UniProt": named("P{:05}", assay),
            "Assay": named("SIM{}", assay),
            "MissingFreq": rng.random(ASSAYS).round(4)[assay],
            "Panel": named("Simulated_{}", panel),
            "Panel_Lot_Nr": named("B0440{}", panel),
            "PlateID": named("P{}", plate),
            "QC_Warning": warned(rng.random((SAMPLES, panel.max() + 1))[sample, panel] < 0.02),
            "LOD": rng.normal(-1.5, 0.5, (plate.max() + 1, ASSAYS)).round(4)[plate, assay],
            "NPX": rng.normal(size=len(sample)).round(4),
            "Normalization": named("Plate control", 0 * assay),
            "Assay_Warning": warned(rng.random((plate.max() + 1, ASSAYS))[plate, assay] < 0.002),
        }
    )


def bare_text(source):
    return pyarrow.csv.read_csv(
        source, pyarrow.csv.ReadOptions(use_threads=False), pyarrow.csv.ParseOptions(delimiter=";")
    )


def bare_zip(path):
    with zipfile.ZipFile(path) as archive:
        return bare_text(archive.open("npx.csv"))


def olink():
    with tempfile.TemporaryDirectory() as scratch:
        text, parquet, packed = (Path(scratch, f"npx.{suffix}") for suffix in ("csv", "parquet", "zip"))
        export = simulated_export()
        pyarrow.csv.write_csv(export, text, pyarrow.csv.WriteOptions(delimiter=";", quoting_style="none"))
        pyarrow.parquet.write_table(export, parquet)
        del export
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(text, text.name)
            archive.writestr("MD5_checksum.txt", hashlib.md5(text.read_bytes()).hexdigest())
        bare_reads = {
            text: bare_text,
            packed: bare_zip,
            parquet: lambda path: pyarrow.parquet.read_table(path, use_threads=False),
        }
        for path, bare in bare_reads.items():
            ours = cpu_time(lambda path=path: nodulekit.extract("protein", path, jobs=1))
            show(
                f"Olink, 1,000 x 3,000, {path.suffix[1:]}",
                ours,
                "pyarrow",
                cpu_time(lambda p=path, b=bare: b(p)),
                TARGET,
            )


def intensities(features, samples):
    return np.exp(np.random.default_rng(0).normal(8, 1, (features, samples))).round(1)


def write_adat(path, samples=500, reagents=7596):
    ids = [f"{10000 + at}-1" for at in range(reagents)]
    rows = [["^HEADER"], ["!AssayVersion", "v4.1"], ["^COL_DATA"], ["!Name", "SeqId", "Target", "Organism", "Type"]]
    rows += [["^ROW_DATA"], ["!Name", "PlateId", "SampleId", "SampleType"], ["^TABLE_BEGIN"]]
    facts = {"SeqId": ids, "Target": ids, "Organism": ["Human"] * reagents, "Type": ["Protein"] * reagents}
    rows += [["", "", "", name, *cells] for name, cells in facts.items()]
    rows.append(["PlateId", "SampleId", "SampleType", *[""] * (reagents + 1)])
    rows += [["P", f"s{at}", "Sample", "", *row] for at, row in enumerate(intensities(samples, reagents).tolist())]
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def write_dia_nn(path, samples=500, groups=8000):
    values = intensities(groups, samples)
    table = pd.DataFrame(np.where(values < 1000, np.nan, values), columns=[f"/runs/s{at}.raw" for at in range(samples)])
    names = [f"P{at:05}" for at in range(groups)]
    lines = pd.concat([pd.DataFrame({"Protein.Group": names, "Genes": names}), table], axis=1).to_csv(
        sep="\t", index=False
    )
    path.write_text("".join(line.rstrip("\t") + "\n" for line in lines.splitlines()))


def write_maxquant(path, samples=200, groups=5000):
    values = intensities(groups, samples).astype(int)
    kinds = {"Peptides": values % 9, "Intensity": values, "iBAQ": values, "LFQ intensity": values}
    columns = {f"{kind} s{at}": own[:, at] for kind, own in kinds.items() for at in range(samples)}
    table = pd.DataFrame({"Protein IDs": [f"P{at:05}" for at in range(groups)], **columns, "Reverse": ""})
    table.to_csv(path, sep="\t", index=False)


def write_xponent(path, wells=384, analytes=500):
    header = ["Location", "Sample", *(f"A{at}" for at in range(analytes)), "Total Events"]
    values = intensities(wells, analytes + 1).tolist()
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_ALL)
        writer.writerow(["Program", "xPONENT"])
        for kind in ("Median", "Net MFI", "Count", "Mean"):
            writer.writerows([[], ["DataType:", kind], header])
            writer.writerows([f"{at}(1,A{at})", f"Unknown{at}", *row] for at, row in enumerate(values))


def read_xponent_by_csv(path):
    with path.open(newline="") as stream:
        rows = list(csv.reader(stream))
    start = rows.index(["DataType:", "Median"]) + 2
    return np.array([row[2:] for row in rows[start : rows.index([], start)]], float)


def write_msd(path, samples=10_000, assays=10):
    sample, assay = np.divmod(np.arange(2 * samples * assays) // 2, assays)
    values = np.repeat(intensities(samples, assays).ravel(), 2)
    table = pd.DataFrame({"Sample": np.char.mod("U%05d", sample), "Assay": np.char.mod("IL-%d", assay), "Well": "A01"})
    table = table.assign(Dilution=2, Concentration=np.nan, Signal=values, Mean=values, CV=1.5)
    path.write_text("Plate_1\n" + table.assign(**{"Calc. Concentration": values}).to_csv(index=False))


def read_msd_by_pandas(path):
    return pd.read_csv(path, skiprows=1).pivot_table("Calc. Concentration", "Sample", "Assay")


def read_tabs(path, skipped=0):
    return pd.read_csv(path, sep="\t", skiprows=skipped)


PLATFORMS = {
    "SomaScan, 500 x 7,596": (write_adat, "pandas", lambda path: read_tabs(path, skipped=11)),
    "DIA-NN, 500 x 8,000": (write_dia_nn, "pandas", read_tabs),
    "MaxQuant, 200 x 5,000": (write_maxquant, "pandas", read_tabs),
    "Luminex, 384 x 500": (write_xponent, "csv", read_xponent_by_csv),
    "MSD, 10,000 x 10, in duplicate": (write_msd, "pandas", read_msd_by_pandas),
}


def other_platforms():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "export.txt")
        for job, (write, peer, read) in PLATFORMS.items():
            write(path)
            ours = cpu_time(lambda: nodulekit.extract("protein", path, jobs=1))
            show(job, ours, peer, cpu_time(lambda read=read: read(path)), TARGET)


def main():
    olink()
    other_platforms()


if __name__ == "__main__":
    main()
