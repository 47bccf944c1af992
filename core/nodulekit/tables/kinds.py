"""What a file is by its content, whatever its name; and for one that holds no table we can read, the mend."""

import io
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from nodulekit.errors import InputError
from nodulekit.files import decode, require_deflate

_OPENING = 4096
_ZIP, _GZIP, _OFFICE = b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_READABLE = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "sav": rb"\$FL[23]@",
    "por": rb".{0,60}SPSS PORT FILE",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
    "xpt": rb"HEADER RECORD\*{7}LIB",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xls": rb"\x09[\x00\x02\x04\x08][\x04-\x10]\x00\x00",  # Excel 2 to 4, and exporters that write no container
}

_R = "an R data file; in R, save the table with write.csv(table, 'table.csv', row.names = FALSE)"
_SAVE_AGAIN = "open it in a spreadsheet program and save it as .xlsx or CSV"
_ASK_FOR_TABLE = "export the table from the program that made it, as CSV or .xlsx"
_UNPACK = "unpack it and give the table inside"
_NO_TABLE = "not a table; give it as the source of a modality that reads it"
_START = rb"(\xef\xbb\xbf)?\s*"
_UNUSABLE = {
    rb"RD[ABX][23]\n|[XB]\n\0\0\0[\x02\x03]|A\n[23]\n\d+\n": _R,
    rb"%PDF-": f"a PDF document; {_ASK_FOR_TABLE}",
    rb"\{\\rtf": f"a rich-text document; {_ASK_FOR_TABLE}",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP|\0.{3}ftyp(hei|avif)": (
        f"an image; {_ASK_FOR_TABLE}"
    ),
    rb".{128}DICM": f"a DICOM file, {_NO_TABLE}",
    rb".{344}n[+i]1\0|.{4}n[+i]2\0|NRRD000|ObjectType = Image": f"a scan or mask, {_NO_TABLE}",
    rb"BAM\x01|CRAM[\x01-\x04]": f"a file of sequencing reads, {_NO_TABLE}",
    rb"##fileformat=VCF|BCF\x02": f"a VCF file of variants, {_NO_TABLE}",
    rb"\x89HDF": f"an HDF5 file; if it is AnnData or MuData, name it .h5ad or .h5mu, and otherwise {_ASK_FOR_TABLE}",
    rb"SQLite format 3|\0\x01\0\0Standard (Jet|ACE)": f"a database; {_ASK_FOR_TABLE}",
    rb"ARROW1\0|FEA1\0": "a Feather file; save it as parquet or CSV",
    rb"\x80[\x02-\x05]|\x93NUMPY": "a Python pickle or array; in Python, save the table as parquet or CSV",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file; in MATLAB, save the table as CSV with writetable",
    rb"\0{12}\xc2\xea\x81\x63": "a SAS catalog of formats; give the .sas7bdat file, and keep this one beside it",
    rb"\*\*COMPRESSED\*\*": "a SAS CPORT file; import it with PROC CIMPORT and give the .sas7bdat file",
    rb".{8}ENCRYPTEDSAV": "an SPSS file that is locked with a password; save a copy without one",
    rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]": f"an archive; {_UNPACK}",
    rb"\0\x05\x16\x07": "macOS's notes on another file; give the file of that name without the leading '._'",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file itself with `git lfs pull`",
    _START + rb"<\?xml.*office:spreadsheet": f"a spreadsheet saved as XML; {_SAVE_AGAIN}",
    _START + rb"(?i:<.*<(html|table|body)\b|<(!doctype )?html|<table|MIME-Version:)": f"an HTML page; {_SAVE_AGAIN}",
    _START + rb"<\?xml": f"an XML document; {_ASK_FOR_TABLE}",
    _START + rb'(\[\s*)?\{\s*"': f"JSON; name it .json if it holds samples to score, and otherwise {_ASK_FOR_TABLE}",
}
_ZIPPED = {
    "xl/workbook.bin": f"a binary Excel workbook (.xlsb); {_SAVE_AGAIN}",
    "word/document.xml": "a Word document; copy its table into a spreadsheet and save it as .xlsx or CSV",
    "ppt/presentation.xml": f"a PowerPoint presentation; {_ASK_FOR_TABLE}",
    "Index/Document.iwa": "an Apple Numbers document; export it as Excel or CSV",
    "content.xml": f"an OpenDocument file that is no spreadsheet; {_ASK_FOR_TABLE}",
}
_ANNDATA = (
    "an AnnData or MuData file, whose features need no extraction; give the file itself to `score` or `train`, "
    "or save a table in Python with `.to_df().rename_axis('sample_id').to_csv(FILE)`"
)
_LOCKED = "a workbook that is locked with a password; save a copy without one"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\ufffd]")
_MOST_CONTROL_SHARE = 0.05


def table_kind(content: bytes, path: Path) -> str:
    """`text`, or the usual suffix of the format. Any other file is refused, and named for what it is."""
    opening = content[:_OPENING]
    if path.suffix.lower() in (".rds", ".rda", ".rdata"):  # these may be packed in several ways
        raise _refusal(path, _R)
    if path.suffix.lower() in (".h5ad", ".h5mu") and opening.startswith(b"\x89HDF"):
        raise _refusal(path, _ANNDATA)
    if opening.startswith(_ZIP):
        return _zipped_kind(content, path)
    if opening.startswith(_OFFICE):
        return _office_kind(content, path)
    if opening.startswith(_GZIP):
        with suppress(zlib.error):
            opening = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(content[: 1 << 20], _OPENING)
        raise _refusal(path, _unusable(opening) or "packed with gzip; add .gz to its name, or unpack it")
    for kind, signature in _READABLE.items():
        if re.match(signature, opening, re.DOTALL):
            return kind
    if what := _unusable(opening):
        raise _refusal(path, what)
    text = decode(opening).rstrip("\0")
    if what := _unusable(text.encode()):  # a page or JSON in UTF-16
        raise _refusal(path, what)
    if len(_CONTROL.findall(text)) > max(_MOST_CONTROL_SHARE * len(text), 2):
        raise _refusal(path, f"a binary file of no kind that we know; {_ASK_FOR_TABLE}")
    return "text"


def _refusal(path: Path, what: str) -> InputError:
    return InputError(f"{path}: is {what}")


def _unusable(opening: bytes) -> str | None:
    return next((what for signature, what in _UNUSABLE.items() if re.match(signature, opening, re.DOTALL)), None)


def _zipped_kind(content: bytes, path: Path) -> str:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        require_deflate(archive, path, f"{_UNPACK}, or save the workbook again")
        names = archive.namelist()
        media_type = archive.open("mimetype").read(100) if "mimetype" in names else b"spreadsheet"
        manifest = archive.open("META-INF/manifest.xml").read(_OPENING) if "META-INF/manifest.xml" in names else b""
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise _refusal(path, "a workbook or zip archive that is cut short or damaged; copy or save it again") from None
    if "xl/workbook.xml" in names:
        return "xlsx"
    if b"encryption-data" in manifest:
        raise _refusal(path, _LOCKED)
    if "content.xml" in names and b"spreadsheet" in media_type:
        return "ods"
    raise _refusal(path, next((what for name, what in _ZIPPED.items() if name in names), f"a zip archive; {_UNPACK}"))


def _office_kind(content: bytes, path: Path) -> str:
    """Office's older container names its streams in UTF-16."""
    if "EncryptedPackage".encode("utf-16-le") in content:
        raise _refusal(path, _LOCKED)
    if not any(name.encode("utf-16-le") in content for name in ("Workbook", "WORKBOOK", "Book\0")):
        raise _refusal(path, f"an Office document that is no whole workbook; {_ASK_FOR_TABLE}")
    return "xls"
