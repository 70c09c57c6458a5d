"""A git server on loopback that wants a token."""

import base64
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def git_server(folder, token):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            if given.partition(":")[2] != token:
                self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
                return
            path, _, query = self.path.partition("?")
            asked = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command, "REMOTE_USER": "git"}
            asked |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "GIT_HTTP_EXPORT_ALL": "1"}
            asked |= {"GIT_PROJECT_ROOT": str(folder), "PATH": os.environ["PATH"]}
            answer = subprocess.run(["git", "http-backend"], input=body, env=asked, capture_output=True).stdout
            # A CGI program gives any other status in its first line.
            is_ok = not answer.startswith(b"Status: ")
            self.wfile.write(b"HTTP/1.0 " + (b"200 OK\r\n" + answer if is_ok else answer.removeprefix(b"Status: ")))

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        # A shutdown waits for the next poll.
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
