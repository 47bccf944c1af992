"""Runs a guideline's rules on one row, once for each value that its missing and doubtful inputs could have."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from nodulekit.schema.findings import Finding, status_of
from nodulekit.schema.guideline import Case, Cells, Recommendation, Refused, Undecided

Rules = Callable[[Case], Recommendation]
T = TypeVar("T")


class Answer(NamedTuple):
    recommendation: Recommendation | None
    findings: tuple[Finding, ...]
    possible: tuple[Recommendation, ...]
    """What the rules gave for any of the values that were tried."""
    outcome: Hashable
    """Equal for two answers that advise the same, or would once their missing inputs were given."""
    needs: tuple[str, ...] = ()
    """The missing concepts that decide between the possible steps."""


def answer(rules: Rules, cells: Cells, chosen: Mapping[str, Any] | None = None) -> Answer:
    """The answer for one row, given the values that have been `chosen` so far for what is undecided."""
    chosen = chosen or {}
    case = Case(cells, chosen)
    case.findings += cells.findings.get(None, ())
    try:
        if status_of(case.findings) == "refused":
            raise Refused
        recommendation = rules(case)
    except Refused:
        return Answer(None, _distinct(case.findings), (), "refused")
    except Undecided as fork:
        branches = [answer(rules, cells, {**chosen, fork.key: option}) for option in fork.options]
        return _if_all_agree(fork, branches) if fork.kind == "needed" else _most_cautious(fork, branches)
    return _answered(recommendation, case.findings, [recommendation])


def _answered(
    recommendation: Recommendation,
    findings: Sequence[Finding],
    possible: Iterable[Recommendation],
    needs: Iterable[str] = (),
) -> Answer:
    """Every recommendation passes through here, so that none discharges a flagged row."""
    if recommendation.action == "none" and status_of(findings) != "ok":
        rule = f"{recommendation.rule} Discharge is withheld while the row is flagged."
        recommendation = recommendation._replace(action="optional_ct", rule=rule)
    outcome = (recommendation.action, recommendation.months)
    return Answer(
        recommendation, _distinct(findings), _distinct([recommendation, *possible]), outcome, _distinct(needs)
    )


def _if_all_agree(fork: Undecided, branches: Sequence[Answer]) -> Answer:
    """A missing input is needed only if its values lead to different steps."""
    first = branches[0]
    possible = _distinct(step for branch in branches for step in branch.possible)
    needs = _distinct(concept for branch in branches for concept in branch.needs)
    # What holds for only some of the values that were tried is no fact about this row.
    findings = [finding for finding in first.findings if all(finding in branch.findings for branch in branches)]
    if any(branch.outcome != first.outcome for branch in branches):
        outcome = (fork.key, tuple(branch.outcome for branch in branches))
        return Answer(None, tuple(findings), possible, outcome, _distinct([fork.key, *needs]))
    if first.recommendation is None:
        return first._replace(findings=tuple(findings), possible=possible, needs=needs)
    if status_of(findings) == "ok" and all(status_of(branch.findings) != "ok" for branch in branches):
        findings += [finding for finding in first.findings if not finding.is_note]
    steps = [branch.recommendation for branch in branches if branch.recommendation]
    if any(step.category != first.recommendation.category for step in steps):
        why = "{feature} is not given, and could change the category but not the action"
        findings.append(Finding("", why, fork.key, code="category-open", is_note=True))
    rules = _distinct(step.rule for step in steps if step.category == first.recommendation.category)
    return _answered(first.recommendation._replace(rule=" Or: ".join(rules)), findings, possible, needs)


def _most_cautious(fork: Undecided, branches: Sequence[Answer]) -> Answer:
    """The first branch is the value as stated, so without an answer there the row has none."""
    first = branches[0]
    possible = _distinct(step for branch in branches for step in branch.possible)
    if first.recommendation is None:
        return first._replace(possible=possible)
    steps = [(branch.recommendation, branch) for branch in branches if branch.recommendation]
    recommendation, worst = max(steps, key=lambda pair: pair[0].caution)
    findings = list(worst.findings)
    differing = [
        branch
        for branch in branches
        if branch.outcome != worst.outcome
        or (branch.recommendation and branch.recommendation.category != recommendation.category)
    ]
    if differing and fork.kind == "presumed":
        findings.append(fork.finding)
    elif differing:
        others = [step for branch in differing for step in _steps_of(branch) if step.caution != recommendation.caution]
        otherwise = f" (it could also be {alternatives(others)})" if others else ""
        findings.append(fork.finding._replace(message=fork.finding.message + otherwise))
    unsettled = [worst] if fork.kind == "presumed" else branches
    return _answered(recommendation, findings, possible, [concept for branch in unsettled for concept in branch.needs])


def _steps_of(branch: Answer) -> Sequence[Recommendation]:
    return [branch.recommendation] if branch.recommendation else branch.possible


def alternatives(steps: Iterable[Recommendation]) -> str:
    """Several steps in words: two in full, and more by their range."""
    words = _distinct(step.summary for step in sorted(steps, key=lambda step: step.caution))
    return " or ".join(words) if len(words) <= 2 else f"anything from {words[0]} to {words[-1]}"


def _distinct(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
