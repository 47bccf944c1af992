"""What a guideline's rules are given, and what they return."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from nodulekit.schema.findings import Finding

Action = Literal["not_applicable", "none", "optional_ct", "ct", "pet_ct", "work_up"]
ACTIONS: tuple[Action, ...] = get_args(Action)
"""From the mildest to the most cautious. `none` is discharge."""

T = TypeVar("T")


class Recommendation(NamedTuple):
    """One line of a guideline: the next step, and the rule in words."""

    action: Action
    rule: str
    months: tuple[int, int] | None = None
    """The earliest and latest time of the next CT, from this scan."""
    category: str = ""
    """A worse category sorts later, as 4B does after 4A."""

    @property
    def caution(self) -> tuple[int, float, float, str]:
        """A key that sorts the more cautious later: by action, then by the sooner CT, then by category."""
        earliest, latest = self.months or (math.inf, math.inf)
        return ACTIONS.index(self.action), -latest, -earliest, self.category

    @property
    def summary(self) -> str:
        """Such as `category 3, ct at 6 months`."""
        step: str = "discharge" if self.action == "none" else self.action
        if self.months:
            earliest, latest = self.months
            step += f" at {latest} months" if earliest == latest else f" at {earliest}-{latest} months"
        return f"category {self.category}, {step}" if self.category else step


class Doubt(NamedTuple):
    """A reason not to rely on one input of one row, or with no `concept` on the whole row."""

    sample_id: str
    message: str
    concept: str | None = None
    alternatives: Sequence[float | bool | str] = ()
    """What else the value may be, in the guideline's units and levels.

    The row gets the most cautious of the answers, and is flagged only if they differ. With no alternatives, it is
    flagged whenever a rule uses the value.
    """
    code: str = "doubtful-value"


class Cells(NamedTuple):
    """One row as it was read, by concept."""

    values: Mapping[str, Any]
    findings: Mapping[str | None, Sequence[Finding]] = {}
    doubts: Mapping[str, Doubt] = {}
    nodules_listed: int = 1


class Undecided(Exception):
    """Stops the rules, so that they can be run again with each of the options."""

    def __init__(
        self, key: str, options: Sequence[Any], kind: Literal["needed", "presumed", "either"], finding: Finding
    ) -> None:
        self.key, self.options, self.kind, self.finding = key, options, kind, finding


class Refused(Exception):
    """Stops the rules for good."""


class Case:
    """One nodule and its patient, by concept: numbers in the unit of the guideline's input, booleans and levels.

    The rules are run once for each value that a missing or doubtful input could have. So they must depend on
    nothing but the case, and catch no exception that it raises.
    """

    def __init__(self, cells: Cells, chosen: Mapping[str, Any]) -> None:
        self._cells, self._chosen = cells, chosen
        self.nodules_listed = cells.nodules_listed
        """How many rows this examination has."""
        self.findings: list[Finding] = []

    def get(self, concept: str) -> Any:
        """The value, or None if it is not given. From now on, what is wrong with its cell counts against the row."""
        if concept in self._cells.findings:
            self.findings += self._cells.findings[concept]
            if any(finding.refuses for finding in self.findings):
                raise Refused
        if concept in self._chosen:
            return self._chosen[concept]
        value = self._cells.values.get(concept)
        if doubt := self._cells.doubts.get(concept):
            options = doubt.alternatives if value is None else (value, *doubt.alternatives)
            raise Undecided(concept, options, "either", Finding("", doubt.message, code=doubt.code))
        return value

    def need(self, concept: str, *possible: T) -> T:
        """The value. If it is missing, each `possible` one is tried, and the row is refused unless all agree."""
        value: T | None = self.get(concept)
        if value is None:
            raise Undecided(concept, possible, "needed", Finding("", "", concept))
        return value

    def presume(self, concept: str, *possible: T, flag: bool = True) -> T:
        """As `need`, but the row gets the most cautious answer, with a flag or a note that asks for the value."""
        value: T | None = self.get(concept)
        if value is None:
            why = "{feature} is not given, and could make the answer milder"
            finding = Finding("", why, concept, code="presumed-input", is_note=not flag)
            raise Undecided(concept, possible, "presumed", finding)
        return value

    def either(self, why: str, *readings: T) -> T:
        """Each of several readings in turn. The row gets the most cautious answer, and is flagged if they differ."""
        if all(reading == readings[0] for reading in readings):
            return readings[0]
        if why not in self._chosen:
            raise Undecided(why, range(len(readings)), "either", Finding("", why, code="open-reading"))
        position: int = self._chosen[why]
        return readings[position]

    def flag(self, why: str, code: str = "open-reading") -> None:
        """A flagged row is never discharged."""
        self.findings.append(Finding("", why, code=code))

    def note(self, message: str, code: str) -> None:
        self.findings.append(Finding("", message, code=code, is_note=True))

    def refuse(self, why: str, code: str = "columns-contradict") -> Refused:
        """The exception to raise for a row that can have no answer."""
        self.findings.append(Finding("", why, refuses=True, code=code))
        return Refused()
