"""One scorer's own input and result types: what its kit's schemas and its service's OpenAPI describe."""

import re
from typing import Annotated, Any, NotRequired, cast

from pydantic import ConfigDict, Field, PlainValidator, WithJsonSchema, create_model
from typing_extensions import TypedDict

from nodulekit.schema.card import CardCondition, CardFeature, ModelCard
from nodulekit.schema.sample import Cell, Result

MAX_TEXT = 256
_TEXT = re.compile(rf"[^\ud800-\udfff]{{0,{MAX_TEXT}}}")  # JSON can spell half a character

Label = Annotated[str, Field(min_length=1, max_length=MAX_TEXT, coerce_numbers_to_str=True)]
Risk = Annotated[float, Field(ge=0, le=1)] | None


def sample_type(card: ModelCard) -> Any:
    """A `Sample` with this scorer's features and conditions, and no others. JSON cannot give a record table."""
    modalities = {
        name: _object(f"Modality{at}", {f.name: NotRequired[_cell(f)] for f in modality.columns}, name)
        for at, (name, modality) in enumerate(card.modalities.items(), 1)
        if not modality.records
    }
    present = _object("Modalities", {name: NotRequired[kind | None] for name, kind in modalities.items()})
    optional = dict.fromkeys(("patient_id", "site", "batch"), NotRequired[Label | None])
    return _object("Sample", {"sample_id": Label, **optional, "modalities": present})


def result_type(card: ModelCard) -> type[Result]:
    risks = _object("Risks", dict.fromkeys(card.models, NotRequired[Risk]))
    described = {name: Field(description=Result.model_fields[name].description) for name in ("risk", "risks")}
    return create_model(
        "Result",
        __base__=Result,
        __doc__=Result.__doc__,
        risk=(Risk, described["risk"]),
        risks=(risks, described["risks"]),
    )


def describe(feature: CardFeature) -> str:
    """What a person needs to know to give a value."""
    limits = (("at least", feature.minimum), ("at most", feature.maximum))
    is_number = feature.categories is None
    facts = [
        isinstance(feature, CardCondition) and "an optional condition",
        feature.categories is not None and f"one of {', '.join(feature.categories)}",
        feature.unit and f"in {feature.unit}",
        feature.scale != "linear" and f"on a {feature.scale} scale",
        *(limit is not None and f"{side} {limit:g}" for side, limit in limits),
        is_number
        and feature.low is not None
        and feature.high is not None
        and f"usually {feature.low:g} to {feature.high:g}",
        feature.if_missing == "refuse" and "needed",
    ]
    return "; ".join(fact for fact in facts if fact) or "a number"


def _object(name: str, fields: dict[str, Any], title: str | None = None) -> Any:
    kind = cast(Any, TypedDict)(name, fields)
    kind.__pydantic_config__ = ConfigDict(extra="forbid", title=title or name)
    return kind


def _cell(feature: CardFeature) -> Any:
    """Limits are only described: a value beyond them gets a result, which is a refusal."""
    about = {"title": feature.name, "description": describe(feature)}
    if feature.categories is not None:
        return Annotated[
            Cell, PlainValidator(_category), WithJsonSchema({"enum": [*feature.categories, None], **about})
        ]
    if (feature.minimum, feature.maximum) == (0, 1):
        return Annotated[float | None, WithJsonSchema({"type": ["number", "boolean", "null"], **about})]
    number = Annotated[float, Field(strict=True)]
    return Annotated[number | None, WithJsonSchema({"type": ["number", "null"], **about})]


def _category(cell: Any) -> Any:
    """Another spelling, or a category unseen in training, is for the scorer to judge, as it is in a file."""
    if isinstance(cell, list | dict) or not _TEXT.fullmatch(str(cell)):
        raise ValueError("needs one of the listed categories")
    return cell
