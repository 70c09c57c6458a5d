"""From the bytes of a file, as people really save them, to text."""

import json


def decode(content: bytes, *, is_json: bool) -> str:
    """UTF-8, or what a byte order mark says. Other bytes become lone surrogates, for callers to name."""
    encoding = json.detect_encoding(content)
    # JSON begins with ASCII, so NULs there show UTF-16 or -32 without a mark. In other text they are just NULs.
    if encoding.endswith(("-le", "-be")) and not is_json:
        encoding = "utf-8"
    return content.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
