"""What a request may hold, and the memory that a server takes for it."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from afterchat.domain import limits
from afterchat.schemas.remote import PATH
from tests.support.large_requests import FACES, MB, as_json, binary_file, peak_mb, repeated, send
from tests.support.processes import http, serving

pytestmark = [pytest.mark.sqlite, pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")]
NOTE = b'{"project":"SHOP","title":"T",'
# What is left of 300 MB once a server has loaded all of its code.
ROOM_MB = 115


@pytest.fixture
def served(codex):
    with serving("--no-runner", cold=True) as server, http(server.url, codex.token) as client:
        assert "SHOP-F1" in send(client, "MCP", "create_file", binary_file(0, 1000))
        client.server = server
        yield client


@pytest.fixture
def growth_mb(served):
    pid = served.server.pid
    peak_mb(pid)
    before = peak_mb(pid)
    assert before > 80, "This is not the server."
    return lambda: peak_mb(pid) - before


def test_large_files_in_a_row_and_at_once_take_the_memory_of_one(served, growth_mb):
    file = binary_file(1, 15 * MB)
    for face in FACES * 2:
        assert "SHOP-F2" in send(served, face, "create_file", file)
    with ThreadPoolExecutor(len(FACES)) as threads:
        answers = list(threads.map(lambda face: send(served, face, "create_file", file), FACES))
    assert all("SHOP-F2" in answer for answer in answers)
    assert growth_mb() < ROOM_MB


def test_what_would_swell_when_it_is_read_is_refused_in_words(served, growth_mb):
    too_many = f"{limits.REQUEST_VALUES:,} keys and values"
    for arguments, says in [
        (repeated(NOTE + b'"tags":[', b"[],", b"[]]}"), too_many),
        (repeated(NOTE + b'"tags":"[', b"[],", b'[]]"}', 10 * MB), "far too many"),
        (repeated(b'{"title":"', b"ab ", b'"}', 10 * MB), "far too many"),
    ]:
        for face in FACES:
            assert says in send(served, face, "create_note", arguments)
    assert too_many in served.post(PATH + "upload", content=repeated(b"[", b"[],", b"[]]\nbytes", MB)).text
    assert growth_mb() < ROOM_MB


def test_a_long_form_is_read_whole_in_little_memory(served, growth_mb, owner):
    ref, text = owner.note(), "я=&+%😀 " * (limits.TEXT_BYTES // 12) + "."
    with http(served.server.url) as browser:
        browser.get(owner.sign_in_link().link, follow_redirects=True)
        form = {"csrfmiddlewaretoken": browser.cookies["afterchat_csrf"], "revision": "1", "title": "T", "body": text}
        assert browser.post(f"/edit/{ref}", data=form).status_code == 302
    assert served.post("/api/get", json={"refs": ref}).text.count(json.dumps(text, ensure_ascii=False)) == 1
    assert growth_mb() < ROOM_MB


def test_a_sender_who_stalls_holds_nobody_up_and_stores_nothing(served, codex):
    address, stalled = urlsplit(served.server.url), binary_file(1, 15 * MB)
    head = (
        f"POST /api/create_file HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {codex.token}\r\n"
        f"Content-Length: {len(stalled) + 1}\r\n\r\n"
    )
    with closing(socket.create_connection((address.hostname, address.port))) as slow:
        slow.sendall(head.encode() + stalled)
        assert "SHOP-F2" in send(served, "API", "create_file", binary_file(2, MB))
    assert "SHOP-F3" in send(served, "API", "create_file", binary_file(3, MB))
    assert len(codex.listed(type="file")) == 3


def test_a_text_full_of_json_and_the_outline_of_a_large_source_are_taken(served):
    text = '["\\\\",{"a":[]}],' * 70_000
    assert "SHOP-F2" in send(served, "API", "create_file", as_json({"project": "SHOP", "name": "a", "text": text}))
    records = [{"id": str(line), "line": line, "version": "a", "marks": ["0" * 8] * 3} for line in range(17_000)]
    outline = as_json({"project": "SHOP", "format": "csv", "records": records})
    assert json.loads(send(served, "own client", "match_import", outline))["source"] == "csv"
    assert "keys and values" in send(served, "own client", "import_batch", outline)
