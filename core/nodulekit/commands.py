"""What a plugin's own commands share with nodulekit's: `--set`, `-o`, and CSV that replaces nothing but its like."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from nodulekit.errors import InputError
from nodulekit.outputs.writing import output_file, protecting, require_text_name

__all__ = ["Output", "Settings", "parse_settings", "write_output"]

Output = Annotated[Path | None, typer.Option("--out", "-o", help="A CSV file; by default stdout.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An extractor option.")]


def parse_settings(settings: Iterable[str] | None) -> dict[str, Any]:
    """A JSON list or object is read as such, and other text left to the option's type. A repeated key gets a list."""
    given: dict[str, list[Any]] = {}
    for setting in settings or ():
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not (key and equals):
            raise InputError(f"--set {setting}: write it as KEY=VALUE")
        given.setdefault(key, []).append(text)
        with suppress(ValueError):
            given[key][-1] = json.loads(text) if text.startswith(("[", "{")) else text
    return {
        key: values[0] if len(values) == 1 else [item for v in values for item in (v if isinstance(v, list) else [v])]
        for key, values in given.items()
    }


def write_output(columns: Mapping[str, Sequence[Any]], output: Path | None, inputs: Iterable[Path]) -> None:
    """Write CSV to stdout, or to a file by the rules of `output_file`, which is none of the `inputs`."""
    from nodulekit.tables import write_csv

    if output is None:
        write_csv(columns, sys.stdout.buffer)
    else:
        require_text_name(output)
        with protecting(lambda: inputs), output_file(output) as scratch, scratch.open("wb") as stream:
            write_csv(columns, stream)
