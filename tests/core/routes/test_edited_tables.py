"""What users do to a table before they score it never loses a flag."""

from dataclasses import replace

import pandas as pd
import pytest

import nodulekit
from nodulekit import Finding, InputError, Scorer
from tests.embedding.patients import RISK, VALUES, sample


@pytest.fixture
def saved(tmp_path):
    """The extracted CSV of a sample with a flag, one with a note, and one with neither."""
    pd.DataFrame([{"sample_id": key} | VALUES for key in "abc"]).to_csv(tmp_path / "raw.csv", index=False)
    findings = [Finding("a", "smeared", code="smeared"), Finding("b", "late", code="late", is_note=True)]
    features = replace(nodulekit.extract("clinical", tmp_path / "raw.csv"), findings=findings)
    nodulekit.write_features(features, tmp_path / "saved.csv")
    return pd.read_csv(tmp_path / "saved.csv")


def joined(table):
    other = table[["sample_id"]].assign(marker=1.5, status="ok", reason=None, findings=None)
    return other.merge(table, on="sample_id")


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.drop(columns="reason"),
        lambda table: table.drop(columns=["status", "reason"]),
        lambda table: table.drop(columns=["findings", "reason"]),
        lambda table: table.assign(risk=0.3),
        lambda table: table.assign(status="ok"),
        lambda table: table.assign(status=table.status.str.title()),
        lambda table: table.assign(findings=table.findings.where(table.sample_id == "a").str[:9], status="ok"),
        lambda table: table.fillna("NA"),
        joined,
    ],
)
def test_an_edited_table_keeps_its_flag(saved, edit, tmp_path):
    edit(saved).to_csv(tmp_path / "edited.csv", index=False)
    scores = Scorer("brock").score(tmp_path / "edited.csv")
    assert scores.status.tolist() == ["flagged", "ok", "ok"]
    assert scores.risk == pytest.approx(RISK)
    assert set(nodulekit.extract("table", tmp_path / "edited.csv").names) <= {*VALUES, "risk", "marker"}


def test_a_status_that_a_user_typed_counts(saved):
    scores = Scorer("brock").score(saved.assign(status=["refused", "flagged", "haemolysed"]))
    assert scores.status.tolist() == ["refused", "flagged", "flagged"]


def test_a_users_own_status_is_not_ours():
    row = {"sample_id": "a", "biopsy_status": "refused", "biopsy_reason": "frail", "findings": "a nodule"} | VALUES
    assert Scorer("brock").score(row).status.tolist() == ["ok"]


def test_ids_that_look_like_units_are_still_ids(tmp_path):
    row = ",".join(map(str, VALUES.values()))
    (tmp_path / "a.csv").write_text(f"sample_id,{','.join(VALUES)}\nmm,{row}\ncm,{row}\n")
    assert list(Scorer("brock").score(tmp_path / "a.csv").sample_ids) == ["mm", "cm"]


def test_a_sample_is_renamed_as_a_table_is():
    values = {name: cell for name, cell in VALUES.items() if name != "diameter_mm"} | {"LD": 12.5}
    for data in ({"sample_id": "a"} | values, {"sample_id": "a", "modalities": {"clinical": values}}):
        assert Scorer("brock").score(data, rename={"ld": "diameter_mm"}).risk == pytest.approx(RISK)
    for data in ({"sample_id": "a", "LD": 3} | VALUES, sample(LD=3)):
        with pytest.raises(InputError, match="already has"):
            Scorer("brock").score(data, rename={"LD": "diameter_mm"})
