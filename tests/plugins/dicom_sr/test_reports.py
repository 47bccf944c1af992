import copy
import io
import json
import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom import Dataset

from nodulekit import InputError, Scorer
from nodulekit.export import columns, const, op, write_scorer
from nodulekit.imaging.geometry import Grid
from nodulekit.schema.card import CardFeature, CardModality, ModelCard, Subset
from nodulekit_radiomics.simulator import ct_slices, segmentation, simulated_nodule
from tests.embedding.patients import sample
from tests.embedding.tools import need, program, run

GRID = Grid.from_steps((14, 40, 46), (-20, 31, -104.5), np.diag([2.5, 0.8, 0.7])[:, ::-1])
NAME = "Müller^Zoë"
STUDY = '[modalities.radiomics]\nsource = "ct/{folder}"\noptions = { mask = "masks/{folder}.dcm" }\n'


@pytest.fixture(scope="module")
def scorer():
    """Its odds are the volume over 1,000 mm3, and it refuses more than that."""
    volume = CardFeature(name="volume_mm3", unit="mm3", concept="volume", minimum=0, maximum=1000)
    card = ModelCard(
        name="by volume",
        modalities={"radiomics": CardModality(plugin="radiomics", version="1", features=(volume,))},
        thresholds=(Subset(modalities=("radiomics",), rule_out=0.05, rule_in=0.65),),
    )
    return Scorer(write_scorer(card, lambda x, _: (op.log(op.div(columns(x["radiomics"], 0), const(1000))), {})))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "masks").mkdir()
    for name, signal in (("small", 0), ("large", 3)):
        image, mask = simulated_nodule(GRID, signal, np.random.default_rng(1))
        slices = ct_slices(image, GRID, f"MRN-{name}", name)
        segmentation(slices, {"Nodule": mask}).save_as(folder / f"masks/{name}.dcm")
        np.save(folder / f"masks/{name}.npy", mask)
        (folder / "ct" / name).mkdir(parents=True)
        for one in slices:
            one.SpecificCharacterSet, one.PatientName, one.StudyDate = "ISO_IR 100", NAME, "20250601"
            del one.AccessionNumber, one.PatientBirthDate  # as an anonymiser leaves it
            one.save_as(folder / f"ct/{name}/{one.InstanceNumber}.dcm", enforce_file_format=True)
    (folder / "samples.csv").write_text("sample_id,folder\nn1,small\n../ü,large\nunscanned,absent\n", encoding="utf-8")
    (folder / "study.toml").write_text(STUDY)
    return folder


@pytest.fixture(scope="module")
def scores(scorer, study):
    return scorer.score(study, jobs=1)


@pytest.fixture(scope="module")
def reports(scores, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    assert scores.write(folder, "dicom-sr") == ["no DICOM report for 'unscanned', which had no usable DICOM series"]
    return folder


def group_of(path):
    [group] = highdicom.sr.srread(path).content.get_volumetric_roi_measurement_groups()
    return group


def numbers(path):
    return {m.name.value: (m.value, m.unit.value) for m in group_of(path).get_measurements()}


def mask_in(path, ct):
    images = sorted(map(pydicom.dcmread, ct.iterdir()), key=lambda image: float(image.ImagePositionPatient[2]))
    uids, stored = [image.SOPInstanceUID for image in images], highdicom.seg.segread(path)
    return stored.get_pixels_by_source_instance(uids, assert_missing_frames_are_empty=True)[..., 0] > 0


def assert_valid(path):
    done = run(program("dciodvfy"), path, check=False)
    assert done.returncode == 0 and "Error" not in done.stderr, done.stderr
    if path.name.endswith(".sr.dcm"):
        dumped = run(program("dsrdump"), "--print-all-codes", "+U8", path)
        assert "E:" not in dumped.stderr
        assert "Imaging Measurement Report" in dumped.stdout


def test_the_report_has_the_measurements_and_the_risk_in_percent(reports, study, scorer):
    volume = np.load(study / "masks/small.npy").sum() * 2.5 * 0.8 * 0.7
    found = numbers(reports / "n1.sr.dcm")
    assert found["118565006"] == (pytest.approx(volume), "mm3")
    assert found["111047"] == (pytest.approx(100 * volume / (1000 + volume)), "%")
    assert 5 < found["103340004"][0] <= found["81827009"][0] <= found["103339001"][0] < 15
    report = pydicom.dcmread(reports / "n1.sr.dcm")
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    texts = [element.value for element in report.iterall() if element.keyword == "TextValue"]
    assert {"by volume", f"scorer SHA-256 {scorer.sha256}", "n1", scorer.card.intended_use} <= set(texts)
    judged = {e.name.value: e.value.value for e in group_of(reports / "n1.sr.dcm").get_qualitative_evaluations()}
    assert judged["band"] == "intermediate"


def test_both_are_in_the_cts_study_and_the_seg_is_the_mask(reports, study):
    ct, seg = pydicom.dcmread(study / "ct/small/1.dcm"), pydicom.dcmread(reports / "n1.seg.dcm")
    for made in (seg, pydicom.dcmread(reports / "n1.sr.dcm")):
        assert (made.StudyInstanceUID, made.StudyDate) == (ct.StudyInstanceUID, "20250601")
        assert (made.PatientID, made.PatientName) == ("MRN-small", NAME)
    assert group_of(reports / "n1.sr.dcm").referenced_segment.referenced_sop_instance_uid == seg.SOPInstanceUID
    np.testing.assert_array_equal(
        mask_in(reports / "n1.seg.dcm", study / "ct/small"), np.load(study / "masks/small.npy")
    )


def test_a_refused_row_has_its_reason_and_no_probability(reports, scores):
    [path] = set(reports.glob("*.sr.dcm")) - {reports / "n1.sr.dcm"}
    assert scores[1].status == "refused"
    assert "111047" not in numbers(path)
    assert b"Refused: " in path.read_bytes()
    assert [(e.name.value, e.value.value) for e in group_of(path).get_qualitative_evaluations()] == [
        ("status", "refused")
    ]


def test_dciodvfy_and_dsrdump_accept_them(reports):
    assert len(list(reports.iterdir())) == 4
    for path in reports.iterdir():
        assert_valid(path)


def test_they_survive_a_pacs(reports, study, tmp_path):
    orthanc, _, _ = map(program, ("Orthanc", "storescu", "ip"))
    unshare = [program("unshare"), "-n", *["--map-root-user"] * (os.geteuid() != 0)]
    need(run(*unshare, "true", check=False).returncode == 0, "the right to make a network namespace")
    (tmp_path / "fetched").mkdir()
    sent = [pydicom.dcmread(reports / name) for name in ("n1.sr.dcm", "n1.seg.dcm")]
    script = Path(__file__).with_name("pacs_round_trip.py")
    done = run(*unshare, sys.executable, script, orthanc, tmp_path, sent[0].StudyInstanceUID, study / "ct", reports)
    counts = json.loads(done.stdout.splitlines()[-1])
    assert [counts[f"Count{kind}"] for kind in ("Patients", "Studies", "Series")] == [2, 2, 6]
    fetched = {pydicom.dcmread(path).Modality: path for path in (tmp_path / "fetched").iterdir()}
    assert numbers(fetched["SR"]) == numbers(reports / "n1.sr.dcm")
    np.testing.assert_array_equal(mask_in(fetched["SEG"], study / "ct/small"), np.load(study / "masks/small.npy"))


def test_a_real_series_with_a_click(reference_data, scorer, tmp_path):
    ct = reference_data / "data/imaging/lidc_0001_dicom/ct"
    (tmp_path / "samples.csv").write_text("sample_id\nct\n")
    (tmp_path / "study.toml").write_text(
        f'[modalities.radiomics]\nsource = "{ct}"\noptions = {{ at = "56,86,-117" }}\n'
    )
    scorer.score(tmp_path, jobs=1).write(tmp_path / "out", "dicom-sr")
    for name in ("ct.sr.dcm", "ct.seg.dcm"):
        assert_valid(tmp_path / "out" / name)
    volume = mask_in(tmp_path / "out/ct.seg.dcm", ct).sum() * 2.5 * 0.703125**2
    assert numbers(tmp_path / "out/ct.sr.dcm")["118565006"][0] == pytest.approx(volume)
    assert volume > 2000


def test_a_cohort_file_keeps_no_name_and_needs_its_ct(scorer, scores, study, tmp_path):
    moved = shutil.copytree(study, tmp_path / "study")
    scorer.score(moved, jobs=1).cohort.save(tmp_path / "cohort.h5mu")
    again = scorer.score(tmp_path / "cohort.h5mu")
    assert "ller" not in json.dumps(again.cohort.assays["radiomics"].features.attachments).replace(str(tmp_path), "")
    again.write(tmp_path / "out", "dicom-sr")
    shutil.rmtree(moved / "ct/large")
    with pytest.raises(InputError, match="no longer holds the slice"):
        again.write(tmp_path / "none", "dicom-sr")
    assert not list((tmp_path / "none").iterdir())


@pytest.mark.parametrize(
    ("sheet", "written"),
    [
        ("sample_id,folder,patient_id\na,small,urn:mrn|MRN-small\nb,large,someone-else", ["a"]),
        ("sample_id,folder,patient_id,dicom_patient_id\na,small,P1,MRN-small\nb,large,P2,MRN-large", ["a", "b"]),
        ("sample_id,folder,patient_id\na,small,MRN-large\nb,large,MRN-small", []),
        ("sample_id,folder\nMRN-large,small\nMRN-small,large", []),
    ],
)
def test_no_report_is_filed_under_another_patient(scorer, study, tmp_path, sheet, written):
    copied = shutil.copytree(study, tmp_path / "study")
    (copied / "samples.csv").write_text(sheet)
    with nullcontext() if written else pytest.raises(InputError):
        notes = scorer.score(copied, jobs=1).write(tmp_path / "out", "dicom-sr")
        assert any("another PatientID" in note for note in notes) == (len(written) == 1)
    assert sorted(path.name.split(".")[0] for path in tmp_path.glob("out/*.sr.dcm")) == written


def test_a_zipped_series_gets_its_report(scorer, study, tmp_path):
    shutil.make_archive(tmp_path / "ct", "zip", study / "ct/small")
    options = f"options = {{ mask = '{study}/masks/small.dcm' }}"
    (tmp_path / "study.toml").write_text(f"[modalities.radiomics]\nsource = 'ct.zip'\n{options}\n")
    scorer.score(tmp_path, jobs=1).write(tmp_path / "out", "dicom-sr")
    found = mask_in(tmp_path / "out/ct.seg.dcm", study / "ct/small")
    np.testing.assert_array_equal(found, np.load(study / "masks/small.npy"))


def test_it_needs_a_ct_and_a_folder(scores, tmp_path):
    with pytest.raises(InputError, match="no sample was measured on a DICOM series"):
        Scorer("brock").score(sample()).write(tmp_path, "dicom-sr")
    with pytest.raises(InputError, match="name a folder"):
        scores.write(io.BytesIO(), "dicom-sr")


def as_one_file(slices):
    """An Enhanced CT, with its frames from the top down."""

    def groups(source, **sequences):
        holder = Dataset()
        for sequence, keywords in sequences.items():
            setattr(holder, sequence, [Dataset({source[key].tag: source[key] for key in keywords.split()})])
        return holder

    frames, whole = copy.deepcopy(slices[::-1]), copy.deepcopy(slices[0])
    shared = {
        "PlaneOrientationSequence": "ImageOrientationPatient",
        "PixelMeasuresSequence": "PixelSpacing SliceThickness",
    }
    whole.SharedFunctionalGroupsSequence = [groups(whole, **shared)]
    whole.PerFrameFunctionalGroupsSequence = [
        groups(one, PlanePositionSequence="ImagePositionPatient") for one in frames
    ]
    del whole.ImageOrientationPatient, whole.PixelSpacing, whole.ImagePositionPatient
    whole.SOPClassUID, whole.NumberOfFrames = pydicom.uid.EnhancedCTImageStorage, len(frames)
    whole.PixelData = b"".join(frame.PixelData for frame in frames)
    return [whole]


@pytest.mark.parametrize("layout", ["coronal", "feet first", "multi-frame"])
def test_the_seg_lies_where_the_mask_lay(scorer, tmp_path, layout):
    steps = {"coronal": GRID.steps[:, [0, 2, 1]], "feet first": GRID.steps * [-1, 1, 1]}.get(layout, GRID.steps)
    grid = Grid.from_steps(GRID.shape, GRID.origin, steps)
    image, mask = (np.roll(part, (2, -5, 7), (0, 1, 2)) for part in simulated_nodule(grid, 0, np.random.default_rng(1)))
    slices = ct_slices(image, grid, "P1", layout)
    segmentation(slices, {"Nodule": mask}).save_as(tmp_path / "mask.dcm")
    (tmp_path / "ct").mkdir()
    for at, one in enumerate(as_one_file(slices) if layout == "multi-frame" else slices):
        one.save_as(tmp_path / f"ct/{at}.dcm", enforce_file_format=True)
    (tmp_path / "study.toml").write_text('[modalities.radiomics]\nsource = "ct"\noptions = { mask = "mask.dcm" }\n')
    scorer.score(tmp_path, jobs=1).write(tmp_path / "out", "dicom-sr")
    volume = highdicom.seg.segread(tmp_path / "out/ct.seg.dcm").get_volume(combine_segments=True)
    points = volume.map_indices_to_reference(np.argwhere(volume.array))
    assert sorted(grid.indices(points).round().astype(int).tolist()) == np.argwhere(mask).tolist()
    assert_valid(tmp_path / "out/ct.sr.dcm")
