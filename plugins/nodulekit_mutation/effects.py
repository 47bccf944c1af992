"""What a variant does to a protein, in the words of VEP, SnpEff, MAF and ANNOVAR."""

import re
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

Kind = Literal["splice", "frameshift", "nonsense", "lost start", "in-frame", "missense", "lost stop"]
Span = tuple[str, int, int]
TRUNCATING = ("splice", "frameshift", "nonsense", "lost start")

_KINDS: dict[Kind, str] = {
    "splice": (
        r"^(?!.*non.coding.tr).*"
        r"(splice.(acceptor|donor)(?!.(region|5th))|splice.site|\bsplicing|^splice$|exon.*skip)"
    ),
    "frameshift": r"(?<!non)(?<!non.)frame.?shift",
    "nonsense": r"stop.?gain|nonsense",
    "lost start": r"start.?los|start.codon.(del|ins|[sdto]np)|translation.start|transcript.ablation|exon.loss",
    "in-frame": r"in.?frame|non.?frameshift|protein.altering",
    "missense": r"missense|non.?synonymous",
    "lost stop": r"stop.?los|nonstop|stop.codon.(del|ins)",
}
_HARMLESS = re.compile(r"silent|synonymous|intron|utr|flank|igr|rna|region|stream|intergenic|coding", re.I)
_BY_CHANGE = {
    r"(?i).*(splic|skip|跳).*|MET ?ex(on)? ?14": "splice_site",
    r".*fs.*": "frameshift_variant",
    r"([A-Z*])\d+(=|\1)": "synonymous_variant",
    r".*\d.*[*X]": "stop_gained",
    r"(?i).*(del|ins|dup|缺失|插入).*": "inframe_indel",
    r"M1[A-Z]?": "start_lost",
    r"\*\d+.*": "stop_lost",
    r"[A-Z]\d+[A-Z]": "missense_variant",
}
_THREE_LETTERS = "Ala Arg Asn Asp Cys Gln Glu Gly His Ile Leu Lys Met Phe Pro Ser Thr Trp Tyr Val Sec Ter"
_ONE_LETTER = dict(zip(_THREE_LETTERS.split(), "ARNDCQEGHILKMFPSTWYVU*", strict=True))
_AMINO_ACID = re.compile("{0}|(?i:^(?:{0})(?=\\d)|(?<=\\d)(?:{0})$)".format("|".join(_ONE_LETTER)))
_SPAN = re.compile(r"([A-Z*]?)(\d+)(?:_[A-Z*]?(\d+))?")


@lru_cache(maxsize=4096)
def kind_of(consequence: str) -> Kind | None:
    """The gravest change to the protein among these terms; None if they leave it whole."""
    return next((kind for kind, terms in _KINDS.items() if re.search(terms, consequence, re.I)), None)


def stated_or_implied(consequence: str, change: str, coding: str = "") -> str:
    """A table's consequence; where it gives none that we know, the one that the protein or coding change implies."""
    if kind_of(consequence) or _HARMLESS.search(consequence):
        return consequence
    if short := short_change(change):
        return next((term for pattern, term in _BY_CHANGE.items() if re.fullmatch(pattern, short)), "")
    if distances := re.findall(r"\d[+-](\d+)", coding):
        crosses_boundary = "_" in coding.partition("c.")[2] and len(distances) == 1
        return "splice_site" if crosses_boundary or min(map(int, distances)) <= 2 else "intron_variant"
    return ""


def short_change(change: str, coding: str = "", codon: str = "", amino_acids: str = "", consequence: str = "") -> str:
    """`V600E` from any spelling of it. A splice site is named after its nearest codon: `X224_splice`."""
    if text := re.sub(r"^.*(:|(?<![a-z])p\.)\s*", "", unquote(change), flags=re.S).strip("()?."):
        text = _AMINO_ACID.sub(lambda name: _ONE_LETTER[name[0].title()], text)
        text = text.upper() if re.fullmatch(r"[a-z]\d+[a-z*]", text) else text
        return re.sub(r"^(\d+)([A-Z])>", r"\2\1", text) if ">" in text else text
    if kind_of(consequence) and (beside_exon := re.search(r"c\.(?:\d+_)?(\d+)[+-]\d", coding)):
        return f"X{(int(beside_exon[1]) + 2) // 3}_splice"
    if (codons := re.match(r"(\d+)(?:-(\d+))?", codon)) and amino_acids:
        before, _, after = amino_acids.partition("/")
        if len(before) == 1 and len(after) <= 1 and "-" not in amino_acids:
            return f"{before}{codons[1]}{after or '='}"
        return f"{before[0].strip('-')}{codons[1]}_{codons[2] or codons[1]}delins{after.strip('-')}"
    return ""


def span_of(change: str) -> Span | None:
    """The first reference amino acid of a short change, and its first and last codon."""
    match = _SPAN.match(change)
    if match is None or not (match[1] or match[3]):  # `19del` names an exon
        return None
    return match[1], int(match[2]), int(match[3] or match[2])
