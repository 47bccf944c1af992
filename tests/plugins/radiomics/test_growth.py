"""The rule for growth, on measures whose result can be worked out by hand."""

from math import exp, inf, log, nan, sqrt

import pytest

from nodulekit import InputError
from nodulekit.imaging import Measures, Protocol, measure_growth

THIN = Protocol(1.25, contrast=False, kernel="STANDARD")


def solid(diameter, volume):
    return Measures(diameter, diameter, volume, 20.0, diameter, 1.0, "solid")


@pytest.mark.parametrize(("diameter", "real_rise"), [(4, 80.3), (6, 80.3), (8, 52.6), (10, 38.8), (25, 30.5)])
def test_growth_is_a_rise_beyond_the_published_error(diameter, real_rise):
    rises = {-40: "no", 24.9: "no", 25: "uncertain", real_rise - 0.1: "uncertain", real_rise + 0.1: "yes"}
    for rise, expected in rises.items():
        assert measure_growth(solid(diameter, 100), solid(diameter, 100 + rise), 90).growing == expected


def test_the_changes_and_the_doubling_time():
    growth = measure_growth(solid(10, 500), solid(16, 2000), days=200)
    assert (growth.long_diameter_change_mm, growth.solid_diameter_change_mm) == (6, 6)
    assert (growth.volume_change_mm3, growth.volume_change_percent) == (1500, 300)
    assert growth.volume_doubling_time_days == pytest.approx(100)
    factor = exp(1.96 * sqrt(0.14**2 + 0.11**2))
    assert growth.doubling_time_interval == pytest.approx([200 / log(4 * factor, 2), 200 / log(4 / factor, 2)])


def test_a_change_within_the_error_may_be_none_or_fast():
    growth = measure_growth(solid(6, 100), solid(6, 100), days=90)
    assert growth.volume_doubling_time_days == growth.doubling_time_interval.high == inf
    assert growth.doubling_time_interval.low < 100


@pytest.mark.parametrize(("volume", "usual"), [(500, "no"), (1500, "yes")])
@pytest.mark.parametrize(
    ("protocol", "named"),
    [
        (THIN._replace(slice_thickness_mm=2.5), "slice thickness"),
        (THIN._replace(kernel="BONE"), "kernel"),
        (THIN._replace(contrast=True), "contrast"),
        (THIN._replace(slice_thickness_mm=1.0), None),
        (Protocol(1.25), None),
    ],
)
def test_stated_protocols_that_differ_leave_growth_uncertain(volume, usual, protocol, named):
    growth = measure_growth(solid(10, 500), solid(10, volume), 90, THIN, protocol)
    assert growth.growing == ("uncertain" if named else usual)
    assert named is None or named in growth.reason


@pytest.mark.parametrize(("days", "volume"), [(0, 100), (-30, 100), (nan, 100), (90, 0), (90, nan)])
def test_impossible_input_is_refused(days, volume):
    with pytest.raises(InputError):
        measure_growth(solid(6, volume), solid(6, 100), days)


def test_a_size_near_a_limit_spans_it():
    assert solid(7.5, 220).mean_diameter_interval.spans(8)
    assert not solid(4, 34).long_diameter_interval.spans(6)
    assert solid(8, 268).volume_interval.spans(300)
    assert not solid(6, 113).volume_interval.spans(300)
