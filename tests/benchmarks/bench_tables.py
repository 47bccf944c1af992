"""The table reader on each format, beside the usual way to get that file into pandas."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import xlwt

from nodulekit.tables import read_table
from tests.benchmarks.harness import cpu_time, show
from tests.workbooks import ods_cell, write_ods

GOAL = "0.5"
NUMBERS = 8
SEX = {1: "male", 2: "female"}


def simulated(rows):
    """An id, a coded category and eight measurements."""
    rng = np.random.default_rng(0)
    measures = {f"x{at}": rng.lognormal(2, 1, rows).round(2) for at in range(NUMBERS)}
    return pd.DataFrame({"id": [f"N{at:07}" for at in range(rows)], "sex": rng.integers(1, 3, rows), **measures})


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for row, cells in enumerate([list(frame), *frame.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(str(path))


def write_opendocument(frame, path):
    rows = ("".join(map(ods_cell, cells)) for cells in [list(frame), *frame.to_numpy().tolist()])
    write_ods(path, "".join(f"<table:table-row>{row}</table:table-row>" for row in rows))


def write_cbioportal(frame, path):
    frame = frame.rename(columns={"id": "PATIENT_ID"})
    remarks = [list(frame), list(frame), ["STRING"] + ["NUMBER"] * (NUMBERS + 1), ["1"] * (NUMBERS + 2)]
    path.write_text("".join("#" + "\t".join(row) + "\n" for row in remarks) + frame.to_csv(sep="\t", index=False))


def write_redcap(frame, path):
    export = frame.rename(columns={"id": "record_id"}).assign(redcap_event_name="baseline_arm_1", form_complete=2)
    export.to_csv(path, index=False)


def write_chinese(frame, path):
    frame.assign(sex=frame["sex"].map({1: "男", 2: "女"})).to_csv(path, index=False, encoding="gb18030")


FORMATS = [
    ("t.csv", 1_000_000, lambda frame, path: frame.to_csv(path, index=False), "pandas", pd.read_csv),
    ("gb18030.csv", 100_000, write_chinese, "pandas", lambda path: pd.read_csv(path, encoding="gb18030")),
    ("cbioportal.txt", 100_000, write_cbioportal, "pandas", lambda path: pd.read_csv(path, sep="\t", skiprows=4)),
    ("redcap.csv", 100_000, write_redcap, "pandas", pd.read_csv),
    (
        "t.sav",
        100_000,
        lambda frame, path: pyreadstat.write_sav(frame, path, variable_value_labels={"sex": SEX}),
        "pandas (pyreadstat)",
        pd.read_spss,
    ),
    (
        "t.dta",
        100_000,
        lambda frame, path: frame.to_stata(path, write_index=False, value_labels={"sex": SEX}),
        "pyreadstat",
        lambda path: pyreadstat.read_dta(path, apply_value_formats=True),
    ),
    ("t.sas7bdat", 100_000, pyreadstat.write_sas7bdat, "pyreadstat", pyreadstat.read_sas7bdat),
    ("t.xpt", 100_000, pyreadstat.write_xport, "pyreadstat", pyreadstat.read_xport),
    ("t.xlsx", 10_000, lambda frame, path: frame.to_excel(path, index=False), "pandas (openpyxl)", pd.read_excel),
    ("t.xls", 10_000, write_xls, "pandas (xlrd)", pd.read_excel),
    ("t.ods", 10_000, write_opendocument, "pandas (calamine)", lambda path: pd.read_excel(path, engine="calamine")),
]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for name, rows, write, peer, read in FORMATS:
            path = Path(scratch, name)
            write(simulated(rows), path)
            ours = cpu_time(lambda path=path: read_table(path))
            theirs = cpu_time(lambda path=path, read=read: read(path))
            goal = "" if path.suffix == ".ods" else GOAL  # calamine tells no formats or errors, and has no limit
            show(f"Read {name.removeprefix('t.')}, {rows:,} x {NUMBERS + 2}", ours, peer, theirs, goal)


if __name__ == "__main__":
    main()
