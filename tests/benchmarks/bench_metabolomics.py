"""Simulated peak tables of 300 samples by 10,000 peaks, beside pandas' bare read of the same file."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import nodulekit
from tests.benchmarks.harness import cpu_time, show

SAMPLES, PEAKS = 300, 10_000
TARGET = "0.5"


def mzmine(areas):
    peaks = pd.DataFrame({"row ID": areas.index, "row m/z": 100 + areas.index / 9, "row retention time": 3.2})
    return pd.concat([peaks, areas.add_suffix(".mzML Peak area")], axis=1).to_csv(index=False)


def mztab(areas):
    facts = "".join(f"MTD\tassay[{at + 1}]\t{name}\n" for at, name in enumerate(areas))
    cells = areas.set_axis([f"abundance_assay[{at + 1}]" for at in range(SAMPLES)], axis=1)
    molecules = {"SMH": "SML", "SML_ID": areas.index, "SMF_ID_REFS": areas.index, "chemical_name": "null"}
    peaks = {"SFH": "SMF", "SMF_ID": areas.index, "exp_mass_to_charge": 100.5, "retention_time_in_seconds": 240}
    tables = (pd.concat([pd.DataFrame(own), cells], axis=1).to_csv(sep="\t", index=False) for own in (molecules, peaks))
    return f"MTD\tmzTab-version\t2.0.0-M\n{facts}\n" + "\n".join(tables)


def read_mztab_by_pandas(path):
    with path.open() as stream:
        molecules = "".join(line for line in stream if line.startswith(("SMH", "SML")))
    return pd.read_csv(io.StringIO(molecules), sep="\t")


def samples_in_columns(areas):
    header, rows = areas.rename(index="M{}".format).to_csv(index_label="Sample").split("\n", 1)
    return f"{header}\nLabel{',0,1' * (SAMPLES // 2)}\n{rows}"


def samples_in_rows(areas):
    table = areas.rename(index="M{}".format).T
    table.insert(0, "Label", ["benign", "cancer"] * (SAMPLES // 2))
    return table.to_csv(index_label="Sample")


FORMATS = {
    "MZmine": (mzmine, pd.read_csv),
    "mzTab-M": (mztab, read_mztab_by_pandas),
    "MetaboAnalyst, samples in columns": (samples_in_columns, pd.read_csv),
    "MetaboAnalyst, samples in rows": (samples_in_rows, pd.read_csv),
}


def main():
    values = np.exp(np.random.default_rng(0).normal(10, 1, (PEAKS, SAMPLES))).round(3)
    areas = pd.DataFrame(values, columns=[f"s{at}" for at in range(SAMPLES)])
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "peaks.txt")
        for name, (make, read) in FORMATS.items():
            path.write_text(make(areas))
            ours = cpu_time(lambda: nodulekit.extract("metabolomics", path, jobs=1))
            show(f"{name}, 300 x 10,000", ours, "pandas", cpu_time(lambda read=read: read(path)), TARGET)


if __name__ == "__main__":
    main()
