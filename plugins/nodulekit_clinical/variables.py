"""The patient and nodule variables that we recognise, and how people spell them and their values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product

from nodulekit.vocabulary import ANALYTES, Quantity, Variable, Vocabulary
from nodulekit_clinical.management import KINDS, QUESTIONS, SIZES


@dataclass(frozen=True)
class Choice(Variable):
    """One of a few levels. A choice of `no` and `yes` is stored as the numbers 0 and 1."""

    levels: Mapping[str, str] = field(default_factory=dict)
    """Each level, and its other spellings between commas."""
    questions: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Headers that ask a question, and the levels that no (0) and yes (1) then stand for."""
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Headers that belong to a registry, and the level of each of its codes."""
    clashes: Mapping[str, str] = field(default_factory=dict)
    """Spellings that mean something else in a column that also holds another."""

    @property
    def is_yes_no(self) -> bool:
        return tuple(self.levels) == ("no", "yes")


NO = "no, n, false, absent, none, negative, neg, not present, unchecked"
YES = "yes, y, true, present, positive, pos, checked"
UNKNOWN = (
    "unknown, unk, u, nk, n/k, not known, don't know, nr, not recorded, not reported, not stated, not specified,"
    "unspecified, undefined, missing, not available, not applicable, not done, not performed, not assessed,"
    "never assessed, not evaluated, not documented, not asked, na, nan, null, declined, refused, patient refused,"
    "ni, nask, asku, navu, unknown if ever smoked, LA18980-5, 266927001, tobacco smoking consumption unknown,"
    "tobacco smoking consumption unknown finding, smoking history not documented, smoking history not available"
)


def _each(*parts: str) -> str:
    """Every spelling made of one choice from each part, in order."""
    return ",".join(map(" ".join, product(*(part.split(",") for part in parts))))


def _snomed(*terms: str) -> str:
    """Terms of SNOMED CT, with and without the tag of their full names."""
    return _each(",".join(terms), ", finding")


def _yes_no(name: str, spellings: str, no: str = "", yes: str = "") -> Choice:
    spellings = _each(", nodule, has, is, presence of", f"{name}, {spellings}", ", present, nodule")
    return Choice(name, spellings, {"no": f"0, {NO}, {no}", "yes": f"1, {YES}, {yes}"})


def _on_earlier_scan(measures: str) -> str:
    earlier = "previous, prev, prior, earlier, baseline"
    return f"{_each(earlier, ', nodule', measures)},{_each(', nodule', measures, earlier)}"


def _lobe(side: str, lobe: str, more: str = "") -> str:
    s, initial = side[0], lobe[0]
    return (
        f"{s}{initial}l, {side} {lobe} lobe, {lobe} {side}, {lobe} {side} lobe, {lobe} lobe {side},"
        f"lung {lobe} lobe {side}, {s} {lobe}, {s} {lobe} lobe, {s}t {lobe}, {s}t {lobe} lobe,"
        f"{lobe} lobe of {side} lung, {side} lung {lobe} lobe, {more}"
    )


LOBES = {
    "right_upper": _lobe("right", "upper"),
    "right_middle": _lobe("right", "middle", "middle, middle lobe"),
    "right_lower": _lobe("right", "lower"),
    "left_upper": _lobe("left", "upper", "lingula, lingular, lingular segment, left lingula"),
    "left_lower": _lobe("left", "lower"),
    "upper": "upper lobe",
    "lower": "lower lobe",
}
_CANCER = "cancer, malignancy"
_EARLIER = "prior, previous, past, history of, personal history of"
UPPER_LOBES = ("right_upper", "left_upper", "upper")


def _lobes(upper: bool) -> str:
    return ",".join(f"{lobe},{spellings}" for lobe, spellings in LOBES.items() if (lobe in UPPER_LOBES) == upper)


# Everyday words, then LOINC's answers to 72166-2, SNOMED CT's terms and TCGA's categories. `Current non-smoker` and
# SNOMED's `Non-smoker (finding)` are left out, since they also cover those who have stopped.
_SMOKING = {
    "never": ",".join(
        [
            "never smoker, never smoked, non-smoker, non-smoking, no, n, false, none, LA18978-9, 266919005",
            _snomed("never smoked tobacco"),
            _each("lifelong non-smoker", ", less than 100 cigarettes smoked in lifetime"),
        ]
    ),
    "former": ",".join(
        [
            "former smoker, ex, exsmoke, past, past smoker, previous, previous smoker, quit, stopped",
            "smoker stopped over 6 months, LA15920-4, 8517006",
            _snomed("ex-smoker, stopped smoking, ex-smoker for more than 1 year, ex-smoker for less than 1 year"),
            _snomed(_each("ex", "tobacco, cigarette, cigar, pipe", "smoker")),
            _snomed(_each("ex", "trivial, light, moderate, heavy, very heavy", ", cigarette", "smoker")),
            _each(
                ", current",
                "reformed smoker",
                ", duration not specified, years unknown, within past 15 years, more than 15 years,"
                "for > 15 years, for > 15 yrs, for < or = 15 years, for < or = 15 yrs,"
                "for > 15 years greater than 15 years, for <= 15 years less than or equal to 15 years",
            ),
        ]
    ),
    "recently_quit": "smoker stopped under 6 months",
    "current": ",".join(
        [
            "current smoker, active, active smoker, smokes, daily, daily smoker, every day, some days",
            "current every day smoker, current some day smoker, LA18976-3, LA18977-1, LA18981-3, LA18982-1",
            "77176002, 449868002, 428041000124106, 428061000124105, 428071000124103",
            _snomed("smoker, smokes tobacco daily, smokes daily, cigarette smoker, cigar smoker, pipe smoker"),
            _snomed(
                _each(
                    ", current",
                    "occasional, trivial, light, moderate, heavy, very heavy",
                    ", tobacco, cigarette",
                    "smoker",
                )
            ),
            "smoker at diagnosis, current smoker includes daily and non-daily smokers",
            "current smoker includes daily smokers and non-daily smokers or occasional smokers",
        ]
    ),
    "ever": "ever smoker, ever smoked, current or former, former or current, current/former, yes, y, true,"
    "smoker current status unknown, LA18979-7",
}
_TCGA_SMOKING = {"1": "never", "2": "current", "3": "former", "4": "former", "5": "former", "6": "current"}

PATIENT = (
    Quantity(
        "age",
        "patient age, age at study date, age at scan, age at ct, age at diagnosis, age at baseline,"
        "age at enrolment, age at enrollment, age at screening",
        "years",
        0,
        125,
        loinc="30525-0",
    ),
    Choice(
        "sex",
        "gender, patient sex, biological sex, sex at birth, female, male, is female, is male, sex female, sex male",
        {"male": "m, man", "female": "f, w, woman"},
        {
            **dict.fromkeys(("female", "is female", "sex female"), ("male", "female")),
            **dict.fromkeys(("male", "is male", "sex male"), ("female", "male")),
        },
        clashes={"m": "h"},  # mujer, beside hombre
        loinc="46098-0",
    ),
    Quantity("bmi", "body mass index", "kg/m2", 7, 150, loinc="39156-5"),
    Choice(
        "smoking",
        "smoking status, smoke status, smoker status, smoke, smoker, smoking history, history of smoking,"
        "ever smoker, ever smoked, tobacco use, tobacco, tobacco smoking status, tobacco smoking history,"
        "tobacco smoking history indicator, patient smoking history category",
        _SMOKING,
        dict.fromkeys(
            ("smoker", "ever smoker", "ever smoked", "smoking history", "history of smoking"),
            ("never", "ever"),
        ),
        dict.fromkeys(("tobacco smoking history indicator", "patient smoking history category"), _TCGA_SMOKING),
        loinc="72166-2",
    ),
    Quantity(
        "pack_years", "pack year, pack yrs, pkyr, smoking pack years, pack years smoked, number pack years smoked"
    ),
    Quantity(
        "years_since_quit",
        "years since quitting, years since quitting smoking, years quit, quit years, years since cessation,"
        "years since smoking cessation, years since stopping, years since stopping smoking, years since quit smoking",
        "years",
        0,
        100,
    ),
    _yes_no("alcohol", "alcohol use, drinking, drinking history, alcohol history, drinker"),
    _yes_no(
        "prior_extrathoracic_cancer",
        _each(_EARLIER, ", extrathoracic", _CANCER) + "," + _each("extrathoracic", _CANCER) + ", cancer history",
    ),
    _yes_no("prior_lung_cancer", _each(f"{_EARLIER}, earlier, hx", "lung cancer") + ", lung cancer history"),
    _yes_no("never_smoker", "never smoked"),
    _yes_no(
        "recent_cancer",
        _each(_CANCER, "within, in, within the, in the", ", last, past", "5 years") + ", active cancer",
    ),
    Quantity("years_since_cancer", "years since cancer diagnosis, years since prior cancer", "years", 0, 125),
    _yes_no(
        "family_history_lung_cancer",
        _each("family history, family hx, family, fhx, fh", ", of", "lung cancer") + ", lung cancer family history",
    ),
    _yes_no(
        "family_history_any_cancer",
        "family history of any cancer, family history of cancer, family history cancer, family cancer,"
        "family cancer history",
    ),
    _yes_no("emphysema", "emphysema on ct"),
    _yes_no("copd", "chronic obstructive pulmonary disease"),
)

NODULE = (
    Quantity(
        "diameter",
        _each(", max, maximum, maximal, largest, longest", ", nodule, lesion, tumor, tumour", "diameter, diam, size")
        + ", size of nodule, diameter of nodule, long diameter, long axis, long axis diameter, nodule length",
        "mm",
        0,
        300,
    ),
    Quantity(
        "short_diameter",
        "short axis, short axis diameter, nodule width, perpendicular diameter",
        "mm",
        0,
        300,
    ),
    Quantity("previous_diameter", _on_earlier_scan("diameter, size, long diameter, max diameter"), "mm", 0, 300),
    Quantity("volume", "nodule volume", "mm3", 0, 1e7),
    Quantity("previous_volume", _on_earlier_scan("volume"), "mm3", 0, 1e7),
    Quantity("scan_interval", "interval, ct interval, time between scans, follow-up interval", "days", 0, 36525),
    Choice(
        "nodule_type",
        "nodule density, density, nodule consistency, consistency, nodule texture, texture, nodule attenuation",
        {
            "solid": "solid nodule, sn",
            "part_solid": "part-solid nodule, partly solid, partially solid, semi-solid, psn, mixed, "
            "mggo, mggn,"
            "mixed ggo, mixed ggn, mixed ground glass",
            "non_solid": "non-solid nodule, ground glass, ground glass nodule, ground glass opacity, "
            "ggo, ggn, pggo,"
            "pggn, pure ggo, pure ggn, pure ground glass, pure ground glass nodule, nsn",
        },
    ),
    _yes_no("subsolid", "ssn"),
    _yes_no("part_solid", "partly solid, semi-solid"),
    _yes_no("ground_glass", "non-solid, ggo, ggn, ground glass opacity"),
    Quantity("mean_attenuation", "attenuation, density, mean ct value, ct value, mean density", "HU", -1100, 4000),
    Choice(
        "lobe",
        "location, nodule location, lobe location, lob loc, lung lobe, nodule lobe",
        LOBES,
    ),
    _yes_no("upper_lobe", "upper lobe location, in upper lobe", no=_lobes(upper=False), yes=_lobes(upper=True)),
    Quantity(
        "nodule_count",
        _each("number of, no of, n, num, #, total", "nodules") + ", nodule count n",
    ),
    _yes_no(
        "spiculation",
        "spiculated, spiculate, spiculation sign, spiculated margin, spiculated margins, spiculated edge",
        "not spiculated, non-spiculated",
        "spiculated",
    ),
    _yes_no("perifissural", "pfn, peri-fissural, typical perifissural, intrapulmonary lymph node"),
    _yes_no(
        "benign_calcification",
        "benign calcification pattern, benign pattern of calcification, benignly calcified, calcification pattern,"
        "pattern of calcification, calcification type",
        "eccentric, stippled, punctate, amorphous",
        "diffuse, complete, central, laminated, lamellated, concentric, popcorn",
    ),
    _yes_no(
        "growing",
        "growth, interval growth, interval change, grown, grew, enlarging",
        "stable, unchanged, no change, smaller, decreased",
        "growing, grown, larger, enlarged, increased",
    ),
    Quantity("diameter_change", "growth, size change, change in size, change in diameter, size increase", "mm", None),
    _yes_no("calcification", "calcified", "non-calcified, not calcified", "calcified"),
    _yes_no(
        "clear_border",
        "clear margin, clear boundary, well-defined border, well-defined margin, well-defined",
        "unclear, ill-defined",
        "clear, well-defined",
    ),
    Choice(
        "pet_uptake",
        "pet, pet-ct, pet result, pet-ct uptake, fdg uptake, fdg-pet uptake, pet avidity, fdg avidity",
        {
            "absent": "no uptake, absent uptake",  # `none` may mean that there was no scan
            "faint": "faint uptake",
            "moderate": "moderate uptake",
            "intense": "intense uptake",
        },
    ),
)

DERIVED = (
    Quantity("diameter_product", "size product", "mm2"),
    Quantity("mean_diameter", "average diameter", "mm", 0, 300),
    Quantity("albumin_crp_ratio", "albumin/crp, alb/crp, alb/crp ratio"),
    Quantity("saa_crp_ratio", "saa/crp"),
    Quantity("neutrophil_lymphocyte_ratio", "nlr, neutrophil-to-lymphocyte ratio"),
    Quantity("platelet_lymphocyte_ratio", "plr, platelet-to-lymphocyte ratio"),
    Quantity("volume_doubling_time", "vdt, doubling time", "days", None),
    Quantity("doublings_per_year", minimum=None),
)

MANAGEMENT = (*SIZES, *(_yes_no(*question) for question in QUESTIONS), *(Choice(*kind) for kind in KINDS))

VOCABULARY = Vocabulary((*PATIENT, *NODULE, *MANAGEMENT, *DERIVED, *ANALYTES))
