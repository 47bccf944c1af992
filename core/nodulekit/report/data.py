"""All that one report is made from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from nodulekit.cohort.cohort import Cohort
from nodulekit.evaluation.interval import Interval
from nodulekit.evaluation.odds_ratios import OddsRatios
from nodulekit.evaluation.repeats import Repeats, Split
from nodulekit.evaluation.sample_size import SampleSize
from nodulekit.evaluation.scored import Comparator, Evaluation
from nodulekit.evaluation.sites import SiteSpread, within_sites
from nodulekit.evaluation.subsets import subsets_of
from nodulekit.report.audit import sample_size_check
from nodulekit.report.metrics import Check, Metrics, Performance, measure
from nodulekit.report.verdicts import doubts, headline, repeat_doubts, repeats_headline, site_doubts
from nodulekit.schema.card import ModelCard
from nodulekit.schema.features import Floats
from nodulekit.stats.roc import area

CROSS_VALIDATION, NEW_DATA, TEST_SET = "Cross-validation", "New data", "Test set "
SIMULATED = "The data is simulated: these figures show that the software runs, and nothing about accuracy."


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
    apparent: Evaluation | None
    """The training rows, scored by the final scorer."""
    splits: Sequence[Split]
    """Each run of the cross-validation; the first is that of `sets`."""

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
        *,
        apparent: Evaluation | None = None,
        splits: Sequence[Split] = (),
    ) -> Self:
        performance = {
            name: _with_subsets(evaluation, comparators, None if name == CROSS_VALIDATION else card)
            for name, evaluation in sets.items()
        }
        main = performance.get(CROSS_VALIDATION) or performance.get(NEW_DATA) or Performance()
        findings = [check.answer for check in checks if check.found]
        findings += [text for name in sets for text in doubts(name, sets[name], performance[name], card)]
        at_new_sites = at_sites = size = None
        if by_site is not None:
            at_new_sites = Comparator(by_site, True).of(sets[CROSS_VALIDATION].cohort)
            at_sites = within_sites(sets[CROSS_VALIDATION], at_new_sites)
            findings += site_doubts(sets[CROSS_VALIDATION], at_new_sites, at_sites, main)
        if repeats := Repeats.of(splits):
            findings += repeat_doubts(repeats)
        if NEW_DATA not in sets:
            size = SampleSize.of(cohort, card.modalities, main.auc.value if main.auc else None)
        metrics = Metrics(
            **dict(main),
            population=card.population,
            test_sets={n.removeprefix(TEST_SET): p for n, p in performance.items() if n.startswith(TEST_SET)},
            leave_site_out_auc=Interval.of(at_sites.auc) if at_sites else None,
            leave_site_out_spread=SiteSpread.of(at_sites) if at_sites else None,
            apparent_auc=area(*apparent.rows()[:2]) if apparent and main.auc else None,
            repeats=repeats,
            sample_size=size,
            importance=sets[CROSS_VALIDATION].importance if CROSS_VALIDATION in sets else (),
            panel=sets[CROSS_VALIDATION].panel if CROSS_VALIDATION in sets else None,
            audit=(*checks, sample_size_check(size)) if size else tuple(checks),
            warnings=tuple(dict.fromkeys([*findings, *notes])),
        )
        return cls(
            card,
            everyone,
            cohort,
            sets,
            performance,
            comparators,
            metrics,
            findings,
            at_new_sites,
            odds_ratios or {},
            apparent,
            splits,
        )

    def headlines(self) -> Iterator[str]:
        """One line for each set and subset, and one for the repeats."""
        for name, figures in self.performance.items():
            yield headline(name, figures)
            yield from (headline(subset_title(name, stated), own) for stated, own in figures.subsets.items())
        if self.metrics.repeats:
            yield repeats_headline(self.metrics.repeats)

    @property
    def is_training(self) -> bool:
        return NEW_DATA not in self.sets

    @property
    def is_simulated(self) -> bool:
        return SIMULATED in self.metrics.warnings


def subset_title(name: str, stated: str) -> str:
    return f"{name}, subset {stated}"


def _with_subsets(
    evaluation: Evaluation, comparators: Mapping[str, Comparator], frozen: ModelCard | None
) -> Performance:
    subsets = {stated: measure(own, comparators) for stated, own in subsets_of(evaluation)}
    return measure(evaluation, comparators, frozen).model_copy(update={"subsets": subsets})
