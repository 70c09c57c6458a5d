"""Only servers that the test starts, on loopback, are ever named."""

import gzip
import socket
import threading
from itertools import repeat

import pytest

from afterchat.domain import limits
from tests.support.files import certified, sample, site, stored


@pytest.fixture
def allow(monkeypatch):
    return lambda *hosts: monkeypatch.setenv("AFTERCHAT_FETCH_HOSTS", ", ".join(hosts))


def test_a_url_is_fetched_once_and_the_file_outlives_it(codex, allow):
    with site({"/old": (302, {"Location": "docs/%D0%BE.pdf"}, b""), "/docs/%D0%BE.pdf": sample("report.pdf")}) as web:
        allow(web.host)
        saved = codex.create_file(project="SHOP", url=f"http://me:pass@{web.host}/old?v=2&access_token=abc")
    assert [headers["Host"] for _, headers in web.requests] == [web.host] * 2
    assert web.requests[0][1]["Authorization"] == "Basic bWU6cGFzcw=="
    assert (saved.title, saved.file.source_detail) == ("о.pdf", f"{web.url}/old?v=2&access_token=REDACTED")
    assert codex.lines(saved.ref, pages=2)[0] == "Причина"


def test_what_the_server_says_of_name_type_and_encoding_is_used(codex, allow):
    headers = {
        "Content-Type": "text/csv; charset=koi8-r",
        "Content-Disposition": "attachment; filename*=UTF-8''..%2F%C5%98%C3%ADm",
        "Content-Encoding": "gzip",
    }
    with site({"/": (200, headers, gzip.compress("да".encode("koi8-r")))}) as web:
        allow(web.host)
        saved = codex.create_file(project="SHOP", url=web.url)
    assert (saved.title, saved.media_type, codex.lines(saved.ref)) == ("Řím", "text/csv", ["да"])


def test_odd_headers_change_no_bytes(codex, allow):
    packed = gzip.compress(b"words")
    malformed = {"Content-Disposition": "attachment; filename*=a; filename*0=b"}
    with site({"/a.gz": (200, {"Content-Encoding": "gzip"}, packed), "/b": (200, malformed, b"words")}) as web:
        allow(web.host)
        assert codex.create_file(project="SHOP", url=f"{web.url}/b").size == 5
        saved = codex.create_file(project="SHOP", url=f"{web.url}/a.gz#access_token=abc")
    assert (saved.title, saved.size, saved.file.source_detail) == ("a.gz", len(packed), f"{web.url}/a.gz")


def test_an_attachment_keeps_its_name_and_id_and_not_its_address(codex, allow):
    with site({"/blob": b"a,b"}) as web:
        attachment = {"download_url": f"{web.url}/blob?s=1", "file_id": "file-7", "file_name": "a.csv", "new": 1}
        assert "not a public address" in codex.refused("create_file", project="SHOP", attachment=attachment)
        allow(web.host)
        saved = codex.create_file(project="SHOP", attachment=attachment)
    assert (saved.title, saved.file.source, saved.file.source_detail) == ("a.csv", "attachment", "file-7")
    assert len(web.requests) == 1


def test_an_address_that_is_not_public_is_never_connected_to_however_it_is_spelt(codex):
    with site({"/": b"private"}) as web:
        for host in ("127.0.0.1", "localhost", "2130706433", "0x7f.1", "127.1", "[::ffff:127.0.0.1]"):
            refusal = codex.refused("create_file", project="SHOP", url=f"http://{host}:{web.server_port}/")
            assert "AFTERCHAT_FETCH_HOSTS" in refusal
    assert web.requests == []


def test_each_redirect_is_checked_again(codex, allow):
    with site({"/": b"private"}) as private:
        pages = {"/in": private.url, "/file": "file:///a.txt", "/loop": "/loop", "/bad": "http://127.0.0.1:x"}
        with site({path: (302, {"Location": to}, b"") for path, to in pages.items()}) as web:
            allow(web.host)
            for path, words in zip(pages, ["not a public", "not an http", "more than 10", "be fetched"], strict=True):
                assert words in codex.refused("create_file", project="SHOP", url=web.url + path)
    assert private.requests == []


def test_a_name_is_looked_up_once_and_no_proxy_is_used(codex, allow, monkeypatch):
    asked, look_up = [], socket.getaddrinfo

    def once(host, *rest, **more):
        asked.append(host)
        return look_up("127.0.0.1", *rest, **more)

    with site({"/": b"words"}) as web, site({}) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setattr(socket, "getaddrinfo", once)
        allow("wiki.test")
        codex.create_file(project="SHOP", url=f"http://wiki.test:{web.server_port}/")
    assert [host for host in asked if "wiki" in str(host)] == ["wiki.test"]
    assert (len(web.requests), proxy.requests) == (1, [])


def test_a_certificate_is_checked_against_the_name(codex, allow, monkeypatch, tmp_path):
    tls, certificate = certified(tmp_path)
    with site({"/": b"words"}, tls) as web:
        allow(web.host, named := f"localhost:{web.server_port}")
        assert "CERTIFICATE" in codex.refused("create_file", project="SHOP", url=f"https://{named}/")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert "CERTIFICATE" in codex.refused("create_file", project="SHOP", url=f"https://{web.host}/")
        assert codex.create_file(project="SHOP", url=f"https://{named}/").size == 5


def test_a_fetch_that_fails_leaves_nothing(codex, allow, store, monkeypatch):
    monkeypatch.setattr(limits, "URL_BYTES", 100_000)
    ended = threading.Event()
    pages = {
        "/missing": ((404, {}, b"gone"), "answered 404"),
        "/claims": ((200, {"Content-Length": 100_001}, [b""]), "over the limit"),
        "/endless": ((200, {}, repeat(b"x" * 9999)), "over the limit"),
        "/bomb": ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(10**6))), "over the limit"),
        "/cut": ((200, {"Content-Length": 100}, [b"half"]), "could not be fetched"),
        "/stalled": ((200, {}, iter(ended.wait, True)), "did not send it all"),
    }
    with site({path: page for path, (page, _) in pages.items()}) as web:
        allow(web.host)
        for path, (_, words) in pages.items():
            monkeypatch.setattr(limits, "FETCH_S", 0.2 if path == "/stalled" else 40)
            assert words in codex.refused("create_file", project="SHOP", url=web.url + path)
        ended.set()
    assert stored(store) == []
