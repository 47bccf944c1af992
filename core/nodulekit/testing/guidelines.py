"""Checks of a guideline's rules, on made-up nodules."""

from functools import cached_property
from typing import Any

import numpy as np

from nodulekit.guidelines.reading import inputs_of
from nodulekit.guidelines.results import Advised
from nodulekit.schema.features import Feature
from nodulekit.schema.guideline import ACTIONS, Doubt
from nodulekit.schema.specs import Guideline
from nodulekit.testing.check import require
from nodulekit.workflows.advise import advise

_ROWS = 200
_SHARE_FILLED = 0.7
_SHARE_YES = 0.15
_RANGES = {"years": (18, 90), "mm": (1, 35), "mm3": (10, 3000), "days": (30, 900)}
"""By unit. Any other number is a small count."""


class GuidelineChecks:
    NAMES = ("inputs_are_concepts", "answers_or_says_why_not", "ignores_other_rows", "never_discharges_on_a_flag")

    def __init__(self, spec: Guideline) -> None:
        self.spec = spec

    def inputs_are_concepts(self) -> None:
        inputs_of(self.spec)

    def answers_or_says_why_not(self) -> None:
        for advice in self._advised:
            if advice.recommendation is None:
                continue
            require(advice.action in ACTIONS, f"it advises {advice.action!r}; return one of {', '.join(ACTIONS)}")
            require(advice.rule, f"it advises {advice.action} with no rule; say in words which one applied")
            require(advice.months or advice.action != "ct", f"its rule {advice.rule!r} gives a CT no months")
            earliest, latest = advice.months or (0, 0)
            require(0 <= earliest <= latest, f"its rule {advice.rule!r} gives the months {advice.months}")
        require(any(advice.recommendation for advice in self._advised), "it refuses every nodule that it was given")

    def ignores_other_rows(self) -> None:
        backwards = list(advise(self.spec.name, self._rows[::-1]))[::-1]
        require(
            [advice.recommendation for advice in backwards] == [advice.recommendation for advice in self._advised],
            "its advice changes with the order of the rows; let the rules depend on nothing but the case",
        )

    def never_discharges_on_a_flag(self) -> None:
        doubts = [Doubt(row["sample_id"], "a check") for row in self._rows]
        actions = {advice.action for advice in advise(self.spec.name, self._rows, doubts=doubts)}
        require("none" not in actions, "it discharges a flagged row")

    @cached_property
    def _advised(self) -> Advised:
        return advise(self.spec.name, self._rows)

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        """With gaps and contradictions, as real tables have."""
        rng, columns = np.random.default_rng(0), inputs_of(self.spec).values()
        return [
            {"sample_id": f"n{row}"}
            | {column.name: _made_up(column, rng) if rng.random() < _SHARE_FILLED else None for column in columns}
            for row in range(_ROWS)
        ]


def _made_up(column: Feature, rng: np.random.Generator) -> str | int:
    if column.categories:
        return str(rng.choice(column.categories))
    if column.maximum == 1:
        return int(rng.random() < _SHARE_YES)
    return int(rng.integers(*_RANGES.get(column.unit or "", (1, 4))))
