"""Options that a command lays over what the study states."""

from collections.abc import Mapping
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
