"""What users do to a table before they score it never loses a flag."""

from nodulekit import Scorer
from tests.embedding.patients import VALUES


def test_ids_that_look_like_units_are_still_ids(tmp_path):
    row = ",".join(map(str, VALUES.values()))
    (tmp_path / "a.csv").write_text(f"sample_id,{','.join(VALUES)}\nmm,{row}\ncm,{row}\n")
    assert list(Scorer("brock").score(tmp_path / "a.csv").sample_ids) == ["mm", "cm"]
