from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db.models import F
from oauth2_provider.models import AccessToken, RefreshToken

from tests.support.processes import http, serving
from tests.support.signing_in import App, bearer_status, browser


@pytest.fixture
def server(owner):
    with serving() as server:
        yield server


@pytest.fixture
def person(server, owner):
    with browser(server, owner) as client:
        yield client


def test_a_stranger_is_led_to_the_metadata_of_the_address_that_it_asked(server):
    with http(server.url) as stranger:
        for path in ("/mcp", "/mcp/research"):
            challenge = stranger.post(path).headers["WWW-Authenticate"]
            metadata = f"{server.url}/.well-known/oauth-protected-resource{path}"
            assert challenge == f'Bearer resource_metadata="{metadata}", scope="mcp"'
            resource = stranger.get(challenge.split('"')[1]).json()
            assert resource["scopes_supported"] == ["mcp"]
            assert (resource["resource"], resource["authorization_servers"]) == (server.url + path, [server.url])
        said = stranger.get("/.well-known/oauth-authorization-server").json()
    assert (said["issuer"], said["code_challenge_methods_supported"]) == (server.url, ["S256"])
    assert said["client_id_metadata_document_supported"] and "none" in said["token_endpoint_auth_methods_supported"]
    assert said["registration_endpoint"] == f"{server.url}/oauth/register"


def test_a_code_works_once_and_only_with_its_verifier_address_and_client(server, person):
    app, other = App(server), App(server)
    code = app.code(person)
    for wrong in ({"code_verifier": "x" * 43}, {"code_verifier": "ё"}, {"code_verifier": ""}, {"code": "a\0b"}):
        assert "error" in app.redeem(code, **wrong)
    assert "error" in app.redeem(code, redirect_uri="http://127.0.0.1/other")
    assert other.redeem(code, code_verifier=app.verifier)["error"] == "invalid_grant"
    tokens = app.redeem(code, refresh_token_instance="x")
    assert bearer_status(server, tokens["access_token"]) == 200
    assert app.redeem(code)["error"] == "invalid_grant"
    for grant in ("password", "client_credentials", "urn:ietf:params:oauth:grant-type:device_code"):
        assert app.token(grant_type=grant)["error"] == "unsupported_grant_type"
    stored = str([*AccessToken.objects.values(), *RefreshToken.objects.values()])
    assert tokens["access_token"] not in stored and tokens["refresh_token"] not in stored


def test_a_code_that_is_used_again_revokes_what_it_gave_and_nothing_else(server, person):
    app = App(server)
    other, code = app.connect(person), app.code(person)
    tokens = app.refresh(app.redeem(code))
    assert app.redeem(code, code_verifier="x" * 43)["error"] == "invalid_grant"
    assert bearer_status(server, tokens["access_token"]) == 200
    assert app.redeem(code)["error"] == app.refresh(tokens)["error"] == "invalid_grant"
    assert [bearer_status(server, one["access_token"]) for one in (tokens, other)] == [401, 200]


def test_a_code_that_is_used_by_several_at_once_leaves_no_token(server, person):
    app = App(server)
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(app.redeem, [app.code(person)] * 6))
    assert [answer.get("error") for answer in answers].count("invalid_grant") == 5
    assert not AccessToken.objects.exists()


def test_a_token_is_good_only_where_it_was_asked_for(server, person, owner):
    app = App(server)

    def reach(tokens):
        return [
            bearer_status(server, tokens["access_token"], path) for path in ("/mcp", "/mcp/research", "/api/briefing")
        ]

    whole = app.connect(person)
    assert reach(whole) == [200, 200, 401]
    assert reach(app.redeem(app.code(person, resource=f"{server.url}/"), resource=f"{server.url}/")) == [200, 200, 401]
    with http(server.url, whole["access_token"]) as client:
        assert client.post("/mcp", headers={"Host": "localhost:1"}).status_code == 401
    research = app.connect(person, {"name": "reader", "write": "SHOP"}, resource=f"{server.url}/mcp/research")
    assert reach(research) == [401, 200, 401]
    assert owner.list_agents().agents[-1].write == []
    assert app.refresh(research, resource=f"{server.url}/mcp")["error"] == "invalid_target"
    assert reach(app.refresh(research)) == [401, 200, 401]
    app.connect(person, resource=f"{server.url}/mcp/research")
    assert reach(whole) == [401, 401, 401]
    assert "invalid_target" in person.get(app.consent_page(resource="https://other.example/mcp")).text


def test_a_refresh_token_rotates_and_a_stolen_one_ends_the_line(server, person):
    app = App(server)
    first = app.connect(person, scope="claudeai offline_access")
    AccessToken.objects.update(expires=F("expires") - timedelta(hours=2))
    assert bearer_status(server, first["access_token"]) == 401
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: app.refresh(first, scope="claudeai"), range(6)))
    [second] = [answer for answer in answers if answer.get("error") != "invalid_grant"]
    assert bearer_status(server, second["access_token"]) == 200
    RefreshToken.objects.update(revoked=F("revoked") - timedelta(minutes=2))
    assert app.refresh(first)["error"] == app.refresh(second)["error"] == "invalid_grant"
    assert bearer_status(server, second["access_token"]) == 401


def test_nothing_from_before_a_revocation_works_when_the_name_comes_back(server, person, owner):
    app = App(server)
    old, code = app.connect(person), app.code(person)
    owner.revoke_agent(name="app")
    assert app.refresh(old)["error"] == "invalid_grant"
    new = app.connect(person)
    assert [bearer_status(server, tokens["access_token"]) for tokens in (old, new)] == [401, 200]
    assert app.refresh(old)["error"] == app.redeem(code)["error"] == "invalid_grant"
    assert owner.list_agents().agents[0].key.last_used_at
    assert (
        app.post("/oauth/revoke", data={"client_id": app.client_id, "token": new["refresh_token"]}).status_code == 200
    )
    assert bearer_status(server, new["access_token"]) == 401


def test_odd_headers_get_an_answer_and_no_fault(server, person):
    app = App(server)
    form = {
        "grant_type": "refresh_token",
        "client_id": app.client_id,
        "refresh_token": app.connect(person)["refresh_token"],
    }
    latin = {"Content-Type": "application/x-www-form-urlencoded; charset=ISO-8859-1"}
    assert app.post("/oauth/token", data=form, headers=latin).status_code == 200
    for path in ("/oauth/token", "/oauth/revoke", "/sign-in"):
        for headers in (
            *({"Authorization": b"Basic " + given} for given in (b"\xff", b"YQBiOmM=", b"YSUwMGI6Yw==")),
            *(
                {"Content-Type": said}
                for said in ("text/plain; a*=bogus''%41", "multipart/form-data", "a/b; charset=hex")
            ),
        ):
            assert app.post(path, data=form, headers=headers).status_code in (400, 401, 403)
