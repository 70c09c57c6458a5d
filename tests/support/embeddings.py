"""A stand-in for an embedding server, and the real models where they are at hand."""

import hashlib
import json
import os
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from afterchat.search.meaning import endpoint
from tests.support.processes import needs

SYNONYMS = {"automobile": "car", "машина": "car", "purchase": "buy", "купить": "buy", "physician": "doctor"}


def vector_of(text, dimensions):
    """Each word is a direction of its own, except that synonyms share one."""
    total = np.zeros(dimensions)
    for word in re.findall(r"\w{3,}", re.sub(r"^search_\w+: ", "", text.lower())):
        seed = hashlib.sha256(SYNONYMS.get(word, word).encode()).digest()
        total += np.random.default_rng(list(seed)).normal(size=dimensions)
    return total.tolist()


class EmbeddingServer(ThreadingHTTPServer):
    """`behave` may answer a request's texts with (status, body) or (status, body, headers) instead, or block."""

    dimensions = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.embedded = [], []
        self.behave = lambda texts: None
        self.released = threading.Event()

    def handle_error(self, request, client_address):
        """A client that has given up is part of the tests."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append({"path": self.path, "authorization": self.headers["Authorization"], **body})
        if not (answer := server.behave(body["input"])):
            server.embedded += body["input"]
            rows = [
                {"index": at, "embedding": vector_of(text, server.dimensions)} for at, text in enumerate(body["input"])
            ]
            answer = 200, json.dumps({"data": rows[::-1]})
        self.send_response(answer[0])
        for name, value in dict(*answer[2:]).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer[1].encode())

    def log_message(self, *_):
        pass


@contextmanager
def embedding_server():
    with EmbeddingServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            # Another test's server may get this port.
            endpoint._busy_until.clear()
            server.shutdown()


def real_model(name):
    """CI downloads it. Elsewhere it is used if it is on this machine."""
    from afterchat import config
    from afterchat.search.meaning.provider import Provider

    source = Provider(config.Embeddings(name))
    needs(source.key() or os.environ.get("CI"), f"the model {name}: AFTERCHAT_EMBEDDINGS={name} afterchat reindex")
    source.fetch()
    return name


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail("It never came true.")
        time.sleep(0.05)
    return result
