"""Whose result it is, and of which lesion."""

import pytest

from nodulekit import InputError, Scorer
from tests.plugins.fhir.helpers import (
    DIAMETER,
    HER_RISK,
    HISTORY,
    NODULE,
    RECORD,
    SNOMED,
    brock,
    bundle,
    observation,
    patient,
    small,
)

LATER = {"effectiveDateTime": "2025-09-01"}
BREAST = {"coding": [{"system": SNOMED, "code": "80248007"}]}
HER = {"reference": "Patient/p1"}


def resource(kind, key="x", **elements):
    return {"resourceType": kind, "id": key, **elements}


def to(target):
    return {"reference": target}


def without(entry, *keys):
    return {key: value for key, value in entry.items() if key not in keys}


def served(base, *entries):
    named = [{"id": f"r{at}"} | entry for at, entry in enumerate(entries)]
    return [{"fullUrl": f"{base}/{one['resourceType']}/{one['id']}", "resource": one} for one in named]


def score(*entries):
    return list(Scorer("brock").score([bundle() | {"entry": list(entries)}]))


@pytest.mark.parametrize(
    "others",
    [
        [small(**LATER, bodySite={"text": "Left breast"})],
        [small(**LATER, specimen=to("Specimen/x")), resource("Specimen", collection={"bodySite": BREAST})],
        [small(**LATER, specimen=to("#x"), contained=[resource("Specimen", type={"text": "Breast tissue"})])],
        [
            small(**LATER, specimen=to("Specimen/slide")),
            resource("Specimen", "slide", parent=[to("Specimen/x")]),
            resource("Specimen", collection={"bodySite": BREAST}),
        ],
        [small(**LATER, focus=[to("BodyStructure/x")]), resource("BodyStructure", location=BREAST)],
        [small(**LATER, focus=[to("Condition/x")]), resource("Condition", code={"coding": [{"code": "C50.9"}]})],
        [small(**LATER, partOf=[to("Procedure/x")]), resource("Procedure", bodySite=[BREAST])],
        [
            small(**LATER, derivedFrom=[to("ImagingStudy/x")]),
            resource("ImagingStudy", series=[{"bodySite": {"display": "Thyroid"}}]),
        ],
        [
            small(
                **LATER,
                extension=[
                    {"url": "http://hl7.org/fhir/StructureDefinition/bodySite", "valueReference": to("BodyStructure/x")}
                ],
            ),
            resource("BodyStructure", location=BREAST),
        ],
        [
            small(**LATER, id="s"),
            resource("DiagnosticReport", result=[to("Observation/s")], specimen=[to("Specimen/x")]),
            resource("Specimen", collection={"bodySite": BREAST}),
        ],
        [
            small(**LATER, id="s"),
            resource("Observation", code={"text": "Finding"}, bodySite=BREAST, hasMember=[to("Observation/s")]),
        ],
        [small(**LATER, focus=[to("RelatedPerson/wife")])],
        [small(**LATER, focus=[{"type": "RelatedPerson", "identifier": {"value": "9"}}])],
        [small(**LATER, focus=[{"display": "Her husband"}])],
        [small(**LATER, focus=[to("#x")], contained=[resource("RelatedPerson")])],
        [small(**LATER, focus=[to("Patient/donor")])],
        [small(**LATER) | {"subject": to("Device/phantom")}],
        [resource("DiagnosticReport", status="entered-in-error", contained=[small(**LATER, id="s")])],
        [
            small(**LATER, id="s", meta={"versionId": "9"}),
            DIAMETER | {"id": "s", "meta": {"versionId": "10"}},
        ],
    ],
)
def test_a_later_size_of_something_else_is_left_out(others):
    [result] = brock(*RECORD, DIAMETER, *others)
    assert (result.sample_id, result.status, result.risk) == ("p1", "ok", HER_RISK)


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        ([small(**LATER, specimen=to("Specimen/not-here"))], "different body sites"),
        ([small(**LATER, bodySite={"coding": [{"system": SNOMED, "code": "12345"}]})], "different body sites"),
        ([observation("Spiculation", False, bodySite={"text": "LLL"})], "different body sites"),
        ([observation("30525-0", 40, "a", focus=[to("urn:uuid:8")])], "may be another person"),
        (
            [
                small(**LATER, id="s"),
                resource("DiagnosticReport", subject=to("Patient/other"), result=[to("Observation/s")]),
            ],
            "of different patients",
        ),
    ],
)
def test_what_may_belong_elsewhere_refuses(others, cause):
    [result] = brock(*RECORD, DIAMETER | {"bodySite": {"text": "Right upper lobe"}}, *others)
    assert result.status == "refused"
    assert cause in result.reason


@pytest.mark.parametrize(("part", "link"), [("evidence", "detail"), ("stage", "assessment")])
@pytest.mark.parametrize(("disease", "status"), [("Breast cancer", "refused"), ("Pulmonary nodule", "ok")])
def test_a_size_that_another_organs_condition_cites_displaces_nothing(part, link, disease, status):
    later = observation("33728-7", 12, "mm", id="later", effectiveDateTime="2025-12-01")
    condition = resource("Condition", code={"text": disease}, **{part: [{link: [to("Observation/later")]}]})
    [result] = brock(*RECORD, DIAMETER, later, condition)
    assert result.status == status


def test_the_only_size_is_of_another_organ():
    [result] = brock(*RECORD, DIAMETER | {"bodySite": {"text": "Liver, right lobe"}})
    assert result.status == "refused"
    assert "'Liver, right lobe', is not the lung" in result.reason


@pytest.mark.parametrize(
    "size",
    [
        [DIAMETER | {"focus": [HER]}],
        [DIAMETER | {"focus": [to("ImagingStudy/x")]}, resource("ImagingStudy", description="CT chest and liver")],
        [DIAMETER | {"bodySite": {"coding": [{"system": SNOMED, "code": "42400003"}]}}],
        [DIAMETER | {"subject": to("Patient/p1/_history/3")}],
        [DIAMETER | {"subject": to("Patient?identifier=urn%3Amrn%7C7")}],
        [DIAMETER | {"subject": {"identifier": {"system": "urn:mrn", "value": "7"}}}],
        [
            DIAMETER
            | {
                "subject": to("#x"),
                "contained": [resource("Patient", identifier=[{"system": "urn:mrn", "value": "7"}])],
            }
        ],
        [
            small(effectiveDateTime="2020", status="entered-in-error"),
            resource(
                "DiagnosticReport",
                subject=HER,
                effectiveDateTime="2025-06-01",
                contained=[without(DIAMETER, "subject", "effectiveDateTime") | {"id": "s"}],
                result=[to("#s")],
            ),
        ],
    ],
)
def test_her_size_is_found(size):
    [result] = brock(patient(identifier=[{"system": "urn:mrn", "value": "7"}]), *HISTORY, *NODULE, *size)
    assert (result.sample_id, result.status, result.risk) == ("p1", "ok", HER_RISK)


def test_a_contained_id_is_local_and_an_identifier_is_not():
    def sized(key, size, **structure):
        contained = [resource("BodyStructure", "1", **structure)]
        return size | {"id": key, "focus": [to("#1")], "contained": contained}

    first, second = brock(*RECORD, sized("a", DIAMETER), sized("b", small()))
    assert (first.sample_id, second.sample_id) == ("Observation/a#1", "Observation/b#1")
    assert second.risk < first.risk == HER_RISK
    first, _ = brock(*RECORD, sized("a", DIAMETER), sized("b", observation("Spiculation", True)))
    assert (first.status, first.risk) == ("flagged", HER_RISK)
    tracked = {"identifier": [{"value": "n7"}]}
    [one] = brock(*RECORD, sized("a", DIAMETER, **tracked), sized("b", DIAMETER, **tracked))
    assert (one.sample_id, one.risk) == ("n7", HER_RISK)


def test_a_panels_members_share_its_focus():
    def panel(key):
        members = {"hasMember": [to(f"Observation/{key}")], "focus": [{"display": f"nodule {key}"}]}
        return resource("Observation", f"panel-{key}", code={"text": "Finding"}, **members)

    first, second = brock(*RECORD, DIAMETER | {"id": "a"}, small(id="b"), panel("a"), panel("b"))
    assert second.risk < first.risk == HER_RISK


def test_two_servers_patients_of_one_id_stay_apart():
    ours, theirs = score(
        *served("https://a.example", *RECORD, DIAMETER), *served("https://b.example", *RECORD, small())
    )
    assert (ours.sample_id, theirs.sample_id) == ("https://a.example/Patient/p1", "https://b.example/Patient/p1")
    assert theirs.risk < ours.risk == HER_RISK


@pytest.mark.parametrize(
    "stranger",
    [
        *served("https://b.example", small(**LATER)),
        {"resource": small(**LATER) | {"subject": to("https://b.example/Patient/p1")}},
    ],
)
def test_another_servers_patient_is_named(stranger):
    with pytest.raises(InputError, match=r"no Patient of this Bundle: 'https://b.example/Patient/p1'"):
        score(*served("https://a.example", *RECORD, DIAMETER), stranger)


def test_with_no_full_url_an_absolute_subject_displaces_nothing():
    [result] = brock(*RECORD, DIAMETER, small(**LATER) | {"subject": to("https://b.example/Patient/p1")})
    assert (result.status, result.risk) == ("flagged", HER_RISK)
    assert "https://b.example/Patient/p1" in result.reason


def test_bundles_nest_only_so_deep():
    document = bundle(*RECORD)
    for _ in range(2000):
        document = bundle(document)
    with pytest.raises(InputError, match="nested over"):
        Scorer("brock").score([document])
