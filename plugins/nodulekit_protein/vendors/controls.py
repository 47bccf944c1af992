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
    r"[bsnpc]|sc|[np]c\d?|neg(ative)?|pos(itive)?|(high|mid|low)?[\W_]*(control|ctrl)\d?|(s[\W_]*)?1/\d+",
    re.IGNORECASE,
)
_DEFAULT_ID = re.compile(r"(u|x|unknown)\d+", re.IGNORECASE)
_SERIES_ID = re.compile(r"([sbc])(\d+)", re.IGNORECASE)
_MOST_STANDARDS = 12


def named_as_controls(ids: Sequence[str]) -> Bools:
    """By a word such as `blank` or `QC` anywhere in the id. Studies call patients `Control 12`, so that is none."""
    return np.array([bool(_WORD_IN_ID.search(name)) for name in ids], bool)


def control_wells(ids: Sequence[str], series: str = "sbc") -> Bools:
    """As plate readers name them too: `B`, `S`, `Control1`, and the numbered `series`.

    `S1` is a standard only in a short series beside other samples. `B1` and `C1` could be benign and cancer, so
    they count only beside the software's default names for patients.
    """
    is_control = named_as_controls(ids) | np.array([bool(_WELL_ID.fullmatch(name)) for name in ids], bool)
    numbered = [_SERIES_ID.fullmatch(name) for name in ids]
    letters = np.array([match[1].lower() if match else "" for match in numbered])
    if any(map(_DEFAULT_ID.fullmatch, ids)):
        return is_control | np.isin(letters, list(series))
    is_short = all(int(match[2]) <= _MOST_STANDARDS for match in numbered if match and match[1].lower() == "s")
    if "s" in series and is_short and (~is_control & (letters != "s")).any():
        return is_control | (letters == "s")
    return is_control


def typed_as_controls(kinds: Sequence[str]) -> Bools:
    """By a column of sample types."""
    return named_as_controls(kinds) | np.array([spelling_key(kind) in ("control", "controls") for kind in kinds], bool)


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
