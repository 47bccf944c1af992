"""Columns that name staff. Who saw a patient is no biology, and their names must stay out of a scorer."""

import re

from nodulekit.schema.features import Feature

_ROLE = re.compile(
    r"(surgeon|operator|reader|consultant|physician|doctor|dr|gp|clinician|nurse|technician|tech|analyst|annotator"
    r"|rater|reviewer|observer|examiner|investigator|provider|practitioner|attending|resident|registrar|referrer"
    r"|reporter|author|staff|user|username|by|\w+(ologist|ographer|scopist|botomist|esthetist))s?"
)
"""`by` ends such headers as "reported by"."""
_FILLERS = {"name", "names", "surname", "first", "last", "full", "initials", "id", "code", "no", "number", "a", "b"}
_FILLERS |= {"in", "charge", "on", "duty", "call", "of", "record"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TITLED = re.compile(r"(Dr|Prof|Mr|Mrs|Ms)(\.\s*|\s+)[^\W\d]")


def names_staff(column: Feature) -> bool:
    """By a header that ends in a role, as `thoracic_surgeon` does and `radiologist_score` does not; or by titles."""
    words = [word.lower() for word in _WORD.findall(column.name.replace("'s", "")) if word.lower() not in _FILLERS]
    if column.concept is None and words and _ROLE.fullmatch(words[-1]):
        # A short word alone, or a number after it, is more likely a marker such as HLA-DR or GP73.
        return column.categories is not None or len(words[-1]) > 4
    return any(_TITLED.match(level) for level in column.categories or ())
