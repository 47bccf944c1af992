"""What commands share: options, notices and exit codes."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

FINDINGS = 1
"""Exit code: some rows were refused, or a check failed."""
UNUSABLE = 2

StudyArgument = Annotated[
    Path, typer.Argument(metavar="STUDY", help="One table, a folder, a study.toml or an .h5mu file.")
]
ScorerArgument = Annotated[str, typer.Argument(metavar="SCORER", help="An .onnx file or a ready-made name.")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Worker processes. By default, as the work needs.")
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
RecipeOption = Annotated[str | None, typer.Option("--recipe", help="A registered study template.")]
Renames = Annotated[
    list[str] | None, typer.Option("--map", metavar="OLD=NEW", help="Read a column under another name.")
]
Assumptions = Annotated[
    list[str] | None,
    typer.Option("--assume", metavar="NAME=VALUE", help="Fill missing cells, and flag those rows."),
]


def tell(lines: Iterable[str], prefix: str = "") -> None:
    """Notices go to stderr, with no control character from a user's file."""
    for line in lines:
        shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in line)
        print(f"{prefix}{shown}", file=sys.stderr)


def tally(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[status]} {status}" for status in ("ok", "flagged", "refused"))


def pairs(items: list[str] | None, option: str) -> dict[str, str]:
    if wrong := [item for item in items or () if "=" not in item[1:]]:
        raise typer.BadParameter(f"{wrong[0]!r} needs the form KEY=VALUE", param_hint=option)
    return {key.strip(): value.strip() for key, _, value in (item.partition("=") for item in items or ())}
