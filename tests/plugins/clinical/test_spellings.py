"""The standard texts for smoking, the marks of other programs, and spellings that leave doubt."""

import math

import pytest

from nodulekit.tables import parse_table
from nodulekit_clinical.reading import ClinicalOptions, read_clinical


def answers(header, *cells):
    """Each cell's level as a formula gets it, `missing` or `refused`."""
    text = "\n".join([f"sample_id\t{header}", *(f"n{at}\t{cell}" for at, cell in enumerate(cells))])
    features = read_clinical(parse_table(text, "t"), ClinicalOptions(for_formula=True))
    refused = {finding.sample_id for finding in features.findings if finding.refuses}
    levels = features.columns[0].categories or ("no", "yes")
    return [
        "refused" if sample in refused else "missing" if math.isnan(value) else levels[int(value)]
        for sample, value in zip(features.sample_ids, features.matrix[:, 0], strict=True)
    ]


SMOKING = {
    "never": ["Never smoker", "Never smoked tobacco (finding)", "Lifelong Non-Smoker", "Non-smoker", "266919005"],
    "former": [
        "Former smoker",
        "Ex-smoker (finding)",
        "Reformed Smoker",
        "Current Reformed Smoker For > 15 Years",
        "Current reformed smoker for < or = 15 years",
        "Current Reformed Smoker, Duration Not Specified",
    ],
    "current": [
        "Current every day smoker",
        "Current some day smoker",
        "Heavy tobacco smoker",
        "Current Light tobacco smoker",
        "Smokes tobacco daily",
        "Occasional tobacco smoker",
        "428041000124106",
    ],
    "ever": ["Smoker, current status unknown"],
    "missing": ["Unknown if ever smoked", "Tobacco smoking consumption unknown", "[Not Available]", "Never assessed"],
    "refused": ["Current non-smoker", "Non-smoker (finding)", "Passive smoker", "never\N{FULLWIDTH QUESTION MARK}"],
}


@pytest.mark.parametrize("level", SMOKING)
def test_the_standard_texts_for_smoking(level):
    assert set(answers("Tobacco smoking status", *SMOKING[level])) == {level}


def test_tcgas_codes_count_only_under_its_own_header():
    assert answers("TOBACCO_SMOKING_HISTORY_INDICATOR", "1", "2", "4") == ["never", "current", "former"]
    assert set(answers("smoking", "1", "2", "4")) == {"refused"}


def test_a_ticked_box_is_yes_only_if_it_says_so():
    assert answers("emphysema", "Checked", "Unchecked") == ["yes", "no"]
    assert answers("Emphysema (choice=Yes)", "Checked", "Unchecked") == ["yes", "no"]
    table = parse_table("sample_id,Emphysema (choice=No)\na,Unchecked", "t")
    assert read_clinical(table).columns[0].concept is None


def test_doubt_is_not_the_reassuring_answer():
    assert answers("PET", "none", "no", "negative", "no uptake") == ["refused", "refused", "refused", "absent"]
    assert answers("spiculation", "N+", "no ±", "N") == ["refused", "refused", "no"]
    assert answers("sex", "M", "H") == ["refused", "refused"]
