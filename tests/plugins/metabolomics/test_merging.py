import numpy as np

from nodulekit.schema.wanted import reading_for
from nodulekit_metabolomics.features import extract
from nodulekit_metabolomics.options import MetabolomicsOptions
from tests.plugins.metabolomics.helpers import export, read, write

FAILED = (1, "ISTD Out of Range")


def test_ready_made_tables_merge_by_unit_and_keep_their_patients(tmp_path):
    first = write(tmp_path / "a.txt", [["sample_id", "patient_id", "Ala (ng/mL)"], ["a", "P1", 2]])
    second = write(tmp_path / "b.txt", [["sample_id", "patient_id", "Ala (ng/L)"], ["b", "P1", 3000]])
    features = read([first, second])
    assert (features.matrix.tolist(), features.patients) == ([[2], [3]], {"a": "P1", "b": "P1"})


def test_exports_in_convertible_units_merge_with_their_limits(tmp_path):
    first = write(tmp_path / "a.txt", export([("a", 3, 4)], lod=2))
    second = write(tmp_path / "b.txt", export([("b", 5000, 6000)], plate="12", unit="nM", lod=1000))
    features = read([first, second])
    assert features.matrix.tolist() == [[3, 4, 7], [5, 6, 11]]
    assert (features.columns[0].unit, features.columns[0].annotations["lod"]) == ("µM", 1.5)


def test_one_file_may_have_a_sample_on_two_plates(tmp_path):
    features = read(write(tmp_path / "a.txt", export([("a", 3, ("", "")), ("a", ("", ""), 4)])))
    assert features.matrix.tolist() == [[3, 4, 7]]


def scored(path, columns, wells):
    with reading_for(columns):
        return extract([write(path, export(wells))], MetabolomicsOptions())


def test_for_a_scorer_a_sum_does_not_depend_on_the_other_samples(tmp_path):
    others = [("x", 95, 5), ("y", 96, 4)]
    columns = read(write(tmp_path / "training.txt", export(others))).columns
    for well, expected in {("a", FAILED, 5): np.nan, ("a", 90, FAILED): 90}.items():
        for neighbours in ([], others, [("x", 5, 95), ("y", 4, 96)]):
            np.testing.assert_equal(scored(tmp_path / "new.txt", columns, [well, *neighbours]).matrix[0, 2], expected)


def test_a_card_with_no_shares_takes_them_from_the_batch(tmp_path):
    columns = read(write(tmp_path / "training.txt", export([("x", 95, 5)]))).columns
    columns = tuple(column.model_copy(update={"annotations": {}}) for column in columns)
    features = scored(tmp_path / "new.txt", columns, [("a", FAILED, 5), ("x", 95, 5)])
    np.testing.assert_equal(features.matrix[:, 2], [np.nan, 100])
