import io
import re
import shutil
import subprocess

import pytest
from bs4 import BeautifulSoup

from nodulekit import adapt
from nodulekit.scoring.page import percent
from tests.core.advice.helpers import only
from tests.studies import simulated_frames

SCAN = {"size_mm": 5.0, "margin": "smooth", "texture": -1.5}
LAB = {"CEA (ng/mL)": 0.4, "ratio": 5.0, "age": 60.0}
MARKUP = "<script>alert(1)</script>"
SAMPLES = [
    {"sample_id": "complete", "patient_id": MARKUP, "modalities": {"scan": SCAN, "lab": LAB}},
    {"sample_id": "partial", "modalities": {"scan": SCAN | {"texture": 0.8}}},
    {"sample_id": "flagged", "modalities": {"scan": SCAN | {"texture": 40.0, "margin": "lobed"}, "lab": LAB}},
    {"sample_id": "refused", "modalities": {"scan": SCAN | {"size_mm": -1.0}}},
]


def pages(scores):
    scores.write(stream := io.BytesIO(), "html")
    soup = BeautifulSoup(stream.getvalue(), "html.parser")
    assert not soup.select("script, link, img, [href], [src]")
    return [" ".join(page.get_text(" ").split()) for page in soup.select("article")]


def test_each_page_says_what_a_clinician_needs(parent):
    scores = parent.score(SAMPLES, explain=True)
    complete, partial, flagged, refused = pages(scores)
    counts = parent.card.thresholds[-1].bands
    assert MARKUP in complete
    assert f"Risk of cancer {scores.risk[0]:.1%}" in complete
    assert f"with no validation, with these tests, this band held {counts.malignant[0]} of 400 cancers" in complete
    assert "Tests missing" not in complete
    assert "Check before" not in complete
    [test] = scores[1].explanation.next_tests
    assert re.search(f"Tests missing .* lab {test.chance_low:.0%} <1%", partial)
    assert test.chance_high < 0.01
    assert all(reason in flagged for reason in scores.reason[2].split("; "))
    assert "physically impossible" in refused
    assert not re.search("%|Band|Tests", refused)


def test_a_low_band_that_would_not_stop_staged_testing_says_so(parent):
    scores = parent.score(only(simulated_frames(150, 1), "scan"), explain=True)
    doubtful = [result.band != result.explanation.staged_band for result in scores]
    assert any(doubtful)
    assert ["only if these tests were chosen in advance" in page for page in pages(scores)] == doubtful


def test_the_batchs_drift_is_on_every_page_even_with_no_explanation(parent):
    frames = simulated_frames(12, 1)
    frames["lab"]["ratio"] *= 10
    assert all("lab has drifted" in page for page in pages(parent.score(frames)))


def test_an_adapted_scorer_says_whose_figures_it_quotes(parent):
    [page] = pages(adapt(parent, prevalence=0.05).scorer.score(SAMPLES[:1], explain=True))
    assert "before it was adapted" in page
    assert "assumes that 5.0%" in page


def test_no_risk_is_shown_as_certain():
    assert [*map(percent, (0, 0.004, 0.5, 0.996, 1))] == ["<0.1%", "0.4%", "50%", "99.6%", ">99.9%"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_each_sample_prints_on_one_page(parent, tmp_path):
    parent.score(SAMPLES, explain=True).write(tmp_path / "pages.html")
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}/profile"]
    printing = [f"--print-to-pdf={tmp_path}/pages.pdf", (tmp_path / "pages.html").as_uri()]
    subprocess.run(["chromium", *options, *printing], check=True, capture_output=True, timeout=120)
    assert len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "pages.pdf").read_bytes())) == len(SAMPLES)
