"""MetIDQ and WebIDQ exports, as text or as a workbook.

Below the header come rows of facts about each metabolite (its class, its LOD on each plate), labelled in
the last column before the metabolites; then a row per well. A text export goes on with other tables, such as
intensities and retention times.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit import Finding, InputError
from nodulekit.errors import listed
from nodulekit.tables import read_grid
from nodulekit.vocabulary import name_key, text_key
from nodulekit_metabolomics.assay import (
    PATIENT,
    POOL,
    Assay,
    Status,
    Well,
    is_pool,
    median_of_columns,
    read_cells,
)
from nodulekit_metabolomics.formats.workbooks import OUT_OF_RANGE, concentration_sheet, read_colours

HEADERS = ("Sample Type",)
NO_STATUS = "exported with no status, so a failed value cannot be told from a valid one"
_BANNER = re.compile(r"(?:Met|Web)IDQ(.*?)\[(.*?)\]", re.I)
_STATUS_WORDS = {
    "": Status.NOT_MEASURED,
    "valid": Status.VALID,
    "semiquant": Status.VALID,
    "<lod": Status.BELOW_LOD,
    "<lloq": Status.BELOW_LLOQ,
    ">uloq": Status.ABOVE_ULOQ,
}
Rows = dict[int, list[str]]
"""Cells by line number."""


def read_biocrates(path: Path, id_column: str | None = None) -> Assay:
    unit, header, rows = _concentration_table(path)
    keys = list(map(name_key, header))
    label = _label_column(path, keys, rows)
    facts = {line: row for line, row in rows.items() if _is_fact(row, keys.index("sampletype"), label)}
    rows = {line: row for line, row in rows.items() if line not in facts and any(row[label + 1 :])}
    classes = next((row for row in facts.values() if text_key(row[label]) == "class"), [""] * len(header))
    # A remark that was filled down a column also stands in the row of classes.
    classes = ["" if any(row[at] == kind for row in rows.values()) else kind for at, kind in enumerate(classes)]
    measured, notes = _metabolite_columns(path, header, classes, label)

    unit, limits = _limits(path, facts, label, measured, unit)
    values, shown = _numbers(path, rows, measured)
    stated = _status_words(rows, keys, measured, shown)
    if stated is None:
        stated = read_colours(path, list(rows), list(measured))
        if stated is not None and id_column is None and "samplebarcode" in keys:
            id_column = "Sample Bar Code"
            notes.append(f"{path}: samples are named by bar code; id_column chooses another column")
    if id_column and name_key(id_column) not in keys[: label + 1]:
        raise InputError(f"{path}: id_column {id_column!r} is not among {listed(header[: label + 1], 20)}")
    wells, findings = [_well(line, header[: label + 1], row, id_column) for line, row in rows.items()], []
    if stated is None:
        stated = np.where(values < median_of_columns(limits), Status.BELOW_LOD, shown)
        findings = [Finding(well.sample_id, NO_STATUS, code="no-cell-status") for well in wells]
    status = _settle(stated, shown, values)
    return Assay(
        str(path),
        wells,
        list(measured.values()),
        np.where(status == Status.FAILED, np.nan, values),
        status,
        unit,
        {name: " ".join(classes[at].split()) for at, name in measured.items() if classes[at]},
        {name: own[own > 0].tolist() for name, own in zip(measured.values(), limits.T, strict=True)},
        findings,
        notes,
    )


def _metabolite_columns(
    path: Path, header: list[str], classes: list[str], label: int
) -> tuple[dict[int, str], list[str]]:
    """Names by position, and notes. A column that someone added, such as a diagnosis, has no class or status."""
    keys = set(map(name_key, header))
    named = [at for at in range(label + 1, len(header)) if header[at] and not name_key(header[at]).endswith("status")]
    own = [at for at in named if classes[at] or name_key(f"{header[at]} Status") in keys] or named
    measured = {at: header[at] for at in own if "indicator" not in classes[at].lower()}
    if repeated := [name for name, count in Counter(measured.values()).items() if count > 1]:
        raise InputError(f"{path}: the column {listed(repeated)} occurs more than once; keep one of each")
    notes = [f"{path}: left out {len(own) - len(measured)} derived indicators"] if len(own) > len(measured) else []
    if added := sorted(set(named).difference(own)):
        notes.append(f"{path}: left out {len(added)} column(s) of no metabolite: {listed(header[at] for at in added)}")
    return measured, notes


def _numbers(path: Path, rows: Rows, measured: dict[int, str]) -> tuple[Any, Any]:
    cells, lines, names = (
        [[row[at] for at in measured] for row in rows.values()],
        [*rows],
        [*measured.values()],
    )
    return read_cells(cells, len(names), lambda row, at: f"{path}, row {lines[row]}, column {names[at]!r}")


def _concentration_table(path: Path) -> tuple[str | None, list[str], Rows]:
    """The banner's unit, the header, and the rows below it."""
    grid = read_grid(path, concentration_sheet(path), HEADERS)
    starts = [at for at, row in enumerate(grid) if "sampletype" in map(name_key, row[:60])]
    if any(_details_follow_metabolites(row) for row in grid[:60]):
        raise InputError(
            f"{path}: is a Biocrates export whose columns were moved; "
            "put the wells' details first, in their own order, or export it again"
        )
    if not starts:
        raise InputError(f"{path}: has no 'Sample Type' column; export it again with that column")
    banners = {at: found for at, row in enumerate(grid) if (found := _BANNER.search(" ".join(row[:3])))}
    wanted = [at for at, found in banners.items() if "concentration" in found[1].lower()]
    if banners and not wanted:
        raise InputError(f"{path}: holds {next(iter(banners.values()))[0]!r}; export the concentrations")
    if len(wanted) > 1 or (len(starts) > 1 and len(starts) > len(banners)):
        raise InputError(f"{path}: holds several tables of concentrations; save each as a file of its own")
    banner = wanted[0] if wanted else starts[0]
    start = min(starts, key=lambda at: abs(at - banner))
    first = max(start, banner if len(banners) > 1 else start) + 1
    end = min((at for at in banners if at > max(start, banner)), default=len(grid))
    header = grid[start]
    rows = {at + 1: grid[at] + [""] * (len(header) - len(grid[at])) for at in range(first, end)}
    for line, row in rows.items():
        if any(row[len(header) :]):
            raise InputError(f"{path}, row {line}: has more cells than the header; export it again")
    return banners[banner][2].strip() if wanted else None, header, rows


def _details_follow_metabolites(row: list[str]) -> bool:
    """Whether this is a header that has metabolites, or the label of their facts, before the wells' details."""
    keys = list(map(name_key, row))
    before = keys[: keys.index("sampletype")] if "sampletype" in keys else []
    has_metabolite = not {f"{key}status" for key in before if key}.isdisjoint(before)
    return has_metabolite or "measurementtime" in before or len(before) >= 60


def _label_column(path: Path, keys: list[str], rows: Rows) -> int:
    """The last column before the metabolites."""
    for row in list(rows.values())[:60]:
        for at, cell in enumerate(row[:60]):
            if re.fullmatch(r"class|LOD \(.*", cell, re.I) and at > keys.index("sampletype") and not row[at - 1]:
                return at
    if "measurementtime" in keys:
        return keys.index("measurementtime")
    raise InputError(f"{path}: cannot tell where the metabolites start; export it with the Class row")


def _is_fact(row: list[str], kind: int, label: int) -> bool:
    """A colour legend may stand beside the facts, in the columns of the wells' details."""
    if re.match(r"(class|lod|[ul]loq|op|q[13]|bio id)\b", row[label], re.I):
        return True
    return not any(row[: label + 1]) or bool(re.match(r"[<>]|valid", row[kind], re.I)) or not any(row[1:label])


def _limits(path: Path, facts: Rows, label: int, measured: dict[int, str], unit: str | None) -> tuple[str | None, Any]:
    """The unit, from the LOD rows if there is no banner; and each plate's LODs."""
    rows = {line: row for line, row in facts.items() if row[label].upper().startswith("LOD")}
    units = {line: found[1] for line, row in rows.items() if (found := re.search(r"\[(.+)\]", row[label]))}
    if unit is None and len(set(units.values())) > 1:
        raise InputError(f"{path}: mixes the units {listed(sorted(set(units.values())))}; export it in one unit")
    unit = unit or next(iter(units.values()), None)
    # Normalising to cell counts or tissue changes the values' unit, but not the limits'.
    rows = {line: row for line, row in rows.items() if units.get(line, unit) == unit}
    lods, _ = _numbers(path, rows, measured)
    # The kit's nominal LOD counts only for a metabolite that has no calculated one.
    calculated = np.array(["calc" in row[label].lower() for row in rows.values()], np.bool_)[:, None]
    return unit, np.where((lods > 0) & (calculated | ~(calculated & (lods > 0)).any(axis=0)), lods, np.nan)


def _well(line: int, header: list[str], row: list[str], id_column: str | None) -> Well:
    details = {name: cell for name, cell in zip(header, row, strict=False) if name}
    cell = {name_key(name): text for name, text in details.items()}
    identification = cell.get("sampleidentification") or cell.get("sampleid", "")
    sample_id = cell[name_key(id_column)] if id_column else identification or cell.get("samplebarcode", "")
    kind = text_key(cell["sampletype"]) or PATIENT
    described = (identification, *(cell.get(key, "") for key in ("group", "condition", "sampledescription")))
    if is_pool(kind) or (kind == PATIENT and any(map(is_pool, described))):
        kind = POOL
    plate = min(code.strip() for code in cell.get("platebarcode", "").split("|"))
    return Well(sample_id, f"row {line}", kind, plate, details)


def _status_words(rows: Rows, keys: list[str], measured: dict[int, str], shown: Any) -> Any:
    """The status columns, if any. An unknown word, such as `ISTD Out of Range`, is a failure."""
    position = {key: at for at, key in enumerate(keys)}
    columns = [position.get(name_key(f"{name} Status")) for name in measured.values()]
    if not any(columns):
        return None
    codes = {
        word: _STATUS_WORDS.get(re.sub(r"[\s.-]", "", word.lower()), Status.FAILED)
        for word in {row[at] for row in rows.values() for at in columns if at}
    }
    stated = [[codes[row[at]] if at else Status.NOT_MEASURED for at in columns] for row in rows.values()]
    return np.array(stated, np.int8).reshape(shown.shape)


def _settle(stated: Any, shown: Any, values: Any) -> Any:
    """The status that the export states, corrected by what each cell holds."""
    is_high = values > median_of_columns(np.where(stated == Status.VALID, values, np.nan))
    cases = [
        (shown == Status.FAILED) | (values < 0) & (stated != Status.BELOW_LOD),
        (stated == Status.NOT_MEASURED) & (shown == Status.VALID),  # a number of unknown status is not valid
        np.isin(stated, (Status.VALID, Status.NOT_MEASURED)),
        (stated == OUT_OF_RANGE) & is_high,
        stated == OUT_OF_RANGE,
    ]
    choices = [Status.FAILED, Status.FAILED, shown, Status.ABOVE_ULOQ, Status.BELOW_LLOQ]
    return np.select(cases, choices, stated).astype(np.int8)
