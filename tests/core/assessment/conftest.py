import pytest

from nodulekit import assess
from tests.cli.conftest import cli  # noqa: F401
from tests.core.assessment.helpers import NOW, PATIENT, RIGHT, THEN, write_ct, write_mask


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    """One patient, 182 days apart."""
    folder = tmp_path_factory.mktemp("scans")
    write_ct(folder / "now", NOW)
    write_ct(folder / "then", THEN, StudyDate="20241201")
    for name, balls in (("now", NOW), ("then", THEN)):
        write_mask(folder / f"{name}.nii.gz", balls)
    return folder


@pytest.fixture(scope="session")
def ct(scans):
    return scans / "now"


@pytest.fixture(scope="session")
def single(ct):
    return assess(ct, at=RIGHT, given=PATIENT | {"spiculation": "yes"})


@pytest.fixture(scope="session")
def followed(scans):
    """One that has grown, one that has not, and one in between."""
    masks = {"mask": scans / "now.nii.gz", "prior_mask": scans / "then.nii.gz"}
    return assess(scans / "now", prior=scans / "then", given=PATIENT, **masks)
