"""Sex, smoking, lobe, yes/no and the like, in the vocabulary's levels whatever the file's spelling."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from nodulekit import Feature, wanted_columns
from nodulekit.errors import listed
from nodulekit.schema import Floats, Ints
from nodulekit.tables import MISSING, Table, parse_numbers
from nodulekit.vocabulary import Header, name_key, spelling_key, text_key
from nodulekit.vocabulary.measurements import Column, row_faults
from nodulekit_clinical.variables import NO, UNKNOWN, YES, Choice

_LEGEND = re.compile(r"(\w+)\s*=\s*([^=,;/]+?)(?=\s*(?:[,;/]|$|\s\w+\s*=))")
_DASHES = ("-", "\N{MINUS SIGN}")
_DASH_IS_NO = "dash_is_no"


@cache
def _keys(spellings: str) -> frozenset[str]:
    return frozenset(filter(None, map(spelling_key, spellings.split(","))))


def _cell_key(text: str) -> str:
    """`1.0` is 1, and `-1`, `0.1` and `>0` are not. Nor is `no?` or `N+` a no."""
    if re.search(r"[?±]|[a-z] ?\+|^[<>≤≥~≈]", text_key(text)):
        return text_key(text)
    number = parse_numbers([text])
    plain = not (np.isnan(number.values[0]) or number.censoring[0] or number.unit)
    return f"{number.values[0]:.15g}" if plain else spelling_key(text) or text


def _meanings(choice: Choice, header: Header, binary_smoking: bool) -> dict[str, str]:
    """The level of each spelling under this header, which may ask a question or give a legend."""
    meanings = {key: level for level, others in choice.levels.items() for key in _keys(f"{level},{others}")}
    questions = {spelling_key(question): answers for question, answers in choice.questions.items()}
    answers = questions.get(spelling_key(header.stem), ("never", "ever") if binary_smoking else None)
    if answers:
        meanings |= dict.fromkeys(_keys(f"0,{NO}"), answers[0]) | dict.fromkeys(_keys(f"1,{YES}"), answers[1])
    registries = {spelling_key(name): codes for name, codes in choice.codes.items()}
    legend: dict[str, str | None] = dict(registries.get(spelling_key(header.stem), {}))
    for pair in _LEGEND.findall(header.unit or ""):
        code, word = sorted(map(_cell_key, pair), key=lambda key: not key.isdigit())
        legend[code] = meanings.get(word)
    if legend:  # its codes replace the usual ones; of 0 and 1, naming one settles the other
        meanings = {key: level for key, level in meanings.items() if not key.isdigit()}
        if len(legend) == 1 and len(choice.levels) == 2 and (named := legend.get("1")):
            legend["0"] = next(level for level in choice.levels if level != named)
    return meanings | {code: level for code, level in legend.items() if level}


@dataclass(frozen=True)
class _Cells:
    """A column's distinct texts."""

    texts: list[str]
    keys: list[str | None]
    """Each text's key; None for a missing or unknown value."""
    codes: Ints
    """Each row's position among the texts."""

    def unknown(self, meanings: Mapping[str, str]) -> dict[str, str]:
        """The texts that have no meaning, by their keys."""
        return {key: text for key, text in zip(self.keys, self.texts, strict=True) if key and key not in meanings}

    def rows_where(self, marks: Iterable[bool]) -> list[int]:
        """The rows of the marked texts."""
        return list(np.flatnonzero(np.array(list(marks), bool)[self.codes]).tolist())

    def values(self, levels: list[str], meanings: Mapping[str, str]) -> Floats:
        position = {key: levels.index(level) for key, level in meanings.items()}
        return np.array([position.get(key or "", np.nan) for key in self.keys], float)[self.codes]


def read_choice(table: Table, name: str, header: Header, for_formula: bool) -> tuple[Column | None, str | None]:
    """The column, or None if it should stay as it is; and a note on the values that we do not know.

    A study can learn from such values, so they are kept. A formula cannot, nor a scorer that was trained on yes and
    no, so their rows are refused. A scorer's column means what it meant in training, whatever its other rows hold.
    """
    choice, wanted = header.variable, wanted_columns() or ()
    assert isinstance(choice, Choice)
    trained = None if for_formula else next((column for column in wanted if column.concept == choice.name), None)
    if trained is None and any(not c.concept and name_key(c.name) == name_key(name) for c in wanted):
        return None, None
    is_strict = for_formula or (trained is not None and trained.categories is None)
    codes, texts = table.codes(name)
    has_signs = choice.is_yes_no and "+" in texts  # only beside a plus does a dash mean no, and not missing
    dash_is_no = bool(trained.annotations.get(_DASH_IS_NO)) if trained else has_signs
    cells = _Cells(texts, _cell_keys(texts, choice.is_yes_no, dash_is_no), codes)

    meanings = _meanings_of_cells(cells, choice, header, for_formula)
    other_codes = [text for key, text in cells.unknown(meanings).items() if _is_code(key)]
    # A stray code beside 0 and 1 leaves them no and yes. On any other scale they may mean anything too.
    is_stray = is_strict and choice.is_yes_no and ("0" in cells.keys or "2" not in cells.keys)
    if trained and trained.categories is not None:
        as_written = {_cell_key(level) for level in trained.categories if level not in choice.levels}
        meanings = {key: level for key, level in meanings.items() if key not in as_written}
    elif other_codes and not is_stray and not header.unit:
        meanings = {key: level for key, level in meanings.items() if not key.isdigit()}
    unknown = cells.unknown(meanings)

    place, faults, doubts, note = f"{table.source}, column {name!r}", row_faults(table), {}, None
    if has_signs and not dash_is_no:
        why = f"{place}: a dash was taken as missing, though it also holds '+'; write no"
        doubts = dict.fromkeys(cells.rows_where(text in _DASHES for text in texts), why)
    if is_stray and "2" in unknown:
        why = f"{place}: 0 and 1 were taken for no and yes, though it also holds a 2"
        doubts |= dict.fromkeys(cells.rows_where(key in ("0", "1") for key in cells.keys), why)
    levels = list(choice.levels)
    if is_strict:
        faults |= _refusals(table, name, cells, unknown, choice, other_codes)
    elif unknown:
        note = f"{place}: kept {listed(unknown.values())} as written; {_mend(choice, other_codes)}"
        if trained is None and not any(key in meanings for key in cells.keys):
            return None, note
        levels, meanings = [*levels, *sorted(unknown.values())], meanings | unknown
    if choice.is_yes_no and "=" in (header.unit or ""):
        name = header.stem  # the legend no longer describes the values
    feature = _described(choice, name, levels, dash_is_no)
    return Column(feature, cells.values(levels, meanings), faults=faults, doubts=doubts), note


def _meanings_of_cells(cells: _Cells, choice: Choice, header: Header, for_formula: bool) -> dict[str, str]:
    """As `_meanings`, with what this column's own texts add or put in doubt."""
    # Smoking is also coded 0/1/2. Read as never/ever, one patient's 1 would not match the table trained on.
    meanings = _meanings(choice, header, binary_smoking=for_formula and choice.name == "smoking")
    for text, key in zip(cells.texts, cells.keys, strict=True):  # `Right upper lobe (RUL)` says one thing twice
        levels = [meanings.get(spelling_key(part), "") for part in text.split("(")]
        if key and len(levels) == 2 and levels[0] == levels[1] != "":
            meanings[key] = levels[0]
    doubtful = [spelling for spelling, other in choice.clashes.items() if for_formula and other in cells.keys]
    return {key: level for key, level in meanings.items() if key not in doubtful}


def _refusals(
    table: Table, name: str, cells: _Cells, unknown: Collection[str], choice: Choice, other_codes: list[str]
) -> dict[int, str]:
    mend = f"{_mend(choice, other_codes)}; leave the cell empty if it is not known"
    if other_codes:
        mend = f"the column holds the unknown code {listed(other_codes)}, so {mend}"
    return {
        row: f"{table.where(row, name)}: {cells.texts[cells.codes[row]]!r} is not a known {choice.name} value; {mend}"
        for row in cells.rows_where(key in unknown for key in cells.keys)
    }


def _mend(choice: Choice, other_codes: list[str]) -> str:
    legend = ", or put the codes in the header, as in 'Sex (1=male, 2=female)'" if other_codes else ""
    return f"write {' or '.join(choice.levels)}{legend}"


def _cell_keys(texts: list[str], is_yes_no: bool, dash_is_no: bool) -> list[str | None]:
    """None for a missing or unknown value."""
    signs = {"+": "yes"} if is_yes_no else {}
    signs |= dict.fromkeys(_DASHES, "no") if dash_is_no else {}
    keys = [None if text_key(word) in MISSING else _cell_key(word) for word in (signs.get(t, t) for t in texts)]
    return [None if key in _keys(UNKNOWN) else key for key in keys]


def _is_code(key: str) -> bool:
    return bool(re.fullmatch(r"-?\d[\d.e+-]*", key))


def _described(choice: Choice, name: str, levels: list[str], dash_is_no: bool) -> Feature:
    annotations: dict[str, Any] = {"loinc": choice.loinc} if choice.loinc else {}
    if dash_is_no:
        annotations[_DASH_IS_NO] = True
    if levels == ["no", "yes"]:
        return Feature(name=name, concept=choice.name, annotations=annotations, minimum=0, maximum=1, whole=True)
    return Feature(name=name, concept=choice.name, annotations=annotations, categories=tuple(levels))
