"""An outcome column in a hospital's own words: which rows are malignant, and what to propose where nobody has said."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nodulekit.errors import InputError, listed
from nodulekit.schema.features import Floats
from nodulekit.tables import MISSING, Table
from nodulekit.tables.names import whole
from nodulekit.vocabulary import YES_NO, text_key

PLAIN_LABELS = YES_NO | {"malignant": 1, "benign": 0}
"""The only values that need no mapping."""

_CANCER = r"cancer|malignan(t|cy)|carcinoma|neoplasm|neoplasia|tumou?r"
_NOT_CANCER = re.compile(rf"\b(no|not|non)[ -]?(evidence of )?(lung )?({_CANCER})(ous)?\b")
_MALIGNANT = re.compile(
    r"cancer|malignan|carcinoma|carcinoid|sarcoma|lymphoma|melanoma|mesothelioma|metasta|\bmets?\b|small[ -]cell"
    r"|large[ -]cell|\b(n?sclc|scc|sqcc|adc|luad|lusc|lcnec|mia|ais|iac|adeno|adenoca|squamous( cell)?$)\b"
    r"|adenosquamous|\b(lung|cell|squamous) ca\b"
)
_BENIGN = re.compile(
    r"benign|granulom|hamartoma|tuberculo|\btb\b|inflammat|infect|pneumonia|abscess|fibros|\bscar|sarcoid|fungal"
    r"|aspergill|cryptococc|histoplasm|pneumocytoma|intra-?pulmonary (lymph )?node|\bresolved|\bresolution|\bstable"
    r"|mycobacteri|chondroma|amyloid|atelectasis|infarct|rheumatoid|\bdisappeared"
)
_NEGATION = re.compile(r"\b(no|not|non|neg|negative|without|free)\b")
_HEDGE = re.compile(
    r"\?|\b(or|vs|versus|lost)\b|suspic|suspect|probabl|possibl|likely|presum|favou?r|query|exclude|rule|atypi"
    r"|uncertain|indetermin|inconclusive|equivocal|borderline|pre-?(malig|cancer)|pending|await|unknown|declin"
    r"|unconfirmed|not confirmed|myofibroblastic|history|stable.*\b([1-9]|1[01]) ?(mo|w)"
)
_NO_DOUBT = re.compile(
    r"non[ -]?(?=small|mucinous|caseating|necroti|specific|tubercul|hodgkin|keratini)|not otherwise specified"
    r"|atypical (?=carcinoid)|sarcomatoid"
)
"""Parts of settled diagnoses that would read as a negation, a hedge or the other class."""
_STABLE = re.compile(r"\bno (interval )?(growth|change)\b|\bunchanged\b")
_OUTCOME_HEADER = re.compile(r"label|outcome|diagnos|histolog|patholog|malignan|cancer|\b(class|status|result|dx)\b")


class Classes(NamedTuple):
    """A column's values, as it spells them."""

    malignant: list[str]
    benign: list[str]
    neither: list[str]

    @property
    def has_both(self) -> bool:
        return bool(self.malignant and self.benign)


def value_key(text: str) -> str:
    """A value whatever its letter case, double quotes, and spaces beside commas."""
    return re.sub(r" ?, ?", ",", text_key(whole(text.replace('"', ""))))


def count_values(cells: Iterable[str]) -> Counter[str]:
    """The filled cells, each value under its commonest spelling."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text, count in Counter(cells).most_common():
        counts[spellings.setdefault(value_key(text), " ".join(text.split()))] += count
    return Counter({text: count for text, count in counts.most_common() if text})


def named_values(lists: Sequence[str], values: Collection[str]) -> list[str]:
    """The values in lists such as `a,b`. A comma that is part of one of the column's values does not part it."""
    known, named = set(map(value_key, values)), []
    for text in lists:
        pieces = text.split(",")
        while pieces:
            fitting = (size for size in range(len(pieces), 1, -1) if value_key(",".join(pieces[:size])) in known)
            size = next(fitting, 1)
            named.append(",".join(pieces[:size]).strip())
            pieces = pieces[size:]
    return [text for text in named if text]


def stated_classes(column: str, values: Collection[str], malignant: Sequence[str], benign: Sequence[str]) -> Classes:
    """As the user mapped them. A class that was given no values has only its plain ones, such as `benign` or 0."""
    named = [set(map(value_key, named_values(lists, values))) for lists in (benign, malignant)]
    if both := named[0] & named[1]:
        raise InputError(f"{listed(sorted(both))} is given as both malignant and benign; keep it in one class")
    asks_if_benign = "benign" in text_key(column) and "malign" not in text_key(column)
    has_other_codes = any(key.isdigit() and key not in PLAIN_LABELS for key in map(value_key, values))
    unclear = YES_NO if asks_if_benign or has_other_codes else {}  # beside a 2, a 1 may well be benign
    labels = {key: label for key, label in PLAIN_LABELS.items() if not named[label] and key not in unclear}
    labels |= dict.fromkeys(named[0], 0) | dict.fromkeys(named[1], 1)
    return Classes(*([text for text in values if labels.get(value_key(text)) == label] for label in (1, 0, None)))


def proposed_classes(stated: Classes) -> Classes:
    """With the values whose words leave no doubt. This is only ever shown: the user confirms it by running it."""
    meanings = {text: _meaning(text) for text in stated.neither}
    malignant, benign, neither = ([text for text in meanings if meanings[text] == label] for label in (1, 0, None))
    return Classes(stated.malignant + malignant, stated.benign + benign, neither)


def _meaning(text: str) -> int | None:
    plain = _STABLE.sub("stable", _NO_DOUBT.sub("", text_key(text)))
    words = _NOT_CANCER.sub("benign", plain)
    is_malignant, is_benign = bool(_MALIGNANT.search(words)), bool(_BENIGN.search(words))
    is_negated = _NEGATION.search(words) and not re.match(r"(benign|malignant) ?[,(-]", plain)
    return None if is_negated or _HEDGE.search(words) or is_malignant == is_benign else int(is_malignant)


def names_diagnoses(values: Iterable[str]) -> bool:
    """Whether several of these are cancers or benign diagnoses, with a cancer among them."""
    meanings = [_meaning(text) for text in values]
    return 1 in meanings and 2 * meanings.count(None) <= len(meanings) and len(meanings) > 1


def labels_of(cells: Sequence[str], classes: Classes) -> Floats:
    """1, 0, or NaN for a value of neither class."""
    labels = dict.fromkeys(map(value_key, classes.malignant), 1.0) | dict.fromkeys(map(value_key, classes.benign), 0.0)
    by_text = {text: labels.get(value_key(text), np.nan) for text in set(cells)}
    return np.array([by_text[text] for text in cells], float)


def is_missing(text: str) -> bool:
    return text_key(text) in MISSING


def likely_outcome(table: Table, columns: Iterable[str]) -> str | None:
    """The column that would class the most rows, among those headed like an outcome or holding diagnoses."""
    classed = {}
    for column in columns:
        is_named = bool(_OUTCOME_HEADER.search(text_key(column)))
        if is_named or table.numbers(column).unread:
            counts = count_values(table.text(column))
            classes = proposed_classes(stated_classes(column, counts, (), ()))
            if names_diagnoses(counts) or (is_named and (classes.has_both or len(counts) == 2)):
                rows = sum(counts[text] for text in (*classes.malignant, *classes.benign))
                classed[column] = (classes.has_both, names_diagnoses(counts), rows)
    return max(classed, key=classed.__getitem__, default=None)
