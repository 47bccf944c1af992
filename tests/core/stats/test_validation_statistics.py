"""Sites, case-control sampling, decision curves and Riley's sample size.

The expected values are from R 4.2.2 with metafor 3.8 and survey, and from pmsampsize 0.1.0, by the calls shown.
"""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, logit

from nodulekit import InputError, stats

RNG = np.random.RandomState(0)
Y, SITE = RNG.binomial(1, 0.4, 240), np.repeat([0, 1, 2], [120, 80, 40])
RISK = expit(RNG.normal(Y * np.array([0.4, 2.0, 1.0])[SITE] - 1))
PATIENT = np.arange(240) * 2 // 3


def test_combined_aucs_are_metafors():
    # rma(auc, delong_variance, weights = m * n / (m + n), method = "GENQ")
    found = stats.combine_aucs([(Y[site == SITE], RISK[site == SITE]) for site in range(3)])
    assert found.auc == approx((0.74325500435, 0.49541073433, 0.99109927438))
    assert found[1:] == approx((0.19601143758, 0.59461805556, 0.94373401535, 3))


def test_one_site_and_perfect_sites():
    assert stats.combine_aucs([(Y, RISK, PATIENT)]).auc == approx(stats.auc(Y, RISK, PATIENT))
    perfect = stats.combine_aucs([([0, 0, 1, 1], [1, 2, 3, 4]), ([0, 0, 0, 1, 1], [5, 6, 7, 8, 9])]).auc
    assert perfect.value == 1 and perfect.low < 0.9
    with pytest.raises(stats.NotEstimable):
        stats.combine_aucs([])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        # svymean(~gain) and svyratio(~gain, ~y), by svydesign(~patient)
        ({"patient": PATIENT}, (0.20416666667, 0.13250110915, 0.27583222419)),
        ({"patient": PATIENT, "standardised": True}, (0.51041666667, 0.38864620819, 0.63218712514)),
        # The same by svydesign(~1, strata = ~y), weighted to 10%
        ({"prevalence": 0.1}, (-0.073958333333, -0.105950200641, -0.041966466026)),
        ({"prevalence": 0.1, "standardised": True}, (-0.73958333333, -1.05950200641, -0.41966466026)),
    ],
)
def test_net_benefit_intervals_are_surveys(arguments, expected):
    assert stats.net_benefit_intervals(Y, RISK, [0.3], **arguments)[0] == approx(expected)


def test_calibration_at_a_stated_prevalence():
    # weighted.mean, and glm with offset(qlogis(mean(y)) - qlogis(0.1))
    assert stats.brier(Y, RISK, prevalence=0.1) == approx(0.13566206502)
    risk, share = stats.calibration_curve(Y, RISK, groups=2, prevalence=0.1)[1]
    assert (risk, share.value) == approx((0.51289135965, 0.18918918919))
    line = stats.calibration(Y, RISK, prevalence=0.1)
    assert [own.value for own in line] == approx([0.93361039004, -1.6282806896, -1.66269930869])


def test_risks_that_are_right_for_the_population_pass_in_a_case_control_sample():
    rng = np.random.default_rng(0)
    y = np.arange(4000) % 2
    risk = expit(rng.normal(y - 0.5) + math.log(0.05 / 0.95))
    assert stats.hosmer_lemeshow(y, risk, fitted=False, prevalence=0.05).p > 0.05
    assert stats.hosmer_lemeshow(y, risk, fitted=False).p < 1e-9
    assert stats.recalibrated(y, risk**2, np.arange(4000) % 5, prevalence=0.05)[y == 0].mean() == approx(
        risk[y == 0].mean(), abs=0.003
    )


def test_recalibration_is_out_of_fold():
    # predict(glm(y ~ qlogis(risk), binomial, d[fold != f, ]), d[fold == f, ], type = "response")
    new = stats.recalibrated(Y, RISK, PATIENT % 4)
    assert [*new[[0, 2, 3, 5]], new.mean()] == approx([0.144424513, 0.211849139, 0.680769741, 0.452496699, 0.404477609])


def test_rileys_sample_size_is_pmsampsizes():
    assert [*map(math.ceil, stats.development_sample_size(24, 0.174, r_squared=0.288)[:3])] == [623, 662, 221]
    assert [*map(math.ceil, stats.development_sample_size(10, 0.5, r_squared=0.112)[:3])] == [753, 247, 385]
    assert stats.development_sample_size(10, 0.5).r_squared == approx(0.15 * 0.75)
    # pmsampsize simulates a million patients for this R-squared, so it is good to about three decimals.
    from_auc = stats.development_sample_size(12, 0.3, auc=0.8)
    assert from_auc.r_squared == approx(0.2275, abs=0.002) and from_auc.patients == approx(412, rel=0.01)


@pytest.mark.parametrize("arguments", [{"auc": 0.5}, {"r_squared": 0.8}, {"auc": 0.8, "r_squared": 0.2}])
def test_impossible_plans_are_refused(arguments):
    with pytest.raises(InputError):
        stats.development_sample_size(10, 0.5, **arguments)


def test_risks_of_exactly_one_do_not_stop_calibration():
    risk = np.where((Y == 1) & (np.arange(240) % 3 == 0), 1, RISK)
    shift = stats.calibration(Y, risk).intercept.value
    assert expit(logit(risk) + shift).mean() == approx(Y.mean())
