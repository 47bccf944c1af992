"""The same values give the same result as a Bundle and as a Sample."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodulekit import Scorer
from tests.embedding.patients import sample as brock_sample
from tests.plugins.fhir.helpers import bundle_of

ready_made = cache(Scorer)
ODD_CELLS = st.sampled_from([None, None, "", "unknown", "many", "<8", "12", True, -1, 1e6, float("inf")])


def usual_cells(feature):
    if feature.categories:
        return st.sampled_from(feature.categories)
    if feature.maximum == 1:
        return st.sampled_from([0, 1, False, True, "no", "yes"])
    low = feature.low or feature.minimum or 0
    high = feature.high or feature.maximum or 100
    return st.integers(round(low), round(high)) | st.floats(low, 1.2 * high, allow_subnormal=False)


@st.composite
def samples(draw, card):
    [(name, modality)] = card.modalities.items()
    features = {feature.name: usual_cells(feature) for feature in modality.features}
    conditions = {condition.name: usual_cells(condition) for condition in modality.conditions}
    given = draw(st.lists(st.sampled_from(sorted(conditions)), max_size=3)) if conditions else []
    cells = draw(st.fixed_dictionaries(features | {key: conditions[key] for key in given}))
    cells |= draw(st.dictionaries(st.sampled_from(sorted(cells)), ODD_CELLS, max_size=1))
    return {"sample_id": "n1", "modalities": {name: cells}}


@pytest.mark.parametrize("name", ["mayo", "brock", "va", "herder", "pkuph", "wei"])
@settings(max_examples=40, deadline=None)
@given(data=st.data())
def test_a_bundle_scores_as_its_sample_does(name, data):
    scorer = ready_made(name)
    sample = data.draw(samples(scorer.card))
    [plain], [bundled] = scorer.score([sample]), scorer.score([bundle_of(sample, scorer.card)])
    assert (bundled.sample_id, bundled.band, bundled.status) == (plain.sample_id, plain.band, plain.status)
    assert bundled.risk == pytest.approx(plain.risk, abs=1e-12)


@pytest.mark.parametrize(
    "more", [{"Diameter (cm)": 1.25}, {"Diameter (cm)": 3}, {"Male": 1}, {"Lobe": "RLL"}, {"Smoker": 0}, {"shoe": 9}]
)
def test_so_does_one_with_columns_in_other_spellings(more):
    scorer, sample = ready_made("brock"), brock_sample(**more)
    assert list(scorer.score([bundle_of(sample, scorer.card)])) == list(scorer.score([sample]))
