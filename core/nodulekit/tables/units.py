"""Units in headers: how to find them, what they rule out, and how they convert."""

import re
import unicodedata
from functools import lru_cache

UNIT_WORDS = ("unit", "units", "uom", "einheit", "unité", "unidad", "单位", "単位")
"""What heads a row or a column of units."""

_PREFIXES = {"": 1.0, "d": 1e-1, "m": 1e-3, "u": 1e-6, "mc": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_VOLUMES = {"l": 1.0, "dl": 1e-1, "ml": 1e-3, "ul": 1e-6}
_AMOUNTS = {
    **{f"{prefix}{base}": (base, size) for prefix, size in _PREFIXES.items() for base in ("g", "mol")},
    **{f"{prefix}{base}": ("U", size) for prefix, size in (("", 1.0), ("k", 1e3), ("m", 1e-3)) for base in ("u", "iu")},
    "gm": ("g", 1.0),
    "units": ("U", 1.0),
    "ukat": ("U", 60.0),
    "nkat": ("U", 0.06),
}
_UNITS: dict[str, tuple[str, float]] = {
    **{
        f"{amount}/{volume}": (f"{base}/L", size / litres)
        for amount, (base, size) in _AMOUNTS.items()
        for volume, litres in _VOLUMES.items()
    },
    **dict.fromkeys(("mm", "millimetre", "millimeter", "millimetres", "millimeters", "毫米"), ("length", 1.0)),
    **dict.fromkeys(("cm", "cms", "centimetre", "centimeter", "centimetres", "centimeters", "厘米"), ("length", 10.0)),
    "mm2": ("area", 1.0),
    "cm2": ("area", 100.0),
    "mm3": ("volume", 1.0),
    **dict.fromkeys(("cm3", "ml", "cc"), ("volume", 1000.0)),
    **dict.fromkeys(("years", "year", "yrs", "岁", "歳"), ("time", 365.25)),
    "months": ("time", 365.25 / 12),
    "weeks": ("time", 7.0),
    "days": ("time", 1.0),
    "kg": ("mass", 1.0),
    "kg/m2": ("body mass index", 1.0),
    "%": ("percent", 1.0),
    "hu": ("attenuation", 1.0),
}
_MOLAR = {"mM": 1e-3, "uM": 1e-6, "nM": 1e-9, "pM": 1e-12}  # letter case alone tells mM from mm
_CELLS = re.compile(  # Unicode normalisation turns 10⁹ into 109
    r"(?:[x\N{MULTIPLICATION SIGN}*]?(?:10(?:\*{1,2}|e)?|e)([1-9]\d?)|(k|thou|thous|thousand|tsd|1000))?"
    r"(?:cells)?/(l|ml|ul|mcl|mm3|cumm|nl)"
)
_COUNTED_IN = {"l": 1.0, "ml": 1e-3, "nl": 1e-9} | dict.fromkeys(("ul", "mcl", "mm3", "cumm"), 1e-6)
_UNCONVERTED = re.compile(
    r"[dnuµ]?m[23]?|met(er|re)s?|microns?|in|inch(es)?|lbs?|[munpµ]?g|mmhg|kpa|fl"
    r"|\S+/(\d* ?[dmunµ]?l|[mk]?g|min|h|cell)"
)
_BRACKETED = re.compile(r"(.*\S)\s*[(\[]\s*([^()\[\]]+?)\s*[)\]]")
_SUFFIXED = re.compile(r"(.*?\S)[\s_,]+([^\W_]+[/_][a-z]?l|[^\s_,]+)", re.IGNORECASE)


@lru_cache(maxsize=1024)
def _measure(unit: str) -> tuple[str, float] | None:
    """A unit's dimension, and its size in that dimension."""
    plain = re.sub(r"[\s^]", "", unicodedata.normalize("NFKC", unit)).replace("\N{GREEK SMALL LETTER MU}", "u")
    if plain in _MOLAR:
        return "mol/L", _MOLAR[plain]
    plain = plain.lower().replace("\N{GREEK SMALL LETTER MU}", "u").replace("_", "/")
    if cells := _CELLS.fullmatch(plain):
        return "cells/L", 10.0 ** int(cells[1] or 3 * bool(cells[2])) / _COUNTED_IN[cells[3]]
    return _UNITS.get(plain)


def is_unit(text: str) -> bool:
    return _measure(text) is not None


def states_unit(text: str) -> bool:
    """Whether text that stands in a unit's place is one, though perhaps none that we can convert."""
    plain = unicodedata.normalize("NFKC", text).replace("\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}")
    return is_unit(text) or bool(_UNCONVERTED.fullmatch(plain if len(plain) == 1 else plain.lower()))


def header_unit(header: str) -> str | None:
    """A header's unit in any style, also `diameter.mm` and `diameterMm`."""
    parted = re.sub(r"[./](?=[cm]m\.?$)|(?<=[a-z])(?=[CM][Mm]$)", "_", header).rstrip(".*:")
    return split_unit(header)[1] or split_unit(parted)[1]


def split_unit(header: str) -> tuple[str, str | None]:
    """`CEA (ng/mL)`, `diameter_mm` or `albumin_g_l` as a name and a unit; other brackets stay in the name."""
    plain = unicodedata.normalize("NFKC", header).replace("\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}")
    match = _BRACKETED.fullmatch(plain) or _SUFFIXED.fullmatch(plain)
    return (match[1], match[2].replace("_", "/")) if match and is_unit(match[2]) else (header, None)


def conversion_factor(source: str, target: str) -> float | None:
    """What turns a value in `source` into `target`; None when that depends on more than the units."""
    if source == target:
        return 1.0
    first, second = _measure(source), _measure(target)
    return float(f"{first[1] / second[1]:.12g}") if first and second and first[0] == second[0] else None


def same_unit(first: str, second: str) -> bool:
    """Whether two spellings can be one unit. `G/L` is also a count, of 10^9 cells in a litre."""
    counts = ["10^9/L" if unit == "G/L" else unit for unit in (first, second)]
    return 1 in (conversion_factor(first, second), conversion_factor(*counts))


def physical_limits(unit: str | None) -> tuple[float | None, float | None]:
    """The lowest and highest value that a measurement in this unit can have."""
    measure = _measure(unit) if unit else None
    if measure is None or measure[0] == "attenuation":
        return None, None
    return 0.0, 100.0 if measure[0] == "percent" else None
