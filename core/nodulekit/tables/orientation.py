"""Tells a table whose samples are in its columns, which must never be read the usual way round."""

import re
from collections.abc import Sequence

import pyarrow as pa

from nodulekit.errors import listed
from nodulekit.tables.names import name_key, text_key
from nodulekit.tables.numbers import looks_numeric
from nodulekit.tables.table import ID_COLUMNS, Table, trimmed
from nodulekit.tables.units import UNIT_WORDS, split_unit

_LOOKED_AT = 200
_ID_KEYS = frozenset(map(name_key, ID_COLUMNS))
_KIND_OF_FEATURE = re.compile(
    r"(feature|variable|parameter|attribute|analyte|(bio)?marker|test|assay|protein|peptide|gene|metabolite|compound"
    r"|lipid|probe|cpg|mirna)s?(name|id|symbol)?|hugosymbol|symbol|uniprot|olinkid|idref|compositeelementref"
)
_ABOUT_A_SAMPLE = re.compile(
    r"label|class|group|outcome|diagnosis|batch|age|sex|gender|bmi|smoking(status)?|packyears|diameter|spiculation"
    r"|(patient|subject)id"
)
_NUMBERED_FEATURE = re.compile(r"(ens[gtp]|hmdb|oid|cg|seq|rs|feat(ure)?|gene|protein|metabolite|marker)_?\d[\d_]*")
_NAMED_SAMPLE = re.compile(r"(sample|patient|subject|case|control|ctrl|nodule|pt|gsm)_?\d.*|tcga\w{6,}")
_USUAL_COLUMN = re.compile(
    r"[cfgmqrvxyz]|col\w*|pc|dim|emb\w*|feat\w*|var\w*|cg|oid|rs|ensg|hmdb|gene|protein|marker|metabolite|il|ca|cd|mir"
    r"|region|dmr|mhb|block|cpg|probe|amplicon|locus|bin|window|peak|compound|lipid|peptide|analyte|assay|component"
)
_PADDED_NUMBER = re.compile(r"(?<!\d)0\d")
_UNIPROT = re.compile(r"[OPQ]\d[A-Z\d]{3}\d")
_LOCUS = re.compile(r"cg\d{8}|chr\w+[:_]\d")
_RANDOM_ID = re.compile(r"[0-9a-f_]{8,}")


def samples_in_columns(header: Sequence[str], columns: Sequence[pa.Array]) -> str:
    """A refusal if the samples seem to be in the columns, else the empty string."""
    if len(header) < 2:
        return ""
    keys = list(map(name_key, header[:_LOOKED_AT]))
    named = (at for at, key in enumerate(keys) if _KIND_OF_FEATURE.fullmatch(key))
    at = 0 if keys[0] in _ID_KEYS or not keys[0] else next(named, 0)
    if columns[at].type != pa.string():
        return ""
    corner, heads = keys[at], [name for name in header[:_LOOKED_AT] if name and name != header[at]]
    firsts = [cell for cell in trimmed(columns[at][:_LOOKED_AT]).to_pylist() if cell]
    if not (heads and firsts) or len(set(firsts)) < len(firsts):
        return ""
    seems_so = _is_evident(corner, heads, firsts) or _is_likely(corner, heads, firsts)
    return refusal(heads, firsts) if seems_so and _ID_KEYS.isdisjoint(map(name_key, header[1:])) else ""


def refusal(heads: Sequence[str], firsts: Sequence[str]) -> str:
    return (
        f"its samples seem to be in columns ({listed(heads, 3)}) and its features in rows ({listed(firsts, 3)}); "
        "transpose it, so that each sample has a row"
    )


def can_be_turned(table: Table) -> bool:
    """Whether it is evident that each column after the first is a sample. Methylation reads its own matrices."""
    corner, *heads = table.columns
    firsts = trimmed(table.columns[corner][:_LOOKED_AT]).to_pylist()
    samples = [name for name in heads if text_key(name) not in UNIT_WORDS]
    if table.faults or not samples or any(map(_LOCUS.match, firsts)):
        return False
    are_ids = all(re.search(r"\d", name) or len(name) <= 2 for name in samples)
    shapes = {re.sub(r"[^\W_]+", "a", name) for name in samples}  # `S1 p-value` beside `S1` is no sample
    return are_ids and len(shapes) == 1 and _is_evident(name_key(corner), samples, firsts)


def _is_evident(corner: str, heads: Sequence[str], firsts: Sequence[str]) -> bool:
    if any(map(_names_a_variable, heads)):
        return False
    if _KIND_OF_FEATURE.fullmatch(corner):
        return True
    named = sum(map(_names_a_variable, firsts))
    if named >= max(2, len(firsts) / 3) or (named and _are_numbered(heads) and not _are_numbered(firsts[1:])):
        return True
    if all(_NAMED_SAMPLE.fullmatch(name_key(name)) for name in heads):
        return not any(_NAMED_SAMPLE.fullmatch(name_key(cell)) for cell in firsts) and _are_features(firsts)
    return False


def _is_likely(corner: str, heads: Sequence[str], firsts: Sequence[str]) -> bool:
    """Numbered headers over a column of names. Under `sample_id`, they must be numbered as samples are."""
    numbered = [name for name in heads if _prefix(name) is not None and not _UNIPROT.fullmatch(name)]
    if len(numbered) < max(3, len(heads) - 3) or not _are_numbered(numbered) or not _are_features(firsts):
        return False
    prefixes = set(map(_prefix, numbered))
    are_unusual = not all(_USUAL_COLUMN.fullmatch(prefix or "") for prefix in prefixes)
    if corner in _ID_KEYS - {"id", "sample"}:
        are_padded = all(map(_PADDED_NUMBER.search, numbered[:3]))
        return len(numbered) == len(heads) and (prefixes <= {"p", "s", "n"} or (are_padded and are_unusual))
    return are_unusual


def _names_a_variable(text: str) -> bool:
    stem, unit = split_unit(text)
    has_unit = unit is not None and not looks_numeric(text) and (text.endswith((")", "]")) or not _has_digit(stem))
    return has_unit or bool(_ABOUT_A_SAMPLE.fullmatch(name_key(stem)))


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _prefix(name: str) -> str | None:
    """`p` for `P12` and `P12b`; None if it has no number."""
    match = re.fullmatch(r"(\D*)\d[\d_]*[a-z]?", name_key(name))
    return match[1] if match else None


def _are_numbered(names: Sequence[str]) -> bool:
    """Whether they are one series, or two, such as cases and controls."""
    prefixes = set(map(_prefix, names))
    return len(names) > 1 and None not in prefixes and len(prefixes) <= min(2, len(names) // 2)


def _are_features(names: Sequence[str]) -> bool:
    """Whether they are a database's ids of features, or words that share no pattern as sample ids do."""
    keys = list(map(name_key, names))
    if all(map(_NUMBERED_FEATURE.fullmatch, keys)):
        return True
    stems = {re.sub(r"\d.*", "", key) for key in keys if not _RANDOM_ID.fullmatch(key)}
    return 2 * sum(len(stem) > 1 for stem in stems) > max(min(len(names), 20), 2)
