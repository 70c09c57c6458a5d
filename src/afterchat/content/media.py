"""Media types. The bytes decide; a name or a sender's word counts only where they leave it open.

The signatures are our own because filetype and puremagic take a text that begins "BMW," or "ID3 tags" for a binary.
"""

import mimetypes
import re
from functools import cache
from pathlib import PurePosixPath

BINARY = "application/octet-stream"
TEXT = "text/plain"
HTML = "text/html"
PDF = "application/pdf"
ZIP = "application/zip"
TAR = "application/x-tar"
GZIP, BZIP2, XZ, ZSTD = "application/gzip", "application/x-bzip2", "application/x-xz", "application/zstd"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
PPTX = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
# The container of Office's old formats, and of its new ones once they have a password.
OLE = "application/x-ole-storage"
JSON, JSON_LINES = "application/json", "application/x-ndjson"

COMPRESSED = (GZIP, BZIP2, XZ, ZSTD)
OFFICE = (DOCX, XLSX, PPTX)
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/tiff", "image/bmp", "image/avif")
HEAD_BYTES = 8192

_SIGNATURES = {
    PDF: rb"(?:\xef\xbb\xbf)?\s*%PDF-\d",
    ZIP: rb"PK(?:\x03\x04|\x05\x06|\x07\x08)",
    TAR: rb".{257}ustar[ \x00][ 0]",
    GZIP: rb"\x1f\x8b\x08",
    BZIP2: rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    XZ: rb"\xfd7zXZ\x00",
    ZSTD: rb"\x28\xb5\x2f\xfd",
    OLE: rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "application/x-7z-compressed": rb"7z\xbc\xaf\x27\x1c",
    "application/vnd.rar": rb"Rar!\x1a\x07",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a.{0,800}?\x00",
    "image/webp": rb"RIFF.{4}WEBP",
    "image/tiff": rb"II\*\x00|MM\x00\*",
    "image/bmp": rb"BM.{4}\x00{4}",
    "image/avif": rb".{4}ftypavi[fs]",
    "image/heic": rb".{4}ftyphei[cx]",
}
# A type's first extension is the one that a made-up name gets.
_TEXT_EXTENSIONS = {
    TEXT: "txt log",
    "text/markdown": "md markdown",
    HTML: "html htm xhtml",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    JSON: "json har ipynb",
    JSON_LINES: "jsonl ndjson",
    "application/xml": "xml",
    "application/yaml": "yaml yml",
    "image/svg+xml": "svg",
}
_EXTENSIONS = _TEXT_EXTENSIONS | {
    PDF: "pdf",
    ZIP: "zip",
    TAR: "tar",
    GZIP: "gz tgz",
    BZIP2: "bz2 tbz2",
    XZ: "xz txz",
    ZSTD: "zst",
    DOCX: "docx",
    XLSX: "xlsx",
    PPTX: "pptx",
    "image/png": "png",
    "image/jpeg": "jpg jpeg",
    "image/gif": "gif",
    "image/webp": "webp",
    "image/tiff": "tiff tif",
    "image/bmp": "bmp",
    "image/avif": "avif",
}
_NAMED = {f".{end}": media_type for media_type, ends in _EXTENSIONS.items() for end in ends.split()}
_LOOKS_LIKE_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+html|html)\b", re.IGNORECASE)


def by_signature(head: bytes) -> str | None:
    return next((found for found, pattern in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)


def by_name(name: str) -> str | None:
    return _NAMED.get(PurePosixPath(name).suffix.lower())


def of_text(start: str, name: str, declared: str) -> str:
    for claimed in (by_name(name), declared):
        if claimed in _TEXT_EXTENSIONS:
            return claimed
    # Code keeps its source. But a sign-in page that was saved as report.pdf is a page.
    is_open = by_name(name) or not PurePosixPath(name).suffix
    return HTML if is_open and _LOOKS_LIKE_HTML.match(start) else TEXT


def of_binary(name: str) -> str:
    """The type of bytes that are not text and have no known signature."""
    guess = _pythons_table().get(PurePosixPath(name).suffix.lower(), BINARY)
    return BINARY if by_name(name) or guess in _EXTENSIONS or guess.startswith("text/") else guess


@cache
def _pythons_table() -> dict[str, str]:
    # An instance leaves out this machine's own tables.
    return mimetypes.MimeTypes().types_map[True]


def extension(media_type: str) -> str:
    return f".{_EXTENSIONS.get(media_type, 'bin').split()[0]}"


def mislabel(name: str, media_type: str) -> str | None:
    if (named := by_name(name)) and named != media_type and not {named, media_type} <= _TEXT_EXTENSIONS.keys():
        return f"It is named {PurePosixPath(name).suffix}, but its bytes are {media_type}, and it is read as that."
    return None
