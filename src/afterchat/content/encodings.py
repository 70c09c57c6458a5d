"""Which encoding a text is in."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

PIECE = 1024 * 1024
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# With every encoding that chardet knows in the running, a short Czech text is taken for Greek.
_LEGACY = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("koi8-r", "koi8-u", "cp866", "iso8859-2", "iso8859-5", "gb18030", "big5", "cp932", "euc-jp", "cp949"),
)
# All but those of logs and terminals: bell, backspace, white space and escape.
_CONTROLS = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]|\x00+")
_HIGH_BYTES = re.compile(rb"[\x80-\xff]+(?:[^\x80-\xff\n]{0,40}[\x80-\xff]+)*")
_WESTERN_MARKS = re.compile(rb"[\x80\x85\x91-\x97\xa0\xa3\xa9\xab\xae\xb0\xbb]")
_META_CHARSET = re.compile(rb"<(?:meta[^>]{0,200}charset|\?xml[^>]{0,200}encoding)\s*=\s*[\"']?([\w-]{3,20})", re.I)
_SAMPLE_BYTES = 50_000


def pieces(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(PIECE), b"")


def known(name: str) -> str | None:
    """Python's name for a text encoding."""
    try:
        b"".decode(name), "".encode(name), b"\xe9 text ".decode(name, "replace")
        found = codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
    return None if "escape" in found or found == "utf-7" else found


def detect(stream: IO[bytes], stated: str = "") -> str | None:
    """None for what is not text. A byte order mark and valid UTF-8 go before what anyone has `stated`."""
    stream.seek(0)
    head = stream.read(8192)
    if marked := next((name for mark, name in _MARKS if head.startswith(mark)), None):
        return marked
    if stated in ("utf-16", "utf-32"):
        stated = _guess(head, _WIDE) or f"{stated}-le"
    # A run of NULs counts once, since a crash leaves one in many a log.
    if len(_CONTROLS.findall(head)) > len(head.replace(b"\0", b"")) / 50 + (len(head) < 200 and b"\n" in head):
        if stated.startswith(("utf-16", "utf-32")):
            return stated
        if not stated or b"\0" in head:
            return _guess(head, _WIDE)
    if not (sample := _unlike_utf8(stream)):
        return "utf-8"
    if not stated and (declared := _META_CHARSET.search(head)):
        stated = name if not (name := known(declared[1].decode()) or "").startswith("utf") else ""
    if stated and stated != "utf-8":
        return "cp1252" if stated in ("iso8859-1", "ascii") else stated
    # Curly quotes and the euro sign stand at the same places in most code pages, and would make the guess a toss-up.
    return "cp1252" if _WESTERN_MARKS.sub(b"", sample).isascii() else _legacy(sample)


def _legacy(sample: bytes) -> str:
    import chardet

    def confidence(data: bytes, name: str) -> float:
        return chardet.detect(data, include_encodings=(name, "cp1252", "utf-8"))["confidence"]

    found = _guess(sample, _LEGACY) or "cp1252"
    # chardet has seen few texts in capitals, so those are also judged in small letters.
    judged = {}
    for name in ("cp1250", "cp1251", "cp1252", "koi8-r"):
        if sample.translate(None, bytes(range(128))).decode(name, "ignore").isupper():
            judged[name] = confidence(sample.decode(name, "ignore").lower().encode(name, "ignore"), name)
    return max(judged, key=judged.__getitem__) if judged and max(judged.values()) > confidence(sample, found) else found


def _unlike_utf8(stream: IO[bytes]) -> bytes:
    """Its stretches beyond ASCII, unless most of them are UTF-8. The first may stand anywhere in a long log."""
    stream.seek(0)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    sound = broken = 0
    sample = bytearray()
    for piece in pieces(stream):
        if piece.isascii():
            continue
        text = decoder.decode(piece)
        faults = max(text.count("\ufffd") - piece.count("\ufffd".encode()), 0)
        broken += faults
        sound += len(text) - len(text.encode("ascii", "ignore")) - faults
        for run in _HIGH_BYTES.finditer(piece) if faults or decoder.getstate()[0] else ():
            if len(sample) >= _SAMPLE_BYTES:
                break
            # A little of what stands around it tells the language. Much of it would drown a few Russian words.
            sample += piece[max(run.start() - 12, 0) : run.end() + 12][:_SAMPLE_BYTES] + b" "
        if len(sample) >= _SAMPLE_BYTES and broken > sound:
            break
    broken += bool(decoder.getstate()[0])
    # Other encodings hit on valid UTF-8 by chance, Chinese ones for up to a third of their bytes.
    return bytes(sample) if broken > sound else b""


def _guess(sample: bytes, among: tuple[str, ...]) -> str | None:
    import chardet

    found = chardet.detect(sample, include_encodings=(*among, "cp1252", "utf-8"), compat_names=False)["encoding"]
    name = known(found) if found else None
    return name if among is _LEGACY or name in among else None
