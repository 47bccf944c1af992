"""What the three guidelines ask of a nodule alike: its type, its sizes, its signs and its past."""

import math
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from nodulekit import Case

DAYS_PER_MONTH = 30.44
LARGEST_NODULE_MM = 30
"""Anything larger is a mass."""

# What is tried for a missing input. Each list has a value on both sides of every limit, and an ordinary one first.
_DIAMETERS = (7.0, 3.0, 5.0, 9.0, 16.0, 31.0)
_INTERVALS = (365.0, 30.0, 91.0, 183.0, 730.0, 1830.0)
AGES = (62.0, 17.0, 34.0, 40.0, 90.0)
_MANY_NODULES = 20

_LONG_AXIS_OVER_SPHERE = (0.6, 3.0)
"""A long axis lies within these multiples of the diameter of a sphere with the nodule's volume."""
_SMALLEST_NODULE_MM = 3
_GROUND_GLASS_RIM_MM = 2
_MEASURING_ERROR_MM = 1.5
"""A rise of more than this is the least that any of the guidelines calls growth."""
_EARLIER_SIZES = ("previous_diameter", "previous_mean_diameter", "previous_volume")
_COMPARISONS = (
    *_EARLIER_SIZES,
    "previous_short_diameter",
    "previous_solid_diameter",
    "growing",
    "slow_growth",
    "diameter_change",
    "volume_doubling_time",
)
"""Inputs that compare this scan with an earlier one."""


class Axes(NamedTuple):
    long: float
    short: float

    @property
    def mean(self) -> float:
        return (self.long + self.short) / 2


Measure = Axes | float
"""The two axes in mm, or a volume in mm3."""


def rounded(value: float, places: int = 0) -> float:
    """Halves go up, as the guidelines say. Python's `round` would make 8 of 8.5."""
    return float(Decimal(f"{value:.9f}").quantize(Decimal(10) ** -places, ROUND_HALF_UP))


def sphere_diameter(volume: float) -> float:
    return math.cbrt(6 * volume / math.pi)


def check_sizes(case: Case) -> None:
    """Refuse sizes that cannot be, and flag those that do not fit together."""
    long, short, volume = case.get("diameter"), case.get("short_diameter"), case.get("volume")
    mean = case.get("mean_diameter")
    if 0 in (long, short, volume, mean):
        raise case.refuse("a size of 0 is no nodule; leave the cell empty if it was not measured", "impossible-value")
    if long and long < _SMALLEST_NODULE_MM:
        case.note(f"a diameter of {long:g} mm is very small; check that it is not in cm", "tiny-diameter")
    if long and short and short > long:
        case.flag("diameter_mm is less than short_diameter_mm; give the longest", "columns-contradict")
    if long and mean and mean > long + _MEASURING_ERROR_MM:
        case.flag("diameter_mm is less than mean_diameter_mm; give the longest", "columns-contradict")
    lowest, highest = _LONG_AXIS_OVER_SPHERE
    if long and volume and not lowest <= long / sphere_diameter(volume) <= highest:
        case.flag("diameter_mm and volume_mm3 cannot be of one nodule; check them and their units", "sizes-disagree")


def long_axis(case: Case) -> float:
    if case.get("diameter") is None:
        volume = case.get("volume")
        least = case.get("mean_diameter") or case.get("short_diameter") or (volume and sphere_diameter(volume))
        return case.need("diameter", float(least), 2.0 * least) if least else case.need("diameter", *_DIAMETERS)
    return float(max(case.get("diameter"), case.get("short_diameter") or 0))


def measure(case: Case) -> Measure:
    """For a guideline that takes the mean diameter or the volume. A row that has both is tried by each."""
    long, short, mean, volume = map(case.get, ("diameter", "short_diameter", "mean_diameter", "volume"))
    why = "the diameters and the volume fall on different sides of a limit"
    if volume and (not (long or mean) or case.either(why, False, True)):
        return float(volume)
    if mean and not (long and short):
        return Axes(mean, mean)
    long = long or long_axis(case)
    return Axes(long, case.presume("short_diameter", long, long / 2))


def measures_then_and_now(case: Case) -> tuple[Measure, Measure] | None:
    """Like with like: the axes or the volumes, and the long axes alone where a scan lacks the short one."""
    before, now = case.get("previous_diameter"), case.get("diameter")
    means = _means_then_and_now(case)
    volume_before, volume_now = case.get("previous_volume"), case.get("volume")
    if volume_before and volume_now:
        if not (means or (before and now)):
            if volume_now > volume_before:
                case.flag("growth was judged from volumes alone, by the diameters of spheres of those volumes")
            return volume_before, volume_now
        if case.either("the diameters and the volumes differ on how it has changed", False, True):
            return volume_before, volume_now
    if means or not (before and now):
        return means
    lacking = "short_diameter_mm" if case.get("previous_short_diameter") else "previous_short_diameter_mm"
    case.flag(f"growth was judged by the long axis alone; give {lacking}", "presumed-input")
    return Axes(before, before), Axes(now, now)


def _means_then_and_now(case: Case) -> tuple[Axes, Axes] | None:
    before, now = _axes(case, "previous_"), _axes(case, "")
    return (before, now) if before and now else None


def _axes(case: Case, when: str) -> Axes | None:
    """Both axes of one scan, for which their mean may stand."""
    long, short, mean = (case.get(f"{when}{size}") for size in ("diameter", "short_diameter", "mean_diameter"))
    if long and short:
        return Axes(long, short)
    return Axes(mean, mean) if mean else None


def nodule_type(case: Case) -> str:
    """A nodule that has turned solid is also tried as one whose solid part has grown."""
    kind = case.need("nodule_type", "solid", "part_solid", "non_solid")
    if kind == "non_solid" and case.get("solid_diameter"):
        return case.either("a non-solid nodule has no solid_diameter_mm; correct one of them", kind, "part_solid")
    if kind == "solid" and (before := case.get("previous_solid_diameter")) is not None:
        whole = case.get("previous_diameter") or sphere_diameter(case.get("previous_volume") or 0)
        if whole - before >= _GROUND_GLASS_RIM_MM:
            return case.either("the nodule is solid now, and was subsolid before", kind, "part_solid")
    return kind


def core(case: Case) -> float:
    """The diameter of a part-solid nodule's solid part."""
    across = case.get("mean_diameter") or sphere_diameter(case.get("volume") or 0)
    whole = case.get("diameter") or 2 * across or long_axis(case)
    if case.get("nodule_type") == "solid":
        return float(case.get("solid_diameter") or case.get("diameter") or across)
    size = case.need("solid_diameter", min(1.0, whole), whole)
    if size == 0:
        case.flag("a part-solid nodule has a solid part, yet solid_diameter_mm is 0", "columns-contradict")
    if size > whole:
        case.flag("solid_diameter_mm is more than the whole nodule's; check both", "columns-contradict")
    return size


def earlier_core(case: Case) -> float:
    """0 means that there was none. A nodule that is only said to have grown may have grown in its core."""
    now = core(case)
    if any(map(case.get, _EARLIER_SIZES)) or case.get("previous_solid_diameter") is not None:
        return case.need("previous_solid_diameter", now, 0.0)
    return case.presume("previous_solid_diameter", now, 0.0) if _need_growth(case) else now


def nodule_count(case: Case) -> float:
    listed = case.nodules_listed
    count = case.need("nodule_count", float(listed), float(listed + _MANY_NODULES))
    if count < 1 or count % 1:
        raise case.refuse("nodule_count must be a whole number that counts this nodule too", "impossible-value")
    return case.either("nodule_count is less than the number of this patient's rows", count, max(count, listed))


def is_new(case: Case) -> bool:
    """An earlier size of 0 also says so."""
    earlier = [size for size in map(case.get, _EARLIER_SIZES) if size is not None]
    stated = case.get("new")
    if stated and any(earlier):
        raise case.refuse("a new nodule has no earlier size; correct `new`, or clear the earlier size")
    if earlier and not any(earlier):
        if stated is False:
            raise case.refuse("the earlier size is 0, yet the nodule is not new; clear the size if it is not known")
        return True
    if stated is None and case.get("scan_interval") and all(case.get(sign) is None for sign in _COMPARISONS):
        return case.need("new", False, True)
    return bool(stated)


def was_seen_before(case: Case) -> bool:
    """`new = no` or `growing = no` alone does not show it, since tables also say so of a first scan."""
    return not is_new(case) and any(map(case.get, ("scan_interval", *_COMPARISONS)))


def has_grown(case: Case, by_sizes: bool | None) -> bool:
    """By the guideline's own measure, which is None without sizes to compare, and by what `growing` says."""
    if by_sizes is None:
        for size, column in (("diameter", "diameter_mm"), ("volume", "volume_mm3")):
            if case.get(f"previous_{size}") and not case.get(size):
                case.flag(f"previous_{column} cannot be compared with this scan; give {column}", "unpaired-size")
        case.note(
            "growth is taken as stated, for want of a previous_diameter_mm or previous_volume_mm3 to compare",
            "growth-as-stated",
        )
        return _need_growth(case)
    stated = stated_growth(case)
    if stated is None:
        return by_sizes
    return case.either("the stated growth disagrees with the guideline's own measure of it", by_sizes, stated)


def stated_growth(case: Case) -> bool | None:
    """What the row says of growth, apart from its sizes. None if it says nothing."""
    has_both_diameters = case.get("diameter") and case.get("previous_diameter")
    change = None if has_both_diameters else case.get("diameter_change")
    if case.get("slow_growth") or (change or 0) > _MEASURING_ERROR_MM:
        return True
    growing: bool | None = case.get("growing")
    if growing is None and change is not None and change <= 0:
        return False
    return growing


def _need_growth(case: Case) -> bool:
    stated = stated_growth(case)
    return case.need("growing", False, True) if stated is None else stated


def interval_days(case: Case) -> float:
    return case.need("scan_interval", *_INTERVALS)


def months_since_baseline(case: Case) -> int:
    return int(rounded(interval_days(case) / DAYS_PER_MONTH))


def next_scan(schedule: Sequence[tuple[int, int]], elapsed: int) -> tuple[int, int] | None:
    """The months from now to the first window that has not opened yet; None once the last has."""
    return next(((first - elapsed, last - elapsed) for first, last in schedule if first > elapsed), None)


def looks_benign(case: Case) -> bool:
    """Fat or a benign pattern of calcification, in a nodule with no sign against it."""
    calcified = case.get("benign_calcification")
    if calcified is None and (calcified := case.get("calcification")):
        case.note(
            "calcification was read as a benign pattern; if it is eccentric or stippled, give benign_calcification=no",
            "calcification-as-benign",
        )
    if calcified is None:
        calcified = case.presume("benign_calcification", False, True, flag=False)
    if not (calcified or case.get("fat_in_nodule")):
        return False
    if sign := _worrying_sign(case):
        return case.either(f"the nodule has benign calcification or fat, yet {sign}", True, False)
    return True


def _worrying_sign(case: Case) -> str | None:
    signs = {
        "is spiculated": case.get("spiculation"),
        "has suspicious features": case.get("suspicious_features"),
        "is growing": has_enlarged(case),
        "is subsolid": case.get("nodule_type") in ("part_solid", "non_solid"),
        "takes up FDG": case.get("pet_uptake") in ("moderate", "intense"),
    }
    return next((sign for sign, is_present in signs.items() if is_present), None)


def has_enlarged(case: Case) -> bool:
    """By the least that any of the guidelines calls growth."""
    diameter, volume = case.get("diameter") or 0, case.get("volume") or 0
    rises = [diameter - (case.get("previous_diameter") or diameter)]
    if means := _means_then_and_now(case):
        rises.append(means[1].mean - means[0].mean)
    is_wider = rounded(max(rises), 1) > _MEASURING_ERROR_MM
    is_larger = volume >= 1.25 * (case.get("previous_volume") or math.inf)
    return bool(stated_growth(case) or is_wider or is_larger)


def has_had_cancer(case: Case) -> bool:
    if any(map(case.get, ("recent_cancer", "prior_lung_cancer", "years_since_cancer"))):
        return True
    return case.need("prior_extrathoracic_cancer", False, True)


def is_lymph_node(case: Case) -> bool:
    """A smooth solid nodule of typical shape, at a fissure or the pleura."""
    if not case.presume("perifissural", False, True, flag=False):
        return False
    if case.get("spiculation"):
        return case.either("a perifissural nodule is smooth, yet this one is spiculated", True, False)
    return True
