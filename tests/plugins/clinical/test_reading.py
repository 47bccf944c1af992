import numpy as np
import pandas as pd
import pytest

import nodulekit
from nodulekit import SimulatedSample
from nodulekit.tables import parse_table, read_table
from nodulekit_clinical.reading import ClinicalOptions, read_clinical
from nodulekit_clinical.simulator import simulate
from nodulekit_clinical.variables import VOCABULARY


def read(text, **options):
    return read_clinical(parse_table(text, "clinical.csv"), ClinicalOptions(**options))


def column(header, *cells):
    return read(f"id\t{header}\n" + "".join(f"p{at}\t{cell}\n" for at, cell in enumerate(cells)))


def values(features, concept):
    [at] = [at for at, feature in enumerate(features.columns) if feature.concept == concept]
    levels = features.columns[at].categories
    return [None if np.isnan(v) else levels[int(v)] if levels else v for v in features.matrix[:, at]]


@pytest.mark.parametrize(
    ("header", "cells", "concept", "expected"),
    [
        ("Sex", ["M", "f", "Female", "unknown"], "sex", ["male", "female", "female", None]),
        ("female", ["1", "0", "1.0", "no"], "sex", ["female", "male", "female", "male"]),
        ("male", ["1", "0"], "sex", ["male", "female"]),
        ("Sex (1=male, 2=female)", ["2", "1"], "sex", ["female", "male"]),
        ("Gender (male=1)", ["1", "0"], "sex", ["male", "female"]),
        ("smoke.status", ["exsmoke", "NR", "unknown", "never"], "smoking", ["former", None, None, "never"]),
        ("Smoking", ["Non-smoker", "smoker", "yes"], "smoking", ["never", "current", "ever"]),
        ("ever_smoker", ["1", "0"], "smoking", ["ever", "never"]),
        ("Lobe", ["RUL", "Lingular Segment", "RML", "Undefined"], "upper_lobe", [1, 1, 0, None]),
        ("upper_lobe", ["Left Upper Lobe", "RML", "yes"], "upper_lobe", [1, 0, 1]),
        ("Calcification", ["+", "-"], "calcification", [1, 0]),
        ("Calcification", ["yes", "-"], "calcification", [1, None]),
        ("lob_loc", ["lung_lower_lobe_left", "Right Upper Lobe"], "lobe", ["left_lower", "right_upper"]),
        ("Nodule type", ["GGO", "Part-solid", "solid"], "nodule_type", ["non_solid", "part_solid", "solid"]),
        ("Spiculation (Y/N)", ["Y", "no", "TRUE", "unknown", ""], "spiculation", [1, 0, 1, None, None]),
        ("PET uptake", ["no uptake", "Intense", "not done"], "pet_uptake", ["absent", "intense", None]),
        ("Density (HU)", ["-600"], "mean_attenuation", [-600]),
    ],
)
def test_usual_spellings_map_to_one_vocabulary(header, cells, concept, expected):
    features = column(header, *cells)
    assert features.names[0] == header
    assert values(features, concept) == expected


def test_a_legend_that_no_longer_describes_the_values_is_dropped():
    features = column("Spiculation (1=no, 2=yes)", "1", "2")
    assert (features.names, values(features, "spiculation")) == (["Spiculation"], [0, 1])


@pytest.mark.parametrize("header", ["Sex", "Smoking", "Spiculation", "Lobe"])
def test_codes_with_no_legend_stay_numbers_and_are_not_guessed(header):
    features = column(header, "1", "2", "0")
    assert (features.columns[0].concept, features.matrix[:, 0].tolist()) == (None, [1, 2, 0])
    assert "kept '1', '2', '0' as written" in features.notes[0]


def test_unknown_levels_and_columns_are_kept():
    features = read("id,Smoking,ward\na,never,east\nb,passive,west\n")
    assert values(features, "smoking") == ["never", "passive"]
    assert features.columns[1].categories == ("east", "west")


def test_z_scores_under_a_known_name_have_no_unit_and_no_limits():
    features = read("id,age,CEA,bmi\na,-1.2,-0.3,0.4\nb,0.8,1.1,-2\n")
    assert {(c.unit, c.minimum, c.maximum) for c in features.columns} == {(None, None, None)}
    assert column("Age", "61", "70").columns[0].unit == "years"


def test_ratios_come_after_conversion():
    features = read(
        "id,Albumin (g/dL),CRP (mg/dL),SAA (mg/L),WBC (K/uL),Neutrophils (%),Lymphocytes (/uL),PLT (G/L)\n"
        "a,4.4,0.2,9,8,50,2000,300\nb,4,0,9,8,50,0,300\n"
    )
    assert values(features, "albumin_crp_ratio") == [pytest.approx(22), None]
    assert values(features, "saa_crp_ratio") == [pytest.approx(4.5), None]
    assert values(features, "neutrophil_lymphocyte_ratio") == [pytest.approx(2), None]
    assert values(features, "platelet_lymphocyte_ratio") == [pytest.approx(150), None]


def test_nothing_is_derived_from_unstated_units():
    features = read("id,albumin,crp\na,44,2\n")
    assert features.names == ["albumin", "crp"]
    assert "no unit" in features.notes[0]


def test_sizes_and_growth():
    sizes = read("id,Long axis (cm),Short axis (mm),Previous diameter (mm),Interval (days)\na,0.8,5,6,365\n")
    assert values(sizes, "diameter_product") == [40]
    assert values(sizes, "mean_diameter") == [6.5]
    assert values(sizes, "volume_doubling_time") == [pytest.approx(293.15, abs=0.005)]
    growth = read("id,volume_mm3,previous_volume_mm3,interval_days\na,130,100,90\nb,100,100,90\nc,50,100,90\n")
    assert values(growth, "volume_doubling_time") == [
        pytest.approx(237.77, abs=0.005),
        None,
        pytest.approx(-90),
    ]
    assert values(growth, "doublings_per_year") == pytest.approx([1.5361, 0, -4.0583], abs=1e-4)


def test_a_ratio_inherits_the_faults_of_its_inputs():
    features = read("id,albumin_g_l,crp_mg_l\na,4.4,2\nb,4o,2\nc,44,2\n")
    refused = {f.sample_id for f in features.findings if f.feature == "albumin_crp_ratio" and f.refuses}
    assert refused == {"a", "b"}


def test_no_spelling_is_claimed_by_an_earlier_variable():
    assert all(VOCABULARY.find(name).variable.name == name for name in VOCABULARY.variables)


def test_a_scorer_trained_on_one_spelling_scores_another(tmp_path):
    rng = np.random.default_rng(0)
    female, size = rng.integers(2, size=120), rng.uniform(5, 25, 120).round(1)
    label = (female + size / 8 + rng.normal(0, 0.7, 120) > 2.4).astype(int)
    ids = [f"p{at}" for at in range(120)]
    trained = pd.DataFrame({"sample_id": ids, "Sex": np.where(female, "F", "M"), "Diameter (cm)": size / 10})
    pd.DataFrame({"sample_id": ids, "label": label}).to_csv(tmp_path / "samples.csv", index=False)
    trained.to_csv(tmp_path / "clinical.csv", index=False)
    (tmp_path / "study.toml").write_text('[modalities.clinical]\nsource = "clinical.csv"\nmodel = ["logistic"]\n')
    scorer = nodulekit.train(tmp_path, validate=False, jobs=1).scorer
    respelt = scorer.score(pd.DataFrame({"sample_id": ids, "female": female, "diameter_mm": size}))
    np.testing.assert_allclose(respelt.risk, scorer.score(trained).risk, atol=1e-9)
    assert np.ptp(respelt.risk) > 0.5


def test_the_simulated_sheet_is_wholly_recognised_and_feeds_every_formula(tmp_path):
    samples = [SimulatedSample(f"n{at}", f"p{at // 2}", "a", at % 2 * 1.2) for at in range(200)]
    simulate(tmp_path, samples, np.random.default_rng(0))
    features = read_clinical(read_table(tmp_path / "clinical.csv"))
    assert all(feature.concept for feature in features.columns)
    assert not (features.findings or features.notes or np.isnan(features.matrix).any())
    assert values(features, "age")[::2] == values(features, "age")[1::2]
    for name in ("mayo", "brock", "va", "herder", "pkuph", "wei"):
        assert "refused" not in nodulekit.Scorer(name).score(tmp_path / "clinical.csv").status


def test_the_public_cohorts_lose_nothing(reference_data):
    paths = sorted(reference_data.glob("data/cohorts/*/clinical.csv"))
    assert len(paths) >= 5
    for path in paths:
        plain = pd.read_csv(path, index_col=0, na_values=["unknown", "NR", "Undefined"])
        features = nodulekit.extract("clinical", path)
        read = pd.DataFrame(features.matrix, plain.index, features.names)[plain.columns]
        assert not features.findings
        assert read.nunique().equals(plain.nunique()) and read.isna().equals(plain.isna())
        numeric = plain.select_dtypes("number")
        np.testing.assert_allclose(read[numeric.columns], numeric, rtol=1e-12)


@pytest.mark.parametrize(
    ("header", "concept", "size"),
    [
        ("Maximum nodule diameter (in cm)", "diameter", 10),
        ("Tumor size (cm)*", "diameter", 10),
        ("DiameterMM", "diameter", 1),
        ("Diameter/cm", "diameter", 10),
        ("Albumin (gm/dL)", "albumin", 10),
        ("WBC (Thousand/uL)", "white_cells", 1),
        ("WBC (E9/L)", "white_cells", 1),
        ("% Neutrophils", "neutrophil_percent", 1),
        ("Neutrophils, absolute (/uL)", "neutrophils", 0.001),
        ("CEA_pg_per_ml", "cea", 0.001),
        ("Cancer Ag 125 [Units/volume] in Serum or Plasma (units/mL)", "ca_125", 1),
    ],
)
def test_headers_as_laboratories_write_them(header, concept, size):
    found = VOCABULARY.find(header)
    assert (found.variable.name, found.variable.factor(found.unit)) == (concept, size)


@pytest.mark.parametrize(
    "text",
    [
        "id,WBC (K/uL),Neutrophils,Neutrophils unit,Lymphocytes (/uL)\na,8,60,%,2000\nb,8,4,10*9/L,2000\n",
        "id,WBC (K/uL),Neutrophils,Lymphocytes (/uL)\na,8,60%,2000\nb,8,4000 /uL,2000\n",
        "id,WBC (K/uL),Neutrophils,Lymphocytes (/uL)\na,8,60%,2000\nb,8,50 %,2000\n",
        "id,test,value,unit\na,WBC,8,K/uL\na,Neut,60,%\na,Lymph,2,K/uL\nb,Neut,4,G/L\nb,Lymph,2,G/L\n",
    ],
)
def test_neutrophils_as_a_percentage_in_some_rows(text):
    features = read(text)
    assert values(features, "neutrophil_lymphocyte_ratio") == pytest.approx([2.4, 2])
    assert not features.findings


def test_an_implausible_value_is_named_by_its_row():
    [finding] = column("Albumin (g/L)", 44, 4.4).findings
    assert finding.refuses
    assert "row 3, column 'Albumin (g/L)': 4.4 is implausible" in finding.message


def test_a_laboratorys_high_and_low_marks_are_no_part_of_the_number():
    assert values(column("CRP (mg/L)", "12 H", "15.5↑", "0.1 (L)", "3"), "crp") == [12, 15.5, 0.1, 3]


def test_a_study_can_state_that_neutrophils_are_a_percentage():
    features = read("id,Neutrophils,Lymphocytes\na,60,20\n", units={"neutrophils": "%", "Lymphocytes": "%"})
    assert values(features, "neutrophil_lymphocyte_ratio") == [3]


def test_a_bound_on_a_size_is_flagged_and_an_assays_limit_is_not():
    table = parse_table("sample_id,Diameter (mm),CRP (mg/L)\na,<8,3\nb,9,<0.5\n", "t")
    assert [(f.sample_id, f.feature) for f in read_clinical(table).findings] == [("a", "Diameter (mm)")]
