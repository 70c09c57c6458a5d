import json

import pytest

from tests.support.files import certified, site
from tests.support.processes import http, serving
from tests.support.signing_in import App, bearer_status, browser

pytestmark = pytest.mark.sqlite

CODE = ["authorization_code", "refresh_token"]
# In the shapes that these clients publish and register with. Their addresses are only ever compared.
SHAPES = {
    "chatgpt": {
        "client_name": "ChatGPT",
        "redirect_uris": [
            "https://chatgpt.com/connector/oauth/abc",
            "https://chatgpt.com/connector_platform_oauth_redirect",
        ],
        "grant_types": CODE,
        "response_types": ["code"],
        "token_endpoint_auth_method": "private_key_jwt",
        "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
        "jwks_uri": "https://chatgpt.com/oauth/jwks.json",
    },
    "claude": {
        "client_name": "Claude",
        "redirect_uris": ["https://claude.ai/api/mcp/auth_callback"],
        "grant_types": [*CODE, "urn:ietf:params:oauth:grant-type:jwt-bearer"],
        "token_endpoint_auth_method": "none",
        "scope": "claudeai",
    },
    "native": {"redirect_uris": ["http://localhost/callback", "http://127.0.0.1/callback"], "client_name": None},
    "editor": {"redirect_uris": ["cursor://anysphere.cursor-mcp/oauth/callback", "other://callback"]},
}


def asks_to_return_to(shape):
    return shape["redirect_uris"][0].replace("localhost", "localhost:49152")


def test_registrations_of_each_shape_are_accepted_with_or_without_a_secret(owner):
    with serving() as server, browser(server, owner) as person:
        for name, shape in SHAPES.items():
            app = App(server, redirect_uri=asks_to_return_to(shape), **shape)
            assert (app.registration["grant_types"], app.registration["token_endpoint_auth_method"]) == (CODE, "none")
            assert bearer_status(server, app.refresh(app.connect(person, {"name": name}))["access_token"]) == 200
        app = App(server, token_endpoint_auth_method="client_secret_post")
        code, secret = app.code(person), app.registration["client_secret"]
        assert app.redeem(code)["error"] == app.redeem(code, client_secret="wrong")["error"] == "invalid_client"
        assert "access_token" in app.refresh(app.redeem(code, client_secret=secret), auth=(app.client_id, secret))


def test_a_bad_registration_says_why_and_many_are_refused(owner):
    unsafe = ["javascript:alert(1)", "http://app.example/cb", "https://a.example\\@b.example/", "https://a.example/#x"]
    with serving() as server, http(server.url) as stranger:

        def register(body, address="203.0.113.1"):
            content = body if isinstance(body, bytes) else json.dumps(body)
            return stranger.post("/oauth/register", content=content, headers={"X-Forwarded-For": address})

        for uris in (unsafe, "https://a.example/", [1], ["https://[x"], ["https://a.example/\0"], ["https:///x"]):
            assert register({"redirect_uris": uris}).json()["error"] == "invalid_redirect_uri"
        for body in (
            *(b"", b"[]", b"\xff", b"[" * 10_000, SHAPES["claude"] | {"client_name": "x" * 20_000}),
            SHAPES["claude"] | {"grant_types": ["client_credentials"]},
            SHAPES["claude"] | {"token_endpoint_auth_method": {"a": 1}},
        ):
            assert register(body).json()["error"] == "invalid_client_metadata"
        assert register(SHAPES["claude"] | {"client_name": "a\0\ud800"}).json()["client_name"] == "a"
        answers = [register(SHAPES["claude"], "2001:db8::" + str(n)) for n in range(31)]
        assert [answer.status_code for answer in answers] == [201] * 30 + [429]
        assert int(answers[-1].headers["Retry-After"]) > 3000
        assert register(SHAPES["claude"]).status_code == 201


def test_metadata_documents_are_fetched_for_a_person_under_the_rule_for_addresses(owner, tmp_path):
    (tls, certificate), pages = certified(tmp_path), {}
    with site(pages, tls) as web:
        home = f"https://localhost:{web.server_port}"

        def published(name, shape):
            document = json.dumps({"client_id": f"{home}/{name}.json", **shape}).encode()
            pages[f"/{name}.json"] = (200, {"Content-Type": "application/json"}, document)
            return App(server, f"{home}/{name}.json", asks_to_return_to(shape))

        with serving(env={"SSL_CERT_FILE": str(certificate)}) as server, browser(server, owner) as person:
            assert "not a public address" in person.get(published("claude", SHAPES["claude"]).consent_page()).text
        allowed = {"SSL_CERT_FILE": str(certificate), "AFTERCHAT_FETCH_HOSTS": home}
        with serving(env=allowed) as server, browser(server, owner) as person, browser(server) as stranger:
            app = published("claude", SHAPES["claude"])
            assert stranger.get(app.consent_page(prompt="none")).headers["location"].startswith("/sign-in")
            assert app.redeem("x")["error"] == "invalid_client"
            assert web.requests == []

            for name, shape in SHAPES.items():
                app = published(name, shape)
                assert f"published by <strong>localhost:{web.server_port}" in person.get(app.consent_page()).text
                assert bearer_status(server, app.refresh(app.connect(person, {"name": name}))["access_token"]) == 200
            assert len(web.requests) == len(SHAPES)

            moved = published("moved", SHAPES["claude"])
            pages["/moved.json"] = (302, {"Location": f"{home}/claude.json"}, b"")
            for app, why in [
                (moved, "redirects"),
                (published("other", SHAPES["claude"] | {"client_id": f"{home}/claude.json"}), "not its own address"),
                (published("long", SHAPES["claude"] | {"notes": "x" * 20_000}), "over the limit"),
                (
                    published("signs", SHAPES["claude"] | {"token_endpoint_auth_method": "private_key_jwt"}),
                    "must be none",
                ),
            ]:
                assert why in person.get(app.consent_page()).text
