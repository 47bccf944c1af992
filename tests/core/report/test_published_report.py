"""The report of a published formula says what ran, and nothing else."""

import re

import numpy as np
import pandas as pd
import pytest

import nodulekit
from tests.core.report.helpers import drawn_text, page, summary, table
from tests.studies import write_study


@pytest.fixture(scope="module")
def brock(tmp_path_factory):
    rng, folder, ids = np.random.default_rng(0), tmp_path_factory.mktemp("brock"), [f"n{at}" for at in range(120)]
    label = np.arange(120) % 2
    clinical = {
        "sample_id": ids,
        "age": np.where(np.arange(120) < 30, 44, 63),
        "sex": "female",
        "family_history_lung_cancer": "no",
        "diameter (mm)": np.where(np.arange(120) < 116, rng.uniform(4, 14, 120) + 5 * label, np.nan),
        "nodule_type": "solid",
        "upper_lobe": "yes",
        "nodule_count": 1,
        "spiculation": "no",
    }
    frames = {"samples": pd.DataFrame({"sample_id": ids, "label": label}), "clinical": pd.DataFrame(clinical)}
    nodulekit.evaluate(
        "brock", write_study(folder / "st-elsewhere", frames), folder / "out", assume={"emphysema": "no"}
    )
    return folder / "out"


def test_the_title_names_the_scorer_the_study_and_the_date(brock):
    assert re.search(r": brock on st-elsewhere, \d{4}-\d\d-\d\d$", page(brock).title.get_text())
    assert str(brock.parent) not in (brock / "report.html").read_text(encoding="utf-8")


def test_the_summary_says_what_to_distrust(brock):
    cancers = pd.read_csv(brock / "scores.csv").query("label == 1").risk.dropna()
    under, text = sum(cancers < 0.1), summary(brock)
    assert f"{under} of 58 cancers ({under / 58:.0%}) have a risk under the cut-off of 10%" in text
    assert "30 of 120 nodules are outside the population" in text
    assert "5.5% of the people" in text and "risks assume" not in text


def test_a_band_that_the_formula_lacks_is_not_shown(brock):
    shown = summary(brock) + page(brock).find(id="bands").get_text() + drawn_text(brock, "risks")
    assert not re.search(r"\bhigh\b", shown, re.I)
    assert [row["Band"] for row in table(brock, "bands")] == ["low", "intermediate", "high"]


def test_methods_and_checklists_follow_what_ran(brock, reported):
    methods = page(brock).find(id="methods").get_text()
    assert "116 of 120 nodules (assumed emphysema" in methods and "4 of 120 nodules were refused" in methods
    assert not re.search("NRI|IDI|Pencina|Riley|clusters", page(brock).find("main").get_text())
    numbers = re.findall(r"\[(\d+)\] [A-Z]", page(brock).select("#methods .points")[-1].get_text())
    assert numbers == [str(at + 1) for at in range(len(numbers))]
    assert "Differences between sites" not in {row["Topic"] for row in table(brock, "checklists")}
    assert all(word in page(reported).find(id="methods").get_text() for word in ("NRI", "Riley", "clusters"))
