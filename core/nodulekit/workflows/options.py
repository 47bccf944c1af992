"""Options that a command lays over what the study states."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from nodulekit.cohort.cohort import Cohort
from nodulekit.errors import InputError
from nodulekit.schema.study import Study


def checked_options(**options: Any) -> dict[str, Any]:
    """Those that were given, read as `study.toml` would be."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Study.model_validate(given).model_dump(include=set(given))
    except ValidationError as error:
        problems = (f"{own['loc'][0]}: {own['msg'].removeprefix('Value error, ')}" for own in error.errors())
        raise InputError(*problems) from None


def with_options(cohort: Cohort, options: Mapping[str, Any]) -> Cohort:
    return replace(cohort, study=cohort.study.model_copy(update=options))


def columns_named(compare: str | Sequence[str], options: Mapping[str, Any]) -> list[str]:
    """By `--compare` and `--subset`. A spreadsheet keeps them in its sample sheet, even where they are excluded."""
    compared = [compare] if isinstance(compare, str) else map(str, compare)
    return [*compared, *(stated.partition("=")[0].strip() for stated in options.get("subsets", ()))]
