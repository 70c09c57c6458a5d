"""Which encoding a text is in. A code page is chardet's guess, so tell the user which one it was."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO

PIECE = 1024 * 1024
_SAMPLE_BYTES = 50_000
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_LATIN = ("cp1250", "cp1252", "cp1254", "cp1257", "iso8859-2")
_OTHER_SCRIPTS = (
    *("cp1251", "koi8-r", "koi8-u", "cp866", "iso8859-5", "cp1253", "cp1255", "cp1256", "cp874"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
)
_WITH_CAPITALS = ("cp1250", "cp1251", "cp1252", "koi8-r")
# A few words score nearly alike in several code pages, and then the commonest is the better bet.
_CP1252_BONUS = 1.5
# All but those of logs and terminals. A run of NULs counts once, since a crash leaves one in many a log.
_CONTROLS = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]|\x00+")


def pieces(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(PIECE), b"")


def known(name: str) -> str | None:
    """Return Python's name for a text encoding, or None if `name` is not one."""
    try:
        "".encode(name)
        b"\xe9 text ".decode(name, "replace")
        found = codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
    return None if "escape" in found or found == "utf-7" else found


def detect(stream: IO[bytes], stated: str = "") -> str | None:
    """Return the encoding, or None for what is not text. A byte order mark and UTF-8 go before what was `stated`."""
    stream.seek(0)
    head = stream.read(8192)
    if (marked := json.detect_encoding(head)) in ("utf-8-sig", "utf-16", "utf-32"):
        return marked
    if stated in ("utf-16", "utf-32"):
        stated = _guess(head, _WIDE) or f"{stated}-le"
    if _looks_binary(head) and (not stated or stated in _WIDE or b"\0" in head):
        return stated if stated in _WIDE else _guess(head, _WIDE)
    sample = _lines_beyond_ascii(stream)
    if _is_mostly_utf8(sample):
        return "utf-8"
    stated = stated or _declared(head)
    if stated and stated != "utf-8":
        return "cp1252" if stated in ("iso8859-1", "ascii") else stated
    # A word in another script is a run of bytes beyond ASCII.
    has_run = re.search(rb"[\x80-\xff]{2}", sample)
    return _guess(sample, _LATIN + _OTHER_SCRIPTS if has_run else _LATIN) or "cp1252"


def _guess(sample: bytes, among: tuple[str, ...]) -> str | None:
    scores = _scores(sample, among)
    # chardet has seen few texts in capitals, so it also gets those in small letters.
    beyond_ascii = sample.translate(None, bytes(range(128)))
    for name in _WITH_CAPITALS:
        if name in among and beyond_ascii.decode(name, "ignore").isupper():
            lowered = sample.decode(name, "ignore").lower().encode(name, "ignore")
            scores[name] = max(scores.get(name, 0), _scores(lowered, among).get(name, 0))
    best = max(scores, key=scores.__getitem__)
    return best if best in among else None


def _scores(sample: bytes, among: tuple[str, ...]) -> dict[str, float]:
    import chardet

    names = (*among, "cp1252")
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=names, compat_names=False)
    scores = {known(one["encoding"] or "") or "": one["confidence"] for one in guesses}
    if "cp1252" in scores:
        scores["cp1252"] *= _CP1252_BONUS
    return scores


def _declared(head: bytes) -> str:
    from bs4.dammit import EncodingDetector

    name = known(EncodingDetector.find_declared_encoding(head, is_html=True, search_entire_document=True) or "")
    return name if name and not name.startswith("utf") else ""


def _looks_binary(head: bytes) -> bool:
    spare = 1 if len(head) < 200 and b"\n" in head else 0
    return len(_CONTROLS.findall(head)) > len(head.replace(b"\0", b"")) / 50 + spare


def _lines_beyond_ascii(stream: IO[bytes]) -> bytes:
    """Return the first such lines. They may stand anywhere in a long log, and chardet reads only a text's start."""
    stream.seek(0)
    sample = b""
    for piece in pieces(stream):
        if not piece.isascii():
            sample += b"".join(line for line in piece.splitlines(keepends=True) if not line.isascii())
        if len(sample) >= _SAMPLE_BYTES:
            break
    return sample


def _is_mostly_utf8(sample: bytes) -> bool:
    """Tell UTF-8 with a few stray bytes, as logs have, from a code page."""
    # A full sample may end inside a character.
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample, final=len(sample) < _SAMPLE_BYTES)
    stray = len(re.findall("[\udc80-\udcff]", text))
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return stray <= beyond_ascii / 2
