"""Variants as a laboratory's report words them: `L858R;T790M`, `c.2573T>G (p.L858R)`, `exon 19 deletion`."""

import re
from functools import lru_cache
from typing import NamedTuple

from nodulekit_mutation.effects import Kind, short_change


class ExonEvent(NamedTuple):
    gene: str
    wording: re.Pattern[str]
    kind: Kind
    change: str
    """A change that stands for all of its class, to look up among the hotspots."""


def _wording(exon: int, event: str) -> re.Pattern[str]:
    """The exon and the event in either order, in English or in Chinese."""
    number, gap = rf"(?:exon|ex|(?<![a-z])e|(?<![a-z\d_.]))[\s_-]*{exon}(?!\d)", r"[^;,+&/\d]{0,20}?"
    return re.compile(rf"{number}{gap}(?:{event})[a-z]*|(?:{event}){gap}{exon}(?!\d)", re.I)


_EXON_EVENTS = (
    ExonEvent("EGFR", _wording(19, "del|缺失"), "in-frame", "E746_A750del"),
    ExonEvent("EGFR", _wording(20, "ins|dup|插入"), "in-frame", "D770_N771ins"),
    ExonEvent("ERBB2", _wording(20, "ins|dup|插入"), "in-frame", "A775_G776ins"),
    ExonEvent("MET", _wording(14, "skip|splic|del|跳"), "splice", "X1010_splice"),
    ExonEvent("MET", re.compile(r"MET ?ex(on)? ?14", re.I), "splice", "X1010_splice"),
)
_CODING = re.compile(r"c\.[\w*+>-]+")
_BETWEEN_CHANGES = re.compile(r"[\s;,+&/()\[\]\N{IDEOGRAPHIC COMMA}]+")
_PROTEIN_CHANGE = re.compile(r"[A-Z*]\d+(?:[A-Z*=?]|(?:[_-][A-Z]?\d+)?[A-Z]?(?:fs|del|ins|dup|ext|_splice|>).*)")
_ONE_WORD = re.compile(r"(?:p\.)?[\w*=?]*")


def exon_event(gene: str, change: str) -> ExonEvent | None:
    return next((event for event in _EXON_EVENTS if event.gene == gene and event.wording.search(change)), None)


def coding_in(cell: str) -> str:
    match = _CODING.search(cell)
    return match[0] if match else ""


@lru_cache(maxsize=4096)
def changes_in(cell: str) -> tuple[str, ...]:
    """The protein changes that a cell names; the cell itself if none can be told apart."""
    if _ONE_WORD.fullmatch(cell):
        return (cell,)
    rest, events = _CODING.sub(" ", cell), []
    for event in _EXON_EVENTS:
        events += [match[0].strip() for match in event.wording.finditer(rest)]
        rest = event.wording.sub(" ", rest)
    spellings = {short_change(word): word for word in _BETWEEN_CHANGES.split(rest)}
    words = {short: word for short, word in spellings.items() if _PROTEIN_CHANGE.fullmatch(short)}
    if any(re.search("del|ins|dup|splice", short) for short in words):  # `exon 19 deletion (E746_A750del)` is one
        events = []
    return (*events, *words.values()) or (cell if rest.strip() else "",)
