import socket
import time
from urllib.parse import urlsplit

import pytest

from afterchat.domain import limits
from tests.support.embeddings import eventually
from tests.support.files import log, sample, stored, zipped
from tests.support.processes import http, serving

pytestmark = pytest.mark.sqlite


@pytest.fixture
def server(codex):
    with serving() as running:
        yield running


@pytest.fixture
def api(server, codex):
    with http(server.url, codex.token) as client:
        yield client


@pytest.fixture
def stranger(server):
    with http(server.url) as client:
        yield client


def test_bytes_stream_in_past_the_limit_on_requests_and_come_out_by_range(api, codex):
    piece = bytes(range(256)) * 4096
    asked = {"project": "SHOP", "name": 'Řím "1".bin', "tags": ["a", "b"], "link": codex.task()}
    made = api.put("/api/files", params=asked, content=iter([piece] * 33))
    assert (made.status_code, made.json()["size"], made.json()["tags"]) == (201, 33 * 2**20, ["a", "b"])
    whole = api.get("/api/files/SHOP-F1")
    assert whole.content == piece * 33
    assert whole.headers["content-disposition"] == "attachment; filename*=utf-8''%C5%98%C3%ADm%20%221%22.bin"
    assert whole.headers["etag"] == f'"{made.json()["file"]["sha256"]}"'
    for asked, content in (("bytes=1-3", b"\1\2\3"), ("bytes=-2", b"\xfe\xff")):
        part = api.get("/api/files/SHOP-F1", headers={"Range": asked, "If-Range": whole.headers["etag"]})
        assert (part.status_code, part.content) == (206, content)
    assert api.get("/api/files/SHOP-F1", headers={"Range": "bytes=99999999-"}).status_code == 416
    assert api.head("/api/files/SHOP-F1").headers["content-length"] == str(33 * 2**20)


def test_a_member_downloads_as_its_own_bytes(api, codex, store):
    codex.file(zipped({"docs/my report.pdf": sample("report.pdf")}), "a.zip")
    got = api.get("/api/files/SHOP-F1:docs/my%20report.pdf")
    assert (got.content, got.headers["content-type"]) == (sample("report.pdf"), "application/pdf")


def test_the_name_may_end_the_address_as_curl_puts_it(api):
    assert api.put("/api/files/db.log?project=SHOP", content=b"x").json()["title"] == "db.log"


def test_refusals_are_json_and_leave_nothing(api, stranger, store):
    for response, status, words in [
        (stranger.put("/api/files?project=SHOP", content=b"x"), 401, "valid token"),
        (stranger.get("/api/files/SHOP-F1"), 401, "valid token"),
        (api.put("/api/files?project=FARM", content=b"x"), 403, "may not write"),
        (api.put("/api/files", content=b"x"), 400, "Pass project"),
        (api.put("/api/files?project=SHOP&path=a", content=b"x"), 400, "Unknown argument"),
        (api.post("/api/files?project=SHOP", files={"file": b"x"}), 400, "not as a form"),
        (api.get("/api/files/SHOP-F1"), 404, "No file"),
        (api.get("/api/files/SHOP-F1:%00"), 400, "NUL"),
        (stranger.get("/api/downloads/%D1%8F.x.y"), 401, "not valid"),
    ]:
        assert (response.status_code, words in response.json()["error"]["message"]) == (status, True)
    assert stored(store) == []


def test_an_upload_that_is_too_large_or_breaks_off_leaves_nothing(server, codex, store):
    def begin(size):
        connection = socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=30)
        headers = f"Host: localhost\r\nAuthorization: Bearer {codex.token}\r\nContent-Length: {size}"
        connection.sendall(f"PUT /api/files?project=SHOP HTTP/1.1\r\n{headers}\r\n\r\nhalf".encode())
        return connection

    with begin(limits.FILE_BYTES + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    with begin(100):
        eventually(lambda: list((store / "incoming").iterdir()))
    eventually(lambda: not list((store / "incoming").iterdir()))
    assert (stored(store), codex.listed(type="file")) == ([], [])


def test_a_signed_link_does_one_thing_for_a_while_with_its_makers_rights(api, stranger, owner, monkeypatch, server):
    upload = api.post("/api/sign_upload", json={"project": "SHOP", "name": "a.log"}).json()["url"]
    assert stranger.put(f"{upload}?project=FARM", content=b"words").text.startswith("SHOP-F1 created")
    download = api.post("/api/sign_download", json={"ref": "SHOP-F1"}).json()["url"]
    assert stranger.get(download).content == b"words"
    assert stranger.get(download[:-2]).status_code == 401
    assert stranger.put(download.replace("downloads", "uploads"), content=b"x").status_code == 401
    assert api.post("/api/sign_upload", json={"project": "FARM"}).status_code == 403
    with monkeypatch.context() as patch:
        then = time.time() - limits.SIGNED_LINK_S - 1
        patch.setattr(time, "time", lambda: then)
        old = owner.sign_download(ref="SHOP-F1").url
    assert "expired" in stranger.get(old).text
    owner.revoke_agent(name="codex")
    assert (stranger.get(download).status_code, stranger.put(upload, content=b"x").status_code) == (401, 401)


def test_stored_pages_are_sent_as_inert_downloads(api, codex):
    for name in ("a.html", "a.svg", "a.xml"):
        headers = api.get(f"/api/files/{codex.file('<p>x</p>', name)}").headers
        assert (headers["content-type"], headers["x-content-type-options"]) == ("application/octet-stream", "nosniff")
        assert headers["content-disposition"].startswith("attachment")
        assert headers["content-security-policy"].startswith("sandbox;")


def test_a_running_server_finishes_what_a_command_left(api, codex, monkeypatch):
    monkeypatch.setattr("afterchat.ops.file_contents.extraction.IN_A_CALL_S", 0.001)
    ref, deadline = codex.file(log(3000, L2999="pangolin")), time.monotonic() + 60
    while [hit["ref"] for hit in api.post("/api/search", json={"query": "pangolin"}).json()["hits"]] != [ref]:
        assert time.monotonic() < deadline
