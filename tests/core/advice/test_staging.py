import numpy as np
import pytest
from scipy.special import expit

import nodulekit
from nodulekit.advice.staging import follow_policy, stages
from nodulekit.schema.card import CardModality, ModelCard, Subset
from nodulekit.schema.study import Thresholds
from nodulekit.training.summaries import Labelled, with_summaries
from nodulekit.training.thresholds import choose_thresholds
from tests.core.advice.helpers import costing, independent_tests, only

MEMBERS = np.arange(1, 8)[:, None] >> np.arange(3) & 1
UNCAPPED = Thresholds(rule_out_max_risk=False)


def log_odds(y, rng):
    """The true log-odds from every combination of three independent tests."""
    return 1.2 * (rng.normal(1.2 * y[:, None], size=(len(y), 3)) - 0.6) @ MEMBERS.T


def card_for(costs, subsets=()):
    modalities = {n: CardModality(plugin="table", version="1", features=(), cost=c) for n, c in zip("abc", costs)}  # noqa: B905
    return ModelCard(modalities=modalities, targets=UNCAPPED, thresholds=subsets or [Subset(modalities=())] * 7)


@pytest.mark.parametrize(
    ("costs", "expected"),
    [((900, None, 50), [2, 6, 7]), ((0, 5, 5), [1, 7]), ((5, 5, 5), [7]), ((None,) * 3, [1, 2, 3, 4, 5, 6, 7])],
)
def test_the_cheapest_tests_come_first_and_with_no_costs_any_order_counts(costs, expected):
    assert stages(card_for(costs)) == expected


@pytest.mark.parametrize("costs", [(0, 1, 2), (None, None, None)])
def test_repeated_looks_keep_both_targets_and_the_plain_bands_would_not(costs):
    rng, y, errors = np.random.default_rng(0), np.arange(298) % 2, []
    cancers, benign = (expit(log_odds(np.full(20_000, label), rng)) for label in (1, 0))
    for _ in range(200):
        rows = Labelled(log_odds(y, rng), y, np.arange(len(y)))
        limits = [choose_thresholds(expit(column), y, rows.patient, UNCAPPED) for column in rows.values.T]
        card = with_summaries(card_for(costs, [Subset(modalities=(), **own) for own in limits]), rows)
        at = np.subtract(stages(card), 1)
        errors.append(
            [
                compare(risks[:, at], [getattr(card.thresholds[k], prefix + name) for k in at]).any(axis=1).mean()
                for prefix in ("staged_", "")
                for compare, risks, name in ((np.less, cancers, "rule_out"), (np.greater, benign, "rule_in"))
            ]
        )
    missed, alarmed, naively_missed, naively_alarmed = np.mean(errors, axis=0)
    print(costs, np.mean(errors, axis=0))
    # The targets are met on average, so these cohorts' mean may pass them by its own sampling error.
    noise = 3 * np.std(errors, axis=0) / np.sqrt(len(errors))
    assert 0.015 < missed <= 0.02 + noise[0] < 0.023
    assert 0.08 < alarmed <= 0.10 + noise[1] < 0.11
    assert naively_missed > 0.035
    assert naively_alarmed > 0.15


def test_the_policy_stops_at_the_first_stage_that_decides():
    scorer = nodulekit.train(independent_tests(600, 0), config=costing(a=50, b=0, c=900), validate=False).scorer
    frames = independent_tests(150, 1)
    stages = {2: "b", 3: "ab", 7: "abc"}
    advice = {k: scorer.score(only(frames, *names), explain=True).to_frame() for k, names in stages.items()}
    policy = follow_policy(scorer, scorer.read(frames).inputs(), scorer.score(frames).risk)
    for row in range(150):
        stop = next((k for k in stages if advice[k].staged_band[row] != "intermediate"), 7)
        assert (policy["combination"][row], policy["band"][row]) == (stop, advice[stop].staged_band[row])
        assert policy["band"][row] in ("intermediate", advice[stop].band[row])
    assert set(policy["combination"]) == set(stages)
    assert scorer.score(only(frames, "c"), explain=True).to_frame().staged_band.isna().all()
