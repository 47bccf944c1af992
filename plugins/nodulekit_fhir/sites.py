"""Where in the body a result was found, from the words and codes of the resources that speak of it."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from nodulekit_fhir.terminology import SITES

_LUNG = re.compile(r"lung|pulmon|lingula|bronch|(upper|middle|lower).lobe|\b[rl][uml]l\b|\bC34", re.I)
_CHEST = re.compile(r"thora[cx]|chest|whole body|entire body", re.I)
_OTHER_ORGAN = re.compile(
    r"\b(breast|mamm[ao]|axill|liver|hepat|kidney|(ad)?renal|thyroid|prostat|colon(ic)?\b|colorect|rect(um|al)|pancrea"
    r"|sple(en|nic)|ovar[yi]|uter(us|i)|cervi[xc]|endometri|(gall)?bladder|stomach|gastric|bowel|brain|cerebr|skin"
    r"|melanoma|testi[sc]|parotid|laryn|tongue|C(?!34|78)\d\d\.\d)",
    re.I,
)
_BESIDE_LUNG = re.compile(
    r"mediastin|\bpleura\b|chest wall|(?<!pulmonary )lymph|aort|arter|heart|\bribs?\b|spine|vertebr|thym|esophag", re.I
)
_LANDMARK = re.compile(r"\b(near|next to|adjacent|abut\w*|above|behind|beneath|close to|level of|history)\b", re.I)
_ABBREVIATIONS = {
    "rul": "right upper",
    "rml": "right middle",
    "rll": "right lower",
    "lul": "left upper",
    "lll": "left lower",
    "lingula": "left upper",
}
_SIDES_AND_LEVELS = frozenset({"left", "right", "upper", "middle", "lower"})


class Site(NamedTuple):
    organ: Literal["lung", "unclear", "other"]
    words: str = ""
    lobe: frozenset[str] = frozenset()
    """Its side and level, as far as they are stated."""

    def may_be(self, other: "Site") -> bool:
        if self.organ == other.organ == "lung":
            return self.lobe <= other.lobe or other.lobe <= self.lobe
        return self.words.lower() == other.words.lower()


LUNG = Site("lung")
"""Where a result that states no site is taken to be."""


def site_of(stated: Sequence[str], named: Sequence[str] = (), hinted: Sequence[str] = ()) -> Site | None:
    """None if the words say nothing of the site.

    `stated` words are meant as a site, so one that we do not know is unclear. `named` words describe the lesion, and
    may name its organ. `hinted` words, such as a report's title, can only raise a doubt.
    """
    stated, named, hinted = ([SITES.get(word, word) for word in words] for words in (stated, named, hinted))
    telling = [word for word in named if any(part.search(word) for part in (_LUNG, _CHEST, _OTHER_ORGAN, _BESIDE_LUNG))]
    text = ", ".join(dict.fromkeys([*stated, *telling]))
    if _OTHER_ORGAN.search(text):
        is_mixed = _LUNG.search(text) or _CHEST.search(text) or _LANDMARK.search(text)
        return Site("unclear" if is_mixed else "other", text)
    if _BESIDE_LUNG.search(text) and not _LANDMARK.search(text):
        return Site("unclear", text)
    if _LUNG.search(text):
        return Site("lung", text, _lobe(text))
    if stated and not _CHEST.search(text):
        return Site("unclear", text)
    hint = ", ".join(hinted)
    if _OTHER_ORGAN.search(hint) and not (_LUNG.search(hint) or _CHEST.search(hint) or stated):
        return Site("unclear", hint)
    return None


def _lobe(text: str) -> frozenset[str]:
    spelt_out = " ".join(_ABBREVIATIONS.get(word, word) for word in re.findall(r"[a-z]+", text.lower()))
    return _SIDES_AND_LEVELS.intersection(spelt_out.split())
