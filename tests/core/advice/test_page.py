import re

from nodulekit import Scorer, adapt
from nodulekit.scoring.wording import odds_factor, percent
from tests.core.advice.helpers import only
from tests.core.assessment.helpers import soup_of, words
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
    return [words(page) for page in soup_of(scores).select("article")]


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
    assert all(reason.casefold() in flagged.casefold() for reason in scores.reason[2].split("; "))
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


def test_no_factor_is_a_bound():
    assert [*map(odds_factor, (0.7, -3, 9, -900))] == [
        "\N{MULTIPLICATION SIGN} 2.0",
        "\N{DIVISION SIGN} 20",
        "far up",
        "far down",
    ]


def test_a_batch_has_an_index_and_keeps_a_patients_nodules_together(parent):
    samples = [*SAMPLES, SAMPLES[1] | {"sample_id": "second", "patient_id": MARKUP}]
    soup = soup_of(parent.score(samples))
    assert words(soup.select_one("nav .counts")) == "3 ok 1 flagged 1 refused"
    sheets = [[name.text for name in sheet.select("h2 > span > bdi")] for sheet in soup.select("article")]
    assert sheets == [["complete", "second"], ["partial"], ["flagged"], ["refused"]]
    assert all(words(link) in words(soup.select_one(f"{link['href']} h1")) for link in soup.select("nav a"))
    assert all(f"{parent.sha256[:8]}" in words(header) for header in soup.select("article header"))


def test_a_patients_flags_stand_apart_from_notes_on_the_batch(parent):
    frames = simulated_frames(12, 1)
    frames["lab"]["ratio"] *= 10
    soup = soup_of(parent.score(frames))
    assert all("has drifted" in words(note) for note in soup.select("aside"))
    assert soup.select(".flags")
    assert not any("has drifted" in words(flags) for flags in soup.select(".flags"))


def test_labels_values_and_ranges_are_in_words():
    row = {"age": 70, "sex": "f", "family_history_lung_cancer": "yes", "emphysema": "no", "diameter_mm": 25}
    row |= {"sample_id": "n1", "nodule_type": "part-solid", "lobe": "RUL", "nodule_count": 1, "spiculation": "yes"}
    [page] = pages(Scorer("brock").score(row, explain=True))
    assert "Spiculation: yes no" in page
    assert "Diameter: 25 mm 3 mm 3 to 30 mm" in page
    assert "_" not in page
