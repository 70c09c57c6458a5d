import base64
import random

import pytest

from afterchat.errors import Invalid
from afterchat.ops.files import inline


@pytest.mark.parametrize("piece_chars", range(1, 10))
def test_base64_is_read_the_same_wherever_it_is_cut(piece_chars, monkeypatch):
    monkeypatch.setattr(inline, "_PIECE_CHARS", piece_chars)
    for size in range(12):
        content = random.Random(size).randbytes(size)
        plain, for_urls = base64.b64encode(content).decode(), base64.urlsafe_b64encode(content).decode()
        for text in (plain, for_urls.rstrip("="), " \n".join(plain), f"data:image/png;base64,{plain}\n"):
            assert b"".join(inline.of_base64(text)) == content
    for text in ("QQ==QQ==", "QUJD=QUJD", "QUJDR", "QUJD!", "QUJя"):
        with pytest.raises(Invalid, match="not valid base64"):
            list(inline.of_base64(text))
