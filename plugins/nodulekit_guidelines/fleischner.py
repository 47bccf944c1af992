"""Fleischner 2017, for incidental nodules. Sizes are mean diameters, rounded to a whole mm."""

from typing import Literal, NamedTuple

from nodulekit import Case, Recommendation
from nodulekit_guidelines import nodule
from nodulekit_guidelines.nodule import Axes, Measure, rounded

Band = Literal[0, 1, 2]
SMALL: Band = 0
"""Under 6 mm, or 100 mm3."""
MEDIUM: Band = 1
"""6 to 8 mm, or 100 to 250 mm3."""
LARGE: Band = 2

UNDER_35 = Recommendation("not_applicable", "The Fleischner guideline is not for patients under 35.")
CANCER = Recommendation("not_applicable", "The Fleischner guideline is not for patients with a known primary cancer.")
IMMUNOSUPPRESSED = Recommendation("not_applicable", "The Fleischner guideline is not for immunosuppressed patients.")
BENIGN = Recommendation("none", "Benign calcification or fat: no follow-up.")
PERIFISSURAL = Recommendation("none", "A typical perifissural nodule: no follow-up, even above 6 mm.")

# The first scan
SMALL_SOLID_LOW_RISK = Recommendation("none", "Solid, under 6 mm (100 mm3), low risk: no routine follow-up.")
SMALL_SOLID_HIGH_RISK = Recommendation(
    "optional_ct", "Solid, under 6 mm (100 mm3), high risk: optional CT at 12 months.", (12, 12)
)
MEDIUM_SOLID = Recommendation("ct", "Single solid, 6-8 mm (100-250 mm3): CT at 6-12 months, then 18-24.", (6, 12))
LARGE_SOLID = Recommendation("work_up", "Single solid, over 8 mm (250 mm3): CT at 3 months, PET/CT or tissue.")
MULTIPLE_SOLID = Recommendation("ct", "Multiple solid, 6 mm (100 mm3) or more: CT at 3-6 months, then 18-24.", (3, 6))
SMALL_SUBSOLID = Recommendation("none", "Single subsolid, under 6 mm (100 mm3): no routine follow-up.")
NEARLY_6_SUBSOLID = Recommendation(
    "optional_ct", "Single subsolid, just under 6 mm, with risk factors: optional CT at 24 and 48 months.", (24, 24)
)
NON_SOLID = Recommendation(
    "ct", "Single non-solid, 6 mm or more: CT at 6-12 months, then every 24 until 5 years.", (6, 12)
)
PART_SOLID = Recommendation("ct", "Single part-solid, 6 mm or more: CT at 3-6 months, to see if it persists.", (3, 6))
LARGE_CORE = Recommendation("work_up", "Part-solid, with a solid part over 8 mm: PET/CT, biopsy or resection.")
SUSPICIOUS_PART_SOLID = Recommendation("work_up", "Part-solid, with suspicious signs: PET/CT, biopsy or resection.")
MULTIPLE_SUBSOLID = Recommendation("ct", "Multiple subsolid, of any size: CT at 3-6 months.", (3, 6))

# Later scans
GROWING = Recommendation("work_up", "The nodule has grown by 2 mm or more: work up.")
GROWING_CORE = Recommendation("work_up", "Part-solid, with a new or growing solid part: PET/CT, biopsy or resection.")
PERSISTENT_CORE = Recommendation("work_up", "Part-solid that persists, with a solid part of 6 mm or more: work up.")
FOLLOW_UP_ENDED = Recommendation("none", "Stable to the end of the guideline's follow-up: no further CT.")


class Schedule(NamedTuple):
    """For a stable nodule, the scans after the first follow-up, in months from baseline."""

    windows: tuple[tuple[int, int], ...]
    rule: str


SMALL_SOLID_SCANS = Schedule(((12, 12),), "Stable solid, under 6 mm, high risk: optional CT 12 months from baseline.")
SOLID_SCANS = Schedule(((18, 24),), "Stable solid: CT 18-24 months from baseline, which is optional at low risk.")
SMALL_SUBSOLID_SCANS = Schedule(
    ((24, 24), (48, 48)), "Stable subsolid, under 6 mm: consider CT 24 and 48 months from baseline."
)
REPEATED_SCANS = {
    "non_solid": (24, "Stable non-solid, 6 mm or more: CT every 24 months until 5 years."),
    "part_solid": (12, "Stable part-solid, with a solid part under 6 mm: CT every 12 months for 5 years."),
}
LAST_SUBSOLID_MONTH = 60
SOLID_STABLE_MONTHS = 24
GROWTH_MM = 2

HIGH_RISK_PACK_YEARS, HIGH_RISK_YEARS_SINCE_QUIT = 30, 15
OLDEST_AT_LOW_RISK = 45
RISK_FACTORS = ("family_history_lung_cancer", "emphysema", "spiculation", "upper_lobe")
RISK_FACTORS_IF_STATED = ("pulmonary_fibrosis", "carcinogen_exposure", "pack_years", "suspicious_features")


class Size(NamedTuple):
    mm: float
    band: Band


def rules(case: Case) -> Recommendation:
    if exclusion := _exclusion(case):
        return exclusion
    nodule.check_sizes(case)
    if nodule.looks_benign(case):
        return BENIGN
    kind, size = nodule.nodule_type(case), _size(case, nodule.measure(case))
    if nodule.is_new(case):
        case.flag("the guideline is silent on a new nodule, so it is managed as at a first scan, and as high risk")
    if not nodule.was_seen_before(case):
        return PERIFISSURAL if _is_perifissural(case, kind, size) else _first_scan(case, kind, size)
    if kind == "part_solid" and _core_has_grown(case):
        return GROWING_CORE
    before, after = _sizes_then_and_now(case)
    if nodule.has_grown(case, after.mm - before.mm >= GROWTH_MM if before and after else None):
        case.flag("the guideline sets no step for a nodule that grows as a whole, so it is worked up")
        return GROWING
    if _is_perifissural(case, kind, size):
        return PERIFISSURAL
    if before and after and before.band < min(after.band, size.band):
        case.flag("the nodule has passed a size limit without growing by 2 mm, so its follow-up starts again")
        return max(_first_scan(case, kind, size), _stable(case, kind, size), key=lambda step: step.caution)
    return _stable(case, kind, max(size, before or size))


def _exclusion(case: Case) -> Recommendation | None:
    if case.get("immunosuppressed"):
        return IMMUNOSUPPRESSED
    if case.get("recent_cancer") or case.get("proven_malignant"):
        return CANCER
    if nodule.has_had_cancer(case):
        if (case.get("years_since_cancer") or 0) >= 5:
            case.flag("the guideline does not say whether a cancer of long ago excludes a patient")
        return CANCER
    return UNDER_35 if case.need("age", *nodule.AGES) < 35 else None


def _first_scan(case: Case, kind: str, size: Size) -> Recommendation:
    if kind == "solid":
        if size.band == SMALL:
            return SMALL_SOLID_LOW_RISK if _is_low_risk(case) else SMALL_SOLID_HIGH_RISK
        if _is_single(case):
            return MEDIUM_SOLID if size.band == MEDIUM else LARGE_SOLID
        if size.band == LARGE and _is_suspicious(case, size):
            return _as_if_single(case, LARGE_SOLID)
        return MULTIPLE_SOLID
    if kind == "part_solid" and size.band != SMALL:
        if _core(case) > 8:
            return _as_if_single(case, LARGE_CORE)
        if case.get("suspicious_features"):
            return _as_if_single(case, SUSPICIOUS_PART_SOLID)
    if not _is_single(case):
        return MULTIPLE_SUBSOLID
    if size.band != SMALL:
        return PART_SOLID if kind == "part_solid" else NON_SOLID
    if size.mm >= 5 and not _is_low_risk(case):
        case.flag("the guideline leaves it to judgement whether to follow a subsolid nodule just under 6 mm")
        return NEARLY_6_SUBSOLID
    return SMALL_SUBSOLID


def _stable(case: Case, kind: str, size: Size) -> Recommendation:
    first = _first_scan(case, kind, size)
    if first.action == "none" or (first.action == "work_up" and kind != "solid"):
        return first
    months = nodule.months_since_baseline(case)
    if first.action == "work_up":
        case.flag("the guideline sets no further step for a stable solid nodule over 8 mm")
        return first if months < SOLID_STABLE_MONTHS else FOLLOW_UP_ENDED
    if first.action == "ct" and first.months and (window := nodule.next_scan([first.months], months)):
        return first._replace(months=window, rule=f"{first.rule} This scan came before that one was due.")
    if size.band == SMALL:
        return _scheduled(SMALL_SOLID_SCANS if kind == "solid" else SMALL_SUBSOLID_SCANS, months, is_optional=True)
    if kind == "solid":
        step = _scheduled(SOLID_SCANS, months, is_optional=False)
        return step._replace(action="optional_ct") if step.action == "ct" and _is_low_risk(case) else step
    if kind == "part_solid" and _core(case) >= 6:
        return PERSISTENT_CORE
    every, rule = REPEATED_SCANS[kind]
    wait = min(every, LAST_SUBSOLID_MONTH - months)
    return Recommendation("ct", rule, (wait, wait)) if wait > 0 else FOLLOW_UP_ENDED


def _scheduled(schedule: Schedule, months: int, is_optional: bool) -> Recommendation:
    window = nodule.next_scan(schedule.windows, months)
    return Recommendation("optional_ct" if is_optional else "ct", schedule.rule, window) if window else FOLLOW_UP_ENDED


def _is_single(case: Case) -> bool:
    return nodule.nodule_count(case) == 1


def _is_suspicious(case: Case, size: Size) -> bool:
    is_mass = size.mm > nodule.LARGEST_NODULE_MM
    return bool(is_mass or case.get("suspicious_features") or case.need("spiculation", False, True))


def _as_if_single(case: Case, step: Recommendation) -> Recommendation:
    if max(case.get("nodule_count") or 1, case.nodules_listed) > 1:
        case.flag("of several nodules this one is suspicious, so it is managed as if it were single")
    return step


def _is_perifissural(case: Case, kind: str, size: Size) -> bool:
    if kind == "solid" and size.mm >= 10 and case.get("perifissural"):
        case.flag("the guideline sets no limit for a perifissural nodule; from 10 mm it is managed as a solid one")
    return kind == "solid" and size.mm < 10 and nodule.is_lymph_node(case)


def _is_low_risk(case: Case) -> bool:
    """The guideline has no formula. Only its clear cases go unflagged, and all others count as high risk."""
    is_heavy_smoker = (case.get("pack_years") or 0) >= HIGH_RISK_PACK_YEARS
    if nodule.is_new(case) or (is_heavy_smoker and (case.get("years_since_quit") or 0) <= HIGH_RISK_YEARS_SINCE_QUIT):
        return False
    if (
        case.get("age") > OLDEST_AT_LOW_RISK
        or case.get("smoking") not in (None, "never")
        or case.get("years_since_quit")
        or any(case.get(factor) for factor in (*RISK_FACTORS, *RISK_FACTORS_IF_STATED))
    ):
        case.flag("the guideline has no formula for risk, so a patient with any risk factor is taken as high risk")
        return False
    unknown = [factor for factor in ("smoking", *RISK_FACTORS) if case.get(factor) is None]
    if unknown:
        case.flag(f"the patient is taken as high risk; to know, give {', '.join(unknown)}", "presumed-input")
    return not unknown


def _size(case: Case, measure: Measure) -> Size:
    if not isinstance(measure, Axes):
        band = SMALL if measure < 100 else MEDIUM if measure <= 250 else LARGE
        return Size(rounded(nodule.sphere_diameter(measure)), band)
    axes_first = Axes(rounded(measure.long), rounded(measure.short))
    why = "rounding the axes before their mean gives another size"
    mm = case.either(why, rounded(measure.mean), rounded(axes_first.mean))
    return Size(mm, SMALL if mm < 6 else MEDIUM if mm <= 8 else LARGE)


def _sizes_then_and_now(case: Case) -> tuple[Size | None, Size | None]:
    """Measured and rounded alike, so that an unchanged nodule passes no limit."""
    if (both := nodule.measures_then_and_now(case)) is None:
        return None, None
    return _size(case, both[0]), _size(case, both[1])


def _core(case: Case) -> float:
    core = nodule.core(case)
    return case.either("rounding the solid part to a whole mm changes the answer", core, rounded(core))


def _core_has_grown(case: Case) -> bool:
    before, now = nodule.earlier_core(case), nodule.core(case)
    rise = case.either(
        "rounding the solid parts changes whether it grew", rounded(now - before, 6), rounded(now) - rounded(before)
    )
    return before == 0 or rise >= GROWTH_MM
