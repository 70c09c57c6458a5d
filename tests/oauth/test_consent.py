import pytest

from tests.support.processes import serving
from tests.support.signing_in import App, bearer_status, browser, query_of

pytestmark = pytest.mark.sqlite


@pytest.fixture
def server(owner):
    with serving() as server:
        yield server


def test_it_shows_who_asks_and_where_it_leads_as_text_and_only_the_persons_projects(server, owner):
    ada = owner.new_person("ada", reader="SHOP")
    app = App(server, redirect_uri="https://chat.example/back", client_name="<b>Chat</b>\u202e")
    with browser(server, ada) as person, browser(server) as stranger:
        page = person.get(app.consent_page())
        assert all(
            words in page.text for words in ("&lt;b&gt;Chat&lt;/b&gt;</bdi>", "https://chat.example/back", "SHOP")
        )
        assert "FARM" not in page.text and 'name="write"' not in page.text
        assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
        for ticks in ({"write": "SHOP"}, {"read": "FARM"}, {"name": "owner"}, {"name": "a b"}):
            assert person.submit(app.consent_page(), **{"name": "app", "allow": "yes"} | ticks).status_code == 400
        assert person.post(app.consent_page(), data={"name": "app", "allow": "yes"}).status_code == 403
        assert stranger.submit(app.consent_page(), name="app", allow="yes").headers["location"].startswith("/sign-in")
        denied = query_of(person.submit(app.consent_page(), deny="yes").headers["location"])
    assert (denied["error"], denied["state"], denied["iss"]) == ("access_denied", "a b&c", server.url)
    assert owner.list_agents().agents == []


def test_a_faulty_request_is_never_redirected_and_makes_no_agent(server, owner):
    app = App(server)
    with browser(server, owner) as person:
        for fault in [
            {"redirect_uri": "https://other.example/callback"},
            {"redirect_uri": "http://127.0.0.1:5/other"},
            {"redirect_uri": "http://127.0.0.1:x/callback"},
            {"client_id": "nobody"},
            {"client_id": None},
            {"code_challenge": None},
            {"code_challenge": "ё" * 43},
            {"code_challenge_method": "plain"},
            {"code_challenge_method": None},
            {"response_type": "token"},
        ]:
            page = app.consent_page(**fault)
            assert (person.get(page).status_code, person.submit(page, name="a", allow="yes").status_code) == (400, 400)
        assert owner.list_agents().agents == []
        app.redirect_uri = "http://127.0.0.1:54321/callback"
        assert bearer_status(server, app.connect(person, nonce="x" * 300, prompt="none")["access_token"]) == 200


def test_an_app_gets_its_own_agent_again_and_never_anothers(server, owner, codex):
    app, impostor = App(server), App(server, client_name="Codex")
    with browser(server, owner) as person:
        first = app.connect(person, {"name": "some-app", "write": ["SHOP", "FARM"]})
        assert 'value="some-app"' in person.get(app.consent_page()).text
        assert 'value="codex-2"' in person.get(impostor.consent_page()).text
        for name in ("codex", "some-app"):
            assert "Choose another name" in person.submit(impostor.consent_page(), name=name, allow="yes").text
        app.connect(person, {"name": "some-app", "read_all": None, "read": "FARM"})
    agent = owner.list_agents().agents[1]
    assert (agent.write, agent.read, agent.reads_all, agent.key.app) == ([], ["FARM"], False, "Some App")
    assert bearer_status(server, first["access_token"]) == 200


def test_workspaces_runners_and_credentials_are_ticked_there_and_on_the_account_page(server, owner):
    owner.add_credential(name="github", env="TOKEN", secret="a secret")
    owner.enroll_runner(name="laptop")
    app, ada = App(server), owner.new_person("ada", writer="SHOP")

    def rights():
        [agent] = owner.list_agents().agents
        return agent.exec, agent.credentials + agent.runners

    with browser(server, ada) as person:
        assert 'name="exec"' not in person.get(app.consent_page()).text
        for ticks in ({"exec": "on"}, {"credentials": "github"}, {"runners": "RN-2"}):
            assert person.submit(app.consent_page(), name="app", allow="yes", **ticks).status_code == 400
    with browser(server, owner) as person:
        assert 'value="github"' in person.get(app.consent_page()).text
        person.submit(app.consent_page(), name="app", allow="yes", exec="on", credentials="github", runners="laptop")
        assert rights() == (True, ["github", "laptop"])
        page = person.get("/account/agents/app").text
        assert 'value="github" checked' in page and 'value="laptop" checked' in page
        person.submit("/account/agents/app", read_all="on")
        assert rights() == (False, [])
