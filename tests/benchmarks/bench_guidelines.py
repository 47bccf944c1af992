"""Lung-RADS v2022 on the NLST's nodules, beside what Pinsky 2015 found with version 1.0."""

import time

import numpy as np
import pandas as pd

import nodulekit
from nodulekit.stats import share
from tests.benchmarks.harness import reference_data, show

SHARE_OF_TRIAL = 0.7
"""The file has a random 70% of the participants with a nodule."""
SCREENS = {"baseline": 26_455, "later": 48_671}
PINSKY = {
    # sensitivity and false-positive rate: of Lung-RADS 1.0, then of the trial's own rule
    "baseline": (0.849, 0.128, 0.935, 0.266),
    "later": (0.786, 0.053, 0.938, 0.218),
}


def as_rows(nlst):
    """The trial's codes in our words. It gives no size for a solid part, and does not link a nodule's sizes."""
    later = nlst.study_yr > 0
    return pd.DataFrame(
        {
            "sample_id": nlst.index,
            "patient_id": nlst.pid,
            "screen": nlst.study_yr,
            "diameter_mm": nlst.sct_long_dia.replace(0, np.nan),
            "short_diameter_mm": nlst.sct_perp_dia.replace(0, np.nan),
            "nodule_type": nlst.sct_pre_att.map({1: "solid", 2: "non_solid", 3: "part_solid"}),
            "spiculation": nlst.sct_margins.map({1: "yes", 2: "no", 3: "no"}),
            "benign_calcification": "no",
            "perifissural": "no",
            "new": nlst.sct_ab_preexist.map({1: "yes", 2: "no"}).where(later),
            "growing": nlst.sct_ab_gwth.map({1: "no", 2: "yes"}).where(later),
            "scan_interval_days": np.where(later, 365, np.nan),
        }
    )


def could_be(advice):
    """Whether the nodule is positive for certain, and whether it may be."""
    categories = [advice.category] if advice.category else [step.category for step in advice.possible] or ["2", "3"]
    return min(categories) >= "3", max(categories) >= "3"


def percent(estimate):
    return f"{100 * estimate.value:.1f}% ({100 * estimate.low:.1f}-{100 * estimate.high:.1f})"


def report(nlst, positive, title):
    """A screen is positive if any nodule is, and has cancer if that was diagnosed within a year of it."""
    days = nlst.candx_days - 365 * nlst.study_yr
    nodules = nlst.assign(positive=positive, cancer=days.between(0, 365, inclusive="left"))
    screens = nodules.groupby(["pid", "study_yr"])[["positive", "cancer"]].any().reset_index()
    for name, own in screens.groupby(np.where(screens.study_yr == 0, "baseline", "later")):
        cancers, others = own[own.cancer], own[~own.cancer]
        of_all = SHARE_OF_TRIAL * SCREENS[name]
        print(
            f"{title}, {name}: sensitivity {percent(share(cancers.positive))} of {len(cancers)}; "
            f"false positives {percent(share(others.positive, others.pid))} of {len(others)}; "
            f"positive {own.positive.mean():.1%} of {len(own)}; "
            f"of all screens, about {others.positive.sum() / (of_all - len(cancers)):.1%} false positives "
            f"and {own.positive.sum() / of_all:.1%} positive"
        )


if __name__ == "__main__":
    nlst = pd.read_csv(reference_data() / "data/cohorts/nlst_all_nodules.csv.gz")
    rows = as_rows(nlst)
    start = time.process_time()
    advised = nodulekit.advise("lung-rads", rows)
    show(f"Lung-RADS for {len(rows)} nodules", time.process_time() - start)
    table = advised.to_frame()
    print(table.status.value_counts().to_dict(), table.needs[table.status == "refused"].value_counts()[:4].to_dict())
    for name, (sensitivity, false, own_sensitivity, own_false) in PINSKY.items():
        print(
            f"Pinsky, {name}, among the screens that the trial called positive: "
            f"sensitivity {sensitivity / own_sensitivity:.1%}; false positives {false / own_false:.1%}"
        )
    certain, possible = np.array([could_be(advice) for advice in advised]).T
    print(f"{(certain != possible).sum()} nodules are open: positive or negative, by a value that is missing")
    report(nlst, certain, "v2022, an open nodule as negative")
    report(nlst, possible, "v2022, an open nodule as positive")
    # Version 1.0's differences, one more at a time.
    mean = np.floor((rows.diameter_mm + rows.short_diameter_mm) / 2 + 0.5)
    whole_mm = nodulekit.advise("lung-rads", rows.assign(diameter_mm=mean, short_diameter_mm=mean))
    positive = np.array([could_be(advice)[0] for advice in whole_mm])
    report(nlst, positive, "With the mean rounded to a whole mm")
    positive = positive | ((rows.nodule_type == "non_solid") & (mean >= 20))
    report(nlst, positive & (rows.growing != "no"), "And non-solid positive from 20 mm, and any stable nodule negative")
