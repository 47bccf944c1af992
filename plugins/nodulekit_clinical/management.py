"""The variables that management guidelines need beside those of the risk formulas, and their spellings."""

from nodulekit.vocabulary import Quantity

_CORE = "solid diameter, solid component, solid component diameter, solid component size, solid part, core diameter"
_SHORT = "short diameter, short axis, short axis diameter, perpendicular diameter"


def _earlier(spellings: str) -> str:
    return ",".join(f"{word} {own}" for word in ("previous", "prior", "baseline") for own in spellings.split(","))


SIZES = (
    Quantity("solid_diameter", _CORE, "mm", 0, 300),
    Quantity("previous_solid_diameter", _earlier(_CORE), "mm", 0, 300),
    Quantity("previous_short_diameter", _earlier(_SHORT), "mm", 0, 300),
    Quantity("previous_mean_diameter", _earlier("mean diameter, average diameter"), "mm", 0, 300),
)
QUESTIONS = (
    # A name and its other spellings; then any words of its own for no, and for yes.
    ("new", "new nodule, is new, newly seen, incident nodule", "seen before, pre-existing, existing", "new"),
    ("slow_growth", "slowly growing, slow growing"),
    ("fat_in_nodule", "intranodular fat, macroscopic fat, fat containing, contains fat"),
    ("suspicious_features", "suspicious signs, other suspicious features, suspicious morphology"),
    ("possible_infection", "suspected infection, infectious or inflammatory"),
    ("incomplete_exam", "incomplete examination, incomplete scan"),
    ("significant_finding", "s modifier, modifier s, significant incidental finding"),
    ("proven_benign", "biopsy proven benign"),
    ("proven_malignant", "biopsy proven malignant"),
    ("immunosuppressed", "immunosuppression, immunocompromised, immunocompromise, immunodeficiency"),
    ("pulmonary_fibrosis", "lung fibrosis, fibrosis, ipf"),
    ("carcinogen_exposure", "exposure to asbestos radon or uranium"),
)
_NO = "0, n, false, none, absent"
KINDS = (
    # A name, its other spellings, and its levels with theirs.
    (
        "airway_nodule",
        "endobronchial nodule",
        {"no": _NO, "subsegmental": "", "segmental": "lobar, main bronchus, trachea, proximal"},
    ),
    (
        "atypical_cyst",
        "atypical pulmonary cyst",
        {"no": _NO, "thick_walled": "thick wall", "multilocular": "multiloculated"},
    ),
)
