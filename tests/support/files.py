"""Files to store, and a loopback server to fetch them from."""

import io
import ssl
import subprocess
import tarfile
import threading
import warnings
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from shutil import which

from tests.support.processes import ROOT, needs


def sample(name):
    return (ROOT / "tests" / "samples" / name).read_bytes()


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def log(lines, **planted):
    """`log(50, L7="words")` has those words on its seventh line."""
    usual = "2026-03-04 INFO request {} served for an order after a payment"
    return "".join(f"{planted.get(f'L{n}') or usual.format(n)}\n" for n in range(1, lines + 1))


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of a name that is there twice.
        for name, content in members.items() if isinstance(members, dict) else members:
            archive.writestr(zipfile.ZipInfo(name) if isinstance(name, str) else name, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(members, compression=""):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if content is None:
                entry.type, entry.linkname = tarfile.SYMTYPE, "elsewhere"
            entry.size = len(data := as_bytes(content or b""))
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def image(size, kind="PNG", mode="RGB", colour="red", **options):
    from PIL import Image

    Image.new(mode, size, colour).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def stored(home):
    """The names of all that is kept as bytes, or is on its way there."""
    return sorted(
        path.name for folder in ("files", "incoming") for path in (home / folder).rglob("*") if path.is_file()
    )


def certified(folder):
    """A server's TLS context for localhost, and the file that makes a client trust it."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    made = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, "-subj", "/CN=test"]
    command = [needs(which("openssl"), "openssl"), *made, "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(command, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    return tls, certificate


@contextmanager
def site(pages, tls=None):
    """Each page is bytes, or (status, headers, bytes or an iterable of them). `requests` has what was asked."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers))
            page = pages.get(self.path.partition("?")[0], (404, {}, b""))
            status, headers, body = (200, {}, page) if isinstance(page, bytes) else page
            self.send_response(status)
            for name, value in (({"Content-Length": len(body)} if isinstance(body, bytes) else {}) | headers).items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(OSError):
                for piece in [body] if isinstance(body, bytes) else body:
                    self.wfile.write(piece)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(64)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests, server.host = [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
