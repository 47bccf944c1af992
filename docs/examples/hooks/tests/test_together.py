import pandas as pd

import nodulekit


def test_the_recipe_trains_with_the_modality_step_and_integrator(tmp_path):
    study = nodulekit.simulate_study(tmp_path / "study", 60, jobs=1, modalities=["breath", "clinical"])
    trained = nodulekit.train(study, recipe="breath-and-size", jobs=1)
    assert trained.scorer.card.integrator.step == "evidence"
    assert trained.metrics.auc.value > 0.6


def test_the_ready_made_scorer_in_the_text_format(tmp_path):
    nodules = pd.DataFrame({"sample_id": ["A", "B"], "diameter_cm": [2, None]})
    nodulekit.Scorer("by-size").score(nodules).write(tmp_path / "risks.txt", "text")
    first, second = (tmp_path / "risks.txt").read_text().splitlines()
    assert first == "A: risk 50.0%, intermediate (ok)"
    assert second.startswith("B: no risk")


def test_the_guideline_reads_a_size_in_any_unit():
    nodules = pd.DataFrame({"sample_id": ["A", "B"], "diameter_cm": [0.9, 0.5]})
    assert [advice.action for advice in nodulekit.advise("size-protocol", nodules)] == ["work_up", "ct"]


def test_the_cells_of_one_size_are_one_record(tmp_path):
    (tmp_path / "P1.csv").write_text("cell,size\na,12\nb,9.5\nc,12\n")
    records = nodulekit.extract("cells", tmp_path / "P1.csv").values
    assert (records.columns["size"].tolist(), records.count.tolist()) == ([9.5, 12], [1, 2])
