"""Which samples of a run are blanks, standards, pools or QCs, and not patients."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from nodulekit import InputError
from nodulekit.errors import listed
from nodulekit.schema import Bools
from nodulekit.vocabulary import spelling_key
from nodulekit_protein.options import ProteinOptions

_WORD_IN_ID = re.compile(
    r"blank(?![a-z])|(?<![a-z])(blk|background|buffer|diluent|empty|standards?|std|cal|calibrator|hela"
    r"|[hlm]?qc|(qc)?pool(ed|qc)?)(?![a-z])|(?<![a-z])(neg|pos)(ative|itive)?[\W_]*(control|ctrl)",
    re.IGNORECASE,
)
_WELL_ID = re.compile(
    r"sc|[np]c\d?|neg(ative)?|pos(itive)?|control|ctrl|(high|mid|low)[\W_]*(control|ctrl)|(s[\W_]*)?1/\d+",
    re.IGNORECASE,
)
_LETTERS = frozenset("BSCNP")
"""Blank, standard, control, negative and positive."""
_DEFAULT_ID = re.compile(r"(u|x|unknown)\d+", re.IGNORECASE)
_SERIES_ID = re.compile(r"([sbc]|control|ctrl)[\W_]?(\d+)", re.IGNORECASE)
_LONGEST_SERIES = {"s": 12, "control": 3, "ctrl": 3, "b": 0, "c": 0}
"""A longer one is of patients. `B1` and `C1` could be benign and cancer, however few."""


def named_as_controls(ids: Sequence[str]) -> Bools:
    """By a word such as `blank` or `QC` anywhere in the id. Studies call patients `Control 12`, so that is none."""
    return np.array([bool(_WORD_IN_ID.search(name)) for name in ids], bool)


def control_wells(ids: Sequence[str], standards_are_known: bool = False) -> Bools:
    """As plate readers name them too: `B`, `S`, and series such as `S1` or `Control1`.

    A series is of controls beside the software's default names for patients, or if it is short and not alone.
    """
    letters = {name for name in ids if len(name) == 1 and name.isalpha()}
    initials = letters if letters <= _LETTERS else set()  # with an `A`, they are just the alphabet
    is_control = named_as_controls(ids) | np.array([name in initials or bool(_WELL_ID.fullmatch(name)) for name in ids])
    numbered = [_SERIES_ID.fullmatch(name) for name in ids]
    series_of = np.array([match[1].lower() if match else "" for match in numbered])
    numbers = np.array([float(match[2]) if match else 0 for match in numbered])
    has_default_names = any(map(_DEFAULT_ID.fullmatch, ids))
    for series, longest in _LONGEST_SERIES.items():
        members = series_of == series
        if not members.any() or (series == "s" and standards_are_known):
            continue
        is_short, has_company = numbers[members].max() <= longest, (~is_control & ~members).any()
        if has_default_names or (is_short and has_company):
            is_control |= members
    return np.asarray(is_control)


def typed_as_controls(kinds: Sequence[str]) -> Bools:
    """By a column of sample types."""
    return np.array([bool(_WORD_IN_ID.search(kind)) or spelling_key(kind) in ("control", "controls") for kind in kinds])


def patients_among(
    ids: Sequence[str], is_control: Bools, options: ProteinOptions, source: str
) -> tuple[Bools, list[str]]:
    """Which are kept under the options, and a note that names the others."""
    kept = np.array([not any(fnmatchcase(name, pattern) for pattern in options.exclude) for name in ids], bool)
    if options.controls != "keep":
        kept &= ~is_control
    gone = list(dict.fromkeys(name for name, is_kept in zip(ids, kept, strict=True) if not is_kept))
    if not kept.any():
        raise InputError(f"{source}: holds only controls, {listed(gone)}; to read them, set controls=keep")
    if any(is_kept and not name for name, is_kept in zip(ids, kept, strict=True)):
        raise InputError(f"{source}: a sample has no id; fill it in or remove its row")
    return kept, [f"{source}: left out {len(gone)} control sample(s): {listed(gone, 20)}"] if gone else []
