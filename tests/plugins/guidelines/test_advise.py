"""Missing and doubtful inputs, tables as people type them, examinations, and the command."""

import csv
import io
import re
from pathlib import Path

import pytest

import nodulekit
from nodulekit import Doubt, Guideline, InputError, Recommendation
from nodulekit.testing import ContractError, contract_checks
from tests.cli.conftest import cli
from tests.plugins.guidelines.nodules import LOW_RISK, SMOKER, advice_for, earlier, part_solid, size

__all__ = ["cli"]


@pytest.mark.parametrize(
    ("guideline", "row", "lacking"),
    [
        ("lung-rads", size(7), "spiculation"),
        ("lung-rads", size(9) | {"solid_diameter_mm": 3}, "nodule_type"),
        ("lung-rads", part_solid(12, 3), "solid_diameter_mm"),
        ("lung-rads", size(7) | earlier(7, 6), "scan_interval_days"),
        ("fleischner", size(7), "nodule_count"),
        ("fleischner", size(7), "age_years"),
        ("fleischner", size(7), "prior_extrathoracic_cancer"),
        ("bts", size(4), "prior_extrathoracic_cancer"),
        ("bts", size(14), "sex"),
        ("bts", {"volume_mm3": 600}, "diameter_mm"),
        ("bts", size(7) | {"new": 0, "scan_interval_days": 365}, "growing"),
    ],
)
def test_an_input_that_could_change_the_answer_is_asked_for(guideline, row, lacking):
    advice = advice_for(guideline, row | {lacking: None})
    assert (advice.status, advice.action, advice.needs) == ("refused", "", (lacking,))
    assert f"give {lacking}" in advice.reason


@pytest.mark.parametrize(
    ("guideline", "row", "lacking"),
    [
        ("lung-rads", size(5), "spiculation nodule_type short_diameter_mm age_years"),
        ("lung-rads", size(9) | earlier(6, 6), "scan_interval_days"),
        ("fleischner", size(7), "smoking pack_years emphysema lobe spiculation"),
        ("bts", size(7), "sex smoking nodule_type nodule_count prior_extrathoracic_cancer"),
        ("bts", size(8), "sex family_history_lung_cancer emphysema"),
        ("bts", size(28) | {"spiculation": 1, "lobe": "RUL"}, "sex emphysema nodule_count"),
    ],
)
def test_one_that_could_not_is_not_needed(guideline, row, lacking):
    whole, advice = advice_for(guideline, row), advice_for(guideline, row | dict.fromkeys(lacking.split()))
    assert (advice.status, advice.recommendation.summary) == ("ok", whole.recommendation.summary)
    assert "Brock risk is" not in advice.reason


def test_an_input_that_could_only_make_it_milder_is_named_beside_the_cautious_answer():
    advice = advice_for("lung-rads", size(7) | {"perifissural": None})
    assert (advice.category, advice.status) == ("3", "ok")
    assert "perifissural is not given" in advice.reason
    advice = advice_for("lung-rads", {"diameter_mm": 8})
    assert (advice.category, advice.status) == ("4A", "flagged")
    assert "short_diameter_mm is not given" in advice.reason


def test_unknown_risk_is_high_risk():
    advice = advice_for("fleischner", size(5) | LOW_RISK | {"emphysema": None})
    assert (advice.action, advice.status) == ("optional_ct", "flagged")
    assert "give emphysema" in advice.reason


@pytest.mark.parametrize("concept", [None, "diameter", "diameter_mm", "nodule_type", "age"])
def test_a_flagged_value_is_never_discharged(concept):
    advice = advice_for("bts", size(4), Doubt("n", "it was guessed", concept))
    assert (advice.action, advice.status, advice.reason) == ("optional_ct", "flagged", "it was guessed")


def test_a_flag_on_a_value_that_no_rule_used_does_not_count():
    assert advice_for("bts", size(4), Doubt("n", "it was guessed", "emphysema")).action == "none"


def test_an_uncertain_value_flags_only_near_a_limit_and_gets_the_cautious_answer():
    def within_1_mm(long):
        return advice_for("bts", size(long, 2), Doubt("n", "too close to call", "diameter", (long - 1, long + 1)))

    assert (within_1_mm(3.5).action, within_1_mm(3.5).status) == ("none", "ok")
    near = within_1_mm(4.5)
    assert (near.months, near.status) == ((12, 12), "flagged")
    assert near.reason == "too close to call (it could also be discharge)"
    assert [step.action for step in near.possible] == ["none", "ct"]


def test_an_uncertain_type_and_uncertain_growth():
    row = size(7) | {"solid_diameter_mm": 4}
    assert advice_for("fleischner", row, Doubt("n", "unsure", "nodule_type", ["part_solid"])).months == (3, 6)
    advice = advice_for("bts", row | {"scan_interval_days": 730, "new": 0}, Doubt("n", "unsure", "growing", [0, 1]))
    assert (advice.action, advice.status) == ("work_up", "flagged")
    with pytest.raises(InputError, match="must be 'solid', 'part_solid'"):
        advice_for("bts", row, Doubt("n", "unsure", "nodule_type", ["mixed"]))


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ({"diameter_mm": "<8"}, "only a bound"),
        ({"diameter_mm": 0}, "size of 0"),
        ({"diameter_mm": -4}, "implausible"),
        ({"diameter": 0.4}, "has no unit"),
        (size(4) | {"nodule_type": "cystic"}, "not a known nodule_type"),
        (size(4) | {"previous_diameter_mm": "small"}, "previous_diameter_mm"),
        (size(4) | earlier(4, 12) | {"new": 1}, "no earlier size"),
        (size(4) | {"Long axis (cm)": 1.4}, "differ"),
    ],
)
def test_a_cell_that_cannot_be_used_refuses_its_row(row, why):
    advice = advice_for("bts", row)
    assert (advice.status, advice.action) == ("refused", "")
    assert why in advice.reason


def test_a_column_of_centimetres_called_millimetres_is_refused():
    advised = nodulekit.advise("bts", [SMOKER | {"diameter_mm": cm} for cm in (0.6, 1.2, 1.8, 3.2)])
    assert {advice.status for advice in advised} == {"refused"}


def test_an_examination_goes_by_its_worst_nodule():
    def row(patient, nodule, mm, day="2024-01-05", **more):
        return SMOKER | size(mm) | {"Patient ID": patient, "Nodule no": nodule, "Scan date": day} | more

    rows = [row("a", 1, 5), row("a", 2, 9), row("a", 3, 7, "2025-01-05")]
    rows += [row("b", 1, 5), row("b", 2, 9, nodule_type=None), row("c", 1, 20), row("c", 2, 9, nodule_type=None)]
    table = nodulekit.advise("lung-rads", rows).columns()
    assert table["sample_id"][:2] == ["a/1", "a/2"]
    assert table["exam_category"] == ["4A", "4A", "3", "", "", "4B", "4B"]
    assert table["exam_sample_id"][3] == "b/2"


def test_several_rows_of_a_patient_are_multiple_nodules():
    rows = [SMOKER | size(mm) | {"patient_id": "a", "nodule_count": None} for mm in (7, 4)]
    assert nodulekit.advise("fleischner", rows)[0].months == (3, 6)


def test_advice_is_not_written_under_the_name_of_a_workbook(cli, tmp_path):
    (table := tmp_path / "nodules.csv").write_text("sample_id,diameter_mm,nodule_type\nA,6,solid\n")
    code, _, err = cli("advise", "lung-rads", table, "-o", tmp_path / "advice.xlsx")
    assert (code, "name a .csv file" in err, (tmp_path / "advice.xlsx").exists()) == (2, True, False)


def test_the_command_reads_a_table_as_people_type_it(cli, tmp_path):
    (table := tmp_path / "nodules.csv").write_text(
        "ID;Long axis (cm);Breite;Density;Spiculated;Comment\nA;0,6;6;Solid;No;\nB;3,1;29;GGO;N;x\nC;0,9;9;;No;\n"
    )
    code, out, err = cli("advise", "Lung-RADS", table, "--map", "Breite=short_diameter_mm")
    assert out.startswith("sample_id,category,action,months_min,months_max,status,reason,rule,source,")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [(row["category"], row["months_min"], row["needs"]) for row in rows] == [
        ("3", "6", ""),
        ("3", "6", ""),
        ("", "", "nodule_type solid_diameter_mm"),
    ]
    assert code == 1
    assert "ignored 'Comment'" in err
    assert "No clinician has reviewed" in err
    assert cli("advise", "lung-rads", table, "-o", table).code == 2
    assert "'bts', 'fleischner', 'lung-rads'" in cli("advise", "accp", table).err


def test_the_manuals_example_is_a_guideline(plug, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/guidelines.md").read_text(encoding="utf-8")
    *_, hook, rules = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "our_clinic.py").write_text(f"{hook}\n{rules}")
    monkeypatch.syspath_prepend(tmp_path)
    plug(nodulekit_guidelines=__import__("our_clinic").nodulekit_guidelines())
    assert {check() for check in contract_checks("toy") if "guideline" in check.subject} == {None}
    assert nodulekit.advise("our-clinic", {"Nodule size (cm)": 0.9})[0].action == "work_up"


def without_months(case):
    return Recommendation("ct", "Scan again.")


@pytest.mark.parametrize(("column", "message"), [("diameter_mm", "no months"), ("girth", "'girth', which is no")])
def test_a_broken_guideline_is_caught(plug, column, message):
    rules = f"{__name__}:without_months"
    plug(nodulekit_guidelines=[Guideline(name="mine", title="", summary="", source="", rules=rules, inputs=[column])])
    with pytest.raises(ContractError, match=message):
        for check in contract_checks("toy"):
            check()
