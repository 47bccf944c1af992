"""Whether a nodule has grown between two scans by more than the error of measuring it."""

from dataclasses import dataclass
from math import hypot, inf, isfinite, log, log1p
from typing import Literal

from nodulekit.errors import InputError
from nodulekit.imaging.measures import Measures
from nodulekit.imaging.scan import Protocol
from nodulekit.imaging.uncertainty import Z_95, Interval, volume_cv

Growing = Literal["yes", "no", "uncertain"]

_REPEATABILITY = 2.77  # times the CV: the 95% limit of the difference between two measurements
_STABLE_RISE = 0.25  # BTS 2015 takes a smaller rise in volume for none
_THICKNESS_RATIO = 1.5  # 1 and 1.25 mm slices compare; 1.25 and 2.5 mm do not


@dataclass(frozen=True)
class Growth:
    """The change from an earlier scan to a later one. A rise is positive."""

    growing: Growing
    reason: str
    """Why, in words."""
    days: float
    long_diameter_change_mm: float
    mean_diameter_change_mm: float
    solid_diameter_change_mm: float
    volume_change_mm3: float
    volume_change_percent: float
    volume_doubling_time_days: float
    """Infinite if the volume did not rise."""
    doubling_time_interval: Interval
    """From the fastest growth that the error allows to the slowest, which is infinite if it allows none."""
    protocol_differences: tuple[str, ...]
    """Those that make the comparison unsafe, in words."""


def measure_growth(
    earlier: Measures,
    later: Measures,
    days: float,
    earlier_protocol: Protocol | None = None,
    later_protocol: Protocol | None = None,
) -> Growth:
    """Compare one nodule's measures on two scans.

    Parameters
    ----------
    earlier, later
        What `measure` gave on each scan.
    days
        The time between the scans.
    earlier_protocol, later_protocol
        Each `MarkedScan.protocol`. Only what both state is compared.

    Returns
    -------
    Growth
        The changes, the doubling time with its interval, and whether the nodule is growing.
    """
    if not (isfinite(days) and days > 0):
        raise InputError(f"the scans are {days:g} days apart; the prior scan must be the earlier one")
    if not all(isfinite(volume) and volume > 0 for volume in (earlier.volume_mm3, later.volume_mm3)):
        raise InputError("growth needs a volume above 0 on both scans")
    change = later.volume_mm3 - earlier.volume_mm3
    rise = change / earlier.volume_mm3
    earlier_cv, later_cv = volume_cv(earlier.mean_diameter_mm), volume_cv(later.mean_diameter_mm)
    differences = _differences(earlier_protocol, later_protocol) if earlier_protocol and later_protocol else ()
    growing, reason = _verdict(rise, _REPEATABILITY * earlier_cv, differences)
    log_ratio, error = log1p(rise), Z_95 * hypot(earlier_cv, later_cv)
    return Growth(
        growing=growing,
        reason=reason,
        days=days,
        long_diameter_change_mm=later.long_diameter_mm - earlier.long_diameter_mm,
        mean_diameter_change_mm=later.mean_diameter_mm - earlier.mean_diameter_mm,
        solid_diameter_change_mm=later.solid_diameter_mm - earlier.solid_diameter_mm,
        volume_change_mm3=change,
        volume_change_percent=100 * rise,
        volume_doubling_time_days=_doubling_time(log_ratio, days),
        doubling_time_interval=Interval(
            _doubling_time(log_ratio + error, days), _doubling_time(log_ratio - error, days)
        ),
        protocol_differences=differences,
    )


def _verdict(rise: float, real_rise: float, differences: tuple[str, ...]) -> tuple[Growing, str]:
    change = f"the volume {'fell' if rise < 0 else 'rose'} by {abs(rise):.0%}"
    if differences:
        return "uncertain", f"{change}, but the scans differ in {' and '.join(differences)}"
    if rise > real_rise:
        return "yes", f"{change}, which is more than the {real_rise:.0%} that measurement error explains"
    if rise < _STABLE_RISE:
        return "no", f"{change}, and growth takes a rise of at least {_STABLE_RISE:.0%}"
    return "uncertain", f"{change}, and measurement error explains up to {real_rise:.0%} at this size"


def _doubling_time(log_ratio: float, days: float) -> float:
    return days * log(2) / log_ratio if log_ratio > 0 else inf


def _differences(earlier: Protocol, later: Protocol) -> tuple[str, ...]:
    differences = []
    thicknesses = earlier.slice_thickness_mm, later.slice_thickness_mm
    if max(thicknesses) > _THICKNESS_RATIO * min(thicknesses):
        differences.append(f"slice thickness ({thicknesses[0]:g} and {thicknesses[1]:g} mm)")
    if earlier.kernel and later.kernel and earlier.kernel != later.kernel:
        differences.append(f"kernel ({earlier.kernel} and {later.kernel})")
    if {earlier.contrast, later.contrast} == {True, False}:
        differences.append(f"contrast (only the {'earlier' if earlier.contrast else 'later'} has it)")
    return tuple(differences)
