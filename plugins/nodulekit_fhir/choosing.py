"""Which of a record's many results of one test counts for one nodule, and what is in doubt about them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import combinations

from nodulekit.errors import listed
from nodulekit_fhir.matching import Reading
from nodulekit_fhir.resources import Span
from nodulekit_fhir.sources import Doubt
from nodulekit_fhir.terminology import OF_THE_LESION

ONE_VISIT = timedelta(1)
SHORTEST_FOLLOW_UP = timedelta(28)
YEAR = timedelta(366)

_STAGES = {"preliminary": 0, "amended": 2, "corrected": 2}
_GIVE_A_FOCUS = "give each nodule's Observations a focus"


def candidates(rivals: Sequence[Reading]) -> list[Reading]:
    """The results that may count. A nodule's own come before its patient's, and those before a namesake's."""
    sure = [reading for reading in rivals if not reading.source.is_presumed] or rivals
    own = unrevised([reading for reading in sure if reading.source.nodules] or sure)
    stated = [reading for reading in own if reading.cell is not None]
    return [reading for reading in own if reading.cell is not None or _hides(reading, stated)]


def unrevised(rivals: Sequence[Reading]) -> list[Reading]:
    """Without the results that a later stage of the same moment replaces, as `final` does `preliminary`."""
    last_stage = {reading.moment: _stage(reading) for reading in sorted(rivals, key=_stage)}
    return [reading for reading in rivals if _stage(reading) == last_stage[reading.moment]]


def current(rivals: Sequence[Reading]) -> list[Reading]:
    """The results that may be the latest."""
    pool = candidates(rivals)
    newest = max((reading.moment.start for reading in pool if reading.moment), default=None)
    return [reading for reading in pool if not reading.moment or not newest or reading.moment.end >= newest]


def agree(readings: Iterable[Reading]) -> bool:
    return len({reading.meaning for reading in readings}) == 1


def are_columns(latest: Sequence[Reading]) -> bool:
    """Whether our own code names a different column for each. The reader then compares them, as in a table."""
    columns = {reading.column for reading in latest if reading.is_cell}
    return len(columns) == len(latest) > 1


def doubts(rivals: Sequence[Reading], when: datetime) -> Iterator[Doubt]:
    """Why no one result can be chosen, or why the chosen one deserves a look, in a sample that is dated `when`."""
    latest = current(rivals)
    chosen = latest[0]
    for reading in rivals:
        if reading in latest or reading.source.is_presumed:
            yield from (*reading.doubts, *reading.source.doubts)
    is_measured = chosen.unit and chosen.cell is not None and not chosen.is_condition
    if is_measured and not chosen.test.startswith("previous_") and is_outdated(chosen.moment, when):
        yield Doubt("fhir-outdated", f"{chosen.where}: {chosen.test} is over a year older than the latest result")
    if are_columns(latest):
        return
    if not agree(latest):
        mend = f"keep one, date them, or {_GIVE_A_FOCUS}"
        yield Doubt("fhir-no-latest", f"{named(latest)} differ in {chosen.test}, and none is the latest; {mend}", True)
    elif chosen.test in OF_THE_LESION:
        yield from _other_nodules(chosen, rivals)


def site_conflicts(rivals_by_test: Iterable[Sequence[Reading]]) -> Iterator[Doubt]:
    """A size in one lobe and a margin in another are not of one nodule."""
    sited = {
        reading.source.site: reading
        for rivals in rivals_by_test
        for reading in candidates(rivals)
        if reading.test in OF_THE_LESION - {"lobe", "upper_lobe"} and reading.source.site.lobe
    }
    for one, other in combinations(sited, 2):
        if not one.may_be(other):
            yield _different_sites([sited[one], sited[other]])
            return


def is_outdated(moment: Span | None, when: datetime) -> bool:
    return moment is not None and when - moment.end > YEAR


def gap(earlier: Reading, later: Reading) -> timedelta:
    """Nothing, where either has no date."""
    return later.moment.start - earlier.moment.start if earlier.moment and later.moment else timedelta(0)


def named(readings: Iterable[Reading]) -> str:
    return listed(dict.fromkeys(reading.where for reading in readings))


def _other_nodules(chosen: Reading, rivals: Sequence[Reading]) -> Iterator[Doubt]:
    """Signs that a later result is of another lesion, and no news of the same one."""
    site = chosen.source.site
    others = [reading for reading in candidates(rivals) if reading.cell is not None and not agree([reading, chosen])]
    if elsewhere := [reading for reading in others if not site.may_be(reading.source.site)]:
        yield _different_sites([*elsewhere, chosen])
    elif site.organ == "unclear":
        yield Doubt("fhir-unclear-site", f"{chosen.where}: its site, {site.words!r}, may not be the lung")
    if chosen.cell is None:
        if others:
            message = f"{chosen.where} has no value, so the earlier {chosen.test} of {named(others)} was not used"
            yield Doubt("fhir-newer-absent", message)
    elif close := [reading for reading in others if gap(reading, chosen) < SHORTEST_FOLLOW_UP]:
        is_one_visit = any(gap(reading, chosen) < ONE_VISIT for reading in close)
        message = (
            f"{named([*close, chosen])} differ in {chosen.test} within {'a day' if is_one_visit else 'four weeks'}, "
            f"so they may be of two nodules; keep one, or {_GIVE_A_FOCUS}"
        )
        yield Doubt("fhir-one-visit" if is_one_visit else "fhir-close-in-time", message, refuses=is_one_visit)
    if chosen.test == "diameter" and chosen.source.nodules:
        general = [reading for reading in rivals if not reading.source.nodules and not agree([reading, chosen])]
        if general:
            message = f"{named(general)}: a size with no focus was not used; if it is another nodule's, give it one"
            yield Doubt("fhir-size-without-focus", message)


def _different_sites(readings: Sequence[Reading]) -> Doubt:
    return Doubt("fhir-different-sites", f"{named(readings)} are at different body sites; {_GIVE_A_FOCUS}", True)


def _hides(absent: Reading, stated: Sequence[Reading]) -> bool:
    """Whether a result with no value makes the values out of date. What is known of a condition stays known."""
    if not stated:
        return True
    if absent.is_condition or absent.moment is None:
        return False
    return all(reading.moment is None or reading.moment.end < absent.moment.start for reading in stated)


def _stage(reading: Reading) -> int:
    return _STAGES.get(reading.source.status, 1)
