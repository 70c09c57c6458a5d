"""From the bytes of a file, as people really save them, to text."""

import json


def decode(content: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark. Other bytes become lone surrogates, for callers to name."""
    encoding = json.detect_encoding(content)
    return content.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
