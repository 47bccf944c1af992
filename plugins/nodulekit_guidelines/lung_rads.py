"""Lung-RADS v2022, for screening. Sizes are mean diameters in mm, to one decimal."""

from collections.abc import Sequence
from typing import NamedTuple

from nodulekit import Case, Recommendation
from nodulekit_guidelines import nodule
from nodulekit_guidelines.nodule import Axes, Measure, rounded


class Line(NamedTuple):
    from_mm: float
    """The line holds from this size up to the next line's."""
    category: str
    rule: str


SOLID_AT_BASELINE = (
    Line(0, "2", "Solid, under 6 mm (113 mm3)."),
    Line(6, "3", "Solid, 6 to under 8 mm (113 to under 268 mm3)."),
    Line(8, "4A", "Solid, 8 to under 15 mm (268 to under 1767 mm3). PET/CT is also allowed."),
    Line(15, "4B", "Solid, 15 mm (1767 mm3) or more."),
)
SOLID_NEW = (
    Line(0, "2", "New solid, under 4 mm (34 mm3)."),
    Line(4, "3", "New solid, 4 to under 6 mm (34 to under 113 mm3)."),
    Line(6, "4A", "New solid, 6 to under 8 mm (113 to under 268 mm3)."),
    Line(8, "4B", "New solid, 8 mm (268 mm3) or more."),
)
SOLID_GROWING = (
    Line(0, "4A", "Growing solid, under 8 mm (268 mm3)."),
    Line(8, "4B", "Growing solid, 8 mm (268 mm3) or more."),
)
SMALL_PART_SOLID = Line(0, "2", "Part-solid, under 6 mm (113 mm3) in all.")
PART_SOLID_BY_CORE = (
    Line(0, "3", "Part-solid, 6 mm or more in all, with a solid part under 6 mm."),
    Line(6, "4A", "Part-solid, with a solid part of 6 to under 8 mm."),
    Line(8, "4B", "Part-solid, with a solid part of 8 mm or more."),
)
SMALL_NEW_PART_SOLID = Line(0, "3", "New part-solid, under 6 mm (113 mm3) in all.")
NEW_OR_GROWING_CORE = (
    Line(0, "4A", "Part-solid, with a new or growing solid part under 4 mm."),
    Line(4, "4B", "Part-solid, with a new or growing solid part of 4 mm or more."),
)
NON_SOLID = (
    Line(0, "2", "Non-solid, under 30 mm (14137 mm3), even if new or growing."),
    Line(30, "3", "Non-solid, 30 mm (14137 mm3) or more."),
)
SLOW_NON_SOLID = Line(0, "2", "Non-solid, 30 mm (14137 mm3) or more, and growing slowly.")
JUXTAPLEURAL = Line(0, "2", "Juxtapleural, of typical shape and under 10 mm (524 mm3).")
NO_NODULE = Line(0, "1", "No nodule.")
BENIGN = Line(0, "1", "Fat, or complete, central, popcorn or ring calcification.")
PROVEN_BENIGN = Line(0, "2", "Proven benign after a work-up.")
SLOW_GROWTH = Line(0, "4B", "Solid or part-solid, and growing slowly over several screens.")
SUBSEGMENTAL_AIRWAY = Line(0, "2", "In a subsegmental airway.")
PROXIMAL_AIRWAY = Line(0, "4A", "In a segmental or more proximal airway, when first seen.")
PERSISTENT_AIRWAY = Line(0, "4B", "In a segmental or more proximal airway, and stable or growing.")
CYST = Line(0, "4A", "An atypical cyst that is thick-walled or multilocular.")
GROWING_CYST = Line(0, "4B", "An atypical cyst whose wall is growing, or that is multilocular and growing.")

STEP_DOWN = {
    # category: the months after which a stable or smaller nodule steps down, and to what
    "3": (6, Line(0, "2", "Category 3, and stable or smaller at 6 months.")),
    "4A": (3, Line(0, "3", "Category 4A, and stable or smaller at 3 months.")),
}
MONTHS_TO_NEXT_CT = {"1": 12, "2": 12, "3": 6, "4A": 3}
"""4B and 4X are worked up."""
VOLUME_AT = {0: 0, 4: 34, 6: 113, 8: 268, 10: 524, 15: 1767, 30: 14137}
"""Each limit in mm, as whole mm3."""
GROWTH_MM = 1.5
"""Growth is a rise of more than this within 12 months."""

LUNG_CANCER = Recommendation("not_applicable", "Lung-RADS is not for a patient with a diagnosis of lung cancer.")
INCOMPLETE = Recommendation("ct", "An earlier CT is awaited, or part of the lungs was not seen.", (0, 0), "0")
INFECTION = Recommendation("ct", "The findings suggest an infection or inflammation.", (1, 3), "0")


class Size(NamedTuple):
    mm: float
    mm3: float | None = None
    """Where the size comes from a volume."""

    def reaches(self, limit: float) -> bool:
        return self.mm >= limit if self.mm3 is None else self.mm3 >= VOLUME_AT[int(limit)]


def rules(case: Case) -> Recommendation:
    if case.get("prior_lung_cancer") or case.get("proven_malignant"):
        return LUNG_CANCER
    step = _recommendation(case, _line(case))
    if case.get("incomplete_exam") or case.get("possible_infection"):
        if step.action == "work_up":
            case.flag("the examination could be category 0, but this nodule needs a work-up as it stands")
        else:
            step = INCOMPLETE if case.get("incomplete_exam") else INFECTION
    if case.get("significant_finding"):
        return step._replace(category=f"{step.category}S", rule=f"{step.rule} S marks an important unrelated finding.")
    return step


def _recommendation(case: Case, line: Line) -> Recommendation:
    if line.category >= "3" and _is_suspicious(case):
        return Recommendation("work_up", f"{line.rule} Further suspicious signs make it 4X.", category="4X")
    if months := MONTHS_TO_NEXT_CT.get(line.category):
        return Recommendation("ct", line.rule, (months, months), line.category)
    return Recommendation("work_up", line.rule, category=line.category)


def _is_suspicious(case: Case) -> bool:
    return bool(case.get("suspicious_features") or case.need("spiculation", False, True))


def _line(case: Case) -> Line:
    if case.get("nodule_count") == 0 and not any(map(case.get, ("diameter", "mean_diameter", "volume"))):
        return NO_NODULE
    if _is_proven_benign(case):
        return PROVEN_BENIGN
    if airway := _airway(case):
        return airway
    nodule.check_sizes(case)
    if cyst := _cyst(case):
        # A cyst with a nodule is managed by the more worrying of the two.
        return max(cyst, _nodule(case), key=_rank) if case.get("nodule_type") else cyst
    return BENIGN if nodule.looks_benign(case) else _nodule(case)


def _is_proven_benign(case: Case) -> bool:
    if case.get("proven_benign") and nodule.has_enlarged(case):
        return case.either("the nodule was proven benign, yet is growing", True, False)
    return bool(case.get("proven_benign"))


def _nodule(case: Case) -> Line:
    kind = nodule.nodule_type(case)
    if kind != "non_solid" and case.get("slow_growth"):
        return SLOW_GROWTH
    size = _size(case, nodule.measure(case))
    if nodule.is_new(case):
        return _new(case, kind, size)
    if nodule.was_seen_before(case):
        return _followed(case, kind, size)
    return _at_baseline(case, kind, size)


def _at_baseline(case: Case, kind: str, size: Size, core: float | None = None) -> Line:
    if kind == "non_solid":
        return _look_up(NON_SOLID, size)
    if kind == "solid":
        return JUXTAPLEURAL if _is_juxtapleural(case, size) else _look_up(SOLID_AT_BASELINE, size)
    if not size.reaches(6):
        return SMALL_PART_SOLID
    return _look_up(PART_SOLID_BY_CORE, _core(case) if core is None else Size(rounded(core, 1)))


def _new(case: Case, kind: str, size: Size) -> Line:
    if (case.get("nodule_count") or 0) > 6:
        case.flag("more than six new nodules may be an infection, which is category 0; if so, give possible_infection")
    if kind == "non_solid":
        return _look_up(NON_SOLID, size)
    if kind == "solid":
        if _is_juxtapleural(case, size):
            return JUXTAPLEURAL
        if size.reaches(8) and case.get("scan_interval") and nodule.months_since_baseline(case) < 10:
            case.flag("a large solid nodule that is new after a short interval may be an infection, and category 0")
        return _look_up(SOLID_NEW, size)
    if size.reaches(6):
        return _look_up(NEW_OR_GROWING_CORE, _core(case))
    if _core(case).reaches(4):
        case.flag("the table puts a new part-solid nodule under 6 mm with a solid part of 4 mm in both 3 and 4B")
        return _look_up(NEW_OR_GROWING_CORE, _core(case))
    return SMALL_NEW_PART_SOLID


def _followed(case: Case, kind: str, size: Size) -> Line:
    now = _at_baseline(case, kind, size)
    if kind == "non_solid" and not size.reaches(30):
        return now
    core_before = nodule.earlier_core(case) if kind == "part_solid" else None
    if core_before is not None and (core_before == 0 or _is_growth(case, rounded(core_before, 1), _core(case).mm)):
        return _look_up(NEW_OR_GROWING_CORE, _core(case))
    before, after, grew = _change(case)
    if kind == "non_solid" and case.get("slow_growth") and not grew:
        return SLOW_NON_SOLID
    then = _at_baseline(case, kind, before or size, core_before)
    if nodule.has_grown(case, grew):
        return _growing(case, kind, size, max(now, then, key=_rank))
    # `size` may be a volume where `before` is a diameter, so only `after` can show that a limit was passed.
    if _rank(now) > _rank(then) and _rank(_at_baseline(case, kind, after or size)) > _rank(then):
        return now._replace(rule=f"{now.rule} It has enlarged into this category, though by too little to be growth.")
    then = max(then, now, key=_rank)
    return now if then.category == "2" else _stable(case, then)


def _growing(case: Case, kind: str, size: Size, by_size: Line) -> Line:
    if kind == "solid":
        if case.get("perifissural"):
            case.flag("Lung-RADS is silent on a growing juxtapleural nodule, so it is classed as any solid one")
        return _look_up(SOLID_GROWING, size)
    if kind == "part_solid":
        case.flag("Lung-RADS is silent on a part-solid nodule that grows while its solid part does not")
    else:
        case.flag("Lung-RADS is silent on a growing non-solid nodule of 30 mm or more")
    return by_size._replace(rule=f"{by_size.rule} It is growing, so does not step down.")


def _stable(case: Case, then: Line) -> Line:
    kept = then._replace(rule=f"{then.rule} It is stable or smaller, and keeps that category.")
    if then.category == "4B" or _is_suspicious(case):
        case.flag("a stable 4B or 4X steps down only when it is proven benign; if it is, give proven_benign")
        return kept
    due, lower = STEP_DOWN[then.category]
    months = nodule.months_since_baseline(case)
    if months < due:
        case.flag(f"the nodule is stable, but was scanned before the {due} months that let it step down")
        return kept
    if then.category == "4A" and months >= due + STEP_DOWN["3"][0]:
        case.flag("it steps down one category at a scan; if a scan 6 months ago already made it 3, it is now 2")
    return lower


def _airway(case: Case) -> Line | None:
    level = case.get("airway_nodule")
    if level == "segmental":
        return PERSISTENT_AIRWAY if nodule.was_seen_before(case) else PROXIMAL_AIRWAY
    return SUBSEGMENTAL_AIRWAY if level == "subsegmental" else None


def _cyst(case: Case) -> Line | None:
    kind = case.get("atypical_cyst")
    if kind in (None, "no"):
        return None
    if not nodule.was_seen_before(case):
        return CYST
    if not nodule.has_grown(case, _change(case)[2]):
        return _stable(case, CYST)
    if kind == "thick_walled":
        case.flag("the cyst's wall was taken to be growing; if only its cystic part is, it is category 3")
    return GROWING_CYST


def _look_up(table: Sequence[Line], size: Size) -> Line:
    return [line for line in table if size.reaches(line.from_mm)][-1]


def _rank(line: Line) -> str:
    return line.category


def _is_juxtapleural(case: Case, size: Size) -> bool:
    return not size.reaches(10) and nodule.is_lymph_node(case)


def _core(case: Case) -> Size:
    return Size(rounded(nodule.core(case), 1))


def _size(case: Case, measure: Measure) -> Size:
    if not isinstance(measure, Axes):
        return Size(rounded(nodule.sphere_diameter(measure), 1), rounded(measure))
    mean = Axes(rounded(measure.long, 1), rounded(measure.short, 1)).mean
    up, down = rounded(mean, 1), rounded(mean - 0.01, 1)
    return Size(case.either("the mean diameter ends in 0.05, and could be rounded either way", up, down))


def _change(case: Case) -> tuple[Size | None, Size | None, bool | None]:
    """The sizes then and now, measured and rounded alike, and whether the rise is growth. None where not given."""
    if (both := nodule.measures_then_and_now(case)) is None:
        return None, None, None
    before, after = _size(case, both[0]), _size(case, both[1])
    return before, after, _is_growth(case, before.mm, after.mm)


def _is_growth(case: Case, before: float, now: float) -> bool:
    if rounded(now - before, 1) <= GROWTH_MM:
        return False
    if case.get("scan_interval") and nodule.months_since_baseline(case) > 12:
        case.flag("the rise took more than 12 months, and was still taken as growth; over several screens it is 4B")
    return True
