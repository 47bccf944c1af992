"""BTS 2015, for any adult's nodule. A solid nodule goes by its volume where measured, and all else by the long axis."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from nodulekit import Case, Recommendation
from nodulekit_guidelines import nodule, risks
from nodulekit_guidelines.nodule import rounded

UNDER_18 = Recommendation("not_applicable", "The BTS guideline is not for patients under 18.")
MALIGNANT = Recommendation("not_applicable", "The BTS guideline is not for a nodule that is proven malignant.")
BENIGN = Recommendation("none", "Diffuse, central, laminated or popcorn calcification, or fat: discharge.")
PERIFISSURAL = Recommendation("none", "A typical perifissural or subpleural nodule under 10 mm: discharge.")

# The first scan
TOO_SMALL = Recommendation("none", "Under 5 mm, or solid and under 80 mm3: discharge.")
TOO_SMALL_WITH_CANCER = Recommendation("optional_ct", "Under the size limit, with past or active cancer: consider CT.")
SMALL_BUT_NEW = Recommendation("ct", "Small but new: CT at 3 months.", (3, 3))
SOLID_5_TO_6 = Recommendation("ct", "Solid, 5 to under 6 mm, with no volume: CT at 12 months.", (12, 12))
SOLID_6_TO_8 = Recommendation("ct", "Solid, 6 to under 8 mm or 80 to under 300 mm3: CT at 3 and 12 months.", (3, 3))
LOW_BROCK = Recommendation("ct", "Solid, from 8 mm or 300 mm3, Brock under 10%: CT at 3 and 12 months.", (3, 3))
HIGH_BROCK = Recommendation("pet_ct", "Solid, from 8 mm or 300 mm3, Brock 10% or more: PET/CT, then Herder.")
MASS = Recommendation("pet_ct", "Solid and over 30 mm: PET/CT, whatever the Brock risk.")
LOW_HERDER = Recommendation("ct", "Solid, Herder under 10% after PET/CT: CT at 3 and 12 months.", (3, 3))
MIDDLE_HERDER = Recommendation("work_up", "Solid, Herder 10-70% after PET/CT: biopsy; or excision, or CT.")
HIGH_HERDER = Recommendation("work_up", "Solid, Herder over 70% after PET/CT: resection.")
SUBSOLID = Recommendation("ct", "Subsolid, 5 mm or more: CT at 3 months, whatever the risk.", (3, 3))

# Later scans of a solid nodule
FAST_GROWTH = Recommendation("work_up", "Solid, with a volume doubling time under 400 days: work up.")
CLEAR_GROWTH = Recommendation("work_up", "Solid, with clear growth: work up.")
MIDDLE_GROWTH = Recommendation("ct", "Solid, doubling time 400-600 days: yearly CT, or biopsy.", (12, 12))
SLOW_GROWTH = Recommendation("optional_ct", "Solid, doubling time over 600 days: discharge or CT.")
STABLE_VOLUME = Recommendation("none", "Solid, with a change in volume under 25% at a year: discharge.")
STABLE_DIAMETER = Recommendation("none", "Solid, and stable by diameter for 2 years: discharge.")
KEEP_FOLLOWING = Recommendation("ct", "Solid, and neither stable nor clearly growing: yearly CT.", (12, 12))

# Later scans of a subsolid nodule
GROWING_CORE = Recommendation("work_up", "Subsolid, with a new or enlarging solid part: resection is favoured.")
SLIGHTLY_LARGER_CORE = Recommendation("ct", "Part-solid, solid part under 2 mm larger: CT within 6 months.", (6, 6))
GROWING_SUBSOLID = Recommendation("work_up", "Subsolid, grown by 2 mm or more: resection, or CT within 6 months.")
RISKY_SUBSOLID = Recommendation("work_up", "Subsolid and unchanged, Brock 10% or more: CT, biopsy or resection.")
STABLE_SUBSOLID = Recommendation("none", "Subsolid and unchanged for 4 years, Brock under 10%: discharge.")


class Schedule(NamedTuple):
    months: Sequence[int]
    """From baseline."""
    rule: str


BY_VOLUME = Schedule((3, 12), "Solid, doubling time not under 400 days: CT 3 and 12 months from baseline.")
BY_DIAMETER = Schedule((3, 12, 24), "Solid, measured by diameter alone: CT until 24 months from baseline.")
SMALL_BY_DIAMETER = Schedule((12, 24), BY_DIAMETER.rule)
UNTIL_PERSISTENT = Schedule((3,), "Subsolid, 5 mm or more: CT 3 months from baseline.")
SUBSOLID_SCANS = Schedule(
    (12, 24, 48), "Subsolid and unchanged, Brock under 10%: CT 12, 24 and 48 months from baseline."
)

LOW_RISK, HIGH_RISK = 0.10, 0.70
FAST_DAYS, SLOW_DAYS = 400, 600
GROWTH_IN_VOLUME, GROWTH_MM = 0.25, 2
_MOST_DOUBLINGS = 20  # keeps a mistyped doubling time from overflowing


def rules(case: Case) -> Recommendation:
    if case.get("proven_malignant"):
        return MALIGNANT
    if case.need("age", *nodule.AGES) < 18:
        return UNDER_18
    nodule.check_sizes(case)
    if nodule.looks_benign(case):
        return BENIGN
    kind = nodule.nodule_type(case)
    if kind != "solid":
        return _subsolid_later(case, kind) if nodule.was_seen_before(case) else _subsolid_first(case)
    step = _solid_later(case) if nodule.was_seen_before(case) else _solid_first(case)
    if case.get("pet_uptake") and step.action != "work_up" and step is not LOW_HERDER:
        after_pet = _after_pet(case)
        if after_pet.action == "work_up":
            case.flag("the guideline would not have asked for this PET/CT, but its result is used")
            return after_pet
    return step


def _solid_first(case: Case) -> Recommendation:
    if _is_perifissural(case):
        return PERIFISSURAL
    if _is_under(case, mm=5, mm3=80):
        return _too_small(case)
    if _is_under(case, mm=6, mm3=80):
        return _small_but_new(case) if nodule.is_new(case) else SOLID_5_TO_6
    if _is_under(case, mm=8, mm3=300):
        return SOLID_6_TO_8
    if case.get("pet_uptake"):
        if risks.brock(case, "solid") < LOW_RISK:
            case.flag("PET/CT was done although the Brock risk is under 10%, and its result is used")
        return _after_pet(case)
    if nodule.long_axis(case) > nodule.LARGEST_NODULE_MM:
        case.flag("over 30 mm it is a mass, which the guideline and the Brock model do not cover")
        return MASS
    return LOW_BROCK if risks.brock(case, "solid") < LOW_RISK else HIGH_BROCK


def _after_pet(case: Case) -> Recommendation:
    risk = risks.herder(case)
    return LOW_HERDER if risk < LOW_RISK else MIDDLE_HERDER if risk <= HIGH_RISK else HIGH_HERDER


def _subsolid_first(case: Case) -> Recommendation:
    return _too_small(case) if nodule.long_axis(case) < 5 else SUBSOLID


def _too_small(case: Case) -> Recommendation:
    if nodule.is_new(case):
        return _small_but_new(case)
    if (case.get("diameter") or 0) >= 8:
        case.flag("the volume is under 80 mm3, yet the nodule is 8 mm or more across; check both", "sizes-disagree")
    if nodule.has_had_cancer(case):
        case.flag("with past or active cancer, the guideline leaves so small a nodule to judgement")
        return TOO_SMALL_WITH_CANCER
    return TOO_SMALL


def _small_but_new(case: Case) -> Recommendation:
    case.flag("a small new nodule merits follow-up, but the guideline gives no schedule")
    return SMALL_BUT_NEW


def _solid_later(case: Case) -> Recommendation:
    if (case.get("diameter") or 0) > nodule.LARGEST_NODULE_MM:
        case.flag("over 30 mm it is a mass, which the guideline does not cover")
    before, now = case.get("previous_volume"), case.get("volume")
    if before and now:
        return _by_volume(case, rounded(now / before - 1, 6))
    doubling_time = case.get("volume_doubling_time")
    if not doubling_time:
        return _by_diameter(case)
    case.flag("the doubling time was used as given; to check it, give volume_mm3 and previous_volume_mm3")
    doublings = min(nodule.interval_days(case) / doubling_time, _MOST_DOUBLINGS)
    steps = [_by_volume(case, 2**doublings - 1)]
    if case.get("previous_diameter"):
        steps.append(_by_diameter(case))
    return max(steps, key=lambda step: step.caution)


def _by_volume(case: Case, change: float) -> Recommendation:
    """`change` is a fraction of the baseline's volume."""
    has_grown = change >= GROWTH_IN_VOLUME
    if nodule.stated_growth(case) and not has_grown:
        case.flag("the nodule is said to be growing, though its volume rose by under 25%", "columns-contradict")
        return CLEAR_GROWTH
    if not has_grown and case.get("diameter") and (_rise(case) or 0) >= GROWTH_MM:
        case.flag("the volume rose by under 25%, yet the diameter by 2 mm or more; check both", "sizes-disagree")
    doubling_time = math.inf
    if change > 0:
        doubling_time = rounded(nodule.interval_days(case) / math.log2(1 + change), 2)
        case.note(f"the volume rose by {change:.0%}, and doubles in {doubling_time:.0f} days", "doubling-time")
    if doubling_time <= FAST_DAYS:
        if doubling_time == FAST_DAYS:
            case.flag("a doubling time of exactly 400 days falls between two of the guideline's lines")
        if not has_grown:
            case.flag("the doubling time is short, but a rise of under 25% may be an error of measurement")
        return FAST_GROWTH
    if not has_grown and (discharge := _never_needed_following(case)):
        return discharge
    if step := _scheduled(case, BY_VOLUME):
        return step
    if has_grown:
        return MIDDLE_GROWTH if doubling_time <= SLOW_DAYS else SLOW_GROWTH
    if change <= -GROWTH_IN_VOLUME:
        case.flag("the guideline is silent on a nodule that shrinks by 25% or more, as some cancers do for a time")
        return KEEP_FOLLOWING
    return STABLE_VOLUME


def _by_diameter(case: Case) -> Recommendation:
    rise = _rise(case)
    if nodule.has_grown(case, None if rise is None else rise >= GROWTH_MM):
        if rise is not None:
            case.flag("growth was judged by diameter alone, and 2 mm or more taken as clear growth")
        return CLEAR_GROWTH
    schedule = SMALL_BY_DIAMETER if _is_under(case, mm=6, mm3=80) else BY_DIAMETER
    if rise is not None and rise > 0:
        case.flag("the diameter rose by under 2 mm, which shows neither growth nor stability; volumes would")
        return _scheduled(case, schedule) or KEEP_FOLLOWING
    return _never_needed_following(case) or _scheduled(case, schedule) or STABLE_DIAMETER


def _never_needed_following(case: Case) -> Recommendation | None:
    """For a solid nodule that has not grown, and that would have been discharged at either scan."""
    if _is_perifissural(case):
        return PERIFISSURAL
    volume, diameter = case.get("previous_volume"), case.get("previous_diameter")
    was_too_small = volume < 80 if volume else not diameter or diameter < 5
    return _too_small(case) if was_too_small and _is_under(case, mm=5, mm3=80) else None


def _subsolid_later(case: Case, kind: str) -> Recommendation:
    core_rise = 0.0
    if kind == "part_solid":
        before = nodule.earlier_core(case)
        core_rise = rounded(nodule.core(case) - before, 6)
        if before == 0 or core_rise >= GROWTH_MM:
            return GROWING_CORE
    rise = _rise(case)
    if nodule.has_grown(case, None if rise is None else rise >= GROWTH_MM):
        if kind == "part_solid":
            case.flag("the guideline is silent on a part-solid nodule that grows while its solid part does not")
        return GROWING_SUBSOLID
    step = _subsolid_unchanged(case, kind)
    if core_rise > 0:
        case.flag("the guideline does not say by how much a solid part must enlarge")
        return max(step, SLIGHTLY_LARGER_CORE, key=lambda own: own.caution)
    return step


def _subsolid_unchanged(case: Case, kind: str) -> Recommendation:
    if max(nodule.long_axis(case), case.get("previous_diameter") or 0) < 5:
        return _too_small(case)
    if step := _scheduled(case, UNTIL_PERSISTENT):
        return step
    if risks.brock(case, kind) >= LOW_RISK:
        return RISKY_SUBSOLID
    return _scheduled(case, SUBSOLID_SCANS) or STABLE_SUBSOLID


def _scheduled(case: Case, schedule: Schedule) -> Recommendation | None:
    window = nodule.next_scan([(month, month) for month in schedule.months], nodule.months_since_baseline(case))
    return Recommendation("ct", schedule.rule, window) if window else None


def _rise(case: Case) -> float | None:
    """In the long axis, in mm."""
    before = case.get("previous_diameter")
    return rounded(nodule.long_axis(case) - before, 6) if before else None


def _is_under(case: Case, mm: float, mm3: float) -> bool:
    volume = case.get("volume")
    return nodule.long_axis(case) < mm if volume is None else bool(volume < mm3)


def _is_perifissural(case: Case) -> bool:
    diameter = case.get("diameter")
    if (diameter and diameter >= 10) or not nodule.is_lymph_node(case) or nodule.long_axis(case) >= 10:
        return False
    if nodule.is_new(case):
        return case.either("the guideline is silent on a perifissural nodule that is new", True, False)
    return True
