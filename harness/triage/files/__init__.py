"""Reading operands from the files that people have. The contents decide the format."""

import codecs
import gzip
import zipfile
import zlib
from pathlib import Path

from harness.contract.errors import UsageError
from harness.triage.files import delimited, market, numpy_files, torch_files
from harness.triage.files.stored import (
    MAX_BYTES,
    MAX_TEXT_BYTES,
    DecimalMark,
    Stored,
    require_bytes,
)

_FORMATS = ".npy, .npz, .pt, Matrix Market or delimited text"
_BINARY_SUFFIXES = (".npy", ".npz", ".pt", ".pth")
_REFUSED = {
    b"\x80": "a pickle, which is never loaded because it can run code",
    b"MATLAB ": "a MATLAB file",
    b"\x89HDF": "an HDF5 file",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
}
_MARKS = {  # the longer first: UTF-32's starts like UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_file(path: Path, decimal: DecimalMark | None = None) -> list[Stored]:
    """Every array in the file, or a UsageError. `decimal` settles text that reads both ways."""
    try:
        return _read(path, decimal)
    except UsageError as error:
        reason = str(error)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        reason = f"the archive is truncated or damaged ({error})"
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
    raise UsageError(f"Cannot read {path}: {reason}.")


def _read(path: Path, decimal: DecimalMark | None) -> list[Stored]:
    if path.exists() and not path.is_file():
        raise UsageError("it is a folder" if path.is_dir() else "it is not a regular file")
    with path.open("rb") as file:
        start = file.read(8)
        file.seek(0)
        if start.startswith(numpy_files.MAGIC):
            return [numpy_files.read_npy(file, path.stat().st_size)]
        if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return _read_archive(path)
        _require_text(path, start)
        if not start.startswith(b"\x1f\x8b"):
            require_bytes(path.stat().st_size, MAX_TEXT_BYTES)
            data = file.read()
        elif len(data := gzip.GzipFile(fileobj=file).read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
            raise UsageError(f"unpacked, it is too large: the limit is {MAX_TEXT_BYTES:,} bytes")
    lines = _decode(data).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if ".mtx" in map(str.lower, path.suffixes) or market.has_banner(lines):
        return [market.read_market(lines)]
    return [delimited.read_delimited(lines, decimal)]


def _require_text(path: Path, start: bytes) -> None:
    if not start:
        raise UsageError("the file is empty")
    for magic, what in _REFUSED.items():
        if start.startswith(magic):
            raise UsageError(f"it is {what}; save the data as {_FORMATS}")
    if path.suffix.lower() in _BINARY_SUFFIXES:
        raise UsageError(f"it does not begin as a {path.suffix} file does: is it damaged?")


def _read_archive(path: Path) -> list[Stored]:
    try:
        archive = zipfile.ZipFile(path)
    except (NotImplementedError, ValueError) as error:
        raise zipfile.BadZipFile(error) from None
    with archive:
        require_bytes(sum(member.file_size for member in archive.infolist()), MAX_BYTES)
        names = archive.namelist()
        if any(name.endswith("/data.pkl") for name in names):
            return torch_files.read_pt(path)
        if not names or not all(name.endswith(".npy") for name in names):
            raise UsageError(f"it is a spreadsheet or an archive without arrays; use {_FORMATS}")
        return numpy_files.read_npz(archive)


def _decode(data: bytes) -> str:
    marked = (name for mark, name in _MARKS.items() if data.startswith(mark))
    encoding = next(marked, "utf-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8":
            raise UsageError(f"its {encoding.upper()} text is cut short or damaged") from None
        text = data.decode("cp1252", errors="replace")  # what Windows writes in western Europe
    if "\0" in text:
        raise UsageError(f"it holds binary data, and is not {_FORMATS}")
    return text.replace("\ufeff", "").removesuffix("\x1a")
