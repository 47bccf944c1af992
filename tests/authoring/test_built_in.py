import pytest

from nodulekit.registry import registry
from nodulekit.testing import contract_checks

BUILT_IN = [name for name, origin in registry().origins.items() if origin.package == "nodulekit"]
MAY_NOT_APPLY = ("modality table", "format dicom-sr")


@pytest.mark.parametrize("check", [check for name in BUILT_IN for check in contract_checks(name)], ids=str)
def test_every_built_in_plugin_keeps_the_contract(check):
    reason = check()
    if reason and reason.startswith("it needs `pip install"):  # an extra that is not installed here
        pytest.skip(reason)
    assert reason is None or check.subject in MAY_NOT_APPLY
