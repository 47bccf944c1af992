"""An invented clinic's rules, as a guideline."""

from nodulekit import Case, Recommendation


def rules(case: Case) -> Recommendation:
    if case.need("diameter", 5.0, 10.0) >= 8:
        return Recommendation("work_up", "8 mm or more.")
    return Recommendation("ct", "Under 8 mm.", months=(6, 12))
