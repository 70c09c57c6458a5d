import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize(
    ("variable", "region", "is_named"),
    [("AWS_DEFAULT_REGION", "eu-west-1", True), ("AWS_REGION", "eu-north-1", True), ("AWS_REGION", "us-east-1", False)],
)
def test_a_missing_bucket_is_made_in_its_region(variable, region, is_named, store, monkeypatch):
    from afterchat.store import bucket

    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.wfile.write(b"HTTP/1.0 404 Not Found\r\n\r\n")

        def do_PUT(self):
            sent.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.delenv("AWS_DEFAULT_REGION", raising=False)
        settings = {
            "AFTERCHAT_BUCKET": f"s3://{region}/a",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        }
        settings |= {
            "AWS_ACCESS_KEY_ID": "tests",
            "AWS_SECRET_ACCESS_KEY": "tests",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for name, value in (settings | {variable: region, "NO_PROXY": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        bucket.check(may_make=True)
        server.shutdown()
    [body] = sent
    assert f"<LocationConstraint>{region}<" in body if is_named else not body
