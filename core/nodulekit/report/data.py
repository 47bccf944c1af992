"""All that one report is made from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from nodulekit import stats
from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.interval import Interval
from nodulekit.evaluation.odds_ratios import OddsRatios
from nodulekit.evaluation.scored import Comparator, Evaluation
from nodulekit.report.metrics import Check, Metrics, Performance, measure
from nodulekit.report.verdicts import doubts, headline
from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Floats

CROSS_VALIDATION, NEW_DATA, TEST_SET = "Cross-validation", "New data", "Test set "
SIMULATED = "The data is simulated: these figures show that the software runs, and nothing about accuracy."
_SITE_LOSS = 0.05


@dataclass(frozen=True)
class ReportData:
    card: ModelCard
    everyone: Cohort
    """Every row of the sample sheet."""
    cohort: Cohort
    """The rows that were fitted on, or that `evaluate` was given."""
    sets: Mapping[str, Evaluation]
    performance: Mapping[str, Performance]
    comparators: Mapping[str, Comparator]
    metrics: Metrics
    findings: Sequence[str]
    """The warnings that are reasons for distrust; the others are notes."""
    at_new_sites: Floats | None
    """Each cross-validated row's risk from a fit without its site."""
    odds_ratios: Mapping[str, OddsRatios]

    @classmethod
    def of(
        cls,
        card: ModelCard,
        everyone: Cohort,
        cohort: Cohort,
        sets: Mapping[str, Evaluation],
        comparators: Mapping[str, Comparator],
        checks: Sequence[Check],
        notes: Sequence[str],
        by_site: Mapping[str, float] | None = None,
        odds_ratios: Mapping[str, OddsRatios] | None = None,
    ) -> Self:
        performance = {
            name: measure(evaluation, comparators, None if name == CROSS_VALIDATION else card)
            for name, evaluation in sets.items()
        }
        main = performance.get(CROSS_VALIDATION) or performance.get(NEW_DATA) or Performance()
        findings = [check.answer for check in checks if check.found]
        findings += [text for name in sets for text in doubts(name, sets[name], performance[name], card)]
        at_new_sites = site_auc = None
        if by_site is not None:
            at_new_sites = Comparator(by_site, True).of(sets[CROSS_VALIDATION].cohort)
            with suppress(stats.NotEstimable):
                site_auc = Interval.of(stats.auc(*sets[CROSS_VALIDATION].rows(at_new_sites)))
        if main.auc and site_auc and site_auc.value < min(main.auc.value - _SITE_LOSS, main.auc.low):
            findings.append(
                f"With each site left out of the fit in turn, the AUC falls from {main.auc.value:.3f} to "
                f"{site_auc.value:.3f}. Expect the lower figure at a new site."
            )
        metrics = Metrics(
            **dict(main),
            population=card.population,
            test_sets={n.removeprefix(TEST_SET): p for n, p in performance.items() if n.startswith(TEST_SET)},
            leave_site_out_auc=site_auc,
            audit=tuple(checks),
            warnings=tuple(dict.fromkeys([*findings, *notes])),
        )
        return cls(
            card, everyone, cohort, sets, performance, comparators, metrics, findings, at_new_sites, odds_ratios or {}
        )

    def headlines(self) -> Iterator[str]:
        """One line for each set."""
        for name, figures in self.performance.items():
            yield headline(name, figures)

    @property
    def is_training(self) -> bool:
        return NEW_DATA not in self.sets

    @property
    def is_simulated(self) -> bool:
        return SIMULATED in self.metrics.warnings
