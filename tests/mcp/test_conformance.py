"""The protocol's own test tools. .ci/run shows how to install them."""

import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.processes import COMMAND, http, needs, serving

pytestmark = pytest.mark.sqlite


@pytest.fixture
def tool(tmp_path):
    folder = Path(needs(os.environ.get("AFTERCHAT_TEST_NODE_TOOLS"), "MCP's Node tools in AFTERCHAT_TEST_NODE_TOOLS"))

    def run(name, *arguments):
        env = os.environ | {"HOME": str(tmp_path)}
        done = subprocess.run(
            [folder / name, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run


@contextmanager
def adding_token(url, token):
    """The conformance tool cannot send a token. This adds one, and passes on all else as it came, Host included."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with http(url, token) as client:
                answer = client.request(self.command, self.path, headers=dict(self.headers), content=body)
            self.send_response_only(answer.status_code)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_port}"
        finally:
            relay.shutdown()


def test_the_four_generic_scenarios_pass(codex, tool):
    with serving() as server, adding_token(server.url, codex.token) as url:
        for scenario in ("server-initialize", "ping", "tools-list", "dns-rebinding-protection"):
            assert (
                "0 failed, 0 warnings"
                in tool("conformance", "server", "--url", f"{url}/mcp", "--scenario", scenario).stdout
            )


def test_the_inspectors_strict_lint_finds_nothing(store, tool):
    done = tool(
        "mcp-inspector", "--cli", *COMMAND, "mcp", "-e", f"AFTERCHAT_HOME={store}", "--method", "tools/list", "--strict"
    )
    assert '"create_task"' in done.stdout
    assert done.stderr == ""
