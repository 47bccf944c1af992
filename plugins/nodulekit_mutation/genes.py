"""Gene roles and hotspots: the built-in table, or the user's files.

A hotspot is a residue (`V600`), a range for in-frame indels (`745-759`), or the splice sites at one codon or
a range of them (`X224`, `X963-1028`).
"""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, JsonValue

from nodulekit import InputError, Options
from nodulekit.files import read_text
from nodulekit.tables import Table, read_table

Role = Literal["oncogene", "suppressor"]
Paths = Annotated[tuple[Path, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])]

GENE_COLUMNS = ("Hugo_Symbol", "gene_symbol", "gene_name", "symbol", "gene")
HOTSPOT = re.compile(r"([A-Z*]?)(\d+)(?:-(\d+))?")
_SUPPRESSOR, _ONCOGENE = re.compile(r"suppress|tsg", re.I), re.compile(r"oncogene|^og$", re.I)


class GeneOptions(Options):
    hotspots: Path | None = None
    """A Cancer Hotspots download, in place of the built-in hotspots."""
    roles: Paths = ()
    """Tables of gene and role, or lists named `oncogenes.txt` and `tsgs.txt`, over the built-in roles."""
    hotspot_list: dict[str, tuple[str, ...]] | None = None
    """What a scorer's card holds in place of `hotspots`."""
    role_list: dict[str, Role] | None = None
    """What a scorer's card holds in place of `roles`."""

    def portable(self) -> dict[str, JsonValue]:
        genes = gene_lists(self)
        return super().portable() | {
            "hotspot_list": {gene: list(spots) for gene, spots in genes.hotspots.items()},
            "role_list": dict(genes.roles),
        }


class Isoforms(NamedTuple):
    """How a gene's other transcripts number its built-in hotspots."""

    shifts: tuple[int, ...]
    """The codons by which each runs ahead of the usual numbering."""
    hotspots: frozenset[str]
    look_alikes: frozenset[str]
    """Residues of the usual protein that a shift would mistake for a hotspot."""


class GeneLists(NamedTuple):
    roles: dict[str, Role]
    hotspots: dict[str, tuple[str, ...]]


@cache
def _built_in(column: str) -> dict[str, str]:
    table = read_table(Path(__file__).with_name("lung_genes.csv"), ["gene"])
    return dict(zip(table.text("gene"), table.text(column), strict=True))


def symbols_by_ensembl_id() -> dict[str, str]:
    return {identifier: gene for gene, identifier in _built_in("ensembl").items()}


@cache
def isoforms_of(gene: str) -> Isoforms:
    shifts, hotspots, look_alikes = (
        _built_in(column).get(gene, "").split() for column in ("isoform_shifts", "hotspots", "look_alikes")
    )
    return Isoforms(tuple(map(int, shifts)), frozenset(hotspots), frozenset(look_alikes))


def _symbol_key(name: str) -> str:
    """`c-Met` is MET, and `K-RAS` is KRAS."""
    return re.sub(r"^C-|[\s_/\N{HYPHEN}-\N{EM DASH}-]", "", name.upper())


@cache
def _built_in_symbols() -> dict[str, str]:
    names = {gene: [gene, *aliases.split()] for gene, aliases in _built_in("aliases").items()}
    return {_symbol_key(name): gene for gene, own in names.items() for name in own} | symbols_by_ensembl_id()


def official_symbols(names: list[str], genes: GeneLists) -> list[str]:
    """Each name as the gene lists spell it, from an alias, an Ensembl id or a pair like `ERBB2 (HER2)`."""
    known = {_symbol_key(gene): gene for gene in (*genes.roles, *genes.hotspots)} | _built_in_symbols()

    def official(name: str) -> str:
        if name.isalnum():
            return known.get(name.upper(), name)
        whole = name.partition(".")[0] if name.startswith("ENSG") else name
        spellings = [whole, *re.split(r"[/()]", whole)]
        return next((known[key] for key in map(_symbol_key, spellings) if key in known), name)

    return list(map(official, names))


def gene_lists(options: GeneOptions) -> GeneLists:
    """The lists in use: a card's, else the files', else the built-in ones."""
    roles, hotspots = options.role_list, options.hotspot_list
    if roles is None:
        texts = dict(_built_in("role"))
        for path in options.roles:
            for name, text in _read_roles(path).items():
                gene = _built_in_symbols().get(_symbol_key(name), name)
                # Catalogues give TP53 and its like both roles; the lung table knows which one counts here.
                if not (gene in texts and _SUPPRESSOR.search(text) and _ONCOGENE.search(text)):
                    texts[gene] = text
        roles = {gene: role for gene, text in texts.items() if (role := _role(text))}
    if hotspots is None and options.hotspots:
        hotspots = _read_hotspots(options.hotspots)
    if hotspots is None:
        hotspots = {gene: tuple(text.split()) for gene, text in _built_in("hotspots").items() if text}
    return GeneLists(roles, hotspots)


def _role(text: str) -> Role | None:
    return "suppressor" if _SUPPRESSOR.search(text) else "oncogene" if _ONCOGENE.search(text) else None


def _read_roles(path: Path) -> dict[str, str]:
    """Each gene's role, as the file words it."""
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    if all(re.fullmatch(r"[\w.-]+", line) for line in lines):
        if not _role(path.name):
            raise InputError(
                f"{path}: lists genes and no roles; add a 'role' column, or name it oncogenes.txt or tsgs.txt"
            )
        return dict.fromkeys(map(str.upper, lines), path.name)
    table = read_table(path, GENE_COLUMNS)
    genes = [gene.upper() for gene in table.text(table.require(*GENE_COLUMNS))]
    return {gene: text for gene, text in zip(genes, _role_texts(table), strict=True) if text}


def _role_texts(table: Table) -> list[str]:
    ticks = [name for name in ("Is Oncogene", "Is Tumor Suppressor Gene") if table.find(name)]
    if ticks:  # OncoKB's gene list
        rows = zip(*(table.text(table.require(name)) for name in ticks), strict=True)
        return [" ".join(name for name, cell in zip(ticks, row, strict=True) if cell.lower() == "yes") for row in rows]
    column = table.require("role", "Role in Cancer", "Gene Type")
    texts = table.text(column)
    for row, text in enumerate(texts):
        if not _role(text) and not re.fullmatch(r"|none|neither|unknown|fusion|insufficient.*", text, re.I):
            raise InputError(f"{table.where(row, column)}: {text!r} is no role; write oncogene, suppressor or none")
    return texts


def _read_hotspots(path: Path) -> dict[str, tuple[str, ...]]:
    sheets = [None] if path.suffix.lower() not in (".xls", ".xlsx") else _sheet_names(path)
    found: dict[str, dict[str, None]] = {}
    for table in (read_table(path, GENE_COLUMNS, sheet) for sheet in sheets):
        genes = table.text(table.require(*GENE_COLUMNS))
        for row, (gene, residue) in enumerate(zip(genes, _residues(table), strict=True)):
            match = HOTSPOT.fullmatch(residue)
            if not match:
                raise InputError(f"{table.where(row)}: {residue!r} is no hotspot; write V600, X224 or 745-759")
            found.setdefault(_built_in_symbols().get(_symbol_key(gene), gene.upper()), {})[residue] = None
    if not found:
        raise InputError(f"{path}: lists no hotspots; download it again")
    return {gene: tuple(residues) for gene, residues in found.items()}


def _sheet_names(path: Path) -> list[str | None]:
    """The Cancer Hotspots workbook has one sheet of residues and one of indels."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        return [*CalamineWorkbook.from_path(path).sheet_names]
    except (CalamineError, OSError):
        return [None]  # the table reader says what is wrong


def _residues(table: Table) -> list[str]:
    if column := table.find("residue", "hotspot"):
        return [cell.upper() for cell in table.text(column)]
    positions = table.text(table.require("residue", "Amino_Acid_Position"))
    references = table.text(table.require("Reference_Amino_Acid"))
    return [
        reference[0] + position if position.isdigit() and re.match(r"[A-Z*](:|$)", reference)
        else position.removesuffix("_splice")
        for position, reference in zip(positions, references, strict=True)
    ]  # fmt: skip
