"""A person's browser and an OAuth app, as plain HTTP."""

import base64
import hashlib
import secrets
from contextlib import contextmanager
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.processes import http

CALLBACK = "http://127.0.0.1/callback"


@contextmanager
def browser(server, person=None, **options):
    """Signed in, if a person is given."""
    with http(server.url, **options) as client:
        client.submit = lambda path, **form: client.post(
            path, data={"csrfmiddlewaretoken": client.cookies["afterchat_csrf"], **form}
        )
        client.get(person.sign_in_link().link if person else "/sign-in")
        yield client


class _Inputs(HTMLParser):
    def __init__(self, action):
        super().__init__()
        self.wanted, self.is_within, self.found = action, False, []

    def handle_starttag(self, tag, attributes):
        said = dict(attributes)
        if tag == "form":
            self.is_within = said.get("method") == "post" and said.get("action") == self.wanted
        elif tag == "input" and self.is_within:
            self.found.append(said)


def form_on(page, action=None, hidden=False):
    """What the inputs of the page's form with that action would send."""
    inputs, sent = _Inputs(action), {}
    inputs.feed(page.text)
    for one in inputs.found:
        is_sent = {"checkbox": "checked" in one, "hidden": hidden}.get(one.get("type"), True)
        if is_sent:
            sent.setdefault(one["name"], []).append(one.get("value", "on"))
    return sent


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def bearer_status(server, token, path="/mcp"):
    with http(server.url, token) as client:
        return client.post(path, json={"jsonrpc": "2.0", "id": 1, "method": "ping"}).status_code


class App:
    """It registers, unless it is given the address of its metadata."""

    def __init__(self, server, client_id=None, redirect_uri=CALLBACK, **metadata):
        self.server, self.redirect_uri, self.verifier = server, redirect_uri, secrets.token_urlsafe(40)
        if not client_id:
            usual = {"client_name": "Some App", "redirect_uris": [redirect_uri], "token_endpoint_auth_method": "none"}
            self.registration = self.post("/oauth/register", json=usual | metadata).json()
        self.client_id = client_id or self.registration["client_id"]

    def post(self, path, **request):
        with http(self.server.url) as client:
            return client.post(path, **request)

    def consent_page(self, **changes):
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self.verifier.encode()).digest()).decode().rstrip("=")
        asked = {"client_id": self.client_id, "redirect_uri": self.redirect_uri, "response_type": "code"}
        asked |= {"state": "a b&c", "code_challenge": challenge, "code_challenge_method": "S256"}
        return "/oauth/authorize?" + urlencode({name: one for name, one in (asked | changes).items() if one})

    def code(self, signed_in, ticks=None, **changes):
        form = {"name": "app", "read_all": "on", "allow": "yes", **(ticks or {})}
        answer = signed_in.submit(self.consent_page(**changes), **{name: one for name, one in form.items() if one})
        assert answer.status_code == 302, answer.text
        return query_of(answer.headers["location"])["code"]

    def token(self, auth=None, **form):
        return self.post("/oauth/token", data={"client_id": self.client_id, **form}, auth=auth).json()

    def redeem(self, code, /, **changes):
        usual = {"code": code, "code_verifier": self.verifier, "redirect_uri": self.redirect_uri}
        return self.token(grant_type="authorization_code", **usual | changes)

    def connect(self, signed_in, ticks=None, **changes):
        return self.redeem(self.code(signed_in, ticks, **changes))

    def refresh(self, tokens, **more):
        return self.token(grant_type="refresh_token", refresh_token=tokens["refresh_token"], **more)
