import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from afterchat import config
from afterchat.domain import limits
from afterchat.errors import Invalid
from afterchat.store.models import Event, Job, Workspace
from tests.support.pages import new_page
from tests.support.processes import http
from tests.support.runners import Laptop, free_port, hosting_remotely
from tests.support.workspaces import SECRET, Shell, hosting, require

MODULES = 12
DEV_SERVER = f"""
import json, os, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, kind, text, status=200, headers=()):
        self.send_response(status)
        for header in [("Content-Type", kind), ("Transfer-Encoding", "chunked"), *headers]:
            self.send_header(*header)
        self.end_headers()
        for piece in filter(None, [text[:9].encode(), text[9:].encode()]):
            self.wfile.write(b"%x\\r\\n%s\\r\\n" % (len(piece), piece))
        self.wfile.write(b"0\\r\\n\\r\\n")

    def do_GET(self):
        if self.path == "/":
            scripts = "".join(f'<script type="module" src="/{{n}}.js"></script>' for n in range({MODULES}))
            self.answer("text/html", "<h1>0</h1>" + scripts)
        elif self.path.endswith(".js"):
            self.answer("text/javascript", "document.querySelector('h1').textContent -= -1")
        elif self.path == "/secret":
            token = os.environ["TOKEN"]
            self.answer("text/plain", token[:5] + "\\x1b[31m" + token[5:], headers=[("X-Token", token)])
        elif self.path == "/packed":
            self.answer("text/plain", "x", headers=[("Content-Encoding", "gzip")])
        elif self.path == "/large":
            self.answer("text/plain", "x" * {limits.PREVIEW_RESPONSE_BYTES})
        elif self.path == "/moved":
            headers = [("Location", f"http://localhost:{{sys.argv[1]}}/new"), ("X-Accel-Redirect", "/private")]
            headers += [("Set-Cookie", "cart=1; Domain=example.net"), ("Set-Cookie", "__Host-afterchat_preview=x")]
            self.answer("text/plain", "", 302, [*headers, ("Access-Control-Allow-Origin", "*")])
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode("latin-1")
            headers = {{name.lower(): value for name, value in self.headers.items()}}
            self.answer("application/json", json.dumps({{"path": self.path, "body": body, **headers}}))

    do_POST = do_GET

server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
if not os.fork():
    server.serve_forever()
"""


def serve_in(actor, port, **arguments):
    shell = Shell(actor, **arguments)
    shell.write("serve.py", DEV_SERVER)
    shell(f"python3 serve.py {port} >log 2>&1")
    return shell


@contextmanager
def machines_service():
    """A server beside the workspaces. Gives its port, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server.server_port, asked
        server.shutdown()


def open_preview(page, ref, port):
    page.goto(f"/r/{ref}?port={port}")
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Open preview").click()
    opened.value.wait_for_url(re.compile(r"\.localhost:\d+/$"))
    return opened.value


def attempt(page, script):
    return page.evaluate(f"{script}.then(() => 'done', () => 'refused')")


@pytest.mark.sqlite
def test_a_person_sees_a_sandboxs_dev_server_on_an_origin_of_its_own(owner):
    codex = owner.new_agent("codex", write="SHOP", exec=True)
    with machines_service() as (port, asked), hosting() as server:
        owner.configure_workspaces(open_port=port)
        shell = serve_in(codex, 8000, executor=require("sandbox"))
        before = (Workspace.objects.values("changes", "last_command").get(), Job.objects.count())
        link = owner.sign_in_link().link
        events = Event.objects.count()
        url = server.url.replace("127.0.0.1", "localhost")
        with new_page(base_url=url) as page:
            page.goto(urlsplit(link).path)
            preview = open_preview(page, shell.ref, 8000)
            expect(preview.locator("h1")).to_have_text(str(MODULES))
            assert preview.evaluate("[window.opener, document.cookie, document.referrer]") == [None, "", ""]

            preview.evaluate("document.cookie = 'own=1'; document.cookie = 'planted=1; domain=localhost'")
            for path in ("/mcp", "/api/get", "/healthz", "/runner/poll", "/sign-in"):
                echo = preview.evaluate("path => fetch(path, {method: 'POST', body: 'a'}).then(r => r.json())", path)
                assert (echo["path"], echo["body"], echo["cookie"]) == (path, "a", "own=1")
            assert "planted" not in [one["name"] for one in page.context.cookies(url)]
            assert attempt(preview, "navigator.serviceWorker.register('/1.js')") == "refused"
            assert attempt(preview, f"fetch('http://localhost:{port}/', {{mode: 'no-cors'}})") == "refused"

            other = open_preview(page, shell.ref, port)
            expect(other.locator("body")).to_contain_text("Its servers are on: 8000")
            other.evaluate("address => { location = address }", preview.url)
            expect(other.locator("body")).to_contain_text("only from its own pages")

            page.goto("/account")
            page.get_by_role("button", name="Sign out").click()
            page.wait_for_url("**/sign-in")
            preview.reload()
            expect(preview.locator("body")).to_contain_text("not signed in")
        assert not asked
        assert (Workspace.objects.values("changes", "last_command").get(), Job.objects.count()) == before
        assert Event.objects.count() == events


@pytest.mark.sqlite
def test_a_remote_native_workspace_shows_only_its_own_servers(owner, store):
    builder = owner.new_agent("builder", write="SHOP", exec=True)
    with machines_service() as (foreign, asked), hosting_remotely(owner, Laptop(store / "laptop")) as runner:
        port = free_port()
        shell = serve_in(builder, port, runner="laptop", executor="native")
        link = owner.sign_in_link().link
        with new_page(base_url=runner.url) as page:
            page.goto(urlsplit(link).path)
            preview = open_preview(page, shell.ref, port)
            expect(preview.locator("h1")).to_have_text(str(MODULES))
            for refused in (foreign, urlsplit(runner.url).port):
                expect(open_preview(page, shell.ref, refused).locator("body")).to_contain_text("no server that this")
            assert not asked

            page.goto(f"/r/{shell.ref}")
            page.on("dialog", lambda dialog: dialog.accept())
            page.get_by_role("button", name="Destroy it").click()
            expect(page.locator("main")).to_contain_text("output are gone")
            preview.reload()
            expect(preview.locator("body")).to_contain_text("was destroyed")


class Visitor:
    """A browser's requests, as a proxy passes them on."""

    def __init__(self, client, person):
        self.client = client
        self.cookies = {}
        self.request(urlsplit(person.sign_in_link().link).path)

    def request(self, path, method="GET", host=None, headers=None, **options):
        jar = self.cookies.setdefault(host, {})
        usual = {"Cookie": "; ".join(f"{name}={value}" for name, value in jar.items()), "Sec-Fetch-Site": "same-origin"}
        usual |= {"Host": host} if host else {}
        self.client.cookies.clear()
        answer = self.client.request(method, path, headers=usual | (headers or {}), **options)
        jar.update(one.split(";")[0].split("=", 1) for one in answer.headers.get_list("set-cookie"))
        return answer

    def ask(self, ref, port):
        self.request("/account")
        form = {"port": port, "csrfmiddlewaretoken": self.cookies[None]["afterchat_csrf"]}
        origin = config.public_url() or str(self.client.base_url).rstrip("/")
        return self.request(f"/workspaces/{ref}/preview", "POST", data=form, headers={"Origin": origin})

    def link(self, ref, port):
        link = urlsplit(re.search(r'href="([^"]+)"', self.ask(ref, port).text)[1])
        return link.netloc, f"{link.path}?{link.query}"


def test_a_preview_behind_a_public_url_keeps_to_its_person_and_its_origin(owner, monkeypatch):
    monkeypatch.setenv("AFTERCHAT_PUBLIC_URL", "https://memory.example.com")
    monkeypatch.setenv("AFTERCHAT_PREVIEW_URL", "https://example.net")
    owner.add_credential(name="host", env="TOKEN", secret=SECRET)
    with hosting() as server, http(server.url) as client:
        shell = serve_in(owner, 8000, executor=require("sandbox"), credentials="host", network=False)
        visitor = Visitor(client, owner)
        assert visitor.ask(shell.ref, "70000").status_code == 400
        host, link = visitor.link(shell.ref, 8000)
        other_host, _ = visitor.link(shell.ref, 8001)
        assert host.endswith(".example.net") and host != other_host
        assert visitor.request("/", host=host).status_code == 403
        assert visitor.request(link, host=other_host).status_code == 403
        cookie = visitor.request(link, host=host).headers["set-cookie"]
        assert re.fullmatch(r"__Host-afterchat_preview=\w+; HttpOnly; Path=/; SameSite=strict; Secure", cookie)
        assert "has been used" in visitor.request(link, host=host).text

        pair = cookie.split(";")[0]
        assert visitor.request("/", host=other_host, headers={"Cookie": pair}).status_code == 403
        as_a_session = {"Cookie": f"afterchat_session={pair.split('=')[1]}"}
        assert visitor.request("/account", headers=as_a_session).status_code == 302
        for path in ("/sign-out", "/api/get", "/mcp"):
            assert "another site" in visitor.request(path, "POST", headers={"Origin": f"https://{host}"}).text
        for headers in ({"Sec-Fetch-Site": "same-site"}, {"Origin": f"https://{other_host}"}):
            assert visitor.request("/", host=host, headers=headers).status_code == 403
        assert "not support WebSockets" in visitor.request("/", host=host, headers={"Accept": "text/event-stream"}).text

        sent = {"Cookie": f"{pair}; afterchat_session=a; b=c", "Origin": f"https://{host}", "X-Forwarded-User": "me"}
        answer = visitor.request("/a%20b?c=%2F", "POST", host=host, headers=sent, content=bytes(range(256)))
        echo = json.loads(answer.text)
        assert (echo["path"], echo["body"].encode("latin-1")) == ("/a%20b?c=%2F", bytes(range(256)))
        assert (echo["cookie"], echo["origin"]) == ("b=c", "http://localhost:8000")
        assert "x-forwarded-user" not in echo
        policy = answer.headers["content-security-policy"]
        assert "frame-ancestors 'self'" in policy and "https:" not in policy

        moved = visitor.request("/moved", host=host).headers
        assert (moved["location"], moved.get_list("set-cookie")) == (f"https://{host}/new", ["cart=1"])
        assert not {"x-accel-redirect", "access-control-allow-origin"} & set(moved)
        secret = visitor.request("/secret", host=host)
        assert (secret.text, secret.headers["x-token"]) == ("***", "***")
        assert "is compressed" in visitor.request("/packed", host=host).text
        assert "over the limit" in visitor.request("/large", host=host).text
        too_much = b"x" * (limits.PREVIEW_REQUEST_BYTES + 1)
        assert "A preview takes" in visitor.request("/", "POST", host=host, content=too_much).text


@pytest.mark.sqlite
def test_a_preview_is_refused_to_others_and_where_it_could_catch_the_web_apps_cookie(owner):
    ann = owner.new_person("ann", writer="SHOP", exec=True)
    owner.configure_workspaces(host_network=True)
    with hosting() as server, http(server.url) as client:
        shell = Shell(ann, executor=require("sandbox"))
        assert Visitor(client, owner).ask(shell.ref, 8000).status_code == 404
        visitor = Visitor(client, ann)
        host, link = visitor.link(shell.ref, free_port())
        visitor.request(link, host=host)
        assert "could catch your sign-in cookie" in visitor.request("/", host=host).text
        owner.revoke_user(name="ann")
        assert visitor.request("/", host=host).status_code == 403


@pytest.mark.sqlite
def test_behind_a_public_url_with_no_domain_for_previews_the_page_says_why(owner, monkeypatch):
    monkeypatch.setenv("AFTERCHAT_PUBLIC_URL", "https://memory.example.com")
    with hosting() as server, http(server.url) as client:
        shell = Shell(owner, executor=require("sandbox"))
        visitor = Visitor(client, owner)
        for answer in (visitor.request(f"/r/{shell.ref}"), visitor.ask(shell.ref, 8000)):
            assert "AFTERCHAT_PREVIEW_URL" in answer.text


@pytest.mark.sqlite
@pytest.mark.parametrize("url", ["https://previews.example.com", "https://example.com", "http://example.net"])
def test_a_domain_that_could_share_cookies_with_the_web_app_is_refused(url, monkeypatch):
    monkeypatch.setenv("AFTERCHAT_PUBLIC_URL", "https://memory.example.com")
    monkeypatch.setenv("AFTERCHAT_PREVIEW_URL", url)
    with pytest.raises(Invalid, match="last two parts"):
        config.preview_url()
