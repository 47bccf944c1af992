"""Data files of SPSS, Stata and SAS, with their value labels and declared missing codes."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodulekit.errors import InputError
from nodulekit.files import read_bytes, stem
from nodulekit.tables.layout import build_table, require_size
from nodulekit.tables.names import text_key
from nodulekit.tables.numbers import NO_NUMBER
from nodulekit.tables.table import Table
from nodulekit.tables.workbooks import cell_text
from nodulekit.tables.workbooks.cells import PERCENTAGE

PROGRAMS = {"sav": "SPSS", "por": "SPSS", "dta": "Stata", "sas7bdat": "SAS", "xpt": "SAS"}
_MOST_CELLS_PER_BYTE = 1_000  # about the most that zlib packs
_STAND_IN = re.compile(r"-\d+|[6-9]{2,}")


def read_statistical(content: bytes, kind: str, path: Path) -> Table:
    """Codes become their labels, and a variable's label may state its unit."""
    import pyreadstat

    read = getattr(pyreadstat, "read_xport" if kind == "xpt" else f"read_{kind}")
    try:
        _, about = read(io.BytesIO(content), metadataonly=True, output_format="dict")
        require_size(str(path), about.number_rows or 0, about.number_columns)
        if (about.number_rows or 0) * about.number_columns > _MOST_CELLS_PER_BYTE * len(content):
            raise ValueError("it states more rows than it can hold")
        data, about = read(io.BytesIO(content), output_format="dict")
        labels = _catalog_labels(path, about) if PROGRAMS[kind] == "SAS" else about.variable_value_labels
        columns = [_column(name, values, about, labels.get(name, {})) for name, values in data.items()]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ArithmeticError, TypeError, ValueError) as error:
        cause = "its text is not in the encoding that it states" if isinstance(error, UnicodeError) else str(error)
        problem = f"{path}: not a readable {PROGRAMS[kind]} file ({cause[:80]!a})"
        raise InputError(f"{problem}; copy it again, or save it from {PROGRAMS[kind]} as CSV") from None
    if not columns:
        raise InputError(f"{path}: has no variables; export it again")
    descriptions = [about.column_names_to_labels.get(name) or "" for name in data]
    header = [name or "" for name in data]
    return build_table(str(path), header, columns, np.arange(len(columns[0])) + 1, {}, descriptions)


def _catalog_labels(path: Path, about: Any) -> dict[str, Mapping[Any, str]]:
    """SAS keeps value labels in a catalog beside the data: one of the same name, or its default, `formats`."""
    import pyreadstat

    catalogs = (path.with_name(f"{name}.sas7bcat") for name in (stem(path), "formats"))
    catalog = next((candidate for candidate in catalogs if candidate.is_file()), None)
    if catalog is None:
        return {}
    stored = pyreadstat.read_sas7bcat(io.BytesIO(read_bytes(catalog)), output_format="dict")[1].value_labels
    formats = {_format_name(name): labels for name, labels in stored.items()}
    used = {name: _format_name(own) for name, own in about.variable_to_label.items()}
    return {name: formats[own] for name, own in used.items() if own in formats}


def _format_name(written: str) -> str:
    """`SEXF` for `sexf6.`, which also gives a width."""
    return written.upper().rstrip("0123456789.")


def _column(name: str, values: list[Any], about: Any, labels: Mapping[Any, str]) -> pa.Array:
    first = next((value for value in values if value is not None), None)
    cells = pa.array(values, pa.float64() if isinstance(first, float) else None)  # inferring a type is slow
    if pa.types.is_floating(cells.type):
        if about.readstat_variable_types[name] == "float":  # 1.1 in four bytes is 1.100000024 in eight
            cells = cells.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
        if (about.original_variable_types[name] or "").startswith("PERCENT"):  # SAS shows 0.65 as 65%
            return pa.array([None if v is None else PERCENTAGE.show(v) for v in cells.to_pylist()], pa.string())
        if pc.all(pc.and_(pc.equal(cells, pc.floor(cells)), pc.less(pc.abs(cells), 1e16))).as_py():
            cells = cells.cast(pa.int64())  # or a long id would be written with an exponent
    elif not (pa.types.is_integer(cells.type) or cells.type == pa.string()):
        return pa.array([None if cell is None else cell_text(cell) for cell in cells.to_pylist()], pa.string())
    return _labelled(cells, labels) if labels else cells


def _labelled(cells: pa.Array, labels: Mapping[Any, str]) -> pa.Array:
    """Codes as their labels. A measurement keeps its numbers, but for stand-ins such as 999 for `not measured`."""
    encoded = cells.dictionary_encode()
    codes = encoded.dictionary.to_pylist()
    levels = {code for code, label in labels.items() if not _stands_in(code, label)}
    is_measured = len(levels) < 2 or len(set(codes) - set(labels)) > len(levels)
    texts = []
    for code in codes:
        text = cell_text(code)
        if code in labels and not (is_measured and code in levels):
            text = _without_code(labels[code], text)
        texts.append(text)
    return pa.array(texts, pa.string()).take(encoded.indices)


def _without_code(label: str, code: str) -> str:
    """`male` for `1. male`, `1 = male`, `1 - male` or `(1) male`."""
    return re.sub(rf"^[(\[]?{re.escape(code)}(\. |\s*[-=:)\]]\s*)(?=[^\d\s])", "", label)


def _stands_in(code: Any, label: str) -> bool:
    """Whether the code is there in place of a value."""
    if cell_text(code) in re.findall(r"-?\d+", label):  # 89 for `89 or older`
        return False
    return bool(_STAND_IN.fullmatch(cell_text(code))) or text_key(label) in NO_NUMBER - {"none"}
