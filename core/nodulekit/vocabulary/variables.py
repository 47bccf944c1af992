"""Known variables, and how a column's header is traced to one."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from nodulekit.tables.names import YES_NO
from nodulekit.tables.units import conversion_factor, is_unit

_BRACKET = re.compile(r"(.*\S)\s*[(\[]\s*([^()\[\]]+?)\s*[)\]]")
_BREAK = re.compile(r"[\s_,.]+(?:in\s+)?|(?=%)|(?<=[a-z])(?=[A-Z])|/(?=[mc]m$)")
_QUALIFIER = re.compile(
    r"[^/]*[\s=<>≤≥].*|log\w*|ln|z|z.?score|npx|sd|scaled|rank|raw|norm\w*|standardi[sz]ed|baseline"
    r"|pre\w*|post\w*|max\w*|min\w*|mean|median|long|short|solid|total|group|category|[a-z]?\d+",
    re.IGNORECASE,
)
"""What a bracket may say instead of a unit. Such a column is another variable, as `CEA (log2)` is."""
_LOINC_NAME = r"(mass|units|#|enzymaticactivity)volumein(serumorplasma|serum|plasma|blood)(byautomatedcount)?"
_SPECIMEN = re.compile(rf"^(serum|plasma|blood)|({_LOINC_NAME}|serum|plasma|level|value|result|concentration)$")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PER_VOLUME = re.compile(r"(?:[._ ]per)?[._/ ]([dmuµ]?)[_ ]?(l)$", re.IGNORECASE)  # R writes ng/mL as ng.mL or ng_m_l
_UNIT_WORDS = {
    "pct": "%",
    "percent": "%",
    "percentage": "%",
    "y": "years",
    "yr": "years",
    "yo": "years",
    "y/o": "years",
    "years old": "years",
    "d": "days",
    "kg_m2": "kg/m2",
}


def spelling_key(text: str) -> str:
    """Letters and digits alone: within a short list of known names, CA15-3, CA 15.3 and CA153 are one."""
    return re.sub(r"[^\w%#]|_", "", unicodedata.normalize("NFKC", text).casefold())


@dataclass(frozen=True)
class Variable:
    """Something that a column can hold. Its name is the `concept` of that column's feature."""

    name: str
    spellings: str = ""
    """Its other usual names, between commas."""
    loinc: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Quantity(Variable):
    """A measured number."""

    unit: str | None = None
    minimum: float | None = 0.0
    """With `maximum`, the plausible range in `unit`: beyond it lies a typing error or another unit."""
    maximum: float | None = None
    own_units: Mapping[str, float] = field(default_factory=dict)
    """Units, in lower case, whose size in `unit` depends on what is measured."""

    def factor(self, unit: str) -> float | None:
        """What turns a value in this unit into the standard one; None if it is no unit of this quantity."""
        own = re.sub(r"\s", "", unicodedata.normalize("NFKC", unit).lower()).replace("_", "/")
        own = own.replace("\N{GREEK SMALL LETTER MU}", "u")
        return self.own_units.get(own) or (conversion_factor(unit, self.unit) if self.unit else None)


class Header(NamedTuple):
    variable: Variable
    stem: str
    """The header without its unit."""
    unit: str | None = None
    """What stands in the unit's place. It may be an unknown unit, or for a category its legend."""


class Vocabulary:
    """Variables, found by any spelling or LOINC code. Where two share a spelling, the unit decides."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.variables = {variable.name: variable for variable in variables}
        self._spelt: dict[str, list[Variable]] = {}
        for variable in self.variables.values():
            for spelling in (variable.name, variable.loinc, *variable.spellings.split(",")):
                if spelling:
                    self._spelt.setdefault(spelling_key(spelling), []).append(variable)

    def named(self, name: str) -> list[Variable]:
        key = spelling_key(name)
        return self._spelt.get(key) or [v for v in self._spelt.get(_SPECIMEN.sub("", key), []) if v.loinc]

    def find(self, header: str) -> Header | None:
        """The variable and unit of `Albumin [g/dL]`, `albumin_g_l` or `Albumin (ALB), g/L`; else None."""
        header = " ".join(header.translate(_FULL_WIDTH).rstrip("*:").split())
        header = re.sub(r"^% ?(.+)", r"\1 %", header).replace("(in ", "(")
        if variables := self._named_once(header):
            return Header(variables[0], header, "%" if "%" in header else None)
        for stem, tail, bracketed in _splits(header):
            unit = _UNIT_WORDS.get(tail.lower()) or _PER_VOLUME.sub(r"/\1\2", tail)
            variables = self._named_once(stem)
            for variable in variables:
                if isinstance(variable, Quantity) and variable.factor(unit):
                    return Header(variable, stem, unit.replace("_", "/"))
            if variables and _speaks_of(variables[0], tail, bracketed):
                return Header(variables[0], stem, tail)
        return None

    def _named_once(self, name: str) -> list[Variable]:
        """As `named`, where a bracket may repeat the name: `Carcinoembryonic antigen (CEA)`."""
        match = _BRACKET.fullmatch(name)
        return self.named(name) or [
            variable for variable in self.named(match[1] if match else "") if match and variable in self.named(match[2])
        ]


def _speaks_of(variable: Variable, tail: str, bracketed: bool) -> bool:
    """Whether the end of a header is a category's legend, or meant as a unit though none that fits."""
    if box := re.fullmatch(r"choice\s*=\s*(.*)", tail):  # in REDCap, a tick beside `No` does not mean yes
        return not isinstance(variable, Quantity) and YES_NO.get(box[1].casefold()) == 1
    if not isinstance(variable, Quantity):
        return bracketed and bool(re.search("[/=]", tail))
    in_place = bracketed or "/" in tail or is_unit(tail)
    return bool(variable.unit) and in_place and not _QUALIFIER.fullmatch(tail)


def _splits(header: str) -> Iterator[tuple[str, str, bool]]:
    """Each way to part a header, longest name first: a name, a unit, and whether that is in brackets."""
    if match := _BRACKET.fullmatch(header):
        yield match[1], match[2], True
        return
    for gap in reversed(list(_BREAK.finditer(header))):
        if gap.start() and header[gap.end() :]:
            yield header[: gap.start()], header[gap.end() :].strip("._"), False
