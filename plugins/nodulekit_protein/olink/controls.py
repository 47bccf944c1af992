"""Which rows of an export are controls, and not patients' proteins."""

import re
from fnmatch import fnmatchcase

import numpy as np

from nodulekit import InputError
from nodulekit.errors import listed
from nodulekit.schema import Bools
from nodulekit.tables import Table
from nodulekit.vocabulary import spelling_key
from nodulekit_protein.olink import columns
from nodulekit_protein.options import ProteinOptions

# A bare `Control 12` or `NC1` is left alone: case-control studies name their patients so.
_CONTROL_ID = re.compile(
    r"(control|ctrl)sample|(sample|plate|neg|negative|pos|positive)(control|ctrl)|^(plate\d+)?(ipc|calibrator|blank)\d*$"
)
_DOUBTFUL_ID = re.compile(rf"{_CONTROL_ID.pattern}|^(control|ctrl|neg|pos|[nps]c|qc)\d*$")
_CONTROL_TYPE = re.compile(r"control|ctrl|calibrator|^(ipc|blank|empty|notused)$")
_PATIENT_TYPES = ("sample", "bridge", "bridgesample", "bridgingsample")
_CONTROL_ASSAY = re.compile(r"^(inc|incubation|amp|amplification|ext|extension|det|detection)(control|ctrl)\d*$")
_UNSTATED = ("", "na", "plasma", "edtaplasma", "serum")


def is_control_sample(table: Table, options: ProteinOptions) -> tuple[Bools, list[str]]:
    """For each row, whether its sample is left out; and a note that names those."""
    samples, ids = columns.codes(table, columns.SAMPLE)
    named = np.array([any(fnmatchcase(name, pattern) for pattern in options.exclude) for name in ids])
    usual = np.array([options.controls != "keep" and bool(_CONTROL_ID.search(spelling_key(name))) for name in ids])
    dropped = (named | usual)[samples]
    if options.controls == "by_type" and table.find(*columns.SAMPLE_TYPE):
        kinds, names = columns.codes(table, columns.SAMPLE_TYPE)
        keys = [spelling_key(name) for name in names]
        known = np.array([key in (*_PATIENT_TYPES, *_UNSTATED) or bool(_CONTROL_TYPE.search(key)) for key in keys])
        if not known[kinds].all():
            row = int(np.argmin(known[kinds]))
            raise InputError(
                f"{table.where(row)}: unknown sample type {names[kinds[row]]!r}; write SAMPLE or CONTROL, "
                "or set controls=by_id to ignore the types"
            )
        typed = np.array([bool(_CONTROL_TYPE.search(key)) for key in keys])[kinds]
        if typed.all():
            raise InputError(
                f"{table.source}: its sample type says that every row is a control, so no patient is left; "
                "correct that column, or use --set controls=by_id to find the controls by their ids"
            )
        dropped = typed | named[samples] | (dropped & np.isin(keys, _UNSTATED)[kinds])
    if dropped.all():
        raise InputError(
            f"{table.source}: holds only controls, {listed(filter(None, ids))}; to read them, set controls=keep"
        )
    gone = [ids[code] for code in np.unique(samples[dropped])]
    notes = [f"{table.source}: left out {len(gone)} control sample(s): {listed(gone, 20)}"] if gone else []
    doubtful = sorted({name for name in ids if _DOUBTFUL_ID.search(spelling_key(name))}.difference(gone))
    if doubtful and options.controls != "keep":
        notes.append(f"{table.source}: took {listed(doubtful, 20)} for patients; name any controls in `exclude`")
    return dropped, notes


def is_control_assay(assay: str, assay_type: str) -> bool:
    """The incubation, extension, amplification and detection controls. `CTRL` is a protein."""
    return any(_CONTROL_ASSAY.search(spelling_key(name)) for name in (assay, assay_type))
