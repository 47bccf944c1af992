import csv
import io
import json
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pydicom
import pytest
from fhir.resources.R4B.bundle import Bundle

import nodulekit
from nodulekit import InputError, ModalityConfig, Scorer, Study, assess
from nodulekit.imaging import NoduleOptions, dicom_folder, measure, read_nodule
from nodulekit.imaging.attached import reopened
from nodulekit.imaging.dicom_files import read_header
from tests.core.assessment.helpers import (
    GRID,
    LEFT,
    MIDDLE,
    NOW,
    PATIENT,
    RIGHT,
    lung,
    soup_of,
    words,
    write_ct,
    write_mask,
    written,
)
from tests.plugins.radiomics.helpers import axial_grid, nifti, save
from tests.studies import QUICK

AT = ",".join(map(str, RIGHT))
GIVEN = [word for pair in PATIENT.items() for word in ("--given", "=".join(pair))]
LOW_RISK = PATIENT | {"smoking": "never", "age": 40}


def drawn(folder, diameter, **options):
    """The row of a lone ball with its true mask."""
    ct, mask = write_ct(folder / "ct", {RIGHT: diameter}), write_mask(folder / "mask.nii", {RIGHT: diameter})
    return assess(ct, mask=mask, **options).rows()[0]


def test_a_click_gives_the_published_risks_and_each_guidelines_step(single):
    [row] = single.rows()
    assert row["long_diameter_mm"] == pytest.approx(12, abs=1.5)
    mayo = -6.8272 + 0.0391 * 64 + 0.7917 + 0.1274 * row["long_diameter_mm"] + 1.0407  # Swensen 1997
    assert row["risk_mayo"] == pytest.approx(1 / (1 + math.exp(-mayo)))
    assert (row["status_brock"], row["growing"], row["nodule_count"]) == ("ok", None, 1)
    assert (row["action_lung-rads"], row["category_lung-rads"], row["action_bts"]) == ("work_up", "4X", "pet_ct")
    assert list(single.guidelines)[-1] == "bts"


def test_a_scorer_that_lacks_a_value_names_it_and_leaves_the_exit_code(cli, ct):
    done = cli("assess", ct, "--at", AT, *GIVEN)
    [row] = csv.DictReader(io.StringIO(done.out))
    assert done.code == 0
    assert [name for name in row if name.startswith("risk_")] == ["risk_brock", "risk_mayo"]
    assert "herder: needs --given pet_uptake\n" in done.err
    assert "va: needs --given years_since_quit\n" in done.err
    done = cli("assess", ct, "--at", AT, "--scorer", "mayo")
    [row] = csv.DictReader(io.StringIO(done.out))
    assert (done.code, row["risk_mayo"], row["status_mayo"], row["action_lung-rads"]) == (0, "", "refused", "")
    assert "smoking, prior_extrathoracic_cancer, spiculation, upper_lobe" in row["reason_mayo"]


def test_a_mark_that_fails_is_a_refused_row_and_flags_the_rest(cli, ct):
    done = cli("assess", ct, "--at", ",".join(map(str, MIDDLE)), "--at", "0,0,500", *GIVEN)
    measured, failed = csv.DictReader(io.StringIO(done.out))
    assert (done.code, failed["status"], failed["risk_brock"]) == (1, "refused", "")
    assert (measured["status"], measured["band_brock"], measured["exam_action_bts"]) == ("flagged", "intermediate", "")


def test_given_values_overrule_and_may_be_for_one_nodule(ct):
    given = PATIENT | {"age": 80, "2:spiculation": "yes", "2:nodule_type": "ground glass", "setting": "Screening"}
    found = assess(ct, at=[RIGHT, LEFT], given=given)
    stated = PATIENT | {"sample_id": "n", "age": 80, "sex": "f", "nodule_count": 2, "spiculation": "yes"}
    stated |= {"nodule_type": "non_solid", "diameter_mm": found[1].measures.long_diameter_mm}
    assert found.rows()[1]["risk_brock"] == pytest.approx(Scorer("brock").score(stated).risk[0])
    assert found[0].facts.row()["spiculation"] == "no"
    assert "outside" in found.rows()[0]["reason_brock"]
    assert "several nodules" in found.rows()[0]["reason_mayo"]
    assert set(found.guidelines) == {"lung-rads", "bts"}
    assert "header says 64" in found.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": {"prior_lung_cance": "yes"}}, "no scorer or guideline knows"),
        ({"given": {"spiculation": "maybe"}}, "write no or yes"),
        ({"given": {"age": 200}}, "not a possible value"),
        ({"given": {"diameter": 9}}, "has no unit"),
        ({"given": {"age": 60, "Age (years)": 61}}, "the same thing"),
        ({"given": {"setting": "ward"}}, "screening or incidental"),
        ({"given": {"2:lobe": "RUL"}}, "no such nodule"),
        ({"given": {"nodule_count": 0}}, "at least the 1 marked"),
        ({"at": ()}, "finds no nodules itself"),
        ({"at": "1,2"}, "not X,Y,Z"),
        ({"pixel": "1,2"}, "COLUMN,ROW,IMAGE"),
        ({"days": 90}, "give it with --prior"),
    ],
)
def test_slips_are_named(ct, options, message):
    with pytest.raises(InputError, match=message):
        assess(ct, **{"at": RIGHT, "scorers": "mayo", **options})


def test_a_clearly_small_nodule_is_discharged(tmp_path):
    row = drawn(tmp_path, 3, given=LOW_RISK)
    assert (row["band_mayo"], row["action_bts"], row["action_fleischner"]) == ("intermediate", "none", "none")
    assert "diameter_mm" in row["reason_mayo"]  # under its population's 4 mm


def test_a_size_near_a_limit_is_never_discharged(tmp_path):
    row = drawn(tmp_path, 4.9, given=LOW_RISK)
    assert row["volume_mm3"] < 80
    assert (row["action_bts"], row["advice_status_bts"], row["band_mayo"]) == ("optional_ct", "flagged", "low")
    assert "too close to a limit" in row["advice_reason_bts"]


def test_a_size_near_the_low_bands_limit_is_not_low(tmp_path):
    row = drawn(tmp_path, 10.5, given=PATIENT)
    assert (row["risk_brock"] < 0.1, row["band_brock"], row["status_brock"]) == (True, "intermediate", "flagged")
    assert "too close" in row["reason_brock"]


def test_a_doubtful_mask_is_neither_low_nor_discharged(ct, tmp_path):
    in_clear_lung = write_mask(tmp_path / "mask.nii", {(0.5, 24.0, -100.0): 3.5})
    [row] = assess(ct, mask=in_clear_lung, given=LOW_RISK | {"age": 55, "smoking": "former"}).rows()
    assert (row["status"], row["risk_brock"] < 0.01, row["band_brock"]) == ("flagged", True, "intermediate")
    assert "none" not in (row["action_bts"], row["action_fleischner"])


def test_a_type_in_doubt_is_neither_low_nor_discharged_until_it_is_given(tmp_path, monkeypatch):
    in_doubt = lambda nodule: replace(measure(nodule), other_types=("part-solid",))  # noqa: E731
    monkeypatch.setattr("nodulekit.assessment.nodules.measure", in_doubt)
    given = PATIENT | {"age": 55}
    row = drawn(tmp_path / "doubted", 3, given=given)
    assert (row["status"], row["band_brock"], row["action_bts"]) == ("flagged", "intermediate", "optional_ct")
    row = drawn(tmp_path / "given", 3, given=given | {"nodule_type": "solid"})
    assert (row["status"], row["band_brock"], row["action_bts"]) == ("ok", "low", "none")


def test_growth_feeds_the_scorers_and_the_guidelines(followed):
    grown, stable, uncertain = followed.rows()
    assert [row["growing"] for row in (grown, stable, uncertain)] == ["yes", "no", "uncertain"]
    assert grown["volume_doubling_time_days"] == pytest.approx(182 / math.log2((12 / 9) ** 3), rel=0.1)
    assert grown["doubling_time_low_days"] < grown["volume_doubling_time_days"] < grown["doubling_time_high_days"]
    assert (grown["category_lung-rads"], grown["action_bts"], stable["exam_action_bts"]) == ("4B", "work_up", "work_up")
    assert "growing" in grown["reason_brock"]
    assert (stable["band_brock"], stable["volume_doubling_time_days"]) == ("low", None)
    assert (uncertain["band_brock"], uncertain["advice_status_bts"]) == ("intermediate", "flagged")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"patient": "P2"}, "another patient.*PatientID"),
        ({"PatientSex": "M"}, "another patient.*sex"),
        ({"StudyDate": "20260101"}, "must be the earlier one"),
        ({"StudyDate": ""}, "--days"),
    ],
)
def test_a_prior_that_cannot_be_compared_is_refused(ct, tmp_path, header, message):
    prior = write_ct(tmp_path / "prior", NOW, **{"StudyDate": "20240101", **header})
    with pytest.raises(InputError, match=message):
        assess(ct, at=RIGHT, prior=prior, prior_at=RIGHT, scorers="mayo")


def test_a_stable_mass_is_not_discharged(tmp_path):
    mass = {(0.5, 40.0, -100.0): 32}
    now, mask = write_ct(tmp_path / "now", mass), write_mask(tmp_path / "mask.nii", mass)
    then = write_ct(tmp_path / "then", mass, StudyDate="20240101")
    [found] = assess(now, mask=mask, prior=then, prior_mask=mask, scorers="mayo", guidelines="bts", given=PATIENT)
    assert (found.growth.growing, found.advice["bts"].action) == ("no", "optional_ct")
    assert "it is a mass" in found.advice["bts"].reason
    assert "mayo, bts are flagged" in found.doubts()[-1]


def typed_as(scans, monkeypatch, then, now, **given):
    """The stable nodule, as if it measured as the first of these types and might be the others."""
    types = iter([then, now])

    def retyped(nodule):
        measured, *others = next(types)
        return replace(measure(nodule), nodule_type=measured, other_types=tuple(others), solid_diameter_mm=0.0)

    monkeypatch.setattr("nodulekit.assessment.nodules.measure", retyped)
    prior = {"prior": scans / "then", "prior_at": MIDDLE}
    return assess(scans / "now", at=MIDDLE, scorers="brock", guidelines="bts", given=PATIENT | given, **prior)[0]


def test_a_solid_part_is_new_only_if_the_earlier_scan_clearly_had_none(scans, monkeypatch):
    clear, in_doubt = ["ground-glass"], ["ground-glass", "part-solid"]
    unchanged = typed_as(scans, monkeypatch, in_doubt, in_doubt).advice["bts"]
    assert (unchanged.action, unchanged.status) == ("ct", "flagged")
    assert typed_as(scans, monkeypatch, clear, in_doubt).advice["bts"].action == "work_up"
    assert typed_as(scans, monkeypatch, clear, clear, nodule_type="ground-glass").advice["bts"].action == "ct"


def test_a_change_of_type_is_never_low(scans, monkeypatch):
    found = typed_as(scans, monkeypatch, ["ground-glass"], ["solid"])
    assert (found.scores["brock"].band[0], found.findings[-1].code) == ("intermediate", "type-changed")


def test_the_same_scan_twice_shows_no_stability(ct):
    [row] = assess(ct, at=MIDDLE, prior=ct, prior_at=MIDDLE, days=400, given=PATIENT).rows()
    assert (row["growing"], row["scan_interval_days"], row["status"]) == ("no", 400, "flagged")
    assert row["action_bts"] != "none"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Simulated scans, with a table of ages."""
    folder = tmp_path_factory.mktemp("study") / "study"
    nodulekit.simulate_study(folder, patients=40, modalities=["radiomics"])
    sheet = pd.read_csv(folder / "samples.csv")
    sheet.assign(age_years=55 + 8 * sheet.label + sheet.index % 15)[["sample_id", "age_years"]].to_csv(
        folder / "clinical.csv", index=False
    )
    parameters = {"featureClass": {"firstorder": ["Mean", "Variance"]}}
    options = {"mask": "masks/{sample_id}.dcm", "parameters": parameters}
    modalities = {
        "radiomics": ModalityConfig(source=("ct/{sample_id}",), options=options, model=QUICK),
        "clinical": ModalityConfig(source=("clinical.csv",), model=QUICK),
    }
    scorer = nodulekit.train(folder, config=Study(modalities=modalities), validate=False, jobs=1).scorer
    return folder, scorer, list(sheet.sample_id)


def test_a_trained_scorer_gives_what_score_does(study):
    folder, scorer, ids = study
    ages = pd.read_csv(folder / "clinical.csv").age_years
    ct_only = (folder / "study.toml").read_text()
    (folder / "both.toml").write_text(f'{ct_only}\n[modalities.clinical]\nsource = "clinical.csv"\n')
    by_ct, by_both = scorer.score(folder, jobs=1), scorer.score(folder / "both.toml", jobs=1)
    assert (by_ct.risk != by_both.risk).any()
    for row in range(3):
        where = {"ct": folder / "ct" / ids[row], "mask": folder / f"masks/{ids[row]}.dcm", "scorers": scorer}
        for expected, given in ((by_ct[row], {}), (by_both[row], {"age": ages[row]})):
            [result] = assess(**where, given=given, guidelines="bts")[0].scores[scorer.card.name]
            assert (result.risk, result.band, result.status) == (expected.risk, expected.band, expected.status)


def test_the_page_of_score_shows_the_nodule_too(study):
    folder, scorer, _ = study
    sheets = soup_of(scorer.score(folder, jobs=1)).select("article")
    assert all(len(sheet.select("svg .outline")) == 3 * len(sheet.select(".nodule")) for sheet in sheets)
    assert all(len(sheet.select("svg .diameter")) == len(sheet.select(".nodule")) for sheet in sheets)


def test_a_scan_in_one_file_can_be_drawn_again(tmp_path):
    ct = save(tmp_path / "ct.nii.gz", nifti(lung({RIGHT: 8}), GRID))
    [found] = assess(ct, at=RIGHT, scorers="mayo", guidelines="bts")
    _, nodule = reopened(found.attachment)
    assert measure(nodule) == found.measures


def test_a_format_without_a_function_for_assessments_names_those_with_one(single):
    with pytest.raises(InputError, match=r"cannot be written as jsonl; use one of .*fhir"):
        written(single, "jsonl")


def test_each_slice_is_opened_once_for_all_marks(ct, monkeypatch):
    opened = []
    monkeypatch.setattr(dicom_folder, "read_header", lambda file: opened.append(file.path) or read_header(file))
    assert len(assess(ct, at=[MIDDLE, LEFT], pixel=(27, 30, 116), scorers="mayo", guidelines="bts")) == 3
    assert sorted(opened) == sorted(ct.iterdir())


@pytest.mark.parametrize(("then_x", "is_flagged"), [(160, False), (40, True)])
def test_nodules_on_opposite_sides_are_flagged_wherever_the_patient_lay(tmp_path, then_x, is_flagged):
    """The midline is at x = -100 today and at 100 before, so a nodule on the left changes the sign of its x."""
    files = {}
    for name, midline, centre in (("now", -100, -40), ("then", 100, then_x)):
        grid = axial_grid((12, 40, 200), (2.0, 1.5, 1.5), origin=(midline - 150.0, -30.0, -12.0))
        points = grid.points(np.moveaxis(np.indices(tuple(grid.shape)), 0, -1))
        inside, from_midline = np.linalg.norm(points - (centre, 0, 0), axis=-1) < 5, abs(points[..., 0] - midline)
        image = np.where(inside | (from_midline < 20) | (from_midline > 120), 30, -850).astype(np.int16)
        files[name] = save(tmp_path / f"{name}.nii", nifti(image, grid))
        files[f"{name} mask"] = save(tmp_path / f"{name}-mask.nii", nifti(inside.astype(np.uint8), grid))
    prior = {"prior": files["then"], "prior_mask": files["then mask"], "days": 200}
    [found] = assess(files["now"], mask=files["now mask"], scorers="mayo", guidelines="bts", **prior)
    assert ("opposite-sides" in [finding.code for finding in found.findings]) == is_flagged


def test_another_scan_in_the_measured_ones_place_is_not_drawn(tmp_path):
    ct = write_ct(tmp_path / "ct", {RIGHT: 8})
    attachment = assess(ct, at=RIGHT, scorers="mayo", guidelines="bts")[0].attachment
    assert reopened(attachment)[1].mask.values.any()
    ct.rename(tmp_path / "moved")
    write_ct(ct, {RIGHT: 8}, patient="P2")
    with pytest.raises(InputError, match="no longer holds"):
        reopened(attachment)


def test_the_page_draws_the_diameter_that_it_states(followed):
    [sheet] = soup_of(followed).select("article")
    today, earlier = sheet.select(".nodule")[0].select("figure")
    for figure, sighting in ((today, followed[0].facts.nodule.today), (earlier, followed[0].facts.nodule.earlier)):
        ends = [float(number) for number in figure.select_one(".diameter")["d"][1:].split()]
        assert math.dist(ends[:2], ends[2:]) == pytest.approx(sighting.measures.long_diameter_mm, abs=0.15)
    assert "finds no nodules itself" in words(sheet)
    assert "Spiculation: no" in words(sheet)


def test_fhir_has_each_risk_and_step_of_one_patient(followed):
    content = written(followed, "fhir")
    Bundle.model_validate_json(content)
    resources = [entry["resource"] for entry in json.loads(content)["entry"]]
    risks = [own["prediction"][0]["probabilityDecimal"] for own in resources if "prediction" in own]
    assert risks == [100 * row[f"risk_{name}"] for row in followed.rows() for name in ("brock", "mayo")]
    steps = [own["valueCodeableConcept"]["text"] for own in resources if "BTS 2015" in str(own.get("code"))]
    assert steps == [row["action_bts"] for row in followed.rows()]
    assert [own["identifier"] for own in resources if own["resourceType"] == "Patient"] == [[{"value": "P1"}]]


def test_dicom_sr_has_each_risk_and_step_and_the_mask(followed, ct, tmp_path):
    followed.write(tmp_path, "dicom-sr")
    report, row = pydicom.dcmread(tmp_path / "now-1.sr.dcm"), followed.rows()[0]
    items = report.ContentSequence[-1].ContentSequence[0].ContentSequence
    named = [(item.ConceptNameCodeSequence[0].CodeMeaning, item) for item in items]
    risks = [float(item.MeasuredValueSequence[0].NumericValue) for name, item in named if "Probability" in name]
    assert risks == pytest.approx([100 * row["risk_brock"], 100 * row["risk_mayo"]])
    assert dict(named)["Next step: BTS 2015"].ConceptCodeSequence[0].CodeValue == "work_up"
    assert dict(named)["Scoring status: brock"].ConceptCodeSequence[0].CodeValue == "flagged"
    again = measure(read_nodule(ct, NoduleOptions(mask=tmp_path / "now-1.seg.dcm")).nodule)
    assert (report.PatientID, again.volume_mm3) == ("P1", row["volume_mm3"])


@pytest.mark.parametrize(
    ("name", "format"), [("a.csv", None), ("a.json", None), ("a.html", None), ("a.json", "fhir"), ("sr", "dicom-sr")]
)
def test_a_rerun_replaces_its_own_output_and_nothing_else(ct, single, tmp_path, name, format):
    single.write(tmp_path / name, format)
    assess(ct, at=LEFT, scorers="mayo", guidelines="bts").write(tmp_path / name, format)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"not an earlier output|is a file"):
        single.write(tmp_path / "notes.txt", format)


def test_it_imports_no_library_that_it_does_not_need(ct, tmp_path):
    code = f"import sys, nodulekit; nodulekit.assess({str(ct)!r}, at={RIGHT}, given={PATIENT}).write(sys.argv[1])"
    listing = "print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; {listing}", tmp_path / "a.html"], capture_output=True, check=True
    )
    assert not set(done.stdout.decode().split()) & {"matplotlib", "sklearn", "skimage", "highdicom", "anndata", "spox"}


def test_one_command_takes_a_real_ct_to_a_page(cli, reference_data, tmp_path):
    """The longest chords of the four readers' outlines in annotations.xml are 32.2, 33.2, 32.0 and 33.7 mm."""
    folder = reference_data / "data/imaging/lidc_0001_dicom"
    options = ["--pixel", "316,367,43", *GIVEN, "--given", "age=66", "--given", "sex=f"]
    assert cli("assess", folder, *options, "-o", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert all(name in page for name in ("Brock", "Mayo", "Lung-RADS v2022", "Fleischner 2017", "BTS 2015"))
    [row] = csv.DictReader(io.StringIO(cli("assess", folder, *options).out))
    assert float(row["long_diameter_mm"]) == pytest.approx(32.8, abs=3)
